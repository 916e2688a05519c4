"""Reductions, scans and sorting along axes."""

from functools import partial
from math import prod as product_of
from typing import Any

from opconform.backends.portable.movement import moves_bits
from opconform.backends.portable.registry import (
    KERNELS,
    Namespace,
    Tensor,
    computes,
    in_compute_type,
    moves,
    widened,
)
from opconform.spec.dtypes import Shape


def _own(name: str, xp: Namespace, x: Tensor, **attributes: Any) -> Tensor:
    result = xp.asarray(getattr(xp, name)(x, **attributes))
    return result.astype("int64" if name.startswith("arg") else x.dtype, copy=False)


for _name in ("sum", "mean", "prod", "max", "min", "argmax", "argmin", "cumsum", "cumprod", "sort"):
    KERNELS[_name] = partial(in_compute_type, partial(_own, _name))


def _axes(x: Tensor, axis: Shape | None) -> Shape:
    return tuple(range(x.ndim)) if axis is None else tuple(each % x.ndim for each in axis)


def _count(x: Tensor, axis: Shape | None) -> int:
    return product_of(x.shape[each] for each in _axes(x, axis))


def _kept(reduced: Tensor, x: Tensor, axis: Shape | None) -> Tensor:
    axes = _axes(x, axis)
    return reduced.reshape([1 if at in axes else n for at, n in enumerate(x.shape)])


@computes
def logsumexp(xp: Namespace, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    peak = x.max(axis, keepdims=True)
    shift = xp.where(xp.isinf(peak), 0, peak)
    total = xp.log(xp.exp(x - shift).sum(axis, keepdims=keepdims))
    return total + shift.reshape(total.shape)


@computes
def var(xp: Namespace, x: Tensor, *, correction: float, **attributes: Any) -> Tensor:
    return xp.var(x, ddof=correction, **attributes)


@computes
def std(xp: Namespace, x: Tensor, *, correction: float, **attributes: Any) -> Tensor:
    return xp.std(x, ddof=correction, **attributes)


@computes
def softmax(xp: Namespace, x: Tensor, *, axis: Any) -> Tensor:
    weights = xp.exp(x - x.max(axis, keepdims=True))
    return weights * (1 / weights.sum(axis, keepdims=True))


@computes
def log_softmax(xp: Namespace, x: Tensor, *, axis: int) -> Tensor:
    return x - logsumexp(xp, x, axis=axis, keepdims=True)


@computes
def topk(xp: Namespace, x: Tensor, *, k: int, axis: int) -> Tensor:
    indices = xp.flip(xp.argsort(x, axis), axis).take(xp.arange(k), axis)
    return xp.take_along_axis(x, indices, axis), indices.astype("int64")


@moves_bits
def sum_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    return (xp.broadcast_to(_kept(dy, x, axis), x.shape).copy(),)


@moves
def mean_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    share = xp.asarray(widened(dy) * (1 / _count(x, axis))).astype(dy.dtype)
    return sum_grad(xp, share, x, axis=axis, keepdims=keepdims)


@computes
def prod_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    nonzero, is_zero = xp.where(x == 0, 1, x), x == 0
    other_zeros = is_zero.sum(axis, keepdims=True) - is_zero
    others = xp.where(other_zeros > 0, 0, nonzero.prod(axis, keepdims=True) / nonzero)
    return (_kept(dy, x, axis) * others,)


@computes
def max_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    hits = (x == x.max(axis, keepdims=True)).astype(x.dtype)
    return (xp.where(hits > 0, _kept(dy, x, axis) / hits.sum(axis, keepdims=True), 0),)


@computes
def min_grad(xp: Namespace, dy: Tensor, x: Tensor, **attributes: Any) -> Tensor:
    return max_grad(xp, dy, -x, **attributes)


@computes
def logsumexp_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool) -> Tensor:
    return (_kept(dy, x, axis) * softmax(xp, x, axis=axis),)


@computes
def var_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, axis: Any, keepdims: bool, correction: float
) -> Tensor:
    deviation = x - x.mean(axis, keepdims=True)
    return (2 * deviation * _kept(dy, x, axis) / (_count(x, axis) - correction),)


@computes
def std_grad(xp: Namespace, dy: Tensor, x: Tensor, **attributes: Any) -> Tensor:
    return var_grad(xp, 0.5 * dy / std(xp, x, **attributes), x, **attributes)


@computes
def cumsum_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return (xp.flip(xp.flip(dy, axis).cumsum(axis), axis),)


@computes
def cumprod_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    is_zero = x == 0
    zeros, nonzero = is_zero.cumsum(axis), xp.where(is_zero, 1, x)
    terms = dy * nonzero.cumprod(axis)
    # Only terms with no zero among the other factors count.
    none, one = (cumsum_grad(xp, xp.where(zeros == n, terms, 0), x, axis=axis)[0] for n in (0, 1))
    return (xp.where(is_zero, one, none / nonzero),)


@computes
def softmax_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    y = softmax(xp, x, axis=axis)
    return (y * dy - y * (y * dy).sum(axis, keepdims=True),)


@computes
def log_softmax_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return (dy - softmax(xp, x, axis=axis) * dy.sum(axis, keepdims=True),)


def _put_back(xp: Namespace, dy: Tensor, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    dx = xp.zeros(x.shape, x.dtype)
    places = xp.take_along_axis(xp.arange(x.size).reshape(x.shape), indices, axis)
    dx.reshape(-1)[places] = dy
    return (dx,)


@computes
def sort_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return _put_back(xp, dy, x, xp.argsort(x, axis), axis)


@computes
def topk_grad(xp: Namespace, dy: Tensor, x: Tensor, *, k: int, axis: int) -> Tensor:
    return _put_back(xp, dy, x, topk(xp, x, k=k, axis=axis)[1], axis)
