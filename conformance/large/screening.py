"""Picks out the elements of a result that are plainly right, so that they need no radius."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from opconform.conformance.gates.statistics import judge_statistics
from opconform.conformance.large.parts import picked
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, reference_of
from opconform.reference.floors import SHARE, Floored
from opconform.reference.idioms import Stored
from opconform.spec.dtypes import (
    BFLOAT16,
    BY_NUMPY,
    FLOAT16,
    FLOAT32,
    Array,
    DType,
    dtype_of,
)
from opconform.spec.operator import Operator
from opconform.spec.rounding import ulp, widen

LARGEST_UNSCREENED = 2**16
SCREENED = (FLOAT32, FLOAT16, BFLOAT16)
# A result is biased past the limit only if over twice this share is not the rounded truth, or
# if its errors are so large that a sample shows them by their size.
MOST_INEXACT = 1 / 32
LARGEST_SCORE = 4  # so that one element does not outweigh a row


def can_screen(operator: Operator, rules: Arithmetic) -> bool:
    return operator.reference is None and rules.storage in SCREENED and not rules.whole_numbers


def as_float32(stored: Array) -> Array:
    """Stored values as float32, or as they are if that would round them."""
    if stored.itemsize >= 4:
        return stored
    if stored.dtype == np.float16:  # NumPy's own cast is not vectorised
        return np.asarray(_float16_values().take(stored.view(np.uint16), mode="wrap"))
    return stored.astype(np.float32)


@cache
def _float16_values() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def evaluate_floors(
    operator: Operator, tensors: Sequence[Array], attributes: Mapping[str, Any], *, bare: bool
) -> Floored:
    """As `floors_of_results`, for an operator that has one."""
    (result,) = floors_of_results(operator, tensors, attributes, bare=bare)
    assert result is not None
    return result


def floors_of_results(
    operator: Operator,
    tensors: Sequence[Array | None],
    attributes: Mapping[str, Any],
    *,
    in_float32: bool = False,
    bare: bool = False,
) -> list[Floored | None]:
    """The results of a catalogue operator that computes in float32, but not on whole numbers.

    With `bare` they have no floor, which is quicker.
    """
    if attributes.get("dtype") is not None:
        attributes = {**attributes, "dtype": dtype_of(attributes["dtype"]).numpy}
    wrap: Callable[[Array], Any] = np.asarray if bare else Floored
    convert = as_float32 if in_float32 else widen
    inputs = [
        wrap(convert(x)) if x is not None and BY_NUMPY[x.dtype].is_float else x for x in tensors
    ]
    returned = reference_of(operator)(*inputs, **attributes)
    results = returned if isinstance(returned, tuple) else (returned,)
    values = (x.values if isinstance(x, Stored) else x for x in results)
    return [x if x is None or isinstance(x, Floored) else Floored(x) for x in values]


def rounded_bits(truth: Array, dtype: DType) -> Array:
    """Through float32, as any kernel may round."""
    single = truth.astype(np.float32, copy=False)
    if dtype is FLOAT16 and single.size > 256:
        return _float16_bits(single)
    return single.astype(dtype.numpy, copy=False).view(dtype.bits)


def _float16_bits(single: Array) -> Array:
    """NumPy's own cast is not vectorised, and is ten times slower still where it underflows."""
    size = np.minimum(np.abs(single), np.float32(2**16))
    exponent = np.maximum(size, np.float32(FLOAT16.smallest_normal)).view(np.uint32)
    exponent &= 0x7F80_0000
    exponent += 13 << 23  # now a power of two whose last place is float16's
    size += exponent.view(np.float32)
    bits = size.view(np.uint32)
    bits += (exponent >> 13) - (126 << 10)  # the low half now has the significand and the exponent
    bits |= single.view(np.uint32) >> 16 & 0x8000
    narrow = bits.astype(np.uint16)
    narrow[np.isnan(single)] = 0x7E00
    return narrow


def inexact(got: Array, truth: Array) -> Array:
    """Marks the elements that are not, bit for bit, the rounded truth."""
    dtype = BY_NUMPY[got.dtype]
    return np.asarray(got.view(dtype.bits) != rounded_bits(truth, dtype))


def scores_of(got: Array, truth: Floored) -> Array:
    """How far the truth is from the reals that round to `got`, over the floor.

    Below 1 an element is right. NaN and all else leave it in doubt.
    """
    values = widen(got)
    spacing = ulp(np.minimum(np.abs(values), np.abs(truth.value)), BY_NUMPY[got.dtype])
    excess = np.maximum(np.abs(values - truth.value) - spacing / 2, 0)
    return np.asarray(excess / (SHARE * truth.floor()))


def all_scores(got: Array, truth: Floored) -> tuple[Array, Array, int]:
    """Each error over its floor, the flat indices in doubt, and how many elements are inexact."""
    if got.dtype == FLOAT32.numpy and truth.has_floor:  # few are the rounded truth
        scores = np.subtract(got, truth.value, order="C")
        np.abs(scores, out=scores)
        scores /= truth.floor()
        if scores.max() < SHARE:
            return scores, np.empty(0, np.intp), 0
        suspect = ~(scores < SHARE)
        scores[suspect] = 0
        suspect &= inexact(got, truth.value)
    else:
        scores, suspect = np.zeros(got.shape, np.float32), inexact(got, truth.value)
    if not (finite := np.isfinite(truth.value)).all():
        suspect |= ~finite  # they may be unjudged
    at = np.flatnonzero(suspect)
    exact = scores_of(picked(got, at), truth.moved(lambda array: picked(array, at)))
    scores.reshape(-1)[at] = np.fmin(exact, LARGEST_SCORE)
    return scores, at[~(exact < 1)], at.size


def may_be_biased(inexact_count: int, result: Array, rules: Arithmetic) -> bool:
    return rules.statistics and result.itemsize < 4 and inexact_count > MOST_INEXACT * result.size


def is_suspicious(got: Array, sample: Expected) -> bool:
    """Whether a sample comes near enough to failing the statistics gate that the whole may."""
    if sample.variance is None:
        return False
    halved = replace(sample, variance=sample.variance / 2)
    return judge_statistics(got, halved) is not None
