"""Bounds for comparing and selecting, which round nothing.

A comparison that rounding could decide either way is a bounded value: 0.5 ± 0.5. Where every
element is decided it is a plain array of bools.
"""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import UFUNC_RULES, Bounded, Real, rule_for
from opconform.reference.steps import between, deviation, ends, exact, hull, lift, operand
from opconform.spec.dtypes import Array
from opconform.spec.scans import all_of, any_of, peak


def truth(certain: Array, possible: Array) -> Real:
    unknown = certain != possible
    return exact(certain + unknown / 2).but(radius=unknown / 2) if any_of(unknown) else certain


def verdicts(condition: Real) -> tuple[Array, Array]:
    """Where `condition` is certainly true, and where it may be."""
    if not isinstance(condition, Bounded):
        return (np.asarray(condition, bool),) * 2
    unknown = condition.may_be_zero | np.isnan(condition.doubt)
    return (condition.value != 0) & ~unknown, (condition.value != 0) | unknown


def _compare(ufunc: np.ufunc, a: Real, b: Real) -> Real:
    a, b = operand(a), operand(b)
    outcome = np.asarray(ufunc(a.value, b.value))
    if a.radius is None and b.radius is None:
        return outcome
    gap, reach = np.abs(a.value - b.value), a.reach + b.reach
    if all_of(gap > reach):
        return outcome
    unknown = ((gap <= reach) & (reach > 0)) | ~(reach < np.inf)
    return truth(outcome & ~unknown, outcome | unknown)


def _connect(ufunc: np.ufunc, a: Real, b: Real) -> Real:
    (a_certain, a_possible), (b_certain, b_possible) = verdicts(a), verdicts(b)
    return truth(ufunc(a_certain, b_certain), ufunc(a_possible, b_possible))


@rule_for("logical_not", "invert")
def negate(condition: Real) -> Real:
    certain, possible = verdicts(condition)
    return truth(~possible, ~certain)


def _classify(ufunc: np.ufunc, x: Bounded) -> Real:
    outcome, unknown = np.asarray(ufunc(x.value)), np.isnan(x.doubt)
    if ufunc is np.signbit:
        unknown = unknown | x.may_be_zero
    return truth(outcome & ~unknown, outcome | unknown)


@rule_for("where")
def where(condition: Real, a: Real, b: Real) -> Bounded:
    certain, possible = verdicts(condition)
    a, b = lift(a), lift(b)
    inexact = a.radius is not None or b.radius is not None
    chosen = Bounded(
        np.where(certain, a.value, b.value),
        np.where(certain, a.reach, b.reach) if inexact else None,
        np.where(certain, a.noise, b.noise) if inexact and ARITHMETIC.get().statistics else None,
        computed=a.computed or b.computed,
        steady=a.steady or b.steady,
    )
    if certain is possible or not any_of(certain != possible):
        return chosen
    return where(certain == possible, chosen, hull(a, b))


def _extreme(ufunc: np.ufunc, a: Real, b: Real) -> Bounded:
    a, b = lift(a), lift(b)
    value = ufunc(a.value, b.value)
    chosen = Bounded(value, computed=a.computed or b.computed, steady=a.steady or b.steady)
    if a.radius is None and b.radius is None:
        return chosen
    # The chosen one keeps its radius. The other counts by as much as it reaches past that value.
    a_past, b_past = (
        0.0 if x.radius is None else x.radius - np.abs(np.asarray(x.value - value, np.float64))
        for x in (a, b)
    )
    radius = np.maximum(a_past, b_past)
    if not (chosen.is_finite and peak(np.asarray(radius)) < np.inf):
        radius = np.where(np.isfinite(value), radius, 0) + (a.doubt + b.doubt)
    if not ARITHMETIC.get().statistics:
        return chosen.but(radius=radius)
    return chosen.but(radius=radius, variance=np.where(radius > 0, np.maximum(a.noise, b.noise), 0))


@rule_for("clip")
def clip(x: Real, a_min: Real = None, a_max: Real = None, **limits: Real) -> Real:
    low, high = limits.get("min", a_min), limits.get("max", a_max)
    x = x if low is None else _extreme(np.maximum, x, low)
    return x if high is None else _extreme(np.minimum, x, high)


def _reduced_extreme(reduce: Any, x: Bounded, axis: Any = None, **options: Any) -> Bounded:
    value = reduce(x.value, axis, **options)
    if x.radius is None:
        return Bounded(value, computed=x.computed)
    radius = deviation(value, *(reduce(end, axis, **options) for end in ends(x)))
    if not peak(x.radius) < np.inf:
        radius = radius + np.sum(x.doubt, axis, keepdims=options.get("keepdims", False))
    return Bounded(value, radius, computed=x.computed, steady=x.steady)


@rule_for("max", "amax")
def largest(x: Bounded, axis: Any = None, **options: Any) -> Bounded:
    return _reduced_extreme(np.ndarray.max, x, axis, **options)


@rule_for("min", "amin")
def smallest(x: Bounded, axis: Any = None, **options: Any) -> Bounded:
    return _reduced_extreme(np.ndarray.min, x, axis, **options)


@rule_for("absolute", "fabs")
def absolute(x: Bounded) -> Bounded:
    return x.with_signs(np.abs(x.value), terms=1, mass=None)


@rule_for("copysign")
def copysign(x: Real, sign: Real) -> Bounded:
    x, sign = lift(x), lift(sign)
    signed: Bounded = x.but(value=np.copysign(x.value, sign.value), terms=1, mass=None)
    if sign.radius is None:
        return signed
    undecided = sign.may_be_zero | np.isnan(sign.doubt)
    largest = x.magnitude + x.reach + ARITHMETIC.get().underflow  # a zero's sign is open too
    return where(
        undecided,
        Bounded(np.zeros(x.shape), np.where(np.isfinite(x.value), largest, np.inf)),
        signed,
    )


def _staircase(ufunc: Any, x: Bounded) -> Bounded:
    x = operand(x)
    if x.radius is None:
        return Bounded(ufunc(x.value))
    low, high = ends(x)
    return where(x.radius == 0, exact(ufunc(x.value)), between(ufunc(low), ufunc(high), x))


@rule_for("round", "around")
def round_to_whole(x: Bounded) -> Bounded:
    return _staircase(np.rint, x)


for _rule, _names in (
    (_compare, "less less_equal greater greater_equal equal not_equal"),
    (_connect, "logical_and logical_or bitwise_and bitwise_or"),
    (_classify, "isnan isinf isfinite signbit"),
    (_extreme, "maximum minimum"),
    (_staircase, "floor ceil trunc rint sign"),
):
    UFUNC_RULES.update(dict.fromkeys(_names.split(), _rule))
