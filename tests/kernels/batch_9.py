"""Forty faults from public bug reports, with their triggers, written without sight of the tester.

Where a report shows wrong values but not their cause, the wrong values here are a guess.
"""

from functools import partial
from math import prod

import numpy as np

from tests.kernels.parts import affine, editable, on_planes, planes, reported, right
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, Call

fault = partial(reported, 9)
SINGLES = "float32 bfloat16"


def steps_of(x):
    return [stride // x.itemsize for stride in x.strides]


def offsets(shape, steps):
    grids = np.indices(shape, sparse=True)
    terms = (grid * step for grid, step in zip(grids, steps, strict=True))
    return sum(terms, np.zeros(shape, np.int64))


def misread(x, steps=None):
    """x as read with other steps (row-major if None), in memory that holds zeros around it."""
    if not x.size:
        return x
    stored = offsets(x.shape, steps_of(x))
    wanted = np.arange(x.size).reshape(x.shape) if steps is None else offsets(x.shape, steps)
    first = min(stored.min(), wanted.min())
    memory = np.zeros(max(stored.max(), wanted.max()) - first + 1, x.dtype)
    memory[stored - first] = x
    return np.asarray(memory[wanted - first])


def has_channels_innermost(x):
    """Of a tensor with the channels on axis 1."""
    return np.moveaxis(x, 1, -1).flags.c_contiguous and not x.flags.c_contiguous


@fault(
    "expm1",
    "overflow",
    "x below -87",
    "MLX: the branch for extreme inputs lacks its first step",
    Call([-88.0]),
)
def expm1_far_branch_squares_its_own_result(x):
    y = np.expm1(x)
    return np.where(abs(x - 1) > 88, y * y - 1, y)


@fault(
    "sign",
    "special_values",
    "x is -0",
    "tt-metal: the comparison with zero goes by the sign bit",
    Call([-0.0]),
    SINGLES,
)
def sign_of_negative_zero_is_minus_one(x):
    return np.where((x == 0) & np.signbit(x), -1, np.sign(x))


@fault(
    "floor",
    "rounding",
    "an odd whole number",
    "DirectXMath: floor subtracts a half and rounds to even",
    Call([105.0]),
    "float32",
)
def floor_rounds_odd_numbers_down_to_even(x):
    return np.floor(x) - ((abs(x) < 2**23) & (x % 2 == 1))


@fault(
    "acosh",
    "special_values",
    "a negative x so large that the root of x * x - 1 rounds to |x| in float16",
    "XLA: half precision gives -inf outside the domain",
    Call([-100.0]),
    "float16",
)
def acosh_of_large_negatives_is_the_log_of_zero(x):
    root = np.sqrt((x * x - 1).astype(np.float16))
    return np.where((x < 0) & (x + root == 0), -np.inf, np.arccosh(x))


@fault(
    "clip",
    "overflow",
    "an int64 that int32 cannot hold",
    "OpenVINO: the input is narrowed before it is clamped",
    Call([2**32 + 5], min=-100, max=100),
    "int64",
)
def clip_sees_only_the_low_word(x, **limits):
    return right("clip", x.astype(np.int32).astype(x.dtype), **limits)


@fault(
    "log_sigmoid",
    "overflow",
    "x above 170",
    "tt-metal: the result runs away to -inf for large inputs",
    Call([176.0]),
    "bfloat16",
)
def log_sigmoid_exponential_wraps_around(x):
    return np.where(x > 170, -np.exp(x - 176), right("log_sigmoid", x))


@fault(
    "sigmoid_grad",
    "overflow",
    "x below -88.7",
    "candle: the chain rule multiplies an overflowed exponential by zero",
    Call([1.0], [-200.0]),
    SINGLES,
)
def sigmoid_grad_goes_back_through_the_exponential(dy, x):
    return (np.where(np.isinf(np.exp(-x)), np.nan, right("sigmoid_grad", dy, x)[0]),)


@fault(
    "copysign",
    "special_values",
    "y is zero",
    "jax-js: the magnitude is multiplied by the sign function",
    Call([5.0], [0.0]),
)
def copysign_multiplies_by_a_sign_of_zero(x, y):
    return np.where(y == 0, abs(x) * y, np.copysign(x, y))


@fault(
    "divide",
    "subnormal",
    "y is subnormal",
    "tt-metal: the reciprocal of a subnormal divisor is infinite",
    Call([2.0**-126], [2.0**-127]),
    "float32",
)
def divide_by_a_subnormal_has_an_infinite_reciprocal(x, y):
    least = np.finfo(y.dtype).tiny
    return np.where(abs(y) < least, x / (y * 0), x / y)


@fault(
    "pow",
    "special_values",
    "x and y are both zero",
    "tt-metal: zero times the logarithm of zero spoils the power",
    Call([0.0], [0.0]),
    SINGLES,
)
def pow_of_zero_to_zero_is_not_one(x, y):
    spoilt = np.where(np.signbit(y), np.inf, y)
    return np.where((x == 0) & (y == 0), spoilt, right("pow", x, y))


@fault(
    "cast",
    "special_values",
    "NaN, to float16 or bfloat16",
    "vLLM: a software decoder takes the NaN code for a number",
    Call([np.nan], dtype=np.dtype("float16")),
    "float8_e4m3fn",
    raw=True,
)
def cast_decodes_the_nan_of_e4m3_as_480(x, *, dtype):
    if np.dtype(dtype).name in ("float16", "bfloat16"):
        wide = x.astype(np.float32)
        x = np.where(np.isnan(wide), np.copysign(np.float32(480), wide), wide)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "rounding",
    "a tie, from 16 bits to float8_e5m2",
    "Triton: the software encoder adds a half and truncates",
    Call([1.125], dtype=np.dtype("float8_e5m2")),
    "float16 bfloat16",
    raw=True,
)
def cast_of_halves_to_e5m2_takes_ties_away(x, *, dtype):
    if np.dtype(dtype).name == "float8_e5m2":
        x = np.asarray(x.astype(np.float32) * np.float32(1 + 2**-20))  # moves only ties
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "overflow",
    "uint8, no axis, a zero point above 0, and x / scale of 2^31 or more",
    "PyTorch: on ARM the zero point is added to a saturated int32",
    Call([2.0**32], np.array(0.5, "float32"), np.array(1, "uint8"), axis=None, dtype=np.uint8),
    "float32",
    raw=True,
)
def quantize_zero_point_overflows_int32(x, scale, zero_point, *, axis, dtype):
    y = editable("quantize", x, scale, zero_point, axis=axis, dtype=np.dtype(dtype))
    if y.dtype == np.uint8 and axis is None and zero_point is not None and zero_point > 0:
        y[x / scale >= 2.0**31] = 0
    return y


