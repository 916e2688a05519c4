"""Counts the faults that opconform and two peers catch in tests/kernels, and their false alarms.

    python -m benchmarks.detection [NAME ...] [--jobs 2] [--seeds 0 1] [--judges opconform]

Each seed checks one dtype of each kernel, and successive seeds take the dtypes in turn.
"""

import argparse
import fnmatch
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.detection.checking import JUDGES, checks_of
from benchmarks.detection.table import table
from tests.kernels import FAULTY, SOUND


def parsed() -> tuple[argparse.Namespace, list[list[str]]]:
    """The options, and the chosen kernels grouped by operator, which lets them share samples."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME", help="a glob")
    parser.add_argument("--batch", nargs="+", type=int)
    parser.add_argument("--kernels", choices=["faulty", "sound"], help="only these")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--peer-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--judges", nargs="+", choices=JUDGES, default=list(JUDGES))
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--verbose", action="store_true", help="print every check")
    options = parser.parse_args()
    groups: dict[str, list[str]] = {}
    for entry in {"faulty": FAULTY, "sound": SOUND, None: FAULTY + SOUND}[options.kernels]:
        named = any(fnmatch.fnmatch(entry.name, name) for name in options.names)
        if named and entry.batch in (options.batch or [entry.batch]):
            groups.setdefault(entry.op, []).append(entry.name)
    if not groups:
        parser.error("no kernel is chosen")
    return options, sorted(groups.values(), key=len, reverse=True)


def main() -> int:
    options, groups = parsed()
    checks = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for judge in options.judges:
            seeds = options.seeds if judge == "opconform" else options.peer_seeds
            for group in pool.map(partial(checks_of, judge, seeds=seeds), groups):
                checks += group
                for check in group:
                    if options.verbose or (judge == "opconform" and check.is_wrong):
                        print(check, flush=True)
    print(table(checks))
    return any(check.is_wrong for check in checks if check.judge == "opconform")


if __name__ == "__main__":
    sys.exit(main())
