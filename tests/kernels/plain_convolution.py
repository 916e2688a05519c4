"""A right convolution as a matrix product, with each step open to replacement."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.kernels.plain import stored, wide
from tests.kernels.registry import sound


def channels_first(x, data_format):
    return x if data_format == "NCHW" else x.transpose(0, 3, 1, 2)


def formatted(x, data_format):
    return x if data_format == "NCHW" else x.transpose(0, 2, 3, 1)


def pads_of(x, weight, *, stride, padding, dilation, data_format, **_):
    if padding != "SAME":
        return ((0, 0), (0, 0)) if padding == "VALID" else padding
    pads = []
    for axis, size in enumerate(channels_first(x, data_format).shape[2:]):
        span = (weight.shape[2 + axis] - 1) * dilation[axis] + 1
        total = max((size - 1) // stride[axis] * stride[axis] + span - size, 0)
        pads.append((total // 2, total - total // 2))
    return tuple(pads)


class Unfolded:
    """`columns` is (groups, positions, taps) and `filters` is (groups, taps, filters)."""

    def __init__(self, x, weight, pad_mode="constant", **attributes):
        self.x, self.weight, self.attributes = x, weight, attributes
        self.pads = pads_of(x, weight, **attributes)
        image = channels_first(wide(x), attributes["data_format"])
        self.padded = np.pad(image, ((0, 0), (0, 0), *self.pads), pad_mode)
        windows = self._windows(self.padded)
        groups, taps = attributes["groups"], weight[0].size
        self.positions = (len(x), *windows.shape[2:4])
        columns = windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, groups, taps)
        self.columns = np.array(columns.transpose(1, 0, 2), order="C")
        self.filters = wide(weight).reshape(groups, -1, taps).transpose(0, 2, 1)

    def _windows(self, padded):
        (sh, sw), (dh, dw) = self.attributes["stride"], self.attributes["dilation"]
        spans = ((self.weight.shape[2] - 1) * dh + 1, (self.weight.shape[3] - 1) * dw + 1)
        windows = sliding_window_view(padded, spans, axis=(2, 3), writeable=True)
        return windows[:, :, ::sh, ::sw, ::dh, ::dw]

    def image(self, product, bias):
        """The result, still in the compute type."""
        y = product.transpose(1, 0, 2).reshape(*self.positions, len(self.weight))
        y = y if bias is None else y + wide(bias)
        return formatted(y.transpose(0, 3, 1, 2), self.attributes["data_format"])

    def rows(self, dy):
        """dy as (groups, positions, filters)."""
        g = channels_first(wide(dy), self.attributes["data_format"]).transpose(0, 2, 3, 1)
        return g.reshape(-1, *self.filters.shape[::2]).transpose(1, 0, 2)

    def folded(self, columns, combine=np.add):
        """Returns the gradient of the columns to the cells that they were read from."""
        total = np.zeros_like(self.padded)
        windows = self._windows(total)
        shape = (*self.positions, total.shape[1], *self.weight.shape[2:])
        parts = columns.transpose(1, 0, 2).reshape(shape).transpose(0, 3, 1, 2, 4, 5)
        for tap in np.ndindex(self.weight.shape[2:]):
            windows[..., *tap] = combine(windows[..., *tap], parts[..., *tap])
        (top, bottom), (left, right) = self.pads
        inner = total[:, :, top : total.shape[2] - bottom, left : total.shape[3] - right]
        return formatted(inner, self.attributes["data_format"])


@sound("conv2d")
def conv2d(x, weight, bias, *, product=np.matmul, **attributes):
    unfolded = Unfolded(x, weight, **attributes)
    return stored(unfolded.image(product(unfolded.columns, unfolded.filters), bias), x.dtype)


@sound("conv2d_grad")
def conv2d_grad(dy, x, weight, bias, *, product=np.matmul, combine=np.add, add=np.sum, **attrs):
    unfolded = Unfolded(x, weight, **attrs)
    rows = unfolded.rows(dy)
    dx = unfolded.folded(rows @ unfolded.filters.transpose(0, 2, 1), combine)
    dweight = product(rows.transpose(0, 2, 1), unfolded.columns).reshape(weight.shape)
    dbias = None if bias is None else stored(add(rows, axis=1).ravel(), x.dtype)
    return stored(dx, x.dtype), stored(dweight, x.dtype), dbias


def partial_products(a, b, block):
    """The products over successive blocks of the shared axis; one of zeros if it is empty."""
    for start in range(0, max(a.shape[-1], 1), block):
        yield a[..., start : start + block] @ b[..., start : start + block, :]
