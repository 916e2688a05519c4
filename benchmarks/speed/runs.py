"""Times a run on `cpu`, through the command line, pytest or the Python API."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

CHECK_EACH_KERNEL = """
import json, pathlib, sys
import opconform
from opconform.backends.cpu import backend

cells = [
    {"cases": cell.cases}
    for kernel in backend.kernels
    for cell in opconform.check(
        kernel.declaration.op, kernel.function, dtypes=kernel.declaration.dtypes, effort=sys.argv[1]
    )
]
pathlib.Path("results.json").write_text(json.dumps({"cells": cells}))
"""
_STARTS = {
    "the command line": (["opconform", "run"], "--"),
    "pytest": (["pytest", "-q", "--pyargs", "opconform.conformance"], "--conform-"),
}
API = "the Python API"
WAYS = (*_STARTS, API)


@dataclass(frozen=True)
class Run:
    cells: int
    cases: int
    seconds: float
    peak_mib: int  # of the largest process


def _command(way: str, effort: str, workers: int) -> list[str]:
    if way == API:
        return [sys.executable, "-c", CHECK_EACH_KERNEL, effort]
    start, prefix = _STARTS[way]
    flags = [f"effort={effort}", "threads=1", "out=."]
    return [sys.executable, "-m", *start, f"-n{workers}", *(prefix + flag for flag in flags)]


def _peak_bytes(process: psutil.Process) -> int:
    """Linux keeps each process's high-water mark; elsewhere a sample has to do."""
    if sys.platform != "linux":
        return process.memory_info().rss
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int((status.partition("VmHWM:")[2].split() or [0])[0])


def timed_run(way: str, effort: str, workers: int) -> Run:
    """A run of the whole catalogue. The Python API has one core and no workers."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        peak, status, start = 0, None, time.perf_counter()
        command = _command(way, effort, workers)
        run = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while status is None:
            for process in (run, *run.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess, OSError):
                    peak = max(peak, _peak_bytes(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                status = run.wait(0.5)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{log.read()}\nThe run exited {status}, so it has no time.")
        cells = json.loads(Path(folder, "results.json").read_bytes())["cells"]
    return Run(len(cells), sum(cell["cases"] for cell in cells), seconds, peak >> 20)
