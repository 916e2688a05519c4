"""Each operator as a call of JAX's own function."""

from typing import Any

import jax
from jax import lax
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter, Tensor


def along_channels(vector: Tensor, rank: int, data_format: str) -> Tensor:
    return vector.reshape(-1, *[1] * (rank - 2)) if data_format == "NCHW" else vector


def prelu(x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    slope = along_channels(weight, x.ndim, data_format) if mode == "channel" else weight
    return jax.nn.leaky_relu(x, slope)


def elementwise_div(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return jnp.divide(x, y if axis == -1 else y[(..., *[None] * (x.ndim - axis - y.ndim))])


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> Tensor:
    spatial = "DHW"[5 - x.ndim :]
    image = data_format.replace("HW", spatial)
    y = lax.conv_general_dilated(
        x,
        weight,
        stride,
        padding,
        rhs_dilation=dilation,
        feature_group_count=groups,
        dimension_numbers=(image, f"OI{spatial}", image),
    )
    return y if bias is None else y + along_channels(bias, x.ndim, data_format)


def channel_shuffle(x: Tensor, *, groups: int, data_format: str) -> Tensor:
    axis = 1 if data_format == "NCHW" else 3
    split = (*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
    return x.reshape(split).swapaxes(axis, axis + 1).reshape(x.shape)


def gaussian_random(*, shape: Any, mean: float, std: float, seed: Tensor, dtype: Any) -> Tensor:
    return mean + std * jax.random.normal(jax.random.key(seed), shape, dtype)


KERNELS: dict[str, Adapter] = {
    "prelu": prelu,
    "elementwise_div": elementwise_div,
    "conv2d": convolution,
    "channel_shuffle": channel_shuffle,
    "fill_constant": lambda *, shape, value, dtype: jnp.full(shape, value, dtype),
    "fill_any_like": lambda x, *, value, dtype: jnp.full_like(x, value, dtype),
    "gaussian_random": gaussian_random,
}
