"""Bounds for mathematical functions."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import inf, pi
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.basic_rules import divide, multiply, square
from opconform.reference.bounded import UFUNC_RULES, Bounded, Real, rule_for
from opconform.reference.selection_rules import where
from opconform.reference.steps import (
    correctly_rounded,
    deviation,
    ends,
    exact,
    hull,
    operand,
    rounded,
    unbounded,
    widened,
)
from opconform.spec.dtypes import Array
from opconform.spec.operator import Accuracy
from opconform.spec.rounding import nearest
from opconform.spec.scans import all_of, any_of
from opconform.spec.tolerances import Primitive


@dataclass(frozen=True)
class Function:
    """A function of one argument whose largest change over an interval is at an end of it."""

    primitive: Primitive = Primitive.ELEMENTARY
    lowest: float = -inf  # a kernel's argument cannot round to below this, if the truth is not
    underflows: bool = True


_FUNCTIONS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"), Function()),
    **dict.fromkeys(("sin", "cos", "tan", "arcsin", "arccos", "arctan"), Function()),
    **dict.fromkeys(("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"), Function()),
    **dict.fromkeys(
        ("erf", "erfc", "erfinv", "ndtr", "gammaln", "psi"), Function(Primitive.SPECIAL)
    ),
    **dict.fromkeys(("expit", "log_expit"), Function(Primitive.SPECIAL)),
    "sqrt": Function(Primitive.DIVISION, lowest=0, underflows=False),
}
_COMPOSED = {
    *("expm1", "log2", "log10", "log1p", "tan", "arcsin", "arccos", "hypot"),
    *("sinh", "cosh", "arcsinh", "arccosh", "arctanh"),
}


@dataclass(frozen=True)
class Slope:
    """Spares two more calls of a function, where the argument's radius is narrow."""

    # Bounds the mean slope from x to either end of its radius r, given y = |f(x)|.
    at_most: Callable[[Array, Array, Array], Array]
    scale: Callable[[Array], Any] = lambda x: 1.0  # over which the slope changes much


NARROW_RADIUS = 2.0**-10  # of that scale
_SLOPES = {
    "exp": Slope(lambda x, y, r: y * (1 + r)),
    "tanh": Slope(lambda x, y, r: (1 - y * y) * (1 + 2 * r)),
    "erf": Slope(lambda x, y, r: 2 / pi**0.5 * np.exp(-np.square(np.fmax(np.abs(x) - r, 0)))),
    "sqrt": Slope(lambda x, y, r: 0.5 * y / (x - r), scale=lambda x: x),
    "log": Slope(lambda x, y, r: 1 / (x - r), scale=lambda x: x),
    "log1p": Slope(lambda x, y, r: 1 / (1 + x - r), scale=lambda x: 1 + x),
}


def _widest(ufunc: np.ufunc, values: Array) -> Array:
    """The function in the type of `values`, or in float64 if it has no wider form."""
    if ufunc.__name__ == "erfinv":  # SciPy takes a hundred times as long to make the NaN itself
        values = np.where(np.abs(values) > 1, np.nan, values)
    if ufunc.__name__ == "psi" and any_of(near := (values > -1) & (values < 2)):
        # SciPy sums long series around the zeros at -0.5 and 1.5. The recurrence steps past both.
        stepped = np.where(near, 1 / (values + 2) + 1 / (values + 1) + 1 / values, 0)
        return np.asarray(_widest(ufunc, values + 3 * near) - stepped)
    if values.dtype == np.float64 or "g->g" in ufunc.types:
        result = np.asarray(ufunc(values))
    else:
        result = np.asarray(ufunc(values.astype(np.float64)), values.dtype)
    if ufunc.__name__ == "gammaln":
        # SciPy's gives up a little before the result overflows, and forms 1 / x, which overflows.
        if any_of(huge := values > 1e300):
            result = np.where(huge, values * (np.log(values) - 1), result)
        return np.where(np.abs(values) < 1e-300, -np.log(np.abs(values)), result)
    if ufunc.__name__ in ("erfc", "ndtr"):
        return _with_subnormal_tail(ufunc.__name__, values, result)
    return result


def _with_subnormal_tail(name: str, x: Array, result: Array) -> Array:
    """SciPy gives 0 as soon as exp(-x * x) is subnormal."""
    if not (lost := result == 0).any():
        return result
    from scipy.special import erfcx

    z, share = (x, 1) if name == "erfc" else (x * -(0.5**0.5), 0.5)
    return np.where(lost, share * erfcx(z.astype(np.float64)) * np.exp(-z * z), result)


