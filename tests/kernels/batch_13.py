"""Forty faults reported mostly in GPU libraries, written without sight of the generator."""

from functools import partial
from math import prod

import numpy as np

from tests.kernels.batch_11 import has_channels_last, memory_of, next_power_of_two
from tests.kernels.parts import (
    editable,
    in_memory_order,
    is_permuted,
    on_planes,
    pooling_windows,
    reported,
    right,
    routed,
)
from tests.kernels.witness import CELL, CONV, DY, NCHW, POOL, Call

fault = partial(reported, 13)

HALVES = "bfloat16 float16"
E4M3 = np.dtype("float8_e4m3fn")


def as_if_contiguous(x):
    """What a kernel reads if it ignores the strides. Past the tensor's memory it reads it again."""
    return x if x.flags.c_contiguous else np.resize(memory_of(x), x.shape)


def has_gaps(x):
    return x.size > 0 and memory_of(x).size > x.size


def is_last(axis, x):
    return x.ndim > 0 and axis % x.ndim == x.ndim - 1


def channels_last_image(t):
    return np.moveaxis(t((2, 4, 6, 3)), -1, 1)


# Unary functions


@fault(
    "sinh",
    "overflow",
    "709.78 < |x| < 710.48, where exp overflows and the result does not",
    "Modular MAX: the last finite binade of sinh is NaN",
    Call([710.0]),
    "float64",
)
def sinh_is_nan_just_below_its_overflow(x):
    y = np.sinh(x)
    return np.where(np.isinf(np.exp(abs(x))) & np.isfinite(y), np.nan, y)


@fault(
    "exp2",
    "overflow",
    "a finite x of 128 or more",
    "tt-metal: the exponent field is set after the overflow was handled",
    Call([1280.0]),
    "float32",
)
def exp2_wraps_its_exponent_field(x):
    power = np.rint(x)
    wrapped = np.where(x < 128.5, np.nan, np.exp2(x - power + ((power + 127) % 256 - 127)))
    return np.where((x >= 128) & np.isfinite(x), wrapped, np.exp2(x))


@fault(
    "erf",
    "rounding",
    "float64, by up to 1.5e-7",
    "Burn: doubles get the polynomial that was fitted for singles",
    Call([0.5]),
    "float64",
)
def erf_of_doubles_has_single_accuracy(x):
    terms = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]
    return np.sign(x) * (1 - np.polyval(terms, 1 / (1 + 0.3275911 * abs(x))) * np.exp(-x * x))


# Activations


@fault(
    "clip",
    "special_values",
    "NaN, with both limits",
    "Burn: the two-sided clamp alone turns NaN into its upper limit",
    Call([np.nan, -1.0, 2.0], min=0.0, max=1.0),
    "float32 float64",
)
def clip_on_both_sides_takes_nan_to_the_top(x, **limits):
    y = right("clip", x, **limits)
    return y if None in limits.values() else np.where(np.isnan(x), limits["max"], y)


@fault(
    "mish",
    "layout",
    "x is not contiguous",
    "PyTorch: on MPS an activation takes a view for packed",
    Call(lambda t: t((3, 4)).T),
    "float32 float16",
    raw=True,
)
def mish_takes_a_view_for_packed(x):
    return right("mish", as_if_contiguous(x))


@fault(
    "softplus_grad",
    "layout",
    "x is dense but permuted",
    "PyTorch: on MPS a gradient is stored row by row into a permuted buffer",
    Call(DY, lambda t: t((1, 7, 4, 3)).transpose(0, 3, 1, 2)),
    "float32",
    raw=True,
)
def softplus_grad_stores_rows_into_a_permuted_result(dy, x):
    (dx,) = editable("softplus_grad", dy, x)
    if is_permuted(x):
        dx = np.lib.stride_tricks.as_strided(dx, x.shape, x.strides).copy()
    return (dx,)


# Binary operators


