"""Decides which of a cell's failures its known-failure entries excuse."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from opconform.conformance.conditions import choices_of, meets
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Executor, Trial
from opconform.conformance.known_file import Entry
from opconform.conformance.messages import describe_failure
from opconform.conformance.replay import replay_case
from opconform.conformance.storage import StoredCase, read_case
from opconform.conformance.triage import Fault, excuse, kind_of
from opconform.reports.results import Kind, Known
from opconform.reports.text import printable
from opconform.spec.errors import UsageError
from opconform.spec.precision import Precision

REPLAYS = 5  # a race or an uninitialised read does not show every time


@dataclass
class _Shown:
    """A failure, with its kind as far as its own case can tell."""

    trial: Trial
    failure: Failure

    def __post_init__(self) -> None:
        self.passes_with = excuse(self.trial, self.failure)
        self.kind = kind_of(self.trial.case.description, self.failure, self.passes_with)
        self.sign = self.failure.symptom, self.failure.output

    @property
    def message(self) -> str:
        return printable(describe_failure(self.kind, self.trial, self.failure, self.passes_with))

    @property
    def needs(self) -> set[tuple[str, object]]:
        """The declarations that would excuse it."""
        return _declarations(self.passes_with) - _declarations(self.trial.precision)


def _declarations(precision: Precision | None) -> set[tuple[str, object]]:
    return set(asdict(precision).items()) if precision else set()


class KnownFailures:
    """Replays the pinned cases. An entry then excuses only what fails as its pinned case does."""

    def __init__(self, executor: Executor, entries: Sequence[Entry]) -> None:
        self.entries: list[Known] = []
        self._holding: list[tuple[Known, list[_Shown]]] = []
        replayed = []
        for entry in entries:
            self.entries.append(known := Known(entry.kind, entry.when, entry.reason, entry.case))
            shown, known.stale = _replay(executor, entry)
            replayed += [(each, entry) for each in shown]
            if alike := [each for each in shown if each.kind == entry.kind]:
                known.message = alike[0].message
                self._holding.append((known, alike))
        self.unexcused: list[tuple[Kind, str, Entry]] = [
            (each.kind, each.message, entry)
            for each, entry in replayed
            if not any(known.case == entry.case for known, _ in self._holding)
            and not self._candidates(each)
        ]

    def candidates(self, trial: Trial, failure: Failure) -> list[Known]:
        """The entries that may excuse a failure, before it is shrunk."""
        return self._candidates(_Shown(trial, failure)) if self._holding else []

    def _candidates(self, shown: _Shown) -> list[Known]:
        # A kernel that is wrong on ordinary values is wrong on special ones too.
        kinds = (shown.kind, "wrong") if shown.kind == "edge" else (shown.kind,)
        fitting = [
            (known, pins)
            for known, pins in self._holding
            if known.kind in kinds and meets(choices_of(shown.trial.case), known.when)
        ]
        if shown.kind == "imprecise":
            tolerated = {need for _, pins in fitting for pin in pins for need in pin.needs}
            return [known for known, _ in fitting] if shown.needs <= tolerated else []
        return [known for known, pins in fitting if any(pin.sign == shown.sign for pin in pins)]

    def excusing(self, fault: Fault, candidates: list[Known]) -> Known | None:
        """A fault that shrinks out of an entry's conditions is another fault."""
        for known in candidates:
            if known.kind == fault.kind and meets(choices_of(fault.plan), known.when):
                return known
        return None


def _replay(executor: Executor, entry: Entry) -> tuple[list[_Shown], str]:
    """How the pinned case fails, and why the entry is stale if it is."""
    stored = _stored(entry)
    for _ in range(REPLAYS):
        try:
            trials = replay_case(executor, stored)
        except UsageError:
            return [], "No kernel takes its pinned case."
        if shown := [_Shown(trial, failure) for trial in trials for failure in trial.failures]:
            holds = any(each.kind == entry.kind for each in shown)
            return shown, "" if holds else f"Its pinned case now fails as {shown[0].kind}."
        if all(trial.unsupported is not None for trial in trials):
            return [], "The kernel now refuses its pinned case."
    return [], "Its pinned case now passes."


def _stored(entry: Entry) -> StoredCase:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "case.json")
        copy.write_bytes(entry.pinned)
        try:
            return read_case(copy)
        except UsageError as error:
            raise UsageError(str(error).replace(str(copy), entry.case)) from None
