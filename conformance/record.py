"""Gathers a run's cells as they finish, and writes its output folder."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from opconform.conformance.selection import blank_cell
from opconform.conformance.settings import Settings
from opconform.reports.files import write_reports
from opconform.reports.results import Cell, Results
from opconform.spec.dtypes import DType
from opconform.spec.errors import UsageError
from opconform.spec.files import write_atomically
from opconform.spec.operator import Operator


class Record:
    """Every planned cell has a status from the start, so an interrupted run still says all."""

    def __init__(self, settings: Settings, planned: Iterable[tuple[Operator, DType]]) -> None:
        self.folder = Path(settings.out)
        cells = [blank_cell(operator, dtype) for operator, dtype in planned]
        self._places = {cell.name: place for place, cell in enumerate(cells)}
        self.results = Results(
            settings.backend, {}, settings.seed, settings.effort, settings.command, cells
        )
        # Found out now, not after the work is done.
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise UsageError(f"Cannot write to {self.folder}: {error.strerror}.") from None

    def add(self, report: dict[str, Any]) -> Cell:
        cell = Cell.from_json(report["cell"])
        self.results.backend, self.results.environment = report["backend"], report["environment"]
        self.results.cells[self._places[cell.name]] = cell
        for name, text in report["cases"].items():
            write_atomically(self.folder / "cases" / Path(name).name, text)
        return cell

    def mark_lost(self, name: str, reason: str) -> Cell:
        """For a cell whose worker died."""
        cell = self.results.cells[self._places[name]]
        cell.status, cell.reason = "error", reason
        return cell

    def write(self) -> None:
        write_reports(self.results, self.folder)
