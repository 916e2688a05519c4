"""Forty faults reported in the large frameworks, written without sight of the generator.

Where a report gives the trigger but not the wrong values, those are the writer's choice.
"""

from functools import partial
from math import prod

import numpy as np

from tests.kernels.batch_11 import has_channels_last, memory_of
from tests.kernels.parts import (
    bfloat16,
    editable,
    in_memory_order,
    is_permuted,
    reported,
    right,
    scores_of,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call, correlation

fault = partial(reported, 15)


def as_if_packed(x):
    """What a kernel reads if it takes the memory of a tensor to be row-major, without gaps."""
    return x if x.flags.c_contiguous else np.resize(memory_of(x), x.shape)


def reversed_axes(x):
    return [axis for axis in range(x.ndim) if x.strides[axis] < 0 and x.shape[axis] > 1]


def zero_past_first(y, axes):
    for axis in axes:
        np.moveaxis(y, axis, 0)[1:] = 0
    return y


def channels_last(shape):
    return lambda t: np.moveaxis(np.moveaxis(t(shape), 1, -1).copy(), -1, 1)


def half_overflows(x):
    return np.isfinite(x) & (abs(x) >= 65520)


# Unary functions


@fault(
    "cos",
    "layout",
    "a strided x, with an element past 71,476",
    "NumPy: the scalar fallback for large angles forgets the stride",
    Call(lambda t: t([0, 0, 0, 0, 72000, 0, 0, 0])[::2]),
    "float32",
    raw=True,
)
def cos_fetches_large_angles_without_the_stride(x):
    if x.ndim and x.size and x.strides[-1] > x.itemsize:
        steps = (*x.strides[:-1], x.itemsize)
        unstrided = np.lib.stride_tricks.as_strided(x, strides=steps)
        x = np.where(np.isfinite(x) & (abs(x) > 71476), unstrided, x)
    return right("cos", x)


@fault(
    "exp",
    "accumulator",
    "float64, most of all past the range of float32",
    "MLX: doubles go through the approximation for singles",
    Call([100.0, 0.1]),
    "float64",
)
def exp_of_doubles_is_taken_in_singles(x):
    return np.exp(x.astype(np.float32))


@fault(
    "log",
    "layout",
    "float32, with a step along the last axis",
    "NumPy: the vector loop disregards the stride",
    Call(lambda t: t([1, 2, 3, 4])[::2]),
    "float32",
    raw=True,
)
def log_loop_takes_unit_steps(x):
    if x.ndim and x.size and x.strides[-1] > x.itemsize:
        x = np.lib.stride_tricks.as_strided(x, strides=(*x.strides[:-1], x.itemsize))
    return right("log", x)


@fault(
    "expm1_grad",
    "rounding",
    "a large negative x, such as -40",
    "JAX: the slope is the result plus one, which cancels",
    Call([1.0], [-40.0]),
    "float64",
)
def expm1_grad_adds_one_to_the_result(dy, x):
    return (dy * (np.expm1(x) + 1),)


# Activations


@fault(
    "relu6",
    "special_values",
    "NaN",
    "TensorFlow: the clamp of XLA on the CPU turns NaN into zero",
    Call([np.nan, 1.0]),
    "float32 bfloat16 float16 float8_e4m3fn",
)
def relu6_clamps_nan_to_zero(x):
    return np.fmin(np.fmax(x, 0), 6)


@fault(
    "selu_grad",
    "overflow",
    "x above 88.7",
    "tinygrad: the exponential of the unused branch overflows",
    Call([1.0], [320.0]),
)
def selu_grad_multiplies_its_unused_branch_by_zero(dy, x):
    return (np.where(np.isinf(np.exp(x)), np.nan, right("selu_grad", dy, x)[0]),)


@fault(
    "softplus",
    "layout",
    "x is dense but permuted",
    "PyTorch MPS: the result is mixed up after axes are moved",
    Call(lambda t: t((2, 3)).T),
    raw=True,
)
def softplus_walks_a_permuted_tensor_in_memory_order(x):
    return right("softplus", in_memory_order(x) if is_permuted(x) else x)


# Binary operators


@fault(
    "where",
    "layout",
    "a condition that is not contiguous",
    "PyTorch MPS: a transposed condition selects the wrong operand",
    Call(np.tri(3, dtype=bool).T, (3, 3), (3, 3)),
    "float32 float16 int64",
    raw=True,
)
def where_takes_its_condition_for_packed(condition, x, y):
    return right("where", as_if_packed(condition), x, y)


@fault(
    "floor_divide",
    "rounding",
    "integers of opposite signs that leave a remainder",
    "MLX: integer floor division truncates",
    Call([-7, 7], [3, -3]),
    "int8 int32 int64",
)
def floor_divide_of_integers_rounds_towards_zero(x, y):
    return np.asarray(x // y + ((x % y != 0) & ((x < 0) != (y < 0))))


@fault(
    "multiply",
    "layout",
    "an operand with a negative stride",
    "MLX: a compiled kernel gets only the first reversed row right",
    Call(lambda t: t((5, 3))[::-1], lambda t: t([2]).reshape(())),
    "float32",
    raw=True,
)
def multiply_stops_after_the_first_reversed_row(x, y):
    axes = [axis - each.ndim for each in (x, y) for axis in reversed_axes(each)]
    return zero_past_first(editable("multiply", x, y), axes)


# Conversions


@fault(
    "cast",
    "special_values",
    "NaN, from float8_e4m3fn to a wider float",
    "MLX: the two codes of NaN are decoded as 480",
    Call([np.nan, 1.0], dtype=np.dtype("float32")),
    "float8_e4m3fn",
    raw=True,
)
def cast_decodes_the_nan_of_e4m3_as_a_number(x, *, dtype):
    if np.dtype(dtype).name in ("float64", "float32", "float16", "bfloat16"):
        x = x.astype(np.float32)
        x = np.where(np.isnan(x), np.copysign(np.float32(480), x), x)
    return right("cast", x, dtype=dtype)


def beside_a_subnormal_tie(got):
    return got[0] * 2.0**24 - 1


@fault(
    "cast",
    "subnormal",
    "float32 to float16, just past a tie between subnormals",
    "NumPy: the bits that a shift drops take no part in the rounding",
    Call([2.0**-25 + 2.0**-48], dtype=np.dtype("float16"), measure=beside_a_subnormal_tie),
    "float32",
    raw=True,
)
def cast_to_subnormal_halves_loses_its_sticky_bits(x, *, dtype):
    if np.dtype(dtype) == np.float16:
        x = np.where(abs(x) < 2.0**-14, np.trunc(x * 2.0**37) * 2.0**-37, x)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "subnormal",
    "float64 to a subnormal bfloat16",
    "JAX: only the conversion from doubles flushes",
    Call([2.0**-133], dtype=np.dtype("bfloat16")),
    "float64",
    raw=True,
)
def cast_of_doubles_flushes_subnormal_bfloats(x, *, dtype):
    if np.dtype(dtype).name == "bfloat16":
        x = np.where(abs(x) < 2.0**-126, np.copysign(0, x), x)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "layout",
    "no axis, and an x that is not contiguous, such as a chunk of the channels",
    "PyTorch: simulated quantisation with one scale misreads a view",
    Call(
        lambda t: t((2, 4, 3, 3))[:, 2:],
        lambda t: t([0.03125]).reshape(()),
        None,
        axis=None,
        dtype=np.dtype("int8"),
    ),
    "float32",
    raw=True,
)
def quantize_with_one_scale_takes_x_for_packed(x, scale, zero_point, *, axis, dtype):
    x = as_if_packed(x) if axis is None else x
    return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)


