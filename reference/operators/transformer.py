"""Attention and the other operators of a transformer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import (
    finite,
    masked,
    narrow,
    non_finite,
    underflowing_early,
    unjudged,
)
from opconform.reference.movement_rules import scattered
from opconform.reference.operators.reductions import below_peak, log_softmax
from opconform.spec.dtypes import Array


@dataclass
class Attention:
    """Tensors are seen as (batch, kv_heads, queries of all the heads in a group, depth)."""

    q: Real
    k: Real
    v: Real
    mask: Array | None
    scale: float
    causal: bool

    def __post_init__(self) -> None:
        self.shape, keys = self.q.shape, self.k.shape[2]
        self.q, self.k, self.v = finite(self.grouped(self.q), self.k, self.v)
        visible = np.tri(self.shape[2], keys, dtype=bool) if self.causal else np.ones((), bool)
        visible = visible if self.mask is None else visible & self.mask
        visible = self.grouped(np.broadcast_to(visible, (*self.shape[:3], keys)))
        scores = (self.q @ self.k.mT) * self.scale
        if not visible.all():
            # A mask may be added, or multiplied in, so what it hides can still spread.
            unusual = np.any(non_finite(self.k) | non_finite(self.v), axis=-1)[:, :, None]
            scores = unjudged(np.where(visible, scores, -np.inf), where=unusual & ~visible)
        weights = np.exp(below_peak(scores, -1)[0])
        # Flash attention rounds the weights, and others the probabilities.
        self.p = narrow(weights / np.sum(narrow(weights), -1, keepdims=True))
        self.result = self.p @ self.v

    def grouped(self, x: Real) -> Real:
        kv_heads = self.k.shape[1]
        return x.reshape(x.shape[0], kv_heads, x.shape[1] // kv_heads * x.shape[2], x.shape[3])


def attention(q: Real, k: Real, v: Real, mask: Array | None, **attributes: Any) -> Real:
    return Attention(q, k, v, mask, **attributes).result.reshape(q.shape)


def attention_grad(
    dy: Real, q: Real, k: Real, v: Real, mask: Array | None, **attributes: Any
) -> Real:
    # Which masked pairs a kernel skips decides how far a NaN spreads.
    dy, q, k, v = (unjudged(x, where=non_finite(x)) for x in (dy, q, k, v))
    forward = Attention(q, k, v, mask, **attributes)
    dy = forward.grouped(dy)
    # From the stored result, as flash attention has it. That is less accurate than sum(p * dp).
    mean_dp = np.sum(dy * narrow(forward.result), -1, keepdims=True)
    ds = narrow(forward.p * (dy @ v.mT - mean_dp))
    dq, dk = (ds @ k) * forward.scale, (ds.mT @ forward.q) * forward.scale
    return dq.reshape(q.shape), dk, forward.p.mT @ dy, None


def rope(x: Real, cos: Real, sin: Real, *, interleaved: bool) -> Real:
    a, b = (x[..., 0::2], x[..., 1::2]) if interleaved else np.split(x, 2, -1)
    rotated = a * cos - b * sin, a * sin + b * cos
    return np.stack(rotated, -1 if interleaved else -2).reshape(x.shape)


def rope_grad(dy: Real, x: Real, cos: Real, sin: Real, *, interleaved: bool) -> Real:
    return rope(dy, cos, -sin, interleaved=interleaved), None, None


def embedding(indices: Array, weight: Real) -> Real:
    return weight[indices]


def embedding_grad(dy: Real, indices: Array, weight: Real) -> Real:
    depth = weight.shape[1]
    return None, scattered(dy, indices[..., None] * depth + np.arange(depth), weight.shape)


def cross_entropy(logits: Real, labels: Array, *, reduction: str, ignore_index: int) -> Real:
    counted = labels != ignore_index
    losses = -log_softmax(logits, axis=1)[np.arange(len(labels)), labels * counted]
    losses = unjudged(masked(losses, keep=counted), where=non_finite(logits).any(1) & ~counted)
    if reduction == "none":
        return losses
    if reduction == "sum" or not counted.any():
        return unjudged(np.sum(losses), where=np.array(reduction == "mean"))
    return unjudged(np.mean(losses[counted]), where=non_finite(logits)[~counted].any())


def cross_entropy_grad(
    dy: Real, logits: Real, labels: Array, *, reduction: str, ignore_index: int
) -> Real:
    (dy,), counted = finite(dy), (labels != ignore_index)[:, None]
    whole = dy
    if reduction == "mean":
        dy = unjudged(dy / max(int(counted.sum()), 1), where=~counted.any())
    dy = dy[:, None] if reduction == "none" else dy
    chosen = labels[:, None] == np.arange(logits.shape[1])
    dx = dy * np.exp(log_softmax(logits, axis=1)) - masked(dy, keep=chosen)
    if reduction == "mean":  # a probability may be divided by the count before dy meets it
        dx = underflowing_early(dx, whole)
    unusual = non_finite(logits).any(1, keepdims=True) | non_finite(dy)
    return unjudged(np.where(counted, dx, 0), where=unusual & ~counted), None
