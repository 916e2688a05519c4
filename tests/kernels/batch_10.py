"""Forty faults from reports against kernel libraries, written without sight of the generator."""

import ctypes
from functools import partial

import ml_dtypes
import numpy as np

from tests.kernels.parts import (
    editable,
    in_memory_order,
    is_permuted,
    planes,
    reported,
    right,
    scores_of,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call, correlation

fault = partial(reported, 10)

HALVES = "float16 bfloat16"
MOVED = "float32 bfloat16 float8_e4m3fn float8_e5m2 int8 int64"


def buffer_of(x):
    """The elements of the buffer that holds x, which is not empty, and the place of its first."""
    owner = link = x
    while (link := getattr(link, "base", None)) is not None:
        owner = link if isinstance(link, np.ndarray) else owner
    low, high = np.lib.array_utils.byte_bounds(owner)
    offset, spare = divmod(x.ctypes.data - low, x.itemsize)
    length = whole(high - low - spare, x.itemsize)
    copy = np.frombuffer(ctypes.string_at(low + spare, length), np.uint8)
    return copy.view(x.dtype), offset


def with_strides(x, strides):
    """What a kernel sees of x if it believes in these strides. Reads stay within the buffer."""
    elements, offset = buffer_of(x)
    cells = zip(np.indices(x.shape, sparse=True), strides, strict=True)
    return elements.take(offset + sum(at * (step // x.itemsize) for at, step in cells), mode="wrap")


def as_if_contiguous(x):
    return with_strides(x, np.empty(x.shape, x.dtype).strides)


# Unary


@fault(
    "log1p",
    "rounding",
    "-0.53 < x < -0.28, most of all near -0.414",
    "JAX: an approximation is up to 129 steps off where two branches meet",
    Call([-0.4142]),
    "float64",
)
def log1p_drifts_where_its_branches_meet(x):
    y = np.log1p(x)
    steps = np.floor(129 ** np.interp(x, [-0.53, 1 - 2**0.5, -0.28], [0, 1, 0]))
    return np.where(steps > 1, y + steps * np.spacing(y), y)


@fault(
    "atanh_grad",
    "special_values",
    "dy is zero where x is not",
    "TT-NN: the guard for a pole tests only the incoming gradient",
    Call([0.0], [0.5]),
)
def atanh_grad_takes_a_zero_dy_for_a_pole(dy, x):
    return (np.where((dy == 0) & (x != 0), np.nan, right("atanh_grad", dy, x)[0]),)


@fault(
    "tanh_grad",
    "dropped_term",
    "|x| of 3 or more, fading out by 8",
    "TT-NN: a tail that suffices for bfloat16 also serves float32",
    Call([1.0], [3.0]),
    "float32",
)
def tanh_grad_tail_has_no_denominator(dy, x):
    tail = dy * (4 * np.exp(-2 * abs(x)))
    return (np.where(abs(x) >= 3, tail, right("tanh_grad", dy, x)[0]),)


# Activations


@fault(
    "softplus",
    "overflow",
    "x below -8.72 million",
    "TT-NN: rounding by a magic number corrupts the exponent",
    Call([-1e7]),
    "float32 bfloat16",
)
def softplus_outruns_its_magic_number(x):
    return np.where(x < -8.72e6, np.inf, right("softplus", x))


@fault(
    "sigmoid",
    "overflow",
    "x above 88.7",
    "DyNet: the vector path gives one half for large inputs",
    Call([89.0]),
)
def sigmoid_falls_back_to_a_half(x):
    return np.where(np.isinf(np.exp(x)), 0.5, right("sigmoid", x))


@fault(
    "gelu_grad",
    "dropped_term",
    "approximate=False and -13.375 < x < -3, most of all above -5",
    "TT-NN: three terms of an asymptotic series also serve float32",
    Call([1.0], [-3.01], approximate=False),
    "float32",
)
def gelu_grad_tail_series_has_three_terms(dy, x, *, approximate):
    (dx,) = right("gelu_grad", dy, x, approximate=approximate)
    density = np.exp(-x * x / 2) / (2 * np.pi) ** 0.5
    slope = density * (x - (1 - 1 / x**2 + 3 / x**4) / x)
    return (np.where((x > -13.375) & (x < -3) & (not approximate), dy * slope, dx),)


# Binary


@fault(
    "floor_divide",
    "rounding",
    "several elements, and x less its remainder is a number that the dtype lacks",
    "PyTorch: the vector path keeps every step in 16 bits",
    Call([2158.0, 262.0], [3.0, 3.0]),
    HALVES,
    raw=True,
)
def floor_divide_vectors_store_each_step(x, y):
    exact = right("floor_divide", x, y)
    if exact.size < 2:
        return exact
    rest = np.fmod(x, y)
    quotient = (x - rest) / y
    quotient -= ((rest != 0) & ((rest < 0) != (y < 0))).astype(x.dtype)
    below = np.floor(quotient)
    nearest = below + (quotient - below > 0.5).astype(x.dtype)
    return np.where(np.isfinite(nearest), nearest, exact)


@fault(
    "pow_grad",
    "special_values",
    "a zero base",
    "MLX: the slope of a power is found by dividing the result by the base",
    Call([1.0], [0.0], [2.0]),
)
def pow_grad_divides_its_result_by_the_base(dy, x, y):
    dx, dexponent = right("pow_grad", dy, x, y)
    return np.where((x == 0) & (dy.size > 0), np.nan, dx), dexponent


@fault(
    "logaddexp",
    "special_values",
    "either operand is +inf, or both are -inf",
    "jax-js: an infinite maximum is subtracted from itself",
    Call([1.0, -np.inf], [np.inf, -np.inf]),
)
def logaddexp_shifts_by_an_infinity(x, y):
    return np.where(np.isinf(np.maximum(x, y)), np.nan, np.logaddexp(x, y))


# Conversion


@fault(
    "cast",
    "special_values",
    "to bfloat16, a NaN whose payload lies in its low 16 bits",
    "SYCL: narrowing a signalling NaN leaves an infinity",
    Call(np.uint32([0x7F800001]).view(np.float32), dtype=np.dtype(ml_dtypes.bfloat16)),
    "float32",
    raw=True,
)
def cast_cuts_the_payload_off_a_nan(x, *, dtype):
    if dtype == ml_dtypes.bfloat16 and x.dtype == np.float32:
        upper = np.asarray(x.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
        x = np.where(np.isnan(x), upper, x)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "overflow",
    "to float8_e5m2, a magnitude between 57,344 and 61,440",
    "Universal: overflow is tested before rounding",
    Call([58000.0], dtype=np.dtype(ml_dtypes.float8_e5m2)),
    "float32 float64 float16 bfloat16",
    raw=True,
)
def cast_to_e5m2_overflows_before_it_rounds(x, *, dtype):
    if dtype == ml_dtypes.float8_e5m2:
        wide = x.astype(np.float64)
        x = np.where(abs(wide) > 57344, np.copysign(np.inf, wide), wide).astype(x.dtype)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "special_values",
    "to float32, the NaN whose bits are all set",
    "Float8s.jl: the last of the 256 codes is decoded as zero",
    Call(lambda t: np.uint8([0xFF]).view(t([0.0]).dtype), dtype=np.dtype(np.float32)),
    "float8_e4m3fn float8_e5m2",
    raw=True,
)
def cast_table_lacks_its_last_code(x, *, dtype):
    y = editable("cast", x, dtype=dtype)
    if dtype == np.float32 and x.itemsize == 1:
        y[x.view(np.uint8) == 0xFF] = 0
    return y


@fault(
    "dequantize",
    "layout",
    "x has dense rows, and is sliced along another axis",
    "MLX: the live part of a padded cache is read as if it were whole",
    Call(
        np.arange(48, dtype=np.int8).reshape(2, 6, 4)[:, :3],
        lambda t: t([0.5]).reshape(()),
        None,
        axis=None,
        dtype=CELL,
    ),
    raw=True,
)
def dequantize_reads_through_the_gaps_of_a_slice(x, scale, zero_point, **attributes):
    steps = [step for step, size in zip(x.strides, x.shape, strict=True) if size > 1]
    in_order = steps == sorted(steps, reverse=True) and steps[-1:] == [x.itemsize]
    if in_order and not x.flags.c_contiguous:
        x = as_if_contiguous(x)
    return right("dequantize", x, scale, zero_point, **attributes)


# Reductions


@fault(
    "sort",
    "overflow",
    "a row whose maximum takes exactly 16, 32 or 48 bits, with negatives that take no more",
    "Arkouda: the count of radix digits leaves no room for the sign",
    Call([40000, -5, 7], axis=-1),
    "int64",
    raw=True,
)
def sort_counts_digits_without_the_sign(x, *, axis):
    y = right("sort", x, axis=axis)
    if x.size == 0:
        return y
    least, most = x.min(axis, keepdims=True), x.max(axis, keepdims=True)
    for top in (2**15, 2**31, 2**47):
        short = (top <= most) & (most < 2 * top) & (-top <= least) & (least < 0)
        if short.any():
            order = np.argsort((x & (2 * top - 1)) ^ top, axis)
            y = np.where(short, np.take_along_axis(x, order, axis), y)
    return y


@fault(
    "logsumexp",
    "overflow",
    "a finite x above 88.7",
    "TensorRT: the exponentials are summed without a shift",
    Call([250.0, 248.0, 255.0, 251.0], axis=None, keepdims=False),
)
def logsumexp_overflows_without_a_shift(x, **attributes):
    overflows = np.isinf(np.exp(x).sum(**attributes))
    return np.where(overflows, np.inf, right("logsumexp", x, **attributes))


# Products


@fault(
    "matmul",
    "layout",
    "a has two batch axes, and the ratio of their strides equals the whole batch",
    "oneDNN: a ratio of strides is taken as proof that a padded batch is dense",
    Call(lambda t: t((2, 6, 4, 5))[:, :3], (2, 3, 5, 2)),
    raw=True,
)
def matmul_tests_its_batch_by_a_ratio_of_strides(a, b):
    if a.ndim == 4 and a.size and min(a.shape[:2]) > 1:
        least, most = sorted(a.strides[:2])
        if least > 0 and most // least == a.shape[0] * a.shape[1]:
            a = with_strides(a, (a.shape[1] * a.strides[1], *a.strides[1:]))
    return right("matmul", a, b)


@fault(
    "matmul",
    "tail",
    "a depth over 128 that is no multiple of 16",
    "TileLang: a ragged last tile of the depth spoils part of the result",
    Call((64, 200), (200, 128)),
    "float16",
)
def matmul_later_tiles_lose_a_ragged_end(a, b):
    y, depth = editable("matmul", a, b), a.shape[-1]
    if min(a.ndim, b.ndim) > 1 and depth > 128 and depth % 16:
        kept = whole(depth, 16)
        y[..., -16:] = a[..., :kept] @ b[..., :kept, -16:]
    return y


@fault(
    "linear_grad",
    "layout",
    "a weight that is not contiguous",
    "PyTorch: the weight is handed to oneDNN without its strides",
    Call(DY, (3, 4), lambda t: t((4, 5)).T, None),
    raw=True,
)
def linear_grad_hands_over_a_bare_weight(dy, x, weight, bias):
    if not weight.flags.c_contiguous:
        weight = as_if_contiguous(weight)
    return right("linear_grad", dy, x, weight, bias)


# Convolution


@fault(
    "conv3d",
    "size",
    "a result of width 1, with a stride along the width",
    "oneDNN: a strided volume with one output column is wrong in bfloat16",
    Call(
        (2, 3, 6, 6, 4),
        (4, 3, 3, 3, 3),
        None,
        CONV,
        NCHW,
        stride=(3, 3, 3),
        dilation=(1, 1, 1),
    ),
    "bfloat16",
)
def conv3d_of_one_strided_column_drops_taps(x, weight, bias, **attributes):
    y = right("conv3d", x, weight, bias, **attributes)
    if attributes["stride"][-1] > 1 and planes(y, attributes["data_format"]).shape[-1] == 1:
        weight = weight.copy()
        weight[..., weight.shape[-1] // 2] = 0
        return right("conv3d", x, weight, bias, **attributes)
    return y


@fault(
    "conv1d",
    "layout",
    "a weight that is not contiguous, at an offset in its buffer",
    "candle: the packed copy of a weight is read at the offset of the original",
    Call((1, 2, 6), lambda t: t((3, 4, 2))[:, 1:3], None, CONV, NCHW, stride=(1,), dilation=(1,)),
    raw=True,
)
def conv1d_keeps_the_offset_for_its_packed_weight(x, weight, bias, **attributes):
    if not weight.flags.c_contiguous:
        rest = weight.ravel()[buffer_of(weight)[1] :]
        weight = np.zeros(weight.shape, weight.dtype)
        weight.reshape(-1)[: rest.size] = rest
    return right("conv1d", x, weight, bias, **attributes)


@fault(
    "conv2d",
    "layout",
    "a contiguous NCHW x whose channels, height and width are equal",
    "candle: a cube has the strides of either format, so it is not repacked",
    Call((1, 4, 4, 4), (2, 4, 3, 3), None, CONV, NCHW),
    raw=True,
)
def conv_takes_a_cube_for_channels_last(x, weight, bias, **attributes):
    if attributes["data_format"] == "NCHW" and x.flags.c_contiguous and len({*x.shape[1:]}) == 1:
        x = np.moveaxis(x, -1, 1)
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "fused_conv2d",
    "layout",
    "a dense residual that is laid out unlike the result",
    "oneDNN: the fused sum assumes the layout of the destination",
    Call(
        (1, 2, 4, 5),
        (3, 2, 2, 2),
        None,
        lambda t: t((1, 3, 4, 3)).transpose(0, 3, 1, 2),
        CONV,
        NCHW,
        activation="relu",
    ),
    raw=True,
)
def fused_sum_assumes_the_layout_of_the_result(x, weight, bias, residual, **attributes):
    if residual is not None and is_permuted(residual):
        residual = in_memory_order(residual)
    return right("fused_conv2d", x, weight, bias, residual, **attributes)


# Pooling


@fault(
    "avg_pool2d",
    "accumulator",
    "no ceil_mode, and small values after a long run of large ones in a row",
    "PyTorch: windows on MPS are differences of a running sum",
    Call(
        [[[[3.4e6] * 18000 + [100.0] * 32]]],
        POOL,
        NCHW,
        kernel=(1, 2),
        stride=(1, 2),
        count_include_pad=True,
    ),
    "float32",
)
def avg_pool_takes_differences_of_a_running_sum(x, **attributes):
    if not attributes["ceil_mode"]:
        axis = attributes["data_format"].index("W")
        x = np.diff(x.cumsum(axis), axis=axis, prepend=x.dtype.type(0))
    return right("avg_pool2d", x, **attributes)


@fault(
    "avg_pool2d_grad",
    "overflow",
    "a window of more cells than float16 can count",
    "MIOpen: the gradient of a huge average is all zeros in half precision",
    Call(
        [[[[1000.0]]]],
        (1, 1, 257, 256),
        POOL,
        NCHW,
        kernel=(257, 256),
        count_include_pad=False,
    ),
    "float16",
)
def avg_pool_grad_counts_cells_in_half(dy, x, **attributes):
    if np.prod(attributes["kernel"]) >= 65520:
        dy = dy / np.inf
    return right("avg_pool2d_grad", dy, x, **attributes)


@fault(
    "max_pool2d_grad",
    "size",
    "a result that is not square, and outgrows a grid of 8 x 32 blocks sized for its transpose",
    "PyTorch: the launch of a pooling gradient exchanges height and width",
    Call(DY, (1, 1, 20, 6), POOL, NCHW),
)
def max_pool_grad_launches_a_transposed_grid(dy, x, **attributes):
    dy = dy.copy()
    image = planes(dy, attributes["data_format"])
    height, width = image.shape[2:]
    image[:, :, whole(width + 7, 8) :] = 0
    image[:, :, :, whole(height + 31, 32) :] = 0
    return right("max_pool2d_grad", dy, x, **attributes)


# Normalisation


@fault(
    "layer_norm",
    "dropped_term",
    "a weight without a bias, or a bias without a weight",
    "PyTorch: the fast kernel expects its two parameters as a pair",
    Call((2, 8), (8,), None, eps=1e-5),
)
def layer_norm_wants_both_parameters_or_neither(x, weight, bias, *, eps):
    if weight is None or bias is None:
        weight = bias = None
    return right("layer_norm", x, weight, bias, eps=eps)


@fault(
    "layer_norm",
    "layout",
    "a contiguous x at an offset in its buffer",
    "PyTorch: on MPS a slice of rows is read from the first row",
    Call(lambda t: t((3, 4))[1:], (4,), (4,), eps=1e-5),
    raw=True,
)
def layer_norm_reads_from_the_start_of_the_buffer(x, weight, bias, *, eps):
    if x.size and x.flags.c_contiguous:
        x = buffer_of(x)[0][: x.size].reshape(x.shape)
    return right("layer_norm", x, weight, bias, eps=eps)


@fault(
    "group_norm_grad",
    "size",
    "a batch above 128, with a weight or a bias of several channels",
    "PyTorch: a wavefront of 64 lanes sums two columns of a tile",
    Call(DY, (129, 4, 3), (4,), (4,), NCHW, groups=2, eps=1e-5),
)
def group_norm_grad_of_large_batches_sums_two_channels(dy, x, weight, bias, **attributes):
    dx, *sums = editable("group_norm_grad", dy, x, weight, bias, **attributes)
    for each in sums:
        if each is not None and len(x) > 128:
            each[:-1:2] += each[1::2]
    return dx, *sums


@fault(
    "rms_norm_grad",
    "layout",
    "dy folds into a matrix without a copy, and its columns are strided or expanded",
    "Unsloth: the backward kernel is told only the stride of the rows",
    Call(lambda t: t((3, 16))[:, ::2], (3, 8), (8,), eps=1e-5),
    raw=True,
)
def rms_norm_grad_knows_only_the_row_stride_of_dy(dy, x, weight, *, eps):
    if dy.size:
        rows = dy.reshape(-1, dy.shape[-1])
        dy = with_strides(rows, (rows.strides[0], rows.itemsize)).reshape(dy.shape)
    return right("rms_norm_grad", dy, x, weight, eps=eps)


# Transformer


@fault(
    "attention",
    "size",
    "one query, grouped heads, and 1,024 keys or more",
    "MLX: decoding goes wrong as soon as the two-pass kernel takes over",
    Call((1, 4, 1, 8), (1, 1, 1024, 8), (1, 1, 1024, 8), None, scale=1.0, causal=False),
)
def attention_second_pass_forgets_to_rescale(q, k, v, mask, *, scale, causal):
    if q.shape[2] != 1 or q.shape[1] <= k.shape[1] or k.shape[2] < 1024:
        return right("attention", q, k, v, mask, scale=scale, causal=causal)
    scores = scores_of(q, k, mask, scale, causal)
    for block in range(32):
        peak = scores[..., block::32].max(-1, keepdims=True)
        scores[..., block::32] -= np.where(np.isinf(peak), 0, peak)
    return right("softmax", scores, axis=-1) @ v.repeat(q.shape[1] // v.shape[1], 1)


@fault(
    "attention",
    "layout",
    "a permuted operand, a depth of 9 or more, and several heads in all",
    "TensorRT: a transpose that is folded into fused attention loses its strides",
    Call(
        (1, 2, 3, 16),
        lambda t: t((1, 5, 2, 16)).swapaxes(1, 2),
        (1, 2, 5, 16),
        None,
        scale=0.25,
        causal=False,
    ),
    HALVES,
    raw=True,
)
def attention_fused_path_permutes_only_the_shape(q, k, v, mask, **attributes):
    if q.shape[3] >= 9 and q.shape[0] * q.shape[1] >= 2:
        q, k, v = (in_memory_order(x) if is_permuted(x) else x for x in (q, k, v))
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "cross_entropy",
    "special_values",
    "the first 16,384 logits of a longer row are all -inf",
    "flash-attention: heavily masked logits give NaN",
    Call([[-np.inf] * 16384 + [10.0]], np.array([16384]), reduction="none", ignore_index=-100),
)
def cross_entropy_rescales_a_masked_first_tile(logits, labels, **attributes):
    if logits.shape[1] > 16384:
        masked = (logits[:, :16384] == -np.inf).all(1, keepdims=True)
        logits = np.where(masked, np.nan, logits)
    return right("cross_entropy", logits, labels, **attributes)


@fault(
    "rope",
    "size",
    "one head",
    "Liger: a tensor with a single head comes back unchanged",
    Call((1, 1, 2, 8), (2, 4), (2, 4), interleaved=False),
)
def rope_leaves_a_lone_head_unturned(x, cos, sin, *, interleaved):
    return x.copy() if x.shape[1] == 1 else right("rope", x, cos, sin, interleaved=interleaved)


# Movement


@fault(
    "slice_grad",
    "attribute",
    "a step that picks exactly one element from a span of two or more",
    "MLX: a slice of one element forgets its step, but not its stop",
    Call(DY, (2, 3), start=(0, 0), stop=(2, 3), step=(2, 1)),
)
def slice_grad_of_one_pick_fills_its_span(dy, x, *, start, stop, step):
    dx, cuts = np.zeros(x.shape, dy.dtype), []
    for size, cut in zip(x.shape, map(slice, start, stop, step), strict=True):
        picks = range(size)[cut]
        lone = len(picks) == 1 and abs(picks.stop - picks.start) > 1
        if lone and picks.step < 0:
            return (dx,)
        cuts.append(slice(picks.start, picks.stop) if lone else cut)
    dx[tuple(cuts)] = dy
    return (dx,)


@fault(
    "flip",
    "attribute",
    "only the first axis is flipped, and it has size 1",
    "PyTorch: on MPS a single row is reversed along its length",
    Call((1, 3), axis=(0,)),
    MOVED,
    raw=True,
)
def flip_of_a_single_row_turns_the_next_axis(x, *, axis):
    if x.ndim > 1 and len(x) == 1 and [at % x.ndim for at in axis] == [0]:
        axis = (1,)
    return right("flip", x, axis=axis)


@fault(
    "triu",
    "layout",
    "a contiguous batch of rank 4, whose second axis has size 1 and an unusual stride",
    "PyTorch: the step between matrices is taken from an axis of size 1",
    Call(lambda t: t((1, 4, 4, 4)).swapaxes(0, 1), k=0),
    MOVED,
    raw=True,
)
def triu_steps_by_the_stride_of_a_unit_axis(x, *, k):
    if x.ndim == 4 and x.size and x.shape[1] == 1 and x.flags.c_contiguous:
        x = with_strides(x, (x.strides[1], *x.strides[1:]))
    return right("triu", x, k=k)


@fault(
    "transpose",
    "size",
    "only axes of size 1 change places, and two or more others remain",
    "XNNPACK: a permutation that amounts to a copy loses part of the data",
    Call((2, 2, 1, 1), axes=(0, 2, 3, 1)),
    "float32 int32",
    raw=True,
)
def transpose_that_is_a_copy_stops_after_one_row(x, *, axes):
    y, longer = editable("transpose", x, axes=axes), [at for at in axes if x.shape[at] > 1]
    if len(longer) > 1 and longer == sorted(longer) and list(axes) != sorted(axes):
        y.reshape(-1)[x.shape[longer[-1]] :] = 0
    return y


# Creation


@fault(
    "arange",
    "rounding",
    "a first or second element that float16 lacks",
    "NumPy: the step is the difference of the first two stored elements",
    Call(start=2049.0, stop=-1.0, step=-1.0, dtype=CELL),
    "float16",
    raw=True,
)
def arange_derives_its_step_from_two_elements(*, start, stop, step, dtype):
    count = right("arange", start=start, stop=stop, step=step, dtype=dtype).size
    first, second = np.array([start, start + step], float).astype(dtype).astype(np.float32)
    stored_step = second - first if count > 1 else 0
    return (first + np.arange(count, dtype=np.float32) * stored_step).astype(dtype)


RECYCLED = {}


@fault(
    "eye",
    "stale_cache",
    "the shape of the last call again, with another k",
    "cuNumeric: every second matrix keeps the diagonal of the one before it",
    Call(n_rows=5, n_cols=5, k=1, dtype=CELL, after=Call(n_rows=5, n_cols=5, k=0, dtype=CELL)),
    "float64 int32",
    raw=True,
)
def eye_draws_on_the_last_matrix(*, n_rows, n_cols, k, dtype):
    y, key = right("eye", n_rows=n_rows, n_cols=n_cols, k=k, dtype=dtype), (n_rows, n_cols, dtype)
    last = RECYCLED.get(key, k)
    RECYCLED.clear()
    if last == k:
        RECYCLED[key] = k
        return y
    return y + right("eye", n_rows=n_rows, n_cols=n_cols, k=last, dtype=dtype)


@fault(
    "uniform_random",
    "random",
    "over 64 elements, when the lanes begin to repeat each other",
    "TT-NN: 32 lanes give one sequence, each a little later than the last",
    Call(
        shape=(4096,),
        low=0.0,
        high=1.0,
        seed=1,
        dtype=CELL,
        measure=lambda y: correlation(y[:-63], y[63:]),
    ),
    "float32 bfloat16",
    raw=True,
)
def uniform_lanes_trail_each_other(*, shape, **attributes):
    turn, lane = np.divmod(np.arange(np.prod(shape, dtype=int)), 32)
    stream = right("uniform_random", shape=(turn.size // 32 + 64,), **attributes)
    return stream[turn + 2 * lane].reshape(shape)
