"""Turns a failing case into a fault: its kind, its smallest case, and what that case needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import copysign, isfinite
from typing import Any

from opconform.conformance.cases.space import CHANGED, SINGLE, Plan
from opconform.conformance.cases.values import EXTREME_KINDS
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial
from opconform.conformance.shrinking import Shrinker
from opconform.reports.results import Kind
from opconform.spec.choices import Description, Option, Size, among
from opconform.spec.dtypes import FLOAT32, DType
from opconform.spec.precision import Precision
from opconform.spec.tolerances import MODERATE_EXPONENT

LOSSES_WHILE_SHRINKING = 6
SAMPLING_WEIGHT = 12


@dataclass(frozen=True)
class Fault:
    kind: Kind
    plan: Plan
    trial: Trial
    failure: Failure
    passes_with: Precision | None  # the narrowest declarations under which this case is right

    def explains(self, plan: Plan, failure: Failure) -> bool:
        """Whether another failure is this fault again, as far as the choices can tell."""
        if (failure.symptom, failure.output) != (self.failure.symptom, self.failure.output):
            return False
        if self.kind == "edge" and not is_edge(plan.description, failure):
            return False
        if self.kind == "imprecise":
            return False  # the search goes on under the wider declarations
        return self.arises_in(plan)

    def underlies(self, mild: "Fault") -> bool:
        """Whether this fault needs nothing, but more telling values, that `mild` does not."""
        same = (self.failure.symptom, self.failure.output) == ("values", mild.failure.output)
        values = {"values": self.plan.description.get("values")}
        with_values = replace(mild.plan, description=mild.plan.description | values)
        shared = self.plan.peculiarities.keys() - {"values"}
        return self.kind == "wrong" and same and bool(shared) and self.arises_in(with_values)

    def arises_in(self, plan: Plan) -> bool:
        """Whether `plan` has everything that the smallest case could not do without."""
        for name, needed in self.plan.peculiarities.items():
            choice, value = self.plan.choices[name], plan.description.get(name)
            if name not in plan.description:
                holds = False
            elif isinstance(choice, Size):
                holds = value == 0 if needed == 0 else plan.description[name] >= needed
            elif choice.role in ("layout", "sequence") or needed in choice.rare or name == "rank":
                holds = not among(value, (choice.simplest,))
            else:
                holds = among(value, (needed,)) or (choice.role == "values" and value != "normal")
            if not holds:
                return False
        return True

    @property
    def signature(self) -> tuple[Any, ...]:
        """What stays the same when one fault is found twice and shrinks in two ways."""
        needs = set()
        for name, value in self.plan.peculiarities.items():
            choice = self.plan.choices[name]
            if isinstance(choice, Option) and choice.role == "layout":
                needs.add(name)
            elif isinstance(choice, Option) and name in self.plan.call.attributes:
                needs.add(
                    name if self.kind == "edge" or value in choice.rare else f"{name}={value}"
                )
            elif isinstance(choice, Size) and not 0 < value <= 8:
                needs.add("large" if value else "empty")
        return self.kind, self.failure.symptom, self.failure.output, self.passes_with, sorted(needs)


def is_edge(description: Description, failure: Failure) -> bool:
    def extreme(value: Any) -> bool:
        if not isinstance(value, float | int) or (value == 0 and copysign(1, value) > 0):
            return False
        return not (
            isfinite(value) and 2.0**-MODERATE_EXPONENT <= abs(value) <= 2**MODERATE_EXPONENT
        )

    unusual = description.get("values") in EXTREME_KINDS or any(map(extreme, description.values()))
    return failure.symptom == "values" and (failure.special or unusual)


def kind_of(description: Description, failure: Failure, passes_with: Precision | None) -> Kind:
    if failure.gate in ("crash", "memory"):
        return "crash" if failure.gate == "crash" else "memory"
    if passes_with is not None:
        return "imprecise"
    return "edge" if is_edge(description, failure) else "wrong"


def widenings(precision: Precision, dtype: DType) -> Iterator[Precision]:
    """The declarations that could excuse an inaccuracy, fewest first."""
    available: list[dict[str, Any]] = []
    if not precision.flush_subnormals:
        available.append({"flush_subnormals": True})
    if not precision.tf32 and dtype is FLOAT32:
        available.append({"tf32": True})
    if not precision.relaxed and dtype.is_float and dtype.size < 4:
        available.append({"precision": "relaxed"})
    for count in range(1, len(available) + 1):
        for chosen in combinations(available, count):
            yield replace(precision, **{k: v for each in chosen for k, v in each.items()})


def _matching(trial: Trial, failure: Failure) -> Failure | None:
    same = (f for f in trial.failures if (f.symptom, f.output) == (failure.symptom, failure.output))
    return next(same, None)


def excuse(trial: Trial, failure: Failure) -> Precision | None:
    """The narrowest wider declarations under which the failure goes away."""
    if failure.symptom != "values":
        return None
    return next(
        (
            p
            for p in widenings(trial.precision, trial.case.dtype)
            if not _matching(trial.under(p), failure)
        ),
        None,
    )


def recurrence(
    plan: Plan, trial: Trial, failure: Failure, excused: Precision | None
) -> Callable[[Description, Trial], Failure | None]:
    """Finds the failure in another trial, unless it has slipped into a milder one there."""
    widest = [trial.precision, *widenings(trial.precision, trial.case.dtype)][-1]
    was_edge = is_edge(plan.description, failure)

    def recurs(description: Description, attempt: Trial) -> Failure | None:
        found = _matching(attempt, failure)
        if found is None or found.symptom != "values":
            return found
        if is_edge(description, found) and not was_edge:
            return None
        remains = _matching(attempt.under(excused or widest), failure)
        return None if bool(remains) == bool(excused) else found

    return recurs


def _second_call_alone(
    examiner: Examiner, plan: Plan, trial: Trial, failure: Failure
) -> Plan | None:
    """A call with a changed attribute may fail for that attribute, whatever came before it."""
    name = plan.description["sequence"].removeprefix(CHANGED)
    attributes = trial.case.calls[failure.call].attributes
    if not failure.call or name not in attributes:
        return None
    alone = {**plan.description, name: attributes[name], "sequence": SINGLE}
    return examiner.space.described(alone, plan.seed)


def triage(examiner: Examiner, plan: Plan, trial: Trial, failure: Failure) -> Fault:
    """Shrinks the failure without letting it slip into a milder one."""
    excused = excuse(trial, failure)
    recurs = recurrence(plan, trial, failure, excused)
    hung = trial.outcomes[-1].hung
    losses_allowed = examiner.losses + LOSSES_WHILE_SHRINKING

    def still_fails(candidate: Plan) -> tuple[Trial, Failure] | None:
        attempt = examiner.attempt(candidate, trial.precision, hurry=hung)
        found = recurs(candidate.description, attempt)
        return None if found is None else (attempt, found)

    if (alone := _second_call_alone(examiner, plan, trial, failure)) and (
        evidence := still_fails(alone)
    ):
        plan, (trial, failure) = alone, evidence
    smallest, (trial, failure) = Shrinker(
        examiner.space,
        plan,
        (trial, failure),
        still_fails,
        lambda: examiner.losses < losses_allowed,
        # A distribution is sampled under several seeds, and a failure is confirmed twice.
        weight=SAMPLING_WEIGHT if failure.gate == "distribution" else 1,
    ).shrink()
    return Fault(kind_of(smallest.description, failure, excused), smallest, trial, failure, excused)
