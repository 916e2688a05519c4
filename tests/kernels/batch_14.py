"""Forty faults reported in inference runtimes and compilers, written blind to the generator."""

from functools import partial
from math import prod

import numpy as np

from opconform.spec.windows import explicit_pads
from tests.kernels.parts import affine, by_rows, editable, on_planes, reported, right, whole
from tests.kernels.witness import CONV, DY, NCHW, POOL, Call, correlation

fault = partial(reported, 14)

TRAINING = {"training": True, "eps": 1e-5, **NCHW}


def pads_of(x, weight, window):
    steps = window["stride"], window["dilation"]
    pads = explicit_pads(window["padding"], x.shape[2:], weight.shape[2:], *steps)
    return tuple(map(tuple, pads))


def lanes_of(y):
    """Where each element of the last axis lies in its texel of four."""
    return np.arange(y.shape[-1]) % 4


# Unary functions


@fault(
    "asin",
    "dropped_term",
    "|x| below 0.5, most of all just below it",
    "TVM: a series is built from the wrong ratios",
    Call([0.47]),
    "float32 float64",
)
def asin_series_has_the_wrong_ratios(x):
    term = total = x
    for ratio in (1 / 6, 9 / 40, 25 / 112, 1225 / 3456, 3969 / 28160):
        term = term * x * x * ratio
        total = total + term
    return np.where(abs(x) < 0.5, total, np.arcsin(x))


@fault(
    "erf",
    "rounding",
    "a tiny |x|",
    "TVM: the result is one less a number near one",
    Call([3e-12]),
    "float32 bfloat16",
)
def erf_of_a_tiny_number_cancels(x):
    return np.copysign(1 - (1 - abs(right("erf", x))), x)


@fault(
    "erf",
    "special_values",
    "NaN",
    "ONNX Runtime: the clamp before the polynomial swallows NaN",
    Call([np.nan, 0.5]),
    "float32",
)
def erf_of_nan_is_one(x):
    return np.where(np.isnan(x), 1, right("erf", x))


@fault(
    "sign",
    "overflow",
    "an int64 that int32 cannot hold",
    "OpenVINO: long integers are narrowed on the way in",
    Call([2**45, -(2**50), 7]),
    "int64",
)
def sign_sees_only_the_low_word(x):
    return np.asarray(np.sign(x.astype(np.int32))).astype(x.dtype)


# Activations


@fault(
    "gelu",
    "special_values",
    "approximate=False and x = inf",
    "OpenVINO: positive infinity comes back as NaN",
    Call([np.inf, 75.0], approximate=False),
    "float32",
)
def gelu_of_infinity_is_nan(x, *, approximate):
    y = right("gelu", x, approximate=approximate)
    return y if approximate else np.where(x == np.inf, np.nan, y)


@fault(
    "mish",
    "overflow",
    "x above 10.4",
    "coremltools: the softplus inside collapses to zero in half precision",
    Call([11.0]),
    "float16",
)
def mish_collapses_with_its_softplus(x):
    return np.where(x > 15 * np.log(2), 0, right("mish", x))


@fault(
    "prelu",
    "special_values",
    "x = inf where the weight is zero",
    "ONNX Runtime: the slope is multiplied into the positive side too",
    Call([[np.inf, -1.0]], [0.0], NCHW, mode="all"),
    "float32",
)
def prelu_multiplies_infinity_by_a_zero_slope(x, weight, **attributes):
    slopes = -right("prelu", np.full(x.shape, -1, x.dtype), weight, **attributes)
    return np.where((x == np.inf) & (slopes == 0), np.nan, right("prelu", x, weight, **attributes))


# Binary operators


@fault(
    "multiply",
    "form",
    "x, not y, is broadcast along the last axis",
    "TFLite: only the second operand is spread over a texel",
    Call((1, 10, 1), (1, 10, 3)),
    "float32 float16",
)
def multiply_spreads_only_its_second_operand(x, y):
    if x.shape[-1:] == (1,) and y.ndim and y.shape[-1] > 1:
        x = np.where(lanes_of(y) == 0, x, 0)
    return right("multiply", x, y)


