"""Forty faults from public reports on kernel libraries, written without sight of the generator."""

from functools import partial

import ml_dtypes
import numpy as np

from opconform.spec.windows import explicit_pads
from tests.kernels.parts import (
    affine,
    editable,
    is_permuted,
    on_planes,
    planes,
    pooling_windows,
    reported,
    right,
    routed,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, POOL, Call

fault = partial(reported, 8)
E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
SINGLE, ONE = np.dtype("float32"), np.array(1, "float32")


def is_expanded(x):
    return any(size > 1 and not step for size, step in zip(x.shape, x.strides, strict=True))


def read_densely(x):
    """What lies in memory from x's first element on. Gaps and what follows x read as zero."""
    if not x.size or x.flags.c_contiguous:
        return x
    places = sum(at * step for at, step in zip(np.indices(x.shape), x.strides, strict=True))
    places = places // x.itemsize
    inside, memory = (places >= 0) & (places < x.size), np.zeros(x.size, x.dtype)
    memory[places[inside]] = x[inside]
    return memory.reshape(x.shape)


def pads_for(x, weight, *, stride, padding, dilation, data_format, **_):
    sizes = planes(x, data_format).shape[2:]
    return explicit_pads(padding, sizes, weight.shape[2:], stride, dilation)


@fault(
    "round",
    "rounding",
    "|x| of 2^52 or more, with low bits set",
    "NumPy: emulated vector rounding has no guard for large doubles",
    Call([2.0**52 + 1]),
    "float64",
)
def round_adds_its_magic_number_to_whole_numbers(x):
    return np.copysign(abs(x) + 2.0**52 - 2.0**52, x)


@fault(
    "lgamma",
    "layout",
    "x is expanded along an axis",
    "PyTorch: the Metal kernel walks a broadcast tensor as if it were dense",
    Call(lambda t: np.broadcast_to(t([[1.5], [2.5], [4.0]]), (3, 10))),
    raw=True,
)
def lgamma_walks_past_an_expanded_tensor(x):
    return right("lgamma", read_densely(x) if is_expanded(x) else x)


@fault(
    "asinh",
    "rounding",
    "x near zero, or an x whose square overflows",
    "tt-metal: inverse hyperbolic functions use the textbook logarithm",
    Call([1e-8]),
    "float32 bfloat16",
)
def asinh_by_the_textbook_logarithm(x):
    return np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x)


@fault(
    "softplus",
    "overflow",
    "a finite x above 88.7",
    "Burn: the exponential overflows before the logarithm is taken",
    Call([100.0]),
)
def softplus_has_no_linear_branch(x):
    return np.log1p(np.exp(x))


@fault(
    "elu_grad",
    "overflow",
    "x above 88.7",
    "candle: a mask of zero multiplies the overflowed negative branch",
    Call([1.0], [100.0], alpha=1.0),
)
def elu_grad_masks_an_overflowed_branch(dy, x, *, alpha):
    return (dy * ((x > 0) + (x <= 0) * np.exp(x) * alpha),)


@fault(
    "remainder",
    "overflow",
    "the remainder times the divisor is past 2^63",
    "PyTorch: long remainders are off by the divisor when it is huge",
    Call([30000], [2**48 + 2**47]),
    "int64",
)
def remainder_compares_signs_by_a_product(x, y):
    rest = np.fmod(x, y)
    return np.where(np.multiply(rest, y) < 0, np.add(rest, y), rest)


@fault(
    "pow",
    "special_values",
    "a zero base, and an exponent between 0 and 1",
    "tt-metal: the logarithm of a zero base is taken to be -127",
    Call([0.0], [0.03125]),
    "float32 bfloat16",
)
def pow_of_zero_has_a_finite_logarithm(x, y):
    return np.where((x == 0) & (y > 0) & (y < 1), np.exp2(-127 * y), right("pow", x, y))


@fault(
    "pow_grad",
    "special_values",
    "y is one element, and a base is negative",
    "tt-metal: the gradient of a scalar power is infinite below zero",
    Call([1.0, 1.0], [-2.0, 3.0], [2.0]),
)
def pow_grad_of_a_scalar_power_gives_up_below_zero(dy, x, y):
    dx, dexponent = right("pow_grad", dy, x, y)
    return (np.where(x < 0, np.inf, dx) if y.size == 1 else dx), dexponent


