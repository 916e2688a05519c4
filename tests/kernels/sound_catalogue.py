"""Right kernels that compute in unusual ways."""

import numpy as np
from scipy import special

from tests.kernels.parts import (
    affine,
    by_rows,
    on_planes,
    pooling_windows,
    right,
    routed,
    running_sum,
    scores_of,
    sound,
)

LOG2E, TAPS = 1.4426950408889634, (-2, -1)


@sound("sigmoid")
def sigmoid_from_the_negative_side(x):
    small = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, small) / (1 + small)


@sound("silu")
def silu_by_exp2(x):
    return x / (1 + np.exp2(x * -LOG2E))


@sound("softplus")
def softplus_with_a_threshold(x):
    return np.where(x > (40 if x.dtype == np.float64 else 20), x, np.log1p(np.exp(x)))


@sound("gelu")
def gelu_by_erfc_or_sigmoid(x, *, approximate):
    if approximate:
        return x * special.expit(x * (1.5957691216057308 + 0.07135481627260025 * x * x))
    return x * (0.5 * special.erfc(x * -(0.5**0.5)))


@sound("hardsigmoid")
def hardsigmoid_as_one_multiply_add(x):
    return np.clip(x * (1 / 6) + 0.5, 0, 1)


@sound("tanh_grad")
def tanh_grad_from_the_result(dy, x):
    return (dy - dy * np.square(np.tanh(x)),)


@sound("sigmoid_grad")
def sigmoid_grad_from_the_result(dy, x):
    y = special.expit(x)
    return (dy * (y - y * y),)


@sound("sum")
def sum_backwards_one_by_one(x, *, axis, keepdims):
    return by_rows(lambda rows: running_sum(rows[:, ::-1], 1), x, axis, keepdims)


@sound("mean")
def mean_of_scaled_terms(x, *, axis, keepdims):
    return by_rows(lambda rows: (rows * (1 / rows.shape[1])).sum(1), x, axis, keepdims)


def _moments(rows):
    """The mean and the sum of squared deviations, by merging halves (Chan's update)."""
    count, mean, squares = np.ones(rows.shape[1], rows.dtype), rows, np.zeros_like(rows)
    while count.size > 1:
        pairs = count.size // 2 * 2
        a, b, rest = np.s_[..., 0:pairs:2], np.s_[..., 1:pairs:2], np.s_[..., pairs:]
        total, gap = count[a] + count[b], mean[b] - mean[a]
        merged = squares[a] + squares[b] + gap * gap * (count[a] * count[b] / total)
        squares = np.concatenate([merged, squares[rest]], -1)
        mean = np.concatenate([mean[a] + gap * (count[b] / total), mean[rest]], -1)
        count = np.concatenate([total, count[rest]])
    return mean[:, 0], squares[:, 0] + 0 * mean[:, 0]


@sound("var")
def var_by_parallel_welford(x, *, axis, keepdims, correction):
    return by_rows(lambda rows: _moments(rows)[1] / (rows.shape[1] - correction), x, axis, keepdims)


@sound("layer_norm")
def layer_norm_welford_and_folded(x, weight, bias, *, eps):
    mean, squares = (
        each.reshape(*x.shape[:-1], 1) for each in _moments(x.reshape(-1, x.shape[-1]))
    )
    scale = 1 / np.sqrt(squares / x.shape[-1] + eps)
    return affine(x * scale - mean * scale, weight, bias)


@sound("rms_norm")
def rms_norm_weights_first(x, weight, *, eps):
    squares = running_sum(x * x, -1)[..., None] * (1 / x.shape[-1])
    return affine(x, weight) * (squares + eps) ** -0.5


@sound("batch_norm")
@on_planes
def batch_norm_as_scale_and_shift(x, mean, variance, weight, bias, *, training, eps):
    axes = (0, *range(2, x.ndim))
    if training:
        mean, variance = x.mean(axes), x.var(axes)
    scale = affine(1 / np.sqrt(variance + eps), weight)
    shift = affine(-mean, scale, bias)
    return x * np.expand_dims(scale, axes) + np.expand_dims(shift, axes)


@sound("softmax")
def softmax_by_exp2_and_a_reciprocal(x, *, axis):
    weights = np.exp2((x - x.max(axis, keepdims=True)) * LOG2E)
    return weights * (1 / np.expand_dims(running_sum(weights, axis), axis))


