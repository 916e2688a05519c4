"""Drops from a large elementwise call each element that repeats the one a period before it.

Such an element has the same inputs and the same results, bit for bit, and so the same verdict.
"""

import numpy as np

from opconform.backends.runner import Invocation, Outcome
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.placing import place
from opconform.conformance.cases.values import ELEMENTWISE_PERIOD, PERIOD
from opconform.spec.dtypes import BY_NUMPY, Array


def is_foldable(case: Case) -> bool:
    if not case.operator.is_elementwise or len(case.calls) > 1:
        return False
    placements = [placed.placement for placed in case.calls[0].tensors if placed]
    return placements[0].size > PERIOD and len({each.shape for each in placements}) == 1


def folded(call: Invocation, outcome: Outcome) -> tuple[Invocation, Outcome] | None:
    """The call and its outcome as vectors without the repeats. None if that saves too little."""
    inputs = [placed.array for placed in call.tensors if placed]
    results = [result for result in outcome.results or () if result is not None]
    if outcome.crash or outcome.memory or {x.shape for x in results} != {inputs[0].shape}:
        return None
    is_new = np.zeros(inputs[0].size, bool)
    is_new[:ELEMENTWISE_PERIOD] = True
    vectors = {id(x): x.ravel() for x in (*inputs, *results)}
    for vector in vectors.values():
        bits = vector.view(BY_NUMPY[vector.dtype].bits)
        is_new[ELEMENTWISE_PERIOD:] |= bits[ELEMENTWISE_PERIOD:] != bits[:-ELEMENTWISE_PERIOD]
    if 2 * (kept := np.flatnonzero(is_new)).size > is_new.size:
        return None

    def fold(x: Array) -> Array:
        return vectors[id(x)][kept]

    present = iter(inputs)
    tensors = tuple(x and place(fold(next(present)), "contiguous") for x in call.tensors)
    shortened = tuple(None if x is None else fold(x) for x in outcome.results or ())
    return Invocation(tensors, call.attributes), Outcome(shortened, outcome.is_tuple)