@fault(
    "hypot",
    "special_values",
    "an infinite operand",
    "PyTorch: on MPS the scaled hypotenuse has no case for infinity",
    Call([np.inf], [np.nan]),
)
def hypot_of_an_infinity_is_nan(x, y):
    return np.where(np.isinf(x) | np.isinf(y), np.nan, np.hypot(x, y))


@fault(
    "floor_divide",
    "overflow",
    "opposite signs, and x less its remainder leaves the dtype",
    "MLX: the quotient is derived from a difference that wraps",
    Call(lambda t: t([np.iinfo(t([0]).dtype).max]), [-2]),
    "int8 int32 int64",
)
def floor_divide_subtracts_the_remainder_first(x, y):
    return np.floor_divide(np.subtract(x, np.remainder(x, y)), y)


@fault(
    "where",
    "layout",
    "x has fewer elements than the condition",
    "Burn: the mask kernel works in place in an input that is too small",
    Call(np.tri(4, dtype=bool), (1, 4), (4, 4)),
    "float32",
    raw=True,
)
def where_does_not_broadcast_a_small_x(condition, x, y):
    shape = np.broadcast_shapes(condition.shape, x.shape, y.shape)
    if x.size < condition.size and prod(shape):
        x = np.pad(x.reshape(-1), (0, prod(shape) - x.size)).reshape(shape)
    return right("where", condition, x, y)


@fault(
    "remainder",
    "special_values",
    "a negative x that y does not divide, with a positive y",
    "MLX: the remainder keeps the sign of a negative numerator",
    Call([-1], [5]),
    "float32 float16 int32",
)
def remainder_of_a_negative_numerator_stays_negative(x, y):
    return np.where((x < 0) & (y > 0), np.fmod(x, y), np.remainder(x, y))


# Conversions


@fault(
    "cast",
    "special_values",
    "an infinity or NaN, from float8_e5m2 to bfloat16",
    "Triton for XPU: the top exponent is widened like any other",
    Call([np.inf, np.nan], dtype=np.dtype("bfloat16")),
    "float8_e5m2",
    raw=True,
)
def cast_of_e5m2_to_bfloat16_has_no_reserved_codes(x, *, dtype):
    if np.dtype(dtype).name == "bfloat16":
        bits, x = x.view(np.uint8), x.astype(np.float32)
        number = np.where(bits < 128, 2.0**16, -(2.0**16)) * (1 + bits % 4 / 4)
        x = np.where(np.isfinite(x), x, number)
    return right("cast", x, dtype=dtype)


@fault(
    "cast",
    "rounding",
    "to float8, a value that rounds up to a power of two",
    "Triton: the interpreter drops the carry out of the fraction",
    Call([126.5], dtype=E4M3),
    raw=True,
)
def cast_to_float8_drops_the_rounding_carry(x, *, dtype):
    y = right("cast", x, dtype=dtype)
    if not np.dtype(dtype).name.startswith("float8"):
        return y
    wide, smallest = y.astype(np.float32), 2.0**-6 if dtype == E4M3 else 2.0**-14
    is_power = (abs(np.frexp(wide)[0]) == 0.5) & (abs(wide) > smallest)
    return np.where(is_power & (abs(wide) > abs(x.astype(np.float32))), wide / 2, wide).astype(
        dtype
    )


# Reductions


@fault(
    "min",
    "dropped_term",
    "float16, over all axes",
    "CuPy: the comparison of halves keeps the wrong operand, and so the initial value",
    Call([1, 2, 3], axis=None, keepdims=False),
    "float16",
)
def min_of_all_halves_keeps_its_initial_value(x, *, axis, keepdims):
    y = right("min", x, axis=axis, keepdims=keepdims)
    return np.where(np.isnan(y), y, 65504) if axis is None or len(axis) == x.ndim else y


@fault(
    "argmin",
    "tail",
    "rows whose length is no power of two, and a smaller value early in the next row",
    "FlagGems: the lanes past the end of a row are not masked",
    Call([[3, 2, 1], [0, 5, 6]], axis=1),
    "float32",
)
def argmin_searches_on_into_the_next_row(x, *, axis):
    if x.size and is_last(axis, x):
        rows = x.reshape(-1, x.shape[-1])
        extra = next_power_of_two(x.shape[-1]) - x.shape[-1]
        following = np.concatenate([rows[1:], rows[-1:]])[:, :extra]
        return np.hstack([rows, following]).argmin(1).reshape(x.shape[:-1])
    return right("argmin", x, axis=axis)


