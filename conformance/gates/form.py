"""Gate 1: the results have the right count, shape and dtype, and were written."""

import numpy as np

from opconform.backends.runner import Outcome
from opconform.conformance.gates.failure import Failure
from opconform.reference.evaluate import Result, Truth
from opconform.reference.laws import Law
from opconform.spec.dtypes import BY_NUMPY, Array, Shape
from opconform.spec.layouts import poison


def shape_of(result: Result) -> Shape:
    assert result is not None
    return result.shape if isinstance(result, Law) else result.value.shape


def misshapen(outcome: Outcome, truth: Truth, names: tuple[str, ...]) -> Failure | None:
    assert outcome.results is not None
    if outcome.is_tuple != truth.is_tuple or len(outcome.results) != len(truth.results):
        got = f"a tuple of {len(outcome.results)}" if outcome.is_tuple else "no tuple"
        expected = f"a tuple of {len(truth.results)}" if truth.is_tuple else "one tensor"
        return Failure("form", f"The kernel returned {got}; it should return {expected}.")
    for output, (name, result, right) in enumerate(
        zip(names, outcome.results, truth.results, strict=True)
    ):
        if problem := _problem_with(result, right):
            return Failure("form", f"The {name} {problem}.", output=output)
    return None


def _problem_with(result: Array | None, right: Result) -> str | None:
    if right is None:
        return None if result is None else "should be None"
    if result is None:
        return "is None"
    if result.shape != shape_of(right):
        return f"has shape {result.shape}; it should have {shape_of(right)}"
    if result.dtype != right.dtype.numpy:
        return f"has dtype {result.dtype}; it should have {right.dtype}"
    return None


def unwritten(result: Array, wrong: Array | None) -> Failure | None:
    """Elements of `out` that still hold poison.

    Narrow floats and integers have no pattern to spare, so there only wrong elements count.
    """
    dtype = BY_NUMPY[result.dtype]
    untouched = result.view(dtype.bits) == poison(dtype, output=True)
    if dtype.is_float and dtype.size > 1 and not untouched.any():
        # Arithmetic on the poison, a signalling NaN, makes it quiet and keeps its payload.
        quieted = poison(dtype, output=True) | (1 << (dtype.digits - 2))
        if wrong is not None and (stale := wrong & (result.view(dtype.bits) == quieted)).any():
            count = np.count_nonzero(stale)
            summary = f"{count} of {result.size} elements depend on what out held before the call."
            return Failure("memory", summary, wrong=np.asarray(stale))
    if not dtype.is_float or dtype.size == 1:
        if wrong is None or not untouched[wrong].all() or dtype.kind == "bool":
            return None
        untouched = wrong
    if not untouched.any():
        return None
    first = [*map(int, np.unravel_index(np.argmax(untouched), result.shape))]
    count = np.count_nonzero(untouched)
    summary = f"{count} of {result.size} elements of out never got a value, the first at {first}."
    return Failure("memory", summary, wrong=np.asarray(untouched))
