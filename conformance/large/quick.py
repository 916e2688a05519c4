"""Passes a large result at little more than the cost of its truth, or leaves it to the full judge.

It never fails a result. Most elements are the rounded truth, or within a floor that is never above
their radius. Only the others get their radius, and the statistics gate gets the worst rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.gates.bound import Measure
from opconform.conformance.gates.statistics import MOST_SAMPLES
from opconform.conformance.large.axes import Attributes, is_pointwise
from opconform.conformance.large.pointwise import Pointwise
from opconform.conformance.large.screening import (
    LARGEST_UNSCREENED,
    SCREENED,
    as_float32,
    can_screen,
    is_suspicious,
    may_be_biased,
)
from opconform.conformance.large.tiling import measure_in_tiles
from opconform.reference import narrow_range
from opconform.reference.arithmetic import Arithmetic
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.errors import UsageError
from opconform.spec.operator import Accuracy, Operator


def passes_quickly(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    results: Sequence[Array | None],
    rules: Arithmetic,
    threads: int = 1,
) -> Measure | None:
    """What judging one result, or gradients, would show, if it is a pass that tells something.

    None if a result may be wrong or misshapen, is small, or is of a kind that has no quick way.
    """
    result, *others = results or (None,)
    if result is None or (others and not operator.forward):
        return None
    present = [x for x in inputs if x is not None]
    is_large = max(x.size for x in (*present, result)) > LARGEST_UNSCREENED
    is_fit = can_screen(operator, rules) and operator.accuracy is not Accuracy.RANDOM
    if not (is_large and is_fit and result.size and present):
        return None
    try:
        if is_pointwise(operator, attributes) and not others:
            return _pointwise(operator, present, attributes, result, rules, threads)
        if may_have_ties(operator) or BY_NUMPY[result.dtype] not in SCREENED:
            return None
        with np.errstate(all="ignore"):
            if not narrow_range.applies(rules):  # which would widen the bound for a small dy
                inputs, attributes = _by_rows(operator, inputs, attributes)
            return measure_in_tiles(operator, inputs, attributes, results, rules, threads)
    except (ValueError, IndexError, TypeError, KeyError, ArithmeticError, UsageError):
        return None  # float32 overflowed, or the arguments do not fit and the full judge says how


def _by_rows(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes
) -> tuple[Sequence[Array | None], Attributes]:
    """The gradient of a reduced cross entropy as that of each row's loss, so that it can be cut.

    The division is done as a kernel may do it, and its allowance is given up.
    """
    if operator.name != "cross_entropy_grad" or attributes["reduction"] == "none":
        return inputs, attributes
    dy, logits, labels = inputs
    assert dy is not None
    assert labels is not None
    share = as_float32(dy)
    if attributes["reduction"] == "mean":
        share = share / np.float32(np.count_nonzero(labels != attributes["ignore_index"]))
    if dy.ndim or not np.isfinite(share):
        return inputs, attributes
    return [np.full(labels.shape, share), logits, labels], {**attributes, "reduction": "none"}


def may_have_ties(operator: Operator) -> bool:
    """The gradients of a selection must fit together, which floors know nothing of."""
    return operator.forward is not None and operator.forward.accuracy is Accuracy.SELECTED


def _pointwise(
    operator: Operator,
    inputs: list[Array],
    attributes: Attributes,
    got: Array,
    rules: Arithmetic,
    threads: int,
) -> Measure | None:
    judge = Pointwise(operator, attributes, rules)
    dtype = judge.expected([x.flat[:1] for x in inputs]).dtype
    if got.dtype != dtype.numpy or got.shape != np.broadcast_shapes(*(x.shape for x in inputs)):
        return None
    if operator.forward and any(x.shape != got.shape for x in inputs):
        return None
    sample = judge.batch(inputs, got, np.arange(0, got.size, got.size // MOST_SAMPLES | 1), rules)
    total = replace(sample.measure, judged=got.size, unjudged=0)
    if total.failures or not total.telling or is_suspicious(sample.got, sample.expected):
        return None
    judge.worst_ulp = total.worst_ulp
    for batch in judge.batches(inputs, got, sample, threads):
        if batch.measure.failures:
            return None
        total.add(replace(batch.measure, judged=-batch.measure.unjudged))
    return None if may_be_biased(judge.inexact, got, rules) else total
