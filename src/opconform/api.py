"""Checking one kernel from anyone's own test, in this process."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from opconform.backends.interface import Backend, name_of, usual_dtypes
from opconform.backends.runner import Runner
from opconform.conformance.cell import run_cell
from opconform.conformance.judge import Executor
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.replay import messages_of, replay_case, wrapping_for
from opconform.conformance.selection import with_shapes
from opconform.conformance.settings import Settings
from opconform.conformance.storage import read_case
from opconform.reports.results import KINDS, Cell
from opconform.spec.catalogue import catalogue, operator_named
from opconform.spec.files import write_atomically
from opconform.spec.operator import Operator


class Nonconformance(AssertionError):
    """A kernel is wrong, or could not be shown to be right."""

    def __init__(self, message: str, cells: Sequence[Cell] = ()) -> None:
        super().__init__(message)
        self.cells = list(cells)
        findings = (finding for cell in cells for finding in cell.findings)
        self.findings = sorted(findings, key=lambda finding: KINDS.index(finding.kind))


def check(
    op: str | Operator,
    kernel: Callable[..., Any],
    *,
    arrays: str = "numpy",
    dtypes: Iterable[object] | None = None,
    layouts: Iterable[str] | None = None,
    only: Mapping[str, object] | None = None,
    out: bool = False,
    precision: str = "strict",
    tf32: bool = False,
    flush_subnormals: bool = False,
    finite_only: bool = False,
    reason: str = "",
    effort: str = "standard",
    seed: int = 0,
    shapes: str | os.PathLike[str] | None = None,
    isolate: bool = False,
    timeout: float = Settings.timeout,
) -> list[Cell]:
    """Tests `kernel` as an implementation of the operator `op`, and returns a cell for each dtype.

    Raises `Nonconformance` unless it passes. The keywords are those of `Backend` and its `kernel`.
    `shapes` is a preset or a shapes file, whose cases replace the generated ones. With `isolate`
    the kernel runs in a child process, where a crash, or a hang of `timeout` seconds, is a finding.
    """
    __tracebackhide__ = True
    operator = operator_named(op)
    settings = Settings(
        backend=_source_of(kernel),
        effort=effort,
        seed=seed,
        timeout=timeout,
        shapes=None if shapes is None else os.fspath(shapes),
    )
    backend = Backend(name_of(kernel), arrays=arrays, reason=reason)
    backend.kernel(
        operator,
        dtypes=dtypes,
        layouts=layouts,
        only=only,
        out=out,
        precision=precision,
        tf32=tf32,
        flush_subnormals=flush_subnormals,
        finite_only=finite_only,
    )(kernel)
    tested = backend.kernels[0].declaration.dtypes or usual_dtypes(operator)
    if settings.shapes is not None:
        cells_wanted = [(operator, dtype) for dtype in tested]
        operators = catalogue() | {operator.name: operator}
        tested = tuple(dtype for _, dtype in with_shapes(cells_wanted, settings.shapes, operators))
    runner: Executor = IsolatedRunner(settings, backend=backend) if isolate else Runner(backend)
    with closing(runner):
        finished = [run_cell(runner, operator, dtype, settings) for dtype in tested]
    cells = [each.cell for each in finished]
    judged = any(cell.cases for cell in cells)
    acceptable = ("pass", "unsupported") if judged else ()
    texts = [cell.text for cell in cells if cell.status not in acceptable]
    if not texts:
        return cells
    try:
        for each in finished:
            for name, text in each.cases.items():
                write_atomically(Path(settings.out, "cases", name), text)
    except OSError as error:
        texts.append(f"The cases could not be stored in {settings.out}: {error.strerror}.")
    raise Nonconformance("\n\n".join(texts), cells)


def replay(case: str | os.PathLike[str], kernel: Callable[..., Any]) -> None:
    """Runs a stored case on `kernel`, in this process. Raises `Nonconformance` unless it passes."""
    __tracebackhide__ = True
    stored = read_case(Path(case))
    with closing(Runner(wrapping_for(stored).around(kernel))) as runner:
        trials = replay_case(runner, stored)
        messages = messages_of(trials)
    if refusal := trials[0].unsupported:
        messages.append(f"Nothing was judged, since the kernel refused the case: {refusal}")
    if messages:
        raise Nonconformance("\n\n".join(messages))


def _source_of(kernel: Callable[..., Any]) -> str:
    """How the command line can find the kernel; empty if it cannot."""
    module = sys.modules.get(getattr(kernel, "__module__", None) or "")
    name = name_of(kernel)
    # Importing a script would run its own call of `check` again.
    if not inspect.isfunction(kernel) or module is None or module.__name__ == "__main__":
        return ""
    if getattr(module, name, None) is not kernel or not getattr(module, "__file__", None):
        return ""
    if module.__package__:
        return f"{module.__name__}:{name}"
    return f"{os.path.relpath(inspect.getfile(module))}:{name}"
