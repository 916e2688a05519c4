"""Each operator as a call of Paddle's own kernel. Only views are made on the way."""

from typing import Any

import paddle
from paddle import _C_ops
from paddle.nn import functional

from opconform.backends.paddlepaddle.execution import Function, Tensor
from opconform.spec.windows import explicit_pads


def prelu(x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    # functional.prelu calls this, but has no way to ask for the mode "element".
    return _C_ops.prelu(x, weight.unsqueeze(0) if mode == "element" else weight, data_format, mode)


def elementwise_div(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    trailing = 0 if axis == -1 else x.ndim - axis - y.ndim
    return paddle.divide(x, y.reshape([*y.shape, *[1] * trailing]) if trailing else y)


def convolution(
    x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, data_format: str, **window: Any
) -> Tensor:
    rank, channels_last = x.ndim - 2, data_format == "NHWC"
    if padding != "VALID" and (padding != "SAME" or set(window["dilation"]) != {1}):
        # Paddle's own "SAME" resets the dilation to 1.
        sizes = x.shape[1:-1] if channels_last else x.shape[2:]
        pads = explicit_pads(padding, sizes, weight.shape[2:], window["stride"], window["dilation"])
        padding = [cells for pair in pads for cells in pair]
    axes = ("L", "HW", "DHW")[rank - 1]
    data_format = f"N{axes}C" if channels_last else f"NC{axes}"
    convolve = getattr(functional, f"conv{rank}d")
    return convolve(x, weight, bias, padding=padding, data_format=data_format, **window)


KERNELS: dict[str, Function] = {
    "prelu": prelu,
    "elementwise_div": elementwise_div,
    "conv2d": convolution,
    "channel_shuffle": functional.channel_shuffle,
    "fill_constant": lambda *, shape, value, dtype: paddle.full(shape, value, dtype),
    "fill_any_like": lambda x, *, value, dtype: paddle.full_like(x, value, dtype),
    "gaussian_random": paddle.tensor.random.gaussian,
}

# The kernel in Paddle's registry that does an operator's work, where its name is not ours.
REGISTERED_AS = {
    "elementwise_div": "divide",
    "fill_constant": "full",
    "fill_any_like": "full_like",
    "gaussian_random": "gaussian",
}
