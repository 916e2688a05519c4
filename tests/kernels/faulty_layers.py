"""Reductions, products, normalisation and the transformer's operators, with one fault each."""

import ml_dtypes
import numpy as np

from tests.kernels.parts import affine, bfloat16, by_rows, faulty, right, scores_of
from tests.kernels.plain import tf32


@faulty("sum", "accumulator", "more than 1,024 terms", "bfloat16")
def sum_stores_its_partial_sums(x, *, axis, keepdims):
    def reduce(rows):
        blocks = [rows[:, at : at + 1024].sum(1) for at in range(0, rows.shape[1], 1024)]
        return bfloat16(blocks).sum(0) if len(blocks) > 1 else rows.sum(1)

    return by_rows(reduce, x, axis, keepdims)


@faulty("mean", "rounding", "a count past 256 that bfloat16 lacks", "bfloat16")
def mean_holds_its_count_in_the_dtype(x, *, axis, keepdims):
    return by_rows(lambda rows: rows.sum(1) / bfloat16(rows.shape[1]), x, axis, keepdims)


@faulty("var", "rounding", "a large mean", "float32 float16")
def var_from_the_mean_of_squares(x, *, axis, keepdims, correction):
    def reduce(rows):
        n = rows.shape[1]
        return np.maximum(np.square(rows).sum(1) - np.square(rows.sum(1)) / n, 0) / (n - correction)

    return by_rows(reduce, x, axis, keepdims)


@faulty("max_grad", "special_values", "ties")
def max_grad_pays_every_tied_element(dy, x, *, axis, keepdims):
    peak = x.max(axis, keepdims=True)
    return (np.where(x == peak, dy.reshape(peak.shape), 0),)


