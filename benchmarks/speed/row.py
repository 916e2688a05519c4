"""What each part of the speed table gives: a module whose `measure()` yields rows."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """The cost of one piece of work, for opconform and for a peer. Less is better."""

    work: str
    unit: str  # of both costs: "CPU s", "CPU ns an element"
    ours: float
    peer: str = ""
    theirs: float | None = None
    # The least `speedup` that is wanted or, without a peer, the most that `ours` may be.
    target: float | None = None

    @property
    def speedup(self) -> float | None:
        return None if self.theirs is None else self.theirs / self.ours

    @property
    def falls_short(self) -> bool:
        if self.target is None:
            return False
        return self.ours > self.target if self.speedup is None else self.speedup < self.target


def rows_of(part: str) -> list[Row]:
    return list(importlib.import_module(f"benchmarks.speed.{part}").measure())


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time that `work` takes in this process, over all its threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)
