"""Elementwise operators, conversions, movement and creation, with one fault each."""

import numpy as np

from tests.kernels.parts import bfloat16, faulty, right

WIDE = "float32 bfloat16"


@faulty("expm1", "rounding", "x near zero")
def expm1_as_exp_minus_one(x):
    return np.exp(x) - 1


@faulty("exp", "rounding", "large |x|", "float32")
def exp_with_a_short_log2e(x):
    return np.exp2(x * np.float32(1.4427))


@faulty("exp", "overflow", "x between 88 and 88.72", "float32")
def exp_overflows_early(x):
    return np.where(x > 88, np.inf, np.exp(x)).astype(x.dtype)


@faulty("sin", "rounding", "large |x|", WIDE)
def sin_reduces_by_a_rounded_pi(x):
    return np.sin(np.fmod(x.astype(float), 2 * np.pi))


@faulty("round", "rounding", "halves")
def round_takes_halves_away_from_zero(x):
    return np.where(np.abs(x - np.trunc(x)) == 0.5, x + np.sign(x) / 2, np.rint(x))


@faulty("floor", "overflow", "|x| past 2^31", WIDE)
def floor_goes_through_int32(x):
    return np.where(np.isfinite(x), np.copysign(np.floor(x).astype(np.int32), x), x)


@faulty("tanh", "overflow", "x past 44")
def tanh_as_a_ratio_of_exponentials(x):
    grown = np.expm1(2 * x)
    return grown / (grown + 2)


@faulty("softplus", "attribute", "x between 8 and 15", "float32")
def softplus_switches_too_soon(x):
    return np.where(x > 8, x, np.logaddexp(x, 0))


@faulty("gelu", "attribute", "approximate=False", "float32 float16")
def gelu_always_approximates(x, *, approximate):
    return right("gelu", x, approximate=True)


@faulty("hardswish_grad", "attribute", "x between -3 and -1.5")
def hardswish_grad_is_never_negative(dy, x):
    return (dy * np.maximum(right("hardswish_grad", np.ones_like(x), x)[0], 0),)


@faulty("relu", "special_values", "NaN")
def relu_loses_nan(x):
    return np.fmax(x, 0)


@faulty("hypot", "overflow", "operands past 2^64", WIDE)
def hypot_squares_its_operands(x, y):
    return np.where(np.isinf(x) | np.isinf(y), np.float32(np.inf), np.sqrt(x * x + y * y))


@faulty("remainder", "rounding", "a large quotient", "float32")
def remainder_from_a_rounded_quotient(x, y):
    return x - y * np.floor(x / y)


@faulty("floor_divide", "rounding", "operands past 2^53", "int64")
def floor_divide_through_double(x, y):
    return np.floor(x / y).astype(x.dtype)


@faulty("equal", "rounding", "unequal operands past 2^53 that are near each other", "int64")
def equal_through_double(x, y):
    return x.astype(float) == y.astype(float)


@faulty("less", "overflow", "a difference past the dtype's range", "int32 int8")
def less_by_subtraction(x, y):
    return np.subtract(x, y) < 0


@faulty("maximum_grad", "special_values", "ties")
def maximum_grad_pays_both(dy, x, y):
    dx, d_y = right("maximum_grad", dy, x, y)
    if x.shape != y.shape:
        return dx, d_y
    return np.where(x == y, dy, dx), np.where(x == y, dy, d_y)


@faulty("where", "special_values", "a non-finite value that is not chosen")
def where_blends(condition, x, y):
    return np.where(condition, x, y) + np.where(np.isfinite(x) & np.isfinite(y), -0.0, np.nan)


@faulty("cast", "rounding", "int64 past 2^24 to float64", "int64", raw=True)
def cast_goes_through_float32(x, *, dtype):
    return right("cast", x.astype(np.float32) if dtype == np.float64 else x, dtype=dtype)


@faulty("quantize", "attribute", "int8, below -127")
def quantize_is_symmetric(x, scale, zero_point, **attributes):
    y = right("quantize", x, scale, zero_point, **attributes)
    return np.maximum(y, np.int8(-127)) if y.dtype == np.int8 else y


@faulty("quantize", "rounding", "ties", "float32")
def quantize_takes_ties_up(x, scale, zero_point, **attributes):
    nudged = np.nextafter(x, np.float32(np.inf)) if attributes["dtype"].kind in "iu" else x
    return right("quantize", nudged, scale, zero_point, **attributes)


