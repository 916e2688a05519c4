// x and out are row-major, and `inner` elements in a row share a channel.
extern "C" __global__ void prelu(const float *x, const float *weight, float *out, long long size,
                                 long long channels, long long inner) {
  const long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (at < size) out[at] = x[at] > 0 ? x[at] : weight[at / inner % channels] * x[at];
}
