"""Bounds for means, variances, products, scans and orderings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real, rule_for
from opconform.reference.idioms import centre
from opconform.reference.steps import between, deviation, ends, exact, operand, widened
from opconform.reference.sum_rules import linear_sum, reduced_axes, reduced_count, total
from opconform.spec.dtypes import Array, Keepdims
from opconform.spec.tolerances import Primitive


def reduced_last(x: Real, axis: Any) -> Real:
    """`x` with the axes to reduce joined into one, the last."""
    axes = sorted(reduced_axes(axis, x.ndim))
    kept = [index for index in range(x.ndim) if index not in axes]
    shape = (*(x.shape[index] for index in kept), reduced_count(x, axis))
    return np.transpose(x, (*kept, *axes)).reshape(shape)


@rule_for("mean")
def mean(x: Bounded, axis: Any = None, *, keepdims: bool = False) -> Bounded:
    rules, count = ARITHMETIC.get(), reduced_count(x, axis)
    summed = total(x, axis, keepdims=keepdims)
    # The count is applied before any narrow rounding, or a float16 mean could not pass 65504 / n.
    summed.computed = False
    result: Bounded = summed / exact(count)
    if count > 1 and summed.mass is not None and summed.radius is None:
        # The sum is exact, but a running mean or a sum of x / n is not. They get the roundings of
        # the partial sums in order, and up to a quarter of one term for other orders.
        partial = np.abs(reduced_last(x.value, axis).cumsum(-1)).sum(-1).reshape(result.shape)
        any_order = np.minimum(count * rules.roundoff * summed.mass, 0.25)
        result = widened(result, (rules.roundoff * (partial + 2 * summed.mass) + any_order) / count)
    if count > 1:
        result = widened(result, count * rules.underflow)  # each x / n may underflow
    return result


@rule_for("var")
def variance(
    x: Bounded, axis: Any = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False
) -> Real:
    deviations = centre(x, mean(x, axis, keepdims=True))
    return mean_square(deviations, axis, keepdims=keepdims, correction=ddof or correction)


def mean_square(x: Real, axis: Any, *, keepdims: Keepdims, correction: float) -> Real:
    """The sum of squares, over the count less `correction`."""
    count, biased = reduced_count(x, axis), np.mean(np.square(x), axis, keepdims=keepdims)
    if not correction:
        return biased
    held = biased.but(computed=False) if isinstance(biased, Bounded) else biased
    return held * np.divide(count, count - correction)


@rule_for("std")
def standard_deviation(x: Bounded, axis: Any = None, **options: Any) -> Real:
    return np.sqrt(variance(x, axis, **options))


@rule_for("cumsum")
def cumsum(x: Bounded, axis: int | None = None) -> Real:
    return linear_sum(lambda array: np.cumsum(array, axis), x, reduced_count(x, axis))


def _product(multiply_up: Callable[[Array], Array], x: Bounded, factors: int) -> Bounded:
    """Unjudged where some order of the factors would overflow."""
    rules, x = ARITHMETIC.get(), operand(x)
    result = Bounded(multiply_up(x.value), computed=True, steady=x.steady)
    relative = np.expm1(2 * Primitive.ARITHMETIC.value * rules.roundoff * factors)
    radius = result.magnitude * relative
    if x.radius is not None:
        radius = radius + (multiply_up(x.magnitude + x.radius) * (1 + relative) - result.magnitude)
    # The small factors may underflow together, and the large ones then magnify what was lost.
    growth = multiply_up(np.maximum(x.magnitude + x.reach, 1))
    radius = radius + factors * rules.underflow * growth
    undecided = ~(growth < rules.compute.highest)
    if not np.isfinite(result.value).all():
        decay = multiply_up(np.where(np.isfinite(x.value), np.minimum(x.magnitude, 1), 1))
        undecided |= np.isinf(result.value) & (decay < rules.compute.smallest_normal)
    return result.but(radius=np.where(undecided, np.inf, radius))


@rule_for("prod")
def prod(x: Bounded, axis: Any = None, *, keepdims: Keepdims = False) -> Bounded:
    return _product(
        lambda array: np.prod(array, axis, keepdims=keepdims), x, reduced_count(x, axis)
    )


@rule_for("cumprod")
def cumprod(x: Bounded, axis: int | None = None) -> Bounded:
    return _product(lambda array: np.cumprod(array, axis), x, reduced_count(x, axis))


@rule_for("sort")
def sort(x: Bounded, axis: int = -1) -> Bounded:
    value = np.sort(x.value, axis)
    if x.radius is None:
        return Bounded(value, computed=x.computed)
    low, high = (np.sort(end, axis) for end in ends(x))
    doubt = np.sum(x.doubt, axis, keepdims=True)
    return Bounded(value, deviation(value, low, high) + doubt, computed=x.computed, steady=x.steady)


@rule_for("argmax")
def argmax(x: Bounded, axis: int | None = None, *, keepdims: Keepdims = False) -> Real:
    """On inexact values, any index from the first candidate to the last."""
    x = operand(x)
    chosen = np.argmax(x.value, axis, keepdims=keepdims)
    if x.radius is None:
        return chosen
    low, high = ends(x)
    candidates = ~(high < np.max(low, axis, keepdims=True))
    first = np.argmax(candidates, axis, keepdims=keepdims)
    last = (
        reduced_count(x, axis) - 1 - np.argmax(np.flip(candidates, axis), axis, keepdims=keepdims)
    )
    settled = np.all((x.radius == 0) | ~candidates, axis, keepdims=keepdims)
    # A NaN is the largest whatever the radii are, unless one of them is itself in doubt.
    has_nan = np.any(np.isnan(x.value), axis, keepdims=keepdims)
    settled |= has_nan & np.all(x.radius < np.inf, axis, keepdims=keepdims)
    return between(np.where(settled, chosen, first) * 1.0, np.where(settled, chosen, last) * 1.0)


@rule_for("argmin")
def argmin(x: Bounded, axis: int | None = None, *, keepdims: bool = False) -> Real:
    return argmax(-x, axis, keepdims=keepdims)
