"""Runs one cell: every case of one operator in one dtype."""

import json
import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from opconform.backends.interface import Declaration
from opconform.backends.names import is_name
from opconform.conformance import storage
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.conditions import choices_of, learn_conditions, meets
from opconform.conformance.diagnosis.diagnose import diagnosed
from opconform.conformance.error_map import error_map
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Executor, Trial
from opconform.conformance.known import KnownFailures
from opconform.conformance.known_file import Entry
from opconform.conformance.messages import describe_failure
from opconform.conformance.second_calls import as_it_failed, second_call
from opconform.conformance.selection import blank_cell, kernels_for
from opconform.conformance.settings import Settings
from opconform.conformance.stages import stages
from opconform.conformance.tally import Tally
from opconform.conformance.triage import Fault, excuse, is_edge, triage
from opconform.reports.results import KINDS, NO_KERNEL, Cell, Declared, Finding, Known
from opconform.reports.text import printable
from opconform.spec.dtypes import DType
from opconform.spec.operator import Operator

# Limits on the work that a badly broken kernel can cause.
MOST_TRIAGES = 6
MOST_LOSSES = 24
MOST_HANGS = 2
LARGEST_EARLIER_CALL = 2**17
BATCH_CASES, BATCH_COST = 64, 2**17
ENDED_EARLY = "The cell ended early, after losing its process often."


@dataclass
class Finished:
    """A cell, and the text of its stored cases by file name, for the caller to write."""

    cell: Cell
    cases: dict[str, str] = field(default_factory=dict)


def run_cell(
    executor: Executor,
    operator: Operator,
    dtype: DType,
    settings: Settings,
    entries: Sequence[Entry] = (),
) -> Finished:
    started = time.perf_counter()
    finished = Finished(cell := blank_cell(operator, dtype))
    tally, known = Tally(cell, operator), KnownFailures(executor, entries)
    cell.known = known.entries
    for kernel in kernels_for(executor.manifest, operator, dtype, settings):
        declaration = executor.manifest.kernels[kernel]
        layouts = tuple(x for x in declaration.layouts if x in executor.manifest.layouts)
        cell.declared.append(declared_by(declaration, layouts))
        if not layouts:
            cell.refused[f"{executor.manifest.arrays} arrays have none of the layouts"] = 0
            continue
        finite_only = declaration.precision.finite_only
        space = Space(operator, dtype, declaration.only, layouts, finite_only)
        for stage, plans in stages(space, executor.manifest, kernel, settings, cell):
            _Search(Examiner(executor, kernel, stage), finished, settings, tally, known).run(plans)
    tally.close()
    _report_changed_pins(finished, known, settings)
    cell.findings.sort(key=lambda finding: KINDS.index(finding.kind))
    _conclude(cell)
    cell.seconds = round(time.perf_counter() - started, 3)
    return finished


def declared_by(declaration: Declaration, layouts: tuple[str, ...]) -> Declared:
    only = {name: [*map(repr, values)] for name, values in declaration.only.items()}
    reason = printable(declaration.reason)
    return Declared(declaration.precision, [*layouts], only, declaration.out, reason)


def _report_changed_pins(finished: Finished, known: KnownFailures, settings: Settings) -> None:
    """A pinned case that now fails in another way is a finding, even if the search misses it."""
    findings = finished.cell.findings
    for kind, message, entry in known.unexcused:
        if all(finding.kind != kind for finding in findings):
            name = Path(entry.case).name
            finished.cases[name] = entry.pinned.decode(json.detect_encoding(entry.pinned))
            path = str(Path(settings.out, "cases", name))
            replay = replay_command(path, settings.backend)
            findings.append(Finding(kind, message, path, replay, {}, entry.when))


def _conclude(cell: Cell) -> None:
    if cell.findings:
        cell.status = "fail"
    elif cell.reason == ENDED_EARLY:
        cell.status = "inconclusive"
    elif reasons := dict.fromkeys(entry.reason for entry in cell.known if not entry.stale):
        cell.status, cell.reason = "known", " ".join(reasons)
    elif cell.cases:
        cell.status = "pass"
    elif not cell.declared:
        cell.status, cell.reason = "unsupported", NO_KERNEL
    elif cell.refused and not cell.elements:
        cell.status, cell.reason = "unsupported", max(cell.refused, key=cell.refused.__getitem__)
    else:
        cell.status = "inconclusive"
        cell.reason = "No case that the kernel takes could tell a right result from zeros or noise."


