"""Shrinks the values of a failing case, so that it can be followed by hand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opconform.backends.runner import Invocation
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.placing import place
from opconform.conformance.diagnosis.probing import Prober
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial, try_case
from opconform.spec.domain import Tensor
from opconform.spec.dtypes import Array
from opconform.spec.layouts import Placed
from opconform.spec.rounding import nearest, widen

LARGEST = 2**15
MOST_ATTEMPTS = 60
WHOLE_VECTORS = 64
ONE_BY_ONE = 8  # in tensors this small, each element is tried alone


def simplified(prober: Prober) -> tuple[Trial, Failure]:
    """The smallest case, with plainer values wherever it still fails in the same way."""
    fault, examiner = prober.fault, prober.examiner
    trial, failure = fault.trial, fault.failure
    if (
        failure.wrong is None
        or failure.gate != "bound"
        or len(trial.case.calls) > 1
        or fault.plan.call.cost > LARGEST
    ):
        return trial, failure
    attempts = 0
    for position, tensor in enumerate(fault.plan.call.tensors):
        if not (tensor.present and tensor.dtype.is_float and tensor.size):
            continue
        for simplify in _simplifications(tensor):
            call = trial.case.calls[0]
            placed = call.tensors[position]
            assert placed is not None
            if attempts >= MOST_ATTEMPTS or not (simpler := _changed(placed, tensor, *simplify)):
                continue
            attempts += 1
            tensors = (*call.tensors[:position], simpler, *call.tensors[position + 1 :])
            case = replace(trial.case, calls=(replace(call, tensors=tensors),), sampled=False)
            attempt = try_case(examiner.executor, examiner.kernel, case, trial.precision)
            if attempt.outcomes[-1].spoiled:
                return trial, failure
            found = prober.recurs(fault.plan.description, attempt)
            if found is not None and (found.gate, found.special) == ("bound", failure.special):
                trial, failure = attempt, found
    return trial, failure


def one_element(prober: Prober) -> tuple[Trial, Failure] | None:
    """A smaller case made of the worst element's inputs alone, if that fails too.

    Then the size of an elementwise case only gave a rare value its chance.
    """
    fault, examiner = prober.fault, prober.examiner
    (call, *others), worst = fault.trial.case.calls, fault.failure.worst
    inputs = [placed.array for placed in call.tensors if placed]
    if others or worst is None or not fault.trial.case.operator.is_elementwise:
        return None
    if len({x.shape for x in inputs}) > 1:
        return None
    options = {name: fault.plan.description.get(name) for name in call.attributes}
    for length in (n for n in (1, WHOLE_VECTORS) if n < inputs[0].size):
        plan = examiner.space.described({**options, "rank": 1, "columns": length})
        if plan is None or {x.shape for x in plan.call.present} != {(length,)}:
            continue
        tensors = tuple(place(np.full(length, x[worst.index]), "contiguous") for x in inputs)
        case = realise(examiner.space, plan)
        case = replace(case, calls=(Invocation(tensors, call.attributes),), sampled=False)
        attempt = try_case(examiner.executor, examiner.kernel, case, fault.trial.precision)
        if found := prober.recurs(fault.plan.description, attempt):
            return attempt, found
    return None


def _simplifications(tensor: Tensor) -> Iterator[tuple[int, slice]]:
    """How many significant bits to keep, and of which elements; with none they become ±1."""
    count = tensor.size
    for bits in (0, 2, 4):
        yield bits, slice(None)
        if 1 < count <= ONE_BY_ONE:
            yield from ((bits, slice(at, at + 1)) for at in range(count))
        elif count > 1:
            yield from ((bits, slice(*ends)) for ends in ((count - 1,), (1, None), (count // 2,)))


def _changed(placed: Placed, tensor: Tensor, bits: int, part: slice) -> Placed | None:
    """None if nothing changes, or the values would leave the tensor's range."""
    with np.errstate(all="ignore"):
        before = widen(np.array(placed.array, order="C")).reshape(-1)
        after = before.copy()
        after[part] = nearest(_plainer(before[part], bits), tensor.dtype)
        moved = (after != before) & np.isfinite(before)
    inside = (tensor.values.low <= after) & (after <= tensor.values.high) & np.isfinite(after)
    if not moved.any() or not inside[moved].all():
        return None
    simpler = Placed(placed.placement, placed.buffer.copy())
    where = moved.reshape(tensor.shape)
    simpler.array[where] = after[moved].astype(tensor.dtype.numpy)
    return simpler


def _plainer(values: Array, bits: int) -> Array:
    if not bits:
        return np.asarray(np.sign(values))
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits))
