// Kernels with planted faults, which the suite must find on a real device.
#include "common.cuh"

KERNEL fill_one_too_many(Stored *out, Index size, double value) {
  FOR_EACH(at, size + 1) out[at] = value;
}

// `unmapped` is an address that belongs to nobody.
KERNEL fill_or_stray(Stored *out, Index size, double value, Stored *unmapped) {
  FOR_EACH(at, size) (at == 100 ? unmapped : out)[at] = value;
}

// Right when the threads run in turn, but it needs an atomicAdd.
KERNEL racing_dweight(Stored *dweight, Index size, const Stored *dy, const Stored *x) {
  FOR_EACH(at, size) *dweight += x[at] >= 0 ? 0 : dy[at] * x[at];
}
