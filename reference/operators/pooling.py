"""Pooling and resampling, through a table of the cells that each result reads."""

from dataclasses import dataclass
from math import frexp, prod
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import (
    centres,
    channels_first,
    either,
    in_format,
    masked,
    non_finite,
    regrouped,
    unjudged,
)
from opconform.reference.movement_rules import scattered
from opconform.reference.relations import conserving
from opconform.reference.steps import exact
from opconform.spec.dtypes import FLOAT32, Array, Shape
from opconform.spec.windows import pooled_size

TAPS = (-2, -1)
# A source coordinate takes a ratio, a product and up to two sums: this many roundings.
COORDINATE_ROUNDINGS = 4


def _paired(rows: Any, columns: Any) -> tuple[Any, Any]:
    """Tables (outputs, taps) of two axes, placed to broadcast to (height, width, taps, taps)."""
    return rows[:, None, :, None], columns[None, :, None, :]


def _nearest_inside(cells: Array, size: int) -> Array:
    return np.asarray(np.minimum(np.maximum(cells, 0), size - 1))


@dataclass
class Windows:
    """The cells that each result reads along each axis. Some lie outside the image."""

    image: Shape  # (batch, channels, height, width)
    rows: Array
    columns: Array

    def __post_init__(self) -> None:
        (height, width), (rows, columns) = self.image[2:], _paired(self.rows, self.columns)
        row, column = _nearest_inside(rows, height), _nearest_inside(columns, width)
        self.inside = (row == rows) & (column == columns)
        self._cells = row * width + column

    def read(self, x: Real) -> Real:
        """(batch, channels, height, width, taps, taps). Outside, it has the nearest cell."""
        return np.take(x.reshape(*self.image[:2], prod(self.image[2:])), self._cells, axis=2)

    def spread(self, shares: Real) -> Real:
        """The sum at each cell of the shares, shaped like what `read` gives, that lie on it."""
        planes = np.arange(prod(self.image[:2])).reshape(*self.image[:2], 1) * prod(self.image[2:])
        shares = np.broadcast_to(shares, (*self.image[:2], *self.inside.shape))
        return scattered(shares[:, :, self.inside], planes + self._cells[self.inside], self.image)


def _sliding(
    image: Shape, *, kernel: Shape, stride: Shape, padding: Shape, ceil_mode: bool
) -> Windows:
    tables = (
        np.arange(pooled_size(size, taps, step, pad, ceil_mode))[:, None] * step
        + (np.arange(taps) - pad)
        for size, taps, step, pad in zip(image[2:], kernel, stride, padding, strict=True)
    )
    return Windows(image, *tables)


def max_pool2d(x: Real, *, data_format: str, **window: Any) -> Real:
    x = channels_first(x, data_format)
    # The cell nearest to a padded one is in the same window, so it changes no maximum.
    return in_format(np.max(_sliding(x.shape, **window).read(x), axis=TAPS), data_format)


def max_pool2d_grad(dy: Real, x: Real, *, data_format: str, **window: Any) -> Real:
    dy, x = channels_first(dy, data_format)[..., None, None], channels_first(x, data_format)
    windows = _sliding(x.shape, **window)
    cells = np.where(windows.inside, windows.read(centres(x)), -np.inf)
    largest = cells.max(TAPS, keepdims=True)
    winners = cells == largest
    if isinstance(x, Bounded) and x.radius is not None:  # a subnormal may be read as zero
        reach = np.where(windows.inside, windows.read(x.radius), 0)
        winners |= ~(cells + reach < (cells - reach).max(TAPS, keepdims=True))
    tied = winners & (winners.sum(TAPS, keepdims=True) > 1)
    shares = masked(dy, keep=winners)
    if not isinstance(dy, Bounded):
        shares = shares / np.maximum((winners & windows.inside).sum(TAPS, keepdims=True), 1)
    shares = unjudged(either(shares, 0, where=tied), where=np.isnan(largest))
    gradients = (in_format(windows.spread(shares), data_format),)
    # Where a cell of -inf ties with padding, the padding may take the gradient.
    if not tied.any() or (largest == -np.inf).any():
        return gradients
    return conserving(
        gradients,
        dy,
        lambda dx: channels_first(dx, data_format).sum((2, 3)),
        lambda each: each.sum((2, 3, 4, 5)),
    )


