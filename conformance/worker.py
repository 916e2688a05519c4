"""Runs cells against a backend in its own process. Pytest and the command line both use this."""

import os
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from threadpoolctl import ThreadpoolController

from opconform.conformance.cell import Finished, run_cell
from opconform.conformance.environment import host_environment
from opconform.conformance.known_file import Entry
from opconform.conformance.own_operators import operators_with
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.selection import blank_cell
from opconform.conformance.settings import Settings
from opconform.reports.text import printable
from opconform.spec.dtypes import dtype_of
from opconform.spec.errors import UsageError


class Worker:
    """`number` reaches the kernels as OPCONFORM_WORKER, so that a backend can choose a GPU."""

    def __init__(
        self,
        settings: Settings,
        number: int = 0,
        known: Sequence[Entry] = (),
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        self._settings, self._known = settings, known
        environment = {**environment, "OPCONFORM_WORKER": str(number)}
        self._runner = IsolatedRunner(settings, environment=environment)
        self._operators = operators_with(self._runner.manifest)
        facts = host_environment() | self._runner.manifest.environment
        self._environment = {printable(name): printable(fact) for name, fact in facts.items()}
        self._thread_pools = ThreadpoolController()

    def run(self, op: str, dtype: str) -> dict[str, Any]:
        """A cell's report for `Record.add`, in builtins only, which pytest-xdist can carry."""
        operator, stored_as = self._operators[op], dtype_of(dtype)
        known = [entry for entry in self._known if (entry.op, entry.dtype) == (op, dtype)]
        try:
            with self._thread_pools.limit(limits=1):  # the other workers want the cores
                finished = run_cell(self._runner, operator, stored_as, self._settings, known)
        except Exception as error:
            self._runner.close()  # it may be in the middle of a message
            finished = Finished(blank_cell(operator, stored_as))
            cause = str(error) if isinstance(error, UsageError) else traceback.format_exc()
            finished.cell.status, finished.cell.reason = "error", printable(cause)
        return {
            "backend": printable(self._runner.manifest.name),
            "environment": self._environment,
            "cell": msgspec.to_builtins(finished.cell),
            "cases": finished.cases,
        }

    def close(self) -> None:
        self._runner.close()
