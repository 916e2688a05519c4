"""The first seven operators and their gradients, as launches of the CUDA C++ in kernels/."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from opconform.backends.cuda.launching import Device, Strided, Tensor
from opconform.backends.interface import Backend
from opconform.backends.shapes import axes_after, spatial_sizes
from opconform.spec.dtypes import FLOATS, Shape, dtype_of
from opconform.spec.windows import Pads, explicit_pads, reach


def _slopes(device: Device, x: Tensor, weight: Tensor, mode: str, data_format: str) -> Strided:
    by_plane = mode == "channel" and data_format == "NCHW"
    return device.view(weight).followed_by(x.ndim - 2 if by_plane else 0)


def prelu(device: Device, x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    slopes = _slopes(device, x, weight, mode, data_format)
    return device.map("prelu", dtype_of(x.dtype), x.shape, [device.view(x), slopes])


def prelu_grad(
    device: Device, dy: Tensor, x: Tensor, weight: Tensor, *, mode: str, data_format: str
) -> tuple[Tensor, Tensor]:
    dtype, views = dtype_of(x.dtype), [device.view(dy), device.view(x)]
    slopes = _slopes(device, x, weight, mode, data_format)
    return (
        device.map("prelu_dx", dtype, x.shape, [*views, slopes]),
        device.sum_to("prelu_dweight", dtype, slopes.shape, x.shape, views).reshape(weight.shape),
    )


def _divisor(device: Device, x: Tensor, y: Tensor, axis: int) -> Strided:
    return device.view(y).followed_by(axes_after(x, y, axis))


def elementwise_div(device: Device, x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    divisor = _divisor(device, x, y, axis)
    shape = np.broadcast_shapes(x.shape, divisor.shape)
    return device.map("divide", dtype_of(x.dtype), shape, [device.view(x), divisor])


def elementwise_div_grad(
    device: Device, dy: Tensor, x: Tensor, y: Tensor, *, axis: int
) -> tuple[Tensor, Tensor]:
    dtype, divisor, upstream = dtype_of(x.dtype), _divisor(device, x, y, axis), device.view(dy)
    views = [upstream, device.view(x), divisor]
    return (
        device.sum_to("divide_dx", dtype, x.shape, dy.shape, [upstream, divisor]),
        device.sum_to("divide_dy", dtype, divisor.shape, dy.shape, views).reshape(y.shape),
    )


def channel_shuffle(device: Device, x: Tensor, *, groups: int, data_format: str) -> Tensor:
    view, axis = device.view(x), data_format.index("C")
    size, step = view.shape[axis] // groups, view.strides[axis]
    shuffled = Strided(
        view.address,
        (*view.shape[:axis], size, groups, *view.shape[axis + 1 :]),
        (*view.strides[:axis], step, size * step, *view.strides[axis + 1 :]),
    )
    return device.map("copy", dtype_of(x.dtype), shuffled.shape, [shuffled]).reshape(x.shape)


def channel_shuffle_grad(
    device: Device, dy: Tensor, x: Tensor, *, groups: int, data_format: str
) -> tuple[Tensor]:
    size = x.shape[data_format.index("C")] // groups
    return (channel_shuffle(device, dy, groups=size, data_format=data_format),)


def fill_constant(device: Device, *, shape: Shape, value: float, dtype: Any) -> Tensor:
    return device.map("fill", dtype_of(dtype), shape, [], float(value))


def fill_any_like(device: Device, x: Tensor, *, value: float, dtype: Any) -> Tensor:
    dtype = x.dtype if dtype is None else dtype
    return fill_constant(device, shape=x.shape, value=value, dtype=dtype)


def gaussian_random(
    device: Device, *, shape: Shape, mean: float, std: float, seed: int, dtype: Any
) -> Tensor:
    stored, size = dtype_of(dtype), prod(shape)
    out = device.empty(shape, stored)
    arguments = (device.address(out), size, float(mean), float(std), seed)
    device.launch("random.cu", "gaussian", stored, size, *arguments)
    return out


class _Convolution:
    """The `Window` and the `Image`s of convolution.cu, for one call."""

    def __init__(
        self,
        device: Device,
        x: Tensor,
        weight: Tensor,
        *,
        stride: Shape,
        padding: str | Pads,
        dilation: Shape,
        groups: int,
        data_format: str,
    ) -> None:
        self._device, self._data_format = device, data_format
        sizes, kernel = spatial_sizes(x, data_format), weight.shape[2:]
        pads = explicit_pads(padding, sizes, kernel, stride, dilation)
        self.window: list[int] = []
        outputs = {"N": x.shape[0], "C": weight.shape[0]}
        for axis, size, taps, step, spread, pad in zip(
            "HW", sizes, kernel, stride, dilation, pads, strict=True
        ):
            self.window += [step, spread, pad[0]]
            outputs[axis] = (size + sum(pad) - reach(taps, spread)) // step + 1
        self.window.append(weight.shape[0] // groups)
        self.result = tuple(outputs[axis] for axis in data_format)
        self.x, self.weight = self.image(x), self.image(weight, "NCHW")

    def image(self, tensor: Tensor, data_format: str | None = None) -> list[int]:
        order = [(data_format or self._data_format).index(axis) for axis in "NCHW"]
        view = self._device.view(tensor).transposed(order)
        return [view.address, *view.shape, *view.strides]


def conv2d(device: Device, x: Tensor, weight: Tensor, bias: Tensor, **attributes: Any) -> Tensor:
    dtype, call = dtype_of(x.dtype), _Convolution(device, x, weight, **attributes)
    y = device.empty(call.result, dtype)
    offsets = Strided(0, (1,), (0,)) if bias is None else device.view(bias)
    structs = (call.window, call.image(y), call.x, call.weight)
    device.launch(
        "convolution.cu", "conv2d", dtype, y.size, *structs, offsets.address, offsets.strides[0]
    )
    return y


def conv2d_grad(
    device: Device, dy: Tensor, x: Tensor, weight: Tensor, bias: Tensor, **attributes: Any
) -> tuple[Tensor, Tensor, Tensor]:
    dtype, call = dtype_of(x.dtype), _Convolution(device, x, weight, **attributes)
    dx, upstream, filters = device.empty(x.shape, dtype), call.image(dy), weight.shape[0]
    of_dx = (call.window, call.image(dx), upstream, call.weight)
    device.launch("convolution.cu", "conv2d_dx", dtype, dx.size, *of_dx)
    of_dweight = (dy.size // filters, call.window, upstream, call.x, call.weight)
    dweight = device.sum("convolution.cu", "conv2d_dweight", dtype, weight.shape, *of_dweight)
    if bias is None:
        return dx, dweight, None
    by_filter = tuple(filters if axis == "C" else 1 for axis in attributes["data_format"])
    dbias = device.sum_to("total", dtype, by_filter, dy.shape, [device.view(dy)])
    return dx, dweight, dbias.reshape(bias.shape)


FIRST_SEVEN: dict[str, Any] = {
    kernel.__name__: kernel
    for kernel in (
        *(prelu, prelu_grad, elementwise_div, elementwise_div_grad, conv2d, conv2d_grad),
        *(channel_shuffle, channel_shuffle_grad, fill_constant, fill_any_like, gaussian_random),
    )
}


def add_first_seven(backend: Backend, device: Device) -> None:
    for name, kernel in FIRST_SEVEN.items():
        backend.kernel(name, dtypes=FLOATS)(partial(kernel, device))
