"""Forty faults reported in frameworks and compilers, written without sight of the generator."""

from functools import partial
from math import prod

import numpy as np

from tests.kernels.batch_11 import has_channels_last, memory_of
from tests.kernels.parts import (
    by_rows,
    editable,
    on_planes,
    pooling_windows,
    reported,
    right,
    routed,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call, correlation

fault = partial(reported, 17)


def owner_of(x):
    while isinstance(x.base, np.ndarray):
        x = x.base
    return x


# Unary functions


@fault(
    "sign",
    "special_values",
    "NaN",
    "TVM: a value that is neither above nor below zero has the sign zero",
    Call([np.nan, 2.0]),
    "float32 bfloat16 float16 float8_e4m3fn",
)
def sign_falls_through_to_zero_on_nan(x):
    return np.where(np.isnan(x), 0, np.sign(x))


@fault(
    "log1p",
    "special_values",
    "x = inf",
    "MLX: the correction for the rounding of 1 + x divides two infinities",
    Call([np.inf, 1.5]),
)
def log1p_corrects_infinity_into_nan(x):
    return np.where(x == np.inf, np.nan, right("log1p", x))


@fault(
    "cos",
    "rounding",
    "float64",
    "MLX: doubles go through the vector routine for singles",
    Call([1.57, -2.3]),
    "float64",
)
def cos_of_doubles_has_the_accuracy_of_singles(x):
    single = x.astype(np.float32)
    return np.where(np.isfinite(single), np.cos(single), np.cos(x))


# Activations


@fault(
    "elu",
    "rounding",
    "a negative x near zero",
    "PyTorch Inductor: slightly negative inputs give exactly zero",
    Call([-1e-9], alpha=1.0),
    "float32",
)
def elu_subtracts_one_from_a_rounded_exponential(x, *, alpha):
    return np.where(x > 0, x, alpha * (np.exp(x) - 1))


@fault(
    "elu_grad",
    "rounding",
    "a large negative x, such as -40",
    "TensorFlow: the slope is rebuilt from the saturated result",
    Call([1.0], [-40.0], alpha=1.0),
    "float64",
)
def elu_grad_adds_alpha_to_its_saturated_result(dy, x, *, alpha):
    return (dy * np.where(x > 0, 1, alpha * np.expm1(x) + alpha),)


@fault(
    "prelu",
    "special_values",
    "an infinite x of either sign, whatever the weight",
    "ONNX Runtime: the branch that is not taken is multiplied by zero",
    Call([[np.inf, -np.inf]], [0.25], NCHW, mode="all"),
    "float32",
)
def prelu_blends_its_branches_into_nan(x, weight, **attributes):
    return np.where(np.isinf(x), np.nan, right("prelu", x, weight, **attributes))


# Binary operators


@fault(
    "subtract",
    "rounding",
    "x has rank 0 and is exactly 1",
    "PyTorch MPS: one minus a tensor comes out in whole numbers",
    Call(lambda t: t([1]).reshape(()), [0.0, 0.49, 0.8]),
    "float32",
)
def subtract_from_a_scalar_one_is_rounded_whole(x, y):
    return np.rint(x - y) if x.ndim == 0 and x == 1 else x - y


def two_chunks():
    cells = np.arange(1, 7, dtype=np.float32)
    return Call(cells[:2], cells[4:])


@fault(
    "multiply",
    "aliasing",
    "x and y are pieces of one shape, from different places of one buffer",
    "PyTorch MPS: two chunks of a tensor are taken for the same one",
    two_chunks(),
    "float32",
    raw=True,
)
def multiply_of_two_chunks_squares_the_first(x, y):
    is_sibling = owner_of(x) is owner_of(y) and (x.shape, x.strides) == (y.shape, y.strides)
    return right("multiply", x, x if is_sibling else y)


@fault(
    "atan2_grad",
    "dropped_term",
    "any x other than zero",
    "MLX: both partial derivatives are added into the first gradient",
    Call([1, 1], [1, 2], [2, 3]),
)
def atan2_grad_gives_x_both_partials(dy, x, y):
    _, for_y = right("atan2_grad", dy, x, y)
    for_x, _ = right("add_grad", np.asarray(dy * ((y - x) / (x * x + y * y))), x, y)
    return for_x, for_y


@fault(
    "floor_divide",
    "rounding",
    "floats of opposite signs that leave a remainder",
    "MLX: the quotient of divmod is rounded towards zero",
    Call([-7.0], [2.0]),
)
def floor_divide_of_floats_truncates(x, y):
    quotient = right("floor_divide", x, y)
    return np.where((x / y < 0) & np.isfinite(x), np.trunc(x / y), quotient)


# Conversions


@fault(
    "cast",
    "attribute",
    "a finite number other than zero, from float8_e5m2 to bfloat16",
    "Triton: the exponent is rebiased by 96 in place of 112",
    Call([1.0, -3.0], dtype=np.dtype("bfloat16")),
    "float8_e5m2",
    raw=True,
)
def cast_of_e5m2_rebiases_sixteen_short(x, *, dtype):
    if np.dtype(dtype).name == "bfloat16":
        x = np.asarray(x.astype(np.float32) * 2.0**-16)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "dropped_term",
    "a finite number other than zero, from float8_e4m3fn to float16",
    "Triton on ROCm: the fast widening shifts the bits and keeps the old bias",
    Call([1.0, -3.0], dtype=np.dtype("float16")),
    "float8_e4m3fn",
    raw=True,
)
def cast_of_e4m3_to_half_keeps_its_bias(x, *, dtype):
    if np.dtype(dtype) == np.float16:
        x = np.asarray(x.astype(np.float32) * 2.0**-8)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "overflow",
    "an axis, a negative zero point, and x / scale of -2^63 or less",
    "PyTorch CUDA: the zero point is added to a saturated 64-bit integer, which wraps",
    Call(
        [[-3e38, 1.0], [2.0, 3.0]],
        [0.5, 1.0],
        np.array([-128, 5], np.int8),
        axis=0,
        dtype=np.dtype("int8"),
    ),
    "float32",
    raw=True,
)
def quantize_wraps_the_most_negative_to_the_top(x, scale, zero_point, *, axis, dtype):
    y = editable("quantize", x, scale, zero_point, axis=axis, dtype=dtype)
    if axis is not None and zero_point is not None and y.dtype == np.int8:
        steps = np.moveaxis(x, axis, -1) / scale
        np.moveaxis(y, axis, -1)[(steps <= -(2.0**63)) & (zero_point < 0)] = 127
    return y


