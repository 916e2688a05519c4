"""Whole runs on `cpu`: the same cells through the command line, pytest and the Python API."""

from collections.abc import Iterator

from benchmarks.speed.row import Row
from benchmarks.speed.runs import API, WAYS, timed_run

MOST_SECONDS = {("standard", "the command line"): 180}


def measure() -> Iterator[Row]:
    for effort in ("quick", "standard"):
        for way in WAYS:
            run = timed_run(way, effort, workers=2)
            work = (
                f"a {effort} run through {way}, on {'one core' if way == API else 'two workers'}: "
                f"{run.cells:,} cells, {run.cases:,} cases, largest process {run.peak_mib} MiB"
            )
            yield Row(work, "wall s", run.seconds, target=MOST_SECONDS.get((effort, way)))
