"""Finds the operators that execute a mutant's line, and checks them until one fails."""

import contextlib
import random
import resource
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil

from benchmarks.mutation.mutants import FOLDER, Mutant, kernels_with
from opconform.spec.catalogue import operator_named
from tests.kernels.first_failure import first_failure
from tests.kernels.registry import Entry

Coverage = dict[tuple[str, int], set[str]]  # the operators that execute each line of each file

MOST_OPERATORS_IN_DEPTH = 2  # of those that share a line; the rest get quick checks of two dtypes
MOST_CPU_SECONDS = 30  # for one cell
MOST_EXTRA_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Death:
    gate: str
    effort: str


class _TimedOut(BaseException):
    pass


def _entry(op: str, kernel: Callable, dtype: str) -> Entry:
    return Entry(op, op, kernel, {"dtypes": [dtype]}, batch=0)


def _dtypes(op: str) -> list[str]:
    """Most faults show in float32, and those of precision in bfloat16."""
    names = [dtype.name for dtype in operator_named(op).dtypes]
    return sorted(names, key=lambda name: (name != "float32", name != "bfloat16"))


def _traced_dtypes(op: str) -> set[str]:
    """One of each kind for which a kernel may have lines of its own."""
    names = _dtypes(op)
    return {names[0], *{"float64"} & {*names}, *[name for name in names if "int" in name][:1]}


def _traced(op: str, kernel: Callable, coverage: Coverage) -> Callable:
    def trace(frame, event, argument):
        if not (path := frame.f_code.co_filename).startswith(str(FOLDER)):
            return None
        if event == "line":
            coverage[path, frame.f_lineno].add(op)
        return trace

    def traced(*tensors, **attributes):
        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            return kernel(*tensors, **attributes)
        finally:
            sys.settrace(previous)

    return traced


def covered_lines(kernels: dict[str, Callable]) -> Coverage:
    """From quick checks of the kernels as they are, which must pass."""
    coverage: Coverage = defaultdict(set)
    for op, kernel in kernels.items():
        for dtype in _traced_dtypes(op):
            _entry(op, _traced(op, kernel, coverage), dtype).check(0, effort="quick")
    return dict(coverage)


def operators_meeting(mutant: Mutant, coverage: Coverage) -> list[str]:
    ops = sorted({op for line in mutant.lines for op in coverage.get((str(mutant.path), line), ())})
    random.Random(mutant.name).shuffle(ops)
    own = mutant.name.partition(":")[0].partition(".")[2]
    return sorted(ops, key=lambda op: op != own)


def _cells(ops: list[str], every_dtype: bool) -> Iterator[tuple[str, str, str]]:
    """Efforts, operators and dtypes, the cheapest first."""
    few = ops[:MOST_OPERATORS_IN_DEPTH]
    for effort, operators, dtypes in (
        ("quick", ops, slice(2)),
        ("quick", few, slice(2, None)),
        ("standard", few, slice(None if every_dtype else 2)),
    ):
        yield from ((effort, op, dtype) for op in operators for dtype in _dtypes(op)[dtypes])


def _raise_timed_out(*_: object) -> None:
    raise _TimedOut


@contextlib.contextmanager
def _limited() -> Iterator[None]:
    """A mutant may loop for ever, or ask for all the memory there is."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    most = psutil.Process().memory_info().vms + MOST_EXTRA_BYTES
    handler = signal.signal(signal.SIGPROF, _raise_timed_out)
    resource.setrlimit(resource.RLIMIT_AS, (most, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def hunt(
    mutant: Mutant, ops: list[str], seed: int = 0, *, every_dtype: bool = True
) -> Death | None:
    """How the mutant died, or None if it passed every cell."""
    kernels = kernels_with(mutant)
    for effort, op, dtype in _cells(ops, every_dtype):
        try:
            with _limited():
                failure = first_failure(_entry(op, kernels[op], dtype), seed, effort=effort)
        except _TimedOut:
            return Death("timeout", effort)
        if failure:
            return Death(failure.gate, effort)
    return None
