"""Finds a small case that fails as a part of a sweep did, and makes it a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from opconform.backends.runner import Invocation, Outcome
from opconform.conformance import storage
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.values import EXTREME_KINDS
from opconform.conformance.cell import replay_command
from opconform.conformance.conditions import spelled
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Executor, Trial, judged, truths, try_case
from opconform.conformance.messages import describe_attributes, describe_failure
from opconform.conformance.settings import Settings
from opconform.conformance.sweep.calls import Deferred, calls_for, flattened, plan_holding
from opconform.conformance.triage import LOSSES_WHILE_SHRINKING
from opconform.reports.results import Finding, Kind
from opconform.reports.text import printable
from opconform.spec.choices import Description
from opconform.spec.dtypes import Array, DType
from opconform.spec.precision import Precision

# A kernel may treat one element otherwise than a full vector, or than a tensor split over threads.
COPIES = (1, 64, 4096, 2**17)
CALLS_PER_TIMEOUT = 64
MOST_LOSSES = 3 * LOSSES_WHILE_SHRINKING  # halving a part loses the process at most 20 times


@dataclass
class Subject:
    """One kernel under one setting of its attributes."""

    executor: Executor
    kernel: int
    space: Space
    setting: Description
    result_dtype: DType | None = None  # once it is known

    def __post_init__(self) -> None:
        self.declaration = self.executor.manifest.kernels[self.kernel]
        self.losses = 0  # of the kernel's process
        self._plans: dict[int, Plan] = {}

    def plan(self, count: int) -> Plan:
        if count not in self._plans:
            plan = plan_holding(self.space, self.setting, count)
            assert plan is not None
            self._plans[count] = plan
        return self._plans[count]

    def calls(self, operands: Sequence[Array]) -> tuple[Plan, list[Deferred]]:
        plan = self.plan(np.broadcast(*operands).size)
        out = self.result_dtype if self.declaration.out else None
        return plan, calls_for(operands, plan, self.space, out)

    def run(self, calls: list[Deferred]) -> list[Outcome]:
        """Makes the calls, up to the first that returns nothing."""
        outcomes: list[Outcome] = []
        for start in range(0, len(calls), CALLS_PER_TIMEOUT):
            # Each becomes an invocation as it reaches the kernel's process.
            some = cast("list[Invocation]", calls[start : start + CALLS_PER_TIMEOUT])
            outcomes += self.executor.run(self.kernel, some)
            if outcomes[-1].results is None or outcomes[-1].spoiled:
                break
        self.losses += outcomes[-1].spoiled
        return outcomes

    def trial(
        self, operands: Sequence[Array], outcomes: list[Outcome] | None = None, hurry: bool = False
    ) -> Trial:
        """Runs the kernel as a run would, unless `outcomes` has what it did already."""
        plan, calls = self.calls(operands)
        made = tuple(call.made() for call in calls)
        case = Case(self.space.operator, self.space.dtype, dict(plan.description), made)
        precision = self.declaration.precision
        if outcomes is not None:
            return judged(case, outcomes, precision, truths(case, precision))
        trial = try_case(self.executor, self.kernel, case, precision, hurry=hurry)
        self.losses += trial.outcomes[-1].spoiled
        return trial


def showing(trial: Trial, symptom: str) -> Failure | None:
    return next((failure for failure in trial.failures if failure.symptom == symptom), None)


def of_one_input(subject: Subject, values: Sequence[Array], symptom: str) -> Trial | None:
    """The fewest copies of one input on which the kernel shows the symptom again."""
    trials = (subject.trial([np.repeat(x, copies) for x in values]) for copies in COPIES)
    return next((trial for trial in trials if showing(trial, symptom)), None)


def halved(subject: Subject, operands: Sequence[Array], trial: Trial, symptom: str) -> Trial:
    """Keeps whichever half of the inputs still shows the symptom."""
    flat, allowed = flattened(operands), subject.losses + MOST_LOSSES
    hung = trial.outcomes[-1].hung
    while (half := flat[0].size // 2) and subject.losses < allowed:
        for span in (slice(half), slice(half, None)):
            attempt = subject.trial(kept := [x[span] for x in flat], hurry=hung)
            if showing(attempt, symptom):
                flat, trial = kept, attempt
                break
        else:
            break
    return trial


def finding_of(
    subject: Subject,
    trial: Trial,
    failure: Failure,
    kind: Kind,
    passes_with: Precision | None,
    settings: Settings,
) -> tuple[Finding, dict[str, str]]:
    """The finding, and the text of its stored case by file name."""
    case, declaration = trial.case, subject.declaration
    when = {name: [spelled(value)] for name, value in subject.setting.items()}
    if kind == "edge":
        case.description["values"], when["values"] = "specials", [*EXTREME_KINDS]
    arrays = subject.executor.manifest.arrays
    stored = storage.StoredCase(
        trial.unfolded or case, (), settings.backend, arrays, declaration.out, declaration.precision
    )
    text = storage.to_text(stored)
    path = Path(settings.out, "cases", storage.file_name(stored, text))
    group = describe_attributes(subject.setting)
    if passes_with is not None:
        group.append(f"right under {passes_with.beyond(declaration.precision)}")
    elif failure.gate == "form":
        group.append("the form of the result")
    finding = Finding(
        kind,
        printable(describe_failure(kind, trial, failure, passes_with)),
        str(path),
        replay_command(str(path), settings.backend),
        {name: repr(value) for name, value in subject.setting.items()},
        when,
        group=", ".join(group),
    )
    return finding, {path.name: text}
