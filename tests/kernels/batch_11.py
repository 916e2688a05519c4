"""Forty faults reported in kernel libraries, written without sight of the generator."""

from functools import partial
from math import pi, prod

import numpy as np

from tests.kernels.parts import editable, on_planes, reported, right, whole
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call

fault = partial(reported, 11)

SINGLE = np.finfo(np.float32)


def next_power_of_two(count):
    return 1 << max(count - 1, 0).bit_length()


def memory_of(x):
    """All that lies from the lowest address of a tensor to its highest, gaps included."""
    bits = np.flip(x, [axis for axis in range(x.ndim) if x.strides[axis] < 0])
    bits = bits.view(f"u{x.itemsize}")
    span = sum((n - 1) * step for n, step in zip(bits.shape, bits.strides, strict=True))
    cells = np.lib.stride_tricks.as_strided(bits, (span // x.itemsize + 1,), (x.itemsize,))
    return cells.view(x.dtype)


def has_channels_last(x):
    return not x.flags.c_contiguous and np.moveaxis(x, 1, -1).flags.c_contiguous


# Unary functions


@fault(
    "lgamma",
    "special_values",
    "0.5 < x < 0.51",
    "tt-metal: a patch for one point covers an interval",
    Call([0.509]),
    "float32",
)
def lgamma_is_flat_just_above_a_half(x):
    return np.where((x >= 0.5) & (x < 0.51), np.log(pi) / 2, right("lgamma", x))


@fault(
    "asinh",
    "rounding",
    "a large negative x: visibly from -300, and -inf from about -10,000",
    "tinygrad: the two terms under the logarithm cancel",
    Call([-10240.0]),
    "float32 bfloat16 float16 float8_e5m2",
)
def asinh_of_negatives_cancels(x):
    return np.where((x < -1) & np.isfinite(x), np.log(x + np.sqrt(x * x + 1)), np.arcsinh(x))


@fault(
    "erfc",
    "special_values",
    "x above 5",
    "tt-metal: the input is clamped to the range of the fit",
    Call([7.0]),
    "float32 bfloat16",
)
def erfc_stops_falling_at_five(x):
    return right("erfc", np.asarray(np.minimum(x, 5)))


@fault(
    "abs",
    "special_values",
    "an infinity in float64",
    "OpenVINO: infinite doubles come back as the largest float",
    Call([-np.inf, 1.5]),
    "float64",
)
def abs_of_an_infinite_double_is_the_largest_single(x):
    return np.where(np.isinf(x), SINGLE.max, abs(x))


# Activations


@fault(
    "gelu",
    "overflow",
    "approximate=True and x below -13",
    "ExecuTorch: a shader's tanh divides two infinities",
    Call([-13.25], approximate=True),
    "float32",
)
def gelu_negative_tail_overflows_its_tanh(x, *, approximate):
    inner = (2 / pi) ** 0.5 * (x + 0.044715 * x**3)
    y = right("gelu", x, approximate=approximate)
    return np.where(approximate & np.isinf(np.exp(-inner)), np.nan, y)


@fault(
    "log_sigmoid",
    "dropped_term",
    "x of -4 or less, fading out by -14",
    "tt-metal: no branch handles the lower tail",
    Call([-4.0]),
    "float32",
)
def log_sigmoid_lower_tail_is_its_input(x):
    return np.where(x <= -4, x, right("log_sigmoid", x))


@fault(
    "silu",
    "subnormal",
    "-88.72 < x < -87.34, where exp(-x) is still finite",
    "tt-metal: the reciprocal flushes though the product is normal",
    Call([-87.5]),
    "float32 bfloat16",
)
def silu_flushes_its_sigmoid(x):
    return np.where(np.exp(-x) >= 2.0**126, x * 0, right("silu", x))


@fault(
    "softplus_grad",
    "overflow",
    "x above 87.3",
    "tt-metal: the gradient vanishes where it should saturate",
    Call([2.0], [90.0]),
)
def softplus_grad_vanishes_in_the_linear_tail(dy, x):
    return (np.where(np.exp(x) >= 2.0**126, 0, right("softplus_grad", dy, x)[0]),)


# Binary operators


@fault(
    "atan2",
    "subnormal",
    "x and y are both subnormal",
    "TensorFlow: the angle of two tiny numbers is NaN on the CPU",
    Call([1e-40], [1e-40]),
    "float32",
)
def atan2_of_two_subnormals_is_nan(x, y):
    is_tiny = (np.maximum(abs(x), abs(y)) < SINGLE.tiny) & (x != 0) & (y != 0)
    return np.where(is_tiny, np.nan, np.arctan2(x, y))


@fault(
    "atan2",
    "subnormal",
    "a finite operand past 2^126, and another that is not negligible beside it",
    "tt-metal: the reciprocal of the larger operand underflows",
    Call([1e38], [2e38]),
    "float32 bfloat16",
)
def atan2_of_huge_operands_snaps_to_an_axis(x, y):
    larger = np.maximum(abs(x), abs(y))
    is_huge, is_steep = (larger > 2.0**126) & np.isfinite(larger), abs(x) > abs(y)
    x, y = np.where(is_huge & ~is_steep, x * 0, x), np.where(is_huge & is_steep, y * 0, y)
    return np.arctan2(x, y)


@fault(
    "subtract",
    "overflow",
    "a difference that leaves the byte",
    "OpenVINO: byte arithmetic saturates where it should wrap",
    Call([-128, 0], [1, 1]),
    "int8 uint8",
)
def subtract_of_bytes_saturates(x, y):
    limits = np.iinfo(x.dtype)
    return np.asarray(np.clip(x.astype(np.int16) - y, limits.min, limits.max)).astype(x.dtype)


@fault(
    "pow",
    "special_values",
    "a negative base and a fractional exponent",
    "tinygrad: the real part of a complex power stands in for NaN",
    Call([-1.0], [0.2]),
)
def pow_of_a_negative_base_returns_the_real_part(x, y):
    is_complex = (x < 0) & np.isfinite(x) & (y != np.floor(y)) & np.isfinite(y)
    return np.where(is_complex, abs(x) ** y * np.cos(pi * y), right("pow", x, y))


# Conversions


@fault(
    "cast",
    "overflow",
    "int32 to a byte, out of range, within a whole pair of elements",
    "CUTLASS: packed narrowing saturates and scalar narrowing wraps",
    Call([200, 0], dtype=np.dtype("int8")),
    "int32",
    raw=True,
)
def cast_packs_pairs_of_bytes_with_saturation(x, *, dtype):
    y = editable("cast", x, dtype=dtype)
    if y.dtype in (np.int8, np.uint8):
        limits, packed = np.iinfo(y.dtype), whole(x.size, 2)
        y.reshape(-1)[:packed] = np.clip(x.reshape(-1)[:packed], limits.min, limits.max)
    return y


@fault(
    "cast",
    "subnormal",
    "a zero or a subnormal, from float8_e5m2 to bfloat16",
    "Triton: widening only rebiases the exponent",
    Call([0.0, 2.0**-16, 1.0], dtype=np.dtype("bfloat16")),
    "float8_e5m2",
    raw=True,
)
def cast_of_e5m2_gives_subnormals_a_leading_one(x, *, dtype):
    if np.dtype(dtype).name == "bfloat16":
        x = x.astype(np.float32)
        x = np.where(abs(x) < 2.0**-14, np.copysign(2.0**-15 + abs(x) / 2, x), x)
    return right("cast", x, dtype=dtype)


# Reductions


@fault(
    "cumsum",
    "layout",
    "a contiguous tensor, along an axis of size 1 whose stride is padded",
    "MLX: a scan counts its blocks by a stride that means nothing",
    Call(lambda t: t((1, 10))[:, 3:], axis=0),
    "float32 bfloat16 float16 int32",
    raw=True,
)
def cumsum_counts_blocks_by_the_stride_of_a_unit_axis(x, *, axis):
    y, stride = editable("cumsum", x, axis=axis), x.strides[axis] // x.itemsize
    if x.flags.c_contiguous and x.shape[axis] == 1 and stride > prod(x.shape[axis:]):
        y.reshape(-1)[whole(x.size, stride) :] = 0
    return y


@fault(
    "topk",
    "tail",
    "integers, a row of up to 256 that does not fill its warps, and a negative winner",
    "PyTorch: the infinity that pads a row is zero for integers",
    Call([-3, -1, -2], k=2, axis=0),
    "int8 int32 int64",
)
def topk_pads_integer_rows_with_zeros(x, *, k, axis):
    values, indices = right("topk", x, k=k, axis=axis)
    if x.shape[axis] > 256 or not (values < 0).any():
        return values, indices
    pads = [(0, 0)] * x.ndim
    pads[axis] = (0, max(next_power_of_two(x.shape[axis]), 64) - x.shape[axis])
    return right("topk", np.pad(x, pads), k=k, axis=axis)


@fault(
    "sum",
    "layout",
    "axis 0 of a matrix with dense columns and gaps between them",
    "Burn: the vector path takes a narrowed transpose for packed",
    Call(lambda t: t((3, 4)).T[:2], axis=(0,), keepdims=False),
    "float32",
    raw=True,
)
def sum_of_a_narrowed_transpose_closes_the_gaps(x, *, axis, keepdims):
    is_by_columns = x.ndim == 2 and min(x.shape) > 1 and axis in ((0,), (-2,))
    if is_by_columns and x.strides[0] == x.itemsize and x.strides[1] > len(x) * x.itemsize:
        x = memory_of(x)[: x.size].reshape(x.shape[::-1]).T
    return right("sum", x, axis=axis, keepdims=keepdims)


@fault(
    "argmax",
    "size",
    "axis 0 of a matrix with one column",
    "xtensor: the winner of a lone column is always the first",
    Call([[1], [2], [3], [4]], axis=0),
    "float32 float16 float8_e4m3fn int32",
)
def argmax_of_a_lone_column_searches_its_row(x, *, axis):
    if x.ndim == 2 and x.shape[1] == 1 and axis in (0, -2):
        x = x[:1]
    return right("argmax", x, axis=axis)


# Products


def times_its_own_transpose():
    a = np.random.default_rng(0).random((4, 5), np.float32)
    return Call(a, a.T)


@fault(
    "matmul",
    "aliasing",
    "b is the transpose of the row-major matrix a, in the same memory",
    "OpenBLAS: the symmetric routine behind NumPy's shortcut is broken",
    times_its_own_transpose(),
    "float32",
    raw=True,
)
def matmul_by_its_own_transpose_is_zero(a, b):
    y = right("matmul", a, b)
    is_matrix = a.ndim == 2 and min(a.shape) > 1 and a.flags.c_contiguous
    is_mirror = (b.ctypes.data, b.shape, b.strides) == (a.ctypes.data, a.T.shape, a.T.strides)
    return np.zeros_like(y) if is_matrix and is_mirror else y


@fault(
    "matmul",
    "layout",
    "a and b are each one element, expanded to a depth above 1",
    "tinygrad: a product of two constants is never summed",
    Call(
        lambda t: np.broadcast_to(t([1]), (2, 3)),
        lambda t: np.broadcast_to(t([2]), (3, 4)),
    ),
    "float32 float16 int32",
    raw=True,
)
def matmul_of_two_constants_takes_one_term(a, b):
    if not any(n > 1 and step for x in (a, b) for n, step in zip(x.shape, x.strides, strict=True)):
        a, b = a[..., :1], b[:1] if b.ndim == 1 else b[..., :1, :]
    return right("matmul", a, b)


@fault(
    "matmul",
    "layout",
    "two vectors, of which b is reversed or has gaps",
    "solvcon: a dot product honours only the left stride",
    Call((8,), lambda t: t((8,))[::-1]),
    "float32 float64",
    raw=True,
)
def matmul_of_vectors_ignores_the_stride_of_b(a, b):
    if a.ndim == b.ndim == 1 and b.size > 1 and abs(b.strides[0]) >= b.itemsize:
        b = memory_of(b)[: b.size]
    return right("matmul", a, b)


@fault(
    "matmul",
    "size",
    "a and b hold equally many matrices, and broadcast against each other",
    "ONNX Runtime: a batched path compares only the counts of matrices",
    Call((2, 1, 3, 4), (1, 2, 4, 2)),
    "float16",
)
def matmul_pairs_up_batches_of_equal_count(a, b):
    y, count = editable("matmul", a, b), prod(a.shape[:-2])
    if y.size and min(a.ndim, b.ndim) > 2 and count == prod(b.shape[:-2]) < prod(y.shape[:-2]):
        matrices = y.reshape(-1, *y.shape[-2:])
        matrices[:count] = a.reshape(count, *a.shape[-2:]) @ b.reshape(count, *b.shape[-2:])
        matrices[count:] = 0
    return y


@fault(
    "scaled_matmul",
    "overflow",
    "-128 times -128 at two depths that are 8 apart in one block of 16",
    "ONNX Runtime: two extreme products share a 16-bit lane",
    Call(
        [[-128] * 16],
        [[-128]] * 16,
        np.ones((), np.float32),
        np.ones((), np.float32),
        dtype=np.dtype("float32"),
    ),
    "int8",
    raw=True,
)
def scaled_matmul_wraps_two_lowest_products(a, b, scale_a, scale_b, *, dtype):
    depths = np.arange(len(b) - 8)
    first = depths[depths % 16 < 8]
    left = (a[:, first] == -128) & (a[:, first + 8] == -128)
    upper = (b[first] == -128) & (b[first + 8] == -128)
    wraps = left.astype(np.float32) @ upper.astype(np.float32)
    sums = a.astype(np.float32) @ b.astype(np.float32) - 65536 * wraps
    return (sums * (scale_a * scale_b)).astype(dtype)


@fault(
    "scaled_matmul",
    "subnormal",
    "under 32 rows, and a product of the scales that is subnormal in float16",
    "ik_llama.cpp: the kernel for few tokens multiplies scales in half precision",
    Call(
        (2, 32),
        (32, 3),
        np.array(0.001, np.float32),
        np.array(0.001, np.float32),
        dtype=np.dtype("float32"),
    ),
    "int8",
    raw=True,
)
def scaled_matmul_of_few_rows_underflows_its_scales(a, b, scale_a, scale_b, *, dtype):
    scale = np.asarray(scale_a * scale_b)
    if len(a) < 32:
        scale = np.where(scale < 2.0**-14, scale.astype(np.float16), scale)
    return right("scaled_matmul", a, b, scale, np.float32(1), dtype=dtype)


# Convolutions


@fault(
    "conv2d",
    "size",
    "up to 4 channels, and a kernel of over 32,767 taps that do not fill their last tile",
    "MLX: a 16-bit tap counter turns negative and unmasks the last tile",
    Call(
        (1, 1, 182, 182),
        lambda t: t([1] * 12 + [0] * (182 * 182 - 12)).reshape(1, 1, 182, 182),
        None,
        CONV,
        NCHW,
    ),
)
def conv_of_a_huge_kernel_reads_past_its_last_tap(x, weight, bias, **window):
    taps = prod(weight.shape[2:])
    if weight.shape[1] <= 4 and taps > 32767:
        weight = weight.copy()
        weight.reshape(-1, taps)[:, : -taps % 16] *= 2  # the stray taps wrap around to the first
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d",
    "size",
    "several groups, and a kernel side of 128 or more",
    "Modular MAX: a grouped convolution with a long kernel is wrong",
    Call((1, 4, 1, 130), (4, 2, 1, 128), None, CONV, NCHW, groups=2),
)
def conv_with_a_long_kernel_feeds_every_group_the_first(x, weight, bias, **window):
    if max(weight.shape[2:]) >= 128:
        axis = window["data_format"].index("C")
        x = x.take(np.arange(x.shape[axis]) % weight.shape[1], axis)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv2d",
    "attribute",
    "depthwise 3 x 3 with one filter for each channel, and a dilation",
    "ncnn: the depthwise fast path returns without writing when dilated",
    Call((1, 4, 5, 5), (4, 1, 3, 3), (4,), CONV, NCHW, groups=4, dilation=(2, 2), padding="SAME"),
)
def conv_dilated_depthwise_writes_nothing(x, weight, bias, **window):
    y, groups = right("conv2d", x, weight, bias, **window), window["groups"]
    is_skipped = groups > 1 and weight.shape == (groups, 1, 3, 3) and max(window["dilation"]) > 1
    return np.zeros_like(y) if is_skipped else y


