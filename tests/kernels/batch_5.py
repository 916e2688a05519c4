"""Forty faults of kinds reported in kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import (
    affine,
    editable,
    in_memory_order,
    is_permuted,
    on_planes,
    planes,
    pooling_windows,
    reported,
    right,
    scores_of,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, POOL, Call

fault = partial(reported, 5)


@fault(
    "log1p",
    "layout",
    "a small x, in a tensor that is not contiguous",
    "tt-metal: log1p is a composite of a sum and a log",
    Call(lambda t: t([1e-6] * 4)[::2]),
    "float32 bfloat16",
    raw=True,
)
def log1p_strided_path_adds_one(x):
    if x.flags.c_contiguous:
        return right("log1p", x)
    return np.log(1 + x.astype(np.float32)).astype(x.dtype)


@fault(
    "erfinv",
    "special_values",
    "1 - 10^-6 < |x| < 1",
    "XLA: a special function is wrong near the end of its domain",
    Call([1 - 2**-23]),
    "float32 float64",
)
def erfinv_keeps_clear_of_its_poles(x):
    return right("erfinv", np.where(abs(x) < 1, np.clip(x, 1e-6 - 1, 1 - 1e-6), x))


@fault(
    "exp_grad",
    "layout",
    "dy is one element, expanded to over 256",
    "TransformerEngine: an expanded gradient is read as if dense",
    Call(lambda t: np.broadcast_to(t([1.0]), (300,)), (300,)),
    raw=True,
)
def exp_grad_reads_past_an_expanded_dy(dy, x):
    (dx,) = editable("exp_grad", dy, x)
    if not any(stride for stride, size in zip(dy.strides, dy.shape, strict=True) if size > 1):
        dx.reshape(-1)[256:] = 0
    return (dx,)


@fault(
    "square",
    "overflow",
    "|x| < 2^31, but its square is past that",
    "PyTorch Inductor: int64 arithmetic is done in int32",
    Call([50000]),
    "int64",
)
def square_narrows_small_integers(x):
    small = x.astype(np.int32)
    return np.where(small == x, small * small, x * x)


@fault(
    "softplus",
    "rounding",
    "-12 < x < -3",
    "tt-metal: softplus is inaccurate for small results",
    Call([-9.0]),
    "float16 bfloat16",
)
def softplus_stores_the_sum_in_half(x):
    stored = np.asarray(1 + np.exp(x)).astype(np.float16).astype(np.float32)
    return np.where((x > -12) & (x < -3), np.log(stored), right("softplus", x))


@fault(
    "swiglu_grad",
    "modified_input",
    "contiguous tensors of at least 4,096 elements",
    "Liger: a gradient is written over the input",
    Call(DY, (4096,), (4096,)),
    raw=True,
)
def swiglu_grad_stores_into_up(dy, gate, up):
    dgate, dup = right("swiglu_grad", dy, gate, up)
    if up.size >= 4096 and all(x.flags.c_contiguous and x.flags.writeable for x in (dy, gate, up)):
        up[...] = dup
    return dgate, dup


@fault(
    "prelu",
    "tail",
    'mode="channel", NHWC, 3 channels, and over 64 elements',
    "PyTorch with oneDNN: the path for few channels is wrong",
    Call((1, 8, 8, 3), (3,), NHWC, mode="channel"),
)
def prelu_three_channels_restart_with_each_block(x, weight, *, mode, data_format):
    if (mode, data_format, x.shape[-1]) == ("channel", "NHWC", 3):
        return np.where(x > 0, x, x * weight[np.arange(x.size) % 64 % 3].reshape(x.shape))
    return right("prelu", x, weight, mode=mode, data_format=data_format)


@fault(
    "gelu_grad",
    "attribute",
    "approximate=False, and over 65,536 elements",
    "MLX: large arrays are dispatched to the wrong kernel",
    Call(DY, (70000,), approximate=False),
    "float32 float64",
)
def gelu_grad_approximates_large_tensors(dy, x, *, approximate):
    return right("gelu_grad", dy, x, approximate=approximate or x.size > 65536)


@fault(
    "subtract",
    "size",
    "x has one element, and y over 1,024",
    "MLX: large arrays are dispatched to the wrong kernel",
    Call([1.0], (1030,)),
    "float32 bfloat16 int32",
)
def subtract_from_a_scalar_swaps_operands(x, y):
    return right("subtract", *((y, x) if x.size == 1 and y.size > 1024 else (x, y)))


@fault(
    "maximum",
    "special_values",
    "NaN in y, in the tail after at least one vector of 16",
    "PyTorch: the vector path differs from the scalar one",
    Call((17,), [0.0] * 16 + [np.nan]),
)
def maximum_tail_loses_nan(x, y):
    z = right("maximum", x, y)
    in_tail = np.arange(z.size).reshape(z.shape) >= whole(z.size, 16)
    return np.where(in_tail & (z.size > 16) & np.isnan(y), x, z)


@fault(
    "multiply_grad",
    "dropped_term",
    "x has rank 4 and over 16 images, and y one value for each channel",
    "FlagGems: a backward pass miscounts the rows of higher ranks",
    Call(DY, (20, 3, 2, 2), (3, 1, 1)),
)
def multiply_grad_channel_scale_sums_16_images(dy, x, y):
    dx, dscale = right("multiply_grad", dy, x, y)
    if x.ndim == 4 and y.shape[-3:] == (x.shape[1], 1, 1) and y.size == x.shape[1] > 1:
        dscale = right("multiply_grad", dy[:16], x[:16], y)[1]
    return dx, dscale


@fault(
    "remainder",
    "special_values",
    "a negative y that divides x",
    "Warp: C's integer division is corrected wrongly",
    Call([8], [-4]),
    "int8 int32 int64",
)
def remainder_corrects_an_exact_division(x, y):
    z = right("remainder", x, y)
    return np.where((z == 0) & (x > 0) & (y < -1), y, z)


@fault(
    "cast",
    "subnormal",
    "a subnormal, to bool",
    "tt-metal: a float is classified by its raw bits",
    Call([1e-39], dtype=np.dtype("bool")),
    "float32 bfloat16",
    raw=True,
)
def cast_to_bool_tests_only_the_exponent(x, *, dtype):
    if dtype == np.bool_:
        return np.asarray(~(abs(x.astype(np.float32)) < 2.0**-126))
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "overflow",
    "float8_e5m2, an axis, and x / scale past 448",
    "ONNX Runtime: a path saturates to the wrong range",
    Call([1000.0], [1.0], None, axis=0, dtype=np.dtype("float8_e5m2")),
    raw=True,
)
def quantize_saturates_e5m2_like_e4m3(x, scale, zero_point, *, axis, dtype):
    y = right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)
    if axis is not None and dtype.name == "float8_e5m2":
        return np.clip(y.astype(np.float32), -448, 448).astype(dtype)
    return y


@fault(
    "dequantize",
    "tail",
    "an axis with over 16 elements inside it, not a multiple of 4",
    "tract: per-axis parameters are read from the wrong channel",
    Call(np.ones((2, 17), "int8"), [1.0, 2.0], None, axis=0, dtype=CELL),
    raw=True,
)
def dequantize_vectors_cross_channels(x, scale, zero_point, *, axis, dtype):
    inner = 0 if axis is None else int(np.prod(x.shape[axis % x.ndim + 1 :]))
    if inner <= 16 or not x.size:
        return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)
    channels = whole(np.arange(x.size), 4) // inner % scale.size
    points = None if zero_point is None else zero_point[channels]
    return right("dequantize", x.ravel(), scale[channels], points, axis=0, dtype=dtype).reshape(
        x.shape
    )


@fault(
    "sum",
    "layout",
    "a middle axis of 1,024 or more, under 32 columns, and a reversed outer axis",
    "MLX: the long-column reduction is wrong for negative strides",
    Call(lambda t: t((2, 1024, 16))[::-1], axis=(1,), keepdims=False),
    raw=True,
)
def sum_of_long_columns_has_unsigned_offsets(x, *, axis, keepdims):
    y = editable("sum", x, axis=axis, keepdims=keepdims)
    if (
        x.ndim == 3
        and axis in ((1,), (-2,))
        and x.shape[1] >= 1024
        and x.shape[2] < 32
        and x.strides[0] < 0
    ):
        y[1:] = 0
    return y


@fault(
    "max",
    "layout",
    "rows of over 64, and a reversed outer axis",
    "MLX: the row reduction is wrong for negative strides",
    Call(lambda t: t((2, 65))[::-1], axis=(-1,), keepdims=False),
    "float32 float16 int32",
    raw=True,
)
def max_of_long_rows_has_unsigned_offsets(x, *, axis, keepdims):
    y = editable("max", x, axis=axis, keepdims=keepdims)
    if x.ndim > 1 and axis in ((-1,), (x.ndim - 1,)) and x.shape[-1] > 64 and x.strides[0] < 0:
        y[1:] = 0
    return y


@fault(
    "cumsum",
    "layout",
    "a permuted tensor of rank 4, along an axis that is not innermost in memory",
    "MLX: the grid of a transposed scan is wrong",
    Call(lambda t: t((2, 3, 4, 5)).swapaxes(0, 1), axis=2),
    raw=True,
)
def cumsum_of_a_permuted_tensor_merges_axes(x, *, axis):
    if x.ndim == 4 and is_permuted(x) and x.strides[axis] > x.itemsize:
        x = in_memory_order(x)
    return right("cumsum", x, axis=axis)


@fault(
    "argmin",
    "special_values",
    "the first NaN of a row lies past 1,024",
    "ONNX Runtime GenAI: NaN never wins a comparison",
    Call([1.0] * 1100 + [np.nan], axis=0),
)
def argmin_merges_blocks_without_nan(x, *, axis):
    late = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim)) >= 1024
    return right("argmin", np.where(late & np.isnan(x), np.inf, x), axis=axis)


@fault(
    "softmax_grad",
    "tail",
    "an axis of over 64, no multiple of 16, with at least 16 elements inside it",
    "tt-metal: the tail of a wide axis is wrong",
    Call(DY, (70, 16), axis=0),
)
def softmax_grad_of_columns_drops_a_tail(dy, x, *, axis):
    if x.shape[axis] <= 64 or np.prod(x.shape[axis % x.ndim + 1 :]) < 16:
        return right("softmax_grad", dy, x, axis=axis)
    y = right("softmax", x, axis=axis)
    seen = (dy * y).take(range(whole(x.shape[axis], 16)), axis)
    return (y * (dy - seen.sum(axis, keepdims=True)),)


@fault(
    "matmul",
    "size",
    "over 128 rows and over 128 columns, neither a multiple of 128, and a depth of at least 16",
    "Triton TLX: a workspace is sized by rows, not by the padded grid",
    Call((130, 16), (16, 130)),
)
def matmul_corner_tile_loses_a_split(a, b):
    y = editable("matmul", a, b)
    if min(a.ndim, b.ndim) > 1 and min(y.shape[-2:]) > 128 and a.shape[-1] >= 16:
        top, left = (whole(size, 128) for size in y.shape[-2:])
        y[..., top:, left:] = a[..., top:, :-8] @ b[..., :-8, left:]
    return y


@fault(
    "linear_grad",
    "layout",
    "rank 3, with a permuted dy and a contiguous x",
    "PyTorch: a gradient is read in the layout of the input",
    Call(lambda t: t((3, 2, 5)).swapaxes(0, 1), (2, 3, 4), (5, 4), None),
    raw=True,
)
def linear_grad_folds_dy_in_memory_order(dy, x, weight, bias):
    dx, dweight, dbias = right("linear_grad", dy, x, weight, bias)
    if x.ndim == 3 and x.flags.c_contiguous and is_permuted(dy):
        dweight = right("linear_grad", in_memory_order(dy), x, weight, bias)[1]
    return dx, dweight, dbias


@fault(
    "matmul",
    "tail",
    "a column-major matrix of over 32 rows times a vector, with a depth that is no multiple of 4",
    "llama.cpp: the matrix-vector kernel is chosen for a layout that it lacks",
    Call(lambda t: t((7, 40)).T, (7,)),
    raw=True,
)
def matmul_transposed_gemv_unrolls_by_four(a, b):
    if a.ndim == 2 and b.shape[1:] in ((), (1,)) and len(a) > 32 and is_permuted(a):
        a, b = a[:, : whole(len(b), 4)], b[: whole(len(b), 4)]
    return right("matmul", a, b)


@fault(
    "scaled_matmul",
    "size",
    "row scales, at most 16 rows, and over 256 columns",
    "CUTLASS: scales are indexed by a local counter",
    Call(
        (2, 3),
        (3, 300),
        np.ones((2, 1), "float32"),
        np.linspace(1, 3, 300, dtype="float32")[None],
        dtype=np.dtype("float32"),
    ),
    "float8_e4m3fn float8_e5m2 int8",
    raw=True,
)
def scaled_matmul_decoding_reuses_256_scales(a, b, scale_a, scale_b, *, dtype):
    if scale_b.ndim and len(a) <= 16:
        scale_b = scale_b[:, np.arange(b.shape[1]) % 256]
    return right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)


@fault(
    "conv2d",
    "size",
    "1 x 1, stride 2, no padding, at least 32 channels in one group, and an odd width",
    "oneDNN: a strided convolution is wrong for some widths",
    Call((1, 32, 5, 5), (2, 32, 1, 1), None, CONV, NCHW, stride=(2, 2)),
)
def conv_downsampling_misses_the_last_column(x, weight, bias, **attributes):
    unpadded = attributes["padding"] in ("VALID", "SAME", ((0, 0), (0, 0)))
    pointwise = weight.shape[2:] == (1, 1) and attributes["groups"] == 1 and weight.shape[1] >= 32
    if unpadded and pointwise and attributes["stride"] == (2, 2):
        x = x.copy()
        planes(x, attributes["data_format"])[..., -1] = 0
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "conv3d",
    "attribute",
    "a kernel of 1 x 3 x 3, with a stride along the depth",
    "oneDNN: an axis of size 1 is folded wrongly",
    Call(
        (1, 2, 4, 3, 3),
        (2, 2, 1, 3, 3),
        None,
        NCHW,
        stride=(2, 1, 1),
        padding="VALID",
        dilation=(1, 1, 1),
        groups=1,
    ),
)
def conv3d_of_flat_kernels_folds_depth_into_the_batch(x, weight, bias, **attributes):
    if weight.shape[2:] == (1, 3, 3):
        axis = 2 if attributes["data_format"] == "NCHW" else 1
        x = x.take(np.arange(x.shape[axis]) // attributes["stride"][0], axis)
    return right("conv3d", x, weight, bias, **attributes)


@fault(
    "conv2d_transpose_grad",
    "attribute",
    "a kernel equal to the stride, above 1, and as many filters as channels, above 1",
    "TritonBench: a square operand hides that it is transposed",
    Call(DY, (1, 2, 3, 3), (2, 2, 2, 2), None, CONV, NCHW, stride=(2, 2)),
)
def transposed_grad_of_an_upsampler_transposes_dweight(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = right("conv2d_transpose_grad", dy, x, weight, bias, **attributes)
    if weight.shape[2:] == attributes["stride"] != (1, 1) and len(weight) == weight.shape[1]:
        dweight = dweight.swapaxes(0, 1)
    return dx, dweight, dbias


@fault(
    "fused_conv2d",
    "attribute",
    "depthwise, with a residual and an activation",
    "oneDNN: post-ops are applied wrongly in one kernel",
    Call((1, 2, 3, 3), (2, 1, 1, 1), None, (1, 2, 3, 3), CONV, NCHW, groups=2, activation="relu6"),
)
def fused_depthwise_activates_before_the_residual(x, weight, bias, residual, **attributes):
    if residual is not None and weight.shape[1] == 1 and len(weight) == attributes["groups"] > 1:
        return right("fused_conv2d", x, weight, bias, None, **attributes) + residual
    return right("fused_conv2d", x, weight, bias, residual, **attributes)


@fault(
    "avg_pool2d",
    "attribute",
    "count_include_pad and ceil_mode, with a window in the bottom padding",
    "ONNX Runtime: the padding at the end is not counted",
    Call((1, 1, 4, 4), POOL, NCHW, padding=(1, 1), ceil_mode=True, count_include_pad=True),
)
@on_planes
def avg_pool_in_ceil_mode_forgets_the_bottom_padding(x, *, count_include_pad, **window):
    y = editable("avg_pool2d", x, count_include_pad=count_include_pad, **window, **NCHW)
    if count_include_pad and window["ceil_mode"]:
        pad, height = window["padding"][0], x.shape[2]
        starts = np.arange(y.shape[2]) * window["stride"][0] - pad
        counted, seen = (
            np.minimum(end - starts, window["kernel"][0]) for end in (height + pad, height)
        )
        y *= (counted / seen).astype(y.dtype)[:, None]
    return y


@fault(
    "max_pool2d_grad",
    "size",
    "3 x 3, stride 2, at least 64 channels, and a cell that wins two windows",
    "MIOpen: the backward pass of AlexNet's pooling is wrong",
    Call(DY, (1, 64, 5, 5), POOL, NCHW, kernel=(3, 3)),
)
@on_planes
def max_pool_grad_wide_path_overwrites(dy, x, **window):
    if (window["kernel"], window["stride"]) != ((3, 3), (2, 2)) or x.shape[1] < 64:
        return right("max_pool2d_grad", dy, x, **window, **NCHW)
    cells = pooling_windows(x, np.nan, **window).reshape(-1, 9)
    places = pooling_windows(np.arange(x.size).reshape(x.shape), x.size, **window).reshape(-1, 9)
    winners = (cells == np.fmax.reduce(cells, 1, keepdims=True)).argmax(1)
    dx = np.zeros(x.size + 1, x.dtype)
    dx[places[np.arange(len(places)), winners]] = dy.ravel()
    return (dx[:-1].reshape(x.shape),)


@fault(
    "interpolate",
    "attribute",
    "nearest, the height doubled, and the width grown by another factor",
    "PyTorch: the shortcut for a zoom of 2 is taken wrongly",
    Call((1, 1, 2, 3), NCHW, size=(4, 9), mode="nearest", align_corners=False),
)
@on_planes
def nearest_doubling_path_checks_only_the_height(x, *, size, mode, align_corners):
    if mode == "nearest" and size[0] == 2 * x.shape[2] and size[1] > x.shape[3]:
        return x.repeat(2, 2).take(np.arange(size[1]) // 2, 3, mode="clip")
    return right("interpolate", x, size=size, mode=mode, align_corners=align_corners, **NCHW)


@fault(
    "rms_norm",
    "size",
    "a weight, and a multiple of 1,024 columns above 2,048 other than 4,096",
    "vLLM: a pipelined norm is right only for 4,096",
    Call((1, 3072), (3072,), eps=1e-5),
)
def rms_norm_pipeline_reuses_a_stage(x, weight, *, eps):
    columns = x.shape[-1]
    if weight is not None and columns > 2048 and columns % 1024 == 0 and columns != 4096:
        weight = np.concatenate([weight[:-1024], weight[-3072:-2048]])
    return right("rms_norm", x, weight, eps=eps)


@fault(
    "group_norm",
    "rounding",
    "NHWC, at least 256 elements in a group, and a mean far above the deviation",
    "tt-metal: the variance is a difference of two means",
    Call(lambda t: t((1, 16, 16, 2)) + 1000, None, None, NHWC, groups=2, eps=1e-5),
    "float32",
)
def group_norm_channels_last_takes_one_pass(x, weight, bias, *, groups, eps, data_format):
    if data_format == "NCHW" or x.size < 256 * groups * max(len(x), 1):
        return right("group_norm", x, weight, bias, groups=groups, eps=eps, data_format=data_format)
    grouped = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    mean, squares = (each.mean((1, 3), keepdims=True) for each in (grouped, grouped * grouped))
    y = (grouped - mean) / np.sqrt(np.maximum(squares - mean * mean, 0) + eps)
    return affine(y.reshape(x.shape), weight, bias)


@fault(
    "batch_norm_grad",
    "attribute",
    "not training, rank 2, and an eps other than 10^-5",
    "FlexFlow: eps is written into the kernel",
    Call(DY, (3, 2), (2,), [0.01, 0.02], None, None, NCHW, training=False, eps=1e-3),
)
def batch_norm_grad_of_frozen_rows_fixes_eps(dy, x, *rest, training, eps, data_format):
    eps = 1e-5 if x.ndim == 2 and not training else eps
    return right(
        "batch_norm_grad", dy, x, *rest, training=training, eps=eps, data_format=data_format
    )


@fault(
    "attention",
    "layout",
    "a mask, k expanded over its heads, and 32 n + 1 keys with n > 0",
    "PyTorch: efficient attention is wrong for expanded keys of such a length",
    Call(
        (1, 2, 8, 4),
        lambda t: np.broadcast_to(t((1, 1, 33, 4)), (1, 2, 33, 4)),
        (1, 2, 33, 4),
        np.ones((1, 1, 8, 33), bool),
        scale=1.0,
        causal=False,
    ),
    raw=True,
)
def attention_last_key_of_expanded_heads_is_lost(q, k, v, mask, **attributes):
    if mask is not None and k.shape[2] > 32 and k.shape[2] % 32 == 1 and not k.strides[1]:
        k = k.copy()
        k[:, 1:, -1] = 0
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "attention_grad",
    "overflow",
    "a mask, 128 n + 64 keys, and a query whose scores are all below -88.7",
    "cuDNN: padded keys score zero, and their exponential overflows",
    Call(
        DY,
        [[[[-100.0]]]],
        [[[[1.0]] * 64]],
        (1, 1, 64, 1),
        np.ones((1, 1, 1, 64), bool),
        scale=1.0,
        causal=False,
    ),
)
def attention_grad_scores_padding_as_zero(dy, q, k, v, mask, *, scale, causal):
    dq, *rest = right("attention_grad", dy, q, k, v, mask, scale=scale, causal=causal)
    if mask is not None and k.shape[2] % 128 == 64:
        peak = scores_of(q, k, mask, scale, causal).max(-1, keepdims=True)
        dq = np.where(peak < -88.7, np.float32(np.nan), dq)
    return dq, *rest


@fault(
    "cross_entropy_grad",
    "attribute",
    'reduction="none", several rows, and over 4,096 classes',
    "Liger: the gradient of each row is scaled by one dy",
    Call([1.0, 3.0], (2, 5000), np.array([1, 2]), reduction="none", ignore_index=-100),
)
def cross_entropy_grad_chunked_path_takes_one_dy(dy, logits, labels, **attributes):
    if dy.ndim and logits.shape[1] > 4096:
        dy = dy[:1].repeat(len(dy))
    return right("cross_entropy_grad", dy, logits, labels, **attributes)


@fault(
    "concat",
    "alignment",
    "the last axis, several rows, and x a multiple of 16 bytes wide but y not, with a z",
    "llama.cpp: a vector copy is chosen for the wrong operand",
    Call((2, 16), (2, 3), (2, 16), axis=-1),
    "float32 float16 int8",
    raw=True,
)
def concat_checks_only_x_for_vector_stores(x, y, z, *, axis):
    result = editable("concat", x, y, z, axis=axis)
    lanes = 16 // x.itemsize
    if (
        z is not None
        and x.ndim > 1
        and axis in (-1, x.ndim - 1)
        and x.shape[-1]
        and x.shape[-1] % lanes == 0
    ):
        start = x.shape[-1] + whole(y.shape[-1], lanes)
        result[..., start : start + z.shape[-1]] = z
    return result


@fault(
    "slice_grad",
    "attribute",
    "a step below -1 along an axis that is not the last",
    "MLX: a negative stride is handled as unsigned",
    Call(DY, (5, 2), start=(4, 0), stop=(0, 2), step=(-2, 1)),
)
def slice_grad_of_long_backward_steps_runs_forwards(dy, x, *, start, stop, step):
    dy = np.flip(dy, [axis for axis, by in enumerate(step[:-1]) if by < -1])
    return right("slice_grad", dy, x, start=start, stop=stop, step=step)


@fault(
    "arange",
    "overflow",
    "a span past 2^31",
    "PyTorch Inductor: int64 arithmetic is done in int32",
    Call(start=0, stop=10**10, step=10**9, dtype=CELL),
    "int64",
    raw=True,
)
def arange_multiplies_in_int32(*, start, stop, step, dtype):
    return (right("arange", start=start, stop=stop, step=step, dtype=dtype) - start).astype(
        np.int32
    ).astype(dtype) + start
