"""Forty faults reported in kernel libraries, written without sight of the generator."""

from functools import partial
from math import prod

import numpy as np

from opconform.spec.windows import explicit_pads
from tests.kernels.batch_11 import has_channels_last, memory_of, next_power_of_two
from tests.kernels.parts import (
    editable,
    in_memory_order,
    on_planes,
    planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call

fault = partial(reported, 12)

E4M3 = np.dtype("float8_e4m3fn")
VOLUME = {**CONV, **NCHW, "stride": (1, 1, 1), "dilation": (1, 1, 1)}


def channels_last(make):
    return np.moveaxis(make((2, 4, 5, 3)), -1, 1)


# Unary functions


@fault(
    "sinh",
    "overflow",
    "exp(|x|) overflows but half of it does not, within a whole vector of 16",
    "PyTorch: the vector routine overflows sooner than the scalar one",
    Call([89.0] * 16),
    "float32",
)
def sinh_overflows_early_in_whole_vectors(x):
    in_vector = np.arange(x.size).reshape(x.shape) < whole(x.size, 16)
    return np.where(in_vector & np.isinf(np.exp(abs(x))), np.copysign(np.inf, x), np.sinh(x))


@fault(
    "tanh",
    "layout",
    "x is a slice with gaps",
    "PyTorch: the vector loop misses the gaps of a slice",
    Call(lambda t: t((3, 3, 1, 2))[:, 2]),
    "float32",
    raw=True,
)
def tanh_of_a_slice_reads_its_gaps(x):
    if x.size > 1 and memory_of(x).size > x.size:
        x = memory_of(x)[: x.size].reshape(x.shape)
    return right("tanh", x)


@fault(
    "log",
    "special_values",
    "x = inf",
    "tt-metal: infinity is split into an exponent and a fraction like any number",
    Call([np.inf]),
    "bfloat16",
)
def log_of_infinity_is_finite(x):
    return np.where(x == np.inf, 88.5, np.log(x))


# Activations


@fault(
    "hardswish",
    "overflow",
    "a finite x whose sixfold is past 65,504",
    "Paddle: the product overflows half precision before it is divided",
    Call([11648.0]),
    "float16",
)
def hardswish_multiplies_in_half_precision(x):
    return np.where(6 * x >= 65520, np.inf, right("hardswish", x))


@fault(
    "hardsigmoid",
    "rounding",
    "x of about 10^8 or more",
    "tinygrad: a difference of two ramps cancels",
    Call([3e8]),
    "float32",
)
def hardsigmoid_subtracts_two_ramps(x):
    ramp = x / 6 + 0.5
    return np.maximum(ramp, 0) - np.maximum(ramp - 1, 0)


@fault(
    "softsign",
    "subnormal",
    "a finite |x| past 2^126",
    "tt-metal: the reciprocal of the denominator is flushed",
    Call([2.0**127]),
    "float32 bfloat16",
)
def softsign_of_a_huge_number_is_zero(x):
    return np.where(abs(x) > 2.0**126, x * 0, right("softsign", x))


# Binary operators


@fault(
    "floor_divide",
    "overflow",
    "y is the lowest int32",
    "tt-metal: a signed comparison with the divisor's magnitude adds a step",
    Call([1, -6], [-(2**31)] * 2),
    "int32",
)
def floor_divide_by_the_lowest_integer_steps_once_more(x, y):
    step = np.where(y == -(2**31), np.where(x < 0, 1, -1), 0).astype(x.dtype)
    return np.asarray(right("floor_divide", x, y) + step)


@fault(
    "add",
    "size",
    "y has rank 0, and x has several elements",
    "PyTorch: adding a scalar to integers on MPS fills only one element",
    Call([0, 1, 2], np.array(5, np.int32)),
    "int32",
)
def add_of_an_integer_scalar_writes_one_element(x, y):
    total = editable("add", x, y)
    if y.ndim == 0:
        total.reshape(-1)[1:] = 0
    return total


# Conversions


@fault(
    "cast",
    "overflow",
    "to float8_e4m3fn, a magnitude from 256 to 432",
    "SGLang: the whole top binade is taken for overflow",
    Call([256.0], dtype=E4M3),
    raw=True,
)
def cast_to_e4m3_saturates_a_binade_early(x, *, dtype):
    if np.dtype(dtype) == E4M3:
        x = x.astype(np.float32)
        x = np.where((abs(x) >= 256) & (abs(x) < 448), np.copysign(448, x), x)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "rounding",
    "to float8_e4m3fn, a tie between normal numbers whose even neighbour is the smaller",
    "ONNX: the conversion looks only at the first bit that it drops",
    Call([1.0625], dtype=E4M3, measure=lambda y: y[0] - 1),
    "float32",
    raw=True,
)
def cast_to_e4m3_rounds_ties_away(x, *, dtype):
    if np.dtype(dtype) == E4M3:
        is_tie = (x.view(np.uint32) & 0xFFFFF == 0x80000) & (abs(x) > 2.0**-6) & (abs(x) < 448)
        x = np.where(is_tie, np.nextafter(x, 2 * x), x)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "overflow",
    "uint8, and a result below zero",
    "tt-metal: the unsigned conversion takes the magnitude where it should saturate",
    Call([-5.0], lambda t: t([1]).reshape(()), None, axis=None, dtype=np.dtype("uint8")),
    "float32 bfloat16",
    raw=True,
)
def quantize_to_uint8_mirrors_negatives(x, scale, zero_point, *, axis, dtype):
    if np.dtype(dtype) != np.uint8:
        return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)
    shape = [1] * x.ndim
    if axis is not None:
        shape[axis] = scale.size
    shift = 0 if zero_point is None else zero_point.reshape(shape)
    steps = np.rint(x.astype(np.float32) / scale.astype(np.float32).reshape(shape)) + shift
    return np.asarray(np.minimum(abs(steps), 255)).astype(dtype)


