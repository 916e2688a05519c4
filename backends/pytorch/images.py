"""Convolution, pooling, resampling, and the other operators that have a data format."""

from typing import Any

import torch
from torch.nn import functional

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.interface import Unsupported
from opconform.backends.pytorch import elementwise
from opconform.spec.windows import Pads, explicit_pads, transposed_window


def formatted(kernel: Adapter) -> Adapter:
    """Gives an NHWC image to a kernel that wants the channels on axis 1, as a permuted view."""

    def adapter(x: Tensor, *others: Tensor, data_format: str, **attributes: Any) -> Tensor:
        if data_format == "NCHW":
            return kernel(x, *others, **attributes)
        return kernel(x.movedim(-1, 1), *others, **attributes).movedim(1, -1)

    return adapter


def prelu(x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    if mode == "element":
        return torch.ops.aten._prelu_kernel(x, weight)  # what prelu calls, with any broadcast
    return formatted(functional.prelu)(x, weight, data_format=data_format)


def _symmetric(pads: Pads) -> list[int]:
    if any(before != after for before, after in pads):
        raise Unsupported("PyTorch's convolutions take no asymmetric padding")
    return [before for before, _ in pads]


@formatted
def convolution(x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any) -> Tensor:
    convolve = getattr(functional, f"conv{x.ndim - 2}d")
    if padding == "VALID" or (padding == "SAME" and set(window["stride"]) == {1}):
        return convolve(x, weight, bias, padding=padding.lower(), **window)
    sizes, kernel = x.shape[2:], weight.shape[2:]
    pads = explicit_pads(padding, sizes, kernel, window["stride"], window["dilation"])
    return convolve(x, weight, bias, padding=_symmetric(pads), **window)


@formatted
def transposed(x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any) -> Tensor:
    sizes, kernel = x.shape[2:], weight.shape[2:]
    pads, added, _ = transposed_window(padding, sizes, kernel, window["stride"], window["dilation"])
    return functional.conv_transpose2d(
        x, weight, bias, padding=_symmetric(pads), output_padding=added, **window
    )


def fused_conv2d(
    x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor, *, activation: str, **window: Any
) -> Tensor:
    y = convolution(x, weight, bias, **window)
    activations = {**elementwise.KERNELS, "identity": torch.positive, "gelu": functional.gelu}
    return activations[activation](y if residual is None else y + residual)


@formatted
def interpolate(x: Tensor, *, size: Any, mode: str, align_corners: bool) -> Tensor:
    corners = None if mode == "nearest" else align_corners
    return functional.interpolate(x, size, mode=mode, align_corners=corners)


def _pooling(pool: Adapter) -> Adapter:
    return formatted(lambda x, *, kernel, **window: pool(x, kernel, **window))


KERNELS: dict[str, Adapter] = {
    "prelu": prelu,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), convolution),
    "conv2d_transpose": transposed,
    "fused_conv2d": fused_conv2d,
    "max_pool2d": _pooling(functional.max_pool2d),
    "avg_pool2d": _pooling(functional.avg_pool2d),
    "adaptive_avg_pool2d": formatted(functional.adaptive_avg_pool2d),
    "interpolate": interpolate,
    "pixel_shuffle": formatted(lambda x, *, factor: functional.pixel_shuffle(x, factor)),
    "pixel_unshuffle": formatted(lambda x, *, factor: functional.pixel_unshuffle(x, factor)),
    "channel_shuffle": formatted(functional.channel_shuffle),
}
