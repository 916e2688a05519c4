"""Rounding to nearest, ties to even, in one step from float64 or wider."""

import math

import numpy as np

from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, Array, DType

_EXPONENT_FIELD = np.uint64(0x7FF << 52)


def ulp(values: Array, dtype: DType) -> Array:
    """The spacing of `dtype` in the binade of each value, as float64.

    Subnormals share the lowest binade's spacing; overflow and NaN get the highest one's.
    """
    bits = np.asarray(values, np.float64).view(np.uint64)
    binade = np.asarray(bits & _EXPONENT_FIELD).view(np.float64)
    np.maximum(binade, dtype.smallest_normal, out=binade)
    np.minimum(binade, 2.0 ** (math.frexp(dtype.highest)[1] - 1), out=binade)
    binade *= 2 * dtype.unit_roundoff
    return binade


def nearest(values: Array, dtype: DType) -> Array:
    """The nearest values of `dtype`, as float64. Overflow is infinite in every dtype.

    Casting through float32, as some conversions to bfloat16 and float8 do, would round twice.
    """
    if dtype is FLOAT64 or dtype is FLOAT32:
        return np.asarray(values).astype(dtype.numpy).astype(np.float64, copy=False)
    spacing = ulp(values, dtype)
    rounded = np.asarray(np.rint(values / spacing) * spacing, np.float64)
    np.multiply(rounded, np.inf, out=rounded, where=np.abs(rounded) > dtype.highest)
    return rounded


def widen(stored: Array) -> Array:
    """Stored values as float64."""
    if stored.dtype == BFLOAT16.numpy:
        return stored.astype(np.float32).astype(np.float64)
    if stored.dtype == FLOAT16.numpy and stored.size > 256:
        return _FLOAT16_VALUES.take(stored.view(np.uint16))  # NumPy's own cast is not vectorised
    return stored.astype(np.float64, copy=False)


with np.errstate(invalid="ignore"):
    _FLOAT16_VALUES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)