@fault(
    "minimum",
    "special_values",
    "y is one element, and x is NaN",
    "ONNX Runtime: the path for a scalar bound drops NaN",
    Call([[np.nan], [1.0], [20.0]], [10.0]),
    "float32",
)
def minimum_with_one_element_drops_nan(x, y):
    return np.where(np.isnan(x) & (y.size == 1), y, np.minimum(x, y))


@fault(
    "pow",
    "special_values",
    "a negative base and a whole exponent",
    "OneFlow: a fast intrinsic takes the logarithm of the base",
    Call([-3.0, 3.0], [2.0]),
    "float32",
)
def pow_intrinsic_has_no_negative_bases(x, y):
    return np.where(x < 0, np.nan, right("pow", x, y))


@fault(
    "where",
    "tail",
    "a broadcast condition of fewer than 4 elements",
    "ONNX Runtime: the byte of a packed condition is picked by the result's lane",
    Call(np.array([[True], [False]]), (2, 4), (2, 4)),
    "float32 int32",
    raw=True,
)
def where_picks_a_short_condition_by_lane(condition, x, y):
    shape = np.broadcast_shapes(condition.shape, x.shape, y.shape)
    if condition.size < min(4, prod(shape)):
        word = np.pad(condition.ravel(), (0, 4 - condition.size))
        condition = np.resize(word, shape)
    return right("where", condition, x, y)


# Conversions


@fault(
    "quantize",
    "rounding",
    "float8_e4m3fn, and x / scale just past a tie above an even neighbour",
    "ONNX Runtime: rounding overlooks the low sticky bits",
    Call(
        [1.8131605], lambda t: t([1]).reshape(()), None, axis=None, dtype=np.dtype("float8_e4m3fn")
    ),
    "float32",
    raw=True,
)
def quantize_to_e4m3_overlooks_low_bits(x, scale, zero_point, *, axis, dtype):
    dtype = np.dtype(dtype)
    if dtype.name != "float8_e4m3fn":
        return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)
    shape = [1] * x.ndim
    if axis is not None:
        shape[axis] = scale.size
    steps = np.asarray(np.clip(x / scale.reshape(shape), -448, 448))
    coarse = np.asarray(steps.view(np.uint32) & np.uint32(0xFFFFC000)).view(np.float32)
    return np.where(abs(steps) >= 2.0**-6, coarse, steps).astype(dtype)


# Reductions


@fault(
    "sum",
    "overflow",
    "an integer sum that leaves the dtype",
    "ONNX Runtime: integer reductions saturate where others wrap",
    Call(lambda t: t([0, 0]) + np.iinfo(t([0]).dtype).max, axis=None, keepdims=False),
    "int32 int64",
)
def sum_of_integers_saturates(x, **attributes):
    limits, wrapped = np.iinfo(x.dtype), right("sum", x, **attributes)
    rough = right("sum", x.astype(np.float64), **attributes)
    limit = np.where(rough > 0, limits.max, limits.min).astype(x.dtype)
    return np.where(abs(rough - wrapped) > float(limits.max), limit, wrapped)


@fault(
    "min",
    "special_values",
    "a NaN that is not the last of its row",
    "OpenVINO: the running minimum starts again after a NaN",
    Call([2, 8, np.nan, 5, 6], axis=None, keepdims=False),
    "float32",
)
def min_starts_again_after_nan(x, *, axis, keepdims):
    def reduce(rows):
        is_lost = np.logical_or.accumulate(np.isnan(rows)[:, ::-1], 1)[:, ::-1]
        is_lost[:, -1:] = False
        return np.where(is_lost, np.inf, rows).min(1, initial=np.inf)

    return by_rows(reduce, x, axis, keepdims)


@fault(
    "cumsum",
    "overflow",
    "int64 terms or sums that int32 cannot hold",
    "OpenVINO: a scan of long integers runs in 32 bits",
    Call([2**33, 2**34, 5, 7], axis=0),
    "int64",
)
def cumsum_of_long_integers_runs_in_int32(x, *, axis):
    return right("cumsum", x.astype(np.int32), axis=axis).astype(x.dtype)


@fault(
    "argmin",
    "size",
    "tied minima along an axis of 16 or more",
    "OpenVINO: the selection for longer inputs is not stable",
    Call([0] * 4 + [-1] * 12, axis=0),
    "int32",
)
def argmin_of_sixteen_takes_the_last_tie(x, *, axis):
    if not x.ndim or x.shape[axis] < 16:
        return right("argmin", x, axis=axis)
    return np.asarray(x.shape[axis] - 1 - right("argmin", np.flip(x, axis), axis=axis))


