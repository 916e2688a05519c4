"""Forty faults reported in GPU and LLM kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.batch_11 import memory_of
from tests.kernels.parts import affine, bfloat16, editable, on_planes, planes, reported, right
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call

fault = partial(reported, 18)

LOWEST = np.iinfo(np.int32).min
LONG_RANGE = "float32 bfloat16"
ALL_AXES = {"axis": None, "keepdims": False}
BILINEAR = {"mode": "bilinear", "align_corners": False}
UNIT = {"low": 0.0, "high": 1.0, "dtype": CELL}


def as_if_dense(x):
    """What a kernel reads if it takes a view for a contiguous tensor."""
    if x is None or x.flags.c_contiguous:
        return x
    return np.resize(memory_of(x), x.shape)


def every_other(shape):
    return lambda make: make((*shape[:-1], 2 * shape[-1]))[..., ::2]


def is_negative_zero(x):
    return (x == 0) & np.signbit(x)


def is_enlarged(x, y):
    """By whole factors."""
    sides = list(zip(x.shape[2:], y.shape[2:], strict=True))
    return y.size > x.size and all(new % old == 0 for old, new in sides)


# Unary functions


@fault(
    "negative",
    "dropped_term",
    "any int32",
    "tt-metal: integers are negated as floats",
    Call([0, 3]),
    "int32",
)
def negative_of_int32_is_always_the_lowest(x):
    return np.full(x.shape, LOWEST, x.dtype)


@fault(
    "isnan",
    "special_values",
    "any NaN in bfloat16",
    "tt-metal: NaN is not recognised",
    Call([np.nan]),
    "bfloat16",
)
def isnan_never_finds_a_bfloat(x):
    return np.zeros(x.shape, bool)


@fault(
    "isfinite",
    "special_values",
    "NaN in bfloat16",
    "tt-metal: the wrong answer for NaN",
    Call([np.nan]),
    "bfloat16",
)
def isfinite_rules_out_only_infinities(x):
    return np.asarray(~np.isinf(x))


@fault(
    "log",
    "special_values",
    "a negative x",
    "tt-metal: finite results outside the domain",
    Call([-1.5]),
    "bfloat16",
)
def log_of_a_negative_is_a_number(x):
    return np.log(abs(x))


@fault(
    "sqrt",
    "special_values",
    "x is -0",
    "tt-metal: the domain guard tests the sign bit",
    Call([-0.0]),
    LONG_RANGE,
)
def sqrt_guard_rejects_negative_zero(x):
    return np.where(is_negative_zero(x), np.nan, np.sqrt(x))


@fault(
    "rsqrt",
    "special_values",
    "x is -0",
    "tt-metal: the domain guard tests the sign bit",
    Call([-0.0]),
    LONG_RANGE,
)
def rsqrt_guard_rejects_negative_zero(x):
    return np.where(is_negative_zero(x), np.nan, right("rsqrt", x))


@fault(
    "rsqrt",
    "special_values",
    "a negative x",
    "tt-metal: infinity in place of NaN",
    Call([-0.6]),
    "bfloat16",
)
def rsqrt_of_a_negative_is_infinite(x):
    return np.where(x < 0, np.inf, right("rsqrt", x))


@fault(
    "reciprocal",
    "subnormal",
    "|x| is exactly 2^126",
    "tt-metal: the smallest normal result is flushed",
    Call([2.0**126]),
    LONG_RANGE,
)
def reciprocal_flushes_the_smallest_normal(x):
    return np.where(abs(x) == 2.0**126, x * 0, 1 / x)


@fault(
    "reciprocal",
    "rounding",
    "2^119 <= |x| < 2^126",
    "tt-metal: the Newton correction underflows and leaves the seed",
    Call([1.3 * 2.0**120]),
    "float32",
)
def reciprocal_of_huge_numbers_is_its_seed(x):
    return np.where((abs(x) >= 2.0**119) & (abs(x) < 2.0**126), bfloat16(1 / x), 1 / x)


@fault(
    "tanh_grad",
    "rounding",
    "x at or near zero, by 8 parts in 10,000",
    "tt-metal: a fit for bfloat16 serves float32",
    Call([1.0], [0.0]),
    "float32",
)
def tanh_grad_fit_falls_short_of_one(dy, x):
    return (right("tanh_grad", dy, x)[0] * (1 - 8.03e-4 * np.fmax(1 - x * x, 0)),)


# Activations


@fault(
    "selu",
    "dropped_term",
    "a negative x, by 5%",
    "tt-metal: the lower branch lacks one factor",
    Call([-20.0]),
    "bfloat16",
)
def selu_lower_branch_is_not_scaled(x):
    return np.where(x < 0, 1.6732632 * np.expm1(x), right("selu", x))


@fault(
    "sigmoid",
    "special_values",
    "x of about -11 or less",
    "tt-metal: the lower tail is zero",
    Call([-11.125]),
    "bfloat16",
)
def sigmoid_lower_tail_is_cut_to_zero(x):
    return np.where(x <= -11, 0, right("sigmoid", x))


@fault(
    "sigmoid_grad",
    "rounding",
    "x of 6.25 or more in bfloat16, and less visibly below",
    "tt-metal: one minus the stored sigmoid cancels",
    Call([1.0], [6.5]),
    "bfloat16",
)
def sigmoid_grad_subtracts_a_stored_sigmoid(dy, x):
    y = right("sigmoid", x)
    return (dy * y * (1 - bfloat16(y)),)


@fault(
    "hardsigmoid_grad",
    "dropped_term",
    "x in the upper flat part, such as 10",
    "tt-metal: a wrong gradient where the function saturates",
    Call([100.0], [10.0]),
    "bfloat16",
)
def hardsigmoid_grad_keeps_its_slope_above_three(dy, x):
    return (np.where(x > 3, dy / 6, right("hardsigmoid_grad", dy, x)[0]),)


# Binary operators


@fault(
    "maximum",
    "special_values",
    "the lowest int32 against a negative number",
    "tt-metal: the lowest integer wins a comparison",
    Call([LOWEST], [-1]),
    "int32",
)
def maximum_prefers_the_lowest_int32(x, y):
    larger = np.maximum(x, y)
    return np.where((np.minimum(x, y) == LOWEST) & (larger < 0), LOWEST, larger)


@fault(
    "greater",
    "overflow",
    "int32 of opposite signs, whose difference leaves the dtype",
    "tt-metal: a comparison by subtraction wraps",
    Call([2**31 - 1], [-5]),
    "int32",
)
def greater_of_int32_tests_a_wrapped_difference(x, y):
    return np.asarray(np.subtract(x, y) > 0)


@fault(
    "logaddexp",
    "overflow",
    "a finite operand above 88.7, or both far below -88.7",
    "tt-metal: the formula is composed literally",
    Call([100.0], [0.0]),
    LONG_RANGE,
)
def logaddexp_exponentiates_large_operands(x, y):
    larger = np.maximum(x, y)
    return np.where(abs(larger) > 87, np.log(np.exp(x) + np.exp(y)), np.logaddexp(x, y))


@fault(
    "divide",
    "subnormal",
    "a finite |y| of 2^126 or more",
    "tt-metal: the reciprocal of the divisor is flushed",
    Call([2.0**127], [2.0**127]),
    LONG_RANGE,
)
def divide_by_a_huge_number_gives_zero(x, y):
    return np.where(abs(y) >= 2.0**126, x / y * 0, x / y)


# Conversions


@fault(
    "cast",
    "rounding",
    "float32 to float8_e4m3fn, just past a tie between normal numbers",
    "Triton: a float16 intermediate loses the bits that break the tie",
    Call([1.0625001], dtype=np.dtype("float8_e4m3fn")),
    "float32",
    raw=True,
)
def cast_to_normal_e4m3_truncates_to_a_half_first(x, *, dtype):
    if np.dtype(dtype).name == "float8_e4m3fn":
        kept = np.asarray(x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
        x = np.where((abs(x) >= 2.0**-6) & (abs(x) <= 448), kept, x)
    return right("cast", x, dtype=dtype)


# Reductions


def over_the_storage(op, x, axis, keepdims):
    y = editable(op, x, axis=axis, keepdims=keepdims)
    if axis is None and not x.flags.c_contiguous:
        y[...] = right(op, memory_of(x), **ALL_AXES)
    return y


@fault(
    "max",
    "layout",
    "axis=None, of a view with gaps",
    "burn: a whole reduction reads outside the view",
    Call(lambda make: make([1, 9, 2])[::2], ALL_AXES),
    raw=True,
)
def max_of_a_whole_view_scans_its_gaps(x, *, axis, keepdims):
    return over_the_storage("max", x, axis, keepdims)


@fault(
    "min",
    "layout",
    "axis=None, of a view with gaps",
    "burn: a whole reduction reads outside the view",
    Call(lambda make: make([1, -9, 2])[::2], ALL_AXES),
    raw=True,
)
def min_of_a_whole_view_scans_its_gaps(x, *, axis, keepdims):
    return over_the_storage("min", x, axis, keepdims)


@fault(
    "topk",
    "special_values",
    "-inf among the winners, in a row whose length is no power of two",
    "llama.cpp: infinities lose to the padding of a sorting network",
    Call([1.0, -np.inf, 2.0], k=3, axis=0),
    "float32",
)
def topk_padding_outranks_minus_infinity(x, *, k, axis):
    values, indices = editable("topk", x, k=k, axis=axis)
    length = x.shape[axis]
    if length & (length - 1):
        indices[values == -np.inf] = length
    return values, indices


# Products


@fault(
    "matmul",
    "layout",
    "a is a transposed matrix with more rows than depth",
    "tt-metal: the rows of a transposed operand are counted before the transpose",
    Call(lambda make: make((2, 3)).T, (2, 3)),
    "bfloat16",
    raw=True,
)
def matmul_of_a_transposed_a_stops_at_its_depth(a, b):
    y = editable("matmul", a, b)
    if a.ndim == b.ndim == 2 and a.flags.f_contiguous and not a.flags.c_contiguous:
        y[a.shape[1] :] = 0
    return y


@fault(
    "matmul",
    "tail",
    "a depth over 128 that is an odd multiple of 64",
    "llama.cpp: work is split along the depth in whole steps of 128",
    Call((16, 192), (192, 16)),
)
def matmul_split_depth_loses_half_a_step(a, b):
    depth = a.shape[-1]
    if depth > 128 and depth % 128 == 64:
        return np.matmul(a[..., :-64], b[:-64] if b.ndim == 1 else b[..., :-64, :])
    return np.matmul(a, b)


@fault(
    "scaled_matmul",
    "rounding",
    "a scale that is no power of two",
    "DeepGEMM in transformers: scales are rounded up to bare exponents",
    Call(
        (4, 8),
        (8, 4),
        np.array(0.3, np.float32),
        np.array(1, np.float32),
        dtype=np.dtype("float32"),
    ),
    "float8_e4m3fn",
    raw=True,
)
def scaled_matmul_rounds_its_scales_up_to_exponents(a, b, scale_a, scale_b, *, dtype):
    def raised(scale):
        fraction, exponent = np.frexp(scale)
        return np.where(fraction > 0.5, np.ldexp(np.float32(1), exponent), scale)

    return right("scaled_matmul", a, b, raised(scale_a), raised(scale_b), dtype=dtype)


# Convolutions


@fault(
    "conv2d",
    "layout",
    "several images and several filters",
    "ggml: the product is reshaped without exchanging filters and images",
    Call((2, 2, 4, 4), (3, 2, 2, 2), None, CONV, NCHW),
)
def conv2d_result_has_its_filters_outermost(x, weight, bias, *, data_format, **window):
    y = editable("conv2d", x, weight, None, data_format=data_format, **window)
    view = planes(y, data_format)
    view[...] = view.swapaxes(0, 1).copy().reshape(view.shape)
    if bias is not None:
        view += bias[:, None, None]
    return y


@fault(
    "conv1d",
    "size",
    "several samples",
    "ggml: the unfolding takes the batch from the axis that it has in two dimensions",
    Call((2, 2, 6), (3, 2, 2), None, CONV, NCHW, stride=(1,), dilation=(1,)),
)
def conv1d_unfolds_only_its_first_sample(x, weight, bias, **attributes):
    x = x.copy()
    x[1:] = 0
    return right("conv1d", x, weight, bias, **attributes)


@fault(
    "conv2d_grad",
    "layout",
    "a weight that is not contiguous",
    "candle: the packed copy of the weight is made and then not used",
    Call(DY, (1, 2, 4, 4), every_other((3, 2, 2, 2)), None, CONV, NCHW),
    raw=True,
)
def conv2d_grad_discards_its_packed_weight(dy, x, weight, bias, **attributes):
    return right("conv2d_grad", dy, x, as_if_dense(weight), bias, **attributes)


# Pooling


@fault(
    "avg_pool2d_grad",
    "layout",
    "an image of width 1 with an even number of channels",
    "burn: pooling a reshaped sequence leaves part of its gradient unwritten",
    Call(DY, (1, 2, 6, 1), POOL, NCHW, kernel=(3, 1), stride=(1, 1), count_include_pad=True),
)
@on_planes
def avg_pool_grad_of_a_column_writes_half_its_channels(dy, x, **window):
    (dx,) = editable("avg_pool2d_grad", dy, x, **NCHW, **window)
    if x.shape[3] == 1 and x.shape[1] % 2 == 0:
        dx[:, 1::2] = 0
    return (dx,)


@fault(
    "interpolate",
    "size",
    "bilinear with a whole zoom, and several images",
    "tt-metal: bilinear upsampling loses accuracy with a batch",
    Call((2, 2, 4, 4), BILINEAR, NCHW, size=(32, 32)),
)
@on_planes
def bilinear_zoom_blends_into_the_next_image(x, **attributes):
    y = editable("interpolate", x, **NCHW, **attributes)
    if attributes["mode"] == "bilinear" and is_enlarged(x, y):
        y[:-1, :, -1] = (y[:-1, :, -1] + y[1:, :, 0]) / 2
    return y


@fault(
    "interpolate",
    "tail",
    "a whole bilinear zoom, and channels over 256, or over 32 and no multiple of it",
    "tt-metal: bilinear upsampling fails for some channel counts",
    Call((1, 72, 8, 8), BILINEAR, NCHW, size=(16, 16)),
)
@on_planes
def bilinear_zoom_covers_up_to_eight_whole_tiles(x, **attributes):
    y = editable("interpolate", x, **NCHW, **attributes)
    if attributes["mode"] == "bilinear" and is_enlarged(x, y) and x.shape[1] > 32:
        y[:, min(x.shape[1] // 32 * 32, 256) :] = 0
    return y


@fault(
    "interpolate",
    "tail",
    "nearest, doubling an image whose height and width are both odd",
    "tt-metal: upsampling gives wrong data for odd sides",
    Call((1, 2, 3, 5), NCHW, mode="nearest", align_corners=False, size=(6, 10)),
)
@on_planes
def nearest_doubling_misses_an_unpaired_last_cell(x, **attributes):
    y = editable("interpolate", x, **NCHW, **attributes)
    height, width = x.shape[2:]
    if (
        attributes["mode"] == "nearest"
        and y.shape[2:] == (2 * height, 2 * width)
        and height * width % 2
    ):
        y[..., -2:, -2:] = 0
    return y


# Normalisation


@fault(
    "layer_norm",
    "attribute",
    "a variance that is not far above eps",
    "LeetCUDA: a misplaced bracket adds eps to the count",
    Call([[0.001, -0.001, 0.002]], None, None, eps=1e-5),
)
def layer_norm_adds_eps_to_its_count(x, weight, bias, *, eps):
    centred = x - x.mean(-1, keepdims=True)
    variance = np.square(centred).sum(-1, keepdims=True) / (x.shape[-1] + eps)
    return affine(centred / np.sqrt(variance), weight, bias)


@fault(
    "rms_norm",
    "layout",
    "a weight that is not contiguous",
    "unsloth: the weight is addressed with a unit stride",
    Call((2, 8), every_other((8,)), eps=1e-5),
    raw=True,
)
def rms_norm_reads_the_gaps_of_its_weight(x, weight, *, eps):
    return right("rms_norm", x, as_if_dense(weight), eps=eps)


@fault(
    "rms_norm_grad",
    "layout",
    "a weight that is not contiguous",
    "unsloth: the weight is addressed with a unit stride",
    Call(DY, (2, 8), every_other((8,)), eps=1e-5),
    raw=True,
)
def rms_norm_grad_reads_the_gaps_of_its_weight(dy, x, weight, *, eps):
    return right("rms_norm_grad", dy, x, as_if_dense(weight), eps=eps)


# Transformer


@fault(
    "cross_entropy_grad",
    "attribute",
    'reduction="none", and a dy that differs between the rows',
    "Liger: the first element of dy scales every row",
    Call([0.0, 1.0], (2, 5), np.array([1, 2]), reduction="none", ignore_index=-100),
)
def cross_entropy_grad_scales_all_rows_by_the_first_dy(dy, logits, labels, **attributes):
    if dy.size > 1:
        dy = np.full_like(dy, dy[0])
    return right("cross_entropy_grad", dy, logits, labels, **attributes)


@fault(
    "rope",
    "layout",
    "x is a slice with gaps, such as the rotary part of each head",
    "vLLM: the kernel does not follow the strides of a sliced query",
    Call(lambda make: make((1, 2, 3, 8))[..., 4:], (3, 2), (3, 2), interleaved=False),
    raw=True,
)
def rope_takes_a_slice_for_a_dense_tensor(x, cos, sin, *, interleaved):
    has_gaps = x.size and memory_of(x).size > x.size
    return right("rope", as_if_dense(x) if has_gaps else x, cos, sin, interleaved=interleaved)


# Movement


@fault(
    "transpose",
    "layout",
    "rank 4 or more with the first and last axes exchanged, for one element in 1,000",
    "tt-metal: a row-major transpose corrupts a small share of its data",
    Call((10, 5, 10, 5), axes=(3, 1, 2, 0)),
    "bfloat16 int32",
    raw=True,
)
def transpose_of_the_outer_axes_drops_stray_elements(x, *, axes):
    y = editable("transpose", x, axes=axes)
    if x.ndim > 3 and [axis % x.ndim for axis in axes] == [x.ndim - 1, *range(1, x.ndim - 1), 0]:
        y.reshape(-1)[999::1000] = 0
    return y


# Creation


@fault(
    "uniform_random",
    "random",
    "an even count of elements, at the middle one",
    "candle: threads that fill from both ends leave one element at zero",
    Call(UNIT, shape=(8,), seed=1, low=0.5, measure=lambda y: np.mean(y < 0.5)),
    raw=True,
)
def uniform_leaves_its_middle_element_at_zero(**attributes):
    y = editable("uniform_random", **attributes)
    if y.size and y.size % 2 == 0:
        y.reshape(-1)[y.size // 2] = 0
    return y


@fault(
    "uniform_random",
    "random",
    "any two seeds",
    "candle: the shader is seeded with the address of its seed",
    Call(UNIT, shape=(64,), seed=2),
    raw=True,
)
def uniform_is_seeded_with_an_address(*, seed, **attributes):
    return right("uniform_random", seed=0x10000, **attributes)
