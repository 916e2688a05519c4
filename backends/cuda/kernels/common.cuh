// What every kernel shares. A file is compiled once for each dtype, which STORED names.
// No thread waits for another, so the same source also runs on the host, a thread at a time.
#pragma once

using Index = long long;

#define KERNEL extern "C" __global__ void
#define FOR_EACH(item, count)                                                     \
  for (Index item = Index(blockIdx.x) * blockDim.x + threadIdx.x; item < (count); \
       item += Index(gridDim.x) * blockDim.x)

// PTX in place of cuda_fp16.h, so that compiling needs NVRTC and no toolkit headers.
#ifdef __CUDA_ARCH__
__device__ inline float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

using float64 = double;
using float32 = float;

struct float16 {
  unsigned short bits;
  float16() = default;
  __device__ explicit float16(float value) : bits(float_to_half(value)) {}
  __device__ operator float() const { return half_to_float(bits); }
};

struct bfloat16 {
  unsigned short bits;
  bfloat16() = default;
  __device__ explicit bfloat16(float value) {
    unsigned int wide = __float_as_uint(value);
    // Ties go to even. A NaN would carry into the sign, or lose its payload and become infinite.
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float((unsigned int)bits << 16); }
};

using Stored = STORED;
using Real = REAL;  // the compute type

// The axes that a kernel walks in row-major order. RANK and PACK_BYTES come from launching.py.
struct Axes {
  Index rank, size, sizes[RANK];
};

// A tensor along those axes. Strides count elements, and may be zero or negative.
struct View {
  const Stored *data;
  Index strides[RANK];

  __device__ const Stored *at(const Axes &axes, Index position) const {
    Index offset = 0;
    for (int axis = axes.rank - 1; axis > 0; --axis) {
      offset += position % axes.sizes[axis] * strides[axis];
      position /= axes.sizes[axis];
    }
    return data + offset + position * strides[0];
  }
};

constexpr int LANES = PACK_BYTES / sizeof(Stored);

struct alignas(PACK_BYTES) Pack {
  Stored lanes[LANES];
};

__device__ inline int lanes_within(Index remaining) {
  return remaining < LANES ? remaining : LANES;
}

__device__ inline bool is_whole_pack(const Stored *first, Index stride, int count) {
  return count == LANES && stride == 1 && (unsigned long long)first % PACK_BYTES == 0;
}

// One vector load where the elements allow it. Lanes from `count` on are zero.
__device__ inline Pack load(const Stored *first, Index stride, int count) {
  if (is_whole_pack(first, stride, count)) return *reinterpret_cast<const Pack *>(first);
  Pack pack = {};
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane)
    if (lane < count) pack.lanes[lane] = first[lane * stride];
  return pack;
}

__device__ inline void store(Stored *first, int count, const Pack &pack) {
  if (is_whole_pack(first, 1, count)) {
    *reinterpret_cast<Pack *>(first) = pack;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane)
    if (lane < count) first[lane] = pack.lanes[lane];
}

// The first pass of a sum of `terms` terms for each of `sums` results. Each thread adds up one
// share of one result's terms, and `add_up` finishes. Without atomics, results repeat exactly.
struct Partials {
  Real *data;  // (shares, sums)
  Index shares, sums, terms;

  template <class Term>
  __device__ void fill(Term term) const {
    FOR_EACH(item, shares * sums) {
      Real total = 0;
      for (Index at = item / sums; at < terms; at += shares) total += term(item % sums, at);
      data[item] = total;
    }
  }
};
