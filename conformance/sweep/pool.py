"""Spreads a sweep's parts over worker processes, and keeps its one cell up to date."""

import threading
from collections import deque
from pathlib import Path
from typing import Any

import msgspec

from opconform.conformance.pool import Pool
from opconform.conformance.record import Record
from opconform.conformance.selection import cells_of_all_shards
from opconform.conformance.settings import Settings
from opconform.conformance.sweep.inputs import inputs_to_sweep
from opconform.reports.results import Cell
from opconform.reports.sweeps import concluded, joined
from opconform.reports.text import printable
from opconform.spec.errors import UsageError

PARTS_PER_JOB = 16


class SweepPool(Pool):
    """Raises UsageError for what cannot be swept, before anything is written."""

    WORKER, METHOD = "opconform.conformance.sweep.worker:SweepWorker", "sweep"
    UNFINISHED = "The results have the parts that were swept."

    def __init__(self, settings: Settings) -> None:
        cells = cells_of_all_shards(settings) if settings.ops and settings.dtypes else []
        if len(cells) != 1 or len(settings.ops) > 1 or len(set(settings.dtypes)) > 1:
            raise UsageError(
                "A sweep takes one operator and one dtype, as in --op exp --dtype float32."
            )
        (index, count), total = settings.part, inputs_to_sweep(*cells[0]).parts
        if count > total:
            raise UsageError(
                f"There are more shards ({count}) than this sweep has parts ({total})."
            )
        super().__init__(settings, Record(settings, cells))
        # Shards are dealt parts in turn, since neighbours cost about the same.
        self._parts = parts = range(index - 1, total, count)
        starts = range(0, len(parts), PARTS_PER_JOB)
        self.jobs = deque((parts[start : start + PARTS_PER_JOB],) for start in starts)
        self._cell: Cell | None = None
        self._trouble, self._lock = "", threading.Lock()
        results = self.record.results
        results.command, results.effort = printable(settings.sweep_command), "sweep"

    def _finish(self, report: dict[str, Any]) -> Cell:
        with self._lock:
            more = Cell.from_json(report["cell"])
            self._cell = cell = joined(self._cell, more) if self._cell else more
            # Each worker stores a case of each fault, and one is enough.
            names = {Path(finding.case).name for finding in cell.findings}
            cases = {name: text for name, text in report["cases"].items() if name in names}
            cell = concluded(cell, len(self._parts), self._trouble)
            return self.record.add({**report, "cell": msgspec.to_builtins(cell), "cases": cases})

    def _lose(self, job: tuple[Any, ...], reason: str) -> Cell:
        with self._lock:
            self._trouble, results = printable(reason), self.record.results
            if self._cell is None:
                return self.record.mark_lost(results.cells[0].name, reason)
            cell = msgspec.to_builtins(concluded(self._cell, len(self._parts), self._trouble))
            return self.record.add(
                {"backend": results.backend, "environment": {}, "cell": cell, "cases": {}}
            )
