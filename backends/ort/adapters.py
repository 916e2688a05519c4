"""Operators whose arguments ONNX spells in its own way. Only views are made of the tensors.

Each adapter is first given the type of its node.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from onnx import numpy_helper

from opconform.backends.interface import Unsupported
from opconform.backends.ort.nodes import element_type, integers, node, run, weights
from opconform.backends.shapes import lined_up
from opconform.spec.dtypes import Array, Shape, dtype_of
from opconform.spec.windows import explicit_pads, transposed_window

type Adapter = Callable[..., Any]

FUSED_ACTIVATIONS: dict[str, dict[str, Any]] = {
    "identity": {},
    "relu": {"activation": "Relu"},
    "sigmoid": {"activation": "Sigmoid"},
    "tanh": {"activation": "Tanh"},
    "relu6": {"activation": "Clip", "activation_params": [0.0, 6.0]},
}


def renamed(**names: str) -> Adapter:
    """For a node that takes our attributes under other names."""

    def adapter(op: str, *tensors: Array, **attributes: Any) -> Array:
        return node(op, *tensors, **{names.get(k, k): v for k, v in attributes.items()})

    return adapter


def fixed(**constants: Any) -> Adapter:
    """For a node that needs attributes beside ours."""
    return lambda op, *tensors, **attributes: node(op, *tensors, **attributes, **constants)


def as_inputs(op: str, x: Array, **attributes: Any) -> Array:
    """For a node that takes our attributes as tensors of integers."""
    return node(op, x, *map(integers, attributes.values()))


def _scalar(value: Any, dtype: Any) -> Array | None:
    """A Python number as a tensor. The rounding is ONNX Runtime's."""
    return None if value is None else node("Cast", np.array(value), to=element_type(dtype))


def _befores_then_afters(pairs: Any) -> list[int]:
    return [pair[side] for side in (0, 1) for pair in pairs]


def clip(op: str, x: Array, *, min: Any = 0, max: Any = 6) -> Array:
    return node(op, x, _scalar(min, x.dtype), _scalar(max, x.dtype))


def prelu(op: str, x: Array, weight: Array, *, mode: str, data_format: str) -> Array:
    if mode == "channel" and data_format == "NCHW":
        weight = weight.reshape(-1, *[1] * (x.ndim - 2))
    return node(op, x, *weights(x, weight))


def elementwise_div(op: str, x: Array, y: Array, *, axis: int) -> Array:
    return node(op, x, lined_up(x, y, axis))


def quantize(op: str, *tensors: Array, axis: int | None, dtype: Any) -> Array:
    return node(op, *tensors, axis=axis, output_dtype=element_type(dtype))


def reduce(op: str, x: Array, *, axis: Shape | None, keepdims: bool) -> Array:
    return node(op, x, axis and integers(axis), keepdims=keepdims)


def sort(op: str, x: Array, *, axis: int) -> Array:
    return run(op, x, integers([x.shape[axis]]), outputs=2, axis=axis, largest=0)[0]


def linear(op: str, x: Array, *parameters: Array) -> Array:
    rows = x.reshape(prod(x.shape[:-1]), x.shape[-1])
    result = node(op, rows, *weights(x, *parameters), transB=1)
    return result.reshape(*x.shape[:-1], result.shape[-1])


def convolution(
    op: str,
    x: Array,
    weight: Array,
    bias: Array | None,
    *residual: Array | None,
    stride: Shape,
    padding: Any,
    dilation: Shape,
    groups: int,
    data_format: str,
    activation: str = "identity",
) -> Array:
    geometry = padding, x.shape[2:], weight.shape[2:], stride, dilation
    window = {"strides": stride, "dilations": dilation, "group": groups}
    pads: dict[str, Any]
    if op == "ConvTranspose":
        cropped, appended, _ = transposed_window(*geometry)
        pads = {"pads": _befores_then_afters(cropped), "output_padding": appended}
    elif padding == "VALID" or (padding == "SAME" and set(dilation) == {1}):  # it refuses others
        pads = {"auto_pad": {"SAME": "SAME_UPPER", "VALID": "VALID"}[padding]}
    else:
        pads = {"pads": _befores_then_afters(explicit_pads(*geometry))}
    parameters = weights(x, weight, bias)
    return node(op, x, *parameters, *residual, **window, **pads, **FUSED_ACTIVATIONS[activation])


def pool(
    op: str,
    x: Array,
    *,
    kernel: Shape,
    stride: Shape,
    padding: Shape,
    data_format: str,
    **flags: bool,
) -> Array:
    return node(op, x, kernel_shape=kernel, strides=stride, pads=padding * 2, **flags)