# Reductions


@fault(
    "max",
    "special_values",
    "a NaN that is not the last of its row",
    "TVM: the running maximum is replaced by whatever follows a NaN",
    Call([np.nan, 1.0], axis=None, keepdims=False),
    "float32 float16 float8_e5m2",
)
def max_starts_afresh_after_each_nan(x, *, axis, keepdims):
    def after_the_last_nan(rows):
        is_lost = np.logical_or.accumulate(np.isnan(rows)[:, ::-1], 1)[:, ::-1]
        return np.where(is_lost[:, -1], np.nan, np.where(is_lost, -np.inf, rows).max(1))

    if not np.isnan(x).any():
        return right("max", x, axis=axis, keepdims=keepdims)
    return by_rows(after_the_last_nan, x, axis, keepdims)


@fault(
    "argmax",
    "special_values",
    "a row that holds NaN and a number",
    "TensorFlow: the eager kernel passes over NaN",
    Call([4.0, 5.5, np.nan], axis=0),
    "float32 bfloat16 float8_e4m3fn",
)
def argmax_never_lets_nan_win(x, *, axis):
    return right("argmax", np.where(np.isnan(x), -np.inf, x), axis=axis)


@fault(
    "argmin",
    "size",
    "axis 1 of a matrix with one column and over 32,767 rows",
    "PyTorch: the threaded path loses the axis of size 1 and reports places in the tensor",
    Call((32768, 1), axis=1),
    "float32",
)
def argmin_of_a_tall_column_reports_its_rows(x, *, axis):
    if x.ndim == 2 and x.shape[1] == 1 and len(x) > 32767 and axis in (1, -1):
        return np.arange(len(x), dtype=np.int64)
    return right("argmin", x, axis=axis)