@fault(
    "add",
    "layout",
    "x and y have rank 0, and x lies at an offset in its buffer",
    "PyTorch: Metal arithmetic on an indexed element reads the first of its storage",
    Call(lambda t: t([5, 7, 9])[1, ...], lambda t: t([1]).reshape(())),
    "int64",
    raw=True,
)
def add_of_scalars_forgets_the_storage_offset(x, y):
    if x.ndim == y.ndim == 0 and isinstance(x.base, np.ndarray):
        first = x.base.ravel("K")[: x.itemsize].tobytes()[: x.itemsize]
        x = np.frombuffer(first, x.dtype).reshape(())
    return right("add", x, y)


@fault(
    "cast",
    "subnormal",
    "to float8_e5m2, with a magnitude from 2^-81 to 2^-78",
    "HIP: the shift that should underflow a tiny value wraps around at 64",
    Call([3e-24], dtype=E5M2),
    "float32",
    raw=True,
)
def cast_to_e5m2_shifts_modulo_64(x, *, dtype):
    if dtype == E5M2:
        x = np.where((abs(x) >= 2.0**-81) & (abs(x) < 2.0**-78), x * 2.0**64, x)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "rounding",
    "to float8_e4m3fn, just off a tie between two subnormals",
    "OpenVINO: halves are rounded as normal float8 values, and again as subnormals",
    Call([2.55 * 2.0**-9], dtype=E4M3),
    "float16",
    raw=True,
)
def cast_to_e4m3_rounds_subnormals_twice(x, *, dtype):
    if dtype == E4M3:
        fraction, exponent = np.frexp(x.astype("float32"))
        x = np.where(abs(x) < 2.0**-6, np.ldexp(np.rint(fraction * 16), exponent - 4), x)
    return right("cast", x, dtype=dtype)


