"""Each operator as a call of PyTorch's own kernel. Only views are made on the way."""

from typing import Any

import torch
from torch.nn import functional

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.interface import Unsupported
from opconform.spec.windows import explicit_pads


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


def elementwise_div(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return torch.div(x, y if axis == -1 else y[(..., *[None] * (x.ndim - axis - y.ndim))])


def convolution(x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any) -> Tensor:
    convolve = getattr(functional, f"conv{x.ndim - 2}d")
    if padding == "VALID" or (padding == "SAME" and set(window["stride"]) == {1}):
        return convolve(x, weight, bias, padding=padding.lower(), **window)
    sizes, kernel = x.shape[2:], weight.shape[2:]
    pads = explicit_pads(padding, sizes, kernel, window["stride"], window["dilation"])
    if any(before != after for before, after in pads):
        raise Unsupported("PyTorch's convolutions take no asymmetric padding")
    return convolve(x, weight, bias, padding=[before for before, _ in pads], **window)


def gaussian_random(*, shape: Any, mean: float, std: float, seed: int, **placing: Any) -> Tensor:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    return torch.normal(mean, std, shape, generator=generator, **placing)


KERNELS: dict[str, Adapter] = {
    "prelu": prelu,
    "elementwise_div": elementwise_div,
    "conv2d": formatted(convolution),
    "channel_shuffle": formatted(lambda x, *, groups: functional.channel_shuffle(x, groups)),
    "fill_constant": lambda *, shape, value, dtype: torch.full(shape, value, dtype=dtype),
    "fill_any_like": lambda x, *, value, dtype: torch.full_like(x, value, dtype=dtype),
    "gaussian_random": gaussian_random,
}
