"""Values that are arranged along a tensor's axes."""

from math import inf

import numpy as np

from opconform.conformance.cases.recipe import Recipe
from opconform.spec.dtypes import E4M3, Array, Shape


def _along(shape: Shape, axis: int) -> Array:
    """Each element's index on `axis`, in a shape that broadcasts."""
    return np.arange(shape[axis]).reshape(-1, *(1,) * (len(shape) - axis % len(shape) - 1))


def _main_axis(r: Recipe) -> int:
    """The longest of those that the operator reduces, or else of all."""
    shape = r.tensor.shape
    axes = r.tensor.values.along or range(len(shape))[::-1]
    return max(axes, key=shape.__getitem__) % len(shape)


def _inert(r: Recipe, *, masked: bool = False) -> float:
    inert = r.tensor.values.inert or 0
    inert = -inf if masked and inert < 0 else inert
    return -min(r.largest, 1e4) if inert == -inf and (r.finite_only or r.dtype is E4M3) else inert


def ramp(r: Recipe, noise: Array) -> Array:
    """Rising or falling, so that a running maximum moves in every block or in none."""
    axis = _main_axis(r)
    trend = _along(noise.shape, axis) / noise.shape[axis] - r.pick(0, 0.5)
    return np.asarray(trend * r.pick(8, 8, 60, 200) * r.pick(1, 1, -1) + noise * r.pick(0, 0.1))


def uneven(r: Recipe, noise: Array) -> Array:
    """Each row has a scale or a level of its own, so that no statistic serves another row."""
    axis = _main_axis(r)
    rows = tuple(1 if at == axis else size for at, size in enumerate(noise.shape))
    if r.pick(0, 1):
        return np.asarray(noise + r.rng.integers(-2, 3, rows) * r.pick(4, 60))
    return np.asarray(noise * np.exp2(r.rng.integers(-7, 7, rows)) * (r.rng.random(rows) < 0.9))


def window(r: Recipe, axis: int) -> Array:
    """True in one run along `axis`, as padding on either side or a sliding window leaves it.

    Across any three rows in turn, the run is at the end, at the start and in between.
    """
    shape = r.tensor.shape
    length, turn = shape[axis], np.asarray(r.randomness.below(3))
    for other in (at for at in range(len(shape)) if at != axis % len(shape)):
        turn = turn + _along(shape, other)
    width = max(int(length * r.pick(0.03, 0.2, 0.45)), 1)
    start = np.array([length - width, 0, (length - width) // 2])[turn % 3]
    at = _along(shape, axis)
    return np.broadcast_to((start <= at) & (at < start + width), shape)


def gaps(r: Recipe, values: Array) -> Array:
    """Whole blocks that have no effect on the result."""
    return np.where(
        window(r, _main_axis(r)), values, np.array(_inert(r, masked=True)).astype(values.dtype)
    )


def balanced(r: Recipe) -> Array:
    """±1, whose sum along any axis is small and not zero, so that every term counts in it.

    Sorted by sign, partial sums grow until a narrow accumulator stalls.
    """
    shape = r.tensor.shape
    values = np.full(shape, -1.0, np.float32)
    for axis, size in enumerate(shape if r.leads else ()):
        longest = size == max(shape)
        signs = np.where(np.arange(size) <= size // 2 + (2 if longest else 0), 1, -1)
        if not (r.kind == "sorted" and longest):
            r.rng.shuffle(signs)
        values *= signs.reshape(-1, *(1,) * (len(shape) - axis - 1)).astype(np.float32)
    return values


def combed(r: Recipe, values: Array) -> Array:
    """Leaves about 64 elements of each reduction live, at other places in each."""
    reduced = [axis % values.ndim for axis in r.tensor.values.along]
    along = [size if axis in reduced else 1 for axis, size in enumerate(values.shape)]
    across = [1 if axis in reduced else size for axis, size in enumerate(values.shape)]
    position, row = (np.arange(np.prod(s, dtype=int)).reshape(s) for s in (along, across))
    teeth = max(position.size // 64, 1)
    # Counted from the end, so that the first row keeps the last element.
    live = (position.size - 1 - position) % teeth == row % teeth
    return np.where(live, values, np.array(_inert(r)).astype(values.dtype))


def peaked(r: Recipe, values: Array) -> Array:
    """Each row has its largest and its smallest element at the edge of some block."""
    values = values.copy()
    rows = np.moveaxis(values, _main_axis(r), -1)
    length, each = rows.shape[-1], (*rows.shape[:-1], 1)
    for sign in (1, -1)[: 1 + (r.dtype.lowest < 0)]:
        width = 2 ** r.rng.integers(length.bit_length(), size=each)
        edge = r.rng.integers(length // width + 1) * width - r.rng.integers(2, size=each)
        peaks = sign * r.rng.integers(101, 128, each)
        np.put_along_axis(rows, np.minimum(edge, length - 1), peaks.astype(values.dtype), -1)
    return values
