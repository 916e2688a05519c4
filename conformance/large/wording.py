"""Words the failure of a result that someone has already computed."""

from dataclasses import replace

import numpy as np

from opconform.conformance.diagnosis.causes import fitting_cause
from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.location import location
from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import result_names
from opconform.conformance.large.axes import part_of
from opconform.conformance.large.given import Given, Judgement, judge_given
from opconform.conformance.messages import describe_attributes, describe_error
from opconform.conformance.triage import kind_of, widenings
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected
from opconform.spec.precision import Precision

EVIDENCE_BYTES = 2**24  # explanations are tested on a small block, since each evaluates it again


def describe_given(given: Given, rules: Arithmetic, judgement: Judgement, failure: Failure) -> str:
    operator, dtype = given.operator, rules.storage
    block = judgement.worst_block.get(failure.output)
    excused = block and _excuse(given, block, rules, failure)
    headline = failure.summary
    if failure.worst and len(given.results) > 1:
        headline = (
            f"In the {result_names(operator, len(given.results))[failure.output]}: {headline}"
        )
    tensors = [
        f"{name}=None"
        if x is None
        else f"{name} {x.shape}{f' {x.dtype}' * (x.dtype != dtype.numpy)}"
        for name, x in zip(operator.tensors, given.inputs, strict=True)
    ]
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


def _excuse(given: Given, block: Given, rules: Arithmetic, failure: Failure) -> Precision | None:
    def passes(call: Given, precision: Precision) -> bool:
        failures = judge_given(call, replace(rules, precision=precision)).measure.failures
        return all(other.output != failure.output for other in failures)

    # Most declarations are ruled out by the worst block alone, if it has every result.
    is_complete = [x is None for x in block.results] == [x is None for x in given.results]
    calls = (block, given) if is_complete else (given,)
    wider = widenings(rules.precision, rules.storage)
    return next((p for p in wider if all(passes(call, p) for call in calls)), None)


def _cause(given: Given, block: Given, rules: Arithmetic, failure: Failure) -> Cause | None:
    output, result = failure.output, block.results[failure.output]
    assert result is not None
    for part in block.parts(rules, EVIDENCE_BYTES):
        if output not in part.outputs:
            continue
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