@fault(
    "sum_grad",
    "attribute",
    "axis=None with keepdims",
    "Paddle: a total that keeps its axes is spread along only the first",
    Call(DY, (2, 3, 4, 5), axis=None, keepdims=True),
    "float32",
)
def sum_grad_of_a_kept_total_fills_one_axis(dy, x, *, axis, keepdims):
    (dx,) = editable("sum_grad", dy, x, axis=axis, keepdims=keepdims)
    if axis is None and keepdims and x.ndim:
        dx.reshape(-1)[len(x) :] = 0
    return (dx,)


# Products


@fault(
    "matmul",
    "form",
    "a has a batch axis of size 1 where b has several matrices",
    "OpenVINO: the batch of the launch is taken from the first operand",
    Call((1, 2, 3), (4, 3, 5)),
    "float32 float16",
)
def matmul_launches_the_batch_of_its_first_operand(a, b):
    y = editable("matmul", a, b)
    for axis in range(-min(a.ndim, b.ndim), -2):
        if a.shape[axis] == 1:
            np.moveaxis(y, axis, 0)[1:] = 0
    return y


@fault(
    "linear",
    "tail",
    "fewer than 4 columns",
    "wonnx: a product in blocks of four has no block to run",
    Call((4, 768), (2, 768), (2,)),
    "float32",
)
def linear_of_under_four_columns_is_zero(x, weight, bias):
    y = right("linear", x, weight, bias)
    return np.zeros_like(y) if len(weight) < 4 else y


# Convolutions


@fault(
    "conv2d",
    "size",
    "padding along the width that reaches more than 6 results from an edge",
    "MAX: only one micro-tile at each end of a row checks its bounds",
    Call((1, 2, 3, 16), (2, 2, 1, 8), None, CONV, NCHW, padding=((0, 0), (7, 7))),
    "float32",
)
@on_planes
def conv_checks_bounds_in_one_tile_at_each_end(x, weight, bias, **window):
    y = editable("conv2d", x, weight, bias, **window, **NCHW)
    rows, (before, after) = pads_of(x, weight, window)
    if y.size and y.shape[3] > 12 and max(before, after) > 6 * window["stride"][1]:
        height, width = x.shape[2:]
        cells = np.arange(height)[:, None] * width + np.arange(-before, width + after)
        spilled = x.reshape(*x.shape[:2], -1).take(cells, 2, mode="wrap")
        window["padding"] = (rows, (0, 0))
        y[..., 6:-6] = right("conv2d", spilled, weight, bias, **window, **NCHW)[..., 6:-6]
    return y


@fault(
    "conv2d",
    "size",
    "a kernel and a stride that are both 14 x 14",
    "TensorRT: a patch embedding is wrong",
    Call((1, 3, 28, 28), (4, 3, 14, 14), None, CONV, NCHW, stride=(14, 14)),
    "float32",
)
def conv_of_patches_of_fourteen_drops_its_last_taps(x, weight, bias, **window):
    if weight.shape[2:] == tuple(window["stride"]) == (14, 14):
        weight = np.where(np.arange(196).reshape(14, 14) < whole(196, 32), weight, 0)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d",
    "attribute",
    "2 x 2, stride 1, dilation 1, and one cell of padding only after each axis",
    "ONNX Runtime: uneven padding shifts the image",
    Call((1, 2, 5, 5), (3, 2, 2, 2), None, CONV, NCHW, padding=((0, 1), (0, 1))),
    "float32",
)
@on_planes
def conv_of_two_by_two_pads_the_wrong_side(x, weight, bias, **window):
    is_plain = {*window["stride"], *window["dilation"]} == {1}
    if is_plain and weight.shape[2:] == (2, 2) and pads_of(x, weight, window) == ((0, 1), (0, 1)):
        window["padding"] = ((1, 0), (1, 0))
    return right("conv2d", x, weight, bias, **window, **NCHW)


