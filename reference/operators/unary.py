"""Elementwise functions of one tensor."""

from math import log as ln
from math import pi

import numpy as np

from opconform.reference import special
from opconform.reference.bounded import Real
from opconform.reference.gradients import smooth, times_sign, with_slope
from opconform.reference.idioms import centres, giving, overflowing_early, regrouped, unjudged

abs_, negative, sign, square, reciprocal = np.abs, np.negative, np.sign, np.square, np.reciprocal
floor, ceil, trunc, round_ = np.floor, np.ceil, np.trunc, np.rint
sqrt, exp, exp2, expm1 = np.sqrt, np.exp, np.exp2, np.expm1
log, log2, log10, log1p = np.log, np.log2, np.log10, np.log1p
sin, cos, tan, asin, acos, atan = np.sin, np.cos, np.tan, np.asin, np.acos, np.atan
sinh, cosh, tanh, asinh, acosh, atanh = np.sinh, np.cosh, np.tanh, np.asinh, np.acosh, np.atanh
erf, erfc, erfinv = special.erf, special.erfc, special.erfinv
isnan, isinf, isfinite = (giving(bool, f) for f in (np.isnan, np.isinf, np.isfinite))


def rsqrt(x: Real) -> Real:
    return 1 / np.sqrt(x)


def lgamma(x: Real) -> Real:
    # C gives +inf at -inf, and SciPy gives -inf.
    return unjudged(special.lgamma(x), where=centres(x) == -np.inf)


def abs_grad(dy: Real, x: Real) -> Real:
    return (times_sign(dy, x),)


def negative_grad(dy: Real, x: Real) -> Real:
    return (-dy,)


def _bell(x: Real) -> Real:
    return 2 / pi**0.5 * np.exp(-np.square(x))


square_grad = with_slope(lambda x: 2 * x)
reciprocal_grad = smooth(reciprocal, lambda x, y: regrouped(-y * y, lambda: -1 / (x * x)))
sqrt_grad = smooth(sqrt, lambda x, y: 0.5 / y)
rsqrt_grad = smooth(rsqrt, lambda x, y: -0.5 * (y * y * y))
exp_grad = smooth(exp, lambda x, y: y)
_exp2_grad = smooth(exp2, lambda x, y: y * ln(2))
expm1_grad = smooth(expm1, lambda x, y: y + 1)
log_grad = with_slope(lambda x: 1 / x, of=log)
log2_grad = with_slope(lambda x: 1 / (x * ln(2)), of=log2)
log10_grad = with_slope(lambda x: 1 / (x * ln(10)), of=log10)
log1p_grad = with_slope(lambda x: 1 / (1 + x), of=log1p)
sin_grad = with_slope(np.cos)
cos_grad = with_slope(lambda x: -np.sin(x))
tan_grad = smooth(tan, lambda x, y: 1 + y * y)
asin_grad = with_slope(lambda x: rsqrt(1 - x * x))
acos_grad = with_slope(lambda x: -rsqrt(1 - x * x))
atan_grad = with_slope(lambda x: 1 / (1 + x * x))
sinh_grad = with_slope(np.cosh)
cosh_grad = with_slope(np.sinh)
tanh_grad = smooth(tanh, lambda x, y: 1 - y * y)
asinh_grad = with_slope(lambda x: rsqrt(x * x + 1))
acosh_grad = with_slope(lambda x: rsqrt(x * x - 1), of=acosh)
atanh_grad = with_slope(lambda x: 1 / (1 - x * x), of=atanh)
erf_grad = with_slope(_bell)
erfc_grad = with_slope(lambda x: -_bell(x))
erfinv_grad = smooth(erfinv, lambda x, y: pi**0.5 / 2 * np.exp(y * y))
lgamma_grad = with_slope(special.digamma)


def exp2_grad(dy: Real, x: Real) -> Real:
    return (overflowing_early(_exp2_grad(dy, x)[0], dy, np.exp2(centres(x))),)