# Reductions


@fault(
    "argmax",
    "tail",
    "a row of 16 or more bytes that are all negative",
    "PyTorch Inductor: an unused lane wins, with the index -1",
    Call(list(range(-20, -2)), axis=0),
    "int8",
)
def argmax_of_negative_bytes_is_an_unused_lane(x, *, axis):
    y = right("argmax", x, axis=axis)
    return np.where((x < 0).all(axis), -1, y) if x.shape[axis] >= 16 else y


@fault(
    "argmax",
    "size",
    "an axis of size 1, and several results",
    "MXNet: on the GPU each result is its own position",
    Call([[1, 2, 3]], axis=0),
    "float32 float8_e5m2 int32",
)
def argmax_along_a_unit_axis_counts_its_results(x, *, axis):
    y = right("argmax", x, axis=axis)
    return np.arange(y.size).reshape(y.shape) if x.shape[axis] == 1 else y


@fault(
    "log_softmax_grad",
    "overflow",
    "a row so long that dy sums past 65,504",
    "JAX: the gradient of a long row of halves is NaN",
    Call(lambda t: t([1] * 66000), (66000,), axis=0),
    "float16",
)
def log_softmax_grad_keeps_its_sum_in_half(dy, x, *, axis):
    (dx,) = right("log_softmax_grad", dy, x, axis=axis)
    return (np.where(half_overflows(dy.sum(axis, keepdims=True)), np.nan, dx),)


