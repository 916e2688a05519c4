"""Conversions between dtypes."""

from typing import Any

from opconform.backends.portable.registry import Namespace, Tensor, moves, sum_to, widened
from opconform.spec.dtypes import dtype_of


@moves
def cast(xp: Namespace, x: Tensor, *, dtype: Any) -> Tensor:
    target = dtype_of(dtype)
    through = target.compute.numpy if target.is_float else widened(x).dtype
    return x.astype(through, copy=False).astype(dtype)


@moves
def cast_grad(xp: Namespace, dy: Tensor, x: Tensor, *, dtype: Any) -> Tensor:
    return (cast(xp, dy, dtype=x.dtype),)


def _for_each(values: Tensor, x: Tensor, axis: int | None) -> Tensor:
    shape = [1] * x.ndim
    if axis is not None:
        shape[axis] = values.size
    return values.reshape(shape)


@moves
def quantize(
    xp: Namespace, x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int | None, dtype: Any
) -> Tensor:
    target, steps = dtype_of(dtype), widened(x) / _for_each(widened(scale), x, axis)
    if not target.is_float:
        steps = xp.rint(steps) + (0 if zero_point is None else _for_each(zero_point, x, axis))
    return cast(xp, xp.asarray(xp.clip(steps, target.lowest, target.highest)), dtype=dtype)


def _steps(x: Tensor, zero_point: Tensor, axis: int | None, dtype: Any) -> Tensor:
    steps = x.astype(dtype_of(dtype).compute.numpy)
    return steps if zero_point is None else steps - _for_each(zero_point, x, axis)


@moves
def dequantize(
    xp: Namespace, x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int | None, dtype: Any
) -> Tensor:
    steps = _steps(x, zero_point, axis, dtype)
    return xp.asarray(steps * _for_each(widened(scale), x, axis)).astype(dtype)


@moves
def dequantize_grad(
    xp: Namespace,
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    *,
    axis: Any,
    dtype: Any,
) -> Tensor:
    terms = xp.asarray(widened(dy) * _steps(x, zero_point, axis, dtype))
    sums = sum_to(terms, _for_each(scale, x, axis).shape)
    return None, xp.asarray(sums).reshape(scale.shape).astype(dtype), None
