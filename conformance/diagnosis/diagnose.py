"""Diagnoses a fault that has been shrunk."""

from dataclasses import dataclass, field, replace

import numpy as np

from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.values import EXTREME_KINDS
from opconform.conformance.diagnosis.causes import fitting_cause
from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.experiments import (
    flushes_tiny_values,
    narrow_accumulator,
    nondeterminism,
)
from opconform.conformance.diagnosis.indexing_causes import stale_state, strides_ignored
from opconform.conformance.diagnosis.location import location, tail_of
from opconform.conformance.diagnosis.operands import operand_needs
from opconform.conformance.diagnosis.options import option_needs, values_need
from opconform.conformance.diagnosis.probing import Prober
from opconform.conformance.diagnosis.simplifying import one_element, simplified
from opconform.conformance.diagnosis.sizes import SizeNeed, size_names, size_needs
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial, arithmetic, inputs_of
from opconform.conformance.large.far import FarSpace
from opconform.conformance.triage import Fault
from opconform.spec.choices import Description, Size

LARGEST_PROBED = 2**21
AMPLE = 48  # wrong elements, enough to show a pattern and to test explanations
RARE_VALUES = "particular values, such as these"
# With these, more elements only give a rare value more chances: a threshold would mislead.
_BY_CHANCE = (
    "zero_sign",
    "truncation",
    "ties",
    "saturation",
    "subnormals",
    "tf32",
    "narrow_type",
    "accumulator",
)


@dataclass
class Diagnosis:
    needs: list[str] = field(default_factory=list)
    hint: str | None = None
    where: str | None = None
    cause: Cause | None = None

    @property
    def lines(self) -> list[str]:
        needs = f"{'; '.join(self.needs)}. {self.hint or ''}".strip() if self.needs else None
        parts = {"needs": needs, "where": self.where, "cause": self.cause and self.cause.text}
        return [f"{label}: {text}" for label, text in parts.items() if text]


def diagnosed(examiner: Examiner, fault: Fault) -> tuple[Fault, Diagnosis]:
    """The fault with its values shrunk, and what can be said of it."""
    if fault.trial.outcomes[-1].spoiled:
        return fault, Diagnosis()  # each probe would cost a process
    if fault.failure.gate == "distribution":
        return fault, Diagnosis()  # near the limit of its tests, any choice would seem to matter
    if fault.plan.call.cost > LARGEST_PROBED:
        wrong = fault.failure.wrong
        return fault, Diagnosis(where=None if wrong is None else location(wrong))
    prober, diagnosis = Prober(examiner, fault), Diagnosis()
    smallest = _evidence(fault.trial, fault.failure)
    if smallest and len(fault.trial.case.calls) == 1:
        diagnosis.cause = nondeterminism(prober, fault.trial, smallest)
    if diagnosis.cause:
        return fault, diagnosis  # what seems to be needed would be luck

    alone = one_element(prober)
    trial, failure = alone or simplified(prober)
    kind = values_need(prober)
    is_rare = alone is not None or (kind is None and prober.needs_luck())
    values = kind or (RARE_VALUES if is_rare else None)
    # With few elements, whether an unusual value turns up is luck, and any choice seems to matter.
    by_luck = not prober.enlarge() if kind else is_rare
    sizes = size_needs(prober) if values is None else []
    prober.renew()
    roomy_plan, roomy = _roomy(prober, sizes)
    prober.renew()
    if smallest:
        _explain(prober, sizes, roomy, smallest, diagnosis)
    # In the smallest case, many a choice hides the fault only because so little is left of it.
    prober.plan = roomy_plan
    prober.renew()
    sized = [name for need in sizes for name in (need.name, *need.equals)]
    options = [] if by_luck else option_needs(prober, sized)
    # The statistics gate needs many elements to see anything, whatever the kernel needs.
    sampled = fault.failure.gate == "statistics"
    if sampled or (diagnosis.cause and diagnosis.cause.name in _BY_CHANCE):
        sizes = [need for need in sizes if need.multiple]
        diagnosis.hint = diagnosis.where = None
    if sum(need.alone and not need.equals and need.first > 1 for need in sizes) > 4:
        sizes, options = [], ["exactly these sizes"]
    evidence = None if diagnosis.cause else _evidence(*roomy)
    operands = operand_needs(evidence) if evidence and not sizes else []
    diagnosis.needs = [*map(str, sizes), *options, *(operands or filter(None, [values]))]
    if isinstance(examiner.space, FarSpace):
        diagnosis.needs.append("offsets past 2^31")
    return replace(fault, trial=trial, failure=failure), diagnosis