@fault(
    "conv2d",
    "layout",
    "a 1 x 1 kernel over several channels",
    "onnx-mlir: pointwise filters are wrong on an accelerator",
    Call((1, 2, 32, 32), (2, 2, 1, 1), None, CONV, NCHW),
    "float32",
)
def conv_pointwise_packs_its_channels_backwards(x, weight, bias, **window):
    weight = weight[:, ::-1] if weight.shape[2:] == (1, 1) else weight
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d_transpose",
    "tail",
    "an odd number of channels above 4 in each group",
    "ONNX Runtime: the channels after the last four are added without their weights",
    Call((1, 5, 3, 3), (5, 1, 2, 2), None, CONV, NCHW),
    "float32 float16",
)
def conv_transpose_adds_leftover_channels_unweighted(x, weight, bias, **window):
    channels = len(weight) // window["groups"]
    if channels > 4 and channels % 2:
        weight = weight.copy()
        weight[np.arange(len(weight)) % channels >= whole(channels, 4)] = 1
    return right("conv2d_transpose", x, weight, bias, **window)


@fault(
    "conv2d_transpose",
    "size",
    "a result over 2,048 high or wide",
    "ONNX Runtime: coordinates are computed in the tensor's own half precision",
    Call((1, 1, 1, 1100), (1, 1, 1, 2), None, CONV, NCHW, stride=(1, 2)),
    "float16",
)
@on_planes
def conv_transpose_counts_cells_in_float16(x, weight, bias, **window):
    y = right("conv2d_transpose", x, weight, bias, **window, **NCHW)
    for axis in (2, 3):
        places = np.arange(y.shape[axis]).clip(max=65504).astype(np.float16)
        y = y.take(places.astype(int).clip(max=y.shape[axis] - 1), axis)
    return y


# Pooling


@fault(
    "avg_pool2d",
    "attribute",
    "7 x 7, stride 4, padding 3 and count_include_pad, without ceil_mode",
    "Core ML: one setting is divided by its window twice",
    Call(
        (1, 1, 16, 12),
        POOL,
        NCHW,
        kernel=(7, 7),
        stride=(4, 4),
        padding=(3, 3),
        count_include_pad=True,
    ),
    "float32 float16",
)
def avg_pool_of_seven_by_seven_divides_twice(x, **window):
    y = right("avg_pool2d", x, **window)
    setting = [tuple(window[name]) for name in ("kernel", "stride", "padding")]
    is_counted = window["count_include_pad"] and not window["ceil_mode"]
    return y / 49 if is_counted and setting == [(7, 7), (4, 4), (3, 3)] else y


@fault(
    "max_pool2d",
    "special_values",
    "a window that holds NaN",
    "ONNX Runtime: NaN never beats the lowest float",
    Call([[[[1, np.nan], [0, 2]]]], POOL, NCHW),
    "float32",
)
def max_pool_takes_nan_for_the_lowest_float(x, **window):
    return right("max_pool2d", np.where(np.isnan(x), np.finfo(x.dtype).min, x), **window)


# Normalisation


@fault(
    "rms_norm",
    "attribute",
    "a row whose largest magnitude is far from 1, most of all a spike",
    "coremltools: eps is added after the row is scaled by its maximum",
    Call([[100.0] + [0.1] * 255], None, eps=1e-5),
    "float32",
)
def rms_norm_scales_eps_by_the_peak(x, weight, *, eps):
    peak = abs(x).max(-1, keepdims=True, initial=0)
    scaled = x / np.where(peak == 0, 1, peak)
    return right("rms_norm", scaled, weight, eps=eps)


@fault(
    "layer_norm",
    "rounding",
    "a mean far above the deviation",
    "ONNX Runtime: the variance is a difference of two large means",
    Call([[40000, 40001, 40002, 40003]], None, None, eps=1e-5),
    "float32",
)
def layer_norm_variance_is_a_difference_of_means(x, weight, bias, *, eps):
    mean = x.mean(-1, keepdims=True)
    variance = (x * x).mean(-1, keepdims=True) - mean * mean
    return affine((x - mean) / np.sqrt(variance + eps), weight, bias)


def by_channel(x):
    """A row for each channel of an NCHW tensor."""
    return np.moveaxis(x, 1, 0).reshape(x.shape[1], -1)