def _apply(ufunc: np.ufunc, argument: Real) -> Bounded:
    name, rules, x = ufunc.__name__, ARITHMETIC.get(), operand(argument)
    if name == "exp" and rules.accuracy is Accuracy.MODERATE_RANGE:
        # Inside a longer formula, kernels take exp2 of the argument times log2(e), rounded.
        x = widened(x, 2 * rules.roundoff * x.magnitude)
    function, result = _FUNCTIONS[name], Bounded(_widest(ufunc, x.value))
    carried, noise = _carried(ufunc, x, result)
    result = rounded(
        result, function.primitive, x, carried=carried, noise=noise, underflows=function.underflows
    )
    result, slack = _as_composed(ufunc, result), _slack(ufunc, x, result)
    return result if slack is None else widened(result, slack)


def _carried(ufunc: np.ufunc, x: Bounded, y: Bounded) -> tuple[Any, Any]:
    """The radius and the variance that `y` inherits from its argument."""
    name, rules = ufunc.__name__, ARITHMETIC.get()
    if x.radius is None:
        return None, None
    if (slope := _SLOPES.get(name)) and all_of(x.radius < NARROW_RADIUS * slope.scale(x.value)):
        steepest = slope.at_most(x.value, y.magnitude, x.radius)
        noise = np.square(steepest) * x.noise if rules.statistics else None
        return steepest * x.radius, noise
    carried = x.radius if name in ("sin", "cos") else _change_to_the_ends(ufunc, x, y)
    if not rules.statistics:
        return carried, None
    return carried, np.square(carried / (x.radius + rules.underflow)) * x.noise


def _change_to_the_ends(ufunc: np.ufunc, x: Bounded, y: Bounded) -> Any:
    name, (low, high) = ufunc.__name__, ends(x)
    if (lowest := _FUNCTIONS[name].lowest) > -inf:
        low = np.where(x.value >= lowest, np.maximum(low, lowest), low)
    change = deviation(y.value, _widest(ufunc, low), _widest(ufunc, high)) + x.doubt
    return unbounded(change, where=_spans_a_pole(name, low, high))


def _as_composed(ufunc: np.ufunc, result: Bounded) -> Bounded:
    """A relaxed kernel may build these in narrow steps, as log2(x) = log(x) / log(2)."""
    rules = ARITHMETIC.get()
    if not rules.narrow or ufunc.__name__ not in _COMPOSED:
        return result
    more = 2 * rules.step_roundoff * result.magnitude + rules.storage.smallest_subnormal
    # The rounding of a constant such as log(2) is the same in every element, and so is a bias.
    steady = result.steady or ufunc.__name__ in ("log2", "log10")
    return widened(result, more).but(steady=steady)


def _spans_a_pole(name: str, low: Array, high: Array) -> Any:
    if name == "tan":
        return (high - low > 1) | (np.tan(high) < np.tan(low))
    if name in ("gammaln", "psi"):
        return (low <= 0) & (np.floor(high) >= low) & (high > low)
    return False


def _slack(ufunc: np.ufunc, x: Bounded, result: Bounded) -> Any:
    """Error that no method avoids and that is not relative to the result."""
    name, rules = ufunc.__name__, ARITHMETIC.get()
    if name in ("gammaln", "psi"):
        # Both have zeros that come of cancellation; left of 0, in the reflection formula.
        terms = 1 + np.where(x.value < 0, Bounded(_widest(ufunc, 1 - x.value)).magnitude, 0)
        slack = 2 * Primitive.SPECIAL.value * rules.roundoff * terms
        if name == "psi":  # its reflection rounds pi * x, beside a pole
            steepness = np.square(np.pi / np.sin(np.pi * (x.magnitude % 1)))
            slack = slack + np.where(x.value < 0, 2 * rules.roundoff * x.magnitude * steepness, 0)
        return slack
    if name in ("erfc", "ndtr") and rules.compute.size == 8:
        # SciPy's tails round x * x before taking exp, and have nothing wider to do it in.
        return 4 * rules.roundoff * np.square(np.minimum(x.magnitude, 40)) * result.magnitude
    if name in ("expit", "log_expit"):
        return rules.compute.smallest_normal  # 1 / (1 + exp(-x)) is 0 once exp overflows
    return None


