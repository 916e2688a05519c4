"""Convolution, pooling, resampling, normalisation, and the other operators with channels."""

from math import prod
from typing import Any

import jax
from jax import lax, nn
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.interface import Unsupported
from opconform.backends.shapes import spatial_sizes
from opconform.backends.xla import elementwise
from opconform.spec.domain import formatted
from opconform.spec.windows import pooled_size, transposed_window


def _channels_first(kernel: Adapter) -> Adapter:
    """Lets `kernel` see NCHW. The transposes are compiled with it, and XLA picks the layout."""

    def adapter(x: Tensor, *others: Tensor, data_format: str, **attributes: Any) -> Tensor:
        if data_format == "NCHW":
            return kernel(x, *others, **attributes)
        return jnp.moveaxis(kernel(jnp.moveaxis(x, -1, 1), *others, **attributes), 1, -1)

    return adapter


def _along_channels(vector: Tensor, rank: int, data_format: str = "NCHW") -> Tensor:
    return vector.reshape(-1, *[1] * (rank - 2)) if data_format == "NCHW" else vector


def _affine(y: Tensor, weight: Tensor, bias: Tensor, data_format: str = "NCHW") -> Tensor:
    if weight is not None:
        y = y * _along_channels(weight, y.ndim, data_format)
    return y if bias is None else y + _along_channels(bias, y.ndim, data_format)


def prelu(x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    slope = _along_channels(weight, x.ndim, data_format) if mode == "channel" else weight
    return nn.leaky_relu(x, slope)


def convolution(
    x: Tensor, weight: Tensor, bias: Tensor, *, data_format: str, **window: Any
) -> Tensor:
    spatial = "DHW"[5 - x.ndim :]
    image = data_format.replace("HW", spatial)
    y = lax.conv_general_dilated(
        x,
        weight,
        window["stride"],
        window["padding"],
        rhs_dilation=window["dilation"],
        dimension_numbers=(image, f"OI{spatial}", image),
        feature_group_count=window["groups"],
    )
    return _affine(y, None, bias, data_format)


def transposed(x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any) -> Tensor:
    """By JAX's own transpose of the convolution, since lax.conv_transpose has no groups."""
    data_format = window["data_format"]
    pads, _, outputs = transposed_window(
        padding,
        spatial_sizes(x, data_format),
        weight.shape[2:],
        window["stride"],
        window["dilation"],
    )
    shape = formatted((x.shape[0], weight.shape[1] * window["groups"], *outputs), data_format)
    (y,) = jax.linear_transpose(
        lambda image: convolution(image, weight, None, padding=pads, **window),
        jax.ShapeDtypeStruct(shape, x.dtype),
    )(x)
    return _affine(y, None, bias, data_format)


def fused_conv2d(
    x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor, *, activation: str, **window: Any
) -> Tensor:
    y = convolution(x, weight, bias, **window)
    y = y if residual is None else y + residual
    if activation == "gelu":
        return nn.gelu(y, approximate=False)
    return y if activation == "identity" else elementwise.KERNELS[activation](y)


def _pooled(
    x: Tensor,
    start: Any,
    combine: Adapter,
    *,
    kernel: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
) -> Tensor:
    pads = [(0, 0), (0, 0)]
    for size, taps, step, pad in zip(x.shape[2:], kernel, stride, padding, strict=True):
        end = (pooled_size(size, taps, step, pad, ceil_mode) - 1) * step + taps
        pads.append((pad, max(end - size - pad, 0)))
    return lax.reduce_window(
        x, x.dtype.type(start), combine, (1, 1, *kernel), (1, 1, *stride), pads
    )


@_channels_first
def max_pool2d(x: Tensor, **window: Any) -> Tensor:
    if x.dtype == jnp.float8_e4m3fn:
        raise Unsupported("lax.reduce_window pads with -inf, which float8_e4m3fn lacks")
    lowest = jnp.iinfo(x.dtype).min if jnp.issubdtype(x.dtype, jnp.integer) else -jnp.inf
    return _pooled(x, lowest, lax.max, **window)


@_channels_first
def avg_pool2d(x: Tensor, *, count_include_pad: bool, **window: Any) -> Tensor:
    ones, counting = jnp.ones((1, 1, *x.shape[2:]), x.dtype), window
    if count_include_pad:
        ones = jnp.pad(ones, [(pad, pad) for pad in (0, 0, *window["padding"])], constant_values=1)
        counting = {**window, "padding": (0, 0)}
    sums = _pooled(x, 0, lax.add, **window)
    return sums / _pooled(ones, 0, lax.add, **counting)[..., : sums.shape[2], : sums.shape[3]]


@_channels_first
def interpolate(x: Tensor, *, size: Any, mode: str, align_corners: bool) -> Tensor:
    return jax.image.resize(x, (*x.shape[:2], *size), mode, antialias=False)


@_channels_first
def pixel_shuffle(x: Tensor, *, factor: int) -> Tensor:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels // factor**2, factor, factor, height, width)
    shape = (*blocks.shape[:2], height * factor, width * factor)
    return lax.reshape(blocks, shape, (0, 1, 4, 2, 5, 3))


@_channels_first
def pixel_unshuffle(x: Tensor, *, factor: int) -> Tensor:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // factor, factor, width // factor, factor)
    shape = (batch, channels * factor**2, height // factor, width // factor)
    return lax.reshape(blocks, shape, (0, 1, 3, 5, 2, 4))


@_channels_first
def channel_shuffle(x: Tensor, *, groups: int) -> Tensor:
    grouped = x.reshape(x.shape[0], groups, x.shape[1] // groups, *x.shape[2:])
    return lax.reshape(grouped, x.shape, (0, 2, 1, 3, 4))


def _standardized(x: Tensor, axis: Any, eps: float, **statistics: Tensor) -> Tensor:
    # The default algorithm takes mean(x * x) - mean(x)^2, and is documented to be less stable.
    return nn.standardize(x, axis, epsilon=eps, algorithm="stable", **statistics)


@_channels_first
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    training: bool,
    eps: float,
) -> Tensor:
    given = {} if training else {"mean": mean, "variance": variance}
    statistics = {name: _along_channels(vector, x.ndim) for name, vector in given.items()}
    return _affine(_standardized(x, (0, *range(2, x.ndim)), eps, **statistics), weight, bias)


@_channels_first
def group_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float, groups: int = 0) -> Tensor:
    """Without `groups`, each channel is a group."""
    groups = groups or x.shape[1]
    grouped = x.reshape(x.shape[0], groups, prod(x.shape[1:]) // groups)
    return _affine(_standardized(grouped, -1, eps).reshape(x.shape), weight, bias)


KERNELS: dict[str, Adapter] = {
    "prelu": prelu,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), convolution),
    "conv2d_transpose": transposed,
    "fused_conv2d": fused_conv2d,
    "max_pool2d": max_pool2d,
    "avg_pool2d": avg_pool2d,
    "interpolate": interpolate,
    "pixel_shuffle": pixel_shuffle,
    "pixel_unshuffle": pixel_unshuffle,
    "channel_shuffle": channel_shuffle,
    "layer_norm": lambda x, weight, bias, *, eps: _affine(
        _standardized(x, -1, eps), weight, bias, "NHWC"
    ),
    "rms_norm": lambda x, weight, *, eps: _affine(
        _standardized(x, -1, eps, mean=0), weight, None, "NHWC"
    ),
    "batch_norm": batch_norm,
    "group_norm": group_norm,
    "instance_norm": group_norm,
}