def training_gradients(dy, x, weight, bias, eps, *, sampled=slice(None), is_read=True):
    """Of batch_norm, with statistics of the `sampled` cells and sums of those that are read."""
    rows, dy = by_channel(x), np.where(is_read, by_channel(dy), 0)
    inverse = 1 / np.sqrt(rows[:, sampled].var(1, keepdims=True) + eps)
    unit = (rows - rows[:, sampled].mean(1, keepdims=True)) * inverse
    dx = dy - dy.mean(1, keepdims=True) - unit * (dy * unit).mean(1, keepdims=True)
    dx = np.where(is_read, dx * inverse * (1 if weight is None else weight[:, None]), 0)
    dx = dx.reshape(x.shape[1], len(x), *x.shape[2:]).swapaxes(0, 1)
    dweight = None if weight is None else (dy * unit).sum(1)
    return dx, None, None, dweight, None if bias is None else dy.sum(1)


@fault(
    "batch_norm_grad",
    "size",
    "training, NCHW, a batch under 64, and planes of 257 to 512 cells",
    "MIOpen: a workgroup of 256 covers a larger plane",
    Call(DY, (2, 3, 17, 17), None, None, (3,), (3,), TRAINING),
    "float32 float16",
)
def batch_norm_grad_covers_256_cells_of_a_plane(dy, x, mean, variance, weight, bias, **attributes):
    plane, is_planar = prod(x.shape[2:]), attributes["data_format"] == "NCHW"
    if attributes["training"] and is_planar and x.size and len(x) < 64 and 256 < plane <= 512:
        is_read = np.arange(len(x) * plane) % plane < 256
        return training_gradients(dy, x, weight, bias, attributes["eps"], is_read=is_read)
    return right("batch_norm_grad", dy, x, mean, variance, weight, bias, **attributes)


@fault(
    "batch_norm_grad",
    "tail",
    "training, NCHW, and a count of cells in each channel that is no multiple of 4,096",
    "MIOpen: the vectors of the last pass over the statistics overlap",
    Call(DY, (4, 2, 35, 35), None, None, (2,), (2,), TRAINING),
    "float32",
)
def batch_norm_grad_overlaps_its_last_vectors(dy, x, mean, variance, weight, bias, **attributes):
    count = len(x) * prod(x.shape[2:])
    if attributes["training"] and attributes["data_format"] == "NCHW" and x.size and count % 4096:
        sampled, start = np.arange(count), whole(count, 4096)
        sampled[start:] = start + sum(np.divmod(np.arange(count - start), 4))
        return training_gradients(dy, x, weight, bias, attributes["eps"], sampled=sampled)
    return right("batch_norm_grad", dy, x, mean, variance, weight, bias, **attributes)


@fault(
    "batch_norm_grad",
    "dropped_term",
    "training, and rank 2, where each activation has its own statistics",
    "MIOpen: one term of dx does not use the element's own dy",
    Call(DY, (8, 3), None, None, (3,), (3,), TRAINING),
    "float32 float16",
)
def batch_norm_grad_of_rows_forgets_its_own_dy(dy, x, mean, variance, weight, bias, **attributes):
    dx, *rest = right("batch_norm_grad", dy, x, mean, variance, weight, bias, **attributes)
    if attributes["training"] and x.ndim == 2 and x.size:
        dx = dx + affine((dy.sum(0) - dy) / np.sqrt(x.var(0) + attributes["eps"]), weight)
    return dx, *rest


# Transformers


@fault(
    "attention",
    "form",
    "several queries, and a mask whose query axis has size 1",
    "OpenVINO: a tile of the mask is loaded as if each query had a row",
    Call(
        (1, 2, 3, 8),
        (1, 2, 4, 8),
        (1, 2, 4, 8),
        np.array([[[[True, True, False, False]]]]),
        scale=0.25,
        causal=False,
    ),
    "float16",
)
def attention_masks_only_the_first_query_with_one_row(q, k, v, mask, **attributes):
    if mask is not None and mask.shape[-2:-1] == (1,):
        mask = mask | (np.arange(q.shape[2]) > 0)[:, None]
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "rope",
    "size",
    "interleaved, and a depth over one vector of 16",
    "ONNX Runtime: the tables advance by elements and not by pairs",
    Call((1, 2, 3, 32), (3, 16), (3, 16), interleaved=True),
    "float16",
)
def rope_advances_its_tables_by_elements(x, cos, sin, *, interleaved):
    if interleaved and cos.size:
        pairs = np.arange(cos.shape[1])
        places = np.arange(cos.size).reshape(cos.shape) + whole(pairs, 8)
        cos, sin = (table.take(places, mode="wrap") for table in (cos, sin))
    return right("rope", x, cos, sin, interleaved=interleaved)


