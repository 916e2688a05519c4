"""Runs cells against a backend in its own process. Pytest and the command line both use this."""

import os
import traceback
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from threadpoolctl import ThreadpoolController

from opconform.conformance.cell import Finished, run_cell
from opconform.conformance.environment import host_environment
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.selection import blank_cell
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import dtype_of


class Worker:
    def __init__(self, settings: Settings, environment: Mapping[str, str] = os.environ) -> None:
        self._settings = settings
        self._runner = IsolatedRunner(settings, environment=environment)
        self._environment = host_environment() | self._runner.manifest.environment
        self._thread_pools = ThreadpoolController()

    def run(self, op: str, dtype: str) -> dict[str, Any]:
        """A cell's report for `Record.add`, in builtins only, which pytest-xdist can carry."""
        operator, stored_as = operator_named(op), dtype_of(dtype)
        try:
            with self._thread_pools.limit(limits=1):  # the other workers want the cores
                finished = run_cell(self._runner, operator, stored_as, self._settings)
        except Exception:
            self._runner.close()  # it may be in the middle of a message
            finished = Finished(blank_cell(operator, stored_as))
            finished.cell.status, finished.cell.reason = "error", traceback.format_exc()
        return {
            "backend": self._runner.manifest.name,
            "environment": self._environment,
            "cell": asdict(finished.cell),
            "cases": finished.cases,
        }

    def close(self) -> None:
        self._runner.close()
