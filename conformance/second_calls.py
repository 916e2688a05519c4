"""Sequences whose second call changes an attribute, and so has other choices than the plan's."""

from opconform.conformance.cases.case import with_another
from opconform.conformance.cases.space import CHANGED, SINGLE, Plan, Space
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial


def second_call(space: Space, plan: Plan) -> Plan | None:
    """The changed call on its own, if the plan has one."""
    changed = with_another(space, plan, plan.description["sequence"].removeprefix(CHANGED))
    return changed and space.described({**changed.description, "sequence": SINGLE}, plan.seed)


def as_it_failed(
    examiner: Examiner, plan: Plan, trial: Trial, failure: Failure
) -> tuple[Plan, Trial, Failure]:
    """A second call that also fails on its own is a fault of its choices, not of the sequence."""
    last = trial.outcomes[-1]
    perhaps_second = failure.call or last.spoiled  # a lost process cannot say which call it was
    if perhaps_second and (alone := second_call(examiner.space, plan)):
        again = examiner.attempt(alone, trial.precision, hurry=last.hung)
        for other in again.failures:
            if (other.symptom, other.output) == (failure.symptom, failure.output):
                return alone, again, other
    return plan, trial, failure
