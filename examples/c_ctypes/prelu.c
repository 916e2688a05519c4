#include <stddef.h>

/* x and out are row-major (pixels, channels). */
void prelu_nhwc(const float *x, const float *weight, float *out, size_t pixels, size_t channels) {
  for (size_t pixel = 0; pixel < pixels; ++pixel)
    for (size_t channel = 0; channel < channels; ++channel) {
      const size_t at = pixel * channels + channel;
      out[at] = x[at] > 0 ? x[at] : weight[channel] * x[at];
    }
}