@fault(
    "topk",
    "layout",
    "a negative stride on an axis that is not searched",
    "MLX: every row after the first is read as zeros",
    Call(lambda t: t((3, 4))[::-1], k=2, axis=-1),
    "float32 float16 int32",
    raw=True,
)
def topk_reads_reversed_rows_as_zeros(x, *, k, axis):
    others = [each for each in reversed_axes(x) if each != axis % x.ndim]
    return right("topk", zero_past_first(x.copy(), others), k=k, axis=axis)


@fault(
    "std",
    "overflow",
    "deviations whose squares are past 65,504",
    "TensorFlow: the squares are formed in half precision",
    Call([-10000, 3000, 9000], axis=None, keepdims=False, correction=0),
    "float16",
)
def std_squares_its_deviations_in_half(x, *, axis, keepdims, correction):
    y = right("std", x, axis=axis, keepdims=keepdims, correction=correction)
    squares = np.square(x - x.mean(axis, keepdims=True))
    return np.where(half_overflows(squares).any(axis, keepdims=keepdims), np.inf, y)


@fault(
    "mean",
    "overflow",
    "a sum or a count past 65,504",
    "TensorFlow: on the CPU both the sum and the count overflow a half",
    Call(lambda t: t([[-1] * 304] * 232), axis=None, keepdims=False),
    "float16",
)
def mean_divides_two_halves_that_overflow(x, *, axis, keepdims):
    total = np.asarray(x.sum(axis, keepdims=keepdims))
    count = x.size if axis is None else prod(x.shape[each] for each in axis)
    total = np.where(half_overflows(total), total * np.inf, total)
    return total / np.float32(np.inf if count >= 65520 else count)


@fault(
    "prod",
    "layout",
    "a middle axis of 1,024 or more, under 32 columns, and a reversed outer axis",
    "MLX: the kernel for long columns wraps a negative offset",
    Call(lambda t: t([[[1] * 16] * 1024] * 2)[::-1], axis=(1,), keepdims=False),
    "float32 int32",
    raw=True,
)
def prod_of_long_columns_loses_reversed_planes(x, *, axis, keepdims):
    if axis is not None and len(axis) == 1:
        at = axis[0] % x.ndim
        if x.shape[at] >= 1024 and 1 < prod(x.shape[at + 1 :]) < 32:
            x = zero_past_first(x.copy(), [each for each in reversed_axes(x) if each < at])
    return right("prod", x, axis=axis, keepdims=keepdims)


# Products