def _averaged(windows: Windows, counts: Array, x: Real) -> Real:
    terms = windows.read(x)
    if not windows.inside.all():
        terms = np.where(windows.inside, terms, 0)
    # The bound of a mean also admits scaling each term before it is added.
    return regrouped(
        np.mean(terms, axis=TAPS) * (prod(terms.shape[-2:]) / counts),
        lambda: np.sum(terms, axis=TAPS) / counts,
        lambda: np.sum(terms / counts[..., None, None], axis=TAPS),
    )


def _counted(image: Shape, *, count_include_pad: bool, **window: Any) -> tuple[Windows, Array]:
    windows = _sliding(image, **window)
    if not count_include_pad:
        return windows, windows.inside.sum(TAPS)
    rows, columns = _paired(windows.rows, windows.columns)
    height, width = np.add(image[2:], window["padding"])
    return windows, ((rows < height) & (columns < width)).sum(TAPS)


def _adaptive(image: Shape, *, output_size: Shape) -> tuple[Windows, Array]:
    def table(size: int, count: int) -> Array:
        index = np.arange(count)[:, None]
        first, end = index * size // count, -(-(index + 1) * size // count)
        cells = first + np.arange((end - first).max())
        return np.where(cells < end, cells, size)

    windows = Windows(image, *map(table, image[2:], output_size))
    return windows, windows.inside.sum(TAPS)


def _average_pooling(placed: Any) -> tuple[Any, Any]:
    """An operator and its gradient, from what places the windows and counts their cells."""

    def forward(x: Real, *, data_format: str, **window: Any) -> Real:
        x = channels_first(x, data_format)
        windows, counts = placed(x.shape, **window)
        return in_format(_averaged(windows, counts, x), data_format)

    def gradient(dy: Real, x: Real, *, data_format: str, **window: Any) -> Real:
        windows, counts = placed(channels_first(x, data_format).shape, **window)
        shares = channels_first(dy, data_format) / counts
        return (in_format(windows.spread(shares[..., None, None]), data_format),)

    return forward, gradient


avg_pool2d, avg_pool2d_grad = _average_pooling(_counted)
adaptive_avg_pool2d, adaptive_avg_pool2d_grad = _average_pooling(_adaptive)


@dataclass
class Taps:
    """Tables (outputs, taps) for one axis: cells, weights, and how far those may be off."""

    cells: Array
    weights: Array
    doubt: Array

    @property
    def bounded(self) -> Real:
        if (rules := ARITHMETIC.get(None)) is None:
            return self.weights.astype(np.float64)
        if not self.doubt.any():
            return exact(self.weights)
        return exact(self.weights).but(radius=self.doubt, computed=True, steady=rules.narrow)


def _exact_ratio(numerator: int, denominator: int) -> bool:
    """Whether multiplying by the ratio, and dividing by its inverse, round nothing."""
    return frexp(numerator / denominator)[0] in (0, 0.5)


def _nearest(size: int, count: int) -> Taps:
    """The cell that exact arithmetic reads, and the other that a rounded coordinate may."""
    cell, rest = np.divmod(np.arange(count) * size, count)
    slack = 0 if _exact_ratio(size, count) else COORDINATE_ROUNDINGS * FLOAT32.unit_roundoff
    other = cell - (rest < slack * count * cell) + (count - rest < slack * count * cell)
    other = _nearest_inside(other, size)
    weights = np.broadcast_to([1.0, 0.0], (count, 2))
    doubt = np.broadcast_to((other != cell)[:, None] * 1.0, (count, 2))
    return Taps(np.stack([cell, other], axis=1), weights, doubt)