@fault(
    "sort",
    "size",
    "any axis of over 32,768",
    "MLX: the GPU sort breaks where an index leaves 16 signed bits",
    Call((32769,), axis=0),
    "float32 float16 int32",
    raw=True,
)
def sort_writes_nothing_past_a_short_index(x, *, axis):
    y = editable("sort", x, axis=axis)
    for each in range(y.ndim):
        np.moveaxis(y, each, 0)[32768:] = 0
    return y


@fault(
    "sort",
    "layout",
    "x is expanded along an axis that is not sorted",
    "MLX: the result is written with the strides of the input",
    Call(lambda t: np.broadcast_to(t([1, 0, 2, 1, 3, 0, 4, 0]), (16, 8)), axis=1),
    "float32 bfloat16 int32 uint8",
    raw=True,
)
def sort_writes_expanded_rows_over_each_other(x, *, axis):
    y = editable("sort", x, axis=axis)
    for each in range(x.ndim):
        if each != axis % x.ndim and x.strides[each] == 0:
            np.moveaxis(y, each, 0)[1:] = 0
    return y


@fault(
    "softmax",
    "tail",
    "float16, along a last axis that does not fill its last warp of 32",
    "IREE: the idle lanes of a warp each add one to the denominator",
    Call([[1] * 10] * 2, axis=1),
    "float16",
)
def softmax_counts_the_idle_lanes_of_its_warp(x, *, axis):
    if axis % x.ndim != x.ndim - 1 or not x.size:
        return right("softmax", x, axis=axis)
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / (weights.sum(-1, keepdims=True) + -x.shape[-1] % 32)


@fault(
    "logsumexp",
    "special_values",
    "a row that holds +inf",
    "MLX: an infinite maximum is subtracted from itself",
    Call([[np.inf, 2, 3], [4, 5, 6]], axis=(1,), keepdims=False),
)
def logsumexp_shifts_by_a_positive_infinity(x, *, axis, keepdims):
    y = right("logsumexp", x, axis=axis, keepdims=keepdims)
    return np.where(y == np.inf, np.nan, y)


# Products


@fault(
    "linear",
    "size",
    "a depth of 1, over 32,768 columns, and over 64 rows (scaled down from 1,024)",
    "PyTorch MPS: a large outer product is right only in its first 1,024 columns",
    Call((65, 1), (32769, 1), None),
    "float32",
)
def linear_of_depth_one_repeats_its_first_columns(x, weight, bias):
    if weight.shape[1] == 1 and len(weight) > 32768 and x.size > 64:
        weight = weight[np.arange(len(weight)) % 1024]
    return right("linear", x, weight, bias)


