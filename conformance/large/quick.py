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
    can_screen,
    is_suspicious,
    may_be_biased,
)
from opconform.conformance.large.tiled import Tiled
from opconform.reference.arithmetic import Arithmetic
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.errors import UsageError
from opconform.spec.operator import Accuracy, Operator


def passes_quickly(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    result: Array,
    rules: Arithmetic,
    threads: int = 1,
) -> Measure | None:
    """What judging an operator's only result would show, if that is a pass which tells something.

    None if the result may be wrong or misshapen, is small, or is of a kind that has no quick way.
    """
    present = [x for x in inputs if x is not None]
    is_large = max(x.size for x in (*present, result)) > LARGEST_UNSCREENED
    is_fit = can_screen(operator, rules) and operator.accuracy is not Accuracy.RANDOM
    if not (is_large and is_fit and result.size and present):
        return None
    try:
        if is_pointwise(operator, attributes):
            return _pointwise(operator, present, attributes, result, rules, threads)
        if may_have_ties(operator) or BY_NUMPY[result.dtype] not in SCREENED:
            return None
        with np.errstate(all="ignore"):
            return Tiled(operator, inputs, attributes, result, rules).measure(threads)
    except (ValueError, IndexError, TypeError, KeyError, ArithmeticError, UsageError):
        return None  # float32 overflowed, or the arguments do not fit and the full judge says how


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
