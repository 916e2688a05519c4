"""Counts the false alarms of gates 4 and 5 in seeded cell runs on sound kernels.

    python -m benchmarks.false_alarms [NAME ...] [--runs 2000] [--first-seed 0]

Each run is at standard effort, has a seed of its own, and skips the cases to which neither gate
applies. Every cell runs once. The other runs are shared out so that each cell gets about as many
cases as any other. A run that does not pass is a false alarm, and fails the command.
"""

import argparse
import contextlib
import fnmatch
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from benchmarks.false_alarms.cells import SoundCell, economising, sound_cells
from benchmarks.false_alarms.watching import Seen
from opconform.reports.results import Cell


def shares(cases: dict[SoundCell, int], runs: int) -> Counter[SoundCell]:
    """Gives each further run to the cell that would then have had the fewest cases."""
    more: Counter[SoundCell] = Counter()
    for _ in range(runs):
        more[min(cases, key=lambda cell: (2 + more[cell]) * max(cases[cell], 1))] += 1
    return more


def outcomes(cells: list[SoundCell], runs: int, first_seed: int, seen: Seen) -> Iterator[Cell]:
    seeds, cases = itertools.count(first_seed), {}

    def of(cell: SoundCell, count: int) -> Iterator[Cell]:
        with economising():
            for seed in itertools.islice(seeds, count):
                seen.run = f"{cell.name}, seed {seed}"
                yield (outcome := cell.run(seed))
                cases[cell] = outcome.cases

    for cell in cells[:runs]:
        yield from of(cell, 1)
    for cell, count in shares(cases, runs - len(cases)).items():
        yield from of(cell, count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME", help="as cpu_sum-float*")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    cells = [x for x in sound_cells() if any(fnmatch.fnmatch(x.name, n) for n in given.names)]
    if not cells or given.runs < 1:
        parser.error("nothing to run: no cell has such a name, or --runs is under 1")
    seen, alarms, cells = Seen(), 0, cells[: given.runs]
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        threadpool_limits(1),
        seen.watching(),
    ):
        for outcome in outcomes(cells, given.runs, given.first_seed, seen):
            if outcome.status != "pass":
                print(f"FALSE ALARM in {seen.run}\n{outcome.text}", flush=True)
                alarms += 1
    kernels = len({cell.entry.name for cell in cells})
    print(f"{alarms} false alarms in {given.runs:,} runs of {len(cells)} cells ({kernels} kernels)")
    print(*seen.report(), sep="\n")
    return 1 if alarms else 0


if __name__ == "__main__":
    raise SystemExit(main())
