"""Counts the false alarms of gates 4 and 5 in seeded cell runs on sound kernels.

    python -m benchmarks.false_alarms [NAME ...] [--runs 2000] [--first-seed 0]

The runs are at standard effort, each with a seed of its own, and take the cells in turn. They skip
the cases to which neither gate applies. Any finding is a false alarm, and fails the command.
"""

import argparse
import contextlib
import fnmatch
import random
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import opconform
from opconform.backends.cpu import backend
from opconform.conformance import stages
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.gates import distribution, statistics
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOATS
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import BIAS_LIMIT, FEWEST_SAMPLES, RMS_LIMIT
from tests.kernels import SOUND, Entry

SUMMING_FAMILIES = (
    "reductions",
    "products",
    "convolution",
    "pooling",
    "normalisation",
    "transformer",
)


def is_statistical(operator: Operator) -> bool:
    rounds = (operator.forward or operator).accuracy not in (Accuracy.EXACT, Accuracy.SELECTED)
    return operator.accuracy is Accuracy.RANDOM or (rounds and operator.family in SUMMING_FAMILIES)


def sound_cells() -> list[tuple[Entry, str]]:
    """Each kernel with each of its dtypes, in an order that mixes the families."""
    floats = [dtype.name for dtype in FLOATS]
    entries = [*SOUND]
    for kernel in backend.kernels:
        op, dtypes = kernel.declaration.op, [*map(str, kernel.declaration.dtypes)]
        entries.append(Entry(f"cpu_{op}", op, kernel.function, {"dtypes": dtypes}, batch=0))
    cells = [
        (entry, dtype)
        for entry in entries
        if is_statistical(operator_named(entry.op))
        for dtype in entry.keywords["dtypes"]
        if dtype in floats
    ]
    random.Random(0).shuffle(cells)
    return cells


def may_be_sampled(space: Space, plan: Plan) -> bool:
    if space.operator.accuracy is Accuracy.RANDOM:
        return True
    return plan.description["values"] == "normal" and plan.call.cost >= FEWEST_SAMPLES


@contextlib.contextmanager
def only_sampled_cases() -> Iterator[None]:
    planned = stages.planned

    def sampled(space: Space, *rest: object, **options: object) -> list[Plan]:
        return [plan for plan in planned(space, *rest, **options) if may_be_sampled(space, plan)]

    with mock.patch.object(stages, "planned", sampled):
        yield


@dataclass
class Seen:
    """What the gates measured, with the run in which they did."""

    run: str = ""
    rms: list[tuple[float, str]] = field(default_factory=list)
    bias: list[tuple[float, str]] = field(default_factory=list)
    chances: list[tuple[float, str]] = field(default_factory=list)

    def note_errors(self, errors: statistics.Errors | None) -> None:
        if errors is not None:
            self.rms.append((errors.rms, self.run))
            self.bias.append((abs(errors.bias), self.run))

    def note_evidence(self, evidence: tuple[float, str]) -> None:
        self.chances.append((evidence[0], f"{self.run}: {evidence[1]}"))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with (
            _watching(statistics, "measure_errors", self.note_errors),
            _watching(distribution, "weightiest", self.note_evidence),
        ):
            yield

    def report(self) -> Iterator[str]:
        if self.rms:
            rms, bias = (np.array([x for x, _ in each]) for each in (self.rms, self.bias))
            rejected = np.count_nonzero((rms > RMS_LIMIT) | (bias > BIAS_LIMIT))
            yield f"gate 4: {rms.size:,} results, {rejected} first-stage rejections"
            yield "  largest RMS {:.3f}, in {}".format(*max(self.rms))
            yield "  largest bias {:.3f}, in {}".format(*max(self.bias))
        if self.chances:
            chances = np.array([chance for chance, _ in self.chances])
            rejected = np.count_nonzero(chances < distribution.SUSPICIOUS)
            yield f"gate 5: {chances.size:,} samples, {rejected} first-stage rejections"
            for level in (1e-2, 1e-3, 1e-4):
                yield f"  chance under {level:g}: {np.count_nonzero(chances < level):,}"
            yield "  least chance {:.2g}, in {}".format(*min(self.chances))


def _watching(module: object, name: str, note: Callable) -> contextlib.AbstractContextManager:
    function = getattr(module, name)

    def watched(*arguments: object) -> object:
        note(result := function(*arguments))
        return result

    return mock.patch.object(module, name, watched)


def false_alarms(cells: list[tuple[Entry, str]], seeds: range, seen: Seen) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), seen.watching():
        for seed in seeds:
            entry, dtype = cells[seed % len(cells)]
            seen.run = f"{entry.name} {dtype}, seed {seed}"
            try:
                entry.check(seed, dtypes=[dtype])
            except opconform.Nonconformance as alarm:
                yield f"FALSE ALARM in {seen.run}\n{alarm}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME", help="a glob: cpu_*norm")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    cells = [
        (entry, dtype)
        for entry, dtype in sound_cells()
        if any(fnmatch.fnmatch(entry.name, name) for name in given.names)
    ]
    if not cells or given.runs < 1:
        parser.error("nothing to run: no kernel has such a name, or --runs is under 1")
    seeds, seen, count = range(given.first_seed, given.first_seed + given.runs), Seen(), 0
    with threadpool_limits(1), only_sampled_cases():
        for alarm in false_alarms(cells, seeds, seen):
            print(alarm, flush=True)
            count += 1
    kernels = len({entry.name for entry, _ in cells})
    print(f"{count} false alarms in {given.runs:,} runs of {len(cells)} cells ({kernels} kernels)")
    print(*seen.report(), sep="\n")
    return 1 if count else 0


if __name__ == "__main__":
    raise SystemExit(main())
