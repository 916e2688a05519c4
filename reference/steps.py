"""What one rounding does to a bounded value."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC, Arithmetic
from opconform.reference.bounded import Bounded, Real, finite_magnitude
from opconform.spec.dtypes import FLOAT64, Array, DType
from opconform.spec.rounding import nearest
from opconform.spec.tolerances import FEWEST_SAMPLES, Primitive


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
    if type(x) in (int, float):
        return _constant(x, math.copysign(1, x), rules)
    return exact(x) if getattr(x, "dtype", None) == np.bool_ else _as_held(exact(x), rules)


@lru_cache(1024)
def _constant(number: float, sign: float, rules: Arithmetic) -> Bounded:
    """`sign` tells the cache that -0.0 is not 0.0."""
    return _as_held(exact(number), rules)


def _as_held(constant: Bounded, rules: Arithmetic) -> Bounded:
    error = rounding_error(constant.value, rules.compute)
    if rules.narrow:
        error = np.maximum(error, rounding_error(constant.value, rules.storage))
    return Bounded(constant.value, error, steady=rules.narrow) if error.any() else constant


def overflowing(x: Bounded) -> Array | None:
    """Where a step's result is finite in truth, but too large for a kernel to hold."""
    highest = ARITHMETIC.get().compute.highest
    if x.computed and x.size and np.maximum.reduce(x.magnitude, None) >= highest:
        return np.asarray(np.isfinite(x.value) & (np.abs(x.value) > highest))
    return None


def operand(x: Real) -> Bounded:
    """`x` as the next step sees it.

    A relaxed kernel's narrow rounding is charged here, not where the value was made, so that
    the final result is charged once.
    """
    x = lift(x)
    return narrowed(x, ARITHMETIC.get().storage) if x.computed and ARITHMETIC.get().narrow else x


def narrowed(x: Bounded, dtype: DType) -> Bounded:
    """`x` after it may have been rounded to `dtype`."""
    rules = ARITHMETIC.get()
    if rules.whole_numbers and x.radius is None and not rounding_error(x.value, dtype).any():
        return x
    largest = x.magnitude + x.reach
    error = dtype.unit_roundoff * largest + dtype.smallest_subnormal / 2
    if rules.precision.flush_subnormals:
        error = error + dtype.smallest_normal * (x.magnitude - x.reach < dtype.smallest_normal)
    return x.but(
        radius=np.where(largest > dtype.highest, np.inf, x.reach + error),
        variance=x.noise + np.square(error) / 3 if rules.statistics else None,
        computed=False,
        steady=x.steady or x.size < FEWEST_SAMPLES,
    )


def rounded(
    value: Array,
    primitive: Primitive,
    *operands: Bounded,
    carried: Any = None,
    noise: Any = None,
    underflows: bool = True,
) -> Bounded:
    """The result of a step: the error carried in from its operands, plus its own allowance."""
    rules = ARITHMETIC.get()
    relative = 2 * primitive.value * rules.roundoff
    if rules.narrow and primitive is not Primitive.ARITHMETIC:
        # Room for one more narrow intermediate, such as the reciprocal in a division.
        relative += rules.storage.unit_roundoff
    result = Bounded(value, computed=True, steady=any(x.steady for x in operands))
    own = result.magnitude * relative + primitive.value * rules.underflow * underflows
    result.radius = np.asarray(own if carried is None else own + carried * (1 + relative))
    if rules.statistics:
        inherited = np.square(0.0 if carried is None else carried) if noise is None else noise
        result.variance = np.asarray(np.square(own) / 3 + inherited)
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
    return Bounded(value, error if np.count_nonzero(error) else None, computed=True)


def ends(x: Bounded) -> tuple[Array, Array]:
    return x.value - x.reach, x.value + x.reach


def between(low: Array, high: Array, *operands: Bounded) -> Bounded:
    """Anything from `low` to `high`. Unjudged where they differ and one is not finite."""
    same = (low == high) | (np.isnan(low) & np.isnan(high))
    slack = 2 * ARITHMETIC.get().own_roundoff * np.maximum(np.abs(low), np.abs(high))
    radius = np.where(same, 0, np.abs(high / 2 - low / 2) + slack)
    for x in operands:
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
    return both.but(radius=np.where(np.isnan(a.value) ^ np.isnan(b.value), np.inf, both.reach))


def deviation(value: Array, *extremes: Array) -> Array:
    """How far the extremes lie from `value`; NaN or infinite where finiteness is in doubt."""
    worst = np.abs(extremes[0] - value)
    for extreme in extremes[1:]:
        worst = np.maximum(worst, np.abs(extreme - value))
    if not np.isfinite(value).all():
        agree = [(x == value) | (np.isnan(x) & np.isnan(value)) for x in extremes]
        worst = np.where(np.logical_and.reduce(agree), 0, worst)
    return np.asarray(worst, np.float64)


def widened(x: Bounded, more: Any) -> Bounded:
    """`x` with room for one more error, of at most `more`."""
    variance = x.noise + np.square(more) / 3 if ARITHMETIC.get().statistics else None
    return x.but(radius=x.reach + more, variance=variance)