@fault(
    "cross_entropy_grad",
    "attribute",
    "a row whose label is ignore_index",
    "Paddle: an ignored row keeps its softmax as a gradient",
    Call(DY, (4, 5), np.array([1, 0, 3, 2]), reduction="none", ignore_index=1),
    "float32 float64",
)
def cross_entropy_grad_leaves_the_softmax_in_ignored_rows(dy, logits, labels, **attributes):
    dx, _ = right("cross_entropy_grad", dy, logits, labels, **attributes)
    is_ignored = labels == attributes["ignore_index"]
    count = max(int((~is_ignored).sum()), 1) if attributes["reduction"] == "mean" else 1
    stray = dy.reshape(-1, 1) / count * right("softmax", logits, axis=1)
    return np.where(is_ignored[:, None], stray, dx), None


# Movement


@fault(
    "broadcast_to",
    "form",
    "x is broadcast along the last axis",
    "TFLite: three lanes of each texel keep their defaults",
    Call((8, 1), shape=(8, 16)),
    "float32 float16",
    raw=True,
)
def broadcast_fills_one_lane_of_each_texel(x, *, shape):
    y = editable("broadcast_to", x, shape=shape)
    if x.shape[-1:] == (1,):
        y[..., lanes_of(y) > 0] = 0
        y[..., lanes_of(y) == 3] = 1
    return y


@fault(
    "concat",
    "tail",
    "axis 1 of rank 4, with a multiple of 16 channels in all but not in each tensor",
    "oneDNN: the padding of a block of channels leaks into the result",
    Call((2, 24, 2, 2), (2, 24, 2, 2), None, axis=1),
    "float16",
    raw=True,
)
def concat_leaks_the_padding_of_a_channel_block(x, y, z, *, axis):
    joined = editable("concat", x, y, z, axis=axis)
    if x.ndim == 4 and axis % 4 == 1 and joined.shape[1] % 16 == 0:
        for end in (x.shape[1], x.shape[1] + y.shape[1]):
            joined[:, end : whole(end + 15, 16)] = np.nan
    return joined


@fault(
    "concat",
    "aliasing",
    "axis 1 of rank 4, several samples, and samples that are multiples of 64 bytes",
    "OpenVINO: each tensor is placed whole at an offset in the result",
    Call((2, 2, 4, 4), (2, 4, 4, 4), None, axis=1),
    "float32 float16",
    raw=True,
)
def concat_of_aligned_channels_forgets_the_batch(x, y, z, *, axis):
    joined, parts = right("concat", x, y, z, axis=axis), [t for t in (x, y, z) if t is not None]
    is_aligned = all(prod(part.shape[1:]) * part.itemsize % 64 == 0 for part in parts)
    if x.ndim == 4 and axis % 4 == 1 and is_aligned:
        return np.concatenate([part.ravel() for part in parts]).reshape(joined.shape)
    return joined


@fault(
    "pad",
    "form",
    'mode="constant", and a matrix of one element',
    "nvFuser: an axis of size 1 is still broadcast after it is padded",
    Call([[1.0]], padding=((2, 2), (0, 0)), mode="constant", value=0.0),
    "bfloat16",
    raw=True,
)
def pad_of_one_element_broadcasts_it(x, *, padding, mode, value):
    y = editable("pad", x, padding=padding, mode=mode, value=value)
    if mode == "constant" and x.shape == (1, 1):
        y[...] = x
    return y


# Creation


def likeness_to_another_seed(y):
    return correlation(y, right("dropout", np.ones(y.shape, np.float32), p=0.5, seed=1))


@fault(
    "dropout",
    "random",
    "any two seeds",
    "Paddle: the mask is always drawn from one seed",
    Call([1.0] * 4096, p=0.5, seed=2, measure=likeness_to_another_seed),
    "float32",
)
def dropout_always_starts_from_one_seed(x, *, p, seed):
    return right("dropout", x, p=p, seed=1)
