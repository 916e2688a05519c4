"""Normalisation, and the operators of a transformer."""

import torch
from torch.nn import functional

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.pytorch.images import formatted


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, *, scale: float, causal: bool
) -> Tensor:
    if causal and mask is not None:  # PyTorch takes one or the other
        mask, causal = mask.expand(*mask.shape[:-2], q.shape[2], -1).tril(), False
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    )


def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool) -> Tensor:
    """As models write it, since PyTorch has no kernel for it."""
    pair_axis = -1 if interleaved else -2
    a, b = x.unflatten(-1, (-1, 2) if interleaved else (2, -1)).unbind(pair_axis)
    return torch.stack((a * cos - b * sin, a * sin + b * cos), pair_axis).flatten(-2)


KERNELS: dict[str, Adapter] = {
    "layer_norm": lambda x, weight, bias, *, eps: functional.layer_norm(
        x, x.shape[-1:], weight, bias, eps
    ),
    "rms_norm": lambda x, weight, *, eps: functional.rms_norm(x, x.shape[-1:], weight, eps),
    "batch_norm": formatted(functional.batch_norm),
    "group_norm": formatted(
        lambda x, weight, bias, *, groups, eps: functional.group_norm(x, groups, weight, bias, eps)
    ),
    "instance_norm": formatted(
        lambda x, weight, bias, *, eps: functional.instance_norm(
            x, weight=weight, bias=bias, eps=eps
        )
    ),
    "attention": attention,
    "rope": rope,
    "embedding": functional.embedding,
    "cross_entropy": functional.cross_entropy,
}
