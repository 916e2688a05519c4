"""Lays a tensor out in a poisoned buffer."""

import random
from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from opconform.spec.dtypes import BY_NUMPY, Array, DType, Shape
from opconform.spec.layouts import ALIGNMENT, Placed, Placement, poison, row_major

GUARD_BYTES = 2 * ALIGNMENT
# A kernel that ignores strides reads or writes as if contiguous, or a row too far. It should
# meet poison there, not the heap.
LONGEST_ROW_GUARD = 2**14
BY_AXIS = ("permuted", "broadcast", "sliced")


def _in_order(shape: Shape, order: list[int]) -> list[int]:
    """Dense strides, with the axes varying from slowest to fastest as listed."""
    dense = row_major(tuple(shape[axis] for axis in order))
    return [dense[order.index(axis)] for axis in range(len(shape))]


def _some_axes(shape: Shape, rng: random.Random) -> list[int]:
    """One or more of the axes whose stride matters."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    if not axes:
        return []
    count, one = rng.randint(1, len(axes)), [rng.choice(axes)]
    return rng.choice((one, one, axes, axes[:count], axes[-count:], rng.sample(axes, count)))


def _permuted(shape: Shape, rng: random.Random) -> list[int]:
    axes = list(range(len(shape)))
    shuffled = rng.sample(axes, len(axes))
    familiar = [axes[::-1], axes[:-2] + axes[:-3:-1], axes[:1] + axes[1:][-1:] + axes[1:-1]]
    if len(axes) > 3:  # heads inside positions, as attention's tensors mostly are
        familiar.append([*axes[:-3], axes[-2], axes[-3], axes[-1]])
    for order in rng.sample([shuffled, shuffled, *familiar], 2 + len(familiar)):
        matter = [axis for axis in order if shape[axis] > 1]
        if matter != sorted(matter):
            return _in_order(shape, order)
    return _in_order(shape, axes[::-1])


def _sliced(shape: Shape, rng: random.Random) -> list[int]:
    """As a slice of a larger tensor: every second element, or rows with room at their ends."""
    whole, steps = list(shape), [1] * len(shape)
    for axis in _some_axes(shape, rng):
        if axis + 1 < len(shape) and rng.random() < 0.6:
            whole[axis + 1] += rng.choice((1, 3, 8, shape[axis + 1]))
        else:
            steps[axis] = 2 if max(shape) > 999 else rng.choice((2, 3))
            whole[axis] *= steps[axis]
    # As in x[:, :n] of a channels-last x, what is sliced may itself be permuted.
    dense = _permuted(tuple(whole), rng) if rng.random() < 0.25 else row_major(tuple(whole))
    return [stride * step for stride, step in zip(dense, steps, strict=True)]


def _broadcast(shape: Shape, rng: random.Random) -> list[int]:
    axes = _some_axes(shape, rng)
    stored = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    # As in w.T.expand(...), what is broadcast may itself be permuted.
    dense = _permuted(stored, rng) if rng.random() < 0.35 else row_major(stored)
    return [0 if axis in axes else stride for axis, stride in enumerate(dense)]


def _reversed(shape: Shape, rng: random.Random) -> list[int]:
    # A fault that needs one reversed axis mostly shows with all of them reversed.
    axes = _some_axes(shape, rng) if rng.random() < 0.5 else range(len(shape))
    return [-stride if axis in axes else stride for axis, stride in enumerate(row_major(shape))]


def _odd_strides(shape: Shape, rng: random.Random) -> list[int]:
    pairs = zip(shape, row_major(shape), strict=True)
    return [rng.choice((0, 1, 0, 3, 7, 1001)) if size == 1 else stride for size, stride in pairs]


_RANDOM_STRIDES: dict[str, Callable[[Shape, random.Random], list[int]]] = {
    "permuted": _permuted,
    "sliced": _sliced,
    "broadcast": _broadcast,
    "reversed": _reversed,
    "odd_strides": _odd_strides,
}


def turns_of(layout: str, rank: int) -> int:
    """In how many fixed ways the layout can be made."""
    extra = {"permuted": -1, "broadcast": rank > 2, "sliced": rank > 1}
    return rank + extra[layout] if layout in extra else 0


def _in_turn(shape: Shape, layout: str, turn: int) -> Shape:
    """One axis is swapped with the one before it, is broadcast, or has every second element."""
    axis = -1 - turn
    if turn == len(shape) and layout == "broadcast":  # as in w.T.expand(...)
        return (*(0,) * (len(shape) - 2), 1, shape[-2])
    if turn == len(shape):  # as in x.mT[..., :n, :]: dense columns, with room at their ends
        *outer, columns, rows = row_major((*shape[:-2], shape[-1], shape[-2] + 3))
        return (*outer, rows, columns)
    if layout == "permuted":
        order = [*range(len(shape))]
        order[axis - 1], order[axis] = order[axis], order[axis - 1]
        return tuple(_in_order(shape, order))
    whole = [*shape]
    whole[axis] = 1 if layout == "broadcast" else 2 * shape[axis]
    strides = [*row_major(tuple(whole))]
    strides[axis] *= 0 if layout == "broadcast" else 2
    return tuple(strides)


def _strides(shape: Shape, layout: str, channel_axis: int, seed: int, turn: int | None) -> Shape:
    if 0 in shape or not shape:
        return row_major(shape)
    if turn is not None and turn < turns_of(layout, len(shape)):
        return _in_turn(shape, layout, turn)
    if layout == "channels_last" and len(shape) > 2:
        channels = channel_axis % len(shape)
        return tuple(_in_order(shape, [*(a for a in range(len(shape)) if a != channels), channels]))
    if layout in _RANDOM_STRIDES:
        return tuple(_RANDOM_STRIDES[layout](shape, random.Random(seed)))
    return row_major(shape)


def _laid_out(dtype: DType, shape: Shape, strides: Shape, layout: str) -> tuple[Placement, int]:
    """The placement, and the length of its buffer."""
    below = above = row = 0
    for size, stride in zip(shape, strides, strict=True):
        span = max(size - 1, 0) * stride
        below, above = (below - span, above) if span < 0 else (below, above + span)
        row = max(row, abs(stride))
    guard = GUARD_BYTES // dtype.size
    offset = guard + -(-below // guard) * guard + (layout == "misaligned")
    if layout not in ("contiguous", "misaligned") and strides == row_major(shape):
        layout = "contiguous"
    length = offset + max(above + 1, prod(shape)) + guard + min(row, LONGEST_ROW_GUARD)
    return Placement(dtype, shape, strides, offset, layout), length


@lru_cache(2**12)
def _dense(dtype: DType, shape: Shape, layout: str) -> tuple[Placement, int]:
    return _laid_out(dtype, shape, row_major(shape), layout)


def _poisoned(dtype: DType, length: int, *, output: bool = False) -> Array:
    buffer = np.empty(length, dtype.bits)
    buffer.fill(poison(dtype, output=output))
    return buffer


def place(
    values: Array, layout: str, *, channel_axis: int = 1, seed: int = 0, turn: int | None = None
) -> Placed:
    """`values` in the layout. Along a broadcast axis only the last of them is kept.

    `turn` names the axis that makes the layout, counted from the last. Otherwise `seed` chooses.
    """
    dtype, shape = BY_NUMPY[values.dtype], values.shape
    bits = values.view(dtype.bits)
    if layout in ("contiguous", "misaligned"):
        placement, length = _dense(dtype, shape, layout)
        buffer = _poisoned(dtype, length)
        buffer[placement.offset : placement.offset + bits.size] = bits.ravel()
        return Placed(placement, buffer)
    strides = _strides(shape, layout, channel_axis, seed, turn)
    placement, length = _laid_out(dtype, shape, strides, layout)
    buffer = _poisoned(dtype, length)
    kept = (*(slice(-1, None) if stride == 0 else slice(None) for stride in strides), ...)
    placement.view(buffer, bits=True)[kept] = bits[kept]
    return Placed(placement, buffer)


def blank_output(dtype: DType, shape: Shape) -> Placed:
    """A contiguous tensor for a kernel to fill, which holds nothing but poison."""
    placement, length = _dense(dtype, shape, "contiguous")
    return Placed(placement, _poisoned(dtype, length, output=True))
