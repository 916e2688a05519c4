"""Reductions, scans and sorting along axes."""

from typing import Any

import numpy as np

from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import (
    centre,
    centres,
    correlated,
    either,
    finite,
    giving,
    loosely,
    masked,
    non_finite,
    real,
    regrouped,
    stored,
    unjudged,
)
from opconform.reference.reduction_rules import mean_square, reduced_last
from opconform.reference.relations import Relation, conserving, related
from opconform.reference.sum_rules import kept_shape, reduced_axes, reduced_count
from opconform.spec.dtypes import Array, Keepdims

mean, max_, min_, sort = np.mean, np.max, np.min, np.sort
argmax, argmin = giving(np.int64, np.argmax), giving(np.int64, np.argmin)


def _keeping_dtype(function: Any) -> Any:
    """NumPy would widen an integer result."""

    def reduce(x: Real, **attributes: Any) -> Real:
        result = function(x, **attributes)
        return result if x.dtype.kind == "f" else np.asarray(result).astype(x.dtype)

    return reduce


sum_, prod, cumsum, cumprod = map(_keeping_dtype, (np.sum, np.prod, np.cumsum, np.cumprod))


def var(x: Real, **attributes: Any) -> Real:
    return np.var(*finite(x), **attributes)


def std(x: Real, **attributes: Any) -> Real:
    return np.sqrt(var(x, **attributes))


def below_peak(x: Real, axis: Any) -> tuple[Real, Real]:
    """`x` less its maximum, and that maximum."""
    peak = np.max(x, axis, keepdims=True)
    return unjudged(centre(x, peak), where=np.isinf(centres(peak))), peak


def logsumexp(x: Real, *, axis: Any, keepdims: bool) -> Real:
    lowered, peak = below_peak(x, axis)
    result = peak + np.log(np.sum(np.exp(lowered), axis, keepdims=True))
    result = np.where(np.isinf(centres(peak)), peak, result)
    return result if keepdims else np.squeeze(result, axis)


def softmax(x: Real, *, axis: Any) -> Real:
    weights = np.exp(below_peak(x, axis)[0])
    return weights / np.sum(weights, axis, keepdims=True)


def log_softmax(x: Real, *, axis: int) -> Real:
    lowered = below_peak(x, axis)[0]
    return lowered - np.log(np.sum(np.exp(lowered), axis, keepdims=True))


def _ranking(x: Real, axis: int) -> tuple[Array, Array]:
    """The indices in ascending order of value, and which places in that order are tied."""
    values = centres(x)
    order = np.argsort(values, axis)
    ordered = np.sort(values.swapaxes(axis, -1))
    before, after = ordered[..., :-1], ordered[..., 1:]
    equal = (before == after) | (before != before)  # NaNs sort last, and tie with each other
    tied = np.zeros(ordered.shape, bool)
    tied[..., 1:] = equal
    tied[..., :-1] |= equal
    if isinstance(x, Bounded) and x.radius is not None:  # flushed subnormals may change places
        tied |= np.any(x.radius != 0, axis, keepdims=True).swapaxes(axis, -1)
    return order, tied.swapaxes(axis, -1)


def _top(k: int, length: int) -> Array:
    return np.arange(length - 1, length - 1 - k, -1)


def topk(x: Real, *, k: int, axis: int) -> Real:
    order, tied = _ranking(x, axis)
    top = _top(k, x.shape[axis])
    indices = unjudged(real(order.take(top, axis)), where=tied.take(top, axis))
    values = np.take(np.sort(x, axis), top, axis)
    results = values, stored(indices, np.int64)
    if not tied.take(top, axis).any() or getattr(x, "radius", None) is not None:
        return results

    def broken(_: Array, chosen: Array) -> Array:
        inside = np.clip(chosen, 0, x.shape[axis] - 1)
        found, right = np.take_along_axis(centres(x), inside, axis), centres(values)
        repeated = np.diff(np.sort(chosen, axis), axis=axis, prepend=-1) == 0
        return np.asarray(
            (inside != chosen)
            | repeated
            | ((found != right) & ((found == found) | (right == right)))
        )

    return related(results, Relation("An index repeats, or does not lead to its value", broken))


def _with_axes(dy: Real, x: Real, axis: Any) -> Real:
    """`dy` as if the reduction had kept its axes, so that it broadcasts against `x`."""
    return dy.reshape(kept_shape(x.shape, reduced_axes(axis, x.ndim)))


def _spread_back(dy: Real, x: Real, axis: Any) -> Real:
    """`dy` with the reduced axes restored, in the shape of `x`."""
    return np.broadcast_to(_with_axes(dy, x, axis), x.shape)


def _any_along(mask: Array, axis: Any) -> Array:
    return np.asarray(np.any(mask, axis, keepdims=True))


def sum_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool) -> Real:
    return (_spread_back(dy, x, axis),)


def mean_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool) -> Real:
    return (_spread_back(dy / reduced_count(x, axis), x, axis),)


def _exclusive_products(x: Real) -> Real:
    """The product of all that comes before each element, along the last axis."""
    return np.cumprod(np.concatenate([np.ones((*x.shape[:-1], 1)), x], -1), -1)[..., :-1]