def _evidence(trial: Trial, failure: Failure) -> Evidence | None:
    if failure.worst is None:
        return None
    call, results = trial.case.calls[failure.call], trial.outcomes[failure.call].results
    got = results[failure.output] if results else None
    assert got is not None
    rules = arithmetic(trial.case, trial.precision)
    return Evidence(
        trial.case.operator,
        inputs_of(call),
        call.attributes,
        rules,
        failure.output,
        got,
        failure.wrong,
    )


def _explain(
    prober: Prober,
    sizes: list[SizeNeed],
    roomy: tuple[Trial, Failure],
    smallest: Evidence,
    diagnosis: Diagnosis,
) -> None:
    trial, failure = roomy
    evidence = _evidence(trial, failure) or smallest
    if (wrong := failure.wrong) is not None:
        for need in sizes:
            names = (need.name, *need.factors)
            length = int(np.prod([trial.case.description.get(name, 1) for name in names]))
            diagnosis.hint = diagnosis.hint or tail_of(wrong, need, length)
        by_value = prober.plan.description.get("values", "normal") in EXTREME_KINDS
        if not diagnosis.hint and not by_value and (place := location(wrong)):
            diagnosis.where = f"in a result of shape {wrong.shape}, {place}"
    calls, cause = trial.case.calls, None
    with np.errstate(all="ignore"):
        if failure.call > 0 and evidence.is_ample:
            cause = stale_state(evidence, calls[failure.call - 1])
        if evidence.is_ample:
            cause = cause or strides_ignored(evidence, calls[failure.call].tensors)
    prober.renew()
    if prober.plan.description.get("values") == "sorted":
        # These stall a narrow accumulator, whose loss looks like dropped terms.
        cause = cause or narrow_accumulator(prober)
    else:
        cause = cause or fitting_cause(evidence) or narrow_accumulator(prober)
    if cause is None or cause.name != "subnormals" or flushes_tiny_values(prober):
        diagnosis.cause = cause


def _roomy(prober: Prober, sizes: list[SizeNeed]) -> tuple[Plan, tuple[Trial, Failure]]:
    """A failing case that is larger than the smallest along every axis that allows it."""
    found: tuple[Trial, Failure] = prober.fault.trial, prober.fault.failure
    needs = {need.name: need for need in sizes}
    fixed = {name for need in sizes for name in (*need.factors, *need.equals)}
    names = [name for name in size_names(prober) if name not in fixed]
    changes: Description = {}
    for turn, name in enumerate(names * 2):
        wrong = found[1].wrong
        if turn >= len(names) and (wrong is None or np.count_nonzero(wrong) >= AMPLE):
            break
        choice, size = prober.plan.choices[name], (prober.plan.description | changes)[name]
        assert isinstance(choice, Size)
        need = needs.get(name)
        if need is None:
            wanted = [max(size, 5 + turn % 3) if turn < len(names) else 12 * size + 1, 3]
        else:
            step = max(need.ragged, need.multiple, need.first - 1, 4)
            wanted = [size + step + max(need.ragged - 4, 2), size + step, 2 * size]
        for larger in (choice.fit(n) for n in wanted):
            grown = changes | dict.fromkeys((name, *(need.equals if need else ())), larger)
            if larger > size and (failing := prober.failure(grown)):
                changes, found = grown, failing
                break
    return prober.varied(changes) or prober.plan, found
