"""Elementwise functions of one tensor."""

from math import inf, nan, pi
from typing import Any

from opconform.spec.domain import ANY, Call, Picker, Values
from opconform.spec.dtypes import E5M2, EVERY_FLOAT, FLOATS, NUMBERS
from opconform.spec.operator import Accuracy, define

OUTSIDE = "Outside the function's domain the result is NaN, and at a pole it is infinite."
GRADIENT = "The gradient is not judged where x is infinite or the function is not finite."
WRAPS = "Integers wrap around, in two's complement."


def unary(
    name: str,
    meaning: str,
    known_as: str,
    values: Values = ANY,
    accuracy: Accuracy = Accuracy.WHOLE_RANGE,
    **facts: Any,
) -> None:
    def domain(pick: Picker) -> Call:
        return Call(pick.tensor("x", pick.shape(), values))

    usual: dict[str, Any] = {
        "family": "unary",
        "dtypes": EVERY_FLOAT,
        "gradient": True,
        "edges": (OUTSIDE, GRADIENT),
    }
    define(name, domain, meaning, accuracy, known_as=known_as, **(usual | facts))


_STEPS = Values(kinks=(0.5, -0.5, 2.5, 2.0**23))
_OFTEN_NOT_FINITE = Values(frequent=(nan, nan, inf, -inf))


def _stepped(name: str, meaning: str, known_as: str, values: Values = _STEPS, **facts: Any) -> None:
    facts = {"gradient": False, "edges": (), **facts}
    unary(name, meaning, known_as, values, Accuracy.SELECTED, **facts)


def _predicate(name: str, asks: str, known_as: str, **facts: Any) -> None:
    _stepped(name, f"Whether x is {asks}, as bool.", known_as, _OFTEN_NOT_FINITE, **facts)


_POSITIVE = Values(low=0, nonzero=True, kinks=(1,))
_UNIT = Values(low=-1, high=1, kinks=(-1, 1))
_ANGLE = Values(kinks=(pi / 2, pi, -pi, 100 * pi))
_INTEGRAL: dict[str, Any] = {"dtypes": NUMBERS, "edges": (WRAPS,)}

unary("abs", "|x|.", "abs abs Abs", ANY, Accuracy.EXACT, **_INTEGRAL)
unary("negative", "-x.", "neg neg Neg", ANY, Accuracy.EXACT, **_INTEGRAL)
_stepped("sign", "-1, 0 or 1. NaN stays NaN.", "sign sign Sign", dtypes=NUMBERS)
_stepped("floor", "The nearest whole number at or below x.", "floor floor Floor")
_stepped("ceil", "The nearest whole number at or above x.", "ceil ceil Ceil")
_stepped("trunc", "x without its fraction.", "trunc trunc -")
_stepped("round", "The nearest whole number, ties to even.", "round round Round")
unary("square", "x * x.", "square square -", ANY, Accuracy.ONE_STEP, **_INTEGRAL)
unary("reciprocal", "1 / x.", "reciprocal reciprocal Reciprocal", Values(nonzero=True))
unary("sqrt", "The square root.", "sqrt sqrt Sqrt", _POSITIVE)
unary("rsqrt", "1 / sqrt(x).", "rsqrt rsqrt -", _POSITIVE)
unary(
    "exp", "e to the power x.", "exp exp Exp", Values(kinks=(88.72, -87.34, -103.9, 11.09, 709.7))
)
unary("exp2", "2 to the power x.", "exp2 - -", Values(kinks=(128, -126, -149, 16, 1024)))
unary(
    "expm1",
    "exp(x) - 1, accurate near 0.",
    "expm1 expm1 -",
    Values(kinks=(88.72, 709.7)),
    edges=(OUTSIDE, GRADIENT, "The gradient may be made from the result, as dy * (expm1(x) + 1)."),
)
unary("log", "The natural logarithm.", "log log Log", _POSITIVE)
unary("log2", "The logarithm to base 2.", "log2 log2 -", _POSITIVE)
unary("log10", "The logarithm to base 10.", "log10 log10 -", _POSITIVE)
unary("log1p", "log(1 + x), accurate near 0.", "log1p log1p -", Values(low=-1, kinks=(-1,)))
unary("sin", "The sine, of an angle of any size.", "sin sin Sin", _ANGLE)
unary("cos", "The cosine, of an angle of any size.", "cos cos Cos", _ANGLE)
unary("tan", "The tangent, of an angle of any size.", "tan tan Tan", _ANGLE)
unary("asin", "The inverse sine.", "asin asin Asin", _UNIT)
unary("acos", "The inverse cosine.", "acos acos Acos", _UNIT)
unary("atan", "The inverse tangent.", "atan atan Atan")
unary("sinh", "The hyperbolic sine.", "sinh sinh Sinh", Values(kinks=(89, -89, 710)))
unary("cosh", "The hyperbolic cosine.", "cosh cosh Cosh", Values(kinks=(89, -89, 710)))
unary("tanh", "The hyperbolic tangent.", "tanh tanh Tanh")
unary("asinh", "The inverse hyperbolic sine.", "asinh asinh Asinh")
unary("acosh", "The inverse hyperbolic cosine.", "acosh acosh Acosh", Values(low=1, kinks=(1,)))
unary("atanh", "The inverse hyperbolic tangent.", "atanh atanh Atanh", _UNIT)
unary("erf", "The error function.", "erf erf Erf")
unary("erfc", "1 - erf(x), accurate for large x.", "erfc - -", Values(kinks=(5, 9, 26)))
unary("erfinv", "The inverse error function.", "erfinv erfinv -", _UNIT)
unary(
    "lgamma",
    "log |Γ(x)|. Near its zeros the error is absolute.",
    "lgamma lgamma -",
    Values(kinks=(4.084e36, 2.5599e305)),
)
_predicate("isnan", "NaN", "isnan isnan IsNaN")
_predicate("isinf", "infinite", "isinf isinf IsInf", dtypes=(*FLOATS, E5M2))
_predicate("isfinite", "neither NaN nor infinite", "isfinite isfinite -")
