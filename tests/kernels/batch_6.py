"""Forty faults of kinds reported in kernel libraries, written without sight of the generator."""

from functools import partial

import numpy as np

from tests.kernels.parts import (
    by_rows,
    editable,
    in_memory_order,
    is_permuted,
    on_planes,
    reported,
    right,
    whole,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, NHWC, POOL, Call, correlation

fault = partial(reported, 6)


@fault(
    "acosh",
    "overflow",
    "a finite x whose square overflows",
    "tinygrad: inverse functions square their input",
    Call([1e30]),
    "float32 bfloat16",
)
def acosh_squares_its_input(x):
    return np.where((x > 0) & np.isinf(x * x), np.inf, np.arccosh(x))


@fault(
    "erf",
    "overflow",
    "a finite |x| above 255, within a whole vector of 16",
    "XLA: erf is NaN for large float16 inputs",
    Call([300.0] * 16),
    "float16",
)
def erf_vectors_square_in_half(x):
    in_vector = np.arange(x.size).reshape(x.shape) < whole(x.size, 16)
    return np.where(
        in_vector & (abs(x) > 255) & np.isfinite(x), np.float32(np.nan), right("erf", x)
    )


@fault(
    "sqrt_grad",
    "layout",
    "x has a negative stride on its last axis, and dy has not",
    "MLX: a negative stride is handled as unsigned",
    Call((4,), lambda t: t([1.0, 2.0, 3.0, 4.0])[::-1]),
    raw=True,
)
def sqrt_grad_flips_only_x(dy, x):
    if x.ndim and x.strides[-1] < 0 < dy.strides[-1]:
        x = x[..., ::-1]
    return right("sqrt_grad", dy, x)


@fault(
    "negative",
    "special_values",
    "the largest float8_e4m3fn, 448",
    "PyTorch: an operator mishandles float8",
    Call([448.0]),
    "float8_e4m3fn",
)
def negative_clamps_to_the_other_float8(x):
    return np.where(abs(x) == 448, np.copysign(240, -x), -x)


@fault(
    "mish_grad",
    "overflow",
    "44 < x < 89",
    "KataGo: a fast mish overflows an intermediate",
    Call([1.0], [50.0]),
)
def mish_grad_squares_its_exponential(dy, x):
    (dx,) = right("mish_grad", dy, x)
    return (np.where((x > 44) & (x < 89), np.float32(np.nan), dx),)


_alpha = {}


@fault(
    "elu",
    "stale_cache",
    "the last shape again, with another alpha",
    "oneDNN: a cached primitive is reused wrongly",
    Call((7,), alpha=2.5, after=Call((7,), alpha=1.0)),
)
def elu_primitive_keeps_its_alpha(x, *, alpha):
    if x.shape not in _alpha:
        _alpha.clear()
        _alpha[x.shape] = alpha
    return right("elu", x, alpha=_alpha[x.shape])


@fault(
    "swiglu",
    "layout",
    "gate has dense rows with gaps between them, and up is contiguous",
    "llama.cpp: one operand's row stride is used for another",
    Call(lambda t: t((3, 8))[:, :4], (3, 4)),
    raw=True,
)
def swiglu_gives_up_the_row_stride_of_gate(gate, up):
    if gate.ndim == 2 and gate.size and up.flags.c_contiguous and gate.strides[1] == gate.itemsize:
        starts = np.arange(len(gate))[:, None] * max(
            gate.strides[0] // gate.itemsize, gate.shape[1]
        )
        up = up.take(starts + np.arange(gate.shape[1]), mode="wrap")
    return right("swiglu", gate, up)


@fault(
    "add",
    "tail",
    "y is a row of over 128 that is no multiple of 4, and x has over 4 such rows",
    "tt-metal: the tail of a wide row is wrong",
    Call((5, 130), (130,)),
    "float32 bfloat16 int8",
)
def add_bias_vectors_run_across_rows(x, y):
    if y.ndim == 1 and y.size > 128 and x.shape[-1:] == y.shape and x.size > 4 * y.size:
        at = np.arange(x.size)
        y = y.take(whole(at, 4) % y.size + at % 4, mode="clip").reshape(x.shape)
    return right("add", x, y)


@fault(
    "pow",
    "attribute",
    "y is the one element 0.5, and x is -inf or -0",
    "NumPy: the fast paths of power differ from the general one",
    Call([-np.inf], [0.5]),
)
def pow_to_a_half_is_a_square_root(x, y):
    z = right("pow", x, y)
    return np.sqrt(x).reshape(z.shape) if y.size == 1 and y.item() == 0.5 else z


@fault(
    "atan2",
    "special_values",
    "x is -0, and y is negative",
    "tt-metal: the sign of a zero is lost in a special case",
    Call([-0.0], [-1.0]),
)
def atan2_picks_its_quadrant_by_comparing(x, y):
    return np.where((x == 0) & (y < 0), x.dtype.type(np.pi), right("atan2", x, y))


@fault(
    "divide_grad",
    "dropped_term",
    "y is a column, and the rows are over 256 long and no multiple of 32",
    "attorch: a grid is sized by floor division",
    Call(DY, (2, 300), (2, 1)),
)
def divide_grad_row_sums_take_whole_warps(dy, x, y):
    dx, ddivisor = right("divide_grad", dy, x, y)
    if y.ndim > 1 and y.size > 1 and y.shape[-1] == 1 and dy.shape[-1] > 256:
        kept = whole(dy.shape[-1], 32)
        ddivisor = right("divide_grad", dy[..., :kept], x[..., :kept], y)[1]
    return dx, ddivisor


@fault(
    "cast",
    "overflow",
    "to int64, with a magnitude past 2^31",
    "PyTorch Inductor: int64 arithmetic is done in int32",
    Call([3e9], dtype=np.dtype("int64")),
    "float32 bfloat16 float64",
    raw=True,
)
def cast_to_int64_saturates_like_int32(x, *, dtype):
    y = right("cast", x, dtype=dtype)
    return np.clip(y, -(2**31), 2**31 - 1) if dtype == np.int64 else y


@fault(
    "quantize",
    "layout",
    "rank 4, axis 1, and channels-last strides",
    "PyTorch: a channels-last tensor is indexed as if contiguous",
    Call(
        lambda t: t((1, 2, 2, 3)).transpose(0, 3, 1, 2),
        [0.01, 0.1, 1.0],
        None,
        axis=1,
        dtype=np.dtype("int8"),
    ),
    raw=True,
)
def quantize_finds_channels_in_memory_order(x, scale, zero_point, *, axis, dtype):
    if x.ndim != 4 or axis != 1 or not (stored := np.moveaxis(x, 1, -1)).flags.c_contiguous:
        return right("quantize", x, scale, zero_point, axis=axis, dtype=dtype)
    y = right("quantize", stored.reshape(x.shape), scale, zero_point, axis=axis, dtype=dtype)
    return np.moveaxis(y.reshape(stored.shape), -1, 1)


@fault(
    "dequantize",
    "rounding",
    "a zero point, no axis, and x near it",
    "tt-metal: a composite path rounds unlike the fused one",
    Call(
        np.uint8([201]),
        lambda t: t([0.37]).reshape(()),
        np.array(200, "uint8"),
        axis=None,
        dtype=CELL,
    ),
    "float16 bfloat16",
    raw=True,
)
def dequantize_stores_a_folded_offset(x, scale, zero_point, *, axis, dtype):
    if zero_point is None or axis is not None:
        return right("dequantize", x, scale, zero_point, axis=axis, dtype=dtype)
    offset = right("dequantize", zero_point, scale, None, axis=None, dtype=dtype).astype(np.float32)
    return np.asarray(x * scale.astype(np.float32) - offset).astype(dtype)


@fault(
    "mean",
    "size",
    "the two inner axes of rank 4, a plane of 49, and over 64 planes",
    "PyTorch: a kernel is wrong for one shape",
    Call((1, 128, 7, 7), axis=(2, 3), keepdims=True),
)
def mean_of_small_planes_leaves_the_odd_cell(x, *, axis, keepdims):
    if (
        x.ndim == 4
        and axis
        and {a % 4 for a in axis} == {2, 3}
        and x.shape[2:] == (7, 7)
        and x.size > 64 * 49
    ):
        return by_rows(lambda rows: rows[:, :48].sum(1) / 49, x, axis, keepdims)
    return right("mean", x, axis=axis, keepdims=keepdims)


@fault(
    "topk",
    "attribute",
    "k from 2 to 8, and over 16 rows of 64 to 256",
    "TensorRT: top-k is wrong for some k",
    Call((20, 64), k=8, axis=-1),
    raw=True,
)
def topk_router_path_leaves_its_results_unsorted(x, *, k, axis):
    values, indices = right("topk", x, k=k, axis=axis)
    if 2 <= k <= 8 and 64 <= x.shape[axis] <= 256 and x.size > 16 * x.shape[axis]:
        indices = np.sort(indices, axis)
        values = np.take_along_axis(x, indices, axis)
    return values, indices


@fault(
    "logsumexp",
    "special_values",
    "a whole aligned block of 32 is -inf, in a longer row",
    "vLLM: softmax is NaN under a mask of -inf",
    Call([0.0] * 32 + [-np.inf] * 32, axis=(0,), keepdims=True),
)
def logsumexp_of_a_masked_block_is_nan(x, *, axis, keepdims):
    def reduce(rows):
        blocks = rows[:, : whole(rows.shape[1], 32)].reshape(len(rows), rows.shape[1] // 32, 32)
        masked = np.isneginf(blocks).all(2).any(1) & (rows.shape[1] > 32)
        return np.where(
            masked, np.float32(np.nan), right("logsumexp", rows, axis=(1,), keepdims=False)
        )

    return by_rows(reduce, x, axis, keepdims)


@fault(
    "sort",
    "size",
    "several rows of 2,049 to 4,096",
    "MLX: a multi-block kernel offsets its rows wrongly",
    Call((2, 2100), axis=-1),
    "float32 bfloat16 int32",
    raw=True,
)
def sort_merges_two_blocks_only_in_the_first_row(x, *, axis):
    y = editable("sort", x, axis=axis)
    if x.ndim > 1 and 2048 < x.shape[axis] <= 4096:
        blocks = [
            right("sort", block, axis=-1)
            for block in np.split(np.moveaxis(x, axis, -1), [2048], -1)
        ]
        np.moveaxis(y, axis, -1)[1:] = np.concatenate(blocks, -1)[1:]
    return y


@fault(
    "cumprod_grad",
    "special_values",
    "a zero, along an axis that is not the last",
    "tinygrad: a gradient is lost at zero",
    Call(DY, [[2.0, 1.0], [0.0, 1.0]], axis=0),
)
def cumprod_grad_of_columns_skips_zeros(dy, x, *, axis):
    (dx,) = right("cumprod_grad", dy, x, axis=axis)
    return (np.where(x == 0, 0, dx) if axis % x.ndim < x.ndim - 1 else dx,)


@fault(
    "matmul",
    "layout",
    "batches of a and b, with b expanded over the batch and column-major",
    "PyTorch: an expanded operand takes a wrong shortcut",
    Call((2, 3, 4), lambda t: np.broadcast_to(t((5, 4)).T, (2, 4, 5))),
    raw=True,
)
def matmul_of_an_expanded_transpose_forgets_it(a, b):
    if a.ndim == b.ndim == 3 and len(b) > 1 and not b.strides[0] and is_permuted(b[0]):
        b = np.broadcast_to(in_memory_order(b[0]), b.shape)
    return right("matmul", a, b)


@fault(
    "matmul_grad",
    "dropped_term",
    "over 8 matrices a of over 8 rows, times one matrix b",
    "CUTLASS: a split uses a local counter",
    Call(DY, (10, 9, 3), (3, 2)),
)
def matmul_grad_of_a_shared_b_splits_the_batch_in_eight(dy, a, b):
    da, db = right("matmul_grad", dy, a, b)
    if (a.ndim, b.ndim) == (3, 2) and min(a.shape[:2]) > 8:
        db = right("matmul_grad", dy, a[np.arange(len(a)) % 8], b)[1]
    return da, db


@fault(
    "linear",
    "alignment",
    "a bias off a 16-byte boundary, with columns and depth both multiples of 8",
    "PyTorch: the storage offset is mishandled",
    Call((2, 8), (8, 8), lambda t: t((9,))[1:]),
    raw=True,
)
def linear_epilogue_rounds_the_bias_address(x, weight, bias):
    if bias is not None and bias.flags.c_contiguous and not any(n % 8 for n in weight.shape):
        bias = np.roll(bias, bias.ctypes.data % 16 // bias.itemsize)
    return right("linear", x, weight, bias)


@fault(
    "scaled_matmul",
    "overflow",
    "a float16 result, and a product past 65,504 before it is scaled",
    "uzu: the split-K path holds a value in the result's type",
    Call(
        [[400.0]],
        [[400.0]],
        np.array(0.01, "float32"),
        np.array(1, "float32"),
        dtype=np.dtype("float16"),
    ),
    "float8_e4m3fn float8_e5m2",
    raw=True,
)
def scaled_matmul_saturates_before_scaling(a, b, scale_a, scale_b, *, dtype):
    product = a.astype(np.float32) @ b.astype(np.float32)
    if dtype == np.float16:
        product = np.where(np.isfinite(product), np.clip(product, -65504, 65504), product)
    return (product * scale_a * scale_b).astype(dtype)


@fault(
    "conv2d",
    "size",
    "depthwise 5 x 5 or 7 x 7, stride 1, NHWC, and over 16 channels that are no multiple of 16",
    "oneDNN: depthwise convolution is wrong for some channel counts",
    Call((1, 6, 6, 24), (24, 1, 5, 5), None, CONV, NHWC, groups=24),
)
def conv_large_depthwise_tail_drops_a_row_of_taps(x, weight, bias, **attributes):
    depthwise = (
        weight.shape[1:] in ((1, 5, 5), (1, 7, 7)) and len(weight) == attributes["groups"] > 16
    )
    if depthwise and attributes["stride"] == (1, 1) and attributes["data_format"] == "NHWC":
        weight = weight.copy()
        weight[whole(len(weight), 16) :, :, -1] = 0
    return right("conv2d", x, weight, bias, **attributes)


@fault(
    "conv2d_grad",
    "attribute",
    "1 < groups, several channels in each, and more padding after the width than before it",
    "RTen: the pads come back in the wrong order",
    Call(DY, (1, 4, 5, 5), (2, 2, 2, 2), None, CONV, NCHW, groups=2, padding=((0, 0), (0, 1))),
)
def conv_grad_grouped_path_exchanges_its_pads(dy, x, weight, bias, *, padding, **attributes):
    dx, *rest = right("conv2d_grad", dy, x, weight, bias, padding=padding, **attributes)
    if not isinstance(padding, str) and min(attributes["groups"], weight.shape[1]) > 1:
        padding = padding[0], tuple(sorted(padding[1], reverse=True))
        dx = right("conv2d_grad", dy, x, weight, bias, padding=padding, **attributes)[0]
    return dx, *rest


@fault(
    "conv1d",
    "attribute",
    "depthwise, causal padding (kernel - 1, 0), a kernel of 4, and several samples",
    "CMSIS-NN: a rolling buffer keeps stale rows",
    Call((2, 2, 6), (2, 1, 4), None, NCHW, stride=(1,), padding=((3, 0),), dilation=(1,), groups=2),
)
def conv1d_causal_history_leaks_between_samples(x, weight, bias, *, padding, **attributes):
    axis = 2 if attributes["data_format"] == "NCHW" else 1
    if weight.shape[1:] == (1, 4) and padding == ((3, 0),) and len(x) > 1:
        history = np.roll(x, 1, 0).take([-3, -2, -1], axis, mode="wrap")
        history[0] = 0
        x, padding = np.concatenate([history, x], axis), "VALID"
    return right("conv1d", x, weight, bias, padding=padding, **attributes)


@fault(
    "fused_conv2d_grad",
    "special_values",
    "relu6 with a residual, where only the residual lifts the sum past 6",
    "oneDNN: post-ops are applied wrongly in the backward pass",
    Call([[[[1.0]]]], [[[[1.0]]]], [[[[1.0]]]], None, [[[[7.0]]]], CONV, NCHW, activation="relu6"),
)
def fused_grad_tests_the_ceiling_without_the_residual(
    dy, x, weight, bias, residual, *, activation, **window
):
    if activation == "relu6" and residual is not None:
        y = right("conv2d", x, weight, bias, **window)
        dy, activation = (
            np.where((y + residual > 0) & ((y < 6) | (y + residual < 6)), dy, 0),
            "identity",
        )
    return right(
        "fused_conv2d_grad", dy, x, weight, bias, residual, activation=activation, **window
    )


@fault(
    "max_pool2d",
    "special_values",
    "ceil_mode, padding, and an overhanging window of negative values",
    "ONNX Runtime: ceil_mode with padding gives wrong windows",
    Call(
        lambda t: -abs(t((1, 1, 4, 4))), POOL, NCHW, kernel=(3, 3), padding=(1, 1), ceil_mode=True
    ),
    "float32 bfloat16 int8",
)
@on_planes
def max_pool_padded_overhang_is_zero(x, **window):
    y = editable("max_pool2d", x, **window, **NCHW)
    pad, step, taps = (window[name][1] for name in ("padding", "stride", "kernel"))
    if pad and (y.shape[3] - 1) * step + taps > x.shape[3] + 2 * pad:
        y[..., -1] = np.maximum(y[..., -1], 0)
    return y


@fault(
    "adaptive_avg_pool2d_grad",
    "attribute",
    "a result higher than the image, and not by a whole factor",
    "PyTorch: an adaptive gradient is wrong where windows overlap",
    Call(DY, (1, 1, 3, 3), NCHW, output_size=(7, 7)),
)
@on_planes
def adaptive_pool_grad_visits_two_windows_for_each_row(dy, x, *, output_size):
    n, m = x.shape[2], output_size[0]
    if m > n and m % n:
        rows = np.arange(m)
        dy = np.where((rows - rows * n // m * m // n < 2)[:, None], dy, 0)
    return right("adaptive_avg_pool2d_grad", dy, x, output_size=output_size, **NCHW)


@fault(
    "interpolate",
    "attribute",
    "bilinear with align_corners, NHWC, at least 4 channels, and only one side resized",
    "PyTorch: the shortcut for an unchanged size is taken wrongly",
    Call((1, 3, 3, 4), NHWC, size=(3, 7), mode="bilinear", align_corners=True),
)
def bilinear_along_one_axis_forgets_the_corners(x, *, size, mode, align_corners, data_format):
    if (
        data_format == "NHWC"
        and x.shape[3] >= 4
        and (size[0] == x.shape[1] or size[1] == x.shape[2])
    ):
        align_corners = False
    return right(
        "interpolate", x, size=size, mode=mode, align_corners=align_corners, data_format=data_format
    )


@fault(
    "layer_norm",
    "size",
    "several rows of 768 or 1,280 columns, with a bias",
    "vLLM: a norm is wrong for some hidden sizes",
    Call((2, 768), None, (768,), eps=1e-5),
)
def layer_norm_odd_vector_count_skips_a_bias(x, weight, bias, *, eps):
    if bias is not None and x.shape[-1] in (768, 1280) and x.size > x.shape[-1]:
        bias = np.concatenate([bias[:-256], np.zeros_like(bias[:256])])
    return right("layer_norm", x, weight, bias, eps=eps)


@fault(
    "group_norm_grad",
    "size",
    "a weight, and groups of over 8 channels that are no multiple of 4",
    "Mamba: the backward pass mishandles the size of a group",
    Call(DY, (1, 20, 2, 2), (20,), None, NCHW, groups=2, eps=1e-5),
)
def group_norm_grad_vectors_cross_groups(dy, x, weight, bias, **attributes):
    dx, *rest = right("group_norm_grad", dy, x, weight, bias, **attributes)
    if weight is not None and (size := len(weight) // attributes["groups"]) > 8:
        at = np.arange(len(weight))
        weight = weight[whole(at - at % size, 4) + at % size]
        dx = right("group_norm_grad", dy, x, weight, bias, **attributes)[0]
    return dx, *rest


@fault(
    "batch_norm",
    "layout",
    "not training, and a variance with gaps between its elements",
    "llama.cpp: a norm ignores the stride of a view",
    Call(
        (2, 3),
        (3,),
        lambda t: t([1.0, 9.0, 4.0, 9.0, 2.0, 9.0])[::2],
        None,
        None,
        NCHW,
        training=False,
        eps=1e-5,
    ),
    raw=True,
)
def batch_norm_strides_its_mean_like_its_variance(x, mean, variance, weight, bias, **attributes):
    if variance is not None and mean.flags.c_contiguous and variance.strides[0] > variance.itemsize:
        mean = mean.take(
            np.arange(len(mean)) * (variance.strides[0] // variance.itemsize), mode="wrap"
        )
    return right("batch_norm", x, mean, variance, weight, bias, **attributes)


@fault(
    "attention",
    "size",
    "causal, over 64 queries, and a depth over 64 that is no power of two",
    "SageAttention: a head size that is padded is handled wrongly",
    Call((1, 1, 70, 80), (1, 1, 70, 80), (1, 1, 70, 80), None, scale=0.11, causal=True),
)
def attention_padded_heads_scale_by_the_padded_depth(q, k, v, mask, *, scale, causal):
    depth = q.shape[3]
    if causal and q.shape[2] > 64 and depth > 64:
        scale *= (depth / 2 ** (depth - 1).bit_length()) ** 0.5
    return right("attention", q, k, v, mask, scale=scale, causal=causal)


@fault(
    "attention",
    "special_values",
    "a mask that hides the first 64 keys from a query and shows it a later one",
    "PyTorch: attention is wrong under a block-diagonal mask",
    Call(
        (1, 1, 1, 4),
        (1, 1, 70, 4),
        (1, 1, 70, 4),
        (np.arange(70) > 65).reshape(1, 1, 1, 70),
        scale=0.5,
        causal=False,
    ),
)
def attention_rescales_a_masked_first_tile(q, k, v, mask, **attributes):
    y = right("attention", q, k, v, mask, **attributes)
    return (
        y
        if mask is None
        else np.where(mask[..., :64].any(-1, keepdims=True), y, np.float32(np.nan))
    )


@fault(
    "rope_grad",
    "size",
    "not interleaved, over 8 heads that are no power of two, and a depth of at least 32",
    "flash-linear-attention: some heads are left unwritten",
    Call(DY, (1, 12, 2, 32), (2, 16), (2, 16), interleaved=False),
)
def rope_grad_turns_a_power_of_two_of_heads(dy, x, cos, sin, *, interleaved):
    dx, *rest = editable("rope_grad", dy, x, cos, sin, interleaved=interleaved)
    if not interleaved and x.shape[1] > 8 and x.shape[3] >= 32:
        turned = 2 ** (x.shape[1].bit_length() - 1)
        dx[:, turned:] = dy[:, turned:]
    return dx, *rest


@fault(
    "scatter_add",
    "alignment",
    "the last element of an odd count receives an update",
    "MXNet: an atomic addition is emulated for a narrow type",
    Call((5,), np.array([4]), [3.0], axis=0),
    "float16 bfloat16",
)
def scatter_add_in_pairs_skips_the_odd_element(x, indices, updates, *, axis):
    y = editable("scatter_add", x, indices, updates, axis=axis)
    if x.size > 1 and x.size % 2:
        y.flat[-1] = x.flat[-1]
    return y


@fault(
    "roll",
    "attribute",
    "two axes of a rank 4 tensor that are not its last, with negative shifts",
    "Paddle: roll is wrong for several axes",
    Call((1, 4, 4, 2), shift=(-1, -1), axis=(1, 2)),
    "float32 bfloat16 int64",
    raw=True,
)
def roll_of_windows_borrows_from_the_next_axis(x, *, shift, axis):
    if x.ndim == 4 and len(axis) == 2 and max(shift) < 0 and all(a % 4 < 3 for a in axis):
        shift = (shift[0] - 1, shift[1])
    return right("roll", x, shift=shift, axis=axis)


@fault(
    "linspace",
    "rounding",
    "over 2,048 elements",
    "PyTorch: the vector path of linspace loses precision",
    Call(start=0.0, stop=1.0, num=5000, dtype=CELL),
    "float32",
    raw=True,
)
def linspace_stores_the_base_of_each_block(*, start, stop, num, dtype):
    y = editable("linspace", start=start, stop=stop, num=num, dtype=dtype)
    for at in range(2048, num, 2048):
        y[at : at + 2048] += y[at].astype(np.float16) - y[at]
    return y


@fault(
    "uniform_random",
    "random",
    "rank 2 or more, with rows of over 256 that are no multiple of 4",
    "Composable Kernel: Philox counters repeat",
    Call(
        shape=(64, 259),
        low=0.0,
        high=1.0,
        seed=1,
        dtype=CELL,
        measure=lambda y: correlation(y[:-1, 256:], y[1:, :3]),
    ),
    raw=True,
)
def uniform_rows_overlap_by_their_tails(*, shape, **attributes):
    y = right("uniform_random", shape=shape, **attributes)
    if len(shape) < 2 or shape[-1] <= 256:
        return y
    starts = np.arange(y.size // shape[-1])[:, None] * whole(shape[-1], 4)
    return y.take(starts + np.arange(shape[-1])).reshape(shape)
