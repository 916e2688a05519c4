"""Elementwise functions of one tensor."""

from math import log, pi

from opconform.backends.portable.elementwise import elementwise, named, special
from opconform.backends.portable.registry import Namespace, Tensor

_TWO_OVER_ROOT_PI = 2 / pi**0.5


def _lgamma(xp: Namespace, x: Tensor) -> Tensor:
    """SciPy's forms 1 / x, which overflows on a subnormal, and gives up early on a huge x."""
    y = xp.where(abs(x) < 1e-30, -xp.log(abs(x)), special(xp).gammaln(x))
    return xp.where(xp.isinf(y) & (x > 0), x * (xp.log(x) - 1), y)


def _erfc(xp: Namespace, x: Tensor) -> Tensor:
    """SciPy's is zero as soon as exp(-x * x) is subnormal."""
    y = special(xp).erfc(x)
    if x.dtype != xp.float64:
        return y
    return xp.where(y == 0, special(xp).erfcx(x) * xp.exp(-x * x), y)


def _erfinv(xp: Namespace, x: Tensor) -> Tensor:
    """SciPy's takes a hundred times as long outside the domain."""
    return special(xp).erfinv(xp.where(abs(x) > 1, xp.nan, x))


def _digamma(xp: Namespace, x: Tensor) -> Tensor:
    """SciPy's sums long series around the zeros at -0.5 and 1.5. The recurrence steps past both."""
    is_near = (x > -1) & (x < 2)
    y = special(xp).digamma(xp.where(is_near, x + 3, x))
    return xp.where(is_near, y - 1 / (x + 2) - 1 / (x + 1) - 1 / x, y)


for _name in ("sign", "floor", "ceil", "trunc", "isnan", "isinf", "isfinite"):
    elementwise(_name, named(_name))
elementwise("round", named("rint"))
elementwise("abs", named("abs"), named("sign"))
elementwise("negative", named("negative"), lambda xp, x: -1)
elementwise("square", named("square"), lambda xp, x: x + x)
elementwise("reciprocal", named("reciprocal"), lambda xp, x: -1 / x / x)
elementwise("sqrt", named("sqrt"), lambda xp, x: 1 / (2 * xp.sqrt(x)))
elementwise("rsqrt", lambda xp, x: 1 / xp.sqrt(x), lambda xp, x: -0.5 / (x * xp.sqrt(x)))
elementwise("exp", named("exp"), named("exp"))
elementwise("exp2", named("exp2"), lambda xp, x: log(2) * xp.exp2(x))
elementwise("expm1", named("expm1"), named("exp"))
elementwise("log", named("log"), named("reciprocal"))
elementwise("log2", named("log2"), lambda xp, x: 1 / log(2) / x)
elementwise("log10", named("log10"), lambda xp, x: 1 / log(10) / x)
elementwise("log1p", named("log1p"), lambda xp, x: 1 / (x + 1))
elementwise("sin", named("sin"), named("cos"))
elementwise("cos", named("cos"), lambda xp, x: -xp.sin(x))
elementwise("tan", named("tan"), lambda xp, x: 1 / xp.square(xp.cos(x)))
elementwise("asin", named("arcsin"), lambda xp, x: 1 / xp.sqrt((1 - x) * (1 + x)))
elementwise("acos", named("arccos"), lambda xp, x: -1 / xp.sqrt((1 - x) * (1 + x)))
elementwise("atan", named("arctan"), lambda xp, x: 1 / (x * x + 1))
elementwise("sinh", named("sinh"), named("cosh"))
elementwise("cosh", named("cosh"), named("sinh"))
elementwise("tanh", named("tanh"), lambda xp, x: 1 / xp.square(xp.cosh(x)))
elementwise("asinh", named("arcsinh"), lambda xp, x: 1 / xp.hypot(x, 1))
elementwise("acosh", named("arccosh"), lambda xp, x: 1 / xp.sqrt((x - 1) * (x + 1)))
elementwise("atanh", named("arctanh"), lambda xp, x: 1 / ((1 - x) * (1 + x)))
elementwise(
    "erf", lambda xp, x: special(xp).erf(x), lambda xp, x: _TWO_OVER_ROOT_PI * xp.exp(-x * x)
)
elementwise("erfc", _erfc, lambda xp, x: -_TWO_OVER_ROOT_PI * xp.exp(-x * x))
elementwise("erfinv", _erfinv, lambda xp, x: xp.exp(xp.square(_erfinv(xp, x))) / _TWO_OVER_ROOT_PI)
elementwise("lgamma", _lgamma, _digamma)
