"""Measures the page of a whole catalogue: its size, and the time to write it and to render it.

    python -m benchmarks.report_page [--results RESULTS.json] [--findings 200]

The cells are those of a real run of a few operators, with faults, copied over every cell of the
catalogue. `--results` also measures the page of a run of your own.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from opconform.backends.loading import load
from opconform.reports.loading import read_results
from opconform.reports.page import render_page
from opconform.reports.results import Cell, Results
from opconform.spec.catalogue import catalogue
from tests.reporting.browser import chromium
from tests.reporting.runs import examined, results_of

MOST_BYTES, MOST_SECONDS, MOST_GROWTH = 5_000_000, 2.0, 10
# Milliseconds from the start of navigation to a painted frame, with every script run.
PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def whole_catalogue(models: dict[str, Cell], faulty: Cell, findings: int) -> Results:
    cells = [
        replace(
            models.get(operator.family, models["convolution"]),
            op=operator.name,
            dtype=dtype.name,
            family=operator.family,
            findings=[],
        )
        for operator in catalogue().values()
        for dtype in operator.dtypes
    ]
    for number, finding in zip(range(findings), cycle(faulty.findings)):
        cell = cells[number * 7 % len(cells)]
        cell.status = "fail"
        cell.findings.append(finding)
    return results_of(*cells)


def measure(browser, name: str, results: Results) -> tuple[int, float]:
    started = time.perf_counter()
    size = Path("index.html").write_bytes(render_page(results).encode())
    written, times, busy = time.perf_counter() - started, [], []
    for _ in range(3):
        page = browser.new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(Path("index.html").resolve().as_uri(), timeout=0)
        times.append(page.evaluate(PAINTED) / 1000)
        metrics = tools.send("Performance.getMetrics")["metrics"]
        busy.append(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))
        page.close()
    seconds = statistics.median(times)
    print(
        f"{name:<12}{len(results.cells):>6} cells{sum(results.kinds.values()):>6} findings"
        f"{size / 1e6:>7.2f} MB, written in {written:.2f} s, rendered in {seconds:.2f} s"
        f" ({statistics.median(busy):.2f} s of CPU on the page's thread)"
    )
    return size, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--findings", type=int, default=200)
    options = parser.parse_args()
    given = options.results and read_results(options.results)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # Other families get convolution's cell, which has the most to show.
        names = {"unary": "exp", "activations": "silu", "binary": "add", "convolution": "conv2d"}
        models = {family: examined(op, backend=load("cpu")) for family, op in names.items()}
        os.environ["FAULTS"] = "tail reversed raises"
        faulty = examined("prelu")
        with chromium() as browser:
            (size, seconds), (more_size, more_seconds) = (
                measure(browser, name, whole_catalogue(models, faulty, factor * options.findings))
                for name, factor in (("catalogue", 1), ("ten times", 10))
            )
            if given:
                measure(browser, given.backend, given)
    growth = more_size / size, more_seconds / seconds
    print("Ten times the findings: {:.1f} times the size, {:.1f} times the time.".format(*growth))
    return int(size > MOST_BYTES or seconds > MOST_SECONDS or max(growth) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