def prod_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool) -> Real:
    rows = reduced_last(x, axis)
    others = _exclusive_products(rows) * _exclusive_products(rows[..., ::-1])[..., ::-1]
    # Kernels also divide the whole product by each factor, if none is zero.
    whole = np.prod(rows, -1, keepdims=True)
    divided = ~_any_along(centres(rows) == 0, -1)
    others = unjudged(
        either(others, whole / rows, where=divided), where=_any_along(non_finite(rows), -1)
    )
    places = np.empty(x.size, int)
    places[reduced_last(np.arange(x.size).reshape(x.shape), axis).ravel()] = np.arange(x.size)
    return (_with_axes(finite(dy)[0], x, axis) * others.reshape(-1)[places].reshape(x.shape),)


def max_grad(dy: Real, x: Real, *, axis: Any, keepdims: Keepdims) -> Real:
    spread, peak = _spread_back(dy, x, axis), np.max(x, axis, keepdims=True)
    at_peak = centres(x) == centres(peak)
    tied = at_peak & (np.sum(at_peak, axis, keepdims=True) > 1)
    dx = either(masked(spread, keep=x == peak), real(0), where=tied)
    gradients = (unjudged(dx, where=np.isnan(centres(peak))),)
    if not tied.any():
        return gradients
    return conserving(gradients, dy, lambda each: np.sum(each, axis, keepdims=keepdims), np.asarray)


def min_grad(dy: Real, x: Real, **attributes: Any) -> Real:
    return max_grad(dy, -x, **attributes)


def logsumexp_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool) -> Real:
    total = logsumexp(x, axis=axis, keepdims=True)
    weights = unjudged(np.exp(centre(x, total)), where=np.isinf(centres(total)))
    return (_with_axes(finite(dy)[0], x, axis) * loosely(weights),)


def _deviations(x: Real, axis: Any) -> Real:
    (x,) = finite(x)
    return centre(x, np.mean(x, axis, keepdims=True))


def _through_variance(dy: Real, deviations: Real, axis: Any, correction: float) -> Real:
    (dy,), count = finite(dy), reduced_count(deviations, axis)
    return (loosely(_with_axes(dy * (2 / (count - correction)), deviations, axis) * deviations),)


def var_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool, correction: float) -> Real:
    return _through_variance(dy, _deviations(x, axis), axis, correction)


def std_grad(dy: Real, x: Real, *, axis: Any, keepdims: bool, correction: float) -> Real:
    deviations = _deviations(x, axis)
    spread = np.sqrt(mean_square(deviations, axis, keepdims=keepdims, correction=correction))
    of_variance = unjudged(dy / (2 * spread), where=spread == 0)
    return _through_variance(of_variance, deviations, axis, correction)


def _sums_from_the_end(x: Real, axis: int) -> Real:
    return np.flip(np.cumsum(np.flip(x, axis), axis), axis)


def cumsum_grad(dy: Real, x: Real, *, axis: int) -> Real:
    return (_sums_from_the_end(dy, axis),)


def _factored_at_zero(dy: Real, x: Real, axis: int) -> Real:
    """The gradient at a row's first zero, with the factors before it taken out of the sum.

    In narrow steps this rounds six times, where the sum of whole products rounds three.
    """
    is_zero = centres(x) == 0
    zeros_so_far = np.cumsum(is_zero, axis)
    after = zeros_so_far > is_zero
    terms = np.where(after, dy * np.cumprod(np.where(after, x, 1), axis), 0)
    return np.cumprod(np.where(zeros_so_far, 1, x), axis) * (dy + _sums_from_the_end(terms, axis))


def cumprod_grad(dy: Real, x: Real, *, axis: int) -> Real:
    zeros_so_far = np.cumsum(centres(x) == 0, axis)
    first_zero = (centres(x) == 0) & (zeros_so_far == 1)
    # After the first zero every term holds that zero, so this is right there too.
    dx = loosely(_sums_from_the_end(dy * np.cumprod(x, axis), axis) / np.where(zeros_so_far, 1, x))
    if first_zero.any():
        at_zero = _sums_from_the_end(dy * np.cumprod(np.where(first_zero, 1, x), axis), axis)
        at_zero = regrouped(at_zero, lambda: _factored_at_zero(dy, x, axis))
        dx = np.where(first_zero, at_zero, dx)
    return (unjudged(correlated(dx), where=_any_along(non_finite(x) | non_finite(dy), axis)),)


def softmax_grad(dy: Real, x: Real, *, axis: int) -> Real:
    (dy,), y = finite(dy), softmax(x, axis=axis)
    mean_dy = np.sum(dy * y, axis, keepdims=True)
    return (regrouped(y * (dy - mean_dy), lambda: y * dy - y * mean_dy),)


def log_softmax_grad(dy: Real, x: Real, *, axis: int) -> Real:
    (dy,) = finite(dy)
    return (dy - np.exp(log_softmax(x, axis=axis)) * np.sum(dy, axis, keepdims=True),)


def sort_grad(dy: Real, x: Real, *, axis: int) -> Real:
    order, tied = _ranking(x, axis)
    places = np.empty_like(order)
    np.put_along_axis(places, order, np.indices(x.shape, sparse=True)[axis], axis)
    return (np.take_along_axis(unjudged(dy, where=tied), places, axis),)


def topk_grad(dy: Real, x: Real, *, k: int, axis: int) -> Real:
    widths = [(0, 0)] * x.ndim
    widths[axis] = (x.shape[axis] - k, 0)
    (dx,) = sort_grad(np.pad(np.flip(dy, axis), widths), x, axis=axis)
    # Ties below the k-th value get nothing, however they are ordered.
    last = np.take(np.sort(x, axis), [x.shape[axis] - k], axis)
    return (np.where(x < last, 0, dx),)
