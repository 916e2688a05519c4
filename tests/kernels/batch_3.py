"""Forty faults of kinds reported in kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import (
    bfloat16,
    by_rows,
    editable,
    in_memory_order,
    is_permuted,
    planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, POOL, Call, correlation

fault = partial(reported, 3)
PAD_1 = ((1, 1), (1, 1))


@fault(
    "rsqrt",
    "rounding",
    "the elements past the last whole vector of 8",
    "TensorFlow: the scalar path rounds twice",
    Call([1.0078125]),
    "bfloat16",
)
def rsqrt_tail_rounds_the_root(x):
    y, tail = editable("rsqrt", x), whole(x.size, 8)
    y.flat[tail:] = 1 / bfloat16(np.sqrt(x.flat[tail:]))
    return y


@fault(
    "sign",
    "size",
    "contiguous, with at least 32,768 elements",
    "PyTorch: bfloat16 lanes are out of order in large tensors",
    Call((32768,)),
    "bfloat16",
    raw=True,
)
def sign_packs_lanes_out_of_order(x):
    y = editable("sign", x)
    if x.size >= 32768 and x.flags.c_contiguous:
        lanes = y.reshape(-1)[: whole(x.size, 16)].reshape(-1, 4, 4)
        lanes[:, [1, 2]] = lanes[:, [2, 1]]
    return y


@fault(
    "tanh",
    "rounding",
    "2^-12 < |x| < 2^-6",
    "tt-metal: tanh cancels for small values",
    Call([3e-4, 7e-4]),
    "float32",
)
def tanh_leaves_its_series_early(x):
    return np.where((abs(x) > 2**-12) & (abs(x) < 2**-6), 2 / (1 + np.exp(-2 * x)) - 1, np.tanh(x))


@fault(
    "abs",
    "layout",
    "a negative integer, in a tensor with gaps along its last axis",
    "tt-metal: integers are treated as the bits of floats",
    Call(lambda t: t((16,))[::2]),
    "int32 int64",
    raw=True,
)
def abs_of_strided_integers_clears_the_sign_bit(x):
    if x.ndim and x.shape[-1] > 1 and x.strides[-1] > x.itemsize and not is_permuted(x):
        return x & np.iinfo(x.dtype).max
    return right("abs", x)


@fault(
    "gelu",
    "overflow",
    "approximate=True and 10.1 < x < 16",
    "PyTorch MPS: tanh overflows inside gelu",
    Call([11.0], approximate=True),
)
def gelu_clamps_its_exponent_too_late(x, *, approximate):
    y = right("gelu", x, approximate=approximate)
    return np.where((x > 10.1) & (x < 16), np.float32(np.nan), y) if approximate else y


@fault(
    "silu_grad",
    "layout",
    "rank 4, dy is dense but permuted, and x is contiguous",
    "PyTorch: a gradient is read in the layout of the input",
    Call(lambda t: t((2, 4, 5, 3)).transpose(0, 3, 1, 2), (2, 3, 4, 5)),
    raw=True,
)
def silu_grad_asks_only_x_for_its_layout(dy, x):
    if x.ndim == 4 and x.flags.c_contiguous and is_permuted(dy):
        dy = in_memory_order(dy)
    return right("silu_grad", dy, x)


@fault(
    "swiglu",
    "tail",
    "several rows of over 1,024 columns, not a multiple of 8",
    "tt-metal: the tail of a wide row is wrong",
    Call((2, 1030), (2, 1030)),
)
def swiglu_tail_reads_the_first_row(gate, up):
    if gate.ndim > 1 and gate.size and gate.shape[-1] > 1024:
        up, tail = up.copy(), whole(gate.shape[-1], 8)
        up[..., tail:] = up.reshape(-1, up.shape[-1])[0, tail:].copy()
    return right("swiglu", gate, up)


@fault(
    "remainder",
    "overflow",
    "x / y overflows, within a whole vector of 8",
    "PyTorch: the vector remainder is NaN for a huge quotient",
    Call([1e38] * 8, [1e-3]),
    "float32 bfloat16",
)
def remainder_vectors_overflow_the_quotient(x, y):
    z = editable("remainder", x, y)
    in_vector = np.arange(z.size).reshape(z.shape) < whole(z.size, 8)
    z[in_vector & np.isinf(x / y)] = np.nan
    return z


@fault(
    "pow",
    "special_values",
    "a negative base and an odd exponent past 32,767",
    "tt-metal: the parity of an exponent is taken in 16 bits",
    Call([-1.0], [32769.0]),
    "float32 float64",
)
def pow_takes_parity_in_sixteen_bits(x, y):
    z = right("pow", x, y)
    return np.where(abs(y) > 32767, abs(z), z)


@fault(
    "floor_divide",
    "attribute",
    "y is one negative element, and x has several",
    "Warp: integer floor division truncates",
    Call([7, 9], [-2]),
    "int8 int32 int64",
)
def floor_divide_by_a_negative_scalar_truncates(x, y):
    z = right("floor_divide", x, y)
    if y.size == 1 and x.size > 1 and y.item() < 0:
        return z + ((z < 0) & (z * y != x)).astype(z.dtype)
    return z


@fault(
    "add_grad",
    "dropped_term",
    "y is a row of under 64, added to 1,024 or more rows, not a multiple of 8",
    "attorch: the buffer of partial sums lacks the last block",
    Call(DY, (1029, 8), (8,)),
)
def add_grad_has_no_room_for_the_last_rows(dy, x, y):
    dx, dbias = right("add_grad", dy, x, y)
    if y.ndim == 1 and 0 < y.size < 64 and dy.shape[-1] == y.size and dy.size >= 1024 * y.size:
        rows = dy.reshape(-1, y.size)
        dbias = rows[: whole(len(rows), 8)].sum(0)
    return dx, dbias


@fault(
    "quantize",
    "overflow",
    "an axis, a zero point, int8, and |x / scale| past 127",
    "torch-mlir: the cast comes before the zero point",
    Call([200.0], [1.0], np.int8([-128]), axis=0, dtype=np.dtype("int8")),
    raw=True,
)
def quantize_saturates_before_the_zero_point(x, scale, zero_point, *, axis, dtype):
    if axis is not None and zero_point is not None and dtype == np.int8:
        x = right("quantize", x, scale, None, axis=axis, dtype=dtype).astype(x.dtype)
        scale = np.ones_like(scale)
    return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "dequantize",
    "attribute",
    "zero points along the last axis, whose size is a multiple of 16",
    "tract: per-axis parameters are read as scalars",
    Call(np.ones((2, 16), "int8"), [1.0] * 16, np.arange(16, dtype="int8"), axis=-1, dtype=CELL),
    raw=True,
)
def dequantize_vectors_share_a_zero_point(x, scale, zero_point, *, axis, dtype):
    if zero_point is not None and axis in (-1, x.ndim - 1) and x.shape[-1] % 16 == 0:
        zero_point = zero_point[::16].repeat(16)
    return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)


@fault(
    "cast",
    "rounding",
    "to float8_e5m2, just past a tie",
    "tt-metal: a composite conversion rounds unlike the fused one",
    Call([1.1251], dtype=np.dtype("float8_e5m2")),
    "float32",
    raw=True,
)
def cast_to_e5m2_goes_through_float16(x, *, dtype):
    return right("cast", x.astype(np.float16) if dtype.name == "float8_e5m2" else x, dtype=dtype)


@fault(
    "cumsum",
    "dropped_term",
    "over 4,096 terms, along an axis with several elements inside it",
    "Jittor: a scan is wrong past 4,096",
    Call((4100, 2), axis=0),
)
def cumsum_of_columns_carries_the_first_column(x, *, axis):
    y = editable("cumsum", x, axis=axis)
    axis %= x.ndim
    if x.size and x.shape[axis] > 4096:
        columns = y.reshape(int(np.prod(x.shape[:axis])), x.shape[axis], -1)
        columns[:, 4096:, 1:] += columns[:, 4095:4096, :1] - columns[:, 4095:4096, 1:]
    return y


@fault(
    "topk",
    "size",
    "k > 32, of more than k",
    "eLLM: top-k holds one register of 32",
    Call((100,), k=50, axis=0),
    raw=True,
)
def topk_second_pass_skips_one(x, *, k, axis):
    if not 32 < k < x.shape[axis]:
        return right("topk", x, k=k, axis=axis)
    return tuple(np.delete(y, 32, axis) for y in right("topk", x, k=k + 1, axis=axis))


@fault(
    "softmax",
    "special_values",
    "the first 128 of a longer row are -inf",
    "vLLM: softmax is NaN under a mask of -inf",
    Call([-np.inf] * 128 + [0.0], axis=0),
)
def softmax_rescales_a_masked_first_block(x, *, axis):
    y = right("softmax", x, axis=axis)
    if x.shape[axis] <= 128:
        return y
    masked = np.isneginf(x.take(range(128), axis)).all(axis, keepdims=True)
    return np.where(masked, np.float32(np.nan), y)


@fault(
    "argmax",
    "layout",
    "a permuted tensor of rank 3 or more, along its first axis",
    "PyTorch MPS: argmax takes a permuted tensor for contiguous",
    Call(lambda t: t((5, 3, 4)).mT, axis=0),
    raw=True,
)
def argmax_of_the_outer_axis_flattens_in_memory(x, *, axis):
    if x.ndim > 2 and axis % x.ndim == 0 and is_permuted(x):
        x = in_memory_order(x)
    return right("argmax", x, axis=axis)


@fault(
    "sum",
    "tail",
    "axes with a kept one between them; the last is over 64 and odd",
    "tt-metal: the tail of a wide row is wrong",
    Call((2, 3, 67), axis=(0, 2), keepdims=False),
)
def sum_of_split_axes_loads_pairs(x, *, axis, keepdims):
    axes = sorted(a % x.ndim for a in axis or ())
    if axes and axes[-1] == x.ndim - 1 and len(axes) < x.ndim - axes[0] and x.shape[-1] > 64:
        x = x[..., : whole(x.shape[-1], 2)]
    return by_rows(lambda rows: rows.sum(1), x, axis, keepdims)


@fault(
    "matmul",
    "size",
    "matrices of at most 8 rows, with a depth over 1,024 that is a multiple of 64 but not of 1,024",
    "AITER: a split of the depth is no whole number of tiles",
    Call((2, 1280), (1280, 4)),
)
def matmul_splits_read_into_their_neighbours(a, b):
    depth = a.shape[-1]
    if a.ndim == b.ndim == 2 and len(a) <= 8 and depth > 1024 and depth % 64 == 0:
        span = -(-depth // 8 // 128) * 128
        return sum(a[:, at : at + span] @ b[at : at + span] for at in range(0, depth, depth // 8))
    return right("matmul", a, b)


@fault(
    "matmul",
    "attribute",
    "rank 4, and only the second axis of b is broadcast",
    "oneDNN: a batch axis of size 1 is folded wrongly",
    Call((2, 3, 4, 5), (2, 1, 5, 4)),
)
def matmul_wraps_the_folded_batch_index(a, b):
    if a.ndim == b.ndim == 4 and a.size and b.shape[:2] == (len(a), 1):
        b = b[np.arange(len(a) * a.shape[1]).reshape(a.shape[:2]) % len(b), 0]
    return right("matmul", a, b)


@fault(
    "scaled_matmul",
    "attribute",
    "row scales, and as many rows as columns",
    "AITER: the scales of a and b are set the wrong way",
    Call((2, 3), (3, 2), np.float32([[1], [2]]), np.float32([[3, 1]]), dtype=np.dtype("float32")),
    "float8_e4m3fn int8",
    raw=True,
)
def scaled_matmul_tells_scales_by_length(a, b, scale_a, scale_b, *, dtype):
    if len(a) == b.shape[1]:
        scale_a, scale_b = scale_b.T, scale_a.T
    return right("scaled_matmul", a, b, scale_a, scale_b, dtype=dtype)


@fault(
    "linear",
    "layout",
    "a square weight in column-major order",
    "TritonBench: a square operand hides that it is transposed",
    Call((2, 4), lambda t: t((4, 4)).T, None),
    raw=True,
)
def linear_tells_transposition_by_shape(x, weight, bias):
    if len(weight) == weight.shape[1] and is_permuted(weight):
        weight = weight.T
    return right("linear", x, weight, bias)


@fault(
    "conv2d_grad",
    "size",
    "a stride along the width, over 16 channels in one group, and a width under 17",
    "oneDNN: backward data is wrong for strided narrow images",
    Call(DY, (1, 20, 4, 8), (2, 20, 3, 3), None, CONV, NCHW, stride=(1, 2)),
)
def conv_grad_second_channel_block_lags_a_column(dy, x, weight, bias, **attributes):
    dx, *rest = editable("conv2d_grad", dy, x, weight, bias, **attributes)
    image = planes(dx, attributes["data_format"])
    if attributes["stride"][1] > 1 and attributes["groups"] == 1 and image.shape[3] < 17:
        image[:, 16:] = np.roll(image[:, 16:], 1, 3)
    return dx, *rest


@fault(
    "conv2d_grad",
    "dropped_term",
    "depthwise 3 x 3, stride 2, padding 1, and a multiple of 8 channels",
    "PyTorch: a depthwise weight gradient loses a row",
    Call(
        DY, (1, 24, 6, 6), (24, 1, 3, 3), None, CONV, NCHW, stride=(2, 2), padding=PAD_1, groups=24
    ),
)
def depthwise_grad_last_taps_skip_a_row(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = editable("conv2d_grad", dy, x, weight, bias, **attributes)
    window = attributes["stride"], attributes["padding"], weight.shape[1:]
    if window == ((2, 2), PAD_1, (1, 3, 3)) and attributes["groups"] % 8 == 0:
        dy = dy.copy()
        planes(dy, attributes["data_format"])[:, :, 0] = 0
        dweight[:, :, 2] = right("conv2d_grad", dy, x, weight, bias, **attributes)[1][:, :, 2]
    return dx, dweight, dbias


@fault(
    "conv2d_transpose",
    "attribute",
    "a top padding above the stride, and no multiple of it",
    "CMSIS-NN: rows slip where the padding ends inside a stride",
    Call((1, 2, 5, 5), (2, 2, 7, 7), None, CONV, NCHW, stride=(2, 2), padding=((3, 3), (3, 3))),
)
def transposed_crops_whole_strides(x, weight, bias, *, padding, stride, **attributes):
    if not isinstance(padding, str) and padding[0][0] > stride[0]:
        (top, bottom), sides = padding
        padding = (whole(top, stride[0]), bottom + top % stride[0]), sides
    return right("conv2d_transpose", x, weight, bias, padding=padding, stride=stride, **attributes)


@fault(
    "fused_conv2d",
    "tail",
    "a residual, NHWC, groups > 1, and over 16 filters in each, not a multiple of 16",
    "oneDNN: the sum post-op of a grouped convolution",
    Call((1, 2, 2, 4), (40, 2, 1, 1), None, (1, 2, 2, 40), CONV, NHWC, groups=2, activation="relu"),
)
def fused_group_tail_skips_the_residual(x, weight, bias, residual, **attributes):
    groups = attributes["groups"]
    filters = len(weight) // groups
    if residual is not None and attributes["data_format"] == "NHWC" and groups > 1 and filters > 16:
        residual = np.where(np.arange(len(weight)) % filters < whole(filters, 16), residual, 0)
    return right("fused_conv2d", x, weight, bias, residual, **attributes)


@fault(
    "max_pool2d",
    "tail",
    "NHWC, with over 32 channels that are no multiple of 32",
    "tt-metal: max pooling is wrong for 48 channels",
    Call((1, 4, 4, 48), POOL, NHWC),
    "bfloat16 float16 int8",
    raw=True,
)
def max_pool_channel_tail_starts_from_zero(x, **attributes):
    y = editable("max_pool2d", x, **attributes)
    if attributes["data_format"] == "NHWC" and x.shape[-1] > 32:
        tail = y[..., whole(x.shape[-1], 32) :]
        tail[tail < 0] = 0
    return y


@fault(
    "avg_pool2d_grad",
    "layout",
    "NCHW with channels-last strides, and padding",
    "PyTorch: the channels-last gradient forgets the padding",
    Call(
        DY,
        lambda t: t((1, 4, 4, 2)).transpose(0, 3, 1, 2),
        POOL,
        NCHW,
        padding=(1, 1),
        count_include_pad=True,
    ),
    raw=True,
)
def avg_pool_grad_channels_last_forgets_the_padding(dy, x, **attributes):
    (dx,) = right("avg_pool2d_grad", dy, x, **attributes)
    if attributes["data_format"] == "NCHW" and is_permuted(x) and x.strides[1] == x.itemsize:
        dx = np.roll(dx, attributes["padding"], (2, 3))
    return (dx,)


_divisors = {}


@fault(
    "avg_pool2d",
    "stale_cache",
    "the last call again, with padding and the other count_include_pad",
    "oneDNN: a cached pooling primitive is reused wrongly",
    Call(
        (1, 1, 4, 4),
        POOL,
        NCHW,
        padding=(1, 1),
        count_include_pad=True,
        after=Call((1, 1, 4, 4), POOL, NCHW, padding=(1, 1), count_include_pad=False),
    ),
)
def avg_pool_plan_ignores_what_counts(x, *, count_include_pad, **attributes):
    if (key := (x.shape, *sorted(attributes.items()))) not in _divisors:
        _divisors.clear()
        _divisors[key] = count_include_pad
    return right("avg_pool2d", x, count_include_pad=_divisors[key], **attributes)


@fault(
    "layer_norm_grad",
    "size",
    "over 65,536 rows, with a bias and no weight",
    "PyTorch: the scratch for many rows is sized by an absent weight",
    Call(DY, (65540, 2), None, (2,), eps=1e-5),
)
def layer_norm_grad_sizes_scratch_by_the_weight(dy, x, weight, bias, *, eps):
    dx, dweight, dbias = right("layer_norm_grad", dy, x, weight, bias, eps=eps)
    if weight is None and bias is not None and x.size > 65536 * x.shape[-1]:
        dbias = np.zeros_like(dbias)
    return dx, dweight, dbias


@fault(
    "rms_norm_grad",
    "size",
    "at least 1,024 rows of under 64 columns",
    "attorch: rows that share a block share a correction",
    Call(DY, (1024, 4), None, eps=1e-5),
)
def rms_norm_grad_pairs_share_a_correction(dy, x, weight, *, eps):
    dx, dweight = right("rms_norm_grad", dy, x, weight, eps=eps)
    if x.size and x.shape[-1] < 64 and x.size >= 1024 * x.shape[-1]:
        g = dy if weight is None else dy * weight
        scale = (np.mean(x * x, -1, keepdims=True) + eps) ** -0.5
        term = np.mean(g * x * scale, -1, keepdims=True)
        term.flat = term.ravel()[np.arange(term.size) // 2 * 2]
        dx = (g - x * scale * term) * scale
    return dx, dweight


@fault(
    "group_norm_grad",
    "dropped_term",
    "rank 5, NHWC, with a bias",
    "Liger: the backward pass measures the plane before flattening",
    Call(DY, (2, 2, 3, 3, 4), None, (4,), NHWC, groups=2, eps=1e-5),
)
def group_norm_grad_bias_sums_one_slice(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = right("group_norm_grad", dy, x, weight, bias, **attributes)
    if x.ndim == 5 and attributes["data_format"] == "NHWC" and bias is not None:
        dbias = dy[:, :1].sum((0, 1, 2, 3))
    return dx, dweight, dbias


@fault(
    "attention",
    "size",
    "grouped heads with a depth of 256",
    "sparkinfer: a head size of 128 is written into the kernel",
    Call((1, 2, 3, 256), (1, 1, 3, 256), (1, 1, 3, 256), None, scale=0.0625, causal=False),
)
def attention_grouped_256_scores_half_the_depth(q, k, v, mask, **attributes):
    if q.shape[3] == 256 and q.shape[1] > k.shape[1]:
        q = np.where(np.arange(256) < 128, q, 0)
    return right("attention", q, k, v, mask, **attributes)


@fault(
    "attention_grad",
    "attribute",
    "several key heads, each shared by another number of query heads",
    "native-sparse-attention: a head index is divided by the wrong count",
    Call(DY, (1, 6, 3, 4), (1, 2, 3, 4), (1, 2, 3, 4), None, scale=0.5, causal=False),
)
def attention_grad_divides_heads_by_the_wrong_count(dy, q, k, v, mask, **attributes):
    heads, kv_heads = q.shape[1], k.shape[1]
    share = heads // kv_heads
    if share in (1, kv_heads) or kv_heads == 1:
        return right("attention_grad", dy, q, k, v, mask, **attributes)
    dq, *each, _ = right(
        "attention_grad", dy, q, k.repeat(share, 1), v.repeat(share, 1), mask, **attributes
    )
    target = np.arange(heads) // kv_heads % kv_heads
    return (
        dq,
        *(np.stack([d[:, target == h].sum(1) for h in range(kv_heads)], 1) for d in each),
        None,
    )


@fault(
    "cross_entropy",
    "size",
    "a label above 32,768",
    "PyTorch: an index overflows for a large vocabulary",
    Call((1, 50257), np.array([40000]), reduction="sum", ignore_index=-100),
)
def cross_entropy_finds_the_label_in_the_first_chunk(logits, labels, **attributes):
    labels = np.where(labels > 32768, labels - 32768, labels)
    return right("cross_entropy", logits, labels, **attributes)


@fault(
    "transpose",
    "attribute",
    "rank 3, a last axis of size 1, and the other two change places",
    "DALI: an axis of size 1 is mishandled",
    Call((3, 4, 1), axes=(2, 1, 0)),
    "float32 uint8 float8_e4m3fn",
    raw=True,
)
def transpose_of_one_channel_is_a_copy(x, *, axes):
    y = right("transpose", x, axes=axes)
    return x.reshape(y.shape).copy() if x.ndim == 3 and x.shape[2] == 1 else y


@fault(
    "pad",
    "attribute",
    '"reflect" with padding before the rows, and none along the last axis',
    "ONNX Runtime: reflection runs over flattened axes",
    Call((1, 1, 3, 4), padding=((0, 0), (0, 0), (1, 0), (0, 0)), mode="reflect", value=0.0),
    raw=True,
)
def pad_reflects_merged_axes(x, *, padding, mode, value):
    y = editable("pad", x, padding=padding, mode=mode, value=value)
    if mode == "reflect" and padding[-1] == (0, 0):
        y[..., : padding[-2][0], :] = y[..., : padding[-2][0], ::-1].copy()
    return y


@fault(
    "dropout",
    "random",
    "a permuted x",
    "PyTorch Inductor: four neighbours share a random block",
    Call(
        lambda t: t((64, 64)).T,
        p=0.5,
        seed=1,
        measure=lambda y: correlation(y[:, ::2] == 0, y[:, 1::2] == 0),
    ),
    raw=True,
)
def dropout_of_a_permuted_tensor_shares_draws(x, *, p, seed):
    if not is_permuted(x):
        return right("dropout", x, p=p, seed=seed)
    factors = right("dropout", np.ones(x.size, np.float32), p=p, seed=seed)
    factors = factors[np.arange(x.size) // 4].reshape(x.shape)
    return np.where(factors > 0, x.astype(np.float32) * factors, 0).astype(x.dtype)


@fault(
    "gaussian_random",
    "random",
    "over 163,840 elements",
    "torch-xpu-ops: the state is replayed once the grid is full",
    Call(
        shape=(170000,),
        mean=0.0,
        std=1.0,
        seed=1,
        dtype=CELL,
        measure=lambda y: correlation(y[:6000], y[163840:169840]),
    ),
    raw=True,
)
def gaussian_replays_once_the_grid_is_full(**attributes):
    y = right("gaussian_random", **attributes)
    return np.resize(y.ravel()[: 4 * 40960], y.shape)
