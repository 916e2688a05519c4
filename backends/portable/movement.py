"""Operators that move data, mostly by indexing one axis at a time."""

from collections.abc import Callable, Iterable
from functools import wraps
from itertools import accumulate
from math import prod
from typing import Any

from opconform.backends.portable.creation import fill_constant, ones_where
from opconform.backends.portable.registry import Namespace, Tensor, computes, moves, sum_to
from opconform.spec.dtypes import BY_NUMPY, Shape
from opconform.spec.windows import Pads


def moves_bits(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Registers a kernel that is given floats as raw bits: not every namespace moves float8."""

    @wraps(kernel)
    def on_bits(xp: Namespace, *tensors: Tensor, **attributes: Any) -> Any:
        dtype = tensors[0].dtype
        bits = BY_NUMPY[dtype].bits if BY_NUMPY[dtype].is_float else dtype
        raw = (x if x is None or x.dtype != dtype else x.view(bits) for x in tensors)
        returned = kernel(xp, *raw, **attributes)
        if isinstance(returned, tuple):
            return tuple(None if x is None else x.view(dtype) for x in returned)
        return returned.view(dtype)

    moves(on_bits)
    return kernel


def add_at(xp: Namespace, shape: Shape, targets: Tensor, values: Tensor) -> Tensor:
    """A tensor of `shape` with each value added at its row-major target."""
    total = xp.zeros(prod(shape), values.dtype)
    xp.add.at(total, targets.reshape(-1), values.reshape(-1))
    return total.reshape(shape)


def _picked(xp: Namespace, x: Tensor, indices: Iterable[tuple[int, Tensor]]) -> Tensor:
    """Reads each of the given axes at its indices."""
    for axis, index in indices:
        shape = [*x.shape]
        shape[axis] = len(index)
        x = x.take(index, axis=axis) if x.size else xp.empty(shape, x.dtype)
    return x


def _places(xp: Namespace, x: Tensor) -> Tensor:
    return xp.arange(x.size).reshape(x.shape)


def _transposed_channels(x: Tensor, rows: int, columns: int, data_format: str) -> Tensor:
    axis = 1 if data_format == "NCHW" else 3
    split = x.reshape(*x.shape[:axis], rows, columns, *x.shape[axis + 1 :])
    return split.swapaxes(axis, axis + 1).reshape(x.shape)


@moves_bits
def channel_shuffle(xp: Namespace, x: Tensor, *, groups: int, data_format: str) -> Tensor:
    size = x.shape[data_format.index("C")] // groups
    return _transposed_channels(x, groups, size, data_format)


@moves_bits
def channel_shuffle_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, groups: int, data_format: str
) -> Tensor:
    size = x.shape[data_format.index("C")] // groups
    return (_transposed_channels(dy, size, groups, data_format),)


@moves_bits
def transpose(xp: Namespace, x: Tensor, *, axes: Shape) -> Tensor:
    return xp.moveaxis(x, axes, tuple(range(x.ndim))).copy()


@moves_bits
def transpose_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axes: Shape) -> Tensor:
    return (xp.moveaxis(dy, tuple(range(x.ndim)), axes).copy(),)


@moves_bits
def reshape(xp: Namespace, x: Tensor, *, shape: Shape) -> Tensor:
    return x.flatten().reshape(shape)


@moves_bits
def reshape_grad(xp: Namespace, dy: Tensor, x: Tensor, *, shape: Shape) -> Tensor:
    return (reshape(xp, dy, shape=x.shape),)


def _pieces(x: Tensor, sizes: Shape, axis: int) -> list[Tensor]:
    """Views of the consecutive pieces."""
    before = (slice(None),) * (axis % x.ndim)
    ends = accumulate(sizes)
    return [x[(*before, slice(end - n, end))] for n, end in zip(sizes, ends, strict=True)]


@moves_bits
def concat(xp: Namespace, *tensors: Tensor, axis: int) -> Tensor:
    parts = [x for x in tensors if x is not None]
    sizes, shape = tuple(x.shape[axis] for x in parts), [*parts[0].shape]
    shape[axis] = sum(sizes)
    joined = xp.empty(shape, parts[0].dtype)
    for piece, part in zip(_pieces(joined, sizes, axis), parts, strict=True):
        piece[...] = part
    return joined


@moves_bits
def concat_grad(xp: Namespace, dy: Tensor, *tensors: Tensor, axis: int) -> Tensor:
    sizes = tuple(x.shape[axis] for x in tensors if x is not None)
    return (*split(xp, dy, sizes=sizes, axis=axis), None)[: len(tensors)]


@moves_bits
def split(xp: Namespace, x: Tensor, *, sizes: Shape, axis: int) -> Tensor:
    return tuple(piece.copy() for piece in _pieces(x, sizes, axis))


@moves_bits
def slice_(xp: Namespace, x: Tensor, *, start: Shape, stop: Shape, step: Shape) -> Tensor:
    cuts = zip(x.shape, map(slice, start, stop, step), strict=True)
    ranges = (range(size)[cut] for size, cut in cuts)
    return _picked(xp, x, enumerate(r.start + r.step * xp.arange(len(r)) for r in ranges))


@moves_bits
def slice_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, start: Shape, stop: Shape, step: Shape
) -> Tensor:
    dx = xp.zeros(x.shape, dy.dtype)
    dx[tuple(map(slice, start, stop, step))] = dy
    return (dx,)


def _bordered(xp: Namespace, x: Tensor, padding: Pads, mode: str) -> Tensor:
    def sources(size: int, pad: tuple[int, int]) -> Tensor:
        index = xp.arange(-pad[0], size + pad[1])
        if mode == "reflect":
            return size - 1 - xp.abs(size - 1 - xp.abs(index))
        return index % size if mode == "wrap" else xp.clip(index, 0, size - 1)

    return _picked(xp, x, enumerate(map(sources, x.shape, padding)))


def _interior(x: Tensor, padding: Pads) -> tuple[slice, ...]:
    return tuple(slice(pad[0], pad[0] + size) for size, pad in zip(x.shape, padding, strict=True))


@moves
def pad(xp: Namespace, x: Tensor, *, padding: Pads, mode: str, value: float) -> Tensor:
    bits = BY_NUMPY[x.dtype].bits
    if mode != "constant":
        return _bordered(xp, x.view(bits), padding, mode).view(x.dtype)
    shape = tuple(size + sum(pad) for size, pad in zip(x.shape, padding, strict=True))
    padded = fill_constant(xp, shape=shape, value=value, dtype=x.dtype)
    padded.view(bits)[_interior(x, padding)] = x.view(bits)
    return padded


@computes
def pad_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, padding: Pads, mode: str, value: float
) -> Tensor:
    if mode == "constant":
        return (dy[_interior(x, padding)].copy(),)
    return (add_at(xp, x.shape, _bordered(xp, _places(xp, x), padding, mode), dy),)


def _interleaved(first: Shape, second: Shape) -> Shape:
    return tuple(size for pair in zip(first, second, strict=True) for size in pair)


@moves_bits
def tile(xp: Namespace, x: Tensor, *, repetitions: Shape) -> Tensor:
    spaced = x.reshape(_interleaved((1,) * x.ndim, x.shape))
    copies = broadcast_to(xp, spaced, shape=_interleaved(repetitions, x.shape))
    return copies.reshape([size * count for size, count in zip(x.shape, repetitions, strict=True)])


@computes
def tile_grad(xp: Namespace, dy: Tensor, x: Tensor, *, repetitions: Shape) -> Tensor:
    copies = dy.reshape(_interleaved(repetitions, x.shape))
    return (copies.sum(axis=tuple(range(0, copies.ndim, 2))),)


@moves_bits
def flip(xp: Namespace, x: Tensor, *, axis: Shape) -> Tensor:
    return _picked(xp, x, ((at, x.shape[at] - 1 - xp.arange(x.shape[at])) for at in axis))


@moves_bits
def flip_grad(xp: Namespace, dy: Tensor, x: Tensor, *, axis: Shape) -> Tensor:
    return (flip(xp, dy, axis=axis),)


@moves_bits
def roll(xp: Namespace, x: Tensor, *, shift: Shape, axis: Shape) -> Tensor:
    sizes = (x.shape[at] for at in axis)
    sources = ((xp.arange(n) - by) % max(n, 1) for n, by in zip(sizes, shift, strict=True))
    return _picked(xp, x, zip(axis, sources, strict=True))


@moves_bits
def roll_grad(xp: Namespace, dy: Tensor, x: Tensor, *, shift: Shape, axis: Shape) -> Tensor:
    return (roll(xp, dy, shift=tuple(-by for by in shift), axis=axis),)


@moves_bits
def broadcast_to(xp: Namespace, x: Tensor, *, shape: Shape) -> Tensor:
    filled = xp.empty(shape, x.dtype)
    filled[...] = x
    return filled


@computes
def broadcast_to_grad(xp: Namespace, dy: Tensor, x: Tensor, *, shape: Shape) -> Tensor:
    return (sum_to(dy, x.shape),)


def _targets(xp: Namespace, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The row-major place in x that each index names."""
    inner = prod(x.shape[axis:][1:])
    outer = xp.arange(prod(x.shape[:axis]))[:, None, None]
    along = indices.reshape(len(outer), indices.shape[axis], inner)
    return ((outer * x.shape[axis] + along) * inner + xp.arange(inner)).reshape(indices.shape)


@moves
def gather(xp: Namespace, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    flat = x.view(BY_NUMPY[x.dtype].bits).reshape(-1)
    return flat[_targets(xp, x, indices, axis)].view(x.dtype)


@computes
def gather_grad(xp: Namespace, dy: Tensor, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return add_at(xp, x.shape, _targets(xp, x, indices, axis), dy), None


@computes
def scatter_add(xp: Namespace, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int) -> Tensor:
    targets = _targets(xp, x, indices, axis)
    if x.dtype.kind == "f":
        return x + add_at(xp, x.shape, targets, updates)
    # GPUs have atomic sums only for wide unsigned integers, which wrap around alike.
    return x + add_at(xp, x.shape, targets, updates.astype("uint64")).astype(x.dtype)


@moves
def scatter_add_grad(
    xp: Namespace, dy: Tensor, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int
) -> Tensor:
    return dy.copy(), None, gather(xp, dy, indices, axis=axis)


def _diagonals(xp: Namespace, x: Tensor) -> Tensor:
    return xp.arange(x.shape[-1]) - xp.arange(x.shape[-2])[:, None]


@moves_bits
def tril(xp: Namespace, x: Tensor, *, k: int) -> Tensor:
    return x * (_diagonals(xp, x) <= k)


@moves_bits
def tril_grad(xp: Namespace, dy: Tensor, x: Tensor, *, k: int) -> Tensor:
    return (tril(xp, dy, k=k),)


@moves_bits
def triu(xp: Namespace, x: Tensor, *, k: int) -> Tensor:
    return x * (_diagonals(xp, x) >= k)


@moves_bits
def triu_grad(xp: Namespace, dy: Tensor, x: Tensor, *, k: int) -> Tensor:
    return (triu(xp, dy, k=k),)


@moves
def one_hot(xp: Namespace, indices: Tensor, *, num_classes: int, dtype: Any) -> Tensor:
    hot = xp.zeros((indices.size, num_classes), bool)
    hot[xp.arange(indices.size), indices.reshape(-1)] = True
    return ones_where(xp, hot.reshape(*indices.shape, num_classes), dtype)
