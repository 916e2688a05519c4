// Normal samples: Philox 4x32-10 (Salmon and others, 2011), then the Box-Muller transform.
// A sample depends only on the seed and its position, and not on the size of the grid.
#include "common.cuh"

using Word = unsigned int;
using Wide = unsigned long long;

struct Bits {
  Wide first, second;
};

__device__ Bits philox(Wide counter, Wide seed) {
  Word a = counter, b = counter >> 32, c = 0, d = 0, low_key = seed, high_key = seed >> 32;
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    const Wide left = 0xD2511F53ull * a, right = 0xCD9E8D57ull * c;
    a = Word(right >> 32) ^ b ^ low_key;
    b = Word(right);
    c = Word(left >> 32) ^ d ^ high_key;
    d = Word(left);
    low_key += 0x9E3779B9u;
    high_key += 0xBB67AE85u;
  }
  return {Wide(a) << 32 | b, Wide(c) << 32 | d};
}

// Never zero, and finest near zero, where the tails of the normal law come from.
__device__ Real uniform(Wide bits) { return Real(bits | 1) * Real(0x1p-64); }

KERNEL gaussian(Stored *out, Index size, double mean, double deviation, Index seed) {
  FOR_EACH(position, size) {
    const Bits bits = philox(position, seed);
    const Real radius = sqrt(-2 * log(uniform(bits.first)));
    const Real angle = Real(6.283185307179586) * uniform(bits.second);
    out[position] = Stored(Real(mean) + Real(deviation) * (radius * cos(angle)));
  }
}