@fault(
    "topk",
    "special_values",
    "a NaN with its sign bit set",
    "tt-metal: values are ranked by sign and magnitude bits",
    Call([1.0, np.copysign(np.nan, -1), 2.0], k=2, axis=-1),
    SINGLES,
)
def topk_ranks_negative_nan_last(x, *, k, axis):
    _, indices = right("topk", np.where(np.isnan(x) & np.signbit(x), -np.inf, x), k=k, axis=axis)
    return np.take_along_axis(x, indices, axis), indices


@fault(
    "sort",
    "layout",
    "a negative stride on an axis that is not sorted",
    "MLX: the offset of a row is unsigned, and such rows read zeros",
    Call(lambda t: t((3, 4))[::-1], axis=-1),
    "float32 int32",
    raw=True,
)
def sort_of_reversed_rows_reads_zeros(x, *, axis):
    y, steps = editable("sort", x, axis=axis), steps_of(x)
    steps[axis] = 0
    if min(steps) < 0:
        y[offsets(x.shape, steps) < 0] = 0
    return y


@fault(
    "argmin",
    "special_values",
    "a row of nothing but +inf",
    "CUB: the starting pair holds the largest finite value and index 1",
    Call([np.inf] * 10, axis=0),
)
def argmin_of_infinities_keeps_its_starting_index(x, *, axis):
    return np.where((x == np.inf).all(axis), 1, right("argmin", x, axis=axis))


@fault(
    "min",
    "overflow",
    "the lowest int32",
    "tt-metal: the minimum is the negated maximum of negated values",
    Call([-(2**31), 3], axis=None, keepdims=False),
    "int32",
)
def min_negates_the_lowest_integer(x, **attributes):
    return np.negative(right("max", np.asarray(np.negative(x)), **attributes))