def _online(scores, v=None):
    """The running maximum, the sum of exponentials and their product with v, block by block."""
    peak = np.full((*scores.shape[:-1], 1), -np.inf, scores.dtype)
    shift, total, out, block = peak, 0, 0, max(16, scores.shape[-1] // 8)
    for at in range(0, scores.shape[-1], block):
        tile = scores[..., at : at + block]
        old, peak = peak, np.maximum(peak, tile.max(-1, keepdims=True))
        shift = np.where(np.isneginf(peak), 0, peak)
        decay, weights = np.exp(old - shift), np.exp(tile - shift)
        total = total * decay + weights.sum(-1, keepdims=True)
        out = out if v is None else out * decay + weights @ v[:, :, at : at + block]
    return shift, total, out


@sound("softmax")
def softmax_online(x, *, axis):
    rows = np.moveaxis(x, axis, -1)
    peak, total, _ = _online(rows)
    return np.moveaxis(np.exp(rows - peak) / total, -1, axis)


@sound("attention")
def flash_attention_with_scaled_queries(q, k, v, mask, *, scale, causal):
    scores = scores_of(q * scale, k, mask, 1, causal)
    _, total, out = _online(scores, v.repeat(q.shape[1] // v.shape[1], 1))
    return out * (1 / total)


@sound("softmax_grad")
def softmax_grad_expanded(dy, x, *, axis):
    y = right("softmax", x, axis=axis)
    return (dy * y - y * (dy * y).sum(axis, keepdims=True),)


@sound("cumsum")
def cumsum_by_doubling(x, *, axis):
    y, gap = np.moveaxis(x, axis, 0).copy(), 1
    while gap < len(y):
        y[gap:], gap = y[gap:] + y[:-gap], 2 * gap
    return np.moveaxis(y, 0, axis)


@sound("linear")
def linear_split_k_from_the_bias(x, weight, bias):
    parts = (x[..., at::3] @ weight[:, at::3].T for at in range(3))
    return sum(parts, 0 if bias is None else bias)


@sound("cross_entropy")
def cross_entropy_as_logsumexp_minus_the_logit(logits, labels, *, reduction, ignore_index):
    live = labels != ignore_index
    picked = logits[np.arange(len(labels)), labels * live]
    losses = np.where(live, right("logsumexp", logits, axis=(1,), keepdims=False) - picked, 0)
    if reduction == "none":
        return losses
    return losses.sum() / losses.dtype.type(live.sum() if reduction == "mean" else 1)


@sound("topk", raw=True)
def topk_takes_the_last_of_a_tie(x, *, k, axis):
    values, indices = right("topk", np.flip(x, axis), k=k, axis=axis)
    return values, x.shape[axis] - 1 - indices


@sound("max_pool2d_grad")
@on_planes
def max_pool_grad_shares_evenly(dy, x, **window):
    cells = pooling_windows(x, -np.inf, **window)
    winners = cells == cells.max(TAPS, keepdims=True)
    shares = dy[..., None, None] / winners.sum(TAPS, keepdims=True).astype(x.dtype)
    return routed(x, np.where(winners, shares, 0), **window)


@sound("avg_pool2d", only={"count_include_pad": [False]})
@on_planes
def avg_pool_times_a_reciprocal(x, *, count_include_pad, **window):
    counts = pooling_windows(np.ones_like(x), 0, **window).sum(TAPS)
    return running_sum(running_sum(pooling_windows(x, 0, **window), -2), -1) * (1 / counts)


@sound("interpolate")
@on_planes
def interpolate_divides_by_the_zoom_and_lerps(x, *, size, mode, align_corners):
    number = x.dtype.type
    for axis, m in zip((3, 2), size[::-1], strict=True):
        n, i = x.shape[axis], np.arange(m, dtype=x.dtype)
        if mode == "nearest":
            x = x.take((i / number(m / n)).astype(int), axis, mode="clip")
            continue
        place = i * (n - 1) / max(m - 1, 1) if align_corners else (i + 0.5) / number(m / n) - 0.5
        low, share = np.divmod(np.clip(place, 0, n - 1), 1)
        a, b = (x.take(low.astype(int) + step, axis, mode="clip") for step in (0, 1))
        x = a + (b - a) * share.reshape(-1, *[1] * (3 - axis))
    return x


@sound("scatter_add")
def scatter_add_backwards_into_x(x, indices, updates, *, axis):
    y, places = x.copy(), list(np.indices(indices.shape))
    places[axis] = indices
    np.add.at(y, tuple(map(np.flip, places)), np.flip(updates))
    return y


@sound("linspace", raw=True)
def linspace_from_both_ends(*, start, stop, num, dtype):
    number = np.float64 if dtype == np.float64 else np.float32
    i, step = np.arange(num, dtype=number), (number(stop) - number(start)) / max(num - 1, 1)
    return np.where(i < num / 2, start + i * step, stop - (num - 1 - i) * step).astype(dtype)


@sound("arange", raw=True)
def arange_in_vectors_of_eight(*, start, stop, step, dtype):
    number = np.float64 if dtype == np.float64 else np.float32
    i = np.arange(right("arange", start=start, stop=stop, step=step, dtype=dtype).size)
    return (number(start + i // 8 * 8 * step) + number(i % 8) * number(step)).astype(dtype)


@sound("uniform_random", "bfloat16 float16 float32", raw=True)
def uniform_fills_the_fraction(*, shape, low, high, seed, dtype):
    bits = {"bfloat16": 7, "float16": 10, "float32": 23}[dtype.name]
    standard = np.random.default_rng(seed).integers(2**bits, size=shape) / 2**bits
    standard, low, high = (np.asarray(each).astype(dtype) for each in (standard, low, high))
    return np.asarray(standard * (high - low) + low)


@sound("dropout")
def dropout_multiplies_by_its_mask(x, *, p, seed):
    keep = np.random.default_rng(seed).integers(2**24, size=x.shape) < (1 - p) * 2**24
    return x * np.asarray(keep, x.dtype) / x.dtype.type(1 - p or 1)


@sound("bernoulli")
def bernoulli_from_the_other_end(p, *, seed):
    return np.asarray(1 - np.random.default_rng(seed).random(p.shape, np.float32) <= p, p.dtype)
