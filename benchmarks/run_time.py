"""Measures the wall time of a run on `cpu`, and the peak memory of its largest process.

    python -m benchmarks.run_time [--scope SCOPE]... [--through WAY]... [--effort EFFORT]...

By default: the first seven operators with their gradients at standard effort (44 cells), then the
whole catalogue at quick and standard, each through the command line, pytest and the Python API.
"""

import argparse
import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

FIRST_SEVEN = (
    *("prelu", "channel_shuffle", "elementwise_div", "conv2d"),
    *("prelu_grad", "channel_shuffle_grad", "elementwise_div_grad", "conv2d_grad"),
    *("gaussian_random", "fill_constant", "fill_any_like"),
)
FLOATS = ("float64", "float32", "float16", "bfloat16")
EFFORTS_OF_SCOPE = {"seven": ["standard"], "catalogue": ["quick", "standard"]}
WAYS = ("cli", "pytest", "api")


def check_in_this_process(scope: str, effort: str) -> None:
    """The Python API's run: `check` on each kernel of `cpu`, on one core."""
    from dataclasses import asdict

    import opconform
    from opconform.backends.cpu import backend

    cells = []
    for kernel in backend.kernels:
        declared = kernel.declaration
        if scope == "catalogue" or declared.op in FIRST_SEVEN:
            cells += opconform.check(
                declared.op,
                kernel.function,
                dtypes=FLOATS if scope == "seven" else declared.dtypes,
                effort=effort,
                **asdict(declared.precision),
            )
    Path("results.json").write_text(json.dumps({"cells": [{"cases": c.cases} for c in cells]}))


def command(way: str, scope: str, effort: str, workers: int) -> list[str]:
    if way == "api":
        call = f"runpy.run_path({__file__!r})['check_in_this_process']({scope!r}, {effort!r})"
        return [sys.executable, "-c", f"import runpy; {call}"]
    flags = [f"effort={effort}", "out=."]
    if scope == "seven":
        flags += [f"op={op}" for op in FIRST_SEVEN] + [f"dtype={dtype}" for dtype in FLOATS]
    start, prefix = {
        "cli": (["opconform", "run"], "--"),
        "pytest": (["pytest", "-q", "--pyargs", "opconform.conformance"], "--conform-"),
    }[way]
    return [sys.executable, "-m", *start, f"-n{workers}", *(prefix + flag for flag in flags)]


def peak_bytes(process: psutil.Process) -> int:
    """Linux keeps each process's high-water mark; elsewhere a sample has to do."""
    if sys.platform != "linux":
        return process.memory_info().rss
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int((status.partition("VmHWM:")[2].split() or [0])[0])


def measure(arguments: list[str]) -> tuple[int, int, float, int]:
    """The cells and cases of a run that passed, its seconds, and its largest process's bytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        peak, start = 0, time.perf_counter()
        run = psutil.Popen(arguments, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        status = None
        while status is None:
            for process in (run, *run.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess, OSError):
                    peak = max(peak, peak_bytes(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                status = run.wait(0.2)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{log.read()}\nThe run exited {status}, so its time is not reported.")
        cells = json.loads(Path(folder, "results.json").read_bytes())["cells"]
    return len(cells), sum(cell["cases"] for cell in cells), seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scope", action="append", choices=list(EFFORTS_OF_SCOPE))
    parser.add_argument("--through", action="append", choices=WAYS)
    parser.add_argument("--effort", action="append", choices=["quick", "standard", "thorough"])
    parser.add_argument("-n", "--workers", type=int, default=2, help="for cli and pytest")
    given = parser.parse_args()
    print("| scope | effort | through | cells | cases | seconds | largest process, MiB |")
    print("| --- " * 7 + "|")
    for scope in given.scope or EFFORTS_OF_SCOPE:
        efforts = given.effort or EFFORTS_OF_SCOPE[scope]
        for effort, way in itertools.product(efforts, given.through or WAYS):
            cells, cases, seconds, peak = measure(command(way, scope, effort, given.workers))
            figures = f"{cells} | {cases:,} | {seconds:.1f} | {peak >> 20}"
            print(f"| {scope} | {effort} | {way} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
