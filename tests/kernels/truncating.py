"""A model of a tensor core: exact products, and an adder that truncates."""

import numpy as np

from tests.kernels.plain import tf32

FRACTION_BITS = 23
OF_ZERO = -1000  # an exponent that never decides an alignment


def _exponents(values):
    return np.where(values == 0, OF_ZERO, np.frexp(values)[1] - 1)


def _cut(values, exponents, bits):
    return np.ldexp(np.trunc(np.ldexp(values, bits - exponents)), exponents - bits)


def product(a, b, *, block, extra_bits):
    """a @ b in float32. Each step aligns `block` products and the total, and adds them at once."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    total, bits = np.zeros((len(a), b.shape[1])), FRACTION_BITS + extra_bits
    for start in range(0, len(b), block):
        left, right = a.T[start : start + block, :, None], b[start : start + block, None]
        top = np.maximum((_exponents(left) + _exponents(right)).max(axis=0), _exponents(total))
        total = _cut(left * right, top, bits).sum(axis=0) + _cut(total, top, bits)
        total = _cut(total, _exponents(total), FRACTION_BITS)
    return total.astype(np.float32)


def three_tf32_products(a, b, *, block, extra_bits):
    """float32 accuracy from TF32: each factor is split in two, and three products share a total."""
    a_high, b_high = tf32(a), tf32(b)
    a_low, b_low = tf32(a - a_high), tf32(b - b_high)
    left = np.stack([x.reshape(len(a), -1, block) for x in (a_low, a_high, a_high)], axis=2)
    right = np.stack([x.reshape(-1, block, b.shape[1]) for x in (b_high, b_low, b_high)], axis=1)
    left, right = left.reshape(len(a), -1), right.reshape(-1, b.shape[1])
    return product(left, right, block=block, extra_bits=extra_bits)
