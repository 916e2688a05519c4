"""Gate 4: the size and the bias of the error are what rounding explains.

Worst-case bounds grow with a sum's length much faster than real errors do, and leave room for
TF32 or a narrow accumulator to hide in.
"""

from dataclasses import dataclass

import numpy as np

from opconform.conformance.gates.failure import Element, Failure
from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest, ulp, widen
from opconform.spec.tolerances import BIAS_LIMIT, FEWEST_BIAS_SAMPLES, FEWEST_SAMPLES, RMS_LIMIT

MOST_SAMPLES = 2**13


@dataclass(frozen=True)
class Errors:
    """A result's errors, in standard deviations of what rounding explains."""

    rms: float
    bias: float  # away from zero
    worst: Element


def measure_errors(stored: Array, expected: Expected) -> Errors | None:
    """None where the result is no sample of independent errors."""
    dtype = expected.dtype
    if expected.variance is None or stored.size < FEWEST_SAMPLES or not dtype.is_float:
        return None
    # An odd step does not fall in with rows or lanes.
    picked = np.arange(0, stored.size, (stored.size // MOST_SAMPLES) | 1)
    got = widen(stored.reshape(-1)[picked])
    truth, variance = expected.value.reshape(-1)[picked], expected.variance.reshape(-1)[picked]
    with np.errstate(all="ignore"):
        usable = (variance > 0) & (variance < np.inf) & np.isfinite(got)
        usable &= np.abs(truth) >= dtype.smallest_normal
        usable &= expected.radius is None or expected.radius.reshape(-1)[picked] < np.inf
        if not usable.all():
            picked, got, truth, variance = (x[usable] for x in (picked, got, truth, variance))
        if got.size < FEWEST_SAMPLES:
            return None
        spacing, sigma = ulp(got, dtype), np.sqrt(variance)
        # The distance from the truth to the reals that round to the kernel's output.
        scores = np.maximum(np.abs(got - truth) - spacing / 2, 0) / sigma
        rms = float(np.sqrt(np.mean(np.square(scores))))
        bias = 0.0
        if dtype.size < 4 and got.size >= FEWEST_BIAS_SAMPLES and not expected.steady:
            # Against the rounded truth, since the rounding of few distinct values is biased too.
            outward = np.sign(truth) * (got - nearest(truth, dtype))
            bias = float(np.mean(outward / np.sqrt(variance + np.square(spacing) / 12)))
        at = int(np.argmax(scores))
        worst = Element(
            tuple(map(int, np.unravel_index(picked[at], stored.shape))),
            float(got[at]),
            float(truth[at]),
            float(abs(got[at] - truth[at]) / spacing[at]),
            float(0.5 + RMS_LIMIT * sigma[at] / spacing[at]),
        )
    return Errors(rms, bias, worst)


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
    return Failure("statistics", summary, worst=errors.worst, by_chance=True)