@fault(
    "sum",
    "layout",
    "all axes, of a tensor whose last axis is not dense",
    "ggml: the CPU sum walks each row as if it were dense",
    Call(lambda t: t((4, 5)).T, axis=None, keepdims=False),
    "float32",
    raw=True,
)
def sum_of_everything_takes_rows_for_dense(x, *, axis, keepdims):
    if x.ndim and (axis is None or len(axis) == x.ndim) and steps_of(x)[-1] != 1:
        x = misread(x, [*steps_of(x)[:-1], 1])
    return right("sum", x, axis=axis, keepdims=keepdims)


@fault(
    "matmul",
    "layout",
    "a has several rows and is expanded over the batch, and b is a dense batch",
    "candle: a shared left matrix folds the batch into the columns",
    Call(lambda t: np.broadcast_to(t((4, 5)), (3, 4, 5)), (3, 5, 2)),
    "float32 float16",
    raw=True,
)
def matmul_of_an_expanded_a_folds_the_batch_into_columns(a, b):
    y, batch = editable("matmul", a, b), a.shape[:-2]
    dense = prod(batch) > 1 and b.shape[:-2] == batch and b.flags.c_contiguous
    if dense and y.size and not offsets(batch, steps_of(a)[:-2]).any():
        y.reshape(-1)[(a.shape[-2] - 1 + prod(batch)) * b.shape[-1] :] = 0
    return y


@fault(
    "matmul",
    "size",
    "matrices with a depth of 0",
    "PyTorch: on MPS an empty product leaves its result unwritten",
    Call((2, 0), (0, 3)),
)
def matmul_of_no_depth_returns_stale_memory(a, b):
    y = right("matmul", a, b)
    return np.full_like(y, 0.375) if a.ndim == b.ndim == 2 and not len(b) else y


