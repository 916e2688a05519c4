"""Turns a failing case into a fault: its kind, its smallest case, and what that case needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, count
from math import copysign, isfinite
from typing import Any

from opconform.conformance.cases.space import SINGLE, Plan
from opconform.conformance.cases.values import EXTREME_KINDS
from opconform.conformance.crashes import confirmed
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial
from opconform.conformance.shrinking import Shrinker
from opconform.reference.evaluate import Expected
from opconform.reports.results import Kind
from opconform.spec.choices import Description, Option, Size, among
from opconform.spec.dtypes import FLOAT32, DType
from opconform.spec.precision import Precision
from opconform.spec.tolerances import MODERATE_EXPONENT

LOSSES_WHILE_SHRINKING = 6
SAMPLING_WEIGHT = 12
StillFails = Callable[[Plan], tuple[Trial, Failure] | None]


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
        if failure.gate == self.failure.gate == "distribution":
            # A weak generator fails in most cases, and each would cost seconds to shrink.
            return _test_of(failure) == _test_of(self.failure) or self.arises_in(plan)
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
            elif (
                choice.role in ("layout", "sequence") or _is_rare(choice, needed) or name == "rank"
            ):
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
                    name if self.kind == "edge" or _is_rare(choice, value) else f"{name}={value}"
                )
            elif isinstance(choice, Size) and not 0 < value <= 8:
                needs.add("large" if value else "empty")
        if self.trial.case.operator.is_elementwise and self.plan.call.cost > 8:
            needs.add("large")  # in whatever shape
        return self.kind, self.failure.symptom, self.failure.output, self.passes_with, sorted(needs)


def _is_rare(option: Option, value: Any) -> bool:
    return value in option.rare or not option.lists(value)


def _test_of(failure: Failure) -> list[str]:
    """Which test of a distribution failed: the first words of its summary."""
    return [word for word in failure.summary.split() if word.isalpha()][:2]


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
    for many in range(1, len(available) + 1):
        for chosen in combinations(available, many):
            yield replace(precision, **{k: v for each in chosen for k, v in each.items()})


def _matching(trial: Trial, failure: Failure) -> Failure | None:
    same = (f for f in trial.failures if (f.symptom, f.output) == (failure.symptom, failure.output))
    return next(same, None)


def excuse(trial: Trial, failure: Failure) -> Precision | None:
    """The narrowest wider declarations under which the failure goes away."""
    if failure.symptom != "values":
        return None
    wider = widenings(trial.precision, trial.case.dtype)
    return next((each for each in wider if _is_right_under(each, trial, failure)), None)


def _is_right_under(precision: Precision, trial: Trial, failure: Failure) -> bool:
    """A misplaced NaN or infinity is no imprecision, even where a declaration stops judging it."""
    again, worst = trial.under(precision), failure.worst
    if _matching(again, failure):
        return False
    if worst is None or (isfinite(worst.got) and isfinite(worst.expected)):
        return True
    right = again.expected[failure.call].results[failure.output]
    assert isinstance(right, Expected)
    return right.radius is None or isfinite(right.radius[worst.index])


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
        is_excused = _is_right_under(excused or widest, attempt, found)
        return found if is_excused == bool(excused) else None

    return recurs


def _as_sequence(examiner: Examiner, plan: Plan, still_fails: StillFails) -> Plan | None:
    """A plan that holds the earlier call too, if the failure came of what a cache kept.

    Each attempt has a size that no earlier one had, so the kernel meets it afresh.
    """
    sequences = plan.choices["sequence"]
    assert isinstance(sequences, Option)
    sizes = [c for c in plan.choices.values() if isinstance(c, Size) and not c.minor]
    if not sizes or plan.description["sequence"] != SINGLE or plan.call.cost > 2**12:
        return None
    size = sizes[-1]
    lengths = count(plan.description[size.name] + 6 * size.multiple_of, size.multiple_of)

    def afresh(description: Description, sequence: str) -> Plan | None:
        changes = {size.name: next(lengths), "sequence": sequence}
        return examiner.space.described(description | changes, plan.seed)

    def passes(candidate: Plan | None) -> bool:
        return candidate is not None and still_fails(candidate) is None

    if not passes(afresh(plan.description, SINGLE)):
        return None
    for sequence in (*sequences.rare, *sequences.common[1:]):
        candidate = afresh(plan.description, sequence)
        if candidate and (found := still_fails(candidate)) and found[1].call:
            trial, failure = found
            attributes = trial.case.calls[failure.call].attributes
            second = {name: attributes.get(name, x) for name, x in candidate.description.items()}
            if all(passes(afresh(second, SINGLE)) for _ in range(4)):
                return afresh(plan.description, sequence)
    return None


def _on_plain_values(
    examiner: Examiner, plan: Plan, trial: Trial, failure: Failure
) -> tuple[Plan, Trial, Failure] | None:
    """The case with normal values, if no declaration excuses that. Tiny ones hide gross errors."""
    plain = examiner.space.described({**plan.description, "values": "normal"}, plan.seed)
    if plain is None or plain.description == plan.description:
        return None
    attempt = examiner.attempt(plain, trial.precision)
    found = _matching(attempt, failure)
    return (plain, attempt, found) if found and not excuse(attempt, found) else None


def triage(examiner: Examiner, plan: Plan, trial: Trial, failure: Failure) -> Fault:
    """Shrinks the failure without letting it slip into a milder one."""
    excused = excuse(trial, failure)
    if excused and (worse := _on_plain_values(examiner, plan, trial, failure)):
        (plan, trial, failure), excused = worse, None
    recurs = recurrence(plan, trial, failure, excused)
    hung = trial.outcomes[-1].hung
    losses_allowed = examiner.losses + LOSSES_WHILE_SHRINKING

    def still_fails(candidate: Plan) -> tuple[Trial, Failure] | None:
        attempt = examiner.attempt(candidate, trial.precision, hurry=hung)
        found = recurs(candidate.description, attempt)
        return None if found is None else (attempt, found)

    if failure.gate in ("bound", "form") and examiner.history(plan):
        sequence = _as_sequence(examiner, plan, still_fails)
        if sequence and (evidence := still_fails(sequence)):
            plan, (trial, failure) = sequence, evidence
    smallest, seen = Shrinker(
        examiner.space,
        plan,
        (trial, failure),
        still_fails,
        lambda: examiner.losses < losses_allowed,
        # A distribution is sampled under several seeds, and a failure is confirmed twice.
        weight=SAMPLING_WEIGHT if failure.gate == "distribution" else 1,
    ).shrink()
    smallest, trial, failure = confirmed(examiner, (smallest, *seen), (plan, trial, failure))
    return Fault(kind_of(smallest.description, failure, excused), smallest, trial, failure, excused)