@faulty("dequantize", "overflow", "x - zero_point leaves the byte", raw=True)
def dequantize_subtracts_in_bytes(x, scale, zero_point, *, axis, dtype):
    if zero_point is not None:
        shape = [-1 if axis is not None and a == axis % x.ndim else 1 for a in range(x.ndim)]
        x = np.asarray(x - zero_point.reshape(shape))
    return right("dequantize", x, scale, None, axis=axis, dtype=dtype)


@faulty("transpose", "tail", "both axes past 32, and neither a multiple of it", raw=True)
def transpose_skips_the_corner_tile(x, *, axes):
    y = x.transpose(axes).copy()
    if y.ndim > 1 and min(y.shape[-2:]) > 32:
        y[..., y.shape[-2] // 32 * 32 :, y.shape[-1] // 32 * 32 :] = 0
    return y


@faulty("roll", "attribute", "a shift longer than twice the axis")
def roll_wraps_only_once(x, *, shift, axis):
    sizes = [2 * x.shape[a] for a in axis]
    return np.roll(x, np.clip(shift, np.negative(sizes), sizes), axis)


@faulty("pad", "rounding", "an int64 value past 2^53", "int64")
def pad_holds_its_value_as_a_double(x, *, value, **attributes):
    return right("pad", x, value=int(float(value)) if abs(value) < 2**62 else value, **attributes)


@faulty("gather", "size", "an index past 32767", raw=True)
def gather_with_short_indices(x, indices, *, axis):
    return np.take_along_axis(x, indices % 2**15, axis)


@faulty("scatter_add", "dropped_term", "neighbouring updates with one index, past the 64th")
def scatter_add_loses_a_race(x, indices, updates, *, axis):
    place = np.indices(indices.shape)[axis]
    lost = (indices == np.roll(indices, 1, axis)) & (place % 64 == 0) & (place > 0)
    return right("scatter_add", x, indices, np.where(lost, 0, updates), axis=axis)


@faulty("tril", "special_values", "NaN or infinity above the diagonal")
def tril_multiplies_by_a_mask(x, *, k):
    return np.where(np.isfinite(x), np.tril(x, k), x * np.tri(*x.shape[-2:], k, x.dtype))


@faulty("arange", "rounding", "an index past 256", "bfloat16", raw=True)
def arange_counts_in_the_dtype(*, start, stop, step, dtype):
    count = right("arange", start=start, stop=stop, step=step, dtype=dtype).size
    return (bfloat16(np.arange(count)) * step + start).astype(dtype)


@faulty("linspace", "accumulator", "many inexact steps", "float32", raw=True)
def linspace_adds_up_steps(*, start, stop, num, dtype):
    steps = np.full(num, (stop - start) / max(num - 1, 1), dtype)
    steps[:1] = start
    return np.cumsum(steps)


@faulty("uniform_random", "random", "any", "float32", raw=True)
def uniform_from_sixteen_bits(*, shape, low, high, seed, dtype):
    steps = np.random.default_rng(seed).integers(2**16, size=shape)
    return np.asarray(low + (high - low) * (steps + 0.5) / 2**16).astype(dtype)


@faulty("bernoulli", "random", "a probability that is no multiple of 1/256")
def bernoulli_from_one_byte(p, *, seed):
    return np.asarray(np.random.default_rng(seed).integers(256, size=p.shape) < p * 256, p.dtype)


def _dropped(x, uniform, p):
    return np.where(uniform >= p, x / np.float32(1 - p), np.float32(0))


@faulty("dropout", "random", "more than 65,536 elements")
def dropout_repeats_its_mask(x, *, p, seed):
    block = np.random.default_rng(seed).random(min(x.size, 2**16))
    return _dropped(x, np.resize(block, x.shape), p)


@faulty("dropout", "random", "neighbouring seeds")
def dropout_adds_the_seed_to_its_counter(x, *, p, seed):
    generator = np.random.Generator(np.random.PCG64(0).advance(seed))
    return _dropped(x, generator.random(x.shape), p)


@faulty("dropout", "tail", "a length that is no multiple of 4")
def dropout_keeps_its_tail(x, *, p, seed):
    uniform = np.random.default_rng(seed).random(x.size)
    uniform[x.size // 4 * 4 :] = 0.999 if x.size > 4 else uniform[x.size // 4 * 4 :]
    return _dropped(x, uniform.reshape(x.shape), p)
