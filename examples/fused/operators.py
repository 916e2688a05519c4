"""Four fused operators, each a shape signature and its formula in plain NumPy."""

import numpy as np
from scipy.special import erf, expit

import opconform


@opconform.operator("(...,d),(...,d),(d)->(...,d),(...,d)", eps=[1e-5, 1e-2])
def add_rms_norm(x, residual, weight, *, eps):
    """RMSNorm of x + residual, and that sum for the next layer."""
    h = x + residual
    return h / np.sqrt(np.mean(h * h, axis=-1, keepdims=True) + eps) * weight, h


@opconform.operator("(...,d),(d,f),(d,f),(f,d)->(...,d)")
def swiglu_block(x, w_gate, w_up, w_down):
    """The feed-forward block of a Llama-style decoder."""
    gate = x @ w_gate
    hidden = gate * expit(gate) * (x @ w_up)
    return hidden.astype(x.dtype) @ w_down  # a kernel may store `hidden`


@opconform.operator("(m,k),(k,n),(n)?->(m,n)", approximate=[False, True])
def matmul_bias_gelu(a, b, bias, *, approximate):
    """GELU as the epilogue of a matrix product, with an optional bias."""
    h = a @ b if bias is None else a @ b + bias
    if approximate:
        return 0.5 * h * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
    return 0.5 * h * (1 + erf(h / np.sqrt(2)))


@opconform.operator(
    "(...,q,d),(...,k,d),(...,k,d)->(...,q,d)", cap=[5.0, 50.0], causal=[False, True]
)
def softcapped_attention(query, key, value, *, cap, causal):
    """Attention whose scores are squeezed into (-cap, cap), as in Gemma 2."""
    scores = cap * np.tanh(query @ key.mT / np.sqrt(query.shape[-1]) / cap)
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(opconform.centre(scores, scores.max(axis=-1, keepdims=True)))
    p = weights / weights.sum(axis=-1, keepdims=True)
    return p.astype(value.dtype) @ value  # tensor cores take narrow probabilities
