"""A sweep of bfloat16 division on torch, beside the barest loop that covers the same pairs."""

import time
from collections.abc import Iterator
from contextlib import closing

import psutil
import torch

from benchmarks.speed.row import Row, cpu_seconds
from opconform.conformance.settings import Settings
from opconform.conformance.sweep.worker import SweepWorker

PARTS, ONE_IN = 4096, 8
VALUES = 2**16


def bare_loop(parts: range) -> int:
    """One dividend at a time, which keeps every tensor in the cache."""
    every = torch.arange(VALUES, dtype=torch.int32).to(torch.int16).view(torch.bfloat16)
    wide, x, differing = every.double(), torch.empty_like(every), 0
    rows = VALUES // PARTS
    for at in (part * rows + row for part in parts for row in range(rows)):
        got = torch.div(x.fill_(every[at]), every)
        right = torch.div(wide[at], wide).to(torch.bfloat16)
        differing += int(torch.count_nonzero(got.view(torch.int16) != right.view(torch.int16)))
    return differing


def _cpu_seconds_with_children() -> float:
    children = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return time.process_time() + sum(each.user + each.system for each in children)


def swept(op: str, dtype: str, parts: range) -> float:
    """The CPU seconds of a worker and its kernel's process, once both have started."""
    settings = Settings("torch", (op,), (dtype,), threads=1)
    with closing(SweepWorker(settings)) as worker:
        start = _cpu_seconds_with_children()
        cell = worker.sweep(parts)["cell"]
        assert cell["elements"] == len(parts) * 2**32 // PARTS
        assert not cell["findings"]
        return _cpu_seconds_with_children() - start


def measure() -> Iterator[Row]:
    parts = range(3, PARTS, ONE_IN)
    yield Row(
        f"sweep: all 2^32 bfloat16 divisions on torch, from one part in {ONE_IN}",
        "CPU s",
        ONE_IN * swept("divide", "bfloat16", parts),
        "a bare loop of kernel, float64 division and bit comparison",
        ONE_IN * cpu_seconds(lambda: bare_loop(parts)),
        target=0.5,
    )
    for op, dtype in (("divide", "float16"), ("multiply", "bfloat16"), ("exp", "float32")):
        work = f"sweep: all 2^32 inputs of {op} in {dtype} on torch, from one part in 31"
        parts = range(3, PARTS, 31)
        yield Row(work, "CPU s", swept(op, dtype, parts) * PARTS / len(parts))