def interpolate(
    op: str, x: Array, *, size: Shape, mode: str, align_corners: bool, data_format: str
) -> Array:
    if mode == "nearest":
        sampling, coordinates = {"mode": "nearest", "nearest_mode": "floor"}, "asymmetric"
    else:
        sampling = {"mode": "linear"}
        coordinates = "align_corners" if align_corners else "half_pixel"
    sizes = integers((*x.shape[:2], *size))
    return node(op, x, None, None, sizes, coordinate_transformation_mode=coordinates, **sampling)


def pixel_blocks(op: str, x: Array, *, factor: int, data_format: str) -> Array:
    return node(op, x, blocksize=factor, mode="CRD")


def normalise(op: str, *tensors: Array, eps: float, data_format: str = "") -> Array:
    return node(op, *tensors, epsilon=eps)


def group_norm(
    op: str, x: Array, *affine: Array, groups: int, eps: float, data_format: str
) -> Array:
    compute = element_type(dtype_of(x.dtype).compute.numpy)  # by default float32, for float64 too
    return node(op, x, *affine, num_groups=groups, epsilon=eps, stash_type=compute)


def batch_norm(
    op: str, x: Array, *others: Array, training: bool, eps: float, data_format: str
) -> Array:
    mean, variance, weight, bias = others
    if not training:
        return node(op, x, weight, bias, mean, variance, epsilon=eps)
    running = np.ones_like(weight), np.ones_like(weight)  # which it wants to update
    return run(op, x, weight, bias, *running, outputs=3, epsilon=eps, training_mode=1)[0]


def rope(op: str, x: Array, cos: Array, sin: Array, *, interleaved: bool) -> Array:
    positions = np.tile(np.arange(x.shape[2], dtype=np.int64), (x.shape[0], 1))
    return node(op, x, cos, sin, positions, interleaved=interleaved)


def channel_shuffle(op: str, x: Array, *, groups: int, data_format: str) -> Array:
    at = 1 if data_format == "NCHW" else 3
    split = x.reshape(*x.shape[:at], groups, x.shape[at] // groups, *x.shape[at + 1 :])
    return node(op, split, perm=[*range(at), at + 1, at, *range(at + 2, 5)]).reshape(x.shape)


def slice_(op: str, x: Array, *, start: Shape, stop: Shape, step: Shape) -> Array:
    # Reading backwards from before an axis, Python takes nothing and ONNX starts at the first.
    stop = tuple(
        0 if by < 0 and first < -size else last
        for size, first, last, by in zip(x.shape, start, stop, step, strict=True)
    )
    return node(op, x, *map(integers, (start, stop, range(x.ndim), step)))


def flip(op: str, x: Array, *, axis: Shape) -> Array:
    backwards = [-1] * len(axis)
    return node(op, x, *map(integers, (backwards, [-(2**63)] * len(axis), axis, backwards)))


def pad(op: str, x: Array, *, padding: Any, mode: str, value: Any) -> Array:
    return node(op, x, integers(_befores_then_afters(padding)), _scalar(value, x.dtype), mode=mode)


def triangle(*, upper: bool) -> Adapter:
    return lambda op, x, *, k: node(op, x, integers(k), upper=upper)


def one_hot(op: str, indices: Array, *, num_classes: int, dtype: Any) -> Array:
    # The one kernel that gives int32 takes its depth as a float.
    depth = np.array(num_classes, np.float32) if dtype == np.int32 else integers(num_classes)
    return node(op, indices, depth, np.array([0, 1], dtype))


def fill_constant(op: str, *, shape: Shape, value: Any, dtype: Any) -> Array:
    held = numpy_helper.from_array(_scalar([value], dtype))
    return node(op, np.array(shape, np.int64), value=held)


def fill_any_like(op: str, x: Array, *, value: Any, dtype: Any) -> Array:
    return fill_constant(op, shape=x.shape, value=value, dtype=x.dtype if dtype is None else dtype)


def arange(op: str, *, start: Any, stop: Any, step: Any, dtype: Any) -> Array:
    given = [start, stop, step]
    held = [_scalar(number, dtype) for number in given]
    # In float32, a fraction's rounding is within the bound. A whole number's changes the count.
    pairs = zip(held, given, strict=True)
    if any(np.asarray(x).item() != n and (dtype.itemsize < 4 or n % 1 == 0) for x, n in pairs):
        raise Unsupported("Range holds start, stop and step in the dtype, which cannot hold these")
    return node(op, *held)


def eye(op: str, *, n_rows: int, n_cols: int, k: int, dtype: Any) -> Array:
    return node(op, np.zeros((n_rows, n_cols), dtype), k=k)


def random(op: str, *, dtype: Any, std: float | None = None, **law: Any) -> Array:
    return node(op, dtype=element_type(dtype), scale=std, **law)


def dropout(op: str, x: Array, *, p: float, seed: int) -> Array:
    if p == 1:
        raise Unsupported("Dropout's ratio lies below 1")
    return node(op, x, np.array(p), np.array(True), seed=seed)