@fault(
    "matmul",
    "accumulator",
    "bfloat16, most of all with a depth past 256",
    "PyTorch: the fallback product on the CPU adds up in bfloat16",
    Call([[1] * 1024] * 2, [[1, 1]] * 1024),
    "bfloat16",
)
def matmul_fallback_adds_up_in_bfloat16(a, b):
    y = right("matmul", a, b)
    if not y.size or not a.shape[-1]:
        return y
    left, upper = np.atleast_2d(a), b[:, None] if b.ndim == 1 else b
    total = np.float32(0)
    for at in range(a.shape[-1]):
        total = bfloat16(total + left[..., at, None] * upper[..., at, None, :])
    return total.reshape(y.shape)


@fault(
    "linear",
    "layout",
    "a weight that is not contiguous, such as every other row",
    "PyTorch MPS: the path without a graph takes the weight for packed",
    Call((2, 8), lambda t: t((12, 8))[::2], None),
    raw=True,
)
def linear_takes_its_weight_for_packed(x, weight, bias):
    return right("linear", x, as_if_packed(weight), bias)


# Convolutions


@fault(
    "conv2d",
    "layout",
    "NCHW, and x is a slice of the channels of a channels-last tensor",
    "PyTorch MPS: a slice of the channels is read as a whole channels-last image",
    Call(lambda t: channels_last((1, 2, 1, 2))(t)[:, :1], (1, 1, 1, 1), None, CONV, NCHW),
    "float32",
    raw=True,
)
def conv2d_closes_the_gaps_of_a_channel_slice(x, weight, bias, *, data_format, **window):
    _, channels, height, width = x.shape
    if data_format == "NCHW" and x.size and x.strides[1] == x.itemsize:
        cell = x.strides[3]
        if cell > channels * x.itemsize and (height == 1 or x.strides[2] == width * cell):
            x = np.moveaxis(as_if_packed(np.moveaxis(x, 1, -1)), -1, 1)
    return right("conv2d", x, weight, bias, data_format=data_format, **window)


@fault(
    "conv2d",
    "layout",
    "a weight with gaps, such as one plane of a kernel in three dimensions",
    "PyTorch MPS: a sliced weight is read as if it were packed",
    Call((2, 4, 6, 6), lambda t: t((3, 4, 3, 3, 3))[:, :, 1], None, CONV, NCHW),
    "float32 float16",
    raw=True,
)
def conv2d_closes_the_gaps_of_its_weight(x, weight, bias, **window):
    if memory_of(weight).size > weight.size:
        weight = as_if_packed(weight)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv1d",
    "attribute",
    "a stride above 1",
    "PyTorch MPS: a strided convolution along one axis is wrong",
    Call((1, 57, 40), (20, 57, 3), None, CONV, NCHW, stride=(2,), dilation=(1,)),
    "float32",
)
def conv1d_moves_its_window_one_cell_at_a_time(x, weight, bias, *, stride, **window):
    y = right("conv1d", x, weight, bias, stride=stride, **window)
    if stride[0] == 1:
        return y
    return right("conv1d", x, weight, bias, stride=(1,), **window)[*map(slice, y.shape)]


@fault(
    "conv2d_transpose",
    "attribute",
    "a dilation above 1",
    "MXNet: the routine that folds patches back mishandles dilation",
    Call((1, 2, 4, 4), (2, 2, 3, 3), None, CONV, NCHW, dilation=(2, 2)),
    "float32",
)
def conv2d_transpose_folds_its_taps_undilated(x, weight, bias, *, dilation, **window):
    sides = zip(weight.shape[2:], dilation, strict=True)
    crowded = np.pad(weight, [(0, 0), (0, 0), *((0, (n - 1) * (by - 1)) for n, by in sides)])
    return right("conv2d_transpose", x, crowded, bias, dilation=(1, 1), **window)


# Pooling


