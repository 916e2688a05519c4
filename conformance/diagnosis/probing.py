"""Runs variations of a failing plan, within a budget."""

from typing import Any

from opconform.conformance.cases.space import Plan
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial
from opconform.conformance.shrinking import redrawn
from opconform.conformance.triage import Fault, recurrence
from opconform.spec.choices import Description, Size, among

MOST_RUNS = 700
MOST_ELEMENTS = 2**22
CHEAP = 2**15
CROWD = 515
RUN_COST = 2**10  # what a run of any size costs, in elements


class Prober:
    """`plan` is the smallest failing plan known. Every probe differs from it by named choices."""

    def __init__(self, examiner: Examiner, fault: Fault) -> None:
        self.examiner, self.fault, self.plan = examiner, fault, fault.plan
        self.recurs = recurrence(fault.plan, fault.trial, fault.failure, fault.passes_with)
        self._losses = examiner.losses
        self._costliest = max(CHEAP, 5 * fault.plan.call.cost)
        self._seen: dict[str, tuple[Trial, Failure] | bool] = {}
        self.renew()

    def renew(self) -> None:
        """Gives the next stage of the diagnosis a budget of its own."""
        self._runs = self._elements = 0

    def varied(self, changes: Description) -> Plan | None:
        """None if the changes cannot all be made, or cost too much."""
        plan = self.examiner.space.described({**self.plan.description, **changes}, self.plan.seed)
        if plan is None or plan.call.cost > self._costliest:
            return None
        kept = (among(plan.description.get(name), (value,)) for name, value in changes.items())
        return plan if all(kept) else None

    def attempt(self, plan: Plan, draw: int = 0) -> Trial | None:
        spent = self._runs >= MOST_RUNS or self._elements >= MOST_ELEMENTS
        if spent or self.examiner.losses > self._losses:
            return None
        self._runs += 1
        self._elements += plan.call.cost + RUN_COST
        trial = self.examiner.attempt(redrawn(plan, draw), self.fault.trial.precision)
        return None if trial.unsupported is not None else trial

    def failure(self, changes: Description) -> tuple[Trial, Failure] | None:
        found = self._probe(changes, 1)
        return found if isinstance(found, tuple) else None

    def fails(self, changes: Description, *, patience: int = 1) -> bool | None:
        """Whether the fault shows with the changes. None where that cannot be told."""
        found = self._probe(changes, patience)
        return None if found is None else bool(found)

    def fails_at(self, name: str, value: Any, *, patience: int = 1) -> bool | None:
        return self.fails({name: value}, patience=patience)

    def needs_luck(self) -> bool:
        """Whether the plan passes on other draws, so that its sizes only gave luck a chance."""
        if self.fault.failure.gate != "bound" or self.plan.call.cost <= 16:
            return False
        trials = (self.attempt(self.plan, draw) for draw in range(1, 9))
        return all(x is not None and not self.recurs(self.plan.description, x) for x in trials)

    def enlarge(self) -> bool:
        """Moves to a plan with so many elements that a rare value is always among them."""
        major = [c for c in self.plan.choices.values() if isinstance(c, Size) and not c.minor]
        for choice in major:
            changes = {choice.name: choice.fit(max(CROWD, self.plan.description[choice.name]))}
            if (plan := self.varied(changes)) and self.fails(changes):
                self.plan = plan
                return True
        return False

    def _probe(self, changes: Description, patience: int) -> tuple[Trial, Failure] | bool | None:
        if (plan := self.varied(changes)) is None:
            return None
        key = repr(plan.description)
        if key in self._seen and (self._seen[key] or patience == 1):
            return self._seen[key]
        # Few elements may miss the values that the fault needs, so a pass takes several draws.
        by_value = self.fault.failure.gate in ("bound", "statistics")
        draws = 1 if not by_value else 7 if plan.call.cost < 600 else 4
        for draw in range(draws * patience):
            if (trial := self.attempt(plan, draw)) is None:
                return None
            if (found := self.recurs(plan.description, trial)) is not None:
                self._seen[key] = trial, found
                return trial, found
        if trial is None or trial.outcomes[-1].crash:
            return None
        self._seen[key] = False
        return False