@fault(
    "argmax",
    "special_values",
    "a last axis of under 512, with NaN both first and later in a row",
    "Burn: the scalar kernel looks at the first element last",
    Call([np.nan, 1.0, np.nan], axis=0),
    "float32",
)
def argmax_of_short_rows_checks_a_leading_nan_last(x, *, axis):
    y = right("argmax", x, axis=axis)
    if is_last(axis, x) and 1 < x.shape[-1] < 512:
        later = np.isnan(x[..., 1:])
        return np.where(later.any(-1), later.argmax(-1) + 1, y)
    return y


@fault(
    "log_softmax",
    "attribute",
    "a short axis (up to 1,024) with several elements inside it",
    "FlagGems: the kernel for short rows takes any axis for the innermost",
    Call((32, 64), axis=0),
)
def log_softmax_of_a_short_axis_takes_it_for_the_last(x, *, axis):
    if x.ndim and x.size and x.shape[axis] <= 1024:
        return right("log_softmax", x.reshape(-1, x.shape[axis]), axis=1).reshape(x.shape)
    return right("log_softmax", x, axis=axis)


@fault(
    "softmax",
    "layout",
    "the last axis, with dense rows and gaps between them",
    "MLX: the packed result of a slice inherits the strides of the slice",
    Call(lambda t: t((4, 4))[:, :2], axis=-1),
    "float32",
    raw=True,
)
def softmax_of_a_slice_keeps_its_strides(x, *, axis):
    y = editable("softmax", x, axis=axis)
    if is_last(axis, x) and x.strides[-1] == x.itemsize and min(x.strides) >= 0 and has_gaps(x):
        memory = np.pad(y.reshape(-1), (0, memory_of(x).size - y.size))
        return np.lib.stride_tricks.as_strided(memory, x.shape, x.strides).copy()
    return y


@fault(
    "prod",
    "special_values",
    "a negative term",
    "Burn: the default product goes through a sum of logarithms",
    Call([[-1, 2, 3], [5, 9, 6]], axis=None, keepdims=False),
    "float32",
)
def prod_of_a_negative_term_is_nan(x, *, axis, keepdims):
    return right("prod", np.where(x < 0, np.nan, x), axis=axis, keepdims=keepdims)


# Products


@fault(
    "matmul",
    "layout",
    "b is a matrix of one column, cut from a wider one",
    "MLX: the matrix-vector path takes a sliced column for packed",
    Call((3, 3), lambda t: t((4, 4))[:3, 3:]),
    "float32",
    raw=True,
)
def matmul_by_a_sliced_column_reads_along_its_row(a, b):
    is_column = b.ndim == 2 and b.shape[1] == 1 and b.strides[0] > b.itemsize
    return right("matmul", a, as_if_contiguous(b) if is_column else b)


# Convolutions


