"""What one rounding does to a bounded value."""

import math
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC, Arithmetic
from opconform.reference.bounded import Bounded, Real, finite_magnitude
from opconform.spec.dtypes import FLOAT64, Array, DType
from opconform.spec.rounding import nearest
from opconform.spec.scans import all_of, any_of
from opconform.spec.tolerances import FEWEST_SAMPLES, Primitive

THIRD: Any = np.array(1 / 3)  # the variance of an error spread evenly over [-1, 1]


def rounding_error(values: Array, dtype: DType) -> Array:
    """How far each value is from its rounding; zero where that overflows."""
    error = nearest(values, dtype) - values
    if dtype is FLOAT64 and error.dtype != np.float64:
        # Rounded up, or the error of a subnormal would round to nothing.
        return np.asarray(finite_magnitude(error) + dtype.smallest_subnormal * (error != 0))
    return finite_magnitude(error)


def exact(x: Real) -> Bounded:
    """`x` as a bounded value, with no error of its own."""
    return x if isinstance(x, Bounded) else Bounded(np.asarray(x, ARITHMETIC.get().wide))


def lift(x: Real) -> Bounded:
    """`x` as a bounded value. A kernel holds a constant rounded to the type it computes in."""
    if isinstance(x, Bounded):
        return x
    rules = ARITHMETIC.get()
    if isinstance(x, int | float):
        return _constant(x, math.copysign(1, x), rules)
    return exact(x) if getattr(x, "dtype", None) == np.bool_ else _as_held(exact(x), rules)


@lru_cache(1024)
def _constant(number: float, sign: float, rules: Arithmetic) -> Bounded:
    """Shared, so never to be written to. `sign` tells the cache that -0.0 is not 0.0."""
    return _as_held(exact(number), rules)


def _as_held(constant: Bounded, rules: Arithmetic) -> Bounded:
    error = rounding_error(constant.value, rules.compute)
    if rules.narrow:
        error = np.maximum(error, rounding_error(constant.value, rules.storage))
    return Bounded(constant.value, error, steady=rules.narrow) if any_of(error) else constant


def unbounded(radius: Any, *, where: Any) -> Any:
    """`radius`, made infinite `where` nothing can be said. That is seldom anywhere."""
    return np.where(where, np.inf, radius) if any_of(where) else radius


def overflowing(x: Bounded) -> Array | None:
    """Where a step's result is finite in truth, but too large for a kernel to hold."""
    highest = ARITHMETIC.get().compute.highest
    if x.computed and x.peak >= highest:
        return np.asarray(np.isfinite(x.value) & (np.abs(x.value) > highest))
    return None


def operand(x: Real) -> Bounded:
    """`x` as the next step sees it.

    A relaxed kernel's narrow rounding is charged here, not where the value was made, so that
    the final result is charged once.
    """
    bounded: Bounded = x if type(x) is Bounded else lift(x)
    if bounded.computed and (rules := ARITHMETIC.get()).narrow:
        return narrowed(bounded, rules.storage)
    return bounded


def narrowed(x: Bounded, dtype: DType) -> Bounded:
    """`x` after it may have been rounded to `dtype`."""
    rules = ARITHMETIC.get()
    if rules.whole_numbers and x.radius is None and not any_of(rounding_error(x.value, dtype)):
        return x
    largest = x.magnitude + x.reach
    error = dtype.unit_roundoff * largest + dtype.smallest_subnormal / 2
    if rules.precision.flush_subnormals:
        error = error + dtype.smallest_normal * (x.magnitude - x.reach < dtype.smallest_normal)
    return x.but(
        radius=unbounded(x.reach + error, where=largest > dtype.highest),
        variance=x.noise + np.square(error) * THIRD if rules.statistics else None,
        computed=False,
        steady=x.steady or x.size < FEWEST_SAMPLES,
    )


def rounded(
    value: Array | Bounded,
    primitive: Primitive,
    *operands: Bounded,
    carried: Any = None,
    noise: Any = None,
    underflows: bool = True,
) -> Bounded:
    """The result of a step: the error carried in from its operands, plus its own allowance.

    A `value` that is bounded already has been made for this, and becomes the result.
    """
    rules = ARITHMETIC.get()
    relative, growth, underflow = rules.allowances[primitive]
    result = value if isinstance(value, Bounded) else Bounded(value)
    result.computed, result.steady = True, operands[0].steady or operands[-1].steady
    radius = result.magnitude * relative
    if underflows:
        radius += underflow
    if rules.statistics:
        variance = np.square(radius)
        variance *= THIRD
        if noise is not None or carried is not None:
            variance += np.square(carried) if noise is None else noise
        result.variance = np.asarray(variance)
    if carried is not None:
        radius += carried * growth
    result.radius = np.asarray(radius)
    return result


def correctly_rounded(value: Array) -> Bounded:
    """The result of one IEEE operation on exact operands: the truth, or its rounding.

    The radius is zero where the truth is representable, so a tie must go to even.
    """
    rules = ARITHMETIC.get()
    error = rounding_error(value, rules.compute)
    if rules.precision.flush_subnormals:
        error = np.where(np.abs(value) < rules.underflow, np.abs(value), error)
    if rules.wide == rules.compute.numpy:
        # The reference has rounded too, and cannot see by how much.
        error = error + finite_magnitude(value) * rules.own_roundoff
    return Bounded(value, error if any_of(error) else None, computed=True)


def ends(x: Bounded) -> tuple[Array, Array]:
    if x.radius is None:
        return x.value, x.value
    # At rank 0, NumPy's arithmetic gives scalars.
    return np.asarray(x.value - x.radius), np.asarray(x.value + x.radius)


def between(low: Array, high: Array, *operands: Bounded) -> Bounded:
    """Anything from `low` to `high`. Unjudged where they differ and one is not finite."""
    same = (low == high) | (np.isnan(low) & np.isnan(high))
    slack = 2 * ARITHMETIC.get().own_roundoff * np.maximum(np.abs(low), np.abs(high))
    radius = np.where(same, 0, np.abs(high / 2 - low / 2) + slack)
    for x in operands:
        if x.radius is not None:
            radius = radius + x.doubt
    return Bounded(
        np.where(same, low, low / 2 + high / 2),
        radius,
        computed=any(x.computed for x in operands),
        steady=any(x.steady for x in operands),
    )


def hull(a: Bounded, b: Bounded) -> Bounded:
    """Anything that `a` or `b` allows, or that lies between them."""
    (a_low, a_high), (b_low, b_high) = ends(a), ends(b)
    both = between(np.minimum(a_low, b_low), np.maximum(a_high, b_high), a, b)
    return both.but(radius=unbounded(both.reach, where=np.isnan(a.value) ^ np.isnan(b.value)))


def deviation(value: Array, *extremes: Array) -> Array:
    """How far the extremes lie from `value`; NaN or infinite where finiteness is in doubt."""
    worst = np.abs(extremes[0] - value)
    for extreme in extremes[1:]:
        worst = np.maximum(worst, np.abs(extreme - value))
    if not all_of(np.isfinite(value)):
        agree = [(x == value) | (np.isnan(x) & np.isnan(value)) for x in extremes]
        worst = np.where(reduce(np.logical_and, agree), 0, worst)
    return np.asarray(worst, np.float64)


def widened(x: Bounded, more: Any) -> Bounded:
    """`x` with room for one more error, of at most `more`."""
    variance = x.noise + np.square(more) * THIRD if ARITHMETIC.get().statistics else None
    return x.but(radius=more if x.radius is None else x.radius + more, variance=variance)
