"""Runs a stored case again."""

from dataclasses import replace
from pathlib import Path

from opconform.backends.interface import Declaration
from opconform.backends.loading import Wrapping
from opconform.backends.names import is_name
from opconform.backends.runner import Manifest
from opconform.conformance.cases.case import Case
from opconform.conformance.judge import Executor, Trial, truths, try_case
from opconform.conformance.messages import describe_failure
from opconform.conformance.settings import Settings, settings_from
from opconform.conformance.storage import StoredCase, read_case, with_operator
from opconform.conformance.triage import excuse, kind_of
from opconform.reports.text import printable
from opconform.spec.catalogue import OWN_PREFIX
from opconform.spec.choices import among
from opconform.spec.errors import UsageError
from opconform.spec.own import FAMILY


def opened(path: str, flags: dict[str, object]) -> tuple[StoredCase, Settings]:
    """A stored case, and the settings under which a command runs it."""
    stored = read_case(Path(path))
    if flags["backend"] is None and not (stored.backend and is_name(stored.backend)):
        origin = f"It was found on {stored.backend}, but a" if stored.backend else "A"
        raise UsageError(f"Give --backend. {origin} case file never chooses what code is run.")
    return stored, settings_from({**flags, "backend": flags["backend"] or stored.backend})


def wrapping_for(stored: StoredCase) -> Wrapping:
    """How a bare function is to be called, if one is given in place of a backend."""
    operator = stored.case.operator
    name = OWN_PREFIX * (operator.family == FAMILY) + operator.name
    return Wrapping(name, stored.arrays, stored.out, stored.precision)


def _layouts_in(case: Case) -> set[str]:
    return {x.placement.layout for call in case.calls for x in call.tensors if x}


def _takes(kernel: Declaration, case: Case) -> bool:
    chosen = {**case.description, **case.calls[0].attributes}
    return (
        kernel.op == case.operator.name
        and kernel.operator.family == case.operator.family
        and kernel.covers(case.dtype, asked_for=True)
        and _layouts_in(case) <= {"contiguous", *kernel.layouts}
        and all(among(chosen[name], kernel.only[name]) for name in kernel.only.keys() & chosen)
    )


def kernels_taking(manifest: Manifest, stored: StoredCase) -> list[int]:
    case = stored.case
    kernels = [index for index, kernel in enumerate(manifest.kernels) if _takes(kernel, case)]
    if not kernels or not _layouts_in(case) <= set(manifest.layouts):
        raise UsageError(
            f"The backend {manifest.name} has no kernel that takes this case of "
            f"{case.operator.name} in {case.dtype}."
        )
    return kernels


def _check_meaning(stored: StoredCase) -> None:
    """A case may have been edited, so that the reference cannot run on it."""
    case = stored.case
    try:
        truths(replace(case, calls=case.calls + stored.earlier), stored.precision)
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError) as error:
        raise UsageError(f"The case does not fit {case.operator.signature}: {error}.") from None


def replay_case(executor: Executor, stored: StoredCase) -> list[Trial]:
    """One trial for each of the backend's kernels that takes the case."""
    manifest = executor.manifest
    kernels = kernels_taking(manifest, stored)
    stored = with_operator(stored, manifest.kernels[kernels[0]].operator)
    _check_meaning(stored)
    case, trials = stored.case, []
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
