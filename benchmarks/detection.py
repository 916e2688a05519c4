"""Counts the faulty kernels under tests/ that `check` misses, and the sound ones it fails.

    python -m benchmarks.detection [NAME ...] [--seeds 0 1 2] [--effort standard] [--stop-early]

Each seed checks one dtype of each kernel, and successive seeds take the dtypes in turn.
"""

import argparse
import contextlib
import fnmatch
import sys
import tempfile
import time

import opconform
from tests.kernels import FAULTY, SOUND, Entry
from tests.kernels.first_failure import first_failure


def is_judged_rightly(entry: Entry, seed: int, effort: str, stop_early: bool) -> bool:
    start, kinds, message = time.process_time(), [], ""
    try:
        if not (stop_early and entry.cause):
            entry.check(seed, effort=effort)
        elif first := first_failure(entry, seed, effort=effort):
            kinds, message = [first.gate], first.summary
    except opconform.Nonconformance as failure:
        kinds, message = [finding.kind for finding in failure.findings], str(failure)
    # A faulty kernel that raises has a second fault, which proves nothing about the first.
    right = bool(kinds) and "crash" not in kinds if entry.cause else not message
    print(
        f"{'ok' if right else 'MISJUDGED':<10}{entry.name:<48}{entry.dtype_for(seed):<9} "
        f"seed {seed} {time.process_time() - start:5.1f} s  {', '.join(kinds)}",
        flush=True,
    )
    if message and not right:
        print(message)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "names", nargs="*", default=["*"], metavar="NAME", help="a glob, before any --seeds"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--stop-early", action="store_true", help="at a faulty kernel's failure")
    parser.add_argument("--batch", type=int)
    arguments = parser.parse_args()
    lists = FAULTY, SOUND
    verdicts = {"faulty kernels failed": [], "sound kernels passed": []}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed in arguments.seeds:
            for entries, rights in zip(lists, verdicts.values(), strict=True):
                rights += [
                    is_judged_rightly(entry, seed, arguments.effort, arguments.stop_early)
                    for entry in entries
                    if arguments.batch in (None, entry.batch)
                    if any(fnmatch.fnmatch(entry.name, name) for name in arguments.names)
                ]
    if not any(verdicts.values()):
        parser.error("no kernel has such a name")
    for label, rights in verdicts.items():
        print(f"{label} in {sum(rights)} of {len(rights)} checks")
    return 0 if all(map(all, verdicts.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
