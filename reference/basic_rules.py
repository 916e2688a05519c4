"""Bounds for addition, multiplication and division."""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real, rule_for
from opconform.reference.steps import (
    correctly_rounded,
    lift,
    operand,
    overflowing,
    rounded,
    unbounded,
)
from opconform.spec.dtypes import Array
from opconform.spec.operator import Accuracy
from opconform.spec.scans import all_of, peak
from opconform.spec.tolerances import FEWEST_SAMPLES, Primitive


def is_whole(values: Array) -> bool:
    return all_of(values == np.rint(values))


def _plus(a: Any, b: Any) -> Any:
    """A sum in which None is zero, and costs no pass."""
    return b if a is None else a if b is None else a + b


def _times(count: int, x: Array) -> Array:
    return x if count == 1 else count * x


def _noise(x: Bounded) -> Any:
    return None if x.radius is None and x.variance is None else x.noise


def _scaled_noise(x: Bounded, factor: Bounded) -> Any:
    return None if (noise := _noise(x)) is None else np.square(factor.magnitude) * noise


@rule_for("positive")
def positive(x: Real) -> Bounded:
    return lift(x)


@rule_for("negative")
def negative(x: Real) -> Bounded:
    lifted = lift(x)
    return lifted.with_signs(-lifted.value)


@rule_for("add")
def add(a: Real, b: Real) -> Bounded:
    a, b = operand(a), operand(b)
    return _sum_of_two(a.value + b.value, a, b)


@rule_for("subtract")
def subtract(a: Real, b: Real) -> Bounded:
    a, b = operand(a), operand(b)
    return _sum_of_two(a.value - b.value, a, b)


def _sum_of_two(value: Array, a: Bounded, b: Bounded) -> Bounded:
    """Bounds the sum of all the terms of `a` and `b`, in any order."""
    rules = ARITHMETIC.get()
    exact_operands = a.radius is None and b.radius is None
    if exact_operands and rules.accuracy is Accuracy.ONE_STEP:
        return correctly_rounded(value)
    a_mass = a.magnitude if a.mass is None else a.mass
    b_mass = b.magnitude if b.mass is None else b.mass
    mass, terms = a_mass + b_mass, a.terms + b.terms
    if exact_operands and rules.whole_numbers:
        fits = peak(np.asarray(mass)) <= 2**rules.compute.digits
        if fits and is_whole(a.value) and is_whole(b.value):
            return Bounded(value, terms=terms, mass=mass, computed=True)
    # Each term of one side may be there while each term of the other is added.
    exposed = mass if terms == 2 else _times(b.terms, a_mass) + _times(a.terms, b_mass)
    relative, growth, _ = rules.allowances[Primitive.ARITHMETIC]
    radius = relative * exposed
    if not exact_operands:
        radius += _plus(a.radius, b.radius) * growth
    if rules.precision.flush_subnormals:
        radius += rules.underflow
    ceiling = a.limit + b.limit
    if (ceiling if a.mass is b.mass is None else peak(np.asarray(mass))) > rules.compute.highest:
        radius = np.where(mass > rules.compute.highest, np.inf, radius)
    variance = None
    if rules.statistics:
        variance = _times(b.terms, np.square(a.magnitude)) + _times(a.terms, np.square(b.magnitude))
        variance *= float(relative) ** 2 / 3
        if (noise := _plus(_noise(a), _noise(b))) is not None:
            variance += noise
    return Bounded(value, radius, variance, terms, mass, True, a.steady or b.steady, ceiling)


@rule_for("multiply")
def multiply(a: Real, b: Real) -> Bounded:
    rules, a, b = ARITHMETIC.get(), operand(a), operand(b)
    value = a.value * b.value
    # Of several factors only the first two count as one operation: they may be regrouped.
    first = rules.whole_numbers or not (a.computed or b.computed)
    if a.radius is None and b.radius is None and first:
        return correctly_rounded(value)
    result = Bounded(value, ceiling=a.limit * b.limit)
    carried = _plus(
        None if a.radius is None else b.magnitude * a.radius,
        None if b.radius is None else _plus(a.magnitude, a.radius) * b.radius,
    )
    for factor, other in ((a, b), (b, a)):
        if other.radius is not None and factor.has_infinity:
            carried = unbounded(carried, where=np.isinf(factor.value) & other.may_be_zero)
        if (infinite := overflowing(factor)) is not None:
            carried = np.where(infinite, np.inf, 0.0 if carried is None else carried)
    noise = None
    if rules.statistics:
        noise = _plus(_scaled_noise(a, b), _scaled_noise(b, a))
        noise = 0.0 if noise is None and carried is not None else noise
    return rounded(result, Primitive.ARITHMETIC, a, b, carried=carried, noise=noise)


@rule_for("square")
def square(x: Real) -> Bounded:
    squared = multiply(x, x)
    # The two factors' errors are one error, so they add up before they are squared.
    return squared if squared.variance is None else squared.but(variance=2 * squared.variance)


@rule_for("divide")
def divide(a: Real, b: Real) -> Bounded:
    rules, a, b = ARITHMETIC.get(), operand(a), operand(b)
    result = Bounded(a.value / b.value)
    carried: Any = None
    noise = None
    if a.radius is not None or b.radius is not None or rules.narrow:
        divisor = b.magnitude if b.limit < np.inf else np.abs(np.asarray(b.value, np.float64))
        quotient = result.magnitude
        if b.radius is None:
            carried, least_divisor = a.reach / divisor, divisor
        else:
            least_divisor = divisor - b.radius
            carried = _plus(a.radius, quotient * b.radius) / least_divisor
        if not result.is_finite or (b.radius is not None and not all_of(least_divisor > 0)):
            settled = ~np.isfinite(result.value) & (b.radius is None or ~b.may_be_zero)
            carried = np.where(settled, a.doubt + b.doubt, carried)
            undecided = b.may_be_zero | ((divisor == 0) & a.may_be_zero)
            carried = np.where(undecided, np.inf, carried)
        if (infinite := overflowing(b)) is not None:
            carried = carried + quotient * infinite  # the kernel gets zero
        if (infinite := overflowing(a)) is not None:
            carried = np.where(infinite, np.inf, carried)
        if rules.statistics:
            noise = _plus(a.noise, _scaled_noise(b, result)) / np.square(divisor)
        if rules.narrow:
            # A narrow reciprocal of the divisor may underflow or overflow.
            lost = a.magnitude * rules.narrow_underflow
            overflows = (divisor * rules.storage.highest < 1) & (divisor > 0)
            carried = unbounded(carried + lost, where=overflows)
            noise = None if noise is None else noise + np.square(lost)
    result = rounded(result, Primitive.DIVISION, a, b, carried=carried, noise=noise)
    result.steady |= rules.narrow and b.size < FEWEST_SAMPLES
    return result


@rule_for("reciprocal")
def reciprocal(x: Real) -> Bounded:
    return divide(1, x)
