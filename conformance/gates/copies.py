"""Gate 5: no part of the samples is a copy of another, as where streams of a generator overlap.

Given all earlier samples, one has a certain value with at most its own chance. So the chance of a
copy is the product of those of its samples, times the number of places where it could have been.
"""

from collections.abc import Callable
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from opconform.conformance.gates.evidence import Evidence
from opconform.spec.dtypes import Array, Shape

# For flat indices: the greatest right probability of each sample being what it is.
type Chances = Callable[[Array], Array]

SHARE = 1 / 8  # of one test's chance, that each test here may use
MOST_ROWS, FEWEST_TILES = 256, 16
SHORTEST_SEARCHED, LONGEST_COPY = 2**12, 1024
# A search starts only where the high samples have this pattern, which is the same in a copy.
_LANDMARK = (True, False, False, True, False, True)
_KEY_BYTES = 128
_MIXERS = np.random.default_rng(0).integers(2**63, size=_KEY_BYTES // 8, dtype=np.uint64) * 2 + 1


def overlapping_rows(rows: Array, shape: Shape, chances: Chances) -> Evidence:
    """Whether each row starts with a sample of the row before. `rows` has one for each seed.

    Rows are those of each axis, and tiles whose length is a multiple of any smaller power of two.
    """
    size = rows.shape[1]
    tile = 1 << (size // FEWEST_TILES >> 1).bit_length()
    lengths = {prod(shape[axis:]) for axis in range(1, len(shape))} | {tile}
    lengths = {length for length in lengths if 1 < length <= size // 2}
    for length in sorted(lengths):
        count = min(size // length, MOST_ROWS)
        taken = rows[: MOST_ROWS // count, : count * length].reshape(-1, count, length)
        (columns,) = (taken[0, 0] == taken[0, 1, 0]).nonzero()
        if columns.size:
            columns = columns[(taken[:, :-1, columns] == taken[:, 1:, :1]).all(axis=(0, 1))]
        if columns.size:
            starts = np.arange(len(taken))[:, None] * size + np.arange(1, count) * length
            yield (
                sum(lengths) / SHARE * float(chances(starts.reshape(-1)).prod()),
                f"Rows of {length:,} samples overlap: each starts with the sample "
                f"{length - columns[-1]:,} before it.",
            )


def copied_runs(samples: Array, high: Array, chances: Chances) -> Evidence:
    """Looks anywhere for a run that comes twice. `high` marks samples by their values alone."""
    if (n := samples.size) < SHORTEST_SEARCHED:
        return
    width = _KEY_BYTES // samples.itemsize
    marks = np.ones(n - width, bool)
    for offset, wanted in enumerate(_LANDMARK):
        marks &= high[offset : offset + marks.size] == wanted
    starts = np.flatnonzero(marks)
    keys = sliding_window_view(samples, width)[starts].view(np.uint64) @ _MIXERS
    ordered = np.sort(keys)
    for key in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
        first, second = starts[keys == key][:2]
        copy = samples[second : second + LONGEST_COPY]
        length = np.logical_and.accumulate(copy == samples[first : first + copy.size]).sum()
        yield (
            n * n / 2 / SHARE * float(chances(second + np.arange(length)).prod()),
            f"Samples from {first:,} on repeat {second - first:,} later, {length:,} or more in "
            "a row.",
        )
