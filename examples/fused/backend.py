"""Sound kernels for the four fused operators, each in another order than its formula.

opconform run --backend examples/fused/backend.py
"""

import numpy as np
from operators import add_rms_norm, matmul_bias_gelu, softcapped_attention, swiglu_block
from scipy.special import erf

import opconform

backend = opconform.Backend("fused")
KEY_TILE = 64


def wide(*tensors):
    return (x.astype(np.float64 if x.dtype == np.float64 else np.float32) for x in tensors)


@backend.kernel(add_rms_norm)
def add_rms_norm_kernel(x, residual, weight, *, eps):
    a, b, w = wide(x, residual, weight)
    h = a + b
    scale = 1 / np.sqrt(np.einsum("...d,...d->...", h, h)[..., None] / h.shape[-1] + eps)
    return (h * (scale * w)).astype(x.dtype), h.astype(x.dtype)


@backend.kernel(swiglu_block)
def swiglu_block_kernel(x, w_gate, w_up, w_down):
    h, w_gate, w_up, w_down = wide(x, w_gate, w_up, w_down)
    gate, up = np.split(h @ np.concatenate([w_gate, w_up], axis=1), 2, axis=-1)
    (hidden,) = wide((gate / (1 + np.exp(-gate)) * up).astype(x.dtype))
    return (hidden @ w_down).astype(x.dtype)


@backend.kernel(matmul_bias_gelu)
def matmul_bias_gelu_kernel(a, b, bias, *, approximate):
    left, right = wide(a, b)
    h = left @ right if bias is None else next(wide(bias)) + left @ right
    if approximate:
        curve = np.tanh(h * (0.7978845608028654 + 0.035677408136300125 * h * h))
    else:
        curve = erf(h * 0.7071067811865476)
    return (h * (0.5 + 0.5 * curve)).astype(a.dtype)


@backend.kernel(softcapped_attention)
def softcapped_attention_kernel(query, key, value, *, cap, causal):
    """Flash attention: an online softmax over tiles of keys."""
    q, k, v = wide(query, key, value)
    q = q * (q.shape[-1] ** -0.5 / cap)
    peak = np.full((*q.shape[:-1], 1), -np.inf, q.dtype)
    total, out = np.zeros_like(peak), np.zeros_like(q)
    for start in range(0, k.shape[-2], KEY_TILE):
        tile = slice(start, start + KEY_TILE)
        scores = cap * np.tanh(q @ k[..., tile, :].mT)
        if causal:
            scores = np.where(np.tri(*scores.shape[-2:], -start, dtype=bool), scores, -np.inf)
        old_peak, peak = peak, np.maximum(peak, scores.max(axis=-1, keepdims=True))
        weights, rescale = np.exp(scores - peak), np.exp(old_peak - peak)
        total = total * rescale + weights.sum(axis=-1, keepdims=True)
        out = out * rescale + next(wide(weights.astype(value.dtype))) @ v[..., tile, :]
    return (out / total).astype(query.dtype)
