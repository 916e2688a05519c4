"""Explanations by what the kernel does to precision."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.gates.bound import judge_bounds
from opconform.spec.dtypes import BFLOAT16, BY_NUMPY, FLOAT16, FLOAT32, Array, DType
from opconform.spec.rounding import nearest, ulp, widen

TF32_DROPPED_BITS = 13


def _towards_zero(values: Array, dtype: DType) -> Array:
    spacing = ulp(values, dtype)
    return np.asarray(np.trunc(values / spacing) * spacing)


def truncation(evidence: Evidence) -> Cause | None:
    expected, dtype, reach = evidence.expected, evidence.expected.dtype, evidence.expected.reach
    usable = (np.abs(expected.value) < dtype.highest) & (reach < np.inf)
    low, high = (_towards_zero(expected.value + end, dtype) for end in (-reach, reach))
    if not ((low <= evidence.values) & (evidence.values <= high))[usable].all():
        return None
    cut = _towards_zero(expected.value, dtype)
    telling = usable & (cut != nearest(expected.value, dtype))
    if (
        np.unique(expected.value[telling]).size < 12
        or np.mean((evidence.values == cut)[telling]) < 0.9
    ):
        return None
    return Cause("truncation", f"results are truncated to {dtype}, not rounded to nearest.")


def ties_away(evidence: Evidence) -> Cause | None:
    if evidence.wrong is None:
        return None
    truth, got = evidence.at_wrong
    half = np.copysign(ulp(truth, evidence.expected.dtype) / 2, truth)
    if not ((got - truth == half) & (half != 0)).all():
        return None
    return Cause("ties", "ties are rounded away from zero, not to even.")


def saturation(evidence: Evidence) -> Cause | None:
    if evidence.wrong is None:
        return None
    dtype = evidence.expected.dtype
    truth, got = evidence.at_wrong
    if not (np.isinf(nearest(truth, dtype)) & (got == np.sign(truth) * dtype.highest)).all():
        return None
    return Cause("saturation", f"an overflow gives the largest {dtype}, not infinity.")


def sign_of_zero(evidence: Evidence) -> Cause | None:
    if evidence.wrong is None:
        return None
    truth, got = evidence.at_wrong
    if nearest(truth, evidence.expected.dtype).any() or got.any():
        return None
    return Cause("zero_sign", "the sign of zero is wrong, and nothing else.")


def flushed_subnormals(evidence: Evidence) -> Cause | None:
    if evidence.wrong is None or evidence.rules.precision.flush_subnormals:
        return None
    precision = evidence.rules.precision.overridden(flush_subnormals=True)
    flushing = replace(evidence.rules, precision=precision)
    allowed = evidence.expecting(rules=flushing)
    if allowed is None or judge_bounds(evidence.got, allowed, flushing).failures:
        return None
    if not evidence.values[evidence.wrong].any():
        return Cause("subnormals", "subnormal values are flushed to zero.")
    flushed = {
        at: np.where(np.abs(widen(x)) < BY_NUMPY[x.dtype].smallest_normal, widen(x) * 0, widen(x))
        for at, _, x in evidence.tensors
        if BY_NUMPY[x.dtype].is_float
    }
    if not evidence.fits(evidence.expecting(flushed)):
        return None
    return Cause("subnormals", "subnormal inputs are flushed to zero.")


def tf32(evidence: Evidence) -> Cause | None:
    if evidence.rules.storage is not FLOAT32 or evidence.rules.tf32 or not evidence.is_ample:
        return None
    half, low_bits = 1 << (TF32_DROPPED_BITS - 1), np.uint32((1 << TF32_DROPPED_BITS) - 1)
    bits = {at: np.array(x).view(np.uint32) for at, _, x in evidence.tensors if x.dtype == "f4"}
    roundings: tuple[Callable[[Array], Array], ...] = (
        lambda x: x + np.uint32(half - 1) + ((x >> TF32_DROPPED_BITS) & 1),  # ties to even
        lambda x: x + np.uint32(half),  # ties away from zero
        lambda x: x,  # cut
    )
    # A bias is added after the products, at full precision.
    subsets = {tuple(bits), *((a, b) for a in bits for b in bits if a < b)}
    for rounding in roundings:
        for subset in sorted(subsets):
            cut = {at: np.asarray(rounding(bits[at]) & ~low_bits).view("f4") for at in subset}
            if evidence.fits(evidence.expecting(cut)):
                names = " and ".join(evidence.operator.tensors[at] for at in subset)
                return Cause("tf32", f"the result is right for {names} rounded to TF32.")
    return None


def narrower_type(evidence: Evidence) -> Cause | None:
    """Every result has too few bits, and is otherwise close."""
    truth, got = evidence.expected.value, evidence.values
    usable = np.isfinite(truth) & np.isfinite(got)
    truth, got = truth[usable], got[usable]
    for dtype in (BFLOAT16, FLOAT16, FLOAT32):
        if dtype.size >= evidence.expected.dtype.size or (nearest(got, dtype) != got).any():
            continue
        telling = (nearest(truth, dtype) != truth) & (got != 0)
        close = np.abs(got - truth) <= 64 * dtype.unit_roundoff * np.abs(truth)
        if np.unique(got[telling]).size >= 4 and np.mean(close[telling]) > 0.75:
            return Cause("narrow_type", f"every result has only the precision of {dtype}.")
    return None


ROUNDING_CAUSES = (
    sign_of_zero,
    flushed_subnormals,
    saturation,
    truncation,
    ties_away,
    tf32,
    narrower_type,
)