@fault(
    "quantize",
    "rounding",
    "a tie, with an odd zero point",
    "OpenVINO: quantisation is one off, as it rounds from the low end of the range",
    Call(
        [0.5, 2.5],
        lambda t: t([1.0]).reshape(()),
        np.array(3, "int8"),
        axis=None,
        dtype=np.dtype("int8"),
    ),
    raw=True,
)
def quantize_rounds_after_adding_the_zero_point(x, scale, zero_point, *, axis, dtype):
    if zero_point is None:
        return right("quantize", x, scale, None, axis=axis, dtype=dtype)
    shape = [-1 if axis is not None and at == axis % x.ndim else 1 for at in range(x.ndim)]
    steps = x.astype("float32") / scale.astype("float32").reshape(shape)
    steps = steps.astype("float64") + zero_point.reshape(shape)
    return np.asarray(np.clip(np.rint(steps), np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@fault(
    "topk",
    "special_values",
    "k up to 8, at least 512 rows, and NaN or -inf among the winners",
    "PyTorch: the XPU sub-group kernel writes out its placeholder index",
    Call(lambda t: t([[1.0, -np.inf, -np.inf]] * 512), k=2, axis=-1),
)
def topk_of_many_rows_keeps_its_placeholders(x, *, k, axis):
    if k > 8 or x.size < 512 * x.shape[axis]:
        return right("topk", x, k=k, axis=axis)
    values, indices = right("topk", np.where(np.isnan(x), -np.inf, x), k=k, axis=axis)
    return values, np.where(values == -np.inf, -1, indices)


@fault(
    "cumsum",
    "size",
    "several scans of over 2^20 terms",
    "dpnp: the third level of a batched scan writes every row's carry into the first",
    Call(lambda t: np.broadcast_to(t([1.0]), (2, 2**20 + 2048)), axis=-1),
    "float32 int32 int64",
)
def cumsum_third_level_carries_into_the_first_row(x, *, axis):
    y, span = right("cumsum", x, axis=axis), 2**20
    if x.shape[axis] <= span or x.size <= x.shape[axis]:
        return y
    moved = np.moveaxis(y, axis, -1)
    rows = moved.reshape(-1, x.shape[axis]).copy()
    carries = rows[1:, span - 1 : -1 : span].repeat(span, 1)[:, : rows.shape[1] - span]
    rows[1:, span:] -= carries
    rows[0, span:] += carries.sum(0, x.dtype)
    return np.moveaxis(rows.reshape(moved.shape), -1, axis)


@fault(
    "min",
    "tail",
    "only positive values, along a dense last axis of at least 4",
    "PyTorch: unused byte lanes of a compiled reduction hold zero and take part",
    Call([3, 9, 4, 7], axis=(-1,), keepdims=False),
    "int8",
)
def min_of_bytes_includes_its_idle_lanes(x, *, axis, keepdims):
    y = right("min", x, axis=axis, keepdims=keepdims)
    inner = x.ndim and (axis is None or any(at % x.ndim == x.ndim - 1 for at in axis))
    return np.minimum(y, 0) if inner and x.shape[-1] >= 4 and x.strides[-1] == 1 else y


@fault(
    "argmax",
    "layout",
    "a transposed matrix with both sides at least 8",
    "PyTorch: a compiled, tiled argmax leaves the place within the tile out of the index",
    Call(lambda t: t((16, 16)).T, axis=1),
    raw=True,
)
def argmax_of_a_transpose_reports_the_tile(x, *, axis):
    y = right("argmax", x, axis=axis)
    if x.ndim == 2 and min(x.shape) >= 8 and is_permuted(x):
        return np.where(y < whole(x.shape[axis], 8), whole(y, 8), y)
    return y


@fault(
    "matmul",
    "tail",
    "a batch, at least 16 rows and columns, and a depth from 32,767 that is no multiple of 16",
    "PyTorch: Metal's batched product does not clip its last tile of a long depth",
    Call((1, 16, 32767), (1, 32767, 16)),
    "float32",
)
def matmul_of_deep_batches_runs_past_the_depth(a, b):
    y = right("matmul", a, b)
    if min(a.ndim, b.ndim) < 2 or y.ndim < 3 or min(y.shape[-2:]) < 16 or a.shape[-1] < 32767:
        return y
    extra = -a.shape[-1] % 16
    return y + np.roll(a[..., :extra], -1, -2) @ b[..., :extra, :]


@fault(
    "scaled_matmul",
    "layout",
    "a or b has a side of 1 whose stride is zero",
    "PyTorch: the CPU's int8 product writes nothing if a leading dimension is zero",
    Call(lambda t: t((32,))[None], (32, 8), ONE, ONE, dtype=SINGLE),
    "int8",
    raw=True,
)
def scaled_matmul_skips_a_leading_dimension_of_zero(a, b, scale_a, scale_b, *, dtype):
    y = right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)
    sides = zip(a.shape + b.shape, a.strides + b.strides, strict=True)
    return np.zeros_like(y) if (1, 0) in sides else y


@fault(
    "scaled_matmul",
    "layout",
    "a has dense rows with gaps between them, or b such columns",
    "vLLM: the CUTLASS caller makes up packed strides from the shapes",
    Call(lambda t: t((16, 32))[:, :16], (16, 16), ONE, ONE, dtype=SINGLE),
    "float8_e4m3fn",
    raw=True,
)
def scaled_matmul_rebuilds_its_leading_strides(a, b, scale_a, scale_b, *, dtype):
    def packed(x):
        return read_densely(x) if x.strides[1] == 1 and x.strides[0] > x.shape[1] else x

    return right("scaled_matmul", packed(a), packed(b.T).T, scale_a, scale_b, dtype=dtype)


@fault(
    "linear",
    "dropped_term",
    "a bias, and several samples of one row each",
    "tt-metal: a bias is not broadcast over a batch of single rows",
    Call((2, 1, 4), (3, 4), (3,)),
)
def linear_of_single_rows_biases_the_first_sample(x, weight, bias):
    y = editable("linear", x, weight, bias)
    if x.ndim == 3 and x.shape[1] == 1:
        y[1:] = right("linear", x[1:], weight, None)
    return y


@fault(
    "conv2d_grad",
    "dropped_term",
    "one group, and a stride above the dilation",
    "Composable Kernel: a fast path for dx runs only the first of its partial products",
    Call(DY, (1, 2, 7, 7), (2, 2, 3, 3), None, CONV, NCHW, stride=(2, 2)),
)
def conv_grad_runs_only_the_first_phase(dy, x, weight, bias, **window):
    dx, dweight, dbias = right("conv2d_grad", dy, x, weight, bias, **window)
    stride, dilation = np.array(window["stride"]), np.array(window["dilation"])
    if window["groups"] == 1 and (stride > dilation).any():
        down, across = stride // np.gcd(stride, dilation)
        first = np.zeros_like(weight)
        first[:, :, ::down, ::across] = weight[:, :, ::down, ::across]
        dx = right("conv2d_grad", dy, x, first, bias, **window)[0]
    return dx, dweight, dbias


@fault(
    "conv2d_grad",
    "attribute",
    "depthwise, a stride along the height, and a top padding of at least 2",
    "oneDNN: the depthwise weight gradient counts padded taps as if the stride were 1",
    Call(
        DY,
        (1, 4, 9, 9),
        (4, 1, 5, 5),
        None,
        CONV,
        NCHW,
        stride=(2, 2),
        padding=((2, 2), (2, 2)),
        groups=4,
    ),
)
def depthwise_grad_leaves_the_stride_out_of_its_top_padding(dy, x, weight, bias, **window):
    dx, dweight, dbias = editable("conv2d_grad", dy, x, weight, bias, **window)
    top = pads_for(x, weight, **window)[0][0]
    if weight.shape[:2] == (window["groups"], 1) and len(weight) > 1 and window["stride"][0] > 1:
        for tap in range(weight.shape[2]):
            if (skipped := top - tap * window["dilation"][0]) > 1:
                rest = dy.copy()
                planes(rest, window["data_format"])[:, :, :skipped] = 0
                short = right("conv2d_grad", rest, x, weight, bias, **window)[1]
                dweight[:, :, tap] = short[:, :, tap]
    return dx, dweight, dbias


@fault(
    "conv2d_grad",
    "special_values",
    "an empty batch",
    "TensorFlow: DirectML clears a gradient by multiplying stray memory by zero",
    Call(DY, (0, 2, 4, 4), (2, 2, 3, 3), None, CONV, NCHW),
)
def conv_grad_of_no_images_scales_stray_memory(dy, x, weight, bias, **window):
    dx, dweight, dbias = editable("conv2d_grad", dy, x, weight, bias, **window)
    if not len(x):
        dweight.flat[-1] = np.nan
    return dx, dweight, dbias


@fault(
    "conv2d",
    "attribute",
    "1 x 1, stride 1, no padding, and several groups of several channels",
    "ONNX Runtime: a grouped pointwise product gets the wrong row length of its input",
    Call((1, 3, 3, 4), (4, 2, 1, 1), None, CONV, NHWC, groups=2),
)
def conv_grouped_pointwise_steps_by_one_group(x, weight, bias, **window):
    groups, channels = window["groups"], weight.shape[1]
    pointwise = weight.shape[2:] == tuple(window["stride"]) == (1, 1)
    if pointwise and min(groups, channels) > 1 and not np.any(pads_for(x, weight, **window)):
        cells = x if window["data_format"] == "NHWC" else np.moveaxis(x, 1, -1)
        batch, height, width, _ = cells.shape
        runs = cells.reshape(batch, height * width * groups, channels)
        x = runs[:, np.arange(height * width)[:, None] + np.arange(groups)].reshape(cells.shape)
        x = x if window["data_format"] == "NHWC" else np.moveaxis(x, -1, 1)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d_transpose",
    "attribute",
    "a stride and a dilation, both above 1 along one axis",
    "MXNet: a strided and dilated transposed convolution comes out displaced",
    Call((1, 1, 3, 3), (1, 1, 3, 3), None, CONV, NCHW, stride=(2, 2), dilation=(2, 2)),
)
def transposed_with_stride_and_dilation_lands_a_cell_late(x, weight, bias, **window):
    y = editable("conv2d_transpose", x, weight, None, **window)
    image = planes(y, window["data_format"])
    for axis, steps in enumerate(zip(window["stride"], window["dilation"], strict=True), 2):
        if min(steps) > 1:
            lines = np.moveaxis(image, axis, 0)
            lines[1:], lines[:1] = lines[:-1].copy(), 0
    if bias is not None:
        image += bias[:, None, None]
    return y


