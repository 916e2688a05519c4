"""Says where in a result the wrong elements lie."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from opconform.conformance.diagnosis.sizes import SizeNeed
from opconform.spec.dtypes import Array

COINCIDENCE = 1e-4  # a pattern is named only if scattered errors would seldom fall within it
TILES = (512, 256, 128, 64, 32, 16, 8, 4)


def _is_unlikely(share: float, count: int) -> bool:
    return share < 1 and share**count < COINCIDENCE


def _indices(wrong: Array, axis: int) -> Array:
    return np.flatnonzero(wrong.any(axis=tuple(a for a in range(wrong.ndim) if a != axis)))


def tail_of(wrong: Array, need: SizeNeed, length: int) -> str | None:
    """The hint for a need of the form "not a multiple of", if only the remainder is wrong."""
    whole = length - length % (need.ragged or 1)
    if not 0 < whole < length:
        return None
    views = [wrong, wrong.reshape(-1)]
    if wrong.size % length == 0:
        views.append(wrong.reshape(-1, length))
    axes = [(x, axis) for x in views for axis in range(x.ndim) if x.shape[axis] == length]
    if not any(_indices(x, axis).min() >= whole for x, axis in axes):
        return None
    subject = f"({need.subject})" if need.factors else need.subject
    return f"Only the last {subject} % {need.ragged} are wrong: a vector tail?"


def location(wrong: Array) -> str | None:
    """The narrowest pattern that holds every wrong element, if there is one."""
    count = int(np.count_nonzero(wrong))
    if count in (0, wrong.size):
        return None
    patterns = [*_borders(wrong)]
    for axis, size in enumerate(wrong.shape):
        patterns += _along(_indices(wrong, axis), size, f"axis {axis}")
    if sum(size > 1 for size in wrong.shape) > 1:
        flat = np.flatnonzero(wrong)
        in_memory = _along(flat, wrong.size, "the flattened result")
        patterns += [(share, text) for share, text in in_memory if share < 0.75]
    telling = [(share, text) for share, text in patterns if _is_unlikely(share, count)]
    return min(telling, key=lambda pattern: pattern[0])[1] if telling else None


def _along(indices: Array, size: int, axis: str) -> Iterator[tuple[float, str]]:
    """Patterns on one axis, each with the share of the axis that it covers."""
    first, last = int(indices[0]), int(indices[-1])
    rest = size - first
    to_the_end = first > 0 and 2 * indices.size >= rest and size - last <= max(rest // 4, 1)
    if to_the_end and (width := first & -first) >= TILES[-1] and rest < width:
        yield rest / size, f"only the last {rest} of {size:,} along {axis} are wrong: a tail?"
    elif to_the_end and rest > 1 and first >= TILES[-1]:
        yield rest / size, f"only from index {first:,} on along {axis}."
    if first == last:
        yield 1 / size, f"only index {first:,} of {axis}."
        return
    for tile in TILES:
        edges = set(np.unique(indices % tile).tolist())
        if edges <= {0, tile - 1} and last - first >= tile and 2 * indices.size >= size // tile:
            places = " or ".join(map(str, sorted(edges)))
            yield (
                len(edges) / tile,
                f"only where index % {tile} is {places} on {axis}: a tile edge?",
            )
            return


def _borders(wrong: Array) -> Iterator[tuple[float, str]]:
    long = [axis for axis, size in enumerate(wrong.shape) if size > 3]
    for axes in (*combinations(long, 1), *combinations(long, 2)):
        inside = wrong[tuple(slice(1, -1) if a in axes else slice(None) for a in range(wrong.ndim))]
        if not inside.any():
            named = " or ".join(map(str, axes))
            text = f"only at the first or last index of axis {named}: a border?"
            yield 1 - inside.size / wrong.size, text