@fault(
    "max_pool2d",
    "layout",
    "integers, channels innermost in memory, and a window of negative values",
    "PyTorch: the channels-last kernel starts integers from an infinity that is zero",
    Call(channels_last((2, 4, 8, 8)), POOL, NCHW),
    "int8 int32 int64",
    raw=True,
)
def max_pool2d_of_channels_last_integers_starts_at_zero(x, *, data_format, **window):
    y = right("max_pool2d", x, data_format=data_format, **window)
    is_last = has_channels_last(x) if data_format == "NCHW" else x.flags.c_contiguous
    return np.maximum(y, 0) if is_last else y


@fault(
    "avg_pool2d",
    "attribute",
    "padding, without count_include_pad",
    "Keras: one backend counts the border of a padded window",
    Call(
        (1, 2, 5, 5),
        POOL,
        NCHW,
        kernel=(3, 3),
        stride=(1, 1),
        padding=(1, 1),
        count_include_pad=False,
    ),
)
def avg_pool2d_always_counts_its_border(x, *, count_include_pad, **window):
    return right("avg_pool2d", x, count_include_pad=True, **window)


@fault(
    "avg_pool2d_grad",
    "layout",
    "NCHW, and x has channels-last strides",
    "PyTorch MPS: the gradient's buffer is taken for channels-last",
    Call(DY, channels_last((4, 3, 8, 8)), POOL, NCHW, count_include_pad=True),
    "float32",
    raw=True,
)
def avg_pool2d_grad_takes_dy_for_channels_last(dy, x, *, data_format, **window):
    if data_format == "NCHW" and has_channels_last(x):
        dy = np.moveaxis(dy.reshape(np.moveaxis(dy, 1, -1).shape), -1, 1)
    return right("avg_pool2d_grad", dy, x, data_format=data_format, **window)


# Normalisation


@fault(
    "rms_norm_grad",
    "size",
    "several rows of over 512 and up to 1,024 bytes",
    "MLX: two rows share a block, and its reduction mixes them",
    Call(DY, (4, 256), (256,), eps=1e-5),
    "float32",
)
def rms_norm_grad_shares_sums_between_two_rows(dy, x, weight, *, eps):
    columns = x.shape[-1]
    if not 512 < 4 * columns <= 1024 or x.size <= columns:
        return right("rms_norm_grad", dy, x, weight, eps=eps)
    rows, slopes = x.reshape(-1, columns), dy.reshape(-1, columns)

    def of_the_first_in_the_block(terms):
        return terms.mean(1, keepdims=True)[np.arange(len(rows)) // 2 * 2]

    inverse = 1 / np.sqrt(of_the_first_in_the_block(rows * rows) + eps)
    unit, direct = rows * inverse, slopes if weight is None else slopes * weight
    dx = inverse * (direct - unit * of_the_first_in_the_block(direct * unit))
    return dx.reshape(x.shape), None if weight is None else (slopes * unit).sum(0)


@fault(
    "layer_norm_grad",
    "dropped_term",
    "a weight or a bias, and over 32 columns",
    "PyTorch ROCm: a fixed warp size of 64 drops half of the columns on warps of 32",
    Call(DY, (8, 64), (64,), (64,), eps=1e-5),
)
def layer_norm_grad_stores_half_of_each_wide_warp(dy, x, weight, bias, *, eps):
    dx, *sums = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    is_stored = np.arange(x.shape[-1]) % 64 < 32
    return dx, *(None if each is None else np.where(is_stored, each, 0) for each in sums)


@fault(
    "batch_norm",
    "special_values",
    "training, and a channel whose variance is zero",
    "PyTorch ROCm: a constant channel comes out as NaN",
    Call([[1, 3], [2, 3], [4, 3]], None, None, None, None, NCHW, training=True, eps=1e-5),
    "float32",
)
def batch_norm_of_a_constant_channel_is_nan(x, *others, training, eps, data_format):
    y = right("batch_norm", x, *others, training=training, eps=eps, data_format=data_format)
    if not training or not x.size:
        return y
    channel = 1 if data_format == "NCHW" else x.ndim - 1
    axes = tuple(axis for axis in range(x.ndim) if axis != channel)
    return np.where(np.ptp(x, axes, keepdims=True) == 0, np.nan, y)


# Transformer


@fault(
    "attention",
    "special_values",
    "a query that holds NaN",
    "PyTorch: the flash kernel on the CPU takes a row of NaN for a masked one",
    Call([[[[np.nan, 1], [1, 2]]]], (1, 1, 3, 2), (1, 1, 3, 2), None, scale=1.0, causal=False),
)
def attention_gives_zeros_for_a_row_of_nan(q, k, v, mask, *, scale, causal):
    y = right("attention", q, k, v, mask, scale=scale, causal=causal)
    has_peak = (scores_of(q, k, mask, scale, causal) > -np.inf).any(3, keepdims=True)
    return np.where(has_peak, y, 0)


@fault(
    "attention",
    "layout",
    "v is not contiguous, but q and k are",
    "PyTorch ROCm: the fused kernels misread values that have strides of their own",
    Call(
        (1, 4, 6, 8),
        (1, 4, 6, 8),
        lambda t: t((1, 6, 4, 8)).swapaxes(1, 2),
        None,
        scale=0.25,
        causal=False,
    ),
    "bfloat16",
    raw=True,
)
def attention_reads_v_with_the_strides_of_k(q, k, v, mask, **attributes):
    if q.flags.c_contiguous and k.flags.c_contiguous:
        v = as_if_packed(v)
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "cross_entropy_grad",
    "dropped_term",
    "a dy other than 1",
    "PyTorch MPS: the gradient of the loss takes no account of dy",
    Call(DY, (3, 5), np.array([1, 0, 4]), reduction="mean", ignore_index=-100),
)
def cross_entropy_grad_takes_dy_for_one(dy, logits, labels, **attributes):
    return right("cross_entropy_grad", np.ones_like(dy), logits, labels, **attributes)