def _linear(size: int, count: int, align_corners: bool) -> Taps:
    """The three cells around each place, since rounding may carry it across the middle one."""
    index = np.arange(count, dtype=np.longdouble)[:, None]
    ratio = (size - 1, max(count - 1, 1)) if align_corners else (size, count)
    centre = 0 if align_corners else 0.5
    place = np.clip((index + centre) * ratio[0] / ratio[1] - centre, 0, size - 1)
    cells = np.rint(place).astype(int) + np.arange(-1, 2)
    rules = ARITHMETIC.get(None)
    roundoff = 0.0 if rules is None else rules.roundoff
    # The 1 is for a + (b - a) * t, whose error follows both cells whatever their weights.
    error = COORDINATE_ROUNDINGS * roundoff * (1 + (0 if _exact_ratio(*ratio) else place))
    if rules is not None and rules.narrow:  # t is rounded, and 1 - t inherits all of that
        error = error + rules.step_roundoff * (place % 1)
    distance, inside = np.abs(place - cells), (cells >= 0) & (cells < size)
    doubt = np.where(inside & (distance <= 1 + error), error, 0).astype(np.float64)
    return Taps(cells, np.maximum(1 - distance, 0) * inside, doubt)


def _resizing(
    image: Shape, size: Shape, mode: str, align_corners: bool
) -> tuple[Windows, Taps, Taps]:
    rows, columns = (
        _nearest(n, m) if mode == "nearest" else _linear(n, m, align_corners)
        for n, m in zip(image[2:], size, strict=True)
    )
    return Windows(image, rows.cells, columns.cells), rows, columns


def _weighted(terms: Real, rows: Taps, columns: Taps) -> Real:
    """Each term times its weight. A kernel may or may not read a cell whose weight is zero."""
    weights = np.multiply(*_paired(rows.bounded, columns.bounded))
    reached = np.logical_and(*_paired(*(x.weights + x.doubt > 0 for x in (rows, columns))))
    products = np.where(reached, terms * weights, 0)
    if not (unusual := non_finite(terms)).any():
        return products
    certain = np.logical_and(*_paired(*(x.weights > x.doubt for x in (rows, columns))))
    return unjudged(products, where=unusual & reached & ~(certain & np.isnan(centres(terms))))


def interpolate(x: Real, *, size: Shape, mode: str, align_corners: bool, data_format: str) -> Real:
    x = channels_first(x, data_format)
    windows, rows, columns = _resizing(x.shape, size, mode, align_corners)
    if mode == "bilinear":
        return in_format(np.sum(_weighted(windows.read(x), rows, columns), axis=TAPS), data_format)
    for axis, taps, spread in ((2, rows, np.s_[:, :1]), (3, columns, np.s_[:, 0])):
        exactly, rounded = (np.take(x, cells, axis) for cells in taps.cells.T)
        x = either(exactly, rounded, where=taps.doubt[spread] > 0)
    return in_format(x, data_format)


def interpolate_grad(
    dy: Real, x: Real, *, size: Shape, mode: str, align_corners: bool, data_format: str
) -> Real:
    windows, *taps = _resizing(channels_first(x, data_format).shape, size, mode, align_corners)
    shares = _weighted(channels_first(dy, data_format)[..., None, None], *taps)
    return (in_format(windows.spread(shares), data_format),)


def pixel_shuffle(x: Real, *, factor: int, data_format: str) -> Real:
    x = channels_first(x, data_format)
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels // factor**2, factor, factor, height, width)
    shape = (batch, channels // factor**2, height * factor, width * factor)
    return in_format(blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape), data_format)


def pixel_unshuffle(x: Real, *, factor: int, data_format: str) -> Real:
    x = channels_first(x, data_format)
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // factor, factor, width // factor, factor)
    shape = (batch, channels * factor**2, height // factor, width // factor)
    return in_format(blocks.transpose(0, 1, 3, 5, 2, 4).reshape(shape), data_format)


def pixel_shuffle_grad(dy: Real, x: Real, **attributes: Any) -> Real:
    return (pixel_unshuffle(dy, **attributes),)


def pixel_unshuffle_grad(dy: Real, x: Real, **attributes: Any) -> Real:
    return (pixel_shuffle(dy, **attributes),)