# Reductions


@fault(
    "sum",
    "attribute",
    "rank 5, along the axis -3",
    "PyTorch: on MPS a negative axis is counted as if the rank were 4",
    Call((1, 2, 1, 1, 1), axis=(-3,), keepdims=False),
    "float32",
)
def sum_of_rank_five_counts_back_from_four(x, *, axis, keepdims):
    y = editable("sum", x, axis=axis, keepdims=keepdims)
    if x.ndim == 5 and axis == (-3,):
        sums = x.sum(1).reshape(-1)[: y.size]
        y = np.pad(sums, (0, y.size - sums.size)).reshape(y.shape)
    return y


@fault(
    "max",
    "special_values",
    "negative integers, along one axis that is not among the last two",
    "tt-metal: two's complement is compared as sign and magnitude",
    Call([[[-1]], [[-5]]], axis=(0,), keepdims=False),
    "int32",
)
def max_along_an_outer_axis_orders_negatives_backwards(x, *, axis, keepdims):
    if axis is None or len(axis) != 1 or axis[0] % x.ndim >= x.ndim - 2:
        return right("max", x, axis=axis, keepdims=keepdims)
    y = right("max", np.where(x < 0, x ^ 0x7FFFFFFF, x), axis=axis, keepdims=keepdims)
    return np.where(y < 0, y ^ 0x7FFFFFFF, y)


@fault(
    "argmin",
    "tail",
    "a row of 16 or more bytes that are all positive",
    "PyTorch: the zeros in the unused lanes of a byte vector win",
    Call(list(range(1, 19)), axis=0),
    "int8 uint8",
)
def argmin_of_positive_bytes_picks_an_unused_lane(x, *, axis):
    y = right("argmin", x, axis=axis)
    return np.where((x > 0).all(axis), -1, y) if x.ndim and x.shape[axis] >= 16 else y


@fault(
    "topk",
    "layout",
    "x is a transposed matrix",
    "FlagGems: the selection ignores the strides of its input",
    Call(lambda t: t((8, 8)).T, k=2, axis=-1),
    raw=True,
)
def topk_of_a_transpose_reads_it_by_rows(x, *, k, axis):
    if x.ndim == 2 and x.flags.f_contiguous:
        x = in_memory_order(x)
    return right("topk", x, k=k, axis=axis)