@dataclass
class _Lead:
    """A triaged fault, what it counts as, and the cases that have shown it."""

    fault: Fault
    counts_as: Finding | Known
    plans: list[Plan]


class _Search:
    """Goes through one kernel's cases, and on past each failure to find the others."""

    def __init__(
        self,
        examiner: Examiner,
        finished: Finished,
        settings: Settings,
        tally: Tally,
        known: KnownFailures,
    ) -> None:
        self._examiner, self._finished, self._settings = examiner, finished, settings
        self._tally, self._known = tally, known
        self._precision = examiner.declaration.precision
        self._leads: list[_Lead] = []
        self._clear_of: dict[str, list[Plan]] = defaultdict(list)  # by symptom
        self._triages: Counter[str] = Counter()
        self._hangs = 0

    def run(self, plans: list[Plan]) -> None:
        examiner = self._examiner
        for at, plan in enumerate(plans):
            if examiner.losses >= MOST_LOSSES or self._hangs >= MOST_HANGS:
                self._finished.cell.reason = ENDED_EARLY
                break
            if not examiner.has_run(plan):
                if self._is_fatal(plan):
                    continue  # it would only cost another process
                if not examiner.losses:
                    examiner.run_ahead(_batch(plans, at), self._precision)
            trial = examiner.attempt(plan, self._precision)
            self._tally.add(plan, trial)
            for symptom in _ruled_out(trial):
                self._clear_of[symptom].append(plan)
            for failure in trial.failures:
                self._investigate(*as_it_failed(examiner, plan, trial, failure))
            self._hangs += trial.outcomes[-1].hung
        self._drop_false_advice()
        self._learn_conditions()

    def _drop_false_advice(self) -> None:
        """An imprecision is a worse fault's mild side if its case has all that the fault needs."""
        reported = [lead for lead in self._leads if isinstance(lead.counts_as, Finding)]
        cell = self._finished.cell
        for mild in (lead for lead in reported if lead.fault.kind == "imprecise"):
            if any(
                lead.fault.underlies(mild.fault) for lead in self._within_reach(mild.fault.plan)
            ):
                assert isinstance(mild.counts_as, Finding)
                cell.findings[:] = [x for x in cell.findings if x is not mild.counts_as]
                self._finished.cases.pop(Path(mild.counts_as.case).name, None)

    def _within_reach(self, plan: Plan) -> Iterator[_Lead]:
        """A known failure accounts for nothing outside its conditions."""
        for lead in self._leads:
            if isinstance(lead.counts_as, Finding) or meets(choices_of(plan), lead.counts_as.when):
                yield lead

    def _is_fatal(self, plan: Plan) -> bool:
        if not self._examiner.losses:
            return False
        for part in filter(None, (plan, second_call(self._examiner.space, plan))):
            for lead in self._within_reach(part):
                if lead.fault.trial.outcomes[-1].spoiled and lead.fault.arises_in(part):
                    lead.plans.append(part)
                    return True
        return False

    def _investigate(self, plan: Plan, trial: Trial, failure: Failure) -> None:
        if trial.precision != self._precision and excuse(trial, failure) == self._precision:
            return  # another result of this trial has just shown the same imprecision
        for lead in self._within_reach(plan):
            if lead.fault.explains(plan, failure):
                _attribute(lead, plan)
                return
        # Each sort has its own allowance, so that many NaN quirks cannot use up a crash's,
        # nor known failures a new one's.
        candidates = self._known.candidates(trial, failure)
        sort = f"{failure.symptom} {failure.special} {bool(candidates)}"
        self._triages[sort] += 1
        if self._triages[sort] <= MOST_TRIAGES:
            fault = triage(self._examiner, plan, trial, failure)
            self._follow(fault, plan, self._known.excusing(fault, candidates))
        elif candidates:
            candidates[0].excused += 1
        else:
            self._attribute_by_likeness(plan, failure)

    def _follow(self, fault: Fault, plan: Plan, entry: Known | None) -> None:
        alike = (
            lead.counts_as
            for lead in self._leads
            if isinstance(lead.counts_as, Finding) and lead.fault.signature == fault.signature
        )
        lead = _Lead(fault, entry or next(alike, None) or self._report(fault), [fault.plan])
        _attribute(lead, plan)
        self._leads.append(lead)
        if fault.passes_with is not None and not (entry and entry.when):
            self._precision = fault.passes_with

    def _attribute_by_likeness(self, plan: Plan, failure: Failure) -> None:
        """With no triage left, a failure goes to a finding that fails in the same way."""

        def likeness(lead: _Lead) -> tuple[bool, ...]:
            other = lead.fault.failure
            return (
                other.symptom == failure.symptom,
                other.output == failure.output,
                lead.fault.kind != "imprecise",
                (lead.fault.kind == "edge") == is_edge(plan.description, failure),
            )

        reported = [lead for lead in self._leads if isinstance(lead.counts_as, Finding)]
        _attribute(max(reported, key=likeness), plan)

    def _learn_conditions(self) -> None:
        for finding in self._finished.cell.findings:
            leads = [lead for lead in self._leads if lead.counts_as is finding]
            # After an imprecision the search ran under wider declarations, and saw no more of it.
            if leads and finding.kind != "imprecise":
                failed = [plan for lead in leads for plan in lead.plans]
                passed = self._clear_of[leads[0].fault.failure.symptom]
                finding.when = learn_conditions(failed, passed, self._examiner.space.only)

    def _report(self, fault: Fault) -> Finding:
        examiner, source = self._examiner, self._settings.backend
        earlier = [
            realise(examiner.space, plan).calls[0]
            for plan in examiner.history(fault.plan)
            if plan.call.cost <= LARGEST_EARLIER_CALL and fault.failure.symptom == "values"
        ]
        fault, diagnosis = diagnosed(examiner, fault)
        declaration, arrays = examiner.declaration, examiner.executor.manifest.arrays
        stored = storage.StoredCase(
            fault.trial.case, tuple(earlier), source, arrays, declaration.out, declaration.precision
        )
        text = storage.to_text(stored)
        name = storage.file_name(stored, text)
        self._finished.cases[name] = text
        path = str(Path(self._settings.out, "cases", name))
        message = describe_failure(
            fault.kind, fault.trial, fault.failure, fault.passes_with, diagnosis.lines
        )
        choices = {name: repr(value) for name, value in fault.plan.peculiarities.items()}
        replay = replay_command(path, source)
        finding = Finding(fault.kind, printable(message), path, replay, choices)
        finding.errors = error_map(fault.failure.wrong)
        self._finished.cell.findings.append(finding)
        return finding


def _batch(plans: list[Plan], first: int) -> list[Plan]:
    costs = accumulate(plan.call.cost for plan in plans[first : first + BATCH_CASES])
    end = first + max(sum(cost <= BATCH_COST for cost in costs), 1)
    # Twins go with their host, whose truth they share.
    while end < len(plans) and plans[end].twin_of:
        end += 1
    return plans[first:end]


def _ruled_out(trial: Trial) -> set[str]:
    """The symptoms that a trial would have shown, and did not."""
    shown = {failure.symptom for failure in trial.failures}
    if trial.unsupported is not None or "crash" in shown:
        return set()
    return {"crash", "memory", "form", *["values"] * trial.measure.telling} - shown


def _attribute(lead: _Lead, plan: Plan) -> None:
    lead.plans.append(plan)
    if isinstance(lead.counts_as, Known):
        lead.counts_as.excused += 1


def replay_command(path: str, source: str) -> str:
    if not source:
        return f"opconform.replay({path!r}, kernel)"
    words = ["opconform", "replay", f"./{path}" if path.startswith("-") else path]
    return shlex.join(words if is_name(source) else [*words, "--backend", source])
