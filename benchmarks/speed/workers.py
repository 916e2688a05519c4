"""A whole run on two workers, beside the same run on one."""

from collections.abc import Iterator

from benchmarks.speed.row import Row
from benchmarks.speed.runs import timed_run


def measure() -> Iterator[Row]:
    two, one = (timed_run("the command line", "quick", workers) for workers in (2, 1))
    work = f"a quick run of all {two.cells:,} cells of `cpu` on two workers"
    yield Row(work, "wall s", two.seconds, "one worker", one.seconds, target=1.8)