def _at_corners(ufunc: np.ufunc, first: Real, second: Real) -> Bounded:
    """For functions that are monotonic in each argument, away from zero."""
    a, b = operand(first), operand(second)
    value, carried = np.asarray(ufunc(a.value, b.value)), None
    if ufunc is np.power and not a.is_finite:
        # NumPy takes sqrt for a shared exponent of 0.5, and gets NaN at -inf.
        value = np.where((a.value == -inf) & (b.value == 0.5), inf, value)
    if a.radius is not None or b.radius is not None:
        sides = ([x.value] if x.radius is None else ends(x) for x in (a, b))
        corners = (ufunc(*corner) for corner in product(*sides))
        carried = deviation(value, *corners) + a.doubt + b.doubt
        if ufunc is np.power:
            carried = np.where(a.may_be_zero | ((a.value < 0) & (b.reach > 0)), inf, carried)
        elif ufunc is np.arctan2:
            carried = np.where(a.may_be_zero & (b.value <= b.reach), inf, carried)
    primitive = Primitive.SPECIAL if ufunc is np.power else Primitive.ELEMENTARY
    return _as_composed(ufunc, rounded(value, primitive, a, b, carried=carried))


@rule_for("power", "float_power")
def power(base: Real, exponent: Real) -> Bounded:
    """A small literal exponent is repeated multiplication, or a call of pow."""
    if isinstance(exponent, int | float) and exponent in (-2, -1, -0.5, 0.5, 1, 2, 3, 4):
        count = abs(exponent)
        result = _apply(np.sqrt, base) if count == 0.5 else square(base) if count > 1 else base
        for _ in range(int(count) - 2):
            result = multiply(result, base)
        result = divide(1, result) if exponent < 0 else operand(result)
        return widened(
            result, 2 * Primitive.ELEMENTARY.value * ARITHMETIC.get().roundoff * result.magnitude
        )
    return _at_corners(np.power, base, exponent)


@rule_for("logaddexp")
def logaddexp(a: Real, b: Real) -> Real:
    a, b = operand(a), operand(b)
    gap = np.where(a == b, 0, np.minimum(-np.abs(a - b), 0))  # equal infinities have no gap
    return np.maximum(a, b) + np.log1p(np.exp(gap))


def _unjudged_if_inexact(result: Bounded, *operands: Bounded) -> Bounded:
    if all(x.radius is None for x in operands):
        return result
    inexact = sum(x.reach for x in operands) != 0
    return result.but(radius=np.where(inexact, inf, result.reach))


def _leaves_a_subnormal(a: Bounded, b: Bounded) -> Any:
    """Where a kernel that flushes takes `a` for a multiple of `b`, and so corrects no sign."""
    rules = ARITHMETIC.get()
    if not rules.precision.flush_subnormals:
        return np.False_
    left = np.abs(np.fmod(a.value, b.value))
    return (left > 0) & (left < rules.underflow)


def _remainder(ufunc: np.ufunc, first: Real, second: Real) -> Bounded:
    """Exact, but for the one addition that gives the remainder the divisor's sign."""
    a, b = operand(first), operand(second)
    result = correctly_rounded(ufunc(a.value, b.value))
    if (flushed := _leaves_a_subnormal(a, b)).any():
        result = where(flushed, hull(result, exact(0)), result)
    return _unjudged_if_inexact(result, a, b)


@rule_for("floor_divide")
def floor_divide(first: Real, second: Real) -> Bounded:
    """The floor of the true quotient, or of the quotient as it rounds."""
    rules, a, b = ARITHMETIC.get(), operand(first), operand(second)
    quotient = a.value / b.value
    as_rounded = np.floor(nearest(quotient, rules.storage if rules.narrow else rules.compute))
    result = hull(exact(np.floor_divide(a.value, b.value)), exact(as_rounded))
    if (flushed := _leaves_a_subnormal(a, b)).any():
        result = where(flushed, hull(result, exact(np.trunc(quotient))), result)
    # Large quotients are computed with errors of more than 1.
    large = np.abs(quotient) * rules.step_roundoff > 1 / 16
    divided = divide(a, b)
    # (a - fmod(a, b)) / b rounds twice, and going to the nearest integer can double that error.
    twice_rounded = 4 * rules.step_roundoff * divided.magnitude
    result = where(large, widened(divided, np.maximum(divided.reach, twice_rounded) + 1), result)
    return _unjudged_if_inexact(result.but(computed=True), a, b)


UFUNC_RULES.update(dict.fromkeys(_FUNCTIONS, _apply))
UFUNC_RULES.update(arctan2=_at_corners, hypot=_at_corners, remainder=_remainder, fmod=_remainder)
