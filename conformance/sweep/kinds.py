"""Sorts wrong elements into the kinds of finding that a run would give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.large.pointwise import Batch, Pointwise
from opconform.conformance.large.screening import picked
from opconform.conformance.sweep.inputs import is_beyond_moderate
from opconform.conformance.triage import widenings
from opconform.reports.results import Kind
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.precision import Precision
from opconform.spec.rounding import nearest, widen


def by_kind(
    judge: Pointwise, operands: Sequence[Array], got: Array, batch: Batch
) -> Iterator[tuple[Kind, Precision | None, Array]]:
    """Each kind that occurs, the declarations that would excuse it, and its flat indices."""
    rules, at = judge.rules, batch.wrong
    for wider in widenings(rules.precision, rules.storage):
        still = judge.batch(operands, got, at, replace(rules, precision=wider)).wrong
        if still.size < at.size:
            yield "imprecise", wider, np.setdiff1d(at, still, assume_unique=True)
        if not (at := still).size:
            return
    with np.errstate(all="ignore"):
        is_edge = _is_special(batch)[np.searchsorted(batch.at, at)]
        for x in operands:
            is_edge |= _is_extreme(picked(np.broadcast_to(x, got.shape), at))
    if not is_edge.all():
        yield "wrong", None, at[~is_edge]
    if is_edge.any():
        yield "edge", None, at[is_edge]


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