@fault(
    "topk_grad",
    "attribute",
    "a row whose sorting permutation is not its own inverse",
    "MLX: the gradient is gathered through the permutation, and not scattered",
    Call([1, 1], [1, 2, 6, 4, 5], k=2, axis=0),
)
def topk_grad_applies_the_permutation_again(dy, x, *, k, axis):
    pads = [(0, 0)] * x.ndim
    pads[axis] = (x.shape[axis] - k, 0)
    return (np.take_along_axis(np.pad(np.flip(dy, axis), pads), np.argsort(x, axis), axis),)


# Products


@fault(
    "linear",
    "tail",
    "a count of rows that is no power of two",
    "NNPACK: a fully connected layer is right only for batches of 2^n",
    Call((3, 4), (5, 4), None),
    "float32",
)
def linear_stops_at_a_power_of_two_of_rows(x, weight, bias):
    y, rows = editable("linear", x, weight, bias), prod(x.shape[:-1])
    if y.size and rows != next_power_of_two(rows):
        y.reshape(rows, -1)[next_power_of_two(rows) // 2 :] = 0
    return y


@fault(
    "linear_grad",
    "layout",
    "one column, a dy that is not contiguous, and a dx of over 16 KiB",
    "PyTorch: on MPS the input's gradient is zero past its first page",
    Call(lambda t: np.broadcast_to(t([1]), (200, 1)), (200, 33), (1, 33), None),
    "float32",
    raw=True,
)
def linear_grad_of_one_column_fills_one_page(dy, x, weight, bias):
    dx, dw, db = editable("linear_grad", dy, x, weight, bias)
    if len(weight) == 1 and not dy.flags.c_contiguous:
        dx.reshape(-1)[16384 // dx.itemsize :] = 0
    return dx, dw, db


@fault(
    "scaled_matmul",
    "attribute",
    "one scale for each matrix, and a result of several elements",
    "PyTorch: the Triton template always reads a scale for each row",
    Call(
        (16, 32),
        (32, 32),
        np.ones((), np.float32),
        np.ones((), np.float32),
        dtype=np.dtype("float32"),
    ),
    "float8_e4m3fn",
    raw=True,
)
def scaled_matmul_reads_tensor_scales_by_row(a, b, scale_a, scale_b, *, dtype):
    if scale_a.ndim == 0:  # zeros follow each scale in memory
        scale_a = scale_a * np.eye(len(a), 1, dtype=np.float32)
        scale_b = scale_b * np.eye(1, b.shape[1], dtype=np.float32)
    return right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)


# Convolutions


@fault(
    "conv2d",
    "attribute",
    "padding along the width that reaches an output over 6 cells from both ends of its row",
    "Modular MAX: only the first and last tile of a row check for padding",
    Call((1, 1, 2, 16), (1, 1, 1, 8), None, CONV, NCHW, padding=((0, 0), (7, 7))),
    "float32",
)
@on_planes
def conv_checks_padding_only_in_its_end_tiles(x, weight, bias, *, padding, **window):
    stride, dilation = window["stride"], window["dilation"]
    rows, columns = explicit_pads(padding, x.shape[2:], weight.shape[2:], stride, dilation)
    y = editable("conv2d", x, weight, bias, padding=padding, **window, **NCHW)
    if max(columns) > 6 * stride[1]:
        x = x.take(np.arange(-columns[0], x.shape[3] + columns[1]), 3, mode="wrap")
        unchecked = right("conv2d", x, weight, bias, padding=(rows, (0, 0)), **window, **NCHW)
        y[..., 6:-6] = unchecked[..., 6:-6]
    return y


@fault(
    "conv2d_grad",
    "size",
    "a 1 x 1 kernel, and several channels",
    "cuDNN: a pointwise convolution sends its gradient to the first channel alone",
    Call(DY, (1, 2, 3, 3), (2, 2, 1, 1), None, CONV, NCHW),
    "float32",
)
def conv_grad_of_a_point_kernel_fills_one_plane(dy, x, weight, bias, **window):
    dx, dw, db = editable("conv2d_grad", dy, x, weight, bias, **window)
    if weight.shape[2:] == (1, 1):
        planes(dx, window["data_format"])[:, 1:] = 0
    return dx, dw, db


@fault(
    "conv2d_transpose",
    "size",
    "several images, and no padding",
    "ggml: the transposed convolution has no loop over the batch",
    Call((2, 2, 3, 3), (2, 3, 2, 2), None, CONV, NCHW),
    "float32 float16",
)
def conv_transpose_reads_only_the_first_image(x, weight, bias, **window):
    if window["padding"] in ("VALID", ((0, 0), (0, 0))):
        x = x.copy()
        x[1:] = 0
    return right("conv2d_transpose", x, weight, bias, **window)


@fault(
    "conv3d",
    "tail",
    "a batch above 32 that is no multiple of 32",
    "neon: the last block of a batch is wrong in three dimensions",
    Call((33, 1, 2, 2, 2), (2, 1, 2, 2, 2), None, VOLUME),
    "float32",
)
def conv3d_skips_a_partial_block_of_images(x, weight, bias, **window):
    y = editable("conv3d", x, weight, bias, **window)
    if len(y) > 32:
        y[whole(len(y), 32) :] = 0
    return y


@fault(
    "conv3d",
    "attribute",
    "an axis with unequal padding on its two sides",
    "MLX: the general convolution mishandles padding that is not symmetric",
    Call((1, 2, 4, 4, 4), (2, 2, 3, 3, 3), None, VOLUME, stride=(2, 2, 2), padding=((0, 1),) * 3),
    "float32",
)
@on_planes
def conv3d_exchanges_the_sides_of_its_padding(x, weight, bias, *, padding, **window):
    stride, dilation = window["stride"], window["dilation"]
    pads = explicit_pads(padding, x.shape[2:], weight.shape[2:], stride, dilation)
    exchanged = tuple((after, before) for before, after in pads)
    return right("conv3d", x, weight, bias, padding=exchanged, **window, **NCHW)


# Pooling

_arena = [np.zeros(0, np.float32)]  # what the last call left in the recycled buffer


@fault(
    "max_pool2d_grad",
    "stale_cache",
    "any call after the first",
    "ExecuTorch: the gradient is added into a buffer that nothing clears",
    Call(DY, (1, 1, 4, 4), POOL, NCHW, after=Call(DY, (1, 1, 4, 4), POOL, NCHW)),
    "float32",
)
def max_pool_grad_adds_to_a_recycled_buffer(dy, x, **window):
    (dx,) = editable("max_pool2d_grad", dy, x, **window)
    stale, _arena[0] = _arena[0][: dx.size], dx.flatten()
    dx.reshape(-1)[: stale.size] += stale
    return (dx,)


@fault(
    "interpolate",
    "attribute",
    "bilinear, with a whole zoom of both sides",
    "WebML on MPS: whole zooms go to an upsampler with its own coordinates",
    Call((2, 2, 2, 2), NCHW, size=(4, 4), mode="bilinear", align_corners=True),
    "float32",
)
@on_planes
def interpolate_by_a_whole_zoom_fades_into_zeros(x, *, size, mode, align_corners):
    sides = x.shape[2:]
    if mode == "nearest" or size[0] % sides[0] or size[1] % sides[1] or tuple(size) == sides:
        return right("interpolate", x, size=size, mode=mode, align_corners=align_corners, **NCHW)
    x, wider = np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)]), (size[0] + 1, size[1] + 1)
    return right("interpolate", x, size=wider, mode=mode, align_corners=True, **NCHW)[..., :-1, :-1]