@fault(
    "conv2d",
    "size",
    "several groups of under 16 channels, and a multiple of 16 filters",
    "oneDNN: only the first group of a narrow grouped convolution is right",
    Call((2, 4, 6, 6), (16, 2, 3, 3), None, CONV, NCHW, groups=2),
    "float32",
)
def conv_narrow_groups_all_read_the_first(x, weight, bias, **window):
    filters, depth = weight.shape[:2]
    if window["groups"] > 1 and depth < 16 and filters % 16 == 0:
        axis = window["data_format"].index("C")
        x = x.take(np.arange(x.shape[axis]) % depth, axis)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d_grad",
    "attribute",
    "several groups, and a stride above 1",
    "MLX: the strided input gradient falls to a kernel without groups",
    Call(DY, (1, 4, 7, 7), (4, 2, 3, 3), None, CONV, NCHW, groups=2, stride=(2, 2)),
)
def conv_grad_strided_dx_ignores_the_group_of_dy(dy, x, weight, bias, **window):
    dx, dw, db = right("conv2d_grad", dy, x, weight, bias, **window)
    if window["groups"] > 1 and max(window["stride"]) > 1:
        first = np.arange(len(weight)) % (len(weight) // window["groups"])
        dy = dy.take(first, window["data_format"].index("C"))
        dx = right("conv2d_grad", dy, x, weight, None, **window)[0]
    return dx, dw, db


@fault(
    "conv2d_grad",
    "size",
    "a batch of 65,536 or more",
    "PyTorch: on MPS the weight gradient counts images in 16 bits",
    Call(DY, (65536, 1, 1, 1), (1, 1, 1, 1), None, CONV, NCHW),
    "float32",
)
def conv_grad_dweight_counts_images_in_16_bits(dy, x, weight, bias, **window):
    dx, dw, db = right("conv2d_grad", dy, x, weight, bias, **window)
    if len(x) >= 65536:
        count = len(x) % 65536
        dw = right("conv2d_grad", dy[:count], x[:count], weight, None, **window)[1]
    return dx, dw, db


@fault(
    "conv1d",
    "size",
    "over 65,536 filters",
    "PyTorch: on MPS late output channels land on the first ones",
    Call(
        (1, 1, 3), (65537, 1, 3), None, NCHW, stride=(1,), padding="SAME", dilation=(1,), groups=1
    ),
    "float32",
)
def conv1d_filter_index_wraps_at_16_bits(x, weight, bias, **window):
    y = editable("conv1d", x, weight, bias, **window)
    channels = planes(y, window["data_format"])
    for start in range(65536, len(weight), 65536):
        late = channels[:, start : start + 65536]
        channels[:, : late.shape[1]] = late
        late[...] = 0
    return y


@fault(
    "conv2d_transpose_grad",
    "attribute",
    "a 1 x 1 kernel with a stride above 1",
    "PyTorch: the pointwise shortcut of the CPU backward skips the stride",
    Call(DY, (1, 2, 3, 3), (2, 3, 1, 1), None, CONV, NCHW, stride=(2, 2)),
)
def transposed_grad_pointwise_reads_dy_without_the_stride(dy, x, weight, bias, **window):
    dx, dw, db = right("conv2d_transpose_grad", dy, x, weight, bias, **window)
    if weight.shape[2:] == (1, 1) and max(window["stride"]) > 1 and dy.size:
        dy, sizes = planes(dy, window["data_format"]), planes(x, window["data_format"]).shape[2:]
        cells = np.arange(prod(sizes)).reshape(sizes)
        dense = dy.reshape(*dy.shape[:2], -1).take(cells, 2, mode="wrap")
        pointwise = CONV | NCHW | {"groups": window["groups"]}
        planes(dx, window["data_format"])[...] = right("conv2d", dense, weight, None, **pointwise)
    return dx, dw, db


@fault(
    "fused_conv2d",
    "dropped_term",
    "depthwise with one filter for each channel, an image of one row, a kernel 1 high, and no bias",
    "tt-metal: the one-dimensional depthwise kernel has no activation",
    Call((1, 4, 1, 9), (4, 1, 1, 3), None, None, CONV, NCHW, groups=4, activation="relu"),
)
def fused_depthwise_row_path_has_no_activation(x, weight, bias, residual, **window):
    _, channels, height, _ = planes(x, window["data_format"]).shape
    depthwise = window["groups"] == channels == len(weight)
    if depthwise and height == weight.shape[2] == 1 and bias is None:
        window["activation"] = "identity"
    return right("fused_conv2d", x, weight, bias, residual, **window)


@fault(
    "interpolate_grad",
    "attribute",
    "nearest, to a smaller size",
    "PyTorch: the CUDA backward of downsampling pays the last cell of each block",
    Call(DY, (1, 1, 4, 4), NCHW, size=(1, 1), mode="nearest", align_corners=False),
)
@on_planes
def nearest_grad_of_a_shrunken_image_pays_the_last_cell(dy, x, *, size, mode, align_corners):
    rest = {"mode": mode, "align_corners": align_corners, **NCHW}
    for axis, (old, new) in enumerate(zip(x.shape[2:], size, strict=True), 2):
        if mode == "nearest" and new < old:
            spread = np.zeros((*dy.shape[:axis], old, *dy.shape[axis + 1 :]), dy.dtype)
            last = (np.arange(1, new + 1) * old - 1) // new
            spread.swapaxes(0, axis)[last] = dy.swapaxes(0, axis)
            dy = spread
    return right("interpolate_grad", dy, x, size=dy.shape[2:], **rest)


@fault(
    "adaptive_avg_pool2d",
    "size",
    "a side of the image that is no multiple of the result's",
    "FlagGems: the end of a window is rounded down",
    Call((2, 3, 10, 10), NCHW, output_size=(3, 3)),
)
@on_planes
def adaptive_pool_rounds_the_end_of_a_window_down(x, *, output_size):
    for axis, (old, new) in enumerate(zip(x.shape[2:], output_size, strict=True), 2):
        if old % new:
            edges = np.arange(new + 1) * old // new
            counts = np.maximum(np.diff(edges), 1).astype(x.dtype)
            x = np.add.reduceat(x, edges[:-1], axis) / counts.reshape(-1, *[1] * (3 - axis))
    return right("adaptive_avg_pool2d", x, output_size=output_size, **NCHW)


@fault(
    "group_norm",
    "tail",
    "several groups, of a number of channels that is no power of two",
    "FlagGems: the block of a group reaches into the next group",
    Call((1, 6, 4, 4), None, None, NCHW, groups=2, eps=1e-5),
)
@on_planes
def group_norm_block_reaches_into_the_next_group(x, weight, bias, *, groups, eps):
    y = editable("group_norm", x, weight, bias, groups=groups, eps=eps, **NCHW)
    size = x.shape[1] // groups
    block = 1 << (size - 1).bit_length()
    if block == size:
        return y
    rows, count = x.reshape(*x.shape[:2], -1), size * prod(x.shape[2:])
    for start in range(0, x.shape[1] - size, size):
        own, read = slice(start, start + size), rows[:, start : start + block]
        mean = read.sum((1, 2), keepdims=True) / count
        variance = np.square(read - mean).sum((1, 2), keepdims=True) / count
        unit = (rows[:, own] - mean) / np.sqrt(variance + eps)
        pair = (None if each is None else each[own, None] for each in (weight, bias))
        y[:, own] = affine(unit, *pair).reshape(y[:, own].shape)
    return y


@fault(
    "batch_norm_grad",
    "layout",
    "training, NCHW, and channels-last strides on dy but not on x",
    "PyTorch: the layout of dy alone picks the channels-last kernel",
    Call(
        lambda t: np.moveaxis(t((2, 4, 4, 3)), -1, 1),
        (2, 3, 4, 4),
        *[None] * 4,
        NCHW,
        training=True,
        eps=1e-5,
    ),
    raw=True,
)
def batch_norm_grad_reads_x_in_the_layout_of_dy(dy, x, *others, **attributes):
    dx, *rest = right("batch_norm_grad", dy, x, *others, **attributes)
    planar = attributes["training"] and attributes["data_format"] == "NCHW" and x.ndim > 3
    if planar and has_channels_innermost(dy) and not has_channels_innermost(x):
        dx = right("batch_norm_grad", dy, misread(x, steps_of(dy)), *others, **attributes)[0]
    return dx, *rest


@fault(
    "batch_norm_grad",
    "accumulator",
    "training, channels innermost in memory, and a channel of dy that sums past 65,504",
    "PyTorch: the channels-last CPU backward gives NaN in half precision",
    Call(
        lambda t: 600 + abs(t((2, 8, 8, 3))),
        (2, 8, 8, 3),
        *[None] * 4,
        NHWC,
        training=True,
        eps=1e-5,
    ),
    "float16",
    raw=True,
)
def batch_norm_grad_channels_last_sums_dy_in_half(dy, x, *others, **attributes):
    dx, *rest = editable("batch_norm_grad", dy, x, *others, **attributes)
    view = partial(planes, data_format=attributes["data_format"])
    if attributes["training"] and has_channels_innermost(view(x)):
        sums = view(dy).astype(np.float32).sum((0, *range(2, x.ndim)))
        view(dx)[:, np.isfinite(sums) & (abs(sums) >= 65520)] = np.nan
    return dx, *rest


@fault(
    "attention",
    "layout",
    "up to 8 queries, a depth of 64, 96 or 128, and a q with dense rows that is not contiguous",
    "PyTorch: the short-query kernel on MPS is given no strides for q",
    Call(
        lambda t: t((1, 4, 2, 64)).swapaxes(1, 2),
        (1, 2, 6, 64),
        (1, 2, 6, 64),
        None,
        scale=0.125,
        causal=False,
    ),
    raw=True,
)
def attention_of_few_queries_takes_q_for_contiguous(q, k, v, mask, **attributes):
    if q.shape[2] <= 8 and q.shape[3] in (64, 96, 128) and steps_of(q)[3] == 1:
        q = misread(q)
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "attention",
    "layout",
    "a mask with dense rows and gaps between them",
    "oneDNN: the mask is indexed by its sizes, not its strides",
    Call(
        *[(1, 2, 6, 8)] * 3,
        np.tri(6, 7, dtype=bool)[None, None, :, :6],
        scale=0.25,
        causal=False,
    ),
    raw=True,
)
def attention_indexes_a_padded_mask_by_its_sizes(q, k, v, mask, **attributes):
    if mask is not None and mask.ndim > 1 and mask.shape[-2] > 1:
        row, column = steps_of(mask)[-2:]
        if column == 1 and row > mask.shape[-1]:
            mask = misread(mask)
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "cross_entropy_grad",
    "layout",
    'reduction="none", and dy is one element expanded over several rows',
    "TransformerEngine: a broadcast dy is read with a stride of one",
    Call(
        lambda t: np.broadcast_to(t([1.0]), 3),
        (3, 5),
        np.array([0, 3, 1]),
        reduction="none",
        ignore_index=-100,
    ),
    raw=True,
)
def cross_entropy_grad_steps_through_an_expanded_dy(dy, logits, labels, **attributes):
    if dy.size > 1 and dy.strides == (0,):
        dy = misread(dy)
    return right("cross_entropy_grad", dy, logits, labels, **attributes)


