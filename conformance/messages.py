"""Words a failure for the person who has to fix it."""

import json
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opconform.backends.far import far_strides
from opconform.backends.runner import Invocation
from opconform.conformance.cases.case import Case
from opconform.conformance.gates.failure import Element, Failure
from opconform.conformance.judge import Trial, arithmetic, inputs_of, result_names
from opconform.reference.evaluate import Expected, evaluate
from opconform.spec.dtypes import BY_NUMPY, Array, DType
from opconform.spec.layouts import Placed
from opconform.spec.precision import Precision

MOST_VALUES_SHOWN = 9
LARGEST_TRACED = 2**19  # elements; tracing an input evaluates the reference many times


def describe_failure(
    kind: str,
    trial: Trial,
    failure: Failure,
    passes_with: Precision | None,
    diagnosis: Sequence[str] = (),
) -> str:
    case, call = trial.case, trial.case.calls[failure.call]
    headline, *details = failure.summary.splitlines()
    results = trial.outcomes[min(failure.call, len(trial.outcomes) - 1)].results or ()
    if failure.symptom == "values" and len(results) > 1:
        headline = f"In the {result_names(case.operator, len(results))[failure.output]}: {headline}"
    lines = [f"{case.operator.name} {case.dtype}: {kind}. {headline}", describe_call(case, call)]
    if failure.call > 0 and "seed" not in call.attributes:
        before = describe_call(case, case.calls[failure.call - 1])
        lines.append(f"after a call{' on the same buffers' * call.reuse} with {before}")
    if failure.worst:
        lines.append(_describe_element(trial, failure, failure.worst))
    lines += diagnosis
    if passes_with:
        lines.append(f"This case is right under {passes_with.beyond(trial.precision)}.")
    elif failure.special and not trial.under(_finite_only(trial)).failures:
        lines.append("This case is right under finite_only=True.")
    return "\n  ".join([*lines, *details])


def _finite_only(trial: Trial) -> Precision:
    return trial.precision.overridden(finite_only=True)


def describe_call(case: Case, call: Invocation) -> str:
    tensors = [
        f"{name}=None"
        if placed is None
        else f"{name} {_describe_tensor(case, placed, at == call.far)}"
        for at, (name, placed) in enumerate(zip(case.operator.tensors, call.tensors, strict=True))
    ]
    for at, owner in call.shared().items():
        tensors[at] += f" in the memory of {case.operator.tensors[owner]}"
    return ", ".join((*tensors, *describe_attributes(call.attributes)))


def describe_attributes(attributes: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}={json.dumps(value) if isinstance(value, str) and name != 'dtype' else value}"
        for name, value in attributes.items()
    ]


def _describe_tensor(case: Case, placed: Placed, is_far: bool) -> str:
    placement = placed.placement
    dtype = "" if placement.dtype is case.dtype else f" {placement.dtype}"
    if is_far:
        return f"{placement.shape}{dtype} with strides {far_strides(placement.shape)}"
    dense = placement.layout in ("contiguous", "misaligned")
    strides = "" if dense else f" with strides {placement.strides}"
    return f"{placement.shape}{dtype} {placement.layout}{strides}"


def _number(value: Any, dtype: DType) -> str:
    digits = 17 if dtype.size == 8 else 9
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _describe_element(trial: Trial, failure: Failure, worst: Element) -> str:
    call, dtype = trial.case.calls[failure.call], trial.case.dtype
    inputs = []
    for position, name in enumerate(trial.case.operator.tensors):
        placed = call.tensors[position]
        if placed and (box := _influence(trial, failure, position)) is not None:
            values = np.ravel(placed.array[tuple(box)])
            shown = [_number(value.item(), dtype) for value in values[:MOST_VALUES_SHOWN]]
            if values.size == 1:
                inputs.append(f"{name} = {shown[0]}")
            else:
                where = ", ".join(
                    str(s.start) if s.stop == s.start + 1 else f"{s.start}:{s.stop}" for s in box
                )
                more = ", ..." * (values.size > MOST_VALUES_SHOWN)
                inputs.append(f"{name}[{where}] = [{', '.join(shown)}{more}]")
    place = f"at {list(worst.index)}: {', '.join(inputs)}{': ' * bool(inputs)}"
    return place + describe_error(worst, dtype)


def describe_error(worst: Element, dtype: DType) -> str:
    text = f"got {_number(worst.got, dtype)}, expected {_number(worst.expected, dtype)}"
    if worst.radius > abs(worst.expected):  # cancellation has left no digit to count from
        return f"{text} (an error of {worst.radius:.3g} allowed)"
    if isinstance(worst.got, float) and 0 < worst.ulps < np.inf:
        return f"{text} ({worst.ulps:.3g} ULP off, {worst.allowed:.3g} allowed)"
    exactly = worst.allowed <= 0.5 or not np.isfinite(worst.expected)
    return f"{text} ({'nothing else' if exactly else f'{worst.allowed:.3g} ULP'} allowed)"


def _influence(trial: Trial, failure: Failure, position: int) -> list[slice] | None:
    """The box of one input on which the worst element depends, if any.

    It is found by doubting parts of the input and seeing whether the element becomes unjudged.
    """
    assert failure.worst is not None
    case, index = trial.case, failure.worst.index
    call = case.calls[failure.call]
    inputs, rules = inputs_of(call), arithmetic(case, trial.precision)
    tensor = inputs[position]
    assert tensor is not None
    if not tensor.size or sum(x.size for x in inputs if x is not None) > LARGEST_TRACED:
        return None
    if not BY_NUMPY[tensor.dtype].is_float:
        return _broadcast_position(tensor, failure)

    def matters(axis: int | None, part: slice) -> bool:
        mask = np.zeros(tensor.shape, bool)
        mask[... if axis is None else (*[slice(None)] * axis, part)] = True
        truth = evaluate(case.operator, inputs, call.attributes, rules, {position: mask})
        result = truth.results[failure.output]
        assert isinstance(result, Expected)
        return result.radius is not None and not result.radius[index] < np.inf

    if not matters(None, slice(None)):
        return None
    return [_extent(size, partial(matters, axis)) for axis, size in enumerate(tensor.shape)]


def _extent(size: int, matters: Callable[[slice], bool]) -> slice:
    """From the first index that matters to the last."""
    first = bisect_left(range(size - 1), True, key=lambda n: matters(slice(n + 1)))
    more = bisect_left(range(first + 1, size), True, key=lambda n: not matters(slice(n, None)))
    return slice(first, first + more + 1)


def _broadcast_position(tensor: Array, failure: Failure) -> list[slice]:
    """For an input without a radius: its element under the worst one, or else all of it."""
    assert failure.worst is not None
    shape = () if failure.wrong is None else failure.wrong.shape
    extra = len(shape) - tensor.ndim
    if extra < 0 or any(n not in (1, m) for n, m in zip(tensor.shape, shape[extra:], strict=True)):
        return [slice(0, size) for size in tensor.shape]
    at = (i % size for i, size in zip(failure.worst.index[extra:], tensor.shape, strict=True))
    return [slice(i, i + 1) for i in at]
