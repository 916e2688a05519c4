"""Forty faults of kinds reported in kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import (
    bfloat16,
    editable,
    in_memory_order,
    is_permuted,
    on_planes,
    planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, POOL, Call, correlation

fault = partial(reported, 7)


@fault(
    "cosh",
    "overflow",
    "exp(|x|) overflows, but half of it does not",
    "tinygrad: hyperbolic functions fail for large inputs",
    Call([89.0]),
    "float32 bfloat16",
)
def cosh_halves_after_the_exponential(x):
    return np.where(np.isinf(np.exp(abs(x))), np.inf, np.cosh(x))


@fault(
    "reciprocal",
    "tail",
    "the last of an odd count above 16",
    "TensorFlow: the scalar path is less exact than the vector one",
    Call([3.0] * 17),
    "float32 float16",
)
def reciprocal_odd_element_is_only_estimated(x):
    y = editable("reciprocal", x)
    if x.size > 16 and x.size % 2:
        y.flat[-1] = bfloat16(y.flat[-1])
    return y


@fault(
    "log_grad",
    "layout",
    "dy and x are both permuted, in different ways",
    "PyTorch: a gradient is read in the layout of the input",
    Call(lambda t: t((3, 2, 4)).swapaxes(0, 1), lambda t: abs(t((2, 4, 3))).mT),
    raw=True,
)
def log_grad_takes_dense_tensors_for_alike(dy, x):
    if is_permuted(dy) and is_permuted(x):
        order = np.argsort(x.strides)[::-1]
        dy = dy.ravel("K").reshape(x.transpose(order).shape).transpose(np.argsort(order))
    return right("log_grad", dy, x)


@fault(
    "ceil",
    "size",
    "rank 4, a multiple of 4 channels on axis 1, and a plane of over 16 that is no multiple of 4",
    "ncnn: packed channels are wrong for some planes",
    Call((1, 4, 5, 5)),
    "float32 float16 float8_e5m2",
)
def ceil_of_packed_channels_skips_a_cell(x):
    y = editable("ceil", x)
    if (
        x.ndim == 4
        and x.shape[1] % 4 == 0
        and (cells := x.shape[2] * x.shape[3]) > 16
        and cells % 4
    ):
        y[..., -1, -1] = x[..., -1, -1]
    return y


@fault(
    "prelu_grad",
    "attribute",
    'mode="channel", NCHW, rank 3 or more, and a width equal to the channels',
    "OpenVINO: the slope is broadcast along the wrong axis",
    Call(DY, (1, 3, 2, 3), (3,), NCHW, mode="channel"),
)
def prelu_grad_matches_the_slope_to_the_last_axis(dy, x, weight, *, mode, data_format):
    data_format = "NHWC" if mode == "channel" and x.shape[-1] == len(weight) else data_format
    return right("prelu_grad", dy, x, weight, mode=mode, data_format=data_format)


@fault(
    "hardsigmoid",
    "rounding",
    "at least 1,024 elements",
    "ncnn: an optimised path differs from the plain one",
    Call((1024,)),
    "float32 float64",
)
def hardsigmoid_vector_slope_has_five_digits(x):
    return np.clip(x * 0.16667 + 0.5, 0, 1) if x.size >= 1024 else right("hardsigmoid", x)


@fault(
    "clip_grad",
    "attribute",
    "no lower limit, and x < 0",
    "ONNX Runtime: a limit of float32 stands in for infinity",
    Call([1.0], [-2.0], min=None, max=6.0),
)
def clip_grad_takes_the_smallest_normal_for_no_limit(dy, x, *, min, max):
    return right("clip_grad", dy, x, min=2.0**-126 if min is None else min, max=max)


@fault(
    "add",
    "attribute",
    "x has rank 4, and y is a vector as long as both its last axis and its axis 1",
    "OpenVINO: a vector is broadcast along the wrong axis",
    Call((1, 3, 2, 3), (3,)),
    "float32 bfloat16 int32",
)
def add_takes_a_vector_for_channel_biases(x, y):
    if x.ndim == 4 and y.shape == x.shape[1:2] == x.shape[3:]:
        y = y[:, None, None]
    return right("add", x, y)


@fault(
    "multiply_grad",
    "attribute",
    "x and y have one rank, and each is broadcast along another axis",
    "Paddle: a fast gradient is taken where both operands broadcast",
    Call(DY, (3, 1), (1, 4)),
)
def multiply_grad_of_an_outer_product_sums_one_row(dy, x, y):
    dx, dscale = right("multiply_grad", dy, x, y)
    if x.ndim == y.ndim > 1 and len(y) == 1 < len(x) and x.shape[-1] == 1 < y.shape[-1]:
        dscale = right("multiply_grad", dy[:1], x[:1], y)[1]
    return dx, dscale


@fault(
    "greater_equal",
    "special_values",
    "y is one element, and x is NaN",
    "NumPy: the path for a scalar operand differs",
    Call([np.nan, 1.0], [0.0]),
    "float32 bfloat16 float8_e4m3fn",
)
def greater_equal_to_a_scalar_negates_less(x, y):
    return ~np.less(x, y) if y.size == 1 < x.size else right("greater_equal", x, y)


@fault(
    "minimum",
    "overflow",
    "values on either side of 128, within a whole vector of 32",
    "tt-metal: integers are compared in the wrong type",
    Call([200] * 32, [3] * 32),
    "uint8",
)
def minimum_vectors_take_bytes_for_signed(x, y):
    z = right("minimum", x, y)
    signed = np.minimum(x.astype(np.int8), y.astype(np.int8)).astype(np.uint8)
    return np.where(np.arange(z.size).reshape(z.shape) < whole(z.size, 32), signed, z)


@fault(
    "cast",
    "rounding",
    "to bfloat16, a tie, in a tensor that is not contiguous",
    "TensorFlow: the scalar path rounds unlike the vector one",
    Call(lambda t: t([1 + 2**-8] * 4)[::2], dtype=np.dtype("bfloat16")),
    "float32 float16",
    raw=True,
)
def cast_strided_path_rounds_ties_up(x, *, dtype):
    if dtype.name == "bfloat16" and not x.flags.c_contiguous:
        wide = x.astype(np.float32)
        x = np.where(np.isfinite(wide), (wide.view(np.uint32) | 1).view(np.float32), wide)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "size",
    "axis 0, over 256 scales, and several elements for each",
    "CUTLASS: scales are indexed by a local counter",
    Call((300, 2), list(np.linspace(0.01, 1, 300)), None, axis=0, dtype=np.dtype("int8")),
    raw=True,
)
def quantize_rows_share_a_table_of_256_scales(x, scale, zero_point, *, axis, dtype):
    if axis == 0 and x.size > len(x):
        scale = scale[np.arange(len(scale)) % 256]
    return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "dequantize",
    "special_values",
    "an infinity in float8_e5m2",
    "ONNX: the float8 formats differ in their special values",
    Call(np.array([np.inf], "float8_e5m2"), [0.5], None, axis=0, dtype=CELL),
    "float32 bfloat16",
    raw=True,
)
def dequantize_reads_infinity_as_a_number(x, scale, zero_point, *, axis, dtype):
    if x.dtype.name == "float8_e5m2":
        x = np.asarray(np.clip(x.astype(np.float32), -65536, 65536))
    return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "cumsum",
    "size",
    "over 65,535 scans of at least 2",
    "Paddle: the second axis of the grid holds 65,535 blocks",
    Call((2, 66000), axis=0),
    "float32 float16 int32",
)
def cumsum_launches_65535_scans(x, *, axis):
    y = editable("cumsum", x, axis=axis)
    if x.size > 65535 * x.shape[axis] > 65535:
        scans = np.moveaxis(y, axis, -1)
        late = np.arange(x.size // x.shape[axis]).reshape(scans.shape[:-1]) >= 65535
        scans[late] = np.moveaxis(x, axis, -1)[late]
    return y


@fault(
    "mean_grad",
    "attribute",
    "keepdims=False, and a middle axis reduced that is as long as the one before it",
    "Paddle: a reduction's gradient infers the wrong shape",
    Call(DY, (3, 3, 3), axis=(1,), keepdims=False),
)
def mean_grad_finds_the_reduced_axis_by_its_size(dy, x, *, axis, keepdims):
    if not keepdims and axis and len(axis) == 1 and (at := axis[0] % x.ndim):
        axis = (at - 1,) if x.shape[at - 1] == x.shape[at] and at < x.ndim - 1 else axis
    return right("mean_grad", dy, x, axis=axis, keepdims=keepdims)


@fault(
    "argmax",
    "size",
    "several rows of over 32,768, and a winner past that",
    "PyTorch MPS: an index has 16 bits",
    Call([[0.0] * 40000 + [1.0]] * 2, axis=-1),
)
def argmax_of_a_batch_holds_short_indices(x, *, axis):
    y = right("argmax", x, axis=axis)
    return y.astype(np.int16).astype(np.int64) if y.size > 1 else y


@fault(
    "softmax",
    "size",
    "several rows of 513 to 1,024, in an odd number",
    "attorch: the last block of rows is wrong",
    Call((3, 600), axis=-1),
)
def softmax_pairs_of_rows_share_a_last_sum(x, *, axis):
    y = editable("softmax", x, axis=axis)
    if axis % x.ndim == x.ndim - 1 and 512 < x.shape[-1] <= 1024:
        rows = y.reshape(-1, x.shape[-1])
        if len(rows) > 1 and len(rows) % 2:
            rows[-1] *= rows[-2].max() / rows[-1].max()
    return y


@fault(
    "std",
    "attribute",
    "several axes in descending order, without keepdims",
    "Paddle: a reduction mishandles its list of axes",
    Call((3, 4, 5), axis=(2, 0), keepdims=False, correction=1),
)
def std_counts_only_axes_in_ascending_order(x, *, axis, keepdims, correction):
    y = right("std", x, axis=axis, keepdims=keepdims, correction=correction)
    if axis and len(axis) > 1 and not keepdims and axis[0] % x.ndim > axis[1] % x.ndim and y.size:
        n = x.size // y.size
        return y * ((n - correction) / max(n // x.shape[axis[1]] - correction, 1)) ** 0.5
    return y


@fault(
    "linear",
    "size",
    "rank 3, a bias, and a batch above 65,536",
    "PyTorch MPS: the batch index of the fused product has 16 bits",
    Call((65540, 1, 2), (2, 2), (2,)),
)
def linear_with_a_bias_wraps_its_batch(x, weight, bias):
    if x.ndim == 3 and bias is not None and len(x) > 65536:
        x = x[np.arange(len(x)) % 65536]
    return right("linear", x, weight, bias)


@fault(
    "matmul",
    "size",
    "over 1,024 columns, over 16 rows, and a depth of 1",
    "PyTorch MPS: an outer product is wrong past 1,024 columns",
    Call((20, 1), (1, 1100)),
)
def matmul_outer_product_reuses_1024_columns(a, b):
    if min(a.ndim, b.ndim) > 1 and a.shape[-1] == 1 and a.shape[-2] > 16:
        b = b[..., np.arange(b.shape[-1]) % 1024]
    return right("matmul", a, b)


@fault(
    "matmul_grad",
    "layout",
    "matrices, with a and b both column-major",
    "TritonBench: the logic for transposed operands is wrong",
    Call(DY, lambda t: t((4, 3)).T, lambda t: t((5, 4)).T),
    raw=True,
)
def matmul_grad_of_two_transposes_writes_da_by_rows(dy, a, b):
    da, db = right("matmul_grad", dy, a, b)
    if a.ndim == b.ndim == 2 and is_permuted(a) and is_permuted(b):
        da = da.reshape(a.shape[::-1]).T
    return da, db


@fault(
    "scaled_matmul",
    "accumulator",
    "int8, a depth of at least 64, and a pair of shifted products past 32,767 among the first 64",
    "PTO: a tile of int8 gives wrong sums",
    Call(
        [[127] * 64],
        [[127]] * 64,
        np.array(1, "float32"),
        np.array(1, "float32"),
        dtype=np.dtype("float32"),
    ),
    "int8",
    raw=True,
)
def scaled_matmul_saturates_pairs_in_int16(a, b, scale_a, scale_b, *, dtype):
    if len(b) < 64:
        return right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)
    total = np.zeros((len(a), b.shape[1]))
    a, b, pairs = a.astype(np.float64), b.astype(np.float64), whole(len(b), 2)
    # Unsigned bytes times signed ones, with the shift taken out again afterwards.
    for at in range(0, min(pairs, 64), 2):
        shifted = np.clip((a[:, at : at + 2] + 128) @ b[at : at + 2], -32768, 32767)
        total += shifted - 128 * b[at : at + 2].sum(0)
    return ((total + a[:, 64:] @ b[64:]) * scale_a * scale_b).astype(dtype)


@fault(
    "conv2d",
    "attribute",
    "depthwise, a kernel as high as the image and 1 wide, and several images",
    "PyTorch MPS: a depthwise convolution is right only for one image",
    Call((2, 2, 4, 5), (4, 1, 4, 1), None, CONV, NCHW, groups=2),
)
def conv_over_whole_columns_interleaves_images(x, weight, bias, **attributes):
    height = planes(x, attributes["data_format"]).shape[2]
    if attributes["groups"] > 1 and height > 1 and weight.shape[1:] == (1, height, 1):
        x = x[np.arange(len(x)) // 2]
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "conv2d",
    "attribute",
    "3 x 3, stride 2, and one cell of padding only after each axis",
    "XNNPACK: a fused padding of (0, 1) is mishandled",
    Call((1, 2, 6, 6), (2, 2, 3, 3), None, CONV, NCHW, stride=(2, 2), padding=((0, 1), (0, 1))),
)
def conv_takes_trailing_padding_for_leading(x, weight, bias, *, padding, **attributes):
    if (weight.shape[2:], attributes["stride"], padding) == ((3, 3), (2, 2), ((0, 1), (0, 1))):
        padding = (1, 0), (1, 0)
    return right("conv2d", x, weight, bias, padding=padding, **attributes)


@fault(
    "conv2d_grad",
    "size",
    "1 x 1, one group, 4 m filters of 4 n channels, and 65 to 255 cells, no multiple of 8",
    "ncnn: the packed pointwise kernel is wrong for 14 x 14",
    Call(DY, (1, 4, 14, 14), (4, 4, 1, 1), None, CONV, NCHW),
)
def conv_grad_packed_pointwise_drops_a_cell(dy, x, weight, bias, **attributes):
    dx, *rest = editable("conv2d_grad", dy, x, weight, bias, **attributes)
    image = planes(dx, attributes["data_format"])
    cells, packed = image.shape[2] * image.shape[3], not any(n % 4 for n in weight.shape[:2])
    if (
        weight.shape[2:] == (1, 1)
        and attributes["groups"] == 1
        and packed
        and 64 < cells < 256
        and cells % 8
    ):
        image[..., -1, -1] = 0
    return dx, *rest


@fault(
    "conv2d_transpose",
    "layout",
    "a weight with channels-last strides, and groups > 1",
    "PyTorch: a channels-last tensor is indexed as if contiguous",
    Call((1, 2, 3, 3), lambda t: t((2, 2, 2, 3)).transpose(0, 3, 1, 2), None, CONV, NCHW, groups=2),
    raw=True,
)
def transposed_groups_read_the_weight_in_memory_order(x, weight, bias, **attributes):
    if attributes["groups"] > 1 and np.moveaxis(weight, 1, -1).flags.c_contiguous:
        weight = in_memory_order(weight)
    return right("conv2d_transpose", x, weight, bias, **attributes)


@fault(
    "max_pool2d",
    "size",
    "stride 1, a kernel of 5 or more, and a result over 16 wide",
    "tt-metal: max pooling is wrong for some shapes",
    Call((1, 1, 5, 24), POOL, NCHW, kernel=(5, 5), stride=(1, 1)),
    "float32 bfloat16 int8",
)
@on_planes
def max_pool_sliding_tile_has_a_short_halo(x, **window):
    y = editable("max_pool2d", x, **window, **NCHW)
    if window["stride"] == (1, 1) and min(window["kernel"]) >= 5 and y.shape[3] > 16:
        y[..., 15::16] = y[..., 14:-1:16]
    return y


@fault(
    "avg_pool2d_grad",
    "attribute",
    "a kernel as large as the unpadded image, NHWC, and several images and channels",
    "oneDNN: backward pooling is wrong where the kernel is the image",
    Call(DY, (2, 2, 2, 3), POOL, NHWC, count_include_pad=False),
)
def avg_pool_grad_global_path_transposes_dy(dy, x, **attributes):
    covers = attributes["kernel"] == x.shape[1:3] and attributes["padding"] == (0, 0)
    if attributes["data_format"] == "NHWC" and covers:
        dy = dy.T.reshape(dy.shape)
    return right("avg_pool2d_grad", dy, x, **attributes)


@fault(
    "pixel_shuffle",
    "size",
    "a factor of 2, NCHW, several result channels, and a width over 8 that is no multiple of 4",
    "ncnn: packed channels are wrong for some planes",
    Call((1, 8, 2, 9), NCHW, factor=2),
    "float32 float16 uint8",
    raw=True,
)
def pixel_shuffle_tail_reads_the_first_channel(x, *, factor, data_format):
    y = editable("pixel_shuffle", x, factor=factor, data_format=data_format)
    if (factor, data_format) == (2, "NCHW") and x.shape[3] > 8:
        tail = y[..., 2 * whole(x.shape[3], 4) :]
        tail[:, 1:] = tail[:, :1]
    return y


@fault(
    "layer_norm_grad",
    "dropped_term",
    "rank 3, a weight, and over 32 rows in all that are no multiple of 32",
    "FlagGems: a backward pass miscounts the rows of higher ranks",
    Call(DY, (3, 13, 4), (4,), None, eps=1e-5),
)
def layer_norm_grad_masks_its_last_block_by_the_batch(dy, x, weight, bias, *, eps):
    dx, dweight, dbias = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    if x.ndim == 3 and weight is not None and (rows := len(x) * x.shape[1]) > 32:
        seen = (each.reshape(rows, -1)[: whole(rows, 32) + len(x)] for each in (dy, x))
        dweight = right("layer_norm_grad", *seen, weight, bias, eps=eps)[1]
    return dx, dweight, dbias


@fault(
    "instance_norm",
    "attribute",
    "NHWC, several samples, and a weight without a bias",
    "MLX: instance norm folds its samples into channels",
    Call((2, 3, 3, 2), (2,), None, NHWC, eps=1e-5),
)
def instance_norm_repeats_a_lone_weight(x, weight, bias, *, eps, data_format):
    if data_format == "NCHW" or weight is None or bias is not None:
        return right("instance_norm", x, weight, bias, eps=eps, data_format=data_format)
    y = right("instance_norm", x, None, None, eps=eps, data_format=data_format)
    return y * weight.repeat(len(x)).reshape(len(x), *[1] * (x.ndim - 2), len(weight))


_folded = {}


@fault(
    "batch_norm",
    "stale_cache",
    "not training, with the last call's shape and variance but another mean",
    "SGLang: a plan keeps the metadata of another layer",
    Call(
        (2, 2),
        [5.0, 5.0],
        [1.0, 1.0],
        None,
        None,
        NCHW,
        training=False,
        eps=1e-5,
        after=Call((2, 2), [0.0, 0.0], [1.0, 1.0], None, None, NCHW, training=False, eps=1e-5),
    ),
)
def batch_norm_refolds_only_for_a_new_variance(x, mean, variance, weight, bias, **attributes):
    if mean is not None:
        if (key := (x.shape, variance.tobytes())) not in _folded:
            _folded.clear()
            _folded[key] = mean.copy()
        mean = _folded[key]
    return right("batch_norm", x, mean, variance, weight, bias, **attributes)


@fault(
    "attention",
    "attribute",
    "one query, and 3, 5, 6 or 7 query heads for each of several key heads",
    "FlashInfer: decoding supports only groups of 1, 2, 4 and 8",
    Call((1, 6, 1, 4), (1, 2, 5, 4), (1, 2, 5, 4), None, scale=0.5, causal=False),
)
def attention_decoding_shifts_to_find_the_key_head(q, k, v, mask, **attributes):
    if q.shape[2] == 1 and (share := q.shape[1] // k.shape[1]) in (3, 5, 6, 7):
        heads = np.arange(q.shape[1]) >> share.bit_length()
        k, v = k[:, heads], v[:, heads]
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "rope",
    "size",
    "interleaved, several samples, and over 128 positions",
    "FlashInfer: the kernel for large inputs is wrong",
    Call((2, 1, 130, 2), (130, 1), (130, 1), interleaved=True),
)
def rope_long_path_runs_positions_on_across_samples(x, cos, sin, *, interleaved):
    y = editable("rope", x, cos, sin, interleaved=interleaved)
    if interleaved and x.shape[2] > 128:
        y[1:] = right("rope", x[1:], np.roll(cos, 1, 0), np.roll(sin, 1, 0), interleaved=True)
    return y


@fault(
    "cross_entropy",
    "dropped_term",
    'reduction="mean", over 1,024 rows, and chunks with unequal counts of rows',
    "Liger: a reduction over chunks is normalised wrongly",
    Call(
        [[0.0, 9.0]] * 1024 + [[0.0, 0.0]] * 8,
        np.zeros(1032, int),
        reduction="mean",
        ignore_index=-100,
    ),
)
def cross_entropy_averages_the_means_of_chunks(logits, labels, *, reduction, ignore_index):
    live = labels != ignore_index
    if reduction != "mean" or len(labels) <= 1024 or not live.any():
        return right(
            "cross_entropy", logits, labels, reduction=reduction, ignore_index=ignore_index
        )
    losses = right("cross_entropy", logits, labels, reduction="none", ignore_index=ignore_index)
    chunks = (np.s_[at : at + 1024] for at in range(0, len(labels), 1024))
    return np.mean([losses[chunk][live[chunk]].mean() for chunk in chunks if live[chunk].any()])


@fault(
    "split",
    "rounding",
    "the last axis of rank 4, three pieces of unequal sizes, and values that float16 lacks",
    "MNN: a split passes through half precision",
    Call((1, 2, 2, 8), sizes=(2, 2, 4), axis=3),
    "float32 float64",
    raw=True,
)
def split_of_uneven_heads_stages_in_half(x, *, sizes, axis):
    if x.ndim == 4 and axis in (3, -1) and len(sizes) == 3 and len(set(sizes)) > 1:
        x = x.astype(np.float16).astype(x.dtype)
    return right("split", x, sizes=sizes, axis=axis)


@fault(
    "tile_grad",
    "dropped_term",
    "repetitions along two neighbouring axes, each of several elements",
    "Paddle: a reduction's gradient infers the wrong shape",
    Call(DY, (2, 3), repetitions=(2, 2)),
)
def tile_grad_merges_repeated_neighbours(dy, x, *, repetitions):
    if x.ndim > 1 and min(*repetitions[-2:], *x.shape[-2:]) > 1:
        copies = repetitions[-2] * repetitions[-1]
        dy = dy.reshape(*dy.shape[:-2], copies * x.shape[-2], x.shape[-1])
        repetitions = (*repetitions[:-2], copies, 1)
    return right("tile_grad", dy, x, repetitions=repetitions)


@fault(
    "eye",
    "size",
    "more rows than columns, over 32 of each, and k < 0",
    "PyTorch: a creation kernel leaves its tail at zero",
    Call(n_rows=50, n_cols=40, k=-1, dtype=CELL),
    "float32 bfloat16 int64",
    raw=True,
)
def eye_launches_rows_for_the_shorter_side(*, n_rows, n_cols, k, dtype):
    y = editable("eye", n_rows=n_rows, n_cols=n_cols, k=k, dtype=dtype)
    if n_cols > 32:
        y[n_cols:] = 0
    return y


@fault(
    "dropout",
    "random",
    "rank 3 or more, with a multiple of 1,024 elements in each of several samples",
    "flash-attention: Philox's offset does not advance",
    Call((2, 32, 128), p=0.5, seed=1, measure=lambda y: correlation(y[0] == 0, y[1] == 0)),
)
def dropout_of_whole_blocks_restarts_in_each_sample(x, *, p, seed):
    if x.ndim < 3 or not x.size or x[0].size % 1024:
        return right("dropout", x, p=p, seed=seed)
    factors = right("dropout", np.ones(x.shape[1:], x.dtype), p=p, seed=seed)
    return np.where(factors > 0, x * factors, 0)
