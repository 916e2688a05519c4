"""Pooling and resampling, one axis at a time, on images with the channels last."""

from math import prod
from typing import Any

from opconform.backends.portable.convolution import as_given, channels_last
from opconform.backends.portable.movement import add_at, moves_bits
from opconform.backends.portable.registry import Namespace, Tensor, computes
from opconform.spec.dtypes import Shape
from opconform.spec.windows import pooled_size

# For each result along an axis, a row of cells and one of their weights. Unused ones weigh zero.
Table = tuple[Tensor, Tensor]


def _starts(
    xp: Namespace, x: Tensor, *, kernel: Shape, stride: Shape, padding: Shape, ceil_mode: bool
) -> list[Tensor]:
    return [
        step * xp.arange(pooled_size(size, taps, step, pad, ceil_mode)) - pad
        for size, taps, step, pad in zip(x.shape[1:3], kernel, stride, padding, strict=True)
    ]


def _runs(xp: Namespace, first: Tensor, end: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The cells from each first to each end, the last one repeated, and which are no repeats."""
    first, end = xp.maximum(first, 0)[:, None], xp.minimum(end, size)[:, None]
    cells = first + xp.arange(int((end - first).max()))
    return xp.minimum(cells, end - 1), cells < end


def _windows(xp: Namespace, x: Tensor, window: dict[str, Any]) -> list[Tensor]:
    axes = zip(_starts(xp, x, **window), window["kernel"], x.shape[1:3], strict=True)
    return [_runs(xp, first, first + taps, size)[0] for first, taps, size in axes]


@computes
def max_pool2d(xp: Namespace, x: Tensor, *, data_format: str, **window: Any) -> Tensor:
    x = channels_last(x, data_format)
    rows, columns = _windows(xp, x, window)
    return as_given(x[:, rows].max(axis=2)[:, :, columns].max(axis=3), data_format)


@computes
def max_pool2d_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, data_format: str, **window: Any
) -> Tensor:
    dy, x = channels_last(dy, data_format), channels_last(x, data_format)
    places, flat = xp.arange(x.size).reshape(x.shape), x.ravel()
    for axis, cells in enumerate(_windows(xp, x, window), 1):
        rivals = _read(places, cells, axis)
        winner = flat[rivals].argmax(axis=axis + 1, keepdims=True)
        places = xp.take_along_axis(rivals, winner, axis + 1).squeeze(axis + 1)
    return (as_given(add_at(xp, x.shape, places, dy), data_format),)


def _read(x: Tensor, cells: Tensor, axis: int) -> Tensor:
    return x[(*(slice(None),) * axis, cells)]


def _weigh(xp: Namespace, terms: Tensor, weights: Tensor, axis: int) -> Tensor:
    weights = weights.astype(terms.dtype).reshape(*weights.shape, *(1,) * (3 - axis))
    return xp.where(weights == 0, weights, terms * weights)


def _filtered(xp: Namespace, x: Tensor, tables: list[Table]) -> Tensor:
    for axis, (cells, weights) in enumerate(tables, 1):
        x = _weigh(xp, _read(x, cells, axis), weights, axis).sum(axis=axis + 1)
    return x


def _unfiltered(xp: Namespace, dy: Tensor, x: Tensor, tables: list[Table]) -> Tensor:
    """The adjoint of `_filtered`."""
    for axis, (cells, weights) in enumerate(tables, 1):
        shape = (*dy.shape[:axis], x.shape[axis], *dy.shape[axis + 1 :])
        targets = _read(xp.arange(prod(shape)).reshape(shape), cells, axis)
        dy = add_at(xp, shape, targets, _weigh(xp, _read(dy, None, axis + 1), weights, axis))
    return dy


def _separable(tables_for: Any) -> None:
    """Registers, under its name, the linear operator with these tables, and its gradient."""

    def forward(xp: Namespace, x: Tensor, *, data_format: str, **attributes: Any) -> Tensor:
        x = channels_last(x, data_format)
        return as_given(_filtered(xp, x, tables_for(xp, x, **attributes)), data_format)

    def gradient(xp: Namespace, dy: Tensor, x: Tensor, *, data_format: str, **rest: Any) -> Tensor:
        dy, x = channels_last(dy, data_format), channels_last(x, data_format)
        return (as_given(_unfiltered(xp, dy, x, tables_for(xp, x, **rest)), data_format),)

    forward.__name__, gradient.__name__ = tables_for.__name__, f"{tables_for.__name__}_grad"
    computes(forward)
    computes(gradient)


@_separable
def avg_pool2d(xp: Namespace, x: Tensor, *, count_include_pad: bool, **window: Any) -> list[Table]:
    tables = []
    for first, taps, pad, size in zip(
        _starts(xp, x, **window), window["kernel"], window["padding"], x.shape[1:3], strict=True
    ):
        cells, used = _runs(xp, first, first + taps, size)
        counts = xp.minimum(size + pad - first, taps) if count_include_pad else used.sum(axis=1)
        tables.append((cells, used / counts[:, None]))
    return tables


@_separable
def adaptive_avg_pool2d(xp: Namespace, x: Tensor, *, output_size: Shape) -> list[Table]:
    tables = []
    for size, count in zip(x.shape[1:3], output_size, strict=True):
        edges = xp.arange(count + 1) * size
        cells, used = _runs(xp, edges[:-1] // count, (edges[1:] + count - 1) // count, size)
        tables.append((cells, used / used.sum(axis=1, keepdims=True)))
    return tables


@_separable
def interpolate(
    xp: Namespace, x: Tensor, *, size: Shape, mode: str, align_corners: bool
) -> list[Table]:
    tables = []
    for old, new in zip(x.shape[1:3], size, strict=True):
        index = xp.arange(new, dtype=x.dtype)[:, None]
        if mode == "nearest":
            cells = xp.minimum((index * (old / new)).astype(int), old - 1)
            tables.append((cells, xp.ones_like(index)))
            continue
        if align_corners:
            place = index * ((old - 1) / max(new - 1, 1))
        else:
            place = (index + 0.5) * (old / new) - 0.5
        place = xp.clip(place, 0, old - 1)
        share = place - xp.floor(place)
        cells = xp.minimum(place.astype(int) + xp.arange(2), old - 1)
        tables.append((cells, xp.concatenate([1 - share, share], axis=1)))
    return tables


@moves_bits
def pixel_shuffle(xp: Namespace, x: Tensor, *, factor: int, data_format: str) -> Tensor:
    x = channels_last(x, data_format)
    batch, height, width, channels = x.shape
    y = xp.empty((batch, height * factor, width * factor, channels // factor**2), x.dtype)
    for phase in range(factor**2):
        y[:, phase // factor :: factor, phase % factor :: factor] = x[..., phase :: factor**2]
    return as_given(y, data_format)


@moves_bits
def pixel_unshuffle(xp: Namespace, x: Tensor, *, factor: int, data_format: str) -> Tensor:
    x = channels_last(x, data_format)
    batch, height, width, channels = x.shape
    y = xp.empty((batch, height // factor, width // factor, channels * factor**2), x.dtype)
    for phase in range(factor**2):
        y[..., phase :: factor**2] = x[:, phase // factor :: factor, phase % factor :: factor]
    return as_given(y, data_format)


@moves_bits
def pixel_shuffle_grad(xp: Namespace, dy: Tensor, x: Tensor, **attributes: Any) -> Tensor:
    return (pixel_unshuffle(xp, dy, **attributes),)


@moves_bits
def pixel_unshuffle_grad(xp: Namespace, dy: Tensor, x: Tensor, **attributes: Any) -> Tensor:
    return (pixel_shuffle(xp, dy, **attributes),)