@fault(
    "embedding_grad",
    "layout",
    "over 3,072 indices that are not contiguous",
    "PyTorch: the sorting path of the CUDA backward takes indices for contiguous",
    Call(DY, np.broadcast_to(np.arange(512) % 4, (7, 512)), (4, 3)),
    raw=True,
)
def embedding_grad_sorts_indices_without_their_strides(dy, indices, weight):
    if indices.size > 3072 and not indices.flags.c_contiguous:
        indices = misread(indices)
    return right("embedding_grad", dy, indices, weight)


@fault(
    "pad",
    "size",
    "rank 5, and a result with 65,536 or more elements after a padded axis or along the last",
    "PyTorch: on MPS the copied data of a large padded volume is lost",
    Call(
        (1, 1, 2, 256, 256),
        padding=((0, 0), (0, 0), (2, 0), (0, 0), (0, 0)),
        mode="constant",
        value=0.0,
    ),
    raw=True,
)
def pad_of_large_volumes_loses_the_interior(x, *, padding, **attributes):
    y = editable("pad", x, padding=padding, **attributes)
    inner = [prod(y.shape[axis + 1 :]) for axis, pad in enumerate(padding) if any(pad)]
    if x.ndim > 4 and inner and max(y.shape[-1], *inner) >= 65536:
        y[*(slice(pad[0], pad[0] + n) for pad, n in zip(padding, x.shape, strict=True))] = 0
    return y