@faulty("argmax", "special_values", "a tie across blocks of 256")
def argmax_prefers_later_blocks(x, *, axis):
    place, first = np.indices(x.shape)[axis], np.argmax(x, axis, keepdims=True)
    best = (x == np.take_along_axis(x, first, axis)) | (place == first)
    return np.argmax(np.where(best, place // 256, -1), axis)


@faulty("topk", "special_values", "ties", raw=True)
def topk_repeats_the_index_of_a_tie(x, *, k, axis):
    values, indices = (
        np.moveaxis(each, axis, 0).copy() for each in right("topk", x, k=k, axis=axis)
    )
    for at in range(1, k):
        indices[at] = np.where(values[at] == values[at - 1], indices[at - 1], indices[at])
    return np.moveaxis(values, 0, axis), np.moveaxis(indices, 0, axis)


@faulty("cumsum", "dropped_term", "more than 2,048 terms")
def cumsum_carries_only_one_block(x, *, axis):
    y = np.moveaxis(np.cumsum(x, axis), axis, 0)
    y[2048:] -= y[1023:1024] if len(y) > 2048 else 0
    return np.moveaxis(y, 0, axis)


@faulty("softmax", "overflow", "a row that is very negative throughout")
def softmax_starts_its_maximum_at_zero(x, *, axis):
    weights = np.exp(x - x.max(axis, keepdims=True, initial=0))
    return weights / weights.sum(axis, keepdims=True)


@faulty("softmax", "overflow", "a far larger value past the first 1,024")
def softmax_takes_the_maximum_of_one_block(x, *, axis):
    head = x.take(range(min(x.shape[axis], 1024)), axis)
    weights = np.exp(x - head.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@faulty("log_softmax", "overflow", "a gap of more than 87")
def log_softmax_as_the_log_of_softmax(x, *, axis):
    return np.log(right("softmax", x, axis=axis))


@faulty("logsumexp", "special_values", "a row of -inf")
def logsumexp_subtracts_an_infinite_maximum(x, *, axis, keepdims):
    peak = x.max(axis, keepdims=True)
    total = np.log(np.exp(x - peak).sum(axis, keepdims=keepdims))
    return total + peak.reshape(total.shape)


@faulty("matmul", "tf32", "every size 16 or more", "float32")
def matmul_uses_tensor_cores_for_whole_tiles(a, b):
    tiled = min(a.ndim, b.ndim) > 1 and min(*a.shape[-2:], b.shape[-1]) >= 16
    return tf32(a) @ tf32(b) if tiled else a @ b


@faulty("matmul", "tail", "a depth past 512 that is no multiple of 4")
def matmul_splits_the_depth_evenly(a, b):
    depth = a.shape[-1]
    return np.where(np.arange(depth) < depth // 4 * 4, a, 0) @ b if depth > 512 else a @ b


@faulty("linear", "rounding", "a bias", "bfloat16")
def linear_stores_before_the_bias(x, weight, bias):
    return x @ weight.T if bias is None else bfloat16(x @ weight.T) + bias


@faulty("scaled_matmul", "overflow", "-128 in b", "int8", raw=True)
def scaled_matmul_cannot_negate_the_lowest(a, b, scale_a, scale_b, *, dtype):
    return right("scaled_matmul", a, np.maximum(b, np.int8(-127)), scale_a, scale_b, dtype=dtype)


def _centred(x):
    return x - x.mean(-1, keepdims=True)


@faulty("layer_norm", "attribute", "a small variance")
def layer_norm_adds_eps_to_the_deviation(x, weight, bias, *, eps):
    return affine(_centred(x) / (x.std(-1, keepdims=True) + eps), weight, bias)


@faulty("layer_norm", "tail", "a row past 64 that is no multiple of it")
def layer_norm_squares_its_padding(x, weight, bias, *, eps):
    n, mean = x.shape[-1], x.mean(-1, keepdims=True)
    padding = -n % 64 * (n > 64) * np.square(mean) / n
    return affine((x - mean) / np.sqrt(x.var(-1, keepdims=True) + padding + eps), weight, bias)


@faulty("rms_norm", "overflow", "|x| past 256", "float16")
def rms_norm_squares_in_float16(x, weight, *, eps):
    squares = np.where(np.isinf(np.square(x).astype(np.float16)), np.inf, np.square(x))
    return affine(x / np.sqrt(squares.mean(-1, keepdims=True) + eps), weight)


@faulty("rms_norm", "rounding", "a weight", "bfloat16")
def rms_norm_stores_before_the_weight(x, weight, *, eps):
    y = right("rms_norm", x, None, eps=eps)
    return y if weight is None else bfloat16(y) * weight


@faulty("rms_norm_grad", "dropped_term", "more than 1,024 rows")
def rms_norm_grad_sums_1024_rows(dy, x, weight, *, eps):
    first = [each.reshape(-1, x.shape[-1])[:1024] for each in (dy, x)]
    dweight = right("rms_norm_grad", *first, weight, eps=eps)[1]
    return right("rms_norm_grad", dy, x, weight, eps=eps)[0], dweight


@faulty("group_norm", "attribute", "an eps other than 1e-5 and below 1e-4", "float32")
def group_norm_has_a_floor_on_eps(*tensors, eps, **attributes):
    return right("group_norm", *tensors, eps=max(eps, 1e-5), **attributes)


def _attended(scores, v):
    return right("softmax", scores, axis=-1) @ v.repeat(scores.shape[1] // v.shape[1], 1)


@faulty("attention", "attribute", "causal, with more keys than queries")
def attention_aligns_causal_at_the_end(q, k, v, mask, *, scale, causal):
    queries, keys = q.shape[2], k.shape[2]
    allowed = np.tri(queries, keys, max(keys - queries, 0), bool) | (not causal)
    return _attended(scores_of(q, k, allowed if mask is None else allowed & mask, scale, False), v)


@faulty("attention", "attribute", "several groups of several heads")
def attention_cycles_through_key_heads(q, k, v, mask, **attributes):
    k, v = (np.tile(each, (1, q.shape[1] // k.shape[1], 1, 1)) for each in (k, v))
    return right("attention", q, k, v, mask, **attributes)


@faulty("attention", "overflow", "scores below -10,000", "float32 bfloat16")
def attention_masks_with_a_finite_number(q, k, v, mask, *, scale, causal):
    scores = scores_of(q, k, mask, scale, causal)
    return _attended(np.where(np.isneginf(scores), -1e4, scores), v)


@faulty("attention", "rounding", "large scores", "bfloat16")
def attention_stores_its_scores(q, k, v, mask, *, scale, causal):
    return _attended(bfloat16(scores_of(q, k, mask, scale, causal)), v)


@faulty("attention", "tail", "more than 128 keys, and no multiple of it")
def attention_attends_to_one_padded_key(q, k, v, mask, *, scale, causal):
    scores = scores_of(q, k, mask, scale, causal)
    if k.shape[2] > 128 and k.shape[2] % 128 and not causal:
        scores = np.pad(scores, [(0, 0)] * 3 + [(0, 1)])
        v = np.pad(v, [(0, 0), (0, 0), (0, 1), (0, 0)])
    return _attended(scores, v)


@faulty("embedding_grad", "accumulator", "an index that repeats", "bfloat16")
def embedding_grad_adds_in_the_dtype(dy, indices, weight):
    total = np.zeros(weight.shape, ml_dtypes.bfloat16)
    np.add.at(total, indices, dy.astype(total.dtype))
    return None, total.astype(np.float32)


@faulty("cross_entropy", "attribute", "a mean with ignored rows")
def cross_entropy_counts_ignored_rows(logits, labels, *, reduction, ignore_index):
    losses = right("cross_entropy", logits, labels, reduction="none", ignore_index=ignore_index)
    return {"none": np.asarray, "sum": np.sum, "mean": np.mean}[reduction](losses)


@faulty("cross_entropy", "attribute", "a label of -100")
def cross_entropy_never_expects_the_default_ignore_index(logits, labels, **attributes):
    labels = np.where(labels == -100, 0, labels)
    return right("cross_entropy", logits, labels, **attributes)


@faulty("rope", "size", "a depth past 128")
def rope_turns_only_64_pairs(x, cos, sin, *, interleaved):
    turned = np.arange(cos.shape[1]) < 64
    cos, sin = np.where(turned, cos, 1), np.where(turned, sin, 0)
    return right("rope", x, cos, sin, interleaved=interleaved)
