"""Attention and the other operators of a transformer."""

from typing import Any

from opconform.backends.portable.reductions import logsumexp, softmax
from opconform.backends.portable.registry import Namespace, Tensor, computes, moves


def _for_each_head(x: Tensor, q: Tensor) -> Tensor:
    return x.repeat(q.shape[1] // x.shape[1], axis=1)


def _probabilities(
    xp: Namespace, q: Tensor, k: Tensor, mask: Tensor, *, scale: float, causal: bool
) -> Tensor:
    scores = (q * scale) @ _for_each_head(k, q).swapaxes(2, 3)
    if causal:
        ahead = xp.arange(k.shape[2]) > xp.arange(q.shape[2])[:, None]
        scores = xp.where(ahead, -xp.inf, scores)
    return softmax(xp, scores if mask is None else xp.where(mask, scores, -xp.inf), axis=3)


@computes
def attention(
    xp: Namespace, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, **attributes: Any
) -> Tensor:
    return _probabilities(xp, q, k, mask, **attributes) @ _for_each_head(v, q)


@computes
def attention_grad(
    xp: Namespace, dy: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, **attributes: Any
) -> Tensor:
    p, dp = _probabilities(xp, q, k, mask, **attributes), dy @ _for_each_head(v, q).swapaxes(2, 3)
    ds = attributes["scale"] * p * (dp - (p * dp).sum(3, keepdims=True))
    by_group = (*k.shape[:2], q.shape[1] // k.shape[1], *k.shape[2:])
    dk, dv = ((a.swapaxes(2, 3) @ b).reshape(by_group).sum(2) for a, b in ((ds, q), (p, dy)))
    return ds @ _for_each_head(k, q), dk, dv, None


@computes
def rope(xp: Namespace, x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    half = x.shape[-1] // 2
    first, second = (
        (slice(0, None, 2), slice(1, None, 2)) if interleaved else (slice(half), slice(half, None))
    )
    y = xp.empty(x.shape, x.dtype)
    y[..., first] = x[..., first] * cos - x[..., second] * sin
    y[..., second] = x[..., second] * cos + x[..., first] * sin
    return y


@computes
def rope_grad(
    xp: Namespace, dy: Tensor, x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool
) -> Tensor:
    return rope(xp, dy, cos, -sin, interleaved=interleaved), None, None


@moves
def embedding(xp: Namespace, indices: Tensor, weight: Tensor) -> Tensor:
    return weight.take(indices, axis=0)


@computes
def embedding_grad(xp: Namespace, dy: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    dw = xp.zeros(weight.shape, weight.dtype)
    xp.add.at(dw, indices.reshape(-1), dy.reshape(-1, weight.shape[1]))
    return None, dw


@computes
def cross_entropy(
    xp: Namespace, logits: Tensor, labels: Tensor, *, reduction: str, ignore_index: int
) -> Tensor:
    counted = labels != ignore_index
    chosen = xp.take_along_axis(logits, (labels * counted)[:, None], 1)[:, 0]
    losses = xp.where(counted, logsumexp(xp, logits, axis=1, keepdims=False) - chosen, 0)
    if reduction == "none":
        return losses
    return losses.sum() / (counted.sum().astype(logits.dtype) if reduction == "mean" else 1)


@computes
def cross_entropy_grad(
    xp: Namespace, dy: Tensor, logits: Tensor, labels: Tensor, *, reduction: str, ignore_index: int
) -> Tensor:
    counted = labels != ignore_index
    dy = dy / (counted.sum().astype(dy.dtype) if reduction == "mean" else 1)
    error = softmax(xp, logits, axis=1) - (labels[:, None] == xp.arange(logits.shape[1]))
    return xp.where(counted[:, None], dy.reshape(-1, 1) * error, 0), None
