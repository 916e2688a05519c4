"""Runs one kernel on parts of a sweep, and judges what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from opconform.backends.runner import Outcome
from opconform.conformance.cell import Finished
from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.gates.failure import Element
from opconform.conformance.gates.form import misshapen, unwritten
from opconform.conformance.judge import Trial
from opconform.conformance.large.parts import expected_part, inputs_at
from opconform.conformance.large.pointwise import Batch, Pointwise
from opconform.conformance.messages import describe_attributes, describe_error
from opconform.conformance.settings import Settings
from opconform.conformance.sweep.inputs import admitted
from opconform.conformance.sweep.kinds import by_kind
from opconform.conformance.sweep.reducing import Subject, finding_of, halved, of_one_input, showing
from opconform.conformance.tally import LARGEST_ULP, MOST_REFUSAL_REASONS
from opconform.conformance.triage import kind_of
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Truth
from opconform.reports.results import Cell, Finding, Kind
from opconform.reports.text import printable
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.precision import Precision
from opconform.spec.rounding import ulp, widen

SAMPLED = 256  # elements of each part, which tell whether it has unjudged ones
_NONE = np.empty(0, np.intp)


@dataclass
class _Part:
    """The inputs of a part, what the kernel did with them, and where that is reported."""

    operands: Sequence[Array]  # they broadcast together
    outcomes: list[Outcome]
    finished: Finished


class Sweeper:
    """Adds what each part shows to a cell. A finding is reduced to a small case only once."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject, self._settings, self.hangs = subject, settings, 0
        space, call = subject.space, subject.plan(1).call
        rules = Arithmetic(space.dtype, subject.declaration.precision, space.operator.accuracy)
        self._tensors = call.tensors
        self._judge = Pointwise(space.operator, call.attributes, rules, finely=True)
        ones = [np.ones(1, tensor.dtype.numpy) for tensor in call.tensors]
        self._dtype = subject.result_dtype = self._judge.expected(ones).dtype
        self._found: dict[object, Finding] = {}
        self._worst = 0.0

    def sweep(self, values: Sequence[Array], finished: Finished) -> None:
        """`values` has those of each tensor, and every combination of them is an input."""
        cell, subject = finished.cell, self.subject
        kept = [admitted(x, t, subject.space) for x, t in zip(values, self._tensors, strict=True)]
        count = prod(x.size for x in kept)
        cell.unjudged += prod(x.size for x in values) - count
        if not count:
            return
        operands = np.meshgrid(*kept, indexing="ij", sparse=True, copy=False)
        plan, calls = subject.calls(operands)
        outcomes = subject.run(calls)
        self.hangs += outcomes[-1].hung
        if (refusal := outcomes[-1].unsupported) is not None:
            reason = printable(refusal)[:300]
            if reason not in cell.refused and len(cell.refused) >= MOST_REFUSAL_REASONS:
                reason = "other reasons"
            cell.refused[reason] = cell.refused.get(reason, 0) + 1
            return
        right = Expected(self._dtype, np.broadcast_to(0.0, plan.call.result))
        form = Truth((right,), bool(subject.space.operator.forward))
        symptoms = {symptom for outcome in outcomes for symptom in _symptoms(outcome, form)}
        part = _Part(operands, outcomes, finished)
        for symptom in sorted(symptoms):
            self._report_symptom(part, symptom)
        if symptoms <= {"memory"}:
            results = [
                x.reshape(-1) for each in outcomes for x in each.results or () if x is not None
            ]
            got = (results[0] if len(results) == 1 else np.concatenate(results))[:count]
            self._judge_values(part, got.reshape([x.size for x in kept]))

    def _judge_values(self, part: _Part, got: Array) -> None:
        operands, cell, judge, unjudged = part.operands, part.finished.cell, self._judge, 0
        blank = _never_written(operands, got) if self.subject.declaration.out else _NONE
        if blank.size:
            self._report_symptom(part, "memory", inputs_at(operands, got.shape, blank[:1]))
        sample = judge.batch(operands, got, np.arange(0, got.size, got.size // SAMPLED | 1))
        is_telling = sample.measure.telling
        for batch in judge.batches(operands, got, sample):
            unjudged += batch.measure.unjudged
            is_telling |= batch.measure.telling or bool(batch.measure.failures)
            cell.worst_score = max(cell.worst_score, min(batch.measure.worst_score, LARGEST_ULP))
            if batch.measure.worst_ulp > self._worst:
                self._note_worst(operands, got, batch, cell)
            if batch.measure.failures and (wrong := np.setdiff1d(batch.wrong, blank)).size:
                for kind, wider, at in by_kind(judge, operands, got, batch, wrong):
                    if (kind, wider) not in self._found:
                        self._report_values(part, kind, wider, got, at)
                    _count(cell, self._found[kind, wider], at.size)
        cell.cases += is_telling
        cell.elements += got.size - unjudged
        cell.unjudged += unjudged

    def _note_worst(self, operands: Sequence[Array], got: Array, batch: Batch, cell: Cell) -> None:
        self._worst = batch.measure.worst_ulp
        if (worst := min(self._worst, LARGEST_ULP)) <= cell.worst_ulp:
            return
        at, element = _worst_of(batch, self._judge.rules)
        inputs = [
            f"{tensor.name} = {x.item():.10g}"
            for tensor, x in zip(self._tensors, inputs_at(operands, got.shape, at), strict=True)
        ]
        place = ", ".join((*inputs, *describe_attributes(self.subject.setting)))
        assert cell.sweep is not None
        cell.worst_ulp, cell.sweep.worst = worst, f"{place}: {describe_error(element, self._dtype)}"

    def _report_values(
        self, part: _Part, kind: Kind, wider: Precision | None, got: Array, wrong: Array
    ) -> None:
        (failure,) = self._judge.batch(part.operands, got, wrong).measure.failures
        assert failure.worst is not None
        worst = inputs_at(part.operands, got.shape, wrong[[*failure.worst.index]])
        trial = self._reduced(part, "values", worst)
        shown = showing(trial, "values") or trial.failures[0]
        self._found[kind, wider], case = finding_of(
            self.subject, trial, shown, kind, wider, self._settings
        )
        part.finished.cases |= case

    def _report_symptom(self, part: _Part, symptom: str, suspect: Sequence[Array] = ()) -> None:
        if symptom not in self._found:
            trial = self._reduced(part, symptom, suspect)
            failure = showing(trial, symptom)
            assert failure is not None
            self._found[symptom], case = finding_of(
                self.subject, trial, failure, kind_of({}, failure, None), None, self._settings
            )
            part.finished.cases |= case
        _count(part.finished.cell, self._found[symptom], 0)

    def _reduced(self, part: _Part, symptom: str, suspect: Sequence[Array]) -> Trial:
        """A trial of the suspect input, if that shows the symptom, or else of less of the part."""
        subject = self.subject
        if suspect and (trial := of_one_input(subject, suspect, symptom)):
            return trial
        return halved(subject, part.operands, subject.trial(part.operands, part.outcomes), symptom)


def _never_written(operands: Sequence[Array], got: Array) -> Array:
    """The flat indices at which `out` still has its poison, which the bounds take for any NaN.

    Poison is a signalling NaN. A sweep has those among its inputs, and a kernel may pass one on.
    """
    if (failure := unwritten(got, None)) is None:
        return _NONE
    assert failure.wrong is not None
    at = np.flatnonzero(failure.wrong)
    for x in operands:
        if (dtype := BY_NUMPY[x.dtype]).is_float:
            (values,) = inputs_at([x], got.shape, at)
            is_quiet = values.view(dtype.bits) & 1 << (dtype.digits - 2) != 0
            with np.errstate(invalid="ignore"):
                at = at[is_quiet | ~np.isnan(values)]
    return at


def _symptoms(outcome: Outcome, form: Truth) -> list[str]:
    symptoms = ["memory"] * bool(outcome.memory)
    if outcome.crash:
        return [*symptoms, "crash"]
    return symptoms + ["form"] * bool(outcome.malformed or misshapen(outcome, form, ("result",)))


def _count(cell: Cell, finding: Finding, inputs: int) -> None:
    listed = next((each for each in cell.findings if each.case == finding.case), None)
    if listed is None:
        cell.findings.append(listed := replace(finding))
    listed.inputs += inputs


def _worst_of(batch: Batch, rules: Arithmetic) -> tuple[Array, Element]:
    """The index of the element that set `worst_ulp`. Only the gate knows which ones count."""
    right, start, stop = batch.expected, 0, batch.at.size
    while stop - start > 1:
        span = slice(start, middle := (start + stop) // 2)
        half = expected_part(right, [span])
        is_there = judge_bounds(batch.got[span], half, rules).worst_ulp >= batch.measure.worst_ulp
        start, stop = (start, middle) if is_there else (middle, stop)
    got, truth = batch.got[start:stop], right.value[start:stop]
    radius = 0.0 if right.radius is None else right.radius[start]
    allowed = 0.5 + radius / ulp(truth, right.dtype).item() if right.dtype.is_float else radius
    value = (widen(got) if right.dtype.is_float else got).item()
    return batch.at[start:stop], Element((), value, truth.item(), batch.measure.worst_ulp, allowed)
