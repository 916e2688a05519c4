"""Spreads a run's cells over worker processes, for the command line."""

import os
import queue
import threading
from collections import deque
from collections.abc import Generator, Sequence
from typing import Any

from opconform.conformance.known_file import Entry
from opconform.conformance.processes.child import Child, Lost
from opconform.conformance.processes.isolation import QUICK_ALLOCATION, THREAD_VARIABLES
from opconform.conformance.record import Record
from opconform.conformance.settings import Settings
from opconform.reports.results import Cell
from opconform.spec.errors import UsageError

MOST_DEFAULT_WORKERS = 8  # each may hold a framework and a GPU context


def worker_count(given: str | None) -> int:
    if given is not None and given != "auto":
        if not given.isdecimal():
            raise UsageError(f"-n takes a number of workers or auto, not {given!r}.")
        return max(int(given), 1)
    return min(os.process_cpu_count() or 1, MOST_DEFAULT_WORKERS)


class Pool:
    """A thread for each worker hands it one job at a time, and replaces it if it dies.

    The threads put cells in the record themselves, where no Ctrl-C can come between.
    """

    WORKER, METHOD = "opconform.conformance.worker:Worker", "run"
    UNFINISHED = "The cells that had not finished are marked not_run."

    def __init__(self, settings: Settings, record: Record, known: Sequence[Entry] = ()) -> None:
        self._settings, self.record, self._known = settings, record, known
        self.jobs: deque[tuple[Any, ...]] = deque((x.op, x.dtype) for x in record.results.cells)
        self._done: queue.SimpleQueue[Cell | Exception] = queue.SimpleQueue()
        self._children: list[Child] = []
        self._stopped = False

    def run(self, workers: int) -> Generator[Cell]:
        """Yields each cell once it is in the record."""
        count = len(self.jobs)
        threads = [
            threading.Thread(target=self._drive, args=(number,))
            for number in range(min(workers, count))
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in range(count):
                if isinstance(done := self._done.get(), Exception):
                    raise done
                yield done
        finally:
            self._stopped = True
            for thread in threads:
                while thread.is_alive():
                    for child in self._children:
                        child.kill()
                    thread.join(0.05)

    def _finish(self, report: dict[str, Any]) -> Cell:
        return self.record.add(report)

    def _lose(self, job: tuple[Any, ...], reason: str) -> Cell:
        return self.record.mark_lost("-".join(job), reason)

    def _drive(self, number: int) -> None:
        child = None
        while not self._stopped:
            try:
                job = self.jobs.popleft()
            except IndexError:
                break
            try:
                if child is None:
                    single_threaded = dict.fromkeys(THREAD_VARIABLES, "1")
                    child = Child({**QUICK_ALLOCATION, **os.environ, **single_threaded})
                    self._children.append(child)
                    arguments = self._settings, number, self._known, {**os.environ}
                    child.call(self.WORKER, *arguments)
                self._done.put(self._finish(child.call(self.METHOD, *job)))
            except Lost as lost:
                child = None
                if not self._stopped:
                    self._done.put(self._lose(job, f"Its worker {lost}"))
            except Exception as error:
                self._done.put(error)
                break
        if child is not None:
            child.close()
