"""Gates 2 and 3: each element is the rounding to nearest of some value within its radius."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opconform.conformance.gates.failure import Element, Failure
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import E4M3, Array, DType
from opconform.spec.operator import Accuracy
from opconform.spec.rounding import nearest, ulp, widen
from opconform.spec.scans import any_of, peak

BLOCK = 2**13  # elements whose temporaries fit the cache
_NONE = np.empty(0, np.intp)


@dataclass(slots=True)
class Measure:
    """What judging showed, whether or not it passed."""

    judged: int = 0
    unjudged: int = 0
    telling: bool = False  # the bounds would have refused zeros and noise
    worst_ulp: float = 0.0
    worst_score: float = 0.0  # error over what is allowed
    failures: list[Failure] = field(default_factory=list)
    is_nearest: bool = True  # every element is the truth, correctly rounded

    def add(self, other: "Measure") -> None:
        self.judged += other.judged
        self.unjudged += other.unjudged
        self.telling |= other.telling
        self.worst_ulp = max(self.worst_ulp, other.worst_ulp)
        self.worst_score = max(self.worst_score, other.worst_score)
        self.failures += other.failures
        self.is_nearest &= other.is_nearest


@np.errstate(all="ignore")
def judge_bounds(got: Array, expected: Expected, rules: Arithmetic) -> Measure:
    flat, truth, dtype = got.ravel(), expected.value.ravel(), expected.dtype
    radius = None if expected.radius is None else expected.radius.ravel()
    measure, wrong = Measure(), []
    for start in range(0, flat.size, BLOCK):
        block = slice(start, start + BLOCK)
        reach = None if radius is None else radius[block]
        if dtype.is_float:
            indices = _judge_floats(flat[block], truth[block], reach, dtype, rules, measure)
        else:
            indices = _judge_integers(flat[block], truth[block], reach, measure)
        if indices.size:
            wrong.append(start + indices)
    if wrong:
        measure.failures.append(_failure(got, expected, np.concatenate(wrong), measure))
    return measure


def _judge_integers(got: Array, truth: Array, radius: Array | None, measure: Measure) -> Array:
    if radius is None:
        measure.judged += got.size
        measure.telling = measure.telling or any_of(truth)
        return np.flatnonzero(got != truth)
    judged = radius < np.inf
    count = int(np.count_nonzero(judged))
    measure.judged += count
    measure.unjudged += got.size - count
    measure.telling |= any_of(np.abs(truth * 1.0) > radius)
    return np.flatnonzero(judged & ~(np.abs(got * 1 - truth) <= radius))


def _judge_floats(
    stored: Array,
    truth: Array,
    radius: Array | None,
    dtype: DType,
    rules: Arithmetic,
    measure: Measure,
) -> Array:
    """Adds to `measure`, and returns the indices of the elements that are wrong."""
    got = widen(stored)
    # Moved or selected data is simply equal, and needs no more than counting.
    if radius is None and not rules.precision.finite_only and got.tobytes() == truth.tobytes():
        measure.judged += got.size
        measure.telling = measure.telling or any_of(got)
        return _NONE
    reach = np.zeros(got.size) if radius is None else radius
    suspects = _out_of_bounds(got, truth, reach, dtype, rules, measure)
    if rules.accuracy is Accuracy.EXACT and any_of(flipped := np.signbit(got) != np.signbit(truth)):
        flipped &= (got == 0) & has_signed_zero(truth, reach, dtype, rules)
        suspects = np.union1d(suspects, np.flatnonzero(flipped))
    return suspects


def has_signed_zero(truth: Array, reach: Any, dtype: DType, rules: Arithmetic) -> Any:
    """Where a zero from an exact operator must have the sign of the truth.

    A conversion keeps the sign of what underflows. Flushing need not.
    """
    if rules.precision.flush_subnormals:
        return (truth == 0) & (reach == 0)
    return (np.abs(truth) < dtype.smallest_normal) & (reach < np.inf)


def _out_of_bounds(
    got: Array, truth: Array, reach: Array, dtype: DType, rules: Arithmetic, measure: Measure
) -> Array:
    centre = truth.astype(np.float64, copy=False)
    reach = judged_reach(centre, reach, dtype, rules)
    count = got.size if peak(reach) < np.inf else int(np.count_nonzero(reach < np.inf))
    measure.judged += count
    measure.unjudged += got.size - count
    measure.telling = measure.telling or _refuses_zeros(centre, reach, dtype)

    error, spacing = np.abs((got - truth).astype(np.float64, copy=False)), ulp(centre, dtype)
    half_ulp = 0.5 * spacing
    ulps, scores = error / spacing, error / (half_ulp + reach)
    worst, worst_score, suspects = ulps.argmax(), peak(scores), _NONE
    is_nearest = ulps.item(worst) < 0.5
    measure.is_nearest &= is_nearest
    # Most elements are plainly right: the nearest value, or themselves within the radius.
    if not is_nearest and not worst_score < 0.5:
        (suspects,) = (~(error < np.maximum(half_ulp, reach)) & (reach < np.inf)).nonzero()
        if suspects.size:
            right = _within_bounds(got[suspects], truth[suspects], reach[suspects], dtype, rules)
            excused = suspects[right & ~(scores[suspects] <= 1)]  # overflowed, flushed or NaN
            ulps[excused] = scores[excused] = 0
            suspects = suspects[~right]
        worst, worst_score = ulps.argmax(), float(np.fmax.reduce(scores, initial=0))
    # Where cancellation has taken half the digits, an error in ULP says nothing of the kernel.
    half_the_digits, worst_ulp = rules.step_roundoff**0.5, ulps.item(worst)
    if not (worst_ulp >= 0 and reach.item(worst) <= abs(centre.item(worst)) * half_the_digits):
        worst_ulp = np.fmax.reduce(ulps * (reach <= np.abs(centre) * half_the_digits), initial=0)
    measure.worst_ulp = max(measure.worst_ulp, float(worst_ulp))
    measure.worst_score = max(measure.worst_score, worst_score)
    return suspects


def _refuses_zeros(truth: Array, reach: Array, dtype: DType) -> bool:
    least = dtype.smallest_subnormal / 2
    if abs(truth.item(0)) > 2 * reach.item(0) + least:
        return True
    return any_of(~(np.abs(truth) <= 2 * reach + least) & (reach < np.inf))


def judged_reach(truth: Array, reach: Any, dtype: DType, rules: Arithmetic) -> Any:
    """`reach`, but infinite where a kernel for finite values only may overflow."""
    if not rules.precision.finite_only:
        return reach
    return np.where(np.isfinite(nearest(np.abs(truth) + reach, dtype)), reach, np.inf)


def right_range(
    truth: Array, radius: Any, dtype: DType, rules: Arithmetic
) -> tuple[Array, Array, Array]:
    """The lowest and the highest right value of each judged element, and where NaN is right."""
    low, high = nearest(truth - radius, dtype), nearest(truth + radius, dtype)
    may_be_nan = np.isnan(truth)
    if rules.precision.flush_subnormals:
        # Subnormals that compare as zeros may also stand in for each other, as in a sort.
        tiny = np.abs(truth) - radius < dtype.smallest_normal
        largest_subnormal = dtype.smallest_normal - dtype.smallest_subnormal
        low = np.where(tiny, np.minimum(low, -largest_subnormal), low)
        high = np.where(tiny, np.maximum(high, largest_subnormal), high)
    if dtype.size == 1:
        # float8 hardware may saturate or overflow. Without an infinity, overflow is NaN.
        if dtype is E4M3:
            may_be_nan = may_be_nan | np.isinf(low) | np.isinf(high)
        low, high = np.minimum(low, dtype.highest), np.maximum(high, dtype.lowest)
    return low, high, may_be_nan


def _within_bounds(got: Array, truth: Array, radius: Any, dtype: DType, rules: Arithmetic) -> Any:
    low, high, may_be_nan = right_range(truth, radius, dtype, rules)
    return ((low <= got) & (got <= high)) | (np.isnan(got) & may_be_nan)


def _failure(got: Array, expected: Expected, indices: Array, measure: Measure) -> Failure:
    dtype = expected.dtype
    stored, truth = got.reshape(-1)[indices], expected.value.reshape(-1)[indices]
    radius = 0.0 if expected.radius is None else expected.radius.reshape(-1)[indices]
    if dtype.is_float:
        spacing, values = ulp(truth, dtype), widen(stored)
        as_stored = nearest(truth, dtype)
        truth = np.where((values == 0) & (as_stored == 0), as_stored, truth)  # only the sign is off
        ordinary = np.isfinite(as_stored) & (values != truth)
        allowed = 0.5 + radius / spacing
    else:
        spacing, values, ordinary = np.ones(indices.size), stored, np.ones(indices.size, bool)
        allowed = radius * spacing
    ulps = np.abs(values.astype(np.longdouble) - truth) / spacing
    badness = np.where(ordinary, np.nan_to_num(ulps / np.maximum(allowed, 0.5), nan=np.inf), -1)
    at = int(np.argmax(badness))
    measure.worst_ulp = max(measure.worst_ulp, float(np.max(ulps, initial=0, where=ulps < 1e300)))
    worst = Element(
        tuple(map(int, np.unravel_index(indices[at], got.shape))),
        values[at].item(),
        float(truth[at]) if dtype.is_float else truth[at].item(),
        float(ulps[at]),
        float(allowed[at]),
        float(np.broadcast_to(radius, indices.shape)[at]),
    )
    wrong = np.zeros(got.size, bool)
    wrong[indices] = True
    verb = "is" if indices.size == 1 else "are"
    return Failure(
        "bound",
        f"{indices.size:,} of {got.size:,} elements {verb} out of bounds.",
        worst=worst,
        wrong=wrong.reshape(got.shape),
        special=not ordinary.any(),
    )
