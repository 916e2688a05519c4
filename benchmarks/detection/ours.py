"""`opconform.check` at standard effort, up to its first failure."""

import sys

from tests.kernels import Entry
from tests.kernels.first_failure import first_failure


def complaint(entry: Entry, seed: int) -> str:
    failure = first_failure(entry, seed)
    if failure is None:
        return ""
    if entry.cause and failure.gate == "crash":
        # The kernel has a second fault, which proves nothing about the first.
        print(f"{entry.name} raised, which is no catch: {failure.summary}", file=sys.stderr)
        return ""
    return f"{failure.gate}: {failure.summary}"
