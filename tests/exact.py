"""Exact arithmetic with mpmath, which shares no code with what it checks."""

import math

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.prec = 2400  # any sum of two float64 values is exact


def real(x):
    """A NumPy float of any width, exactly."""
    if not np.isfinite(x):
        return mp.mpf(float(x))
    numerator, denominator = x.as_integer_ratio()
    return mp.mpf(numerator) / denominator


def rounded(x, dtype) -> float:
    """IEEE 754's rounding to nearest, ties to even."""
    if not x or not mp.isfinite(x):
        return float(x)
    spacing = max(mp.ldexp(1, mp.frexp(x)[1] - dtype.digits), mp.mpf(dtype.smallest_subnormal))
    magnitude = mp.nint(abs(x) / spacing) * spacing
    return math.copysign(math.inf if magnitude > dtype.highest else float(magnitude), mp.sign(x))
