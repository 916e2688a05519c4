"""Gathers a run's cells as they finish, and keeps its output folder up to date."""

import contextlib
import hashlib
import tempfile
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import opconform
from opconform.conformance.known_file import read_known
from opconform.conformance.large.shapes import read_shapes
from opconform.conformance.own_operators import operators_of_run
from opconform.conformance.selection import blank_cell, cells_of_all_shards
from opconform.conformance.settings import Settings
from opconform.reports.files import RENDERED, point_cases_at, write_cases, write_reports
from opconform.reports.results import Cell, Results, Shard
from opconform.reports.runs import merged_facts
from opconform.reports.text import printable
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import DType
from opconform.spec.errors import UsageError
from opconform.spec.files import write_atomically
from opconform.spec.operator import Operator
from opconform.spec.tolerances import tolerance_table

REST_PER_CHECKPOINT = 20  # times its own duration, so that checkpoints take under 5% of a core


class Record:
    """Every planned cell has a status from the start, so an interrupted run still says all.

    results.json is rewritten as cells finish, for the run that is killed outright.
    """

    def __init__(self, settings: Settings, planned: Iterable[tuple[Operator, DType]]) -> None:
        self.folder = Path(settings.out)
        self.written_to: Path | None = None
        cells = [blank_cell(operator, dtype) for operator, dtype in planned]
        self._places = {cell.name: place for place, cell in enumerate(cells)}
        self.results = Results(
            printable(settings.backend),
            {},
            settings.seed,
            settings.effort,
            printable(settings.command),
            cells,
            datetime.now(UTC).isoformat(timespec="seconds"),
            tolerance_table(),
            _shard_of(settings),
            sum(len(operator.dtypes) for operator in catalogue().values()),
        )
        check_writable(self.folder)
        self._lines = [cell.to_json() for cell in cells]
        self._cases: dict[str, str] = {}
        self._unsaved: dict[str, str] = {}
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._closed, self._rest = False, 0.0
        threading.Thread(target=self._keep_saved, daemon=True).start()

    @property
    def has_finished_cells(self) -> bool:
        return any(cell.status != "not_run" for cell in self.results.cells)

    def add(self, report: dict[str, Any]) -> Cell:
        """Any thread may call this."""
        cell = Cell.from_json(report["cell"])
        with self._lock:
            self.results.backend = report["backend"]
            self.results.environment = merged_facts(self.results.environment, report["environment"])
            self._cases |= report["cases"]
            self._unsaved |= report["cases"]
            self._put(cell)
        return cell

    def mark_lost(self, name: str, reason: str) -> Cell:
        """For a cell whose worker died."""
        with self._lock:
            cell = self.results.cells[self._places[name]]
            if cell.status == "not_run":
                self._put(cell := replace(cell, status="error", reason=printable(reason)))
        return cell

    def _put(self, cell: Cell) -> None:
        place = self._places[cell.name]
        self.results.cells[place], self._lines[place] = cell, cell.to_json()
        if cell.seconds > self._rest:
            self._try_checkpoint()
        else:
            self._changed.set()

    def _keep_saved(self) -> None:
        """Cells too quick to pay for a checkpoint each, as those with no kernel, share one."""
        while self._changed.wait() and not self._closed:
            with self._lock:
                self._try_checkpoint()
            time.sleep(self._rest)

    def _try_checkpoint(self) -> None:
        if self._closed:
            return
        self._changed.clear()
        started = time.thread_time()
        with contextlib.suppress(OSError):  # the last one stands, and the next may find room
            self._checkpoint()
        self._rest = REST_PER_CHECKPOINT * (time.thread_time() - started)

    def _checkpoint(self) -> None:
        for name in RENDERED:
            (self.folder / name).unlink(missing_ok=True)  # an earlier run's
        write_cases(self._unsaved, self.folder)
        self._unsaved.clear()
        write_atomically(self.folder / "results.json", self.results.to_json(self._lines))

    def write(self) -> str:
        """Writes all the reports, elsewhere if it must. Returns what went wrong, if anything."""
        with self._lock:
            self._closed = True
            self._changed.set()
        try:
            self._checkpoint()
            write_reports(self.results, self.folder)
            self.written_to = self.folder
            return ""
        except OSError as error:
            trouble = f"Cannot write to {self.folder}: {error.strerror}."
        try:
            spare = Path(tempfile.mkdtemp(prefix="opconform-results-"))
            write_cases(self._cases, spare)
            point_cases_at(spare, self.results, self._cases)
            write_reports(self.results, spare)
        except OSError:
            return f"{trouble} Its results.json, if any, has the cells that finished before that."
        self.written_to = spare
        return f"{trouble} The results are in {spare} instead."


def check_writable(folder: Path) -> None:
    """Finds out now, not after the work is done."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None


def _shard_of(settings: Settings) -> Shard | None:
    if settings.shard is None:
        return None
    cells = [blank_cell(*pair) for pair in cells_of_all_shards(settings)]
    planned = [(cell.op, cell.dtype, cell.family) for cell in cells]
    known = [] if settings.known is None else read_known(settings.known)
    source = Path(settings.backend.partition(".py:")[0].removesuffix(".py") + ".py")
    # Paths and newlines may differ from machine to machine, so neither counts.
    run = {
        "opconform": opconform.__version__,
        "seed": str(settings.seed),
        "effort": settings.effort,
        "threads": str(settings.threads),
        "selection of cells": _digest((planned, bool(settings.dtypes))),
        "known failures": _digest([(e.op, e.dtype, e.kind, e.when) for e in known]),
        "shapes": _digest(settings.shapes and _listed_shapes(settings, settings.shapes)),
        "backend file": _digest(source.read_bytes().splitlines() if source.is_file() else None),
    }
    return Shard(*settings.part, run, planned)


def _listed_shapes(settings: Settings, source: str) -> list[tuple[object, ...]]:
    return [(x.op, x.choices, x.dtypes) for x in read_shapes(source, operators_of_run(settings))]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
