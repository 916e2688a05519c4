"""Runs kernels in a child process, so that nothing they do can reach the reference."""

import os
import time
from collections.abc import Mapping, Sequence

from opconform.backends.loading import Wrapping
from opconform.backends.runner import Invocation, Manifest, Outcome
from opconform.conformance.processes.child import Child, Lost
from opconform.conformance.settings import Settings
from opconform.spec.errors import UsageError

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
    }
    asked = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    return {**defaults, **inherited, **asked}


class IsolatedRunner:
    """A `Runner` in a child process, which is replaced whenever a case loses or spoils it."""

    def __init__(
        self,
        settings: Settings,
        *,
        environment: Mapping[str, str] = os.environ,
        wrapping: Wrapping | None = None,
    ) -> None:
        self._source, self._timeout, self._wrapping = settings.backend, settings.timeout, wrapping
        self._environment = kernel_environment(settings.threads, environment)
        self._slowest = 0.0
        self._child: Child | None = None
        self.manifest: Manifest = self._started().call("describe")
        self.manifest.environment.setdefault("threads", self._environment["OMP_NUM_THREADS"])

    def _started(self) -> Child:
        if self._child is None:
            child, timeout = Child(self._environment), max(self._timeout, SHORTEST_LOAD_TIMEOUT)
            try:
                opener = "opconform.backends.loading:open_runner"
                child.call(opener, self._source, self._wrapping, timeout=timeout)
            except BaseException as error:
                child.close()
                if isinstance(error, Lost):
                    message = f"The backend {self._source} cannot load. Its process {error}"
                    raise UsageError(message) from None
                raise
            self._child = child
        return self._child

    def run(
        self, index: int, invocations: Sequence[Invocation], *, hurry: bool = False
    ) -> list[Outcome]:
        """`hurry` gives up on a hang early, which is safe once the kernel is known to hang."""
        child, started = self._started(), time.monotonic()
        timeout = min(self._timeout, 1 + 10 * self._slowest) if hurry else self._timeout
        try:
            outcomes: list[Outcome] = child.call("run", index, invocations, timeout=timeout)
            self._slowest = max(self._slowest, time.monotonic() - started)
        except Lost as lost:
            outcomes = [Outcome(crash=f"The kernel's process {lost}", spoiled=True, hung=lost.hung)]
        if outcomes[-1].spoiled:
            self.close()
        return outcomes

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None
