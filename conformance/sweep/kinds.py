"""Sorts wrong elements into the kinds of finding that a run would give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.large.extremes import is_beyond_moderate
from opconform.conformance.large.parts import inputs_at
from opconform.conformance.large.pointwise import Batch, Pointwise
from opconform.conformance.triage import widenings
from opconform.reports.results import Kind
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.precision import Precision
from opconform.spec.rounding import nearest, widen


def by_kind(
    judge: Pointwise, operands: Sequence[Array], got: Array, batch: Batch, at: Array
) -> Iterator[tuple[Kind, Precision | None, Array]]:
    """Each kind that occurs, the declarations that would excuse it, and its flat indices.

    `at` has wrong elements of the batch.
    """
    rules = judge.rules
    for wider in widenings(rules.precision, rules.storage):
        again = judge.batch(operands, got, at, replace(rules, precision=wider))
        still = np.union1d(again.wrong, _misplaced_and_unjudged(again))
        if still.size < at.size:
            yield "imprecise", wider, np.setdiff1d(at, still, assume_unique=True)
        if not (at := still).size:
            return
    with np.errstate(all="ignore"):
        is_edge = _is_special(batch)[np.searchsorted(batch.at, at)]
        for x in inputs_at(operands, got.shape, at):
            is_edge |= _is_extreme(x)
    if not is_edge.all():
        yield "wrong", None, at[~is_edge]
    if is_edge.any():
        yield "edge", None, at[is_edge]


def _misplaced_and_unjudged(batch: Batch) -> Array:
    """A misplaced NaN or infinity is no imprecision, even where a declaration stops judging it."""
    if (radius := batch.expected.radius) is None:
        return batch.at[:0]
    with np.errstate(all="ignore"):
        is_finite = np.isfinite(widen(batch.got)) & np.isfinite(batch.expected.value)
    return np.asarray(batch.at[~is_finite & ~np.isfinite(radius)])


def _is_special(batch: Batch) -> Array:
    """Where only NaN, infinity or the sign of zero is at stake."""
    dtype, truth = batch.expected.dtype, batch.expected.value
    if not dtype.is_float:
        return np.zeros(truth.shape, bool)
    return np.asarray(~np.isfinite(nearest(truth, dtype)) | (widen(batch.got) == truth))


def _is_extreme(stored: Array) -> Array:
    if not (dtype := BY_NUMPY[stored.dtype]).is_float:
        return np.zeros(stored.shape, bool)
    x = widen(stored)
    is_tiny = (np.abs(x) < dtype.smallest_normal) & (stored.view(dtype.bits) != 0)  # -0 too
    return np.asarray(~np.isfinite(x) | is_tiny | is_beyond_moderate(x))
