"""Reduces a mask of wrong elements to a picture of bounded size."""

import numpy as np

from opconform.reports.results import ErrorMap
from opconform.spec.dtypes import Array

MOST_ROWS, MOST_COLUMNS = 16, 64


def error_map(wrong: Array | None) -> ErrorMap | None:
    if wrong is None or wrong.size < 2:
        return None
    grid = wrong.reshape(-1, wrong.squeeze().shape[-1])
    rows = _pooled(_pooled(grid.T, MOST_COLUMNS).T, MOST_ROWS)
    axes = [np.moveaxis(wrong, axis, 0).reshape(size, -1) for axis, size in enumerate(wrong.shape)]
    profiles = [_digits(_pooled(axis.mean(axis=1), MOST_COLUMNS)) for axis in axes]
    return ErrorMap([*wrong.shape], [*map(_digits, rows)], profiles)


def _pooled(shares: Array, most: int) -> Array:
    """The means of at most `most` nearly equal blocks along the first axis."""
    blocks = np.array_split(shares, min(len(shares), most))
    return np.stack([block.mean(axis=0) for block in blocks])


def _digits(shares: Array) -> str:
    """Only none rounds to 0, and only all to 9."""
    return "".join(map(str, np.where(shares == 1, 9, np.ceil(shares * 8)).astype(int)))
