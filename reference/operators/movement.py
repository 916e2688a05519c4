"""Operators that move data, and compute nothing but the sums of scatter_add."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import Stored, stored, sum_to_shape
from opconform.reference.movement_rules import scattered
from opconform.reference.operators.creation import fill_any_like
from opconform.reference.steps import exact
from opconform.spec.dtypes import Array, Shape
from opconform.spec.windows import Pads


def _numbered(shape: Shape) -> Array:
    """Each element's place in row-major order. Moved like x, it tells where each came from."""
    return np.arange(prod(shape)).reshape(shape)


def _gradient_of_copying(move: Callable[..., Real]) -> Callable[..., Real]:
    """The gradient of an operator that copies elements: each gets the sum over its copies."""

    def gradient(dy: Real, x: Real, *indices: Array, **attributes: Any) -> Real:
        sources = move(_numbered(x.shape), *indices, **attributes)
        return scattered(dy, sources, x.shape), *(None for _ in indices)

    return gradient


def _channel_axis(data_format: str) -> int:
    return 1 if data_format == "NCHW" else -1


def channel_shuffle(x: Real, *, groups: int, data_format: str) -> Real:
    axis = _channel_axis(data_format)
    order = np.arange(x.shape[axis]).reshape(groups, -1).T.ravel()
    return np.take(x, order, axis)


def channel_shuffle_grad(dy: Real, x: Real, *, groups: int, data_format: str) -> Real:
    group_size = x.shape[_channel_axis(data_format)] // groups
    return (channel_shuffle(dy, groups=group_size, data_format=data_format),)


def transpose(x: Real, *, axes: Shape) -> Real:
    return np.transpose(x, axes)


def transpose_grad(dy: Real, x: Real, *, axes: Shape) -> Real:
    return (np.transpose(dy, np.argsort(axes).tolist()),)


def reshape(x: Real, *, shape: Shape) -> Real:
    return x.reshape(shape)


def reshape_grad(dy: Real, x: Real, *, shape: Shape) -> Real:
    return (dy.reshape(x.shape),)


def concat(x: Real, y: Real, z: Real, *, axis: int) -> Real:
    return np.concatenate([x, y] if z is None else [x, y, z], axis)


def concat_grad(dy: Real, x: Real, y: Real, z: Real, *, axis: int) -> Real:
    sizes = tuple(0 if part is None else part.shape[axis] for part in (x, y, z))
    *pieces, last = split(dy, sizes=sizes, axis=axis)
    return *pieces, None if z is None else last


def split(x: Real, *, sizes: Shape, axis: int) -> Real:
    return tuple(np.split(x, np.cumsum(sizes)[:-1], axis))


def slice_(x: Real, *, start: Shape, stop: Shape, step: Shape) -> Real:
    return x[tuple(map(slice, start, stop, step))]


def pad(x: Real, *, padding: Pads, mode: Any, value: float) -> Real:
    if mode != "constant":
        return np.pad(x, padding, mode)
    padded = np.pad(x, padding)
    inside = np.pad(np.ones(x.shape, bool), padding)
    border = fill_any_like(padded, value=value, dtype=None)
    # The value is converted to the dtype, not rounded as an intermediate is.
    filling = exact(border.values) if isinstance(x, Bounded) else border.values
    return stored(np.where(inside, padded, filling), border.dtype)


def pad_grad(dy: Real, x: Real, *, padding: Pads, mode: Any, value: float) -> Real:
    if mode != "constant":
        return (scattered(dy, np.pad(_numbered(x.shape), padding, mode), x.shape),)
    inside = (slice(pair[0], pair[0] + n) for pair, n in zip(padding, x.shape, strict=True))
    return (dy[tuple(inside)],)


def tile(x: Real, *, repetitions: Shape) -> Real:
    return np.tile(x, repetitions)


def flip(x: Real, *, axis: Shape) -> Real:
    return np.flip(x, axis)


def flip_grad(dy: Real, x: Real, *, axis: Shape) -> Real:
    return (np.flip(dy, axis),)


def roll(x: Real, *, shift: Shape, axis: Shape) -> Real:
    return np.roll(x, shift, axis)


def roll_grad(dy: Real, x: Real, *, shift: Shape, axis: Shape) -> Real:
    return (np.roll(dy, np.negative(shift).tolist(), axis),)


def broadcast_to(x: Real, *, shape: Shape) -> Real:
    return np.broadcast_to(x, shape)


def broadcast_to_grad(dy: Real, x: Real, *, shape: Shape) -> Real:
    return (sum_to_shape(dy, x.shape),)


def gather(x: Real, indices: Array, *, axis: int) -> Real:
    return np.take_along_axis(x, indices, axis)


def scatter_add(x: Real, indices: Array, updates: Real, *, axis: int) -> Real:
    places = _numbered(x.shape)
    targets = np.concatenate([places, gather(places, indices, axis=axis)], axis)
    return scattered(np.concatenate([x, updates], axis), targets, x.shape)


def scatter_add_grad(dy: Real, x: Real, indices: Array, updates: Real, *, axis: int) -> Real:
    return dy, None, gather(dy, indices, axis=axis)


def tril(x: Real, *, k: int) -> Real:
    return np.tril(x, k)


def tril_grad(dy: Real, x: Real, *, k: int) -> Real:
    return (np.tril(dy, k),)


def triu(x: Real, *, k: int) -> Real:
    return np.triu(x, k)


def triu_grad(dy: Real, x: Real, *, k: int) -> Real:
    return (np.triu(dy, k),)


def one_hot(indices: Array, *, num_classes: int, dtype: Any) -> Stored:
    return stored(indices[..., None] == np.arange(num_classes), dtype)


slice_grad = _gradient_of_copying(slice_)
tile_grad = _gradient_of_copying(tile)
gather_grad = _gradient_of_copying(gather)
