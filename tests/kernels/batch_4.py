"""Forty faults of kinds reported in kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import (
    affine,
    by_rows,
    editable,
    is_permuted,
    on_planes,
    planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, Call

fault = partial(reported, 4)
BILINEAR = {"mode": "bilinear", "align_corners": False, **NCHW}


@fault(
    "atan",
    "overflow",
    "a finite x whose square overflows",
    "tinygrad: inverse functions square their input",
    Call([1e20]),
    "float32 bfloat16",
)
def atan_squares_its_input(x):
    return np.where(np.isinf(x * x) & np.isfinite(x), 0, np.arctan(x))


@fault(
    "lgamma",
    "overflow",
    "a fraction below -171",
    "XLA: lgamma overflows for large negative numbers",
    Call([-200.5]),
    "float32 float64 float16",
)
def lgamma_reflects_through_gamma(x):
    y = right("lgamma", x)
    return np.where((x < -171) & np.isfinite(y), -np.inf, y)


@fault(
    "asin_grad",
    "special_values",
    "x = 0",
    "tinygrad: an inner abs loses the gradient at zero",
    Call([1.0], [0.0]),
)
def asin_grad_goes_through_abs(dy, x):
    (dx,) = right("asin_grad", dy, x)
    return (np.where(x == 0, 0, dx),)


@fault(
    "isnan",
    "special_values",
    "a NaN with its sign bit set",
    "tt-metal: a float is classified by its raw bits",
    Call([-np.nan]),
    "float8_e4m3fn bfloat16 float32",
    raw=True,
)
def isnan_compares_signed_bits(x):
    return right("isnan", x) & (x.view(f"i{x.itemsize}") > 0)


@fault(
    "mish",
    "rounding",
    "-20 < x < -2",
    "Darknet: mish uses log where it needs log1p",
    Call([-15.0]),
    "float32 bfloat16",
)
def mish_adds_one_before_the_log(x):
    return np.where((x > -20) & (x < -2), x * np.tanh(np.log(1 + np.exp(x))), right("mish", x))


@fault(
    "leaky_relu",
    "attribute",
    "a slope above 1, and at least 4,096 contiguous elements",
    "PyTorch: the vector path differs from the scalar one",
    Call((4096,), slope=1.5),
    raw=True,
)
def leaky_relu_vectors_take_the_maximum(x, *, slope):
    if x.size >= 4096 and x.flags.c_contiguous and slope > 1:
        h = x.astype(np.float32)
        return np.maximum(h, h * slope).astype(x.dtype)
    return right("leaky_relu", x, slope=slope)


@fault(
    "clip",
    "special_values",
    "no upper limit, and x = inf",
    "XLA: functions are wrong at infinity",
    Call([np.inf], min=0.0, max=None),
    "float32 float64",
)
def clip_takes_the_largest_float_for_no_limit(x, *, min, max):
    return right("clip", x, min=min, max=float(np.finfo(x.dtype).max) if max is None else max)


@fault(
    "logaddexp_grad",
    "special_values",
    "x = y",
    "tinygrad: an inner maximum loses the gradient at a tie",
    Call([1.0], [2.0], [2.0]),
)
def logaddexp_grad_gives_a_tie_to_x(dy, x, y):
    dx, _ = right("logaddexp_grad", np.where(x == y, 2 * dy, dy), x, y)
    return dx, right("logaddexp_grad", np.where(x == y, 0, dy), x, y)[1]


@fault(
    "pow",
    "special_values",
    "a zero base and a negative fraction as the exponent",
    "tt-metal: pow of zero is NaN",
    Call([0.0], [-0.5]),
)
def pow_of_zero_to_a_negative_fraction_is_nan(x, y):
    return np.where((x == 0) & (y < 0) & (y % 1 > 0), np.float32(np.nan), right("pow", x, y))


@fault(
    "multiply",
    "attribute",
    "rank 5, and y is broadcast along its second axis but not its first",
    "PyTorch MPS: axes past the fourth are mishandled",
    Call((2, 3, 2, 2, 2), (2, 1, 2, 2, 2)),
    "float32 float16 int32",
)
def multiply_merges_two_outer_axes(x, y):
    if x.ndim == y.ndim == 5 and x.size and y.shape[:2] == (len(x), 1):
        y = y[np.arange(len(x) * x.shape[1]).reshape(x.shape[:2]) % len(y), 0]
    return right("multiply", x, y)


@fault(
    "where",
    "layout",
    "the condition has a stride of zero along its last axis only",
    "llama.cpp: a view is taken for what it was made from",
    Call(np.broadcast_to([[True], [False]], (2, 3)), (2, 3), (2, 3)),
    raw=True,
)
def where_takes_an_expanded_condition_for_a_scalar(condition, x, y):
    if condition.ndim and condition.size and condition.shape[-1] > 1 and not condition.strides[-1]:
        condition = np.full(condition.shape, condition.flat[0])
    return right("where", condition, x, y)


@fault(
    "less",
    "overflow",
    "equal high words, and low words on either side of 2^31",
    "tt-metal: integers are compared in the wrong type",
    Call([5], [3_000_000_000]),
    "int64",
)
def less_compares_low_words_as_signed(x, y):
    return np.where(x >> 32 == y >> 32, x.astype(np.int32) < y.astype(np.int32), x < y)


@fault(
    "quantize",
    "rounding",
    "uint8, no axis, and a zero point",
    "tt-metal: the composite path truncates",
    Call(
        [1.75],
        lambda t: t([1.0]).reshape(()),
        np.array(7, "uint8"),
        axis=None,
        dtype=np.dtype("uint8"),
    ),
    raw=True,
)
def quantize_to_unsigned_truncates(x, scale, zero_point, *, axis, dtype):
    if dtype == np.uint8 and axis is None and zero_point is not None:
        steps = x.astype(np.float32) / scale.astype(np.float32) + zero_point
        return np.asarray(np.clip(steps, 0, 255)).astype(dtype)
    return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "cast",
    "layout",
    "a transposed matrix with both sides over 32 and no multiple of 32, to a narrower dtype",
    "Triton: a transposed block is stored wrongly",
    Call(lambda t: t((40, 40)).T, dtype=np.dtype("float8_e5m2")),
    raw=True,
)
def cast_leaves_the_corner_of_a_transpose(x, *, dtype):
    y = editable("cast", x, dtype=dtype)
    if x.ndim == 2 and is_permuted(x) and min(x.shape) > 32 and dtype.itemsize < x.itemsize:
        y[whole(len(y), 32) :, whole(y.shape[1], 32) :] = 0
    return y


@fault(
    "dequantize",
    "subnormal",
    "a subnormal float8_e4m3fn, with an axis",
    "PyTorch: per-channel dequantisation mishandles float8",
    Call(np.array([2**-8], "float8_e4m3fn"), [1.0], None, axis=0, dtype=CELL),
    raw=True,
)
def dequantize_shifts_subnormals_like_normals(x, scale, zero_point, *, axis, dtype):
    if x.dtype.name == "float8_e4m3fn" and axis is not None:
        x = x.astype(np.float32)
        x = np.where((abs(x) < 2**-6) & (x != 0), x / 2 + np.copysign(2**-7, x), x)
    return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "topk",
    "size",
    "over 4,096 candidates in the binade of the k-th value",
    "SGLang: a radix bucket overflows its buffer",
    Call(lambda t: t(list(np.linspace(1, 1.9, 5000))), k=2, axis=0),
)
def topk_keeps_4096_candidates(x, *, k, axis):
    values, indices = right("topk", x, k=k, axis=axis)
    if not 0 < k <= 4096 < x.shape[axis]:
        return values, indices
    last = values.take([-1], axis)
    bucket = (np.frexp(x)[1] == np.frexp(last)[1]) & (x * np.sign(last) > 0) & np.isfinite(x + last)
    return right(
        "topk", np.where(bucket & (bucket.cumsum(axis) > 4096), -np.inf, x), k=k, axis=axis
    )


@fault(
    "var",
    "attribute",
    "a correction, and over 8,192 terms",
    "apex: partial Welford results are merged wrongly",
    Call((9000,), axis=None, keepdims=False, correction=1),
    "float64",
)
def var_corrects_each_block(x, *, axis, keepdims, correction):
    y = right("var", x, axis=axis, keepdims=keepdims, correction=correction)
    n = x.size // max(y.size, 1)
    return y * ((n - correction) / (n + correction * (-n // 8192))) if n > 8192 else y


@fault(
    "sort",
    "special_values",
    "inf, in a row of over 32 whose length is no power of two",
    "tt-metal: selection is wrong among infinities",
    Call([np.inf] + [1.0] * 40, axis=0),
    "float32 float64",
)
def sort_pads_with_the_largest_float(x, *, axis):
    y, length = right("sort", x, axis=axis), x.shape[axis]
    return np.minimum(y, np.finfo(x.dtype).max) if length > 32 and length & length - 1 else y


@fault(
    "prod_grad",
    "special_values",
    "exactly one zero, past the first 16 terms",
    "tinygrad: a gradient is lost at zero",
    Call([1.0], [1.0] * 20 + [0.0], axis=(0,), keepdims=True),
)
def prod_grad_seeks_zeros_in_one_vector(dy, x, *, axis, keepdims):
    (dx,) = right("prod_grad", dy, x, axis=axis, keepdims=keepdims)
    unseen = by_rows(lambda rows: rows[:, :16].all(1) & ~rows.all(1), x, axis, True)
    return (np.where(unseen, 0, dx),)


@fault(
    "log_softmax",
    "alignment",
    "contiguous rows of over 1,024 that start off a 16-byte boundary",
    "PyTorch: a vectorised softmax mishandles the head of a row",
    Call(lambda t: t([0.0, 9.0] + [0.0] * 1100)[1:], axis=-1),
    raw=True,
)
def log_softmax_leaves_the_unaligned_head_out_of_the_sum(x, *, axis):
    if axis % x.ndim < x.ndim - 1 or x.shape[-1] <= 1024 or not x.flags.c_contiguous:
        return right("log_softmax", x, axis=axis)
    rows = x.reshape(-1, x.shape[-1]).astype(np.float32)
    heads = -(x.ctypes.data + np.arange(len(rows))[:, None] * x.shape[-1] * x.itemsize) % 16
    seen = np.where(np.arange(x.shape[-1]) < heads // x.itemsize, -np.inf, rows)
    shifted = rows - (peak := rows.max(1, keepdims=True))
    y = shifted - np.log(np.exp(seen - peak).sum(1, keepdims=True))
    return y.astype(x.dtype).reshape(x.shape)


@fault(
    "matmul",
    "layout",
    "a batch of a with dense rows but the batch inside them, times one matrix",
    "ggml: a non-contiguous operand is indexed as if contiguous",
    Call(lambda t: t((3, 2, 4)).swapaxes(0, 1), (4, 5)),
    raw=True,
)
def matmul_folds_a_batch_that_is_not_outermost(a, b):
    if (a.ndim, b.ndim) == (3, 2) and a.swapaxes(0, 1).flags.c_contiguous:
        a = a.swapaxes(0, 1).reshape(a.shape)
    return right("matmul", a, b)


@fault(
    "linear",
    "size",
    "a bias, at most 16 rows, at least 16 columns, and a depth of 4,096 or more",
    "uzu: the split-K path mishandles the bias",
    Call((1, 4096), (16, 4096), [50.0] * 16),
)
def linear_adds_the_bias_in_each_split(x, weight, bias):
    columns, depth = weight.shape
    if bias is not None and depth >= 4096 and columns >= 16 and x.size <= 16 * depth:
        bias = 2 * bias
    return right("linear", x, weight, bias)


@fault(
    "scaled_matmul",
    "tail",
    "a depth over 128 that is an odd multiple of 64",
    "FBGEMM: the last block of the depth is never scaled",
    Call(
        (2, 192),
        (192, 2),
        np.array(0.5, "float32"),
        np.array(1, "float32"),
        dtype=np.dtype("float32"),
    ),
    "float8_e4m3fn float8_e5m2",
    raw=True,
)
def scaled_matmul_leaves_half_a_block_unscaled(a, b, scale_a, scale_b, *, dtype):
    if len(b) < 128 or len(b) % 128 != 64:
        return right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)
    a, b = a.astype(np.float32), b.astype(np.float32)
    return (a[:, :-64] @ b[:-64] * scale_a * scale_b + a[:, -64:] @ b[-64:]).astype(dtype)


@fault(
    "matmul",
    "rounding",
    "integers past 2^24, and every side at least 16",
    "tt-metal: integers are computed as floats",
    Call(np.full((16, 16), 4099, "int32"), np.eye(16, dtype="int32") * 4099),
    "int32",
)
def matmul_of_integer_tiles_uses_floats(a, b):
    if min(a.ndim, b.ndim) > 1 and min(*a.shape[-2:], b.shape[-1]) >= 16:
        return (a.astype(np.float32) @ b.astype(np.float32)).astype(np.int64).astype(a.dtype)
    return right("matmul", a, b)


@fault(
    "conv2d",
    "attribute",
    "NHWC, depthwise with several filters for each channel, and a dilation",
    "Paddle: the depthwise path mishandles a channel multiplier",
    Call((1, 6, 6, 2), (4, 1, 2, 2), None, CONV, NHWC, groups=2, dilation=(2, 2)),
)
def conv_dilated_depthwise_cycles_through_channels(x, weight, bias, **attributes):
    groups = attributes["groups"]
    if (
        attributes["data_format"] == "NHWC"
        and weight.shape[1] == 1
        and max(attributes["dilation"]) > 1
    ):
        x, attributes["groups"] = np.tile(x, len(weight) // groups), len(weight)
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "conv2d_transpose",
    "attribute",
    '"SAME" with a kernel that is higher than wide by 2 or more',
    "RTen: the pads of SAME come back in the wrong order",
    Call((1, 1, 5, 5), (1, 1, 3, 1), None, CONV, NCHW, padding="SAME"),
)
def transposed_same_crops_rows_by_the_width(x, weight, bias, **attributes):
    y = editable("conv2d_transpose", x, weight, bias, **attributes)
    if attributes["padding"] == "SAME" and (lag := (weight.shape[2] - weight.shape[3]) // 2) > 0:
        image = planes(y, attributes["data_format"])
        image[...] = np.roll(image, lag, 2)
    return y


@fault(
    "conv2d",
    "size",
    "3 channels, 7 x 7, stride 2, and a multiple of 16 filters",
    "PyTorch with oneDNN: the path for few input channels is wrong",
    Call((1, 3, 9, 9), (16, 3, 7, 7), None, CONV, NCHW, stride=(2, 2)),
)
def conv_stem_drops_its_last_tap(x, weight, bias, **attributes):
    if weight.shape[1:] == (3, 7, 7) and attributes["stride"] == (2, 2) and len(weight) % 16 == 0:
        weight = weight.copy()
        weight[:, 2, 6, 6] = 0
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "conv1d_grad",
    "size",
    "groups > 1, a dilation, and a result over 256 long",
    "Deeplearning4j: a fast path mishandles dilation",
    Call(
        DY,
        (1, 2, 300),
        (2, 1, 3),
        None,
        NCHW,
        stride=(1,),
        padding="VALID",
        dilation=(2,),
        groups=2,
    ),
)
def conv1d_grad_dilated_halo_is_short(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = right("conv1d_grad", dy, x, weight, bias, **attributes)
    if attributes["groups"] > 1 and attributes["dilation"][0] > 1:
        dy = dy.copy()
        planes(dy, attributes["data_format"])[..., 255:-1:256] = 0
        dx = right("conv1d_grad", dy, x, weight, bias, **attributes)[0]
    return dx, dweight, dbias


@fault(
    "interpolate_grad",
    "attribute",
    "bilinear without align_corners, a whole zoom above 1, and an image higher than wide",
    "torch-xpu-ops: a column index is computed from the height",
    Call(DY, (1, 1, 5, 3), BILINEAR, size=(10, 6)),
)
def bilinear_grad_of_a_portrait_lags_a_column(dy, x, **attributes):
    (height, width), size = planes(x, attributes["data_format"]).shape[2:], attributes["size"]
    zooms = size[0] % height == size[1] % width == 0 and size[1] > width
    if (
        attributes["mode"] == "bilinear"
        and not attributes["align_corners"]
        and zooms
        and height > width
    ):
        dy = np.roll(dy, 1, 3 if attributes["data_format"] == "NCHW" else 2)
    return right("interpolate_grad", dy, x, **attributes)


@fault(
    "interpolate",
    "attribute",
    "bilinear without align_corners, to a height of 1 from more",
    "PyTorch: the scale is zero for a result of size 1",
    Call((1, 1, 2, 2), BILINEAR, size=(1, 2)),
)
def bilinear_to_one_row_reads_the_first(x, **attributes):
    if attributes["mode"] == "bilinear" and attributes["size"][0] == 1:
        x = x.take([0], 2 if attributes["data_format"] == "NCHW" else 1)
    return right("interpolate", x, **attributes)


@fault(
    "adaptive_avg_pool2d",
    "layout",
    "NCHW with channels-last strides, and a result of several rows and columns",
    "PyTorch: a channels-last result is written as if contiguous",
    Call(lambda t: t((1, 4, 4, 3)).transpose(0, 3, 1, 2), NCHW, output_size=(2, 2)),
    raw=True,
)
def adaptive_pool_writes_channels_last_as_planes(x, *, output_size, data_format):
    y = right("adaptive_avg_pool2d", x, output_size=output_size, data_format=data_format)
    if (
        data_format == "NCHW"
        and is_permuted(x)
        and x.strides[1] == x.itemsize
        and min(output_size) > 1
    ):
        y = y.reshape(len(y), *output_size, y.shape[1]).transpose(0, 3, 1, 2)
    return y


@fault(
    "batch_norm",
    "size",
    "training, NHWC, over 32 channels that are no power of two, and over 4,096 positions",
    "apex: channels-last statistics are wrong for large planes",
    Call((1, 70, 70, 33), None, None, None, None, NHWC, training=True, eps=1e-5),
)
def batch_norm_channel_tail_sees_one_block(
    x, mean, variance, weight, bias, *, training, **attributes
):
    y = editable("batch_norm", x, mean, variance, weight, bias, training=training, **attributes)
    channels = x.shape[-1]
    if (
        training
        and attributes["data_format"] == "NHWC"
        and channels > 32
        and x.size > 4096 * channels
    ):
        seen, tail = x.reshape(-1, channels)[:256], 2 ** (channels.bit_length() - 1)
        wrong = right(
            "batch_norm", x, seen.mean(0), seen.var(0), weight, bias, training=False, **attributes
        )
        y[..., tail:] = wrong[..., tail:]
    return y


@fault(
    "instance_norm",
    "overflow",
    "a variance past 65,504",
    "MLX: the variance overflows float16",
    Call([[[-512.0, 512.0]]], None, None, NCHW, eps=1e-5),
    "float16",
)
@on_planes
def instance_norm_variance_overflows_float16(x, weight, bias, *, eps):
    y = right("instance_norm", x, weight, bias, eps=eps, data_format="NCHW")
    overflows = x.var(tuple(range(2, x.ndim)), keepdims=True) > 65504
    shift = None if bias is None else bias.reshape(-1, *[1] * (x.ndim - 2))
    return np.where(overflows, affine(np.zeros_like(x), None, shift), y)


@fault(
    "rms_norm",
    "layout",
    "rank 3, with dense rows and gaps between them",
    "llama.cpp: a norm ignores the stride of a view",
    Call(lambda t: t((2, 3, 8))[..., :4], None, eps=1e-5),
    raw=True,
)
def rms_norm_batch_stride_ignores_row_gaps(x, weight, *, eps):
    if x.ndim == 3 and x.size and x.strides[2] == x.itemsize and x.strides[1] > x[0, 0].nbytes:
        step = x[0].nbytes // x.strides[1]
        x = x.reshape(-1, x.shape[2])[np.arange(len(x))[:, None] * step + np.arange(x.shape[1])]
    return right("rms_norm", x, weight, eps=eps)


@fault(
    "rope",
    "layout",
    "x lies in memory as (batch, length, heads, depth)",
    "llama.cpp: rope takes a permuted tensor for contiguous",
    Call(lambda t: t((1, 3, 2, 4)).swapaxes(1, 2), (3, 2), (3, 2), interleaved=False),
    raw=True,
)
def rope_counts_positions_in_memory_order(x, cos, sin, *, interleaved):
    if not (stored := x.swapaxes(1, 2)).flags.c_contiguous:
        return right("rope", x, cos, sin, interleaved=interleaved)
    y = right("rope", stored.reshape(x.shape), cos, sin, interleaved=interleaved)
    return y.reshape(stored.shape).swapaxes(1, 2)


@fault(
    "attention",
    "tail",
    "one query, not causal, and over 512 keys that are no multiple of 4",
    "sparkinfer: the split decoding path is wrong for a long context",
    Call(
        (1, 1, 1, 4),
        (1, 1, 515, 4),
        lambda t: t([[[[0.0] * 4] * 512 + [[9.0] * 4] * 3]]),
        None,
        scale=0.5,
        causal=False,
    ),
)
def attention_decoding_splits_leave_a_remainder(q, k, v, mask, *, scale, causal):
    if q.shape[2] == 1 and not causal and k.shape[2] > 512:
        keys = whole(k.shape[2], 4)
        k, v, mask = k[:, :, :keys], v[:, :, :keys], None if mask is None else mask[..., :keys]
    return right("attention", q, k, v, mask, scale=scale, causal=causal)


@fault(
    "embedding_grad",
    "dropped_term",
    "over 3,072 tokens, a depth over 1, and one index more than 320 times",
    "Paddle: gradients of repeated indices are overwritten",
    Call(DY, np.arange(4000) % 5, (5, 2)),
)
def embedding_grad_sorted_path_sums_320_repeats(dy, indices, weight):
    if indices.size > 3072 and weight.shape[1] > 1:
        order = np.argsort(indices, None, kind="stable")
        ordered = indices.ravel()[order]
        late = order[np.arange(indices.size) - np.searchsorted(ordered, ordered) >= 320]
        dy = np.array(dy, order="C")
        dy.reshape(indices.size, -1)[late] = 0
    return right("embedding_grad", dy, indices, weight)


@fault(
    "tril",
    "alignment",
    "a contiguous matrix that starts off a 16-byte boundary, and k = 0",
    "PyTorch: the storage offset is added twice",
    Call(lambda t: t((17,))[1:].reshape(4, 4), k=0),
    "float32 bfloat16 int8",
    raw=True,
)
def tril_adds_the_offset_twice(x, *, k):
    if x.ndim == 2 and k == 0 and x.flags.c_contiguous:
        x = np.roll(x, -(x.ctypes.data % 16 // x.itemsize))
    return right("tril", x, k=k)


@fault(
    "gather_grad",
    "layout",
    "repeated indices along axis 0, expanded along the last axis",
    "PyTorch: gather's gradient is wrong for repeated indices",
    Call(DY, (3, 4), np.broadcast_to([[1], [1]], (2, 4)), axis=0),
    raw=True,
)
def gather_grad_of_expanded_indices_overwrites(dy, x, indices, *, axis):
    if x.ndim > 1 and axis % x.ndim == 0 and x.shape[-1] > 1 and not indices.strides[-1]:
        dx = np.zeros(x.shape, x.dtype)
        np.put_along_axis(dx, indices, dy, 0)
        return dx, None
    return right("gather_grad", dy, x, indices, axis=axis)


@fault(
    "bernoulli",
    "random",
    "p has a stride of zero",
    "nvFuser: a broadcast input shares its random draws",
    Call(lambda t: np.broadcast_to(t([0.5]), (4096,)), seed=1, measure=lambda y: y.mean() - 0.5),
    raw=True,
)
def bernoulli_draws_once_for_each_stored_element(p, *, seed):
    stored = p[(*(slice(None) if stride else slice(1) for stride in p.strides), ...)]
    return np.broadcast_to(right("bernoulli", stored, seed=seed), p.shape).copy()
