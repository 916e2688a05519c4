"""Rounding to nearest, ties to even, in one step from float64 or wider."""

from functools import cache

import numpy as np

from opconform.spec.dtypes import BFLOAT16, BY_NUMPY, FLOAT32, FLOAT64, Array, DType
from opconform.spec.scans import any_of

_FRACTION_BITS = np.array(52, np.uint64)


@cache
def _spacings(dtype: DType) -> Array:
    """By the sign and the exponent field of a float64."""
    binades = (np.arange(2**11, dtype=np.uint64) << _FRACTION_BITS).view(np.float64)
    binades = binades.clip(dtype.smallest_normal, dtype.highest_binade)
    return np.tile(binades * (2 * dtype.unit_roundoff), 2)


def ulp(values: Array, dtype: DType) -> Array:
    """The spacing of `dtype` in the binade of each value, as float64.

    Subnormals share the lowest binade's spacing; overflow and NaN get the highest one's.
    """
    bits = np.asarray(values, np.float64).view(np.uint64)
    return np.asarray(_spacings(dtype).take((bits >> _FRACTION_BITS).view(np.int64)))


def nearest(values: Array, dtype: DType) -> Array:
    """The nearest values of `dtype`, as float64. Overflow is infinite in every dtype.

    Casting through float32, as some conversions to bfloat16 and float8 do, would round twice.
    """
    if dtype is FLOAT64 or dtype is FLOAT32:
        return np.asarray(values).astype(dtype.numpy).astype(np.float64, copy=False)
    spacing = ulp(values, dtype)
    rounded = np.asarray(np.rint(values / spacing) * spacing, np.float64)
    if any_of(overflows := np.abs(rounded) > dtype.highest):
        np.multiply(rounded, np.inf, out=rounded, where=overflows)
    return rounded


@np.errstate(invalid="ignore")  # a kernel may return a signalling NaN
def widen(stored: Array) -> Array:
    """Stored values as float64."""
    if stored.size > 256 and (dtype := BY_NUMPY.get(stored.dtype)):
        if dtype is BFLOAT16:
            return stored.astype(np.float32).astype(np.float64)
        if dtype.is_float and dtype.size <= 2:  # their casts are not vectorised
            return _every_value(dtype).take(stored.view(dtype.bits))  # type: ignore[no-any-return]
    return stored.astype(np.float64, copy=False)


@cache
def _every_value(dtype: DType) -> Array:
    return np.arange(256**dtype.size, dtype=dtype.bits).view(dtype.numpy).astype(np.float64)
