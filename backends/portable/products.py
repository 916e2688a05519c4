"""Matrix products."""

from typing import Any

from opconform.backends.portable.registry import Namespace, Tensor, computes, moves, sum_to


@computes
def matmul(xp: Namespace, a: Tensor, b: Tensor) -> Tensor:
    return xp.matmul(a, b)


@computes
def matmul_grad(xp: Namespace, dy: Tensor, a: Tensor, b: Tensor) -> Tensor:
    left, right = xp.atleast_2d(a), b.reshape(*b.shape, 1) if b.ndim == 1 else b
    batch = xp.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    dy = dy.reshape(*batch, left.shape[-2], right.shape[-1])
    da, db = dy @ right.swapaxes(-1, -2), left.swapaxes(-1, -2) @ dy
    return sum_to(da, left.shape).reshape(a.shape), sum_to(db, right.shape).reshape(b.shape)


@computes
def linear(xp: Namespace, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = xp.matmul(x, weight.T)
    return y if bias is None else bias + y


@computes
def linear_grad(xp: Namespace, dy: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    dx, dw = matmul_grad(xp, dy, x, weight.T)
    return dx, dw.T, None if bias is None else dy.sum(tuple(range(dy.ndim - 1)))


@moves
def scaled_matmul(
    xp: Namespace, a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, *, dtype: Any
) -> Tensor:
    return (a.astype("float32") @ b.astype("float32") * (scale_a * scale_b)).astype(dtype)
