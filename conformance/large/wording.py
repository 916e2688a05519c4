"""Words the failure of a result that someone has already computed."""

from dataclasses import replace
from math import isfinite

import numpy as np

from opconform.conformance.diagnosis.causes import fitting_cause
from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.location import location
from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import result_names
from opconform.conformance.large.blocks import blocks
from opconform.conformance.large.given import Given, Judgement, judge_given
from opconform.conformance.large.long_reductions import terms_if_long
from opconform.conformance.large.parts import part_of
from opconform.conformance.messages import describe_attributes, describe_error
from opconform.conformance.triage import kind_of, widenings
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.precision import Precision

EVIDENCE_BYTES = 2**24  # explanations are tested on a small block, since each evaluates it again
LONGEST_EXPLAINED_SUM = 2**21  # about a block, since explanations need all its terms at once
LARGEST_EXPLAINED_INPUT = 2**23  # likewise, for a gradient that sums over every row


def describe_given(given: Given, rules: Arithmetic, judgement: Judgement, failure: Failure) -> str:
    operator, dtype = given.operator, rules.storage
    block = judgement.worst_block.get(failure.output)
    excused = block and _excuse(given, block, rules, failure)
    headline = failure.summary
    if failure.worst and len(given.results) > 1:
        headline = (
            f"In the {result_names(operator, len(given.results))[failure.output]}: {headline}"
        )
    named = zip(operator.tensors, given.inputs, strict=True)
    tensors = [_describe_tensor(name, x, dtype) for name, x in named]
    lines = [
        f"{operator.name} {dtype}: {kind_of({}, failure, excused or None)}. {headline}",
        ", ".join((*tensors, *describe_attributes(given.attributes))),
    ]
    if failure.worst:
        lines.append(f"at {list(failure.worst.index)}: {describe_error(failure.worst, dtype)}")
    if failure.wrong is not None and (place := location(failure.wrong)):
        lines.append(f"where: {place}")
    if block and (cause := _cause(given, block, rules, failure)):
        lines.append(f"cause: {cause.text}")
    if excused:
        lines.append(f"This result is right under {excused.beyond(rules.precision)}.")
    return "\n  ".join(lines)


def _describe_tensor(name: str, x: Array | None, usual: DType) -> str:
    if x is None:
        return f"{name}=None"
    return f"{name} {x.shape}" if x.dtype == usual.numpy else f"{name} {x.shape} {x.dtype}"


def _excuse(given: Given, block: Given, rules: Arithmetic, failure: Failure) -> Precision | None:
    def passes(call: Given, precision: Precision) -> bool:
        failures = judge_given(call, replace(rules, precision=precision)).measure.failures
        return all(other.output != failure.output for other in failures)

    # Most declarations are ruled out by the worst block alone, if it has every result.
    is_complete = [x is None for x in block.results] == [x is None for x in given.results]
    calls = (block, given) if is_complete else (given,)
    wider = widenings(rules.precision, rules.storage)
    passing = (p for p in wider if all(passes(call, p) for call in calls))
    worst = failure.worst
    if worst is None or (isfinite(worst.got) and isfinite(worst.expected)):
        return next(passing, None)
    # A misplaced NaN or infinity is no imprecision, even where a declaration stops judging it.
    element = failure.output, worst.index
    return next((p for p in passing if _judges(given, replace(rules, precision=p), *element)), None)


def _judges(given: Given, rules: Arithmetic, output: int, index: Shape) -> bool:
    for part in given.parts(rules):
        right = part.truth.results[output]
        if output not in part.outputs or not isinstance(right, Expected) or right.radius is None:
            continue
        spans = list(zip(index, part.outputs[output][0], strict=True))
        if all(span.start <= at < span.stop for at, span in spans):
            return isfinite(right.radius[tuple(at - span.start for at, span in spans)])
    return True


def _cause(given: Given, block: Given, rules: Arithmetic, failure: Failure) -> Cause | None:
    output, result = failure.output, block.results[failure.output]
    assert result is not None
    if terms_if_long(block.operator, block.inputs, block.attributes) > LONGEST_EXPLAINED_SUM:
        return None
    for part in blocks(block.operator, block.inputs, block.attributes, rules, EVIDENCE_BYTES):
        if output not in part.outputs:
            continue
        if part.is_total and any(
            x is not None and x.size > LARGEST_EXPLAINED_INPUT for x in part.inputs
        ):
            return None
        expected = part.truth.results[output]
        assert isinstance(expected, Expected)
        got = np.array(part_of(result, part.outputs[output][0]), order="C")
        found = judge_bounds(got, expected, rules).failures
        if found or failure.wrong is None:
            wrong = found[0].wrong if found else None
            return fitting_cause(
                Evidence(
                    given.operator,
                    part.inputs,
                    part.attributes,
                    rules,
                    output,
                    got,
                    wrong,
                    given.inputs,
                )
            )
    return None
