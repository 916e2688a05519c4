"""Bounds for addition, multiplication and division."""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real, rule_for
from opconform.reference.steps import correctly_rounded, lift, operand, overflowing, rounded
from opconform.spec.dtypes import Array
from opconform.spec.operator import Accuracy
from opconform.spec.tolerances import FEWEST_SAMPLES, Primitive


def is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


@rule_for("positive")
def positive(x: Real) -> Bounded:
    return lift(x)


@rule_for("negative")
def negative(x: Real) -> Bounded:
    lifted = lift(x)
    return lifted.but(value=-lifted.value)


@rule_for("add")
def add(a: Real, b: Real) -> Bounded:
    """Bounds the sum of all the terms of `a` and `b`, in any order."""
    rules, a, b = ARITHMETIC.get(), operand(a), operand(b)
    value = a.value + b.value
    exact_operands = a.radius is None and b.radius is None
    if exact_operands and rules.accuracy is Accuracy.ONE_STEP:
        return correctly_rounded(value)
    a_mass = a.magnitude if a.mass is None else a.mass
    b_mass = b.magnitude if b.mass is None else b.mass
    mass, terms = a_mass + b_mass, a.terms + b.terms
    if exact_operands and rules.whole_numbers:
        fits = np.max(mass, initial=0) <= 2**rules.compute.digits
        if fits and is_whole(a.value) and is_whole(b.value):
            return Bounded(value, terms=terms, mass=mass, computed=True)
    # Each term of one side may be there while each term of the other is added.
    exposed = mass if terms == 2 else b.terms * a_mass + a.terms * b_mass
    relative = 2 * Primitive.ARITHMETIC.value * rules.roundoff
    radius = relative * exposed + (a.reach + b.reach) * (1 + relative)
    if rules.precision.flush_subnormals:
        radius = radius + rules.underflow
    if mass.size and np.maximum.reduce(mass, None) > rules.compute.highest:
        radius = np.where(mass > rules.compute.highest, np.inf, radius)
    variance = None
    if rules.statistics:
        squares = b.terms * np.square(a.magnitude) + a.terms * np.square(b.magnitude)
        variance = a.noise + b.noise + relative**2 * squares / 3
    steady = a.steady or b.steady
    return Bounded(value, radius, variance, terms=terms, mass=mass, computed=True, steady=steady)


@rule_for("subtract")
def subtract(a: Real, b: Real) -> Bounded:
    return add(a, negative(b))


@rule_for("multiply")
def multiply(a: Real, b: Real) -> Bounded:
    a, b = operand(a), operand(b)
    value = a.value * b.value
    # Of several factors only the first two count as one operation: they may be regrouped.
    first = ARITHMETIC.get().whole_numbers or not (a.computed or b.computed)
    if a.radius is None and b.radius is None and first:
        return correctly_rounded(value)
    carried: Any = 0.0
    if b.radius is not None:
        carried = (a.magnitude + a.reach) * b.radius
    if a.radius is not None:
        carried = carried + b.magnitude * a.radius
    if not np.isfinite(value).all():
        undecided = (np.isinf(a.value) & b.may_be_zero) | (np.isinf(b.value) & a.may_be_zero)
        carried = np.where(undecided, np.inf, carried)
    for factor in (a, b):
        if (infinite := overflowing(factor)) is not None:
            carried = np.where(infinite, np.inf, carried)
    noise = None
    if ARITHMETIC.get().statistics:
        noise = np.square(a.magnitude) * b.noise + np.square(b.magnitude) * a.noise
    return rounded(value, Primitive.ARITHMETIC, a, b, carried=carried, noise=noise)


@rule_for("square")
def square(x: Real) -> Bounded:
    squared = multiply(x, x)
    # The two factors' errors are one error, so they add up before they are squared.
    return squared if squared.variance is None else squared.but(variance=2 * squared.variance)


@rule_for("divide")
def divide(a: Real, b: Real) -> Bounded:
    rules, a, b = ARITHMETIC.get(), operand(a), operand(b)
    value = a.value / b.value
    carried: Any = None
    noise = None
    if a.radius is not None or b.radius is not None or rules.narrow:
        divisor, quotient = np.abs(np.asarray(b.value, np.float64)), Bounded(value).magnitude
        carried = (a.reach + quotient * b.reach) / (divisor - b.reach)
        if not np.all(divisor > b.reach) or not np.isfinite(value).all():
            settled = ~np.isfinite(value) & (b.radius is None or ~b.may_be_zero)
            carried = np.where(settled, a.doubt + b.doubt, carried)
            undecided = b.may_be_zero | ((divisor == 0) & a.may_be_zero)
            carried = np.where(undecided, np.inf, carried)
        if (infinite := overflowing(b)) is not None:
            carried = carried + quotient * infinite  # the kernel gets zero
        if (infinite := overflowing(a)) is not None:
            carried = np.where(infinite, np.inf, carried)
        if rules.statistics:
            noise = (a.noise + np.square(quotient) * b.noise) / np.square(divisor)
        if rules.narrow:
            # A narrow reciprocal of the divisor may underflow or overflow.
            lost = a.magnitude * rules.narrow_underflow
            overflows = (divisor * rules.storage.highest < 1) & (divisor > 0)
            carried = np.where(overflows, np.inf, carried + lost)
            noise = None if noise is None else noise + np.square(lost)
    result = rounded(value, Primitive.DIVISION, a, b, carried=carried, noise=noise)
    result.steady |= rules.narrow and b.size < FEWEST_SAMPLES
    return result


@rule_for("reciprocal")
def reciprocal(x: Real) -> Bounded:
    return divide(1, x)
