"""Part of gate 2: results that are each within bounds must also fit together."""

import numpy as np

from opconform.conformance.gates.failure import Failure
from opconform.reference.evaluate import Truth
from opconform.spec.dtypes import Array


def judge_relation(
    results: tuple[Array | None, ...], truth: Truth, within: tuple[slice, ...] | None = None
) -> list[Failure]:
    """`within` is where the first result lies, if these are parts of larger ones."""
    if truth.relation is None:
        return []
    with np.errstate(all="ignore"):
        broken = truth.relation.broken(*results)
    if not broken.any():
        return []
    first = [*map(int, np.unravel_index(np.argmax(broken), broken.shape))]
    where = f", in {np.count_nonzero(broken):,} places from {first} on" if broken.size > 1 else ""
    if within:
        where = f", within [{', '.join(f'{span.start}:{span.stop}' for span in within)}]"
    return [Failure("bound", f"{truth.relation.fault}{where}.")]
