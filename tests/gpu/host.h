// What the CUDA C++ needs to build with g++, and a launch that runs one thread after another.
#include <math.h>

#include <cstring>
#include <utility>

#define __global__
#define __device__

static struct {
  unsigned int x;
} gridDim, blockDim, blockIdx, threadIdx;

#ifdef __aarch64__
using NativeHalf = __fp16;
#else
using NativeHalf = _Float16;
#endif

template <class To, class From>
To same_bits(const From &from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline unsigned int __float_as_uint(float value) { return same_bits<unsigned int>(value); }
inline float __uint_as_float(unsigned int bits) { return same_bits<float>(bits); }
inline float half_to_float(unsigned short bits) { return same_bits<NativeHalf>(bits); }
inline unsigned short float_to_half(float value) {
  return same_bits<unsigned short>(NativeHalf(value));
}

// As the driver does, this takes a pointer to each argument. It checks their sizes, if given.
template <class... Parameters, size_t... At>
bool run_grid(void (*kernel)(Parameters...), std::index_sequence<At...>, const char **arguments,
              const size_t *sizes, size_t count) {
  if (sizes && (count != sizeof...(At) || ((sizes[At] != sizeof(Parameters)) || ...))) return false;
  // From the last thread to the first, so that a write past a thread's own elements is not mended.
  for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;)
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;)
      kernel(same_bits<Parameters>(*(const char(*)[sizeof(Parameters)])arguments[At])...);
  return true;
}

template <class... Parameters>
constexpr auto positions(void (*)(Parameters...)) {
  return std::index_sequence_for<Parameters...>();
}

#define EXPORT(kernel)                                                                      \
  extern "C" __attribute__((visibility("default"))) int launch_##kernel(                    \
      int blocks, int threads, const char **arguments, const size_t *sizes, int count) {    \
    gridDim.x = blocks, blockDim.x = threads;                                               \
    return run_grid(kernel, positions(kernel), arguments, sizes, count);                    \
  }
