"""Reductions, scans, sorting, matrix products and attention."""

from typing import Any

from jax import lax, nn
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter, Tensor

_SAME_NAME_IN_NUMPY = "mean max min var std argmax argmin cumsum cumprod sort matmul"


def topk(x: Tensor, *, k: int, axis: int) -> tuple[Tensor, Tensor]:
    values, indices = lax.top_k(x, k, axis=axis)
    return values, indices.astype(jnp.int64)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = jnp.matmul(x, weight.T)
    return y if bias is None else y + bias


def scaled_matmul(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, *, dtype: Any) -> Tensor:
    accumulator = jnp.int32 if a.dtype == jnp.int8 else jnp.float32
    return (jnp.matmul(a, b, preferred_element_type=accumulator) * scale_a * scale_b).astype(dtype)


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, *, scale: float, causal: bool
) -> Tensor:
    by_position = (x.swapaxes(1, 2) for x in (q, k, v))
    y = nn.dot_product_attention(*by_position, mask=mask, scale=scale, is_causal=causal)
    return y.swapaxes(1, 2)


KERNELS: dict[str, Adapter] = {
    **{name: getattr(jnp, name) for name in _SAME_NAME_IN_NUMPY.split()},
    **{name: getattr(nn, name) for name in ("logsumexp", "softmax", "log_softmax")},
    "sum": lambda x, **attributes: jnp.sum(x, promote_integers=False, **attributes),
    "prod": lambda x, **attributes: jnp.prod(x, promote_integers=False, **attributes),
    "topk": topk,
    "linear": linear,
    "scaled_matmul": scaled_matmul,
    "attention": attention,
}
