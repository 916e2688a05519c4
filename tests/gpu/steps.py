"""Runs commands side by side under one deadline, and says what is wrong with their results."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.shell import CHECKOUT

GRACE = 15  # seconds in which a stopped run writes its reports

Verdicts = Mapping[str, str]  # by cell: its status, or for a failure its worst kind
Expectation = Callable[[Verdicts], Iterable[str]]


def only(*allowed: str) -> Expectation:
    def problems(verdicts: Verdicts) -> Iterator[str]:
        yield from (f"{cell}: {got}" for cell, got in verdicts.items() if got not in allowed)
        if "pass" not in verdicts.values():
            yield "no cell passed"

    return problems


def exactly(expected: Verdicts) -> Expectation:
    return lambda verdicts: (
        f"{cell}: {verdicts.get(cell)}, where {wanted} is right"
        for cell, wanted in expected.items()
        if verdicts.get(cell) != wanted
    )


@dataclass(frozen=True)
class Step:
    """The arguments of `opconform run` and what to expect; or of Python, which must exit 0."""

    name: str
    arguments: Sequence[str]
    expectation: Expectation | None = None

    def start(self, folder: Path) -> subprocess.Popen:
        arguments = self.arguments
        if self.expectation:
            arguments = ["-m", "opconform", "run", *arguments, "--out", str(folder / self.name)]
            (folder / self.name / "results.json").unlink(missing_ok=True)
        path = os.pathsep.join([str(CHECKOUT / "src"), *sys.path])
        with (folder / f"{self.name}.log").open("w") as log:
            return subprocess.Popen(
                [sys.executable, *arguments],
                cwd=CHECKOUT,
                env={**os.environ, "PYTHONPATH": path},
                stdout=log,
                stderr=log,
            )

    def assess(self, folder: Path, status: int) -> tuple[str, list[str]]:
        """A summary, and the problems."""
        results = folder / self.name / "results.json"
        if not (self.expectation and results.exists()):
            last_words = (folder / f"{self.name}.log").read_text().strip().splitlines()[-3:]
            failed = status or self.expectation
            return f"exit status {status}", (last_words or ["no output"]) if failed else []
        verdicts = {
            f"{cell['op']}-{cell['dtype']}": (
                cell["findings"][0]["kind"] if cell["status"] == "fail" else cell["status"]
            )
            for cell in json.loads(results.read_bytes())["cells"]
        }
        counts = Counter(verdicts.values()).most_common()
        return ", ".join(f"{n} {verdict}" for verdict, n in counts), [*self.expectation(verdicts)]


def _wait(processes: Iterable[subprocess.Popen], seconds: float) -> list[subprocess.Popen]:
    """Those that still run afterwards."""
    deadline, late = time.monotonic() + seconds, []
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            late.append(process)
    return late


def run_steps(steps: Sequence[Step], folder: Path, seconds: float) -> int:
    """Prints a verdict on each step, and returns the exit status."""
    folder.mkdir(parents=True, exist_ok=True)
    processes = [step.start(folder) for step in steps]
    try:
        late = _wait(processes, seconds)
    finally:
        for process in processes:
            process.terminate()
        for process in _wait(processes, GRACE):
            process.kill()
    failed = False
    for step, process in zip(steps, processes, strict=True):
        summary, problems = step.assess(folder, process.wait())
        if process in late:
            problems.insert(0, f"stopped after {seconds:g} s")
        print(f"{'FAILED' if problems else 'ok':<7}{step.name:<18}{summary}")
        for problem in problems[:12]:
            print(f"         {problem}")
        failed |= bool(problems)
    print(f"Reports and logs: {folder}")
    return int(failed)