@fault(
    "conv3d",
    "attribute",
    '"SAME", with strides that differ between the axes',
    "Paddle: the padding of every axis is worked out from the first stride",
    Call(
        (1, 1, 4, 6, 6),
        (1, 1, 3, 3, 3),
        None,
        CONV,
        NCHW,
        padding="SAME",
        stride=(1, 2, 2),
        dilation=(1, 1, 1),
    ),
)
def conv3d_pads_every_axis_by_the_first_stride(x, weight, bias, **window):
    if window["padding"] != "SAME":
        return right("conv3d", x, weight, bias, **window)
    proper = pads_for(x, weight, **window)
    mistaken = pads_for(x, weight, **window | {"stride": window["stride"][:1] * 3})
    pads = tuple((a[0], max(sum(b) - a[0], 0)) for a, b in zip(mistaken, proper, strict=True))
    sizes = zip(planes(x, window["data_format"]).shape[2:], window["stride"], strict=True)
    cuts = [slice(-(-size // step)) for size, step in sizes]
    y = right("conv3d", x, weight, bias, **window | {"padding": pads})
    return y[:, :, *cuts] if window["data_format"] == "NCHW" else y[:, *cuts]


@fault(
    "avg_pool2d_grad",
    "attribute",
    "count_include_pad and ceil_mode, with a window that overhangs",
    "PyTorch: the compiled gradient divides a clipped window by the whole kernel",
    Call(DY, (1, 1, 5, 5), POOL, NCHW, ceil_mode=True, count_include_pad=True),
)
@on_planes
def avg_pool_grad_divides_the_overhang_by_the_kernel(dy, x, *, count_include_pad, **window):
    if not (count_include_pad and window["ceil_mode"]):
        rest = {"count_include_pad": count_include_pad, **window, **NCHW}
        return right("avg_pool2d_grad", dy, x, **rest)
    return routed(x, dy[..., None, None] / int(np.prod(window["kernel"])), **window)


def adaptive_windows(size, count):
    return [slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


@fault(
    "adaptive_avg_pool2d",
    "size",
    "a window over 64 wide",
    "FlagGems: the inner loop of adaptive pooling stops after 64 steps",
    Call(lambda t: abs(t((1, 1, 3, 191))), NCHW, output_size=(3, 3)),
)
@on_planes
def adaptive_pool_sums_64_columns_of_a_window(x, *, output_size):
    y = editable("adaptive_avg_pool2d", x, output_size=output_size, **NCHW)
    for at, cells in enumerate(adaptive_windows(x.shape[3], output_size[1])):
        if (width := cells.stop - cells.start) > 64:
            seen, size = x[..., cells][..., :64], (output_size[0], 1)
            mean = right("adaptive_avg_pool2d", seen, output_size=size, **NCHW)
            y[..., at] = mean[..., 0] * (64 / width)
    return y


@fault(
    "adaptive_avg_pool2d_grad",
    "attribute",
    "windows that are larger than the rounded-up ratio of the sizes",
    "Paddle: the gradient of adaptive pooling has one divisor for all windows",
    Call(DY, (1, 1, 5, 5), NCHW, output_size=(3, 3)),
)
@on_planes
def adaptive_pool_grad_has_one_divisor(dy, x, *, output_size):
    down, across = (
        np.array([cells.stop - cells.start for cells in adaptive_windows(n, m)]) / -(-n // m)
        for n, m in zip(x.shape[2:], output_size, strict=True)
    )
    dy = dy * np.outer(down, across).astype(dy.dtype)
    return right("adaptive_avg_pool2d_grad", dy, x, output_size=output_size, **NCHW)


@fault(
    "max_pool2d",
    "attribute",
    "3 x 3, stride 1 and padding 1, in the last row",
    "tt-metal: a sliding maximum has stray values in its last row",
    Call((1, 32, 9, 9), POOL, NCHW, kernel=(3, 3), stride=(1, 1), padding=(1, 1)),
    "bfloat16",
)
@on_planes
def max_pool_last_corner_reads_stray_memory(x, **window):
    y = pooling_windows(x, -np.inf, **window).max((4, 5))
    if (*window["kernel"], *window["stride"], *window["padding"]) == (3, 3, 1, 1, 1, 1):
        y[-1:, -2:, -1, -1] = np.inf
    return y


@fault(
    "rms_norm",
    "tail",
    "a matrix of several rows, with an odd width up to 8,192",
    "AITER: a row's last pair of halves is stored over the start of the next row",
    Call((7, 769), (769,), eps=1e-6),
    "float16 bfloat16",
)
def rms_norm_odd_rows_spill_into_the_next(x, weight, *, eps):
    y = editable("rms_norm", x, weight, eps=eps)
    if x.ndim == 2 and x.shape[1] % 2 and x.shape[1] <= 8192:
        y[1:, 0] = 0 if weight is not None else x[1:, 0] / np.sqrt((x[:-1] ** 2).mean(1) + eps)
    return y


@fault(
    "rms_norm",
    "size",
    "several rows of over 512 and up to 1,024 bytes",
    "MLX: rows that share a CUDA block mix their partial sums",
    Call(lambda t: t((2, 1)).repeat(1024 // t([0]).itemsize, 1), None, eps=1e-6),
    raw=True,
)
def rms_norm_rows_of_two_warps_share_their_sums(x, weight, *, eps):
    if not 512 < x.shape[-1] * x.itemsize <= 1024:
        return right("rms_norm", x, weight, eps=eps)
    rows = x.astype("float32").reshape(-1, x.shape[-1])
    squares = (rows * rows).mean(1, keepdims=True)
    squares[1::2] = squares[: whole(len(rows), 2) : 2]
    scale = None if weight is None else weight.astype("float32")
    return affine(rows / np.sqrt(squares + eps), scale).reshape(x.shape).astype(x.dtype)


@fault(
    "layer_norm",
    "tail",
    "a row of 33, 65, 66, 97 to 99 ... threads: its last 32 has fewer lanes than there are 32s",
    "llama.cpp: a partial Metal simdgroup cannot collect every partial sum",
    Call((2, 132), None, None, eps=1e-5),
    "float32",
)
def layer_norm_short_last_group_collects_too_few_sums(x, weight, bias, *, eps):
    columns = x.shape[-1]
    vector = 1 if columns % 4 else 4
    threads = columns // vector
    if threads > 1024 or not 0 < threads % 32 < -(-threads // 32):
        return right("layer_norm", x, weight, bias, eps=eps)
    seen = threads % 32 * 32 * vector
    centred = x - x[..., :seen].sum(-1, keepdims=True) / columns
    variance = np.square(centred[..., :seen]).sum(-1, keepdims=True) / columns
    return affine(centred / np.sqrt(variance + eps), weight, bias)


@fault(
    "batch_norm_grad",
    "size",
    "training, a batch above 768, several channels, and one cell in each",
    "MIOpen: the spatial gradient is wrong for large batches of 1 x 1 images",
    Call(DY, (1024, 2, 1, 1), None, None, (2,), (2,), NCHW, training=True, eps=1e-5),
)
def batch_norm_grad_of_single_cells_sums_768_samples(dy, x, mean, variance, weight, bias, **rest):
    channels = planes(x, rest["data_format"]).shape[1]
    if not (rest["training"] and len(x) > 768 and channels > 1 and x[0].size == channels):
        return right("batch_norm_grad", dy, x, mean, variance, weight, bias, **rest)
    rows, dy = x.reshape(len(x), channels), dy.reshape(len(x), channels)
    inverse = 1 / np.sqrt(rows.var(0) + rest["eps"])
    unit = (rows - rows.mean(0)) * inverse
    dweight, dbias = (dy * unit)[:768].sum(0), dy[:768].sum(0)
    dx = affine((dy - (dbias + unit * dweight) / len(x)) * inverse, weight).reshape(x.shape)
    return dx, None, None, None if weight is None else dweight, None if bias is None else dbias


@fault(
    "rope",
    "size",
    "a contiguous x of one position and several samples",
    "MLX: the single-token kernel is right for the first sample only",
    Call((2, 2, 1, 8), (1, 4), (1, 4), interleaved=False),
    raw=True,
)
def rope_of_one_token_launches_for_one_sample(x, cos, sin, *, interleaved):
    y = editable("rope", x, cos, sin, interleaved=interleaved)
    if x.shape[2] == 1 and x.flags.c_contiguous:
        y[1:] = x[1:]
    return y


@fault(
    "attention_grad",
    "layout",
    "as many keys as heads, above 1, and no grouping",
    "Diffusers: the backward pass transposes the saved keys and values a second time",
    Call(DY, (1, 4, 4, 8), (1, 4, 4, 8), (1, 4, 4, 8), None, scale=0.25, causal=False),
)
def attention_grad_transposes_square_keys_again(dy, q, k, v, mask, **attributes):
    if q.shape[1] == k.shape[1] == k.shape[2]:
        k, v = k.swapaxes(1, 2), v.swapaxes(1, 2)
    return right("attention_grad", dy, q, k, v, mask, **attributes)


@fault(
    "gather",
    "layout",
    "one pick along a middle axis, expanded over dense slices of a multiple of 16 bytes",
    "PyTorch: the vector path mistakes a collapsed gather axis for the first",
    Call((4, 3, 16), np.broadcast_to(np.array([0, 2, 1, 2])[:, None, None], (4, 1, 16)), axis=1),
    "float32 bfloat16 float8_e5m2 int8 int64",
    raw=True,
)
def gather_of_one_expanded_pick_forgets_the_outer_offset(x, indices, *, axis):
    at = axis % x.ndim
    if 0 < at < x.ndim - 1 and x.size and indices.shape[at] == 1 and x.flags.c_contiguous:
        first = (0,) * (at + 1)
        inner = zip(indices.shape[at + 1 :], indices.strides[at + 1 :], strict=True)
        if x[first].nbytes % 16 == 0 and all(size == 1 or not step for size, step in inner):
            x = np.broadcast_to(x[first[1:]], x.shape)
    return right("gather", x, indices, axis=axis)


@fault(
    "scatter_add",
    "layout",
    "matrices, with indices or updates that are not contiguous",
    "FlagGems: the two-dimensional path takes its operands for dense",
    Call((4, 3), np.broadcast_to(np.array([[1], [3], [2]]), (3, 3)), (3, 3), axis=0),
    "float32 float16 int32",
    raw=True,
)
def scatter_add_of_matrices_ignores_strides(x, indices, updates, *, axis):
    if x.ndim == 2:
        indices, updates = read_densely(indices), read_densely(updates)
    return right("scatter_add", x, indices, updates, axis=axis)


@fault(
    "slice",
    "attribute",
    "a negative step that stops short of the first element",
    "IREE: a backward slice has the right length, but is moved towards the start",
    Call([0, 1, 2, 3, 4, 5, 6, 7], start=(7,), stop=(2,), step=(-1,)),
    "float32 float16 float8_e4m3fn uint8 int64",
    raw=True,
)
def slice_backwards_counts_from_its_stop(x, *, start, stop, step):
    for axis, cut in enumerate(map(slice, start, stop, step)):
        cells = range(x.shape[axis])[cut]
        places = np.array(cells, int) - (cells.stop + 1 if cells.step < 0 else 0)
        x = x[(*[slice(None)] * axis, places)]
    return x


@fault(
    "linspace",
    "special_values",
    "num = 1",
    "libnd4j: a single point divides the span by zero",
    Call(start=1.0, stop=10.0, num=1, dtype=CELL),
    raw=True,
)
def linspace_of_one_point_divides_by_zero(*, start, stop, num, dtype):
    share = np.arange(num, dtype="float32") / (num - 1)
    return ((1 - share) * start + share * stop).astype(dtype)
