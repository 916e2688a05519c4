"""Operators whose arguments Paddle spells in its own way. Only views are made of the tensors."""

from typing import Any

import paddle
from paddle import _C_ops, _legacy_C_ops
from paddle.incubate.nn.functional import fused_rms_norm
from paddle.nn import functional

from opconform.backends.interface import Unsupported
from opconform.backends.paddlepaddle.execution import Function, Tensor, as_parameter, fused
from opconform.backends.shapes import axes_after, spatial_sizes
from opconform.spec.dtypes import Shape
from opconform.spec.windows import explicit_pads, transposed_window


def _format(x: Tensor, data_format: str) -> str:
    """Paddle names a data format for each rank."""
    axes = ("", "L", "HW", "DHW")[x.ndim - 2]
    return f"N{axes}C" if data_format == "NHWC" else f"NC{axes}"


def _flat(pairs: Any) -> list[int]:
    return [cells for pair in pairs for cells in pair]


def prelu(x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    # functional.prelu calls this, but has no way to ask for the mode "element".
    return _C_ops.prelu(x, weight.unsqueeze(0) if mode == "element" else weight, data_format, mode)


def elementwise_div(x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    trailing = axes_after(x, y, axis)
    return paddle.divide(x, y.reshape([*y.shape, *[1] * trailing]) if trailing else y)


def dequantize(x: Tensor, scale: Tensor, zero_point: None, *, axis: Any, dtype: Any) -> Tensor:
    """Paddle gives x * scale / qmax, and ignores the zero point that it asks for."""
    scale, along = (scale.unsqueeze(0), -1) if axis is None else (scale, axis)
    return _legacy_C_ops.dequantize_linear(x, scale, scale, "quant_axis", along, "qmax", 1)


def reducing(reduce: Function, *, widens: bool = False) -> Function:
    """With `widens`, Paddle gives int64 for int32 unless it is told the dtype."""

    def adapter(x: Tensor, *, axis: Shape | None, keepdims: bool, **others: Any) -> Tensor:
        others |= {"dtype": x.dtype} if widens else {}
        return reduce(x, axis=axis and list(axis), keepdim=keepdims, **others)

    return adapter


def std(x: Tensor, *, correction: int, **axes: Any) -> Tensor:
    return paddle.std(x, unbiased=correction == 1, **axes)


def convolution(
    x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, data_format: str, **window: Any
) -> Tensor:
    if padding != "VALID" and (padding != "SAME" or set(window["dilation"]) != {1}):
        # Paddle's own "SAME" resets the dilation to 1.
        sizes, kernel = spatial_sizes(x, data_format), weight.shape[2:]
        padding = _flat(explicit_pads(padding, sizes, kernel, window["stride"], window["dilation"]))
    convolve = getattr(functional, f"conv{x.ndim - 2}d")
    return convolve(x, weight, bias, padding=padding, data_format=_format(x, data_format), **window)


def fused_conv2d(
    x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor, *, activation: str, **window: Any
) -> Tensor:
    bias = None if bias is None else as_parameter(bias)  # no other bias is fused
    # The kernel adds into the residual, which in a model is an intermediate.
    residual = None if residual is None else paddle.assign(residual)
    y = convolution(x, weight, bias, **window)
    y = y if residual is None else y + residual
    return fused(y if activation == "identity" else getattr(functional, activation)(y))


def conv2d_transpose(
    x: Tensor, weight: Tensor, bias: Tensor, *, padding: Any, **window: Any
) -> Tensor:
    sizes = spatial_sizes(x, window["data_format"])
    pads, appended, _ = transposed_window(
        padding, sizes, weight.shape[2:], window["stride"], window["dilation"]
    )
    window |= {"output_padding": list(appended)} if any(appended) else {}
    return functional.conv2d_transpose(x, weight, bias, padding=_flat(pads), **window)


def _pool(pool: Function, x: Tensor, kernel: Shape, window: dict[str, Any], **more: Any) -> Tensor:
    sizes = spatial_sizes(x, window["data_format"])
    for size, taps, step, pad in zip(
        sizes, kernel, window["stride"], window["padding"], strict=True
    ):
        last_start = -((taps - size - 2 * pad) // step) * step - pad
        if window["ceil_mode"] and last_start >= size:
            raise Unsupported("Paddle's ceil_mode keeps a window that starts past the input")
    return pool(x, kernel, **window, **more)


def max_pool2d(x: Tensor, *, kernel: Shape, **window: Any) -> Tensor:
    return _pool(functional.max_pool2d, x, kernel, window)


def avg_pool2d(x: Tensor, *, kernel: Shape, count_include_pad: bool, **window: Any) -> Tensor:
    return _pool(functional.avg_pool2d, x, kernel, window, exclusive=not count_include_pad)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def rms_norm(x: Tensor, weight: Tensor, *, eps: float) -> Tensor:
    # functional.rms_norm has no CPU kernel.
    return fused_rms_norm(x, weight, None, eps, x.ndim - 1)[0]


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    *affine: Tensor,
    training: bool,
    eps: float,
    data_format: str,
) -> Tensor:
    if training:  # Paddle wants running statistics to update
        channels = x.shape[-1 if data_format == "NHWC" else 1]
        mean, variance = (paddle.ones([channels], x.dtype) for _ in range(2))
    return functional.batch_norm(
        x, mean, variance, *affine, training, epsilon=eps, data_format=_format(x, data_format)
    )


def group_norm(x: Tensor, *affine: Tensor, groups: int, eps: float, data_format: str) -> Tensor:
    return functional.group_norm(x, groups, eps, *affine, _format(x, data_format))


def instance_norm(x: Tensor, *affine: Tensor, eps: float, data_format: str) -> Tensor:
    return functional.instance_norm(x, None, None, *affine, eps=eps)


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, *, scale: float, causal: bool
) -> Tensor:
    if causal and mask is not None:  # Paddle takes one or the other
        mask, causal = mask & paddle.ones([q.shape[2], k.shape[2]], "bool").tril(), False
    heads_third = [0, 2, 1, 3]
    tensors = (x.transpose(heads_third) for x in (q, k, v))
    result = functional.scaled_dot_product_attention(*tensors, mask, is_causal=causal, scale=scale)
    return result.transpose(heads_third)


def cross_entropy(logits: Tensor, labels: Tensor, *, reduction: str, ignore_index: int) -> Tensor:
    if reduction == "mean" and (labels < 0).any():
        raise Unsupported("To Paddle's mean, a negative ignore_index means that no row is ignored")
    return functional.cross_entropy(logits, labels, reduction=reduction, ignore_index=ignore_index)


def reshape(x: Tensor, *, shape: Shape) -> Tensor:
    return paddle.reshape(x, list(shape))


def slice_(x: Tensor, *, start: Shape, stop: Shape, step: Shape) -> Tensor:
    bounds = list(range(x.ndim)), list(start), list(stop)
    if set(step) == {1}:
        return paddle.slice(x, *bounds)
    return paddle.strided_slice(x, *bounds, list(step))


def pad(x: Tensor, *, padding: Any, mode: str, value: Any) -> Tensor:
    if mode == "constant":
        return functional.pad(x, _flat(padding), value=value)
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return functional.pad(x, _flat(padding[:1:-1]), mode, data_format=_format(x, "NCHW"))


def seeded(draw: Function) -> Function:
    """For the operators that take their seed from the global generator."""

    def adapter(x: Tensor, *, seed: int, **attributes: Any) -> Tensor:
        paddle.seed(seed)
        return draw(x, **attributes)

    return adapter
