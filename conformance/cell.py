"""Runs one cell: every case of one operator in one dtype."""

import shlex
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from opconform.backends.interface import Declaration
from opconform.backends.loading import is_name
from opconform.conformance import storage
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Executor, Trial
from opconform.conformance.messages import describe_failure
from opconform.conformance.selection import blank_cell, kernels_for
from opconform.conformance.settings import Settings
from opconform.conformance.triage import Fault, excuse, triage
from opconform.reports.results import KINDS, NO_KERNEL, Cell, Declared, Finding
from opconform.reports.text import printable
from opconform.spec.dtypes import DType
from opconform.spec.operator import Operator

# Limits on the work that a badly broken kernel can cause. The cell has failed by then.
MOST_TRIAGES = 10
MOST_LOSSES = 24
MOST_HANGS = 2
MOST_REFUSAL_REASONS = 8
LARGEST_EARLIER_CALL = 2**17


@dataclass
class Finished:
    """A cell, and the text of its stored cases by file name, for the caller to write."""

    cell: Cell
    cases: dict[str, str] = field(default_factory=dict)


def run_cell(executor: Executor, operator: Operator, dtype: DType, settings: Settings) -> Finished:
    started = time.perf_counter()
    finished = Finished(cell := blank_cell(operator, dtype))
    for kernel in kernels_for(executor.manifest, operator, dtype, settings):
        declaration = executor.manifest.kernels[kernel]
        layouts = tuple(x for x in declaration.layouts if x in executor.manifest.layouts)
        cell.declared.append(_declared(declaration, layouts))
        if not layouts:
            cell.refused[f"{executor.manifest.arrays} arrays have none of the layouts"] = 0
            continue
        finite_only = declaration.precision.finite_only
        space = Space(operator, dtype, declaration.only, layouts, finite_only)
        _Search(Examiner(executor, kernel, space), finished, settings).run()
    cell.findings.sort(key=lambda finding: KINDS.index(finding.kind))
    _conclude(cell)
    cell.seconds = round(time.perf_counter() - started, 3)
    return finished


def _declared(declaration: Declaration, layouts: tuple[str, ...]) -> Declared:
    only = {name: [*map(repr, values)] for name, values in declaration.only.items()}
    return Declared(declaration.precision, [*layouts], only, declaration.out, declaration.reason)


def _conclude(cell: Cell) -> None:
    if cell.findings:
        cell.status = "fail"
    elif cell.cases:
        cell.status = "pass"
    elif not cell.declared:
        cell.status, cell.reason = "unsupported", NO_KERNEL
    elif cell.refused and not cell.elements:
        cell.status, cell.reason = "unsupported", max(cell.refused, key=cell.refused.__getitem__)
    else:
        cell.status = "inconclusive"
        cell.reason = "No case that the kernel takes could tell a right result from zeros or noise."


class _Search:
    """Goes through one kernel's cases, and on past each failure to find the others."""

    def __init__(self, examiner: Examiner, finished: Finished, settings: Settings) -> None:
        self._examiner, self._finished, self._settings = examiner, finished, settings
        self._precision = examiner.declaration.precision
        self._faults: list[Fault] = []
        self._triages: Counter[str] = Counter()
        self._fatal: list[Fault] = []
        self._hangs = 0

    def run(self) -> None:
        examiner = self._examiner
        for plan in planned(examiner.space, self._settings.effort, self._settings.seed):
            if any(fault.arises_in(plan) for fault in self._fatal):
                continue  # it would only cost another process
            trial = examiner.attempt(plan, self._precision)
            self._count(trial)
            for failure in trial.failures:
                self._investigate(plan, trial, failure)
            self._hangs += trial.outcomes[-1].hung
            if examiner.losses >= MOST_LOSSES or self._hangs >= MOST_HANGS:
                self._finished.cell.reason = "The cell ended early, after losing its process often."
                return

    def _count(self, trial: Trial) -> None:
        cell, measure = self._finished.cell, trial.measure
        if (refusal := trial.unsupported) is not None:
            reason = printable(refusal)[:300]
            if reason not in cell.refused and len(cell.refused) >= MOST_REFUSAL_REASONS:
                reason = "other reasons"
            cell.refused[reason] = cell.refused.get(reason, 0) + 1
            return
        for placed in trial.case.calls[0].tensors:
            if placed is not None:
                layout = placed.placement.layout
                cell.layouts[layout] = cell.layouts.get(layout, 0) + 1
        cell.unjudged += measure.unjudged
        cell.worst_ulp = max(cell.worst_ulp, min(measure.worst_ulp, 1e300))
        cell.worst_score = max(cell.worst_score, min(measure.worst_score, 1e300))
        if measure.telling or measure.failures:
            cell.cases += 1
            cell.elements += measure.judged

    def _investigate(self, plan: Plan, trial: Trial, failure: Failure) -> None:
        if trial.precision != self._precision and excuse(trial, failure) == self._precision:
            return  # another result of this trial has just shown the same imprecision
        if any(fault.explains(plan, failure) for fault in self._faults):
            return
        # Each sort has its own allowance, so that many NaN quirks cannot use up a crash's.
        sort = f"{failure.symptom} {failure.special}"
        self._triages[sort] += 1
        if self._triages[sort] > MOST_TRIAGES:
            return
        fault = triage(self._examiner, plan, trial, failure)
        if all(fault.signature != known.signature for known in self._faults):
            self._report(fault)
        self._faults.append(fault)
        if fault.trial.outcomes[-1].spoiled:
            self._fatal.append(fault)
        if fault.passes_with is not None:
            self._precision = fault.passes_with

    def _report(self, fault: Fault) -> None:
        examiner, source = self._examiner, self._settings.backend
        earlier = [
            realise(examiner.space, plan).calls[0]
            for plan in examiner.history(fault.plan)
            if plan.call.cost <= LARGEST_EARLIER_CALL and fault.failure.symptom == "values"
        ]
        declaration, arrays = examiner.declaration, examiner.executor.manifest.arrays
        stored = storage.StoredCase(
            fault.trial.case, tuple(earlier), source, arrays, declaration.out, declaration.precision
        )
        text = storage.to_text(stored)
        name = storage.file_name(stored, text)
        self._finished.cases[name] = text
        path = str(Path(self._settings.out, "cases", name))
        message = describe_failure(fault.kind, fault.trial, fault.failure, fault.passes_with)
        choices = {name: repr(value) for name, value in fault.plan.peculiarities.items()}
        replay = replay_command(path, source)
        self._finished.cell.findings.append(
            Finding(fault.kind, printable(message), path, replay, choices)
        )


def replay_command(path: str, source: str) -> str:
    if not source:
        return f"opconform.replay({path!r}, kernel)"
    words = ["opconform", "replay", f"./{path}" if path.startswith("-") else path]
    return shlex.join(words if is_name(source) else [*words, "--backend", source])