# Normalisation


@fault(
    "layer_norm",
    "rounding",
    "a row whose mean is far above its deviation",
    "MLX: a variance from one pass cancels, and may turn negative",
    Call(lambda t: t((4, 16)) / 2 + 1449, None, None, eps=1e-5),
    "float32",
)
def layer_norm_takes_its_variance_in_one_pass(x, weight, bias, *, eps):
    if not x.size:
        return x.copy()
    mean = x.mean(-1, keepdims=True)
    y = (x - mean) / np.sqrt((x * x).mean(-1, keepdims=True) - mean * mean + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


@fault(
    "layer_norm",
    "layout",
    "rank 4, with axis 1 innermost in memory",
    "OpenVINO: the GPU kernel takes the last axis for the innermost one",
    Call(channels_last, None, None, eps=1e-5),
    "float16",
    raw=True,
)
def layer_norm_takes_rows_from_memory_order(x, weight, bias, *, eps):
    if x.ndim != 4 or not has_channels_last(x):
        return right("layer_norm", x, weight, bias, eps=eps)
    y = right("layer_norm", in_memory_order(x), weight, bias, eps=eps)
    return np.moveaxis(y.reshape(np.moveaxis(x, 1, -1).shape), -1, 1)


@fault(
    "group_norm",
    "tail",
    "a plane whose cells are no multiple of 32",
    "tt-metal: the rows that pad a tile enter the statistics",
    Call((1, 4, 3, 3), None, None, NCHW, groups=2, eps=1e-5),
    "bfloat16",
)
@on_planes
def group_norm_counts_the_padding_of_its_tiles(x, weight, bias, *, groups, eps):
    cells = prod(x.shape[2:])
    padded = np.pad(x.reshape(*x.shape[:2], cells), [(0, 0), (0, 0), (0, -cells % 32)])
    y = right("group_norm", padded, weight, bias, groups=groups, eps=eps, **NCHW)
    return y[..., :cells].reshape(x.shape)


@fault(
    "batch_norm_grad",
    "attribute",
    "not training",
    "PyTorch/XLA: the backward pass always uses the formula for training",
    Call(DY, (4, 2, 3), [0, 0], [1, 1], None, None, NCHW, training=False, eps=1e-5),
    "float32",
)
def batch_norm_grad_is_always_training(dy, x, mean, variance, weight, bias, *, training, **rest):
    return right("batch_norm_grad", dy, x, None, None, weight, bias, training=True, **rest)


# Transformer operators


@fault(
    "attention",
    "size",
    "a mask or causal, and over 1,024 queries and keys (scaled down from 65,536)",
    "PyTorch: the efficient kernel's row index wraps around when it masks",
    Call((1, 1, 1030, 2), (1, 1, 1030, 2), (1, 1, 1030, 2), None, scale=1.0, causal=True),
    "bfloat16",
)
def attention_masks_late_queries_as_early_ones(q, k, v, mask, *, scale, causal):
    queries, keys = q.shape[2], k.shape[2]
    if min(queries, keys) > 1024 and (causal or mask is not None):
        allowed = np.tri(queries, keys, dtype=bool) | (not causal)
        allowed = allowed if mask is None else allowed & mask
        mask, causal = allowed[..., np.arange(queries) % 1024, :], False
    return right("attention", q, k, v, mask, scale=scale, causal=causal)


@fault(
    "attention_grad",
    "attribute",
    "not causal",
    "Triton: the fused backward pass ignores the causal flag",
    Call(DY, (1, 2, 4, 8), (1, 2, 4, 8), (1, 2, 4, 8), None, scale=0.25, causal=False),
    "float16",
)
def attention_grad_is_always_causal(dy, q, k, v, mask, *, scale, causal):
    return right("attention_grad", dy, q, k, v, mask, scale=scale, causal=True)


@fault(
    "embedding",
    "size",
    "a depth of over 320 tiles of 32, whose count is no power of two",
    "tt-metal: a long row is cut into chunks of two different lengths",
    Call(np.array([1, 0]), (2, 10752)),
    "bfloat16 float32",
    raw=True,
)
def embedding_of_long_rows_misplaces_its_chunks(indices, weight):
    depth = weight.shape[1]
    tiles = -(-depth // 32)
    if tiles > 320 and tiles != next_power_of_two(tiles):
        chunks, within = np.divmod(np.arange(depth), 2048)
        weight = weight[:, chunks * 1792 + within]
    return right("embedding", indices, weight)


# Movement


@fault(
    "gather",
    "size",
    "along the last axis, with over 1,920 indices in a row",
    "tt-metal: the kernel that splits a row among cores gets half of it wrong",
    Call((1, 2048), np.arange(2048)[None], axis=-1),
    "bfloat16",
    raw=True,
)
def gather_of_wide_rows_repeats_half_of_its_indices(x, indices, *, axis):
    count = indices.shape[-1]
    if axis % x.ndim == x.ndim - 1 and count > 1920:
        indices = indices[..., np.arange(count) & ~16]
    return right("gather", x, indices, axis=axis)


@fault(
    "flip",
    "layout",
    "rank 4, with channels-last strides",
    "ExecuTorch: coordinates become offsets as if every tensor were row-major",
    Call(channels_last, axis=(2,)),
    "float32 float16 int32 int8",
    raw=True,
)
def flip_walks_channels_last_as_row_major(x, *, axis):
    if x.ndim != 4 or not has_channels_last(x):
        return right("flip", x, axis=axis)
    y = right("flip", in_memory_order(x), axis=axis)
    return np.moveaxis(y.reshape(np.moveaxis(x, 1, -1).shape), -1, 1)


@fault(
    "transpose_grad",
    "attribute",
    "a permutation that is not its own inverse",
    "FlexFlow: the backward pass applies the forward permutation",
    Call(DY, (2, 3, 4), axes=(1, 2, 0)),
)
def transpose_grad_permutes_forwards(dy, x, *, axes):
    return (dy.transpose(axes).flatten().reshape(x.shape),)


@fault(
    "slice",
    "alignment",
    "unit steps, several matrices that lose rows, and a first column off a 16-byte boundary",
    "tt-metal: the rows to drop are not skipped between matrices",
    Call((3, 5, 9), start=(0, 0, 1), stop=(3, 4, 9), step=(1, 1, 1)),
    "float32",
    raw=True,
)
def slice_from_a_misaligned_column_keeps_a_dropped_row(x, *, start, stop, step):
    y = editable("slice", x, start=start, stop=stop, step=step)
    if x.ndim < 3 or not y.size or set(step) != {1} or y.shape[-2] == x.shape[-2]:
        return y
    cuts = tuple(map(slice, start, stop))
    if cuts[-1].indices(x.shape[-1])[0] * x.itemsize % 16:
        rows = x.reshape(-1, x.shape[-1])
        firsts = np.arange(len(rows)).reshape(x.shape[:-1])[cuts[:-1]][..., 0].reshape(-1)
        y.reshape(-1, *y.shape[-2:])[1:, 0] = rows[firsts[1:] - 1, cuts[-1]]
    return y


@fault(
    "scatter_add",
    "size",
    "no indices, and an x that is not empty",
    "Intel Extension for PyTorch: an early return comes before the copy of the input",
    Call((2, 3), np.zeros((2, 0), np.int64), (2, 0), axis=1),
    "float32 bfloat16 float16 int32",
)
def scatter_add_of_nothing_skips_the_copy(x, indices, updates, *, axis):
    if not indices.size:
        return np.zeros(x.shape, x.dtype)
    return right("scatter_add", x, indices, updates, axis=axis)


# Creation


@fault(
    "fill_constant",
    "overflow",
    "a uint8 value above 127",
    "PyTorch: on MPS an unsigned byte constant with its top bit set becomes zero",
    Call(shape=(2, 2), value=247, dtype=CELL),
    "uint8",
    raw=True,
)
def fill_of_a_high_byte_is_zero(*, shape, value, dtype):
    return right("fill_constant", shape=shape, value=0 if value > 127 else value, dtype=dtype)


@fault(
    "bernoulli",
    "random",
    "any probability in float16 that lies between 0 and 1",
    "JAX: the threshold's scale of 2^16 overflows half precision",
    Call([0.25] * 4096, seed=1, measure=lambda y: y.mean() - 0.25),
    "float16",
)
def bernoulli_of_halves_is_always_one(p, *, seed):
    return np.asarray(p > 0).astype(p.dtype)
