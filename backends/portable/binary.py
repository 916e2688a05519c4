"""Elementwise operators of two tensors."""

from opconform.backends.portable.registry import Namespace, Tensor, computes, sum_to


def _lined_up(x: Tensor, y: Tensor, axis: int) -> Tensor:
    return y if axis == -1 else y[(..., *[None] * (x.ndim - axis - y.ndim))]


@computes
def elementwise_div(xp: Namespace, x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return x / _lined_up(x, y, axis)


@computes
def elementwise_div_grad(xp: Namespace, dy: Tensor, x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    divisor = _lined_up(x, y, axis)
    share = dy / divisor
    return sum_to(share, x.shape), sum_to(-share * (x / divisor), divisor.shape).reshape(y.shape)