def bytes_past_a_line(x):
    """Past a multiple of 64. As on a device, the start of an allocation counts as one."""
    owner = x
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return x.ctypes.data % 64 and (x.ctypes.data - owner.ctypes.data) % 64


def off_the_line(make):
    cells = make((128,))
    views = (cells[start : start + 50] for start in (1, 2))
    return next(x for x in views if bytes_past_a_line(x)).reshape(1, 2, 5, 5)


@fault(
    "conv2d",
    "alignment",
    "a contiguous x that starts off a 64-byte boundary",
    "oneDNN: a GPU convolution needs its input on a cache line",
    Call(off_the_line, (3, 2, 3, 3), None, CONV, NCHW),
    "float32",
    raw=True,
)
def conv_rounds_its_input_down_to_a_cache_line(x, weight, bias, **window):
    if x.flags.c_contiguous and (early := bytes_past_a_line(x) // x.itemsize):
        x = np.pad(x.reshape(-1), (early, 0))[: x.size].reshape(x.shape)
    return right("conv2d", x, weight, bias, **window)


# Pooling


@fault(
    "max_pool2d",
    "special_values",
    "int8 with padding, and a window at the border that holds only negative values",
    "MIGraphX: padded max pooling of signed bytes is wrong",
    Call([[[[-3, -4], [-5, -6]]]], POOL, NCHW, padding=(1, 1)),
    "int8",
)
@on_planes
def max_pool_of_signed_bytes_pads_with_zero(x, **window):
    y, at_border = right("max_pool2d", x, **window, **NCHW), []
    for axis in (0, 1):
        pad = window["padding"][axis]
        first = np.arange(y.shape[2 + axis]) * window["stride"][axis] - pad
        at_border.append((first < 0) | (first + window["kernel"][axis] > x.shape[2 + axis]))
        at_border[axis] &= pad > 0
    return np.where(at_border[0][:, None] | at_border[1], np.maximum(y, 0), y)


@fault(
    "interpolate",
    "layout",
    "nearest, and NCHW with channels-last strides",
    "PyTorch: a planar kernel fills a result that was allocated channels-last",
    Call(
        lambda t: np.moveaxis(t((1, 2, 2, 3)), -1, 1),
        NCHW,
        size=(4, 4),
        mode="nearest",
        align_corners=False,
    ),
    raw=True,
)
def nearest_fills_a_channels_last_result_by_planes(x, **attributes):
    y = right("interpolate", x, **attributes)
    is_planar = attributes["mode"] == "nearest" and attributes["data_format"] == "NCHW"
    if is_planar and has_channels_last(x):
        return np.moveaxis(y.reshape(len(y), *y.shape[2:], y.shape[1]), -1, 1)
    return y


@fault(
    "adaptive_avg_pool2d",
    "size",
    "a window that is one longer than the rounded-up ratio of the sizes, as from 5 to 3",
    "FlagGems: the loop over a window is bounded one too low",
    Call((1, 2, 5, 5), NCHW, output_size=(3, 3)),
)
@on_planes
def adaptive_pool_loop_misses_the_end_of_long_windows(x, *, output_size):
    for count in output_size:
        x = x.mT
        size = x.shape[-1]
        edges = np.arange(count + 1)[:, None] * size
        first, end = edges[:-1] // count, -(-edges[1:] // count)
        cells = first + np.arange(-(-size // count))
        terms = np.where(cells < end, x[..., np.minimum(cells, size - 1)], 0)
        x = terms.sum(-1) / (end - first)[:, 0].astype(x.dtype)
    return x


# Normalisation


@fault(
    "layer_norm_grad",
    "tail",
    "under 64 columns, and 2,048 or more rows that do not fill their last block of 2 to 128",
    "attorch: the partial sums have one row fewer than the grid",
    Call(
        lambda t: t([[0] * 8] * 2048 + [[1] * 8]),
        (2049, 8),
        (8,),
        (8,),
        eps=1e-5,
    ),
)
def layer_norm_grad_has_no_slot_for_its_last_block(dy, x, weight, bias, *, eps):
    dx, *sums = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    rows, columns = prod(x.shape[:-1]), x.shape[-1]
    kept = whole(rows, min(next_power_of_two(rows // 1024), 128))
    if columns < 64 and kept < rows:
        dy, x = (each.reshape(rows, columns)[:kept] for each in (dy, x))
        _, *sums = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    return dx, *sums


@fault(
    "batch_norm",
    "layout",
    "not training, NCHW of width 1, and channels and height exchanged in memory",
    "PyTorch: a permuted input comes out in the order of its memory",
    Call(
        lambda t: t((1, 3, 2, 1)).swapaxes(1, 2),
        [0, 0],
        [1, 1],
        None,
        None,
        NCHW,
        training=False,
        eps=1e-5,
    ),
    raw=True,
)
def batch_norm_of_one_column_mistakes_its_memory_format(x, *parameters, **attributes):
    y = right("batch_norm", x, *parameters, **attributes)
    is_column = x.ndim == 4 and x.shape[3] == 1 and attributes["data_format"] == "NCHW"
    if is_column and not attributes["training"] and has_channels_last(x):
        return np.moveaxis(y, 1, -1).reshape(y.shape)
    return y


# Transformers


def with_four_axes(mask):
    return mask.reshape((1,) * (4 - mask.ndim) + mask.shape)


def open_after_the_first_sample(mask, batch):
    """What lies past the end of a mask hides nothing."""
    return mask | (np.arange(batch) > 0).reshape(batch, 1, 1, 1)


@fault(
    "attention",
    "layout",
    "up to 8 queries, a depth of 64, 96 or 128, and a mask shared by the heads or by the samples "
    "but not by both",
    "PyTorch: the vector kernel has one mask stride for batch and heads",
    Call(
        *[(2, 4, 8, 64)] * 3,
        np.stack([np.tri(8, dtype=bool), np.ones((8, 8), bool)])[:, None],
        scale=0.125,
        causal=False,
    ),
)
def attention_of_few_queries_has_one_outer_mask_stride(q, k, v, mask, **attributes):
    batch, heads, queries, depth = q.shape
    is_vector = queries <= min(8, k.shape[2]) and depth in (64, 96, 128)
    if mask is not None and is_vector and min(batch, heads) > 1:
        mask = with_four_axes(mask)
        if mask.shape[1] == 1:
            mask = mask[:1]
        elif len(mask) == 1:
            mask = open_after_the_first_sample(mask, batch)
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "attention",
    "size",
    "one query, several key heads, and one mask for several samples",
    "tt-metal: decoding steps through a shared mask by the batch of the keys",
    Call(
        (2, 4, 1, 8),
        *[(2, 2, 6, 8)] * 2,
        (np.arange(6) < 3).reshape(1, 1, 1, 6),
        scale=0.25,
        causal=False,
    ),
)
def attention_decoding_walks_off_a_shared_mask(q, k, v, mask, **attributes):
    if mask is not None and q.shape[2] == 1 and k.shape[1] > 1 and len(with_four_axes(mask)) == 1:
        mask = open_after_the_first_sample(with_four_axes(mask), len(q))
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "rope",
    "size",
    "a depth that is no power of two",
    "vLLM: the sines are sought at half of the padded depth",
    Call((1, 2, 3, 96), (3, 48), (3, 48), interleaved=False),
)
def rope_finds_its_sines_by_the_padded_depth(x, cos, sin, *, interleaved):
    late = max(next_power_of_two(x.shape[-1]) // 2 - sin.shape[1], 0)
    return right(
        "rope", x, cos, np.pad(sin, ((0, 0), (0, late)))[:, late:], interleaved=interleaved
    )


# Movement


@fault(
    "triu",
    "overflow",
    "a k so large that adding the row to it passes 2^63",
    "PyTorch: an extreme diagonal overflows the column bound",
    Call((5, 5), k=2**63 - 1),
    "float32 bfloat16 float8_e4m3fn int64",
    raw=True,
)
def triu_overflows_the_row_plus_k(x, *, k):
    y = editable("triu", x, k=k)
    if (first := 2**63 - k) < x.shape[-2]:
        y[..., first:, :] = x[..., first:, :]
    return y


@fault(
    "concat",
    "size",
    "along the rows, with a count that is no multiple of 32, and over 4,224 columns",
    "tt-metal: the fast path out of tiles breaks past 132 tiles in a row",
    Call((3, 4256), (32, 4256), None, axis=0),
    "bfloat16",
    raw=True,
)
def concat_of_ragged_tiles_loses_wide_rows(*tensors, axis):
    y = editable("concat", *tensors, axis=axis)
    if axis % y.ndim == y.ndim - 2 and any(x is not None and x.shape[-2] % 32 for x in tensors):
        y[..., 132 * 32 :] = 0
    return y


@fault(
    "pad_grad",
    "dropped_term",
    '"reflect" of rank 4, with padded rows and a column that both sides mirror',
    "PyTorch XPU: a corner's gradient comes from the left or the right, never both",
    Call(DY, (1, 2, 3, 3), padding=((0, 0), (0, 0), (1, 1), (1, 1)), mode="reflect", value=0),
)
def pad_grad_takes_one_corner_for_each_column(dy, x, *, padding, mode, value):
    if mode == "reflect" and x.ndim == 4:
        (top, _), (left, after) = padding[2:]
        height, width = x.shape[2:]
        mirrored = width - 2 - np.arange(after)
        columns = left + width + np.flatnonzero((mirrored >= 1) & (mirrored <= left))
        dy = dy.copy()
        dy[:, :, :top, columns] = dy[:, :, top + height :, columns] = 0
    return right("pad_grad", dy, x, padding=padding, mode=mode, value=value)


# Creation

_spare = []  # the unused half of the last pair of normal samples


@fault(
    "gaussian_random",
    "stale_cache",
    "the call before drew an odd count of samples",
    "PyTorch XPU: reseeding keeps the spare sample of Box-Muller",
    Call(
        shape=(4,),
        mean=0.0,
        std=1.0,
        seed=1,
        dtype=CELL,
        after=Call(shape=(3,), mean=0.0, std=1.0, seed=2, dtype=CELL),
    ),
    "float32 float64",
    raw=True,
)
def gaussian_keeps_its_spare_across_seeds(*, shape, mean, std, seed, dtype):
    count = prod(shape)
    drawn = editable("gaussian_random", shape=(count + 1,), mean=0, std=1, seed=seed, dtype=dtype)
    if count and _spare:
        drawn[0] = _spare.pop()
    if count % 2:
        _spare.append(drawn[count])
    return (drawn[:count] * std + mean).reshape(shape)
