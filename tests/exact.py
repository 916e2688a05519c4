"""Exact arithmetic with mpmath, and bounded values to compare with it."""

import math
from contextlib import contextmanager

import mpmath
import numpy as np

import opconform.reference.evaluate  # noqa: F401 (it registers the rules)
from opconform.reference.arithmetic import ARITHMETIC, Arithmetic
from opconform.reference.bounded import Bounded
from opconform.reference.steps import exact
from opconform.spec.dtypes import FLOAT32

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


@contextmanager
def arithmetic(dtype=FLOAT32, **options):
    token = ARITHMETIC.set(rules := Arithmetic(dtype, **options))
    try:
        with np.errstate(all="ignore"):
            yield rules
    finally:
        ARITHMETIC.reset(token)


def values(dtype, shape, seed, binades=6):
    rng = np.random.default_rng(seed)
    drawn = rng.choice([-1, 1], shape) * 2.0 ** rng.uniform(-binades, binades, shape)
    return drawn.astype(dtype.numpy).astype(np.float64)


def blurred(centres, radius):
    return Bounded(exact(centres).value, np.asarray(radius, np.float64))


def ends(x, index):
    centre, radius = real(x.value[index]), real(np.broadcast_to(x.reach, x.shape)[index])
    return centre - radius, centre + radius


def share_of_radius(result, index, outcomes):
    """How much of the radius the worst of the outcomes uses."""
    worst = max(abs(outcome - real(result.value[index])) for outcome in outcomes)
    return worst and worst / real(result.radius[index])
