"""Tells a crash that its case causes from one that came of what its process had run before."""

from dataclasses import replace

from opconform.conformance.cases.space import Plan
from opconform.conformance.examiner import Examiner
from opconform.conformance.gates.failure import Failure
from opconform.conformance.judge import Trial, try_case

type Sighting = tuple[Plan, Trial, Failure]
MOST_SUSPECTS_NAMED = 4


def confirmed(examiner: Examiner, shrunk: Sighting, first: Sighting) -> Sighting:
    """The smaller case, of those that fail in a new process too. If neither does, it says so.

    A kernel that damages the heap often returns, and a later, innocent call dies of it.
    """
    if _stands_alone(examiner, shrunk):
        return shrunk
    if first[1] is not shrunk[1] and _stands_alone(examiner, first):
        return first
    plan, trial, failure = shrunk
    return plan, trial, replace(failure, summary=_doubted(failure, trial.outcomes[-1].ran_before))


def _stands_alone(examiner: Examiner, sighting: Sighting) -> bool:
    _, trial, failure = sighting
    last = trial.outcomes[-1]
    if failure.gate != "crash" or not last.ran_before:
        return True
    examiner.executor.close()  # so that the next case gets a new process
    again = try_case(
        examiner.executor, examiner.kernel, trial.case, trial.precision, hurry=last.hung
    )
    return any(each.gate == "crash" for each in again.failures)


def _doubted(failure: Failure, ran_before: tuple[str, ...]) -> str:
    headline, *last_words = failure.summary.splitlines()
    suspects = ", ".join(ran_before[:MOST_SUSPECTS_NAMED])
    if (more := len(ran_before) - MOST_SUSPECTS_NAMED) > 0:
        suspects += f" and {more} more"
    lines = (
        f"{headline} This did not repeat with the case alone in a new process.",
        "The likely cause is an earlier call in the first process that damaged its memory; a race "
        "is another. So a replay may pass.",
        f"That process had run, latest first: {suspects}.",
    )
    return "\n".join([*lines, *last_words])
