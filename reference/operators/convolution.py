"""Convolutions, as matrix products of the weights with the input's windows."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from operator import mul
from typing import Any

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import all_finite, channels_first, in_format, non_finite, unjudged
from opconform.reference.operators import activations, unary
from opconform.reference.sum_rules import sum_of_products
from opconform.spec.dtypes import Array, Shape
from opconform.spec.windows import Pads, explicit_pads, reach, transposed_window


@dataclass
class Geometry:
    """A convolution's three bilinear maps, on plain arrays with the channels on axis 1."""

    image: Shape  # (batch, channels, *sizes)
    weight: Shape  # (filters, channels / groups, *kernel)
    stride: Shape
    padding: str | Pads
    dilation: Shape
    groups: int

    def __post_init__(self) -> None:
        sizes, self.kernel = self.image[2:], self.weight[2:]
        pads = explicit_pads(self.padding, sizes, self.kernel, self.stride, self.dilation)
        padded = [size + sum(pad) for size, pad in zip(sizes, pads, strict=True)]
        self.padded = (*self.image[:2], *padded)
        self.inside: Any = (..., *(slice(p[0], p[0] + n) for p, n in zip(pads, sizes, strict=True)))
        self.outputs = tuple(
            (size - reach(taps, spread)) // step + 1
            for size, taps, step, spread in zip(
                padded, self.kernel, self.stride, self.dilation, strict=True
            )
        )
        self.taps = prod(self.weight[1:])
        self.places = self.image[0] * prod(self.outputs)

    def _windows(self, padded: Array) -> Array:
        """A view (channels, *kernel, batch, *outputs) of the padded input."""
        batch_step, channel_step, *steps = padded.strides
        shape = (self.image[1], *self.kernel, self.image[0], *self.outputs)
        tap_steps, output_steps = map(mul, steps, self.dilation), map(mul, steps, self.stride)
        strides = (channel_step, *tap_steps, batch_step, *output_steps)
        return np.ndarray(shape, padded.dtype, padded, strides=strides)

    @cached_property
    def _cells(self) -> Array:
        """The row-major place in the padded input of each element of the windows."""
        return self._windows(np.arange(prod(self.padded)).reshape(self.padded)).reshape(-1)

    def _columns(self, x: Array, border: float) -> Array:
        padded = np.zeros(self.padded, x.dtype)
        if border:
            padded.fill(border)
        padded[self.inside] = x
        return self._windows(padded).reshape(self.groups, self.taps, self.places)

    def _grouped(self, by_filter: Array, length: int) -> Array:
        return by_filter.reshape(self.groups, self.weight[0] // self.groups, length)

    def forward(self, x: Array, weight: Array, border: float = 0) -> Array:
        product = self._grouped(weight, self.taps) @ self._columns(x, border)
        return product.reshape(self.weight[0], self.image[0], *self.outputs).swapaxes(0, 1)  # type: ignore[no-any-return]

    def weight_gradient(self, dy: Array, x: Array, border: float = 0) -> Array:
        product = self._grouped(dy.swapaxes(0, 1), self.places) @ self._columns(x, border).mT
        return product.reshape(self.weight)  # type: ignore[no-any-return]

    def input_gradient(self, dy: Array, weight: Array) -> Array:
        grouped = self._grouped(dy.swapaxes(0, 1), self.places)
        shares = self._grouped(weight, self.taps).mT @ grouped
        padded = np.zeros(self.padded, shares.dtype)
        np.add.at(padded.reshape(-1), self._cells, shares.reshape(-1))
        return np.asarray(padded[self.inside])


def _per_channel(values: Real, rank: int) -> Real:
    return values.reshape(-1, *(1,) * (rank - 2))


def cross_correlation(geometry: Geometry, x: Real, weight: Real) -> Real:
    out = sum_of_products(geometry.forward, x, weight, geometry.taps)
    # A kernel may multiply padding by the weight or skip it, and 0 * inf tells them apart.
    if not all_finite(weight):
        met = geometry.forward(np.zeros(x.shape), non_finite(weight) * 1.0, border=1)
        out = unjudged(out, where=met > 0)
    return out


def input_gradient(geometry: Geometry, dy: Real, weight: Real) -> Real:
    windows = prod(map(min, geometry.kernel, geometry.outputs))
    filters = geometry.weight[0] // geometry.groups
    dx = sum_of_products(geometry.input_gradient, dy, weight, windows * filters)
    # As a convolution of dy with zeros put around and between, every weight meets every cell.
    if not all_finite(weight):
        unusual = non_finite(weight)
        met = geometry.input_gradient(np.ones(dy.shape), unusual * 1.0)
        each = unusual.reshape(geometry.groups, filters, geometry.weight[1], -1).sum((1, 3))
        dx = unjudged(dx, where=met < _per_channel(each, dx.ndim))
    return dx


def weight_gradient(geometry: Geometry, dy: Real, x: Real) -> Real:
    dw = sum_of_products(geometry.weight_gradient, dy, x, geometry.places)
    # Likewise for dy against the padding, and for x against the zeros between the elements of dy.
    if not all_finite(dy):
        met = geometry.weight_gradient(non_finite(dy) * 1.0, np.zeros(x.shape), border=1)
        dw = unjudged(dw, where=met > 0)
    if not all_finite(x):
        unusual = non_finite(x)
        met = geometry.weight_gradient(np.ones(dy.shape), unusual * 1.0)
        each = unusual.sum((0, *range(2, x.ndim))).reshape(geometry.groups, -1)
        each = each.repeat(geometry.weight[0] // geometry.groups, axis=0)
        dw = unjudged(dw, where=met < each.reshape(each.shape + (1,) * (x.ndim - 2)))
    return dw


def _biased(out: Real, bias: Real, data_format: str) -> Real:
    return in_format(out if bias is None else out + _per_channel(bias, out.ndim), data_format)


def _bias_gradient(dy: Real, bias: Real) -> Real:
    return None if bias is None else np.sum(dy, axis=(0, *range(2, dy.ndim)))


def conv2d(x: Real, weight: Real, bias: Real, *, data_format: str, **window: Any) -> Real:
    x = channels_first(x, data_format)
    geometry = Geometry(x.shape, weight.shape, **window)
    return _biased(cross_correlation(geometry, x, weight), bias, data_format)


def conv2d_grad(
    dy: Real, x: Real, weight: Real, bias: Real, *, data_format: str, **window: Any
) -> Real:
    dy, x = channels_first(dy, data_format), channels_first(x, data_format)
    geometry = Geometry(x.shape, weight.shape, **window)
    dx = in_format(input_gradient(geometry, dy, weight), data_format)
    return dx, weight_gradient(geometry, dy, x), _bias_gradient(dy, bias)


conv1d = conv3d = conv2d
conv1d_grad = conv3d_grad = conv2d_grad


def _transposed(
    x: Real, weight: Real, *, padding: str | Pads, groups: int, **steps: Any
) -> Geometry:
    """The convolution that takes the transposed one's result back to the shape of x."""
    pads, _, sizes = transposed_window(padding, x.shape[2:], weight.shape[2:], **steps)
    image = (x.shape[0], weight.shape[1] * groups, *sizes)
    return Geometry(image, weight.shape, padding=pads, groups=groups, **steps)


def conv2d_transpose(x: Real, weight: Real, bias: Real, *, data_format: str, **window: Any) -> Real:
    x = channels_first(x, data_format)
    return _biased(input_gradient(_transposed(x, weight, **window), x, weight), bias, data_format)


def conv2d_transpose_grad(
    dy: Real, x: Real, weight: Real, bias: Real, *, data_format: str, **window: Any
) -> Real:
    dy, x = channels_first(dy, data_format), channels_first(x, data_format)
    geometry = _transposed(x, weight, **window)
    dx = in_format(cross_correlation(geometry, dy, weight), data_format)
    return dx, weight_gradient(geometry, x, dy), _bias_gradient(dy, bias)


def _activation(name: str, *tensors: Real) -> Real:
    function = getattr(activations, name, None) or getattr(unary, name)
    return function(*tensors, approximate=False) if "gelu" in name else function(*tensors)


def fused_conv2d(
    x: Real, weight: Real, bias: Real, residual: Real, *, activation: str, **window: Any
) -> Real:
    total = conv2d(x, weight, bias, **window)
    total = total if residual is None else total + residual
    return total if activation == "identity" else _activation(activation, total)


def fused_conv2d_grad(
    dy: Real, x: Real, weight: Real, bias: Real, residual: Real, *, activation: str, **window: Any
) -> Real:
    if activation != "identity":
        total = fused_conv2d(x, weight, bias, residual, activation="identity", **window)
        (dy,) = _activation(f"{activation}_grad", dy, total)
    return *conv2d_grad(dy, x, weight, bias, **window), None if residual is None else dy