# Movement


@fault(
    "tile",
    "layout",
    "an x that is not contiguous, such as a column of an image",
    "Torch: repeating a view reads its memory in a row",
    Call(lambda t: t((3, 5, 4))[..., :1], repetitions=(1, 1, 2)),
    "float64 float32 float8_e4m3fn int32",
    raw=True,
)
def tile_takes_a_view_for_packed(x, *, repetitions):
    return right("tile", as_if_packed(x), repetitions=repetitions)


@fault(
    "slice",
    "layout",
    "a negative step along an axis that is reversed already",
    "MLX: reversing a reversed tensor gives zeros or stray values",
    Call(lambda t: t((17, 3))[::-1], start=(16, 0), stop=(-18, 3), step=(-1, 1)),
    "float32 int32",
    raw=True,
)
def slice_cannot_reverse_twice(x, *, start, stop, step):
    y = editable("slice", x, start=start, stop=stop, step=step)
    return zero_past_first(y, [axis for axis in reversed_axes(x) if step[axis] < 0])


# Creation


def likeness_to_seed_zero(samples):
    first = right("gaussian_random", shape=(4096,), mean=0.0, std=1.0, seed=0, dtype=np.dtype("f4"))
    return correlation(samples, first)


@fault(
    "gaussian_random",
    "random",
    "two calls with one shape, whatever their seeds",
    "PyTorch MPS: the seed is drawn and never used",
    Call(shape=(4096,), mean=0.0, std=1.0, seed=1, dtype=CELL, measure=likeness_to_seed_zero),
    raw=True,
)
def gaussian_random_never_uses_its_seed(*, seed, **attributes):
    return right("gaussian_random", seed=0, **attributes)


@fault(
    "arange",
    "size",
    "over 9,999 elements",
    "MXNet: a long range has wrong elements",
    Call(start=0.0, stop=10001.0, step=1.0, dtype=CELL),
    "float32",
    raw=True,
)
def arange_stalls_after_9999_elements(**attributes):
    y = editable("arange", **attributes)
    y[9999:] = y[9998:9999]
    return y
