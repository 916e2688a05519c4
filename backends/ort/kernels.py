"""Each operator as an ONNX node. Only views are made on the way."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opconform.backends.interface import Unsupported
from opconform.backends.ort.nodes import Initializer, element_type, integers, node, weights
from opconform.spec.dtypes import Array, Shape


def prelu(op: str, x: Array, weight: Array, *, mode: str, data_format: str) -> Array:
    if mode == "channel" and data_format == "NCHW":
        weight = weight.reshape(-1, *[1] * (x.ndim - 2))
    return node(op, x, *weights(x, weight))


def elementwise_div(op: str, x: Array, y: Array, *, axis: int) -> Array:
    return node(op, x, y if axis == -1 else y.reshape(*y.shape, *[1] * (x.ndim - axis - y.ndim)))


def convolution(
    op: str,
    x: Array,
    *parameters: Array,
    stride: Shape,
    padding: Any,
    dilation: Shape,
    groups: int,
    data_format: str,
) -> Array:
    if isinstance(padding, str):
        pads = {"auto_pad": {"SAME": "SAME_UPPER", "VALID": "VALID"}[padding]}
    else:
        pads = {"pads": [pair[side] for side in (0, 1) for pair in padding]}
    window = {"strides": stride, "dilations": dilation, "group": groups, **pads}
    return node(op, x, *weights(x, *parameters), **window)


def channel_shuffle(op: str, x: Array, *, groups: int, data_format: str) -> Array:
    at = 1 if data_format == "NCHW" else 3
    split = x.reshape(*x.shape[:at], groups, x.shape[at] // groups, *x.shape[at + 1 :])
    return node(op, split, perm=[*range(at), at + 1, at, *range(at + 2, 5)]).reshape(x.shape)


def fill(op: str, *, shape: Shape, value: Any, dtype: Any) -> Array:
    from onnx import numpy_helper
    held = node("Cast", np.array([value]), to=element_type(dtype))
    return node(op, np.array(shape, np.int64), value=numpy_helper.from_array(held))


def _seed(seed: int) -> float:
    if np.float32(seed).item() != seed:
        raise Unsupported("ONNX holds a seed as a float32, which cannot hold this one")
    return float(seed)


def gaussian_random(op: str, *, shape: Shape, mean: float, std: float, seed: int, dtype: Any) -> Array:
    return node(op, shape=shape, mean=mean, scale=std, seed=_seed(seed), dtype=element_type(dtype))


KERNELS: dict[str, tuple[str, Callable[..., Any]]] = {
    "prelu": ("PRelu", prelu),
    "elementwise_div": ("Div", elementwise_div),
    "conv2d": ("Conv", convolution),
    "channel_shuffle": ("Transpose", channel_shuffle),
    "fill_constant": ("ConstantOfShape", fill),
    "fill_any_like": ("ConstantOfShape", lambda op, x, *, value, dtype: fill(op, shape=x.shape, value=value, dtype=dtype or x.dtype)),
    "gaussian_random": ("RandomNormal", gaussian_random),
}
ONLY = {"conv2d": {"data_format": ["NCHW"]}}
