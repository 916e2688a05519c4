"""Convolutions, by gathering each window through a table of offsets."""

from math import prod
from typing import Any

from opconform.backends.portable.movement import add_at
from opconform.backends.portable.registry import KERNELS, Namespace, Tensor, computes
from opconform.spec.dtypes import Shape
from opconform.spec.windows import Pads, explicit_pads, reach, transposed_window


class Windows:
    """Where each tap of each window lies in an image (batch, *sizes, channels)."""

    def __init__(
        self,
        xp: Namespace,
        image: Shape,
        weight: Shape,
        *,
        stride: Shape,
        padding: str | Pads,
        dilation: Shape,
        groups: int,
    ) -> None:
        self.xp, self.image, self.weight, self.groups = xp, image, weight, groups
        sizes, kernel = image[1:-1], weight[2:]
        pads = explicit_pads(padding, sizes, kernel, stride, dilation)
        padded = [size + sum(pad) for size, pad in zip(sizes, pads, strict=True)]
        inside = (slice(pad[0], pad[0] + size) for size, pad in zip(sizes, pads, strict=True))
        self.padded, self.inside = (
            (groups, image[0], *padded, weight[1]),
            (..., *inside, slice(None)),
        )
        # A tap lies as far from its window's corner as it does from the origin in the first window.
        cells, spans = xp.arange(prod(padded)).reshape(padded), [*map(reach, kernel, dilation)]
        taps = cells[*(slice(0, span, step) for span, step in zip(spans, dilation, strict=True))]
        axes = zip(padded, spans, stride, strict=True)
        corners = cells[*(slice(0, size - span + 1, step) for size, span, step in axes)]
        self.offsets, self.outputs = corners.reshape(-1, 1) + taps.ravel(), corners.shape
        self.flat = (groups * image[0], cells.size, weight[1])
        self.rows, self.depth = image[0] * corners.size, prod(weight[1:])

    def _image_in(self, cells: Tensor) -> Tensor:
        """A view (batch, *sizes, groups, channels) of the padded cells."""
        return cells[self.inside].transpose(*range(1, cells.ndim - 1), 0, -1)

    def gather(self, x: Tensor) -> Tensor:
        """(groups, rows, depth)"""
        cells = self.xp.zeros(self.padded, x.dtype)
        image = self._image_in(cells)
        image[...] = x.reshape(image.shape)
        windows = cells.reshape(self.flat).take(self.offsets, axis=1)
        return windows.reshape(self.groups, self.rows, self.depth)

    def scatter(self, shares: Tensor) -> Tensor:
        """The adjoint of `gather`."""
        targets = self.xp.arange(prod(self.flat)).reshape(self.flat).take(self.offsets, axis=1)
        return self._image_in(add_at(self.xp, self.padded, targets, shares)).reshape(self.image)

    def filters(self, weight: Tensor) -> Tensor:
        """(groups, filters, depth)"""
        return channels_last(weight).reshape(self.groups, -1, self.depth)

    def by_group(self, y: Tensor) -> Tensor:
        """(groups, rows, filters)"""
        return y.reshape(self.rows, self.groups, self.weight[0] // self.groups).swapaxes(0, 1)

    def forward(self, x: Tensor, weight: Tensor) -> Tensor:
        y = self.gather(x) @ self.filters(weight).swapaxes(1, 2)
        return y.swapaxes(0, 1).reshape(self.image[0], *self.outputs, self.weight[0])

    def input_gradient(self, dy: Tensor, weight: Tensor) -> Tensor:
        return self.scatter(self.by_group(dy) @ self.filters(weight))

    def weight_gradient(self, dy: Tensor, x: Tensor) -> Tensor:
        dw = self.by_group(dy).swapaxes(1, 2) @ self.gather(x)
        return as_given(dw.reshape(self.weight[0], *self.weight[2:], self.weight[1]))


def channels_last(x: Tensor, data_format: str = "NCHW") -> Tensor:
    return x.transpose(0, *range(2, x.ndim), 1) if data_format == "NCHW" else x


def as_given(x: Tensor, data_format: str = "NCHW") -> Tensor:
    return x.transpose(0, -1, *range(1, x.ndim - 1)) if data_format == "NCHW" else x


@computes
def conv2d(
    xp: Namespace, x: Tensor, weight: Tensor, bias: Tensor, *, data_format: str, **window: Any
) -> Tensor:
    x = channels_last(x, data_format)
    y = Windows(xp, x.shape, weight.shape, **window).forward(x, weight)
    return as_given(y if bias is None else y + bias, data_format)


@computes
def conv2d_grad(
    xp: Namespace,
    dy: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    data_format: str,
    **window: Any,
) -> Tensor:
    dy, x = channels_last(dy, data_format), channels_last(x, data_format)
    windows = Windows(xp, x.shape, weight.shape, **window)
    return (
        as_given(windows.input_gradient(dy, weight), data_format),
        windows.weight_gradient(dy, x),
        None if bias is None else dy.sum(axis=tuple(range(dy.ndim - 1))),
    )


for _name in ("conv1d", "conv3d"):
    KERNELS[_name], KERNELS[f"{_name}_grad"] = KERNELS["conv2d"], KERNELS["conv2d_grad"]


def _transposed(
    xp: Namespace, x: Tensor, weight: Tensor, *, padding: str | Pads, groups: int, **steps: Any
) -> Windows:
    pads, _, sizes = transposed_window(padding, x.shape[1:-1], weight.shape[2:], **steps)
    image = (x.shape[0], *sizes, weight.shape[1] * groups)
    return Windows(xp, image, weight.shape, padding=pads, groups=groups, **steps)


@computes
def conv2d_transpose(
    xp: Namespace, x: Tensor, weight: Tensor, bias: Tensor, *, data_format: str, **window: Any
) -> Tensor:
    x = channels_last(x, data_format)
    y = _transposed(xp, x, weight, **window).input_gradient(x, weight)
    return as_given(y if bias is None else y + bias, data_format)


@computes
def conv2d_transpose_grad(
    xp: Namespace,
    dy: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    data_format: str,
    **window: Any,
) -> Tensor:
    dy, x = channels_last(dy, data_format), channels_last(x, data_format)
    windows = _transposed(xp, x, weight, **window)
    return (
        as_given(windows.forward(dy, weight), data_format),
        windows.weight_gradient(x, dy),
        None if bias is None else dy.sum(axis=(0, 1, 2)),
    )


def _activated(xp: Namespace, name: str, *tensors: Tensor) -> Tensor:
    return KERNELS[name](xp, *tensors, **({"approximate": False} if "gelu" in name else {}))


@computes
def fused_conv2d(xp: Namespace, *tensors: Tensor, activation: str, **window: Any) -> Tensor:
    *operands, residual = tensors
    y = conv2d(xp, *operands, **window)
    if residual is not None:
        y = y + residual
    return y if activation == "identity" else _activated(xp, activation, y)


@computes
def fused_conv2d_grad(
    xp: Namespace, dy: Tensor, *tensors: Tensor, activation: str, **window: Any
) -> Tensor:
    *operands, residual = tensors
    if activation != "identity":
        y = fused_conv2d(xp, *tensors, activation="identity", **window)
        (dy,) = _activated(xp, f"{activation}_grad", dy, y)
    return *conv2d_grad(xp, dy, *operands, **window), None if residual is None else dy.copy()