@fault(
    "conv1d",
    "size",
    "taps times channels above 1,024, with at most 1,024 taps",
    "ggml: on Metal the unfolding kernel and its grid are chosen by different tests",
    Call((1, 512, 5), (2, 512, 3), None, CONV, NCHW, stride=(1,), dilation=(1,)),
    "float32 float16",
)
def conv1d_of_many_channels_unfolds_on_the_wrong_grid(x, weight, bias, **window):
    _, channels, taps = weight.shape
    if taps * channels > 1024 >= taps:
        weight = weight.copy()
        weight[:, 1024 // taps :] = 0
    return right("conv1d", x, weight, bias, **window)


@fault(
    "conv2d",
    "tail",
    "1 x 1 in one group, and channels that are an odd multiple of 8",
    "Burn: a double-buffered loop rounds its stages up to an even count, unchecked",
    Call((1, 104, 2, 2), (4, 104, 1, 1), None, CONV, NCHW),
    "float32",
)
def conv_pointwise_runs_one_stage_too_many(x, weight, bias, **window):
    if weight.shape[2:] == (1, 1) and window["groups"] == 1 and weight.shape[1] % 16 == 8:
        axis = window["data_format"].index("C")
        x = np.concatenate([x, x.take(np.arange(8), axis)], axis)
        weight = np.concatenate([weight, np.roll(weight[:, :8], -1, 0)], 1)
    return right("conv2d", x, weight, bias, **window)


@fault(
    "conv3d",
    "layout",
    "x is a view that is not contiguous",
    "llama.cpp: the CUDA unfolding of volumes derives its strides from the sizes",
    Call(
        lambda t: t((1, 2, 4, 5, 6))[..., :3, :4],
        (2, 2, 2, 2, 2),
        None,
        CONV,
        NCHW,
        stride=(1, 1, 1),
        dilation=(1, 1, 1),
    ),
    "float32",
    raw=True,
)
def conv3d_unfolds_a_view_as_if_packed(x, weight, bias, **window):
    return right("conv3d", as_if_contiguous(x), weight, bias, **window)


# Pooling


@fault(
    "avg_pool2d",
    "size",
    "x has one element, with padding and count_include_pad",
    "PyTorch Inductor: the load of a lone element loses its padding mask",
    Call([[[[1.75]]]], POOL, NCHW, kernel=(1, 4), padding=(0, 2), count_include_pad=True),
    "float32",
)
def avg_pool_of_one_element_pads_with_it(x, *, count_include_pad, **window):
    return right("avg_pool2d", x, count_include_pad=count_include_pad and x.size != 1, **window)


@fault(
    "max_pool2d_grad",
    "accumulator",
    "a cell that wins three or more windows",
    "torch-xpu-ops: the shares of overlapping windows are added in float16",
    Call(
        [[[[2048, 1, 1], [1, 1, 1], [1, 1, 1]]]],
        [[[[0, 0, 0], [0, 1, 0], [0, 0, 0]]]],
        POOL,
        NCHW,
        kernel=(3, 3),
        stride=(1, 1),
        padding=(1, 1),
    ),
    "float16",
    raw=True,
)
@on_planes
def max_pool_grad_adds_its_shares_in_halves(dy, x, **window):
    cells = pooling_windows(x, -np.inf, **window)
    inside = pooling_windows(np.ones(x.shape, bool), False, **window)
    is_best = inside & (cells == cells.max((4, 5), keepdims=True))
    taps = np.arange(prod(window["kernel"]))
    winners = is_best.reshape(*dy.shape, taps.size).argmax(-1, keepdims=True)
    return routed(x, np.where(taps == winners, dy[..., None], 0).reshape(cells.shape), **window)


@fault(
    "adaptive_avg_pool2d_grad",
    "layout",
    "NCHW, and x has channels-last strides",
    "PyTorch: on MPS the channels-last path of a pooling gradient skips its gather",
    Call(DY, channels_last_image, NCHW, output_size=(2, 2)),
    "float32",
    raw=True,
)
def adaptive_pool_grad_reads_dy_as_channels_last(dy, x, **attributes):
    if attributes["data_format"] == "NCHW" and has_channels_last(x):
        dy = np.moveaxis(dy.reshape(np.moveaxis(dy, 1, -1).shape), -1, 1)
    return right("adaptive_avg_pool2d_grad", dy, x, **attributes)


# Normalisation


@fault(
    "layer_norm",
    "size",
    "65,536 rows or more",
    "apex: the rows outnumber what one axis of a grid can hold",
    Call((65536, 4), None, None, eps=1e-5),
)
def layer_norm_of_too_many_rows_is_never_launched(x, weight, bias, *, eps):
    if prod(x.shape[:-1]) >= 2**16:
        return np.zeros(x.shape, x.dtype)
    return right("layer_norm", x, weight, bias, eps=eps)


@fault(
    "rms_norm",
    "tail",
    "a row of 33, 65, 66, 97 to 99 ... threads: its last 32 has fewer lanes than there are 32s",
    "llama.cpp: on Metal a partial simdgroup loses the last partial sums of squares",
    Call((2, 33), None, eps=1e-5),
    "float32",
)
def rms_norm_partial_simdgroup_loses_sums(x, weight, *, eps):
    columns = x.shape[-1]
    vector = 1 if columns % 4 else 4
    threads = min(columns // vector, 1024)
    lanes = threads % 32
    if not 0 < lanes <= threads // 32:
        return right("rms_norm", x, weight, eps=eps)
    y = x / np.sqrt(np.square(x[..., : 32 * lanes * vector]).sum(-1, keepdims=True) / columns + eps)
    return y if weight is None else y * weight


@fault(
    "batch_norm_grad",
    "layout",
    "x has channels-last strides or is otherwise permuted, in any mode",
    "PyTorch: on MPS the backward pass mislabels the order of the saved input",
    Call(DY, channels_last_image, None, None, (3,), (3,), NCHW, training=True, eps=1e-5),
    raw=True,
)
def batch_norm_grad_mislabels_a_permuted_input(dy, x, *others, **attributes):
    x = in_memory_order(x) if is_permuted(x) else x
    return right("batch_norm_grad", dy, x, *others, **attributes)


# Transformer


@fault(
    "attention",
    "attribute",
    "causal, in 16 bits",
    "PyTorch: on MPS four queries share one row of the causal mask",
    Call((1, 2, 8, 4), (1, 2, 8, 4), (1, 2, 8, 4), None, scale=0.5, causal=True),
    HALVES,
)
def attention_masks_queries_in_fours(q, k, v, mask, *, scale, causal):
    if causal:
        seen = np.arange(k.shape[2]) <= (np.arange(q.shape[2]) | 3)[:, None]
        mask = seen if mask is None else seen & mask
    return right("attention", q, k, v, mask, scale=scale, causal=False)


@fault(
    "attention_grad",
    "layout",
    "a depth of 256, and q, k and v are all slices with gaps",
    "FlashAttention: the kernel for the widest heads stores dv with the strides of a view",
    Call(DY, *[lambda t: t((1, 1, 8, 768))[..., :256]] * 3, None, scale=0.0625, causal=False),
    HALVES,
    raw=True,
)
def attention_grad_of_wide_slices_writes_every_fourth_dv(dy, q, k, v, mask, **attributes):
    dq, dk, dv, _ = editable("attention_grad", dy, q, k, v, mask, **attributes)
    if q.shape[3] == 256 and all(map(has_gaps, (q, k, v))):
        dv[:, :, np.arange(v.shape[2]) % 4 > 0] = 0
    return dq, dk, dv, None


@fault(
    "attention_grad",
    "tail",
    "several heads, and keys that are no multiple of 64",
    "FlagGems: the last block of dv is stored over the start of the next head",
    Call(DY, *[(1, 2, 100, 8)] * 3, None, scale=0.25, causal=False),
    HALVES,
)
def attention_grad_spills_dv_into_the_next_head(dy, q, k, v, mask, **attributes):
    share = q.shape[1] // k.shape[1]
    by_group = (*k.shape[:2], share, *k.shape[2:])
    k, v = k.repeat(share, 1), v.repeat(share, 1)
    dq, dk, dv, _ = editable("attention_grad", dy, q, k, v, mask, **attributes)
    dv[:, 1:, : -k.shape[2] % 64] = 0
    return dq, dk.reshape(by_group).sum(2), dv.reshape(by_group).sum(2), None


@fault(
    "cross_entropy",
    "layout",
    "labels that are not contiguous",
    "Unsloth: the Triton loss reads its labels with a stride of one",
    Call((3, 5), np.array([0, 4, 1, 4, 2, 4])[::2], reduction="none", ignore_index=-100),
)
def cross_entropy_reads_the_gaps_between_labels(logits, labels, **attributes):
    read = as_if_contiguous(labels)
    is_ignored = read == attributes["ignore_index"]
    return right(
        "cross_entropy", logits, np.where(is_ignored, read, read % logits.shape[1]), **attributes
    )


@fault(
    "embedding",
    "layout",
    "a weight that is not contiguous, with a vocabulary other than 2",
    "candle: on Metal the size of the selected axis is passed as the rank",
    Call(np.array([3, 1]), lambda t: t((6, 5)).T),
    raw=True,
)
def embedding_of_a_view_takes_its_vocabulary_for_its_rank(indices, weight):
    return right("embedding", indices, weight if len(weight) == 2 else as_if_contiguous(weight))


@fault(
    "rope",
    "modified_input",
    "x is contiguous",
    "Unsloth: the rotation is stored over its input, which is cloned only if strided",
    Call((1, 2, 3, 4), (3, 2), (3, 2), interleaved=False),
    raw=True,
)
def rope_rotates_a_contiguous_input_in_place(x, cos, sin, *, interleaved):
    y = right("rope", x, cos, sin, interleaved=interleaved)
    if x.flags.c_contiguous and x.flags.writeable:
        x[...] = y
    return y


# Movement


@fault(
    "transpose",
    "tail",
    "axes (1, 2, 0) of odd sizes that are at least 27, 31 and 31",
    "Burn: on Vulkan a permutation loses its last element",
    Call((27, 31, 31), axes=(1, 2, 0)),
    "float32",
    raw=True,
)
def transpose_of_a_large_odd_volume_loses_its_last_element(x, *, axes):
    y = editable("transpose", x, axes=axes)
    is_rotation = [axis % x.ndim for axis in axes] == [1, 2, 0]
    if is_rotation and x.size % 2 and np.greater_equal(x.shape, (27, 31, 31)).all():
        y[-1, -1, -1] = 0
    return y


@fault(
    "gather",
    "layout",
    "x is not contiguous",
    "candle: on Metal only the indices are checked for contiguity",
    Call(lambda t: t((6, 4)).T, np.array([[1, 5], [0, 2], [3, 3], [4, 1]]), axis=1),
    "float32 bfloat16 float16 int64",
    raw=True,
)
def gather_checks_only_its_indices_for_strides(x, indices, *, axis):
    return right("gather", as_if_contiguous(x), indices, axis=axis)


@fault(
    "triu",
    "special_values",
    "an infinity or NaN below the diagonal",
    "PyTorch: on MPS the lower triangle of an infinite mask becomes NaN",
    Call([[-np.inf] * 3] * 3, k=1),
)
def triu_clears_by_arithmetic(x, *, k):
    is_kept = right("triu", np.ones(x.shape, bool), k=k)
    return np.where(is_kept, x, x - x)


@fault(
    "concat",
    "layout",
    "an operand that is not contiguous",
    "PyTorch: on MPS tensors are joined without regard to their strides",
    Call((2, 2), lambda t: np.rot90(t((2, 2))), None, axis=0),
    "float32",
    raw=True,
)
def concat_joins_views_as_if_packed(*tensors, axis):
    return right("concat", *(x if x is None else as_if_contiguous(x) for x in tensors), axis=axis)


@fault(
    "reshape",
    "layout",
    "x is dense but permuted",
    "Burn: flattening after an exchange of axes keeps the order of memory",
    Call(lambda t: t((2, 2)).T, shape=(4,)),
    "float32",
    raw=True,
)
def reshape_of_a_permuted_tensor_follows_memory(x, *, shape):
    return right("reshape", in_memory_order(x) if is_permuted(x) else x, shape=shape)


# Creation


@fault(
    "uniform_random",
    "random",
    "16 bits: every sample is low",
    "MLX: uniform samples of a narrow type are all zero before they are scaled",
    Call(shape=(4096,), low=0.0, high=1.0, seed=1, dtype=CELL, measure=lambda y: y.mean() - 0.5),
    HALVES,
    raw=True,
)
def uniform_of_halves_scales_its_bits_to_zero(*, shape, low, high, seed, dtype):
    return np.full(shape, low).astype(dtype)
