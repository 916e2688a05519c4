"""Mutates the `cpu` kernels, and counts the mutants that `check` fails.

    python -m benchmarks.mutation [TEXT ...] [--seed 0] [--verbose]

The command fails if a mutant survives that survivors.toml does not explain, if one dies that the
file explains, or if the file names a mutant that no longer exists.
"""

import argparse
import contextlib
import tempfile
from collections import Counter, defaultdict
from typing import get_args

from threadpoolctl import threadpool_limits

from benchmarks.mutation.hunt import Death, covered_lines, hunt, operators_meeting
from benchmarks.mutation.mutants import all_mutants, kernels_with
from benchmarks.mutation.survivors import Explanation, Verdict, explanations

RAISED, AT_QUICK, AT_STANDARD = "raised or hung", "failed a gate at quick", "at standard"
UNEXPLAINED, WRONGLY_KILLED = "UNEXPLAINED SURVIVOR", "EXPLAINED BUT KILLED"
FATES = (RAISED, AT_QUICK, AT_STANDARD, *get_args(Verdict), UNEXPLAINED, WRONGLY_KILLED)


def fate_of(death: Death | None, explanation: Explanation | None) -> str:
    if death is None:
        return explanation.verdict if explanation else UNEXPLAINED
    if explanation:
        return WRONGLY_KILLED
    if death.gate in ("crash", "timeout"):
        return RAISED
    return AT_QUICK if death.effort == "quick" else AT_STANDARD


def print_table(counts: dict[str, Counter]) -> None:
    total = sum(counts.values(), Counter())
    fates = [fate for fate in FATES if total[fate]]
    print(f"| change | mutants | {' | '.join(fates)} |")
    print("| --- " * (len(fates) + 2) + "|")
    for change, row in (*sorted(counts.items()), ("all", total)):
        figures = " | ".join(f"{n:,}" for n in (row.total(), *(row[fate] for fate in fates)))
        print(f"| {change.replace('_', ' ')} | {figures} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("texts", nargs="*", default=[""], metavar="TEXT", help="in a mutant's name")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each mutant's fate")
    given = parser.parse_args()
    mutants, explained = all_mutants(), explanations()
    chosen = [mutant for mutant in mutants if any(text in mutant.name for text in given.texts)]
    if not chosen:
        parser.error("no mutant has such a name")
    stale = sorted(explained.keys() - {mutant.name for mutant in mutants})
    for name in stale:
        print(f"{'NO SUCH MUTANT':<24}{name}")
    counts: dict[str, Counter] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        coverage = covered_lines(kernels_with(None))
        for mutant in chosen:
            ops, explanation = operators_meeting(mutant, coverage), explained.get(mutant.name)
            death = hunt(mutant, ops, given.seed, every_dtype=explanation is None)
            fate = fate_of(death, explanation)
            counts[mutant.change][fate] += 1
            if given.verbose or fate in (UNEXPLAINED, WRONGLY_KILLED):
                print(f"{fate:<24}{mutant.name}", flush=True)
    print_table(counts)
    return int(bool(stale) or any(x[UNEXPLAINED] or x[WRONGLY_KILLED] for x in counts.values()))


if __name__ == "__main__":
    raise SystemExit(main())
