"""Gate 4: the size and the bias of the error are what rounding explains.

Worst-case bounds grow with a sum's length much faster than real errors do, and leave room for
TF32 or a narrow accumulator to hide in.
"""

import math
from dataclasses import dataclass

import numpy as np

from opconform.conformance.gates.failure import Element, Failure
from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest, ulp, widen
from opconform.spec.scans import all_of
from opconform.spec.tolerances import BIAS_LIMIT, FEWEST_BIAS_SAMPLES, FEWEST_SAMPLES, RMS_LIMIT

MOST_SAMPLES = 2**13
NEAR_TIE = 1 / 64  # ULP


@dataclass(frozen=True)
class Errors:
    """A result's errors, in standard deviations of what rounding explains."""

    rms: float
    bias: float  # away from zero
    worst: int  # the flat index of the largest


@np.errstate(all="ignore")
def measure_errors(stored: Array, expected: Expected) -> Errors | None:
    """None where the result is no sample of independent errors."""
    dtype = expected.dtype
    if expected.variance is None or stored.size < FEWEST_SAMPLES or not dtype.is_float:
        return None
    step = (stored.size // MOST_SAMPLES) | 1  # an odd one does not fall in with rows or lanes

    def sampled(array: Array) -> Array:
        return array.ravel()[::step]

    got, truth = widen(sampled(stored)), sampled(expected.value)
    variance, size = sampled(expected.variance), np.abs(truth)
    # Flushing and saturation are for the bound to judge.
    usable = (size >= dtype.smallest_normal) & (size <= dtype.highest) & (variance > 0)
    usable &= np.isfinite(got) & np.isfinite(variance)
    if expected.radius is not None:
        usable &= np.isfinite(sampled(expected.radius))
    if not all_of(usable):
        got, truth, variance = got[usable], truth[usable], variance[usable]
    if got.size < FEWEST_SAMPLES:
        return None
    spacing = ulp(got, dtype)
    # The distance from the truth to the reals that round to the kernel's output.
    excess = np.abs(np.asarray(got - truth, np.float64)) - 0.5 * spacing
    scores = np.maximum(excess, 0.0) / np.sqrt(variance)
    rms, bias = math.sqrt(scores.dot(scores) / got.size), 0.0
    if dtype.size < 4 and got.size >= FEWEST_BIAS_SAMPLES and not expected.steady:
        # Against the rounded truth, since the rounding of few distinct values is biased too.
        outward = np.sign(truth) * (got - nearest(truth, dtype))
        # Errors that are not random decide a near tie, as in ±(1 - eps) + bias, and all alike.
        outward[excess <= NEAR_TIE * spacing] = 0
        bias = float((outward / np.sqrt(variance + np.square(spacing) / 12)).sum()) / got.size
    return Errors(rms, bias, step * int(usable.nonzero()[0][scores.argmax()]))


def _element(stored: Array, expected: Expected, flat_index: int) -> Element:
    assert expected.variance is not None
    index = tuple(map(int, np.unravel_index(flat_index, stored.shape)))
    got, truth = float(stored[index]), expected.value[index]
    spacing, sigma = float(ulp(np.array(got), expected.dtype)), math.sqrt(expected.variance[index])
    ulps = float(abs(got - truth)) / spacing
    return Element(index, got, float(truth), ulps, 0.5 + RMS_LIMIT * sigma / spacing)


def judge_statistics(stored: Array, expected: Expected) -> Failure | None:
    if (errors := measure_errors(stored, expected)) is None:
        return None
    rms, bias = errors.rms, errors.bias
    if rms > RMS_LIMIT:
        summary = f"Errors are {rms:.3g} times what rounding explains (RMS; {RMS_LIMIT:g} allowed)."
    elif abs(bias) > BIAS_LIMIT:
        summary = (
            f"Errors lean {'away from' if bias > 0 else 'towards'} zero by {abs(bias):.2g} "
            f"standard deviations ({BIAS_LIMIT:g} allowed)."
        )
    else:
        return None
    return Failure(
        "statistics", summary, worst=_element(stored, expected, errors.worst), by_chance=True
    )