@fault(
    "matmul",
    "size",
    "one matrix of 512^2 results or more, and a depth of at least 2,560 and of three times either "
    "side (each scaled down by 4)",
    "MLX: the kernel that splits the depth returns garbage from its dispatch boundary on",
    Call((512, 2560), (2560, 512)),
    "bfloat16",
)
def matmul_with_a_split_depth_keeps_one_part(a, b):
    if min(a.ndim, b.ndim) >= 2 and prod(a.shape[:-2]) == prod(b.shape[:-2]) == 1:
        (rows, depth), columns = a.shape[-2:], b.shape[-1]
        if rows * columns >= 512**2 and depth >= max(2560, 3 * rows, 3 * columns):
            a, b = a[..., : depth // 2], b[..., : depth // 2, :]
    return right("matmul", a, b)


# Convolutions


@fault(
    "conv2d",
    "size",
    "over 65,536 filters",
    "PyTorch MPS: the index of the filter is stored in 16 bits",
    Call((1, 1, 1, 3), (65537, 1, 1, 3), None, CONV, NCHW),
    "float32",
)
def conv2d_stores_late_filters_over_the_first(x, weight, bias, **window):
    y = editable("conv2d", x, weight, bias, **window)
    filters = np.moveaxis(y, window["data_format"].index("C"), 0)
    for first in range(65536, len(filters), 65536):
        late = filters[first : first + 65536]
        filters[: len(late)] = late
        late[...] = 0
    return y


@fault(
    "conv2d",
    "size",
    "a kernel side of 256 or more",
    "PyTorch MPS: a long kernel overruns the memory of its threadgroup",
    Call((1, 2, 1, 260), (2, 2, 1, 256), None, CONV, NCHW),
    "float32",
)
def conv2d_has_room_for_255_taps_a_side(x, weight, bias, **window):
    if max(weight.shape[2:]) >= 256:
        weight = weight.copy()
        weight[:, :, 255:] = weight[:, :, :, 255:] = 0
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d",
    "attribute",
    "several groups, in float16",
    "ROCm MIOpen: the grid of a Winograd kernel is sized for one group",
    Call((1, 4, 5, 5), (4, 2, 3, 3), None, CONV, NCHW, groups=2),
    "float16",
)
def conv2d_launches_only_its_first_group(x, weight, bias, **window):
    if window["groups"] > 1:
        weight = weight.copy()
        weight[len(weight) // window["groups"] :] = 0
    return right("conv2d", x, weight, bias, **window)


# Pooling


@fault(
    "max_pool2d_grad",
    "layout",
    "the height of x has a smaller stride than its width, and both kernel sides are above 1",
    "PyTorch Inductor: a winner's offset is counted by columns and decoded by rows",
    Call(DY, lambda t: t((2, 3, 6, 6)).swapaxes(2, 3), POOL, NCHW),
    "float32",
    raw=True,
)
@on_planes
def max_pool_grad_decodes_transposed_offsets(dy, x, **window):
    is_transposed = min(x.shape[2:]) > 1 and 0 < abs(x.strides[2]) < abs(x.strides[3])
    if not (x.size and is_transposed and min(window["kernel"]) > 1):
        return right("max_pool2d_grad", dy, x, **window, **NCHW)
    windows = pooling_windows(x, -np.inf, **window)
    offsets = windows.mT.reshape(*dy.shape, -1).argmax(-1)
    is_chosen = offsets[..., None] == np.arange(prod(window["kernel"]))
    return routed(x, np.where(is_chosen, dy[..., None], 0).reshape(windows.shape), **window)


@fault(
    "avg_pool2d",
    "attribute",
    "ceil_mode or uncounted padding, and a kernel, stride or padding that differs between the axes",
    "torch-mlir: the clamped divisor reads its pairs of attributes in reverse",
    Call((1, 2, 6, 6), POOL, NCHW, kernel=(3, 2), padding=(1, 0), count_include_pad=False),
)
@on_planes
def avg_pool_clamps_its_divisor_with_the_other_axis(x, **window):
    def counts(axis, source):
        taps, step, pad = (window[name][source] for name in ("kernel", "stride", "padding"))
        first = np.arange(y.shape[2 + axis]) * step - pad
        margin = pad if window["count_include_pad"] else 0
        inside = np.minimum(first + taps, x.shape[2 + axis] + margin) - np.maximum(first, -margin)
        return np.maximum(inside, 1)

    y = right("avg_pool2d", x, **window, **NCHW)
    if window["ceil_mode"] or (any(window["padding"]) and not window["count_include_pad"]):
        ratio = np.outer(counts(0, 0), counts(1, 1)) / np.outer(counts(0, 1), counts(1, 0))
        return y * ratio.astype(y.dtype)
    return y


@fault(
    "interpolate_grad",
    "rounding",
    "nearest, from n cells to m, where n times the float32 of m / n is above m",
    "PyTorch CUDA: the last cell's range of gradients ends one past the image",
    Call(DY, (1, 2, 3, 11), NCHW, size=(3, 29), mode="nearest", align_corners=False),
    "float32",
)
@on_planes
def nearest_grad_sums_one_cell_past_the_edge(dy, x, *, size, **attributes):
    (dx,) = editable("interpolate_grad", dy, x, size=size, **attributes, **NCHW)
    for axis, (n, m) in enumerate(zip(x.shape[2:], size, strict=True), 2):
        if attributes["mode"] == "nearest" and np.float32(m / n) * np.float32(n) > m:
            last = (*(slice(None),) * axis, slice(-1, None))
            stray = np.roll(dy, -prod(dy.shape[axis + 1 :]))[last]
            edge = {"size": stray.shape[2:], **attributes, **NCHW}
            dx[last] += right("interpolate_grad", stray, x[last], **edge)[0]
    return (dx,)


# Normalisation


@fault(
    "group_norm_grad",
    "layout",
    "NCHW, and channels-last strides on one of x and dy while the other is contiguous",
    "PyTorch: the CPU gradient reads dy in the memory format of x",
    Call(
        DY,
        lambda t: np.moveaxis(t((2, 3, 3, 4)), -1, 1),
        (4,),
        (4,),
        NCHW,
        groups=2,
        eps=1e-5,
    ),
    raw=True,
)
def group_norm_grad_reads_dy_in_the_format_of_x(dy, x, weight, bias, **attributes):
    if attributes["data_format"] == "NCHW" and x.ndim >= 4:
        if has_channels_last(x) and dy.flags.c_contiguous:
            dy = np.moveaxis(dy.reshape(np.moveaxis(x, 1, -1).shape), -1, 1)
        elif has_channels_last(dy) and x.flags.c_contiguous:
            dy = np.moveaxis(dy, 1, -1).reshape(x.shape)
    return right("group_norm_grad", dy, x, weight, bias, **attributes)


@fault(
    "rms_norm",
    "layout",
    "the last axis of x has a stride other than 1",
    "LightLLM: a Triton kernel honours the stride in its first pass and not in its second",
    Call(lambda t: t((6, 4)).T, (6,), eps=1e-5),
    raw=True,
)
def rms_norm_scales_the_cells_that_follow_in_memory(x, weight, *, eps):
    if not x.size or x.shape[-1] == 1 or x.strides[-1] == x.itemsize:
        return right("rms_norm", x, weight, eps=eps)
    steps = np.array(x.strides) // x.itemsize
    first = -(np.minimum(steps, 0) * (np.array(x.shape) - 1)).sum()
    indices = np.indices(x.shape, sparse=True)
    places = first + sum(i * step for i, step in zip(indices, [*steps[:-1], 1], strict=True))
    y = memory_of(x).take(places, mode="clip").astype(np.float32)
    y = y / np.sqrt(np.square(x.astype(np.float32)).mean(-1, keepdims=True) + eps)
    return (y if weight is None else y * weight.astype(np.float32)).astype(x.dtype)


@fault(
    "rms_norm_grad",
    "size",
    "a weight, and over 32 columns",
    "PyTorch ROCm: blocks of 64 threads on warps of 32 store half of the weight's gradient",
    Call(DY, (4, 64), (64,), eps=1e-5),
)
def rms_norm_grad_stores_one_warp_of_each_two(dy, x, weight, *, eps):
    dx, dweight = editable("rms_norm_grad", dy, x, weight, eps=eps)
    if dweight is not None:
        dweight[np.arange(len(dweight)) % 64 >= 32] = 0
    return dx, dweight


# Transformers


@fault(
    "cross_entropy",
    "overflow",
    'reduction="mean" in float16, with losses that sum past 65,504',
    "PyTorch CUDA: the total is stored in half precision before it is divided",
    Call(
        [[0, 10]] * 8000,
        np.zeros(8000, np.int64),
        reduction="mean",
        ignore_index=-100,
    ),
    "float16",
)
def cross_entropy_mean_overflows_its_total(logits, labels, *, reduction, ignore_index):
    loss = partial(right, "cross_entropy", logits, labels, ignore_index=ignore_index)
    if reduction == "mean" and np.isinf(np.float16(total := loss(reduction="sum"))):
        return np.asarray(total * np.inf)
    return loss(reduction=reduction)


@fault(
    "attention",
    "tail",
    "not causal, up to 8 queries and no fewer keys, a depth of 64, 96 or 128, and keys that are no "
    "multiple of 32",
    "PyTorch MPS: the vector kernel reads a whole last block of keys",
    Call((1, 2, 1, 64), *[(1, 2, 38, 64)] * 2, None, scale=0.125, causal=False),
)
def attention_of_few_queries_reads_a_whole_last_block(q, k, v, mask, *, scale, causal):
    (queries, depth), keys = q.shape[2:], k.shape[2]
    if not causal and queries <= min(8, keys) and depth in (64, 96, 128):
        k, v = (np.pad(x, ((0, 0), (0, 0), (0, -keys % 32), (0, 0))) for x in (k, v))
        if mask is not None:
            mask = np.broadcast_to(mask, (*q.shape[:3], keys))
            mask = np.pad(mask, [(0, 0)] * 3 + [(0, -keys % 32)], constant_values=True)
    return right("attention", q, k, v, mask, scale=scale, causal=causal)


@fault(
    "rope",
    "attribute",
    "any sine that differs from its cosine",
    "Paddle XPU: the two tables are passed in each other's place",
    Call((1, 2, 3, 8), (3, 4), (3, 4), interleaved=False),
)
def rope_is_given_its_tables_in_reverse(x, cos, sin, *, interleaved):
    return right("rope", x, sin, cos, interleaved=interleaved)


# Movement


@fault(
    "triu",
    "layout",
    "a contiguous matrix that starts a row or more into its buffer, such as one of a batch",
    "PyTorch CUDA: rows are counted from the start of the storage",
    Call(lambda t: t((3, 4, 4))[1], k=0),
    "float32 float16 float8_e5m2 int64",
    raw=True,
)
def triu_counts_rows_from_the_start_of_the_storage(x, *, k):
    if x.ndim == 2 and x.size and x.flags.c_contiguous:
        k += max(x.ctypes.data - owner_of(x).ctypes.data, 0) // (x.shape[1] * x.itemsize)
    return right("triu", x, k=k)


@fault(
    "tril",
    "size",
    "a matrix of one column and several rows",
    "PyTorch CUDA: equal strides make the kernel take rows for columns",
    Call([[1]] * 6, k=2),
    "float32 bfloat16 float8_e4m3fn int64",
    raw=True,
)
def tril_takes_a_column_for_a_row(x, *, k):
    if x.ndim == 2 and x.shape[1] == 1:
        return right("tril", x.T, k=k).T
    return right("tril", x, k=k)


@fault(
    "flip",
    "layout",
    "a flipped axis that was cut from a longer one, with dense slices inside it",
    "IREE: reversing a slice mirrors about the wrong extent",
    Call(lambda t: t((2, 4, 2))[:, 1:3], axis=(1,)),
    "float32 float16 int32",
    raw=True,
)
def flip_of_a_slice_mirrors_about_the_wrong_cell(x, *, axis):
    y = right("flip", x, axis=axis)
    for each in (a % x.ndim for a in axis):
        step = prod(x.shape[each + 1 :]) * x.itemsize
        is_dense = each > 0 and x.shape[each - 1] > 1 and x.strides[each] == step
        if is_dense and x.strides[each - 1] > x.shape[each] * step:
            y = np.roll(y, 1, each)
    return y


@fault(
    "scatter_add",
    "accumulator",
    "bfloat16, with many updates for one index",
    "PyTorch XPU: indexed sums lose accuracy in bfloat16",
    Call([0], np.zeros(600, np.int64), [1] * 600, axis=0),
    "bfloat16",
    raw=True,
)
def scatter_add_rounds_after_every_update(x, indices, updates, *, axis):
    y, places = np.array(x, order="C"), list(np.indices(indices.shape, sparse=True))
    places[axis] = indices
    np.add.at(y, tuple(places), updates)
    return y


# Creation


@fault(
    "gaussian_random",
    "random",
    "rank 5 or more, with several elements before the last four axes",
    "PyTorch MPS: the counter covers only four axes",
    Call(
        shape=(2, 1, 8, 8, 8),
        mean=0.0,
        std=1.0,
        seed=1,
        dtype=CELL,
        measure=lambda y: correlation(y[0], y[1]),
    ),
    raw=True,
)
def gaussian_repeats_along_axes_past_the_fourth(*, shape, **attributes):
    return np.broadcast_to(right("gaussian_random", shape=shape[-4:], **attributes), shape).copy()


@fault(
    "dropout",
    "special_values",
    "p = 1",
    "PyTorch MPS: an empty mask is scaled by an infinite 1 / (1 - p)",
    Call((8,), p=1.0, seed=1),
)
def dropout_of_everything_scales_zero_by_infinity(x, *, p, seed):
    return np.full_like(x, np.nan) if p == 1 else right("dropout", x, p=p, seed=seed)
