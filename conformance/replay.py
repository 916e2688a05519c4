"""Runs a stored case again."""

from opconform.backends.interface import Declaration
from opconform.backends.loading import Wrapping
from opconform.conformance.cases.case import Case
from opconform.conformance.judge import Executor, Trial, try_case
from opconform.conformance.messages import describe_failure
from opconform.conformance.storage import StoredCase
from opconform.conformance.triage import excuse, kind_of
from opconform.reports.text import printable
from opconform.spec.choices import among
from opconform.spec.errors import UsageError


def wrapping_for(stored: StoredCase) -> Wrapping:
    """How a bare function is to be called, if one is given in place of a backend."""
    return Wrapping(stored.case.operator.name, stored.arrays, stored.out, stored.precision)


def _takes(kernel: Declaration, case: Case) -> bool:
    chosen = {**case.description, **case.calls[0].attributes}
    layouts = {x.placement.layout for call in case.calls for x in call.tensors if x}
    return (
        kernel.op == case.operator.name
        and kernel.covers(case.dtype, asked_for=True)
        and layouts <= {"contiguous", *kernel.layouts}
        and all(among(chosen[name], kernel.only[name]) for name in kernel.only.keys() & chosen)
    )


def replay_case(executor: Executor, stored: StoredCase) -> list[Trial]:
    """One trial for each of the backend's kernels that takes the case."""
    case, manifest = stored.case, executor.manifest
    kernels = [index for index, kernel in enumerate(manifest.kernels) if _takes(kernel, case)]
    layouts = {x.placement.layout for call in case.calls for x in call.tensors if x}
    if not kernels or not layouts <= set(manifest.layouts):
        raise UsageError(
            f"The backend {manifest.name} has no kernel that takes this case of "
            f"{case.operator.name} in {case.dtype}."
        )
    trials = []
    for kernel in kernels:
        precision = manifest.kernels[kernel].precision
        for call in stored.earlier:
            before = Case(case.operator, case.dtype, {}, (call,))
            if all(x is None or x.placement.layout in manifest.layouts for x in call.tensors):
                try_case(executor, kernel, before, precision)
        trials.append(try_case(executor, kernel, case, precision))
    return trials


def messages_of(trials: list[Trial]) -> list[str]:
    """A message for each distinct failure."""
    messages = {}
    for trial in trials:
        for failure in reversed(trial.failures):
            excused = excuse(trial, failure)
            kind = kind_of(trial.case.description, failure, excused)
            message = printable(describe_failure(kind, trial, failure, excused))
            messages[id(trial), failure.symptom, failure.output] = message
    return list(reversed(messages.values()))
