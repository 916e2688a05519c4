"""The gradient of an elementwise operator, from its derivative."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import (
    all_finite,
    centres,
    either,
    loosely,
    masked,
    non_finite,
    unjudged,
)
from opconform.reference.selection_rules import verdicts

Function = Callable[..., Real]


def smooth(forward: Function, derivative: Function) -> Function:
    """`derivative(x, y)` is given the result too.

    Where frameworks compute it from the result, so does the reference: that is the less accurate
    way, and its bound admits both.
    """

    def gradient(dy: Real, x: Real, **attributes: Any) -> Real:
        y = forward(x, **attributes)
        return _chained(dy, x, derivative(x, y, **attributes), y)

    return gradient


def with_slope(derivative: Function, of: Function | None = None) -> Function:
    """As `smooth`, for a derivative that has no use for the result, which then needs no bound.

    Name the function that it is `of` if that can be undefined where the derivative is finite.
    """
    return lambda dy, x, **attributes: _chained(
        dy, x, derivative(x, **attributes), x if of is None else of(centres(x))
    )


def _chained(dy: Real, x: Real, slope: Real, y: Real) -> tuple[Real]:
    dx = dy * loosely(slope)
    if all_finite(dy, x, slope, y):
        return (dx,)
    undefined = non_finite(y) | non_finite(slope) | np.isinf(centres(x))
    # With an infinite dy, the order of the steps decides between infinity and NaN.
    return (unjudged(dx, where=(undefined | np.isinf(centres(dy))) & ~np.isnan(centres(x))),)


def piecewise(x: Real, left: Real, kink: Real, right: Real) -> Real:
    """`left` below the kink and `right` above it; on it, any subgradient."""
    chosen = either(np.where(x > kink, right, left), right, where=x == kink)
    return unjudged(chosen, where=np.isnan(centres(x)))


def times_sign(dy: Real, x: Real) -> Real:
    """The gradient of |x|. At zero a kernel may select 0, which hides a `dy` that is not finite."""
    dx = piecewise(x, -dy, 0, dy)
    return dx if all_finite(dy) else unjudged(dx, where=non_finite(dy) & verdicts(x == 0)[1])


def gated(dy: Real, x: Real, low: Real = None, high: Real = None) -> Real:
    """`dy` where `x` lies between the limits, else zero; on a limit, any subgradient."""
    inside = np.ones(x.shape, bool)
    on_a_limit = ~inside
    if low is not None:
        inside, on_a_limit = inside & (x > low), on_a_limit | (x == low)
    if high is not None:
        inside, on_a_limit = inside & (x < high), on_a_limit | (x == high)
    passed = either(masked(dy, keep=inside), dy, where=on_a_limit)
    return unjudged(passed, where=np.isnan(centres(x)))