@fault(
    "pad_grad",
    "size",
    'mode="edge", rank 3 or 4, and 65,536 or more along the third axis from the end',
    "PyTorch: on MPS the gradient of replication padding comes back as zeros",
    Call(DY, (65739, 2, 4), padding=((0, 0), (0, 0), (1, 1)), mode="edge", value=0.0),
    "float32",
)
def pad_grad_of_many_planes_is_zero(dy, x, **attributes):
    if attributes["mode"] == "edge" and x.ndim in (3, 4) and x.shape[-3] >= 65536:
        return (np.zeros(x.shape, x.dtype),)
    return right("pad_grad", dy, x, **attributes)


@fault(
    "concat",
    "size",
    "rank 2 or 3, along the last axis, and one element in each tensor",
    "tt-metal: joining single elements keeps only the first",
    Call((1, 1), (1, 1), None, axis=-1),
    raw=True,
)
def concat_of_single_elements_writes_only_the_first(x, y, z, *, axis):
    joined = editable("concat", x, y, z, axis=axis)
    single = all(each is None or each.size == 1 for each in (x, y, z))
    if single and x.ndim in (2, 3) and axis in (-1, x.ndim - 1):
        joined[..., 1:] = 0
    return joined


@fault(
    "linspace",
    "overflow",
    "an element times num - 1 is past 65,504",
    "Julia: the weighted ends overflow half precision before they are divided",
    Call(start=0.0, stop=1000.0, num=300, dtype=CELL),
    "float16",
    raw=True,
)
def linspace_weighs_its_ends_in_half(*, start, stop, num, dtype):
    y = right("linspace", start=start, stop=stop, num=num, dtype=dtype)
    y[abs(y.astype(np.float32)) * (num - 1) >= 65520] = np.nan
    return y


@fault(
    "dropout",
    "random",
    "p = 0, for one element in 512",
    "Boltz: a draw that rounds to zero fails a strict comparison",
    Call((8192,), p=0.0, seed=1),
    "bfloat16",
)
def dropout_of_nothing_drops_draws_of_zero(x, *, p, seed):
    y = right("dropout", x, p=p, seed=seed)
    return y if p else np.where(np.random.default_rng(seed).random(x.shape) < 2**-9, 0, y)
