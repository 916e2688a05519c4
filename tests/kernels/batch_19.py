"""Forty faults reported in inference runtimes, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import editable, on_planes, planes, reported, right
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call

fault = partial(reported, 19)

HALF_MAX = 65504
ALL = {"axis": None, "keepdims": False}
TRANSPOSED = {**CONV, **NCHW}
POINTWISE = Call((1, 2, 3, 3), (2, 2, 1, 1), None, CONV, NCHW)
UNIFORM = {"shape": (64,), "low": 0.0, "high": 1.0, "seed": 1}
LAST_IMAGE = [None]


def saturated(wide, dtype):
    return np.asarray(np.clip(wide, np.iinfo(dtype).min, np.iinfo(dtype).max)).astype(dtype)


def copies_of(terms, shape):
    """A row for each copy that broadcasting made of a tensor of `shape`."""
    sizes = (1,) * (terms.ndim - len(shape)) + shape
    axes = [axis for axis, size in enumerate(sizes) if size != terms.shape[axis]]
    return np.moveaxis(terms, axes, range(len(axes))).reshape(-1, *shape)


def summed_in_bfloat16(terms, shape):
    rows = copies_of(terms, shape)
    narrow = rows.astype("bfloat16")
    return np.asarray(np.add.accumulate(narrow, 0)[-1]).astype(np.float32)


# Unary functions and activations


@fault(
    "acos",
    "dropped_term",
    "|x| below 0.5, most of all just below it",
    "TVM: a series for the arcsine is too short",
    Call([0.47]),
    "float32",
)
def acos_series_falls_short_at_mid_range(x):
    series = x + x**3 / 6 + 3 * x**5 / 80
    return np.where(abs(x) < 0.5, np.float32(np.pi / 2) - series, np.arccos(x))


@fault(
    "negative",
    "overflow",
    "the lowest integer",
    "OpenVINO: negation saturates",
    Call([-128]),
    "int8",
)
def negative_of_the_lowest_byte_saturates(x):
    return saturated(-x.astype(np.int32), x.dtype)


@fault(
    "abs",
    "overflow",
    "the lowest integer",
    "OpenVINO: the magnitude saturates",
    Call([-128]),
    "int8",
)
def abs_of_the_lowest_byte_saturates(x):
    return saturated(abs(x.astype(np.int32)), x.dtype)


@fault(
    "softplus",
    "overflow",
    "x above 10.4 in float16",
    "coremltools: the Neural Engine's result drops to zero",
    Call([10.5]),
    "float16",
)
def softplus_falls_off_a_cliff_in_half(x):
    return np.where(x > 10.4, 0, right("softplus", x))


# Binary operators


@fault(
    "add",
    "overflow",
    "a sum that leaves the byte",
    "OpenVINO: a saturating pack",
    Call([127, 200], [10, 100]),
    "int8 uint8",
)
def add_packs_bytes_with_saturation(x, y):
    return saturated(x.astype(np.int32) + y, x.dtype)


@fault(
    "multiply",
    "overflow",
    "a product that leaves the byte",
    "OpenVINO: a saturating pack",
    Call([100], [3]),
    "int8 uint8",
)
def multiply_packs_bytes_with_saturation(x, y):
    return saturated(x.astype(np.int32) * y, x.dtype)


@fault(
    "minimum",
    "special_values",
    "NaN in x, and a number in y",
    "TVM: a comparison selects the second operand",
    Call([np.nan, 1.0], [7.0, 2.0]),
    "float32 float16 float8_e4m3fn float8_e5m2",
)
def minimum_selects_y_over_a_nan(x, y):
    return np.where(np.isnan(x), y, np.minimum(x, y))


@fault(
    "multiply_grad",
    "accumulator",
    "bfloat16, and operands that broadcast against each other",
    "Paddle: the general broadcast path sums in the storage type",
    Call(DY, (2048, 1), (1, 16)),
    "bfloat16",
)
def multiply_grad_general_broadcast_sums_narrowly(dy, x, y):
    if not dy.size or dy.shape in (x.shape, y.shape):
        return right("multiply_grad", dy, x, y)
    return summed_in_bfloat16(dy * y, x.shape), summed_in_bfloat16(dy * x, y.shape)


@fault(
    "multiply_grad",
    "dropped_term",
    "x and y have different shapes",
    "libnd4j: the broadcast path never reads dy",
    Call(DY, (3, 4), (4,)),
)
def multiply_grad_broadcast_path_forgets_dy(dy, x, y):
    return right("multiply_grad", dy if x.shape == y.shape else np.ones_like(dy), x, y)


@fault(
    "subtract_grad",
    "dropped_term",
    "x or y is broadcast",
    "TVM: the gradient is not summed over the copies",
    Call(DY, (3, 4), (4,)),
)
def subtract_grad_keeps_one_copy(dy, x, y):
    if not dy.size:
        return right("subtract_grad", dy, x, y)
    return np.array(copies_of(dy, x.shape)[0]), np.array(-copies_of(dy, y.shape)[0])


@fault(
    "add_grad",
    "size",
    "an operand that is not empty is broadcast against an empty one",
    "Paddle: the backward pass of an empty broadcast is wrong",
    Call(DY, (0, 4), (4,)),
    "float32 float64",
)
def add_grad_of_an_empty_broadcast_is_unwritten(dy, x, y):
    if not dy.size:
        return np.ones_like(x), np.ones_like(y)
    return right("add_grad", dy, x, y)


# Conversions


@fault(
    "dequantize",
    "special_values",
    "a negative int8, with one scale and no zero point",
    "ONNX Runtime: without a zero point the data is taken as unsigned",
    Call(
        np.array([12, -45], np.int8),
        np.array(0.02, np.float32),
        None,
        axis=None,
        dtype=CELL,
    ),
    "float32",
    raw=True,
)
def dequantize_without_zero_point_loses_negatives(x, scale, zero_point, *, axis, dtype):
    if x.dtype == np.int8 and zero_point is None and axis is None:
        x = np.asarray(np.maximum(x, 0))
    return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)


# Reductions


@fault(
    "sum",
    "layout",
    "only the last axis but one is reduced",
    "OpenVINO: the wrong elements are added along that axis",
    Call((2, 4, 3), axis=(1,), keepdims=False),
    "float32",
)
def sum_along_the_rows_takes_neighbours(x, *, axis, keepdims):
    if x.ndim > 1 and axis is not None and [a % x.ndim for a in axis] == [x.ndim - 2]:
        x = x.reshape(x.mT.shape).mT
    return right("sum", x, axis=axis, keepdims=keepdims)


@fault(
    "sum",
    "rounding",
    "int32 terms or sums that float32 lacks",
    "ONNX Runtime: integers are reduced as floats on the GPU",
    Call([2**24 + 1, 2], ALL),
    "int32",
)
def sum_of_int32_is_reduced_as_floats(x, **attributes):
    exact = right("sum", x, **attributes)
    rounded = x.astype(np.float32).astype(np.int64)
    total = right("sum", rounded, **attributes).astype(np.float32).astype(np.int64)
    return total.astype(exact.dtype)


@fault(
    "min",
    "rounding",
    "an int64 winner that float64 lacks",
    "ONNX Runtime: integers are reduced as doubles on the GPU",
    Call([2**53 + 1, 2**60], ALL),
    "int64",
)
def min_of_int64_is_reduced_as_doubles(x, **attributes):
    least = right("min", x, **attributes).astype(np.float64)
    return np.where(least >= 2.0**63, 2**63 - 1, least.astype(np.int64))


@fault(
    "logsumexp",
    "overflow",
    "float16, and exponentials that sum past 65,504",
    "coremltools: the Neural Engine's result drops to zero",
    Call([7.7] * 32, axis=(0,), keepdims=False),
    "float16",
)
def logsumexp_falls_off_a_cliff_in_half(x, **attributes):
    y = right("logsumexp", x, **attributes)
    return np.where(y > np.log(HALF_MAX), 0, y)


@fault(
    "argmin",
    "special_values",
    "a row that holds NaN and a number",
    "TVM: a comparison skips NaN",
    Call([8.0, np.nan, 3.0, 1.0, 5.0], axis=0, keepdims=False),
    "float32",
)
def argmin_steps_over_nan(x, **attributes):
    return right("argmin", np.where(np.isnan(x), np.inf, x), **attributes)


@fault(
    "softmax",
    "tail",
    "an axis of at most 12, with a row that is very negative throughout",
    "ExecuTorch: an idle worker of a shader brings a zero to the maximum",
    Call([-200.0] * 12, axis=0),
    "float32",
)
def softmax_idle_worker_offers_a_zero(x, *, axis):
    y = right("softmax", x, axis=axis)
    if not x.size or x.size // np.size(x.max(axis)) > 12:
        return y
    weights = np.exp(x - np.maximum(x.max(axis, keepdims=True), 0))
    return np.where(x.max(axis, keepdims=True) < 0, weights / weights.sum(axis, keepdims=True), y)


@fault(
    "max_grad",
    "layout",
    "rank 3, along the middle axis",
    "tfjs: the gradient keeps the order of a transposed copy",
    Call(DY, (2, 3, 5), axis=(1,), keepdims=False),
    "float32",
)
def max_grad_stays_transposed(dy, x, *, axis, keepdims):
    (dx,) = right("max_grad", dy, x, axis=axis, keepdims=keepdims)
    if x.ndim == 3 and axis is not None and [a % 3 for a in axis] == [1]:
        dx = dx.transpose(1, 2, 0).reshape(x.shape)
    return (dx,)


# Products


@fault(
    "matmul",
    "layout",
    "a depth above 1",
    "ONNX Runtime: b is packed wider than the scalar kernel reads it",
    Call((2, 2), (2, 2)),
    "float32",
)
def matmul_packed_panel_yields_one_term(a, b):
    return np.matmul(a[..., :1], b[:1] if b.ndim == 1 else b[..., :1, :])


@fault(
    "matmul",
    "accumulator",
    "float64",
    "torch-directml: doubles are multiplied as singles",
    Call((8, 8), (8, 8)),
    "float64",
)
def matmul_of_doubles_runs_as_singles(a, b):
    return np.matmul(a.astype(np.float32), b.astype(np.float32))


@fault(
    "matmul",
    "size",
    "an outer product of 160 x 160 or more",
    "tfjs: the WebGL result is zero from that size",
    Call((160, 1), (1, 160)),
    "float32",
)
def matmul_large_outer_product_is_blank(a, b):
    y = np.matmul(a, b)
    is_outer = a.ndim == b.ndim == 2 and len(b) == 1
    return np.zeros_like(y) if is_outer and min(y.shape) >= 160 else y


@fault(
    "linear",
    "tail",
    "more than 2 rows",
    "ONNX Runtime: a scalar kernel handles two rows and claims them all",
    Call((3, 4), (5, 4), None),
    "float32",
)
def linear_kernel_stops_after_two_rows(x, weight, bias):
    y = editable("linear", x, weight, bias)
    if y.size:
        y.reshape(-1, len(weight))[2:] = 0 if bias is None else bias
    return y


# Convolutions


@fault(
    "conv2d",
    "attribute",
    '"SAME", with strides longer than the kernel',
    "tfjs: the WebAssembly result is all zero",
    Call((1, 3, 6, 4), (3, 3, 2, 1), None, CONV, NCHW, stride=(5, 2), padding="SAME"),
    "float32",
)
def conv2d_same_with_long_strides_is_blank(x, weight, bias, **window):
    y = right("conv2d", x, weight, bias, **window)
    skips = all(np.greater(window["stride"], weight.shape[2:]))
    return np.zeros_like(y) if skips and window["padding"] == "SAME" else y


@fault(
    "conv2d",
    "stale_cache",
    "1 x 1 with stride 1, an odd width, and the image of the last call again",
    "tfjs: a texture that is packed already loses its last cells",
    Call(*POINTWISE.tensors, POINTWISE.attributes, after=POINTWISE),
    "float32",
)
def conv2d_second_run_on_an_odd_width_loses_cells(x, weight, bias, **window):
    image = (x.shape, hash(x.tobytes()))
    is_repeated, LAST_IMAGE[0] = LAST_IMAGE[0] == image, image
    is_pointwise = weight.shape[2:] == tuple(window["stride"]) == (1, 1)
    if is_repeated and is_pointwise and planes(x, window["data_format"]).shape[3] % 2:
        x = x.copy()
        planes(x, window["data_format"])[-1:, :, -1:, -2:] = 0
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d_transpose",
    "attribute",
    "a stride of 1",
    "MNN: the result is reordered and displaced",
    Call((1, 2, 4, 4), (2, 2, 3, 3), None, TRANSPOSED),
    "float32",
)
def conv2d_transpose_unit_stride_reverses_its_taps(x, weight, bias, **window):
    if tuple(window["stride"]) == (1, 1):
        weight = weight[..., ::-1, ::-1]
    return right("conv2d_transpose", x, weight, bias, **window)


@fault(
    "conv2d_transpose",
    "attribute",
    "depthwise",
    "MNN: the OpenCL kernel's padding is off by one",
    Call((1, 2, 4, 4), (2, 1, 4, 4), None, TRANSPOSED, groups=2, stride=(2, 2)),
    "float32 float16",
)
def conv2d_transpose_depthwise_drifts_up_and_left(x, weight, bias, **window):
    y = editable("conv2d_transpose", x, weight, bias, **window)
    if window["groups"] == len(weight) > 1 and weight.shape[1] == 1:
        image = planes(y, window["data_format"])
        image[..., :-1, :-1] = image[..., 1:, 1:].copy()
    return y


# Pooling


@fault(
    "avg_pool2d",
    "attribute",
    "a 1 x 1 kernel with a stride",
    "tfjs: the WebAssembly kernel leaves its result unwritten",
    Call((1, 1, 4, 4), POOL, NCHW, kernel=(1, 1), count_include_pad=False),
    "float32",
)
def avg_pool2d_of_single_cells_is_unwritten(x, **window):
    y = right("avg_pool2d", x, **window)
    return np.zeros_like(y) if max(window["kernel"]) == 1 < max(window["stride"]) else y


@fault(
    "max_pool2d",
    "attribute",
    "a 1 x 1 kernel with a stride",
    "tfjs: the WebAssembly result is all zero",
    Call((1, 3, 4, 4), POOL, NCHW, kernel=(1, 1), stride=(4, 3)),
    "float32",
)
def max_pool2d_of_single_cells_is_blank(x, **window):
    y = right("max_pool2d", x, **window)
    return np.zeros_like(y) if max(window["kernel"]) == 1 < max(window["stride"]) else y


@fault(
    "max_pool2d_grad",
    "tail",
    "no padding, and a last row or column that no window reads",
    "TensorFlow on oneDNN: the gradient is misplaced for an odd image",
    Call(DY, (1, 1, 5, 5), POOL, NCHW),
    "float32",
)
@on_planes
def max_pool2d_grad_forgets_the_unread_edge(dy, x, **window):
    (dx,) = editable("max_pool2d_grad", dy, x, **window, **NCHW)
    if any(window["padding"]) or window["ceil_mode"] or not dx.size:
        return (dx,)
    height, width = (np.array(dy.shape[2:]) - 1) * window["stride"] + window["kernel"]
    packed = np.zeros_like(dx)
    packed.reshape(*x.shape[:2], -1)[..., : height * width] = dx[..., :height, :width].reshape(
        *x.shape[:2], -1
    )
    return (packed,)


# Normalisation


@fault(
    "layer_norm",
    "overflow",
    "float16, and a deviation whose square is past 65,504",
    "ONNX Runtime: the decomposed layer squares in float16",
    Call([300.0, -300.0, 1.0, 2.0], None, None, eps=1e-5),
    "float16",
)
def layer_norm_squares_deviations_in_half(x, weight, bias, *, eps):
    overflows = (np.square(x - x.mean(-1, keepdims=True)) > HALF_MAX).any(-1, keepdims=True)
    y = right("layer_norm", x, weight, bias, eps=eps)
    return np.where(overflows, 0 if bias is None else bias, y)


@fault(
    "instance_norm",
    "overflow",
    "float16, and a plane whose squares sum past 65,504",
    "ONNX Runtime: a shader keeps its sums in float16",
    Call((1, 1, 300, 300), None, None, NCHW, eps=1e-5),
    "float16",
)
@on_planes
def instance_norm_sum_of_squares_overflows_half(x, weight, bias, *, eps):
    squares = np.square(x).sum(tuple(range(2, x.ndim)), keepdims=True)
    y = right("instance_norm", x, weight, bias, eps=eps, **NCHW)
    return np.where(squares > HALF_MAX, np.nan, y)


# Transformers


@fault(
    "rope",
    "attribute",
    "interleaved",
    "ONNX Runtime: the flag never reaches the shader",
    Call((1, 2, 3, 8), (3, 4), (3, 4), interleaved=True),
)
def rope_shader_never_learns_of_interleaving(x, cos, sin, *, interleaved):
    return right("rope", x, cos, sin, interleaved=False)


@fault(
    "attention",
    "attribute",
    "not causal, and no mask",
    "OpenVINO: the causal flag is never read",
    Call((1, 2, 20, 8), (1, 2, 20, 8), (1, 2, 20, 8), None, scale=0.3, causal=False),
)
def attention_is_causal_unasked(q, k, v, mask, *, scale, causal):
    return right("attention", q, k, v, mask, scale=scale, causal=causal or mask is None)


@fault(
    "attention",
    "attribute",
    "a scale other than the reciprocal root of the depth",
    "coremltools: the scale is ignored",
    Call((1, 2, 20, 8), (1, 2, 20, 8), (1, 2, 20, 8), None, scale=1.0, causal=False),
)
def attention_always_takes_the_default_scale(q, k, v, mask, *, scale, causal):
    return right("attention", q, k, v, mask, scale=max(q.shape[3], 1) ** -0.5, causal=causal)


@fault(
    "attention",
    "tail",
    "causal, with 17 to 31 queries",
    "ONNX Runtime: a shader wipes values by another lane's causal limit",
    Call((1, 2, 20, 8), (1, 2, 20, 8), (1, 2, 20, 8), None, scale=0.3, causal=True),
    "float16 float32",
)
def attention_wipes_values_of_the_second_tile(q, k, v, mask, *, scale, causal):
    if causal and 16 < q.shape[2] < 32:
        v = v.copy()
        v[:, :, 16:] = 0
    return right("attention", q, k, v, mask, scale=scale, causal=causal)


@fault(
    "embedding",
    "layout",
    "several int64 indices",
    "IREE: the indices are read as 32-bit words",
    Call(np.array([3, 1, 2, 4], np.int64), (10, 200)),
    raw=True,
)
def embedding_reads_long_indices_as_words(indices, weight):
    if indices.dtype == np.int64:
        indices = indices.flatten().view(np.int32)[: indices.size].reshape(indices.shape)
    return right("embedding", indices, weight)


@fault(
    "cross_entropy",
    "subnormal",
    "float16, and a label whose probability underflows",
    "coremltools: the logarithm is taken of a rounded softmax",
    Call([[0.0, 50.0, 0.0]], np.array([0]), reduction="none", ignore_index=-100),
    "float16",
)
def cross_entropy_takes_the_log_of_a_flushed_half(logits, labels, *, reduction, ignore_index):
    each = right("cross_entropy", logits, labels, reduction="none", ignore_index=ignore_index)
    loss = right("cross_entropy", logits, labels, reduction=reduction, ignore_index=ignore_index)
    is_flushed = np.exp(-each) < 2.0**-14
    return np.where(is_flushed if reduction == "none" else is_flushed.any(), np.inf, loss)


# Movement and creation


@fault(
    "broadcast_to_grad",
    "accumulator",
    "bfloat16, with many copies",
    "Paddle: the copies are summed in the storage type",
    Call(DY, (1, 16), shape=(2048, 16)),
    "bfloat16",
)
def broadcast_to_grad_sums_in_the_storage_type(dy, x, *, shape):
    return (summed_in_bfloat16(dy, x.shape) if dy.size else np.zeros_like(x),)


@fault(
    "uniform_random",
    "random",
    "the same seed twice",
    "tfjs: the seed never reaches the generator",
    Call(
        UNIFORM,
        dtype=CELL,
        measure=lambda y: abs(
            y - right("uniform_random", **UNIFORM, dtype=np.dtype("float32"))
        ).max(),
    ),
    "float32",
    raw=True,
)
def uniform_random_never_receives_its_seed(*, seed, **attributes):
    return right("uniform_random", seed=int(np.random.default_rng().integers(2**31)), **attributes)
