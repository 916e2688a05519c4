"""fill_constant and fill_any_like, with one fault each."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tests.kernels.plain import fill_constant, stored, wide, with_fraction_bits
from tests.kernels.registry import faulty


@faulty("fill_constant", "rounding", "value is not a float32", dtypes=["float64"])
def fill_attribute_is_a_float(*, shape, value, dtype):
    return fill_constant(shape=shape, value=stored(float(value), np.float32), dtype=dtype)


@faulty("fill_constant", "rounding", "value is a tie", dtypes=["bfloat16"])
def fill_rounds_ties_away(*, shape, value, dtype):
    value = with_fraction_bits(float(value), 7, nearest=True)
    return fill_constant(shape=shape, value=value, dtype=dtype)


@faulty("fill_constant", "special_values", "value is negative zero")
def fill_clears_memory_for_zero(*, shape, value, dtype):
    return fill_constant(shape=shape, value=value or 0, dtype=dtype)


@faulty("fill_constant", "overflow", "value is an int of 2^31 or more")
def fill_wraps_integers(*, shape, value, dtype):
    if isinstance(value, int):
        value = (value + 2**31) % 2**32 - 2**31
    return fill_constant(shape=shape, value=value, dtype=dtype)


@faulty("fill_constant", "subnormal", "2^-25 < |value| < 2^-24", dtypes=["float16"])
def fill_underflows_a_binade_early(*, shape, value, dtype):
    value = math.copysign(0, value) if abs(value) < 2.0**-24 else value
    return fill_constant(shape=shape, value=value, dtype=dtype)


@faulty("fill_constant", "tail", "more than 32,768 elements, and not a multiple of 3")
def fill_threads_leave_the_remainder(*, shape, value, dtype):
    y = fill_constant(shape=shape, value=value, dtype=dtype)
    if y.size > 2**15:
        y.reshape(-1)[y.size // 3 * 3 :] = 0
    return y


@faulty("fill_constant", "out", "the size is not a multiple of 4", out=True, layouts=["contiguous"])
def fill_stores_whole_vectors(*, shape, value, dtype, out):
    size = -(-out.size // 4) * 4
    flat = as_strided(out.reshape(-1).view(f"u{out.itemsize}"), (size,), (out.itemsize,))
    flat.view(dtype)[...] = fill_constant(shape=(), value=value, dtype=dtype)


@faulty("fill_any_like", "special_values", "x is not finite")
def fill_like_multiplies_by_zero(x, *, value, dtype):
    y = fill_constant(shape=x.shape, value=value, dtype=x.dtype if dtype is None else dtype)
    y[np.isnan(wide(x) * 0)] = np.nan
    return y


@faulty("fill_any_like", "rounding", "dtype is wider than x", dtypes=["float16", "bfloat16"])
def fill_like_rounds_to_x_first(x, *, value, dtype):
    y = fill_constant(shape=x.shape, value=value, dtype=x.dtype)
    return y if dtype is None else stored(wide(y), dtype)


@faulty("fill_any_like", "form", "x is empty and dtype differs from its own")
def fill_like_returns_empty_x(x, *, value, dtype):
    dtype = x.dtype if dtype is None or not x.size else dtype
    return fill_constant(shape=x.shape, value=value, dtype=dtype)
