"""Measures opconform's speed beside its peers, and prints the table.

    python -m benchmarks.speed [--row NAME]...

Each part runs in a fresh process, where BLAS and PyTorch have one thread for both sides.
The exit status is 1 if a target is missed.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from benchmarks.speed.row import Row, rows_of

PARTS = ("large_results", "starting", "throughput", "small_cases", "sweeping", "workers")
LONG_PARTS = ("whole_runs",)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line_of(row: Row) -> str:
    speedup = target = ""
    if row.speedup is not None:
        speedup = f"{_figure(row.speedup)}x"
    if row.target is not None:
        target = f"{row.target:g}x" if speedup else f"at most {row.target:g}"
        target += ", **missed**" * row.falls_short
    cells = row.work, row.unit, _figure(row.ours), row.peer, _figure(row.theirs), speedup, target
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--row", action="append", choices=PARTS + LONG_PARTS, help="default: all but whole_runs"
    )
    given = parser.parse_args()
    os.environ.update(ONE_THREAD)
    print("| work | cost in | opconform | peer | its cost | speed-up | target |")
    print("| --- " * 7 + "|", flush=True)
    missed = 0
    for part in given.row or PARTS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for row in process.submit(rows_of, part).result():
                print(line_of(row), flush=True)
                missed += row.falls_short
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
