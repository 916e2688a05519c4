"""Runs kernels in a child process, so that nothing they do can reach the reference."""

import faulthandler
import os
import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opconform.backends.interface import Backend
from opconform.backends.loading import Wrapping
from opconform.backends.runner import Calls, Manifest, Outcome, Ran, Runner, explain
from opconform.conformance.processes.child import Child, Lost
from opconform.conformance.settings import Settings
from opconform.spec.errors import UsageError
from opconform.spec.parcel import packed, unimportable_homes

SHORTEST_LOAD_TIMEOUT = 120.0
# With one thread, races and the faults of parallel paths would never show.
DEFAULT_THREADS = 2
# Keeps freed tensors in the heap: mapping them afresh costs more than most arithmetic on them.
QUICK_ALLOCATION = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def kernel_environment(threads: int | None, inherited: Mapping[str, str]) -> dict[str, str]:
    defaults = {
        **QUICK_ALLOCATION,
        "OMP_NUM_THREADS": str(DEFAULT_THREADS),
        # Idle threads that spin would take the cores from the judge.
        "OMP_WAIT_POLICY": "PASSIVE",
        "OPENBLAS_THREAD_TIMEOUT": "4",
        "OPENBLAS_NUM_THREADS": "1",  # NumPy's own products are not what is under test
    }
    asked = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    return {**defaults, **inherited, **asked}


def adopt_environment(threads: int | None) -> None:
    """Gives this process a kernel process's settings, before it loads a backend."""
    os.environ.update(kernel_environment(threads, os.environ))
    faulthandler.enable()


def unpacked_runner(contents: bytes) -> Runner:
    try:
        backend = pickle.loads(contents)
    except Exception as error:
        raise UsageError(f"The kernel cannot load in its own process. {explain(error)}") from None
    return Runner(backend)


class IsolatedRunner:
    """A `Runner` in a child process, which is replaced whenever a case loses or spoils it.

    It loads the backend that the settings name, unless it is given one.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        environment: Mapping[str, str] = os.environ,
        wrapping: Wrapping | None = None,
        backend: Backend | None = None,
    ) -> None:
        self._source, self._timeout = settings.backend, settings.timeout
        self._opening: tuple[Any, ...]
        if backend is None:
            self._opening = "opconform.backends.loading:open_runner", self._source, wrapping
        else:
            homes = unimportable_homes(kernel.function for kernel in backend.kernels)
            self._opening = f"{__name__}:unpacked_runner", packed(backend, homes)
        self._environment = kernel_environment(settings.threads, environment)
        self._slowest, self._is_busy = 0.0, False
        self._child: Child | None = None
        self._ran: list[str] = []  # the operators that the child has run, the latest first
        self.manifest: Manifest = self._started().call("describe")
        self.manifest.environment.setdefault("threads", self._environment["OMP_NUM_THREADS"])

    def _started(self) -> Child:
        if self._child is None:
            child, timeout = Child(self._environment), max(self._timeout, SHORTEST_LOAD_TIMEOUT)
            try:
                child.call(*self._opening, timeout=timeout)
            except BaseException as error:
                child.close()
                if isinstance(error, Lost):
                    message = f"The backend {self._source} cannot load. Its process {error}"
                    raise UsageError(message) from None
                raise
            self._child = child
        return self._child

    def run(self, index: int, invocations: Calls) -> Ran:
        (outcomes,) = self.start(index, [invocations])
        return outcomes

    def start(self, index: int, cases: Sequence[Calls], *, hurry: bool = False) -> Iterator[Ran]:
        """`hurry` gives up on a hang early, which is safe once the kernel is known to hang."""
        if self._is_busy:
            self.close()  # nobody waited for its last replies
        child, self._is_busy = self._started(), True
        child.request("start", index, cases)
        timeout = min(self._timeout, 1 + 10 * self._slowest) if hurry else self._timeout
        op = self.manifest.kernels[index].op
        return self._replies(child, op, len(cases), timeout, time.monotonic())

    def _replies(
        self, child: Child, op: str, count: int, timeout: float, started: float
    ) -> Iterator[Ran]:
        for _ in range(count):
            try:
                outcomes: Ran = child.reply(timeout)
                before, started = started, time.monotonic()
                self._slowest = max(self._slowest, started - before)
            except Lost as lost:
                crash = f"The kernel's process {lost}"
                outcomes = [Outcome(crash=crash, spoiled=True, hung=lost.hung)]
            if outcomes[-1].spoiled:
                outcomes[-1].ran_before = tuple(self._ran)
                self.close()
                yield outcomes
                break
            if self._ran[:1] != [op]:
                self._ran = [op, *(other for other in self._ran if other != op)]
            yield outcomes
        self._is_busy = False

    def close(self) -> None:
        """Ends the child. A further case starts another."""
        if self._child is not None:
            self._child.close()
            self._child, self._ran = None, []
