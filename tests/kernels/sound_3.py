"""Right kernels that compute as real libraries do, written without sight of the bounds."""

from functools import partial

import numpy as np
from scipy import special

from tests.kernels import parts
from tests.kernels.parts import (
    NARROW,
    affine,
    by_rows,
    on_planes,
    planes,
    pooling_windows,
    right,
    running_sum,
    scores_of,
)
from tests.kernels.plain_convolution import formatted, pads_of

sound = partial(parts.sound, batch=3)
LOG2E, LN2 = 1.4426950408889634, 0.6931471805599453


def horner(x, *coefficients):
    """The highest power comes first."""
    total = np.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def in_lanes(rows, lanes=32):
    """Each lane adds up its own terms in turn, and then the lanes are folded in halves."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % lanes)))
    sums = running_sum(padded.reshape(len(rows), padded.shape[1] // lanes, lanes), 1)
    while lanes := lanes // 2:
        sums = sums[:, :lanes] + sums[:, lanes:]
    return sums[:, 0]


@sound("exp", NARROW)
def exp_by_cody_waite_and_a_polynomial(x):
    x = np.clip(x, -110, 90)
    n = np.rint(x * LOG2E)
    r = x - n * 0.693359375 + n * (0.693359375 - LN2)
    tail = horner(r, *(1 / float(special.factorial(k)) for k in range(7, 1, -1)))
    return np.ldexp(1 + (r + r * r * tail), np.nan_to_num(n).astype(np.int32))


@sound("log", NARROW)
def log_by_the_series_of_atanh(x):
    fraction, exponent = np.frexp(x)
    low = fraction < 0.5**0.5
    f, n = np.where(low, 2 * fraction, fraction) - 1, (exponent - low).astype(x.dtype)
    s = f / (2 + f)
    y = n * LN2 + (f - s * (f - s * s * horner(s * s, 2 / 9, 2 / 7, 2 / 5, 2 / 3)))
    return np.where((x > 0) & (x < np.inf), y, np.log(x))


@sound("log1p")
def log1p_by_correcting_the_rounded_sum(x):
    u = 1 + x
    return np.where((u == 1) | (x == np.inf), x, np.log(u) * (x / (u - 1)))


@sound("tanh")
def tanh_from_expm1(x):
    t = np.expm1(-2 * abs(x))
    return np.copysign(-t / (t + 2), x)


@sound("rsqrt", NARROW)
def rsqrt_by_a_newton_step(x):
    y = (1 / np.sqrt(x)).astype(np.float32)
    rough = (y.view(np.uint32) & np.uint32(0xFFFFFE00)).view(np.float32)
    refined = rough + 0.5 * rough * (1 - x * rough * rough)
    return np.where((x > 0) & (x < np.inf), refined, y)


@sound("round")
def round_by_a_magic_number(x):
    magic = x.dtype.type(2 ** np.finfo(x.dtype).nmant)
    return np.where(abs(x) < magic, np.copysign(abs(x) + magic - magic, x), x)


@sound("abs", "int8 int32 int64")
def abs_without_a_branch(x):
    mask = x >> 8 * x.itemsize - 1
    return (x ^ mask) - mask


@sound("mish")
def mish_from_one_exponential(x):
    e = np.exp(np.minimum(x, 20))
    n = e * (e + 2)
    return x * (n / (n + 2))


@sound("silu_grad")
def silu_grad_from_the_result(dy, x):
    s = special.expit(x)
    return (dy * (s + x * s * (1 - s)),)


@sound("log_sigmoid")
def log_sigmoid_as_a_minimum_and_a_correction(x):
    return np.minimum(x, 0) - np.log1p(np.exp2(abs(x) * -LOG2E))


@sound("swiglu")
def swiglu_divides_last(gate, up):
    return gate * up / (1 + np.exp(-gate))


@sound("hypot")
def hypot_scaled_by_the_larger(x, y):
    large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    scaled = large * np.sqrt(1 + np.square(small / np.where(large == 0, 1, large)))
    return np.where(np.isinf(x) | np.isinf(y), np.inf, scaled)


@sound("floor_divide", "int8 int32 int64")
def floor_divide_corrects_a_truncation(x, y):
    rest = np.fmod(x, y)
    return (x - rest) // y - ((rest != 0) & ((rest ^ y) < 0)).astype(x.dtype)


@sound("pow", NARROW)
def pow_by_exp2_and_log2_in_doubles(x, y):
    ordinary = (x > 0) & (x < np.inf) & np.isfinite(y)
    return np.where(
        ordinary, np.exp2(y * np.log2(x.astype(np.float64))).astype(x.dtype), right("pow", x, y)
    )


@sound("cast", "float32", raw=True)
def cast_to_bfloat16_by_adding_to_the_bits(x, *, dtype):
    if dtype.name != "bfloat16":
        return right("cast", x, dtype=dtype)
    bits = x.view(np.uint32).astype(np.int64)
    rounded = np.where(np.isnan(x), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return rounded.astype(np.uint16).view(dtype)


def along(values, x, axis):
    return values if axis is None else values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


@sound("quantize", NARROW, raw=True)
def quantize_by_the_reciprocal_of_the_scale(x, scale, zero_point, *, axis, dtype):
    steps = np.asarray(x.astype(np.float32) * along(1 / scale.astype(np.float32), x, axis))
    return right(
        "quantize", steps, np.ones(scale.shape, np.float32), zero_point, axis=axis, dtype=dtype
    )


@sound("dequantize", NARROW, raw=True)
def dequantize_subtracts_in_int32(x, scale, zero_point, *, axis, dtype):
    if zero_point is not None:
        x = x.astype(np.int32) - along(zero_point, x, axis)
    return np.asarray(x.astype(np.float64) * along(scale.astype(np.float64), x, axis)).astype(dtype)


@sound("sum")
def sum_by_a_warp(x, *, axis, keepdims):
    return by_rows(in_lanes, x, axis, keepdims)


@sound("std")
def std_with_a_corrected_second_pass(x, *, axis, keepdims, correction):
    def reduce(rows):
        n = rows.shape[1]
        gaps = rows - in_lanes(rows)[:, None] / n
        return np.sqrt(
            np.maximum(in_lanes(gaps * gaps) - in_lanes(gaps) ** 2 / n, 0) / (n - correction)
        )

    return by_rows(reduce, x, axis, keepdims)


@sound("logsumexp")
def logsumexp_merges_pairs(x, *, axis, keepdims):
    def reduce(rows):
        while rows.shape[1] > 1:
            half = rows.shape[1] // 2
            merged = np.logaddexp(rows[:, :half], rows[:, half : 2 * half])
            rows = np.concatenate([merged, rows[:, 2 * half :]], 1)
        return rows[:, 0].copy()

    return by_rows(reduce, x, axis, keepdims)


@sound("log_softmax")
def log_softmax_subtracts_one_constant(x, *, axis):
    peak = x.max(axis, keepdims=True)
    return x - (peak + np.log(np.exp(x - peak).sum(axis, keepdims=True)))


@sound("cumsum_grad")
def cumsum_grad_in_blocks_with_carries(dy, x, *, axis):
    terms = np.moveaxis(np.flip(dy, axis), axis, 0)
    padded = np.concatenate([terms, np.zeros((-len(terms) % 32, *terms.shape[1:]), dy.dtype)])
    blocks = padded.reshape(len(padded) // 32, 32, *terms.shape[1:]).cumsum(1)
    blocks[1:] += blocks[:-1, -1:].cumsum(0)
    return (np.flip(np.moveaxis(blocks.reshape(padded.shape)[: len(terms)], 0, axis), axis),)


@sound("sort", "float32 float16 bfloat16")
def sort_by_the_order_of_the_bits(x, *, axis):
    bits = np.where(np.isnan(x), np.float32(np.nan), x).view(np.int32)
    keys = np.sort(bits ^ (bits >> 31 & 0x7FFFFFFF), axis)
    return (keys ^ (keys >> 31 & 0x7FFFFFFF)).view(np.float32)


@sound("matmul")
def matmul_stream_k_backwards(a, b):
    depth, axis = a.shape[-1], max(b.ndim - 2, 0)
    spans = np.array_split(np.arange(depth)[::-1], 5)
    return sum(a.take(span, -1) @ b.take(span, axis) for span in spans)


@sound("linear_grad")
def linear_grad_takes_the_bias_for_a_column_of_ones(dy, x, weight, bias):
    rows = int(np.prod(x.shape[:-1]))
    extended = np.concatenate([x.reshape(rows, x.shape[-1]), np.ones((rows, 1), x.dtype)], 1)
    both = dy.reshape(rows, len(weight)).T @ extended
    return dy @ weight, both[:, :-1], None if bias is None else both[:, -1]


@sound("scaled_matmul", "float8_e4m3fn float8_e5m2 int8", raw=True)
def scaled_matmul_promotes_each_block(a, b, scale_a, scale_b, *, dtype):
    a, b, step = a.astype(np.float32), b.astype(np.float32), max(128, len(b) // 8)
    blocks = (a[:, at : at + step] @ b[at : at + step] for at in range(0, max(len(b), 1), step))
    return sum(block * (scale_a * scale_b) for block in blocks).astype(dtype)


@sound("conv2d")
def conv_adds_up_rows_of_taps(x, weight, bias, *, groups, data_format, **window):
    x = planes(x, data_format)
    padded = np.pad(x, ((0, 0), (0, 0), *pads_of(x, weight, data_format="NCHW", **window)))
    (sh, sw), (dh, dw) = window["stride"], window["dilation"]
    spans = (weight.shape[2] - 1) * dh + 1, (weight.shape[3] - 1) * dw + 1
    cells = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))[
        :, :, ::sh, ::sw, ::dh, ::dw
    ]
    n, channels, height, width = cells.shape[:4]
    total = 0
    for row in range(weight.shape[2]):
        taps = np.moveaxis(cells[..., row, :], -1, 2)
        taps = taps.reshape(n, groups, channels // groups * weight.shape[3], height * width)
        total = total + weight[:, :, row].reshape(groups, len(weight) // groups, -1) @ taps
    y = total.reshape(n, len(weight), height, width)
    return formatted(y if bias is None else y + bias[:, None, None], data_format)


@sound("conv1d")
def conv1d_as_a_flat_conv2d(x, weight, bias, *, stride, padding, dilation, groups, data_format):
    axis = 2 if data_format == "NCHW" else 1
    window = {"stride": (1, *stride), "dilation": (1, *dilation), "groups": groups}
    window["padding"] = padding if isinstance(padding, str) else ((0, 0), *padding)
    y = conv_adds_up_rows_of_taps(
        np.expand_dims(x, axis), weight[:, :, None], bias, data_format=data_format, **window
    )
    return y.squeeze(axis)


@sound("max_pool2d", "float32 bfloat16 float16")
@on_planes
def max_pool_by_rows_then_columns(x, **window):
    return np.maximum.reduce(
        np.maximum.reduce(pooling_windows(x, -np.inf, **window)[..., ::-1], -1), -1
    )


@sound("adaptive_avg_pool2d")
@on_planes
def adaptive_pool_as_means_of_means(x, *, output_size):
    for axis, m in zip((3, 2), output_size[::-1], strict=True):
        n = x.shape[axis]
        spans = (range(i * n // m, -(-(i + 1) * n // m)) for i in range(m))
        x = np.stack([x.take(span, axis).sum(axis) * (1 / len(span)) for span in spans], axis)
    return x


@sound("layer_norm_grad")
def layer_norm_grad_from_two_row_sums(dy, x, weight, bias, *, eps):
    n, mean = x.shape[-1], x.mean(-1, keepdims=True)
    scale, g = (x.var(-1, keepdims=True) + eps) ** -0.5, affine(dy, weight)
    normal = (x - mean) * scale
    sums = g.sum(-1, keepdims=True) + normal * (g * normal).sum(-1, keepdims=True)
    dweight, dbias = (in_lanes(each.reshape(-1, n).T) for each in (dy * normal, dy))
    return (
        (n * g - sums) * (scale / n),
        None if weight is None else dweight,
        None if bias is None else dbias,
    )


@sound("group_norm")
@on_planes
def group_norm_folded_for_each_channel(x, weight, bias, *, groups, eps):
    n, channels, cells = *x.shape[:2], int(np.prod(x.shape[2:]))
    grouped = x.reshape(n, groups, channels // groups * cells)
    mean, variance = (
        each.repeat(channels // groups, 1) for each in (grouped.mean(2), grouped.var(2))
    )
    scale = affine(1 / np.sqrt(variance + eps), weight)
    shift = affine(-mean, scale, bias)
    return (x.reshape(n, channels, cells) * scale[..., None] + shift[..., None]).reshape(x.shape)


@sound("attention")
def flash_decoding_merges_splits_by_their_logsumexp(q, k, v, mask, *, scale, causal):
    scores, v = scores_of(q, k, mask, scale * LOG2E, causal), v.repeat(q.shape[1] // v.shape[1], 1)
    outs, logs, step = [], [], max(8, k.shape[2] // 4)
    for at in range(0, k.shape[2], step):
        peak = (tile := scores[..., at : at + step]).max(-1, keepdims=True)
        weights = np.exp2(tile - np.where(np.isneginf(peak), 0, peak))
        total = weights.sum(-1, keepdims=True)
        outs.append(weights @ v[:, :, at : at + step] / np.where(total == 0, 1, total))
        logs.append(peak + np.log2(total))
    shares = np.exp2(logs - np.max(logs, 0))
    return (shares / shares.sum(0) * outs).sum(0)


@sound("attention_grad", raw=True)
def flash_attention_backward(dy, q, k, v, mask, *, scale, causal):
    """It keeps the stored result and the logsumexp, and stores what it multiplies."""
    storage, share = q.dtype, q.shape[1] // k.shape[1]
    wide = np.float64 if storage == np.float64 else np.float32

    def stored(x):
        return x.astype(storage).astype(wide)

    def by_key_head(x):
        return x.reshape(*k.shape[:2], share, *k.shape[2:]).sum(2).astype(storage)

    dy, q, keys, values = (x.astype(wide) for x in (dy, q, k.repeat(share, 1), v.repeat(share, 1)))
    scores = scores_of(q, keys, mask, scale, causal)
    peak = scores.max(-1, keepdims=True)
    weights = np.exp(scores - peak)
    total = weights.sum(-1, keepdims=True)
    out, p = stored(stored(weights) @ values / total), np.exp(scores - (peak + np.log(total)))
    ds = stored(p * (dy @ values.mT - (dy * out).sum(-1, keepdims=True)))
    return (
        (ds @ keys * scale).astype(storage),
        by_key_head(ds.mT @ q * scale),
        by_key_head(stored(p).mT @ dy),
        None,
    )


@sound("rope")
def rope_rotates_half_with_a_fused_add(x, cos, sin, *, interleaved):
    half = x.shape[-1] // 2
    first, second = (
        (np.s_[..., ::2], np.s_[..., 1::2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:])
    )
    partner, y = np.empty_like(x), np.empty_like(x)
    partner[first], partner[second] = -x[second], x[first]
    for part in (first, second):  # a fused multiply-add
        y[part] = x[part].astype(np.float64) * cos + partner[part] * sin
    return y


@sound("embedding_grad")
def embedding_grad_sorts_and_sums_segments(dy, indices, weight):
    order, dweight = np.argsort(-indices, None), np.zeros(weight.shape, weight.dtype)
    if order.size:
        ordered = indices.ravel()[order]
        starts = np.flatnonzero(np.diff(ordered, prepend=-1))
        dweight[ordered[starts]] = np.add.reduceat(
            dy.reshape(order.size, weight.shape[1])[order], starts
        )
    return None, dweight


@sound("roll", "float32 float8_e4m3fn int64 bool", raw=True)
def roll_as_three_reversals(x, *, shift, axis):
    for by, along_axis in zip(shift, axis, strict=True):
        pieces = np.split(np.flip(x, along_axis), [by % max(x.shape[along_axis], 1)], along_axis)
        x = np.concatenate([np.flip(piece, along_axis) for piece in pieces], along_axis)
    return x


@sound("triu", "float32 bfloat16 float8_e5m2 int32", raw=True)
def triu_masks_the_bits(x, *, k):
    kept = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None] >= k
    return (x.view(f"i{x.itemsize}") & -kept.astype(f"i{x.itemsize}")).view(x.dtype)


def hashed(seed, count):
    """SplitMix64 over a counter, whose start is the mixed seed."""

    def mix(z):
        z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
        return z ^ z >> 31

    return mix(
        mix(np.array([seed], np.uint64))
        + np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    )


@sound("uniform_random", raw=True)
def uniform_by_hashing_a_counter(*, shape, low, high, seed, dtype):
    share = (hashed(seed, int(np.prod(shape))) >> 11) * 2.0**-53
    return (high - share * (high - low)).reshape(shape).astype(dtype)


@sound("dropout")
def dropout_compares_hashed_words(x, *, p, seed):
    keep = p * 2**32 <= (hashed(seed, x.size) >> 32).reshape(x.shape[::-1]).T
    return np.where(keep, x / x.dtype.type(1 - p or 1), 0)
