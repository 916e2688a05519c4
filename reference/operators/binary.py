"""Elementwise operators of two tensors."""

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.gradients import gated, times_sign
from opconform.reference.idioms import (
    all_finite,
    centres,
    decaying,
    finite,
    giving,
    loosely,
    masked,
    non_finite,
    out_of_range,
    regrouped,
    sum_to_shape,
    unjudged,
)
from opconform.reference.relations import conserving
from opconform.spec.dtypes import BFLOAT16, Array

add, subtract, multiply, divide, pow_ = np.add, np.subtract, np.multiply, np.divide, np.power
maximum, minimum, atan2, hypot = np.maximum, np.minimum, np.atan2, np.hypot
logaddexp, where = np.logaddexp, np.where
equal, not_equal, less, less_equal, greater, greater_equal = (
    giving(bool, compare)
    for compare in (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
)


def floor_divide(x: Real, y: Real) -> Real:
    return unjudged(x // y, where=np.isinf(centres(x)))


def remainder(x: Real, y: Real) -> Real:
    return unjudged(x % y, where=np.isinf(centres(y)))


def copysign(x: Real, y: Real) -> Real:
    return unjudged(np.copysign(x, y), where=np.isnan(centres(y)))


def _aligned(x: Real, y: Real, axis: int) -> Real:
    return y if axis == -1 else y.reshape(y.shape + (1,) * (x.ndim - axis - y.ndim))


def elementwise_div(x: Real, y: Real, *, axis: int) -> Real:
    return x / _aligned(x, y, axis)


def divide_grad(dy: Real, x: Real, y: Real) -> Real:
    terms = regrouped(-dy * (x / y / y), lambda: -dy * x / (y * y), lambda: -dy / y * (x / y))
    # Dividing before or after summing gives different mixtures of infinity and NaN.
    terms = unjudged(terms, where=(y == 0) | non_finite(y) | non_finite(x))
    dy_of_y = regrouped(
        sum_to_shape(terms, y.shape), lambda: -sum_to_shape(dy * x, y.shape) / (y * y)
    )
    # Also where x is empty, and there is no term to carry the doubt.
    return sum_to_shape(dy / y, x.shape), unjudged(dy_of_y, where=(y == 0) | non_finite(y))


def elementwise_div_grad(dy: Real, x: Real, y: Real, *, axis: int) -> Real:
    dx, dy_of_y = divide_grad(dy, x, _aligned(x, y, axis))
    return dx, dy_of_y.reshape(y.shape)


def _gathered(x: Real, y: Real, x_terms: Real, y_terms: Real) -> Real:
    return sum_to_shape(x_terms, x.shape), sum_to_shape(y_terms, y.shape)


def _from_slopes(dy: Real, x: Real, y: Real, x_slope: Real, y_slope: Real) -> Real:
    """For curved functions, whose gradients are judged only where everything is finite."""
    if all_finite(dy, x, y, x_slope, y_slope):
        return _gathered(x, y, dy * loosely(x_slope), dy * loosely(y_slope))
    unusual = non_finite(x) | non_finite(y) | np.isinf(centres(dy))
    terms = (unjudged(dy * loosely(s), where=unusual | non_finite(s)) for s in (x_slope, y_slope))
    return _gathered(x, y, *terms)


def add_grad(dy: Real, x: Real, y: Real) -> Real:
    return _gathered(x, y, dy, dy)


def subtract_grad(dy: Real, x: Real, y: Real) -> Real:
    return _gathered(x, y, dy, -dy)


def multiply_grad(dy: Real, x: Real, y: Real) -> Real:
    return _gathered(x, y, dy * y, dy * x)


def remainder_grad(dy: Real, x: Real, y: Real) -> Real:
    quotient = x // y
    # As fmod(x, y) + y, the slope is a sum of two, and an infinite dy may meet a zero.
    undecided = non_finite(quotient) | non_finite(y) | np.isinf(centres(dy))
    return _gathered(x, y, dy, unjudged(-dy * quotient, where=undecided))


def _power_below(x: Real, y: Real) -> Real:
    """x^(y - 1). A small whole y less one is exact in every dtype, so x may then be negative."""
    exponent = centres(y)
    mirrored = (
        (centres(x) < 0) & (exponent % 1 == 0) & (np.abs(exponent) < 1 / BFLOAT16.unit_roundoff)
    )
    if not mirrored.any():
        return np.power(x, y - 1)
    magnitude = np.power(np.where(mirrored, -x, x), y - 1)
    return np.where(mirrored & (exponent % 2 == 0), -magnitude, magnitude)


def pow_grad(dy: Real, x: Real, y: Real) -> Real:
    result = np.power(x, y)
    # Some kernels have y * result / x. At x = 0 frameworks differ, unless the power is flat there.
    is_flat = (centres(x) == 0) & (centres(y) > 1)
    x_slope = unjudged(y * _power_below(x, y), where=(out_of_range(result) | (x == 0)) & ~is_flat)
    # x^0 is a constant: kernels mask that dy, or multiply it by zero.
    x_slope = unjudged(x_slope, where=(y == 0) & non_finite(dy))
    return _from_slopes(dy, x, y, x_slope, result * np.log(x))


def maximum_grad(dy: Real, x: Real, y: Real) -> Real:
    x_wide, y_wide = np.broadcast_to(x, dy.shape), np.broadcast_to(y, dy.shape)
    unordered = np.isnan(centres(x)) | np.isnan(centres(y))
    terms = (unjudged(gated(dy, a, b), where=unordered) for a, b in ((x_wide, y), (y_wide, x)))
    gradients = _gathered(x, y, *terms)
    if not np.any(centres(x) == centres(y)):
        return gradients
    # The axes along which neither is broadcast.
    shared = tuple(map(min, *((1,) * (dy.ndim - each.ndim) + each.shape for each in (x, y))))

    def pooled(*arrays: Array) -> Array:
        lifted = (each.reshape((1,) * (dy.ndim - each.ndim) + each.shape) for each in arrays)
        return np.asarray(sum(sum_to_shape(each, shared) for each in lifted))

    return conserving(gradients, dy, pooled, pooled) if dy.size else gradients


def minimum_grad(dy: Real, x: Real, y: Real) -> Real:
    return maximum_grad(dy, -x, -y)


def atan2_grad(dy: Real, x: Real, y: Real) -> Real:
    squared = x * x + y * y
    x_slope = regrouped(y / squared, lambda: y * (1 / squared))
    return _from_slopes(dy, x, y, x_slope, regrouped(-x / squared, lambda: -x * (1 / squared)))


def hypot_grad(dy: Real, x: Real, y: Real) -> Real:
    result = np.hypot(x, y)
    return _from_slopes(dy, x, y, x / result, y / result)


def logaddexp_grad(dy: Real, x: Real, y: Real) -> Real:
    result = np.logaddexp(x, y)
    return _from_slopes(dy, x, y, *(decaying(np.exp(each - result)) for each in (x, y)))


def copysign_grad(dy: Real, x: Real, y: Real) -> Real:
    (signed,) = finite(dy * np.copysign(1, y))
    terms = unjudged(times_sign(signed, x), where=non_finite(x) | np.isnan(centres(y)))
    return sum_to_shape(terms, x.shape), np.zeros(y.shape)


def where_grad(dy: Real, condition: Real, x: Real, y: Real) -> Real:
    return None, *_gathered(x, y, masked(dy, keep=condition), masked(dy, keep=~condition))
