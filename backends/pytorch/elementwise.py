"""Unary and binary functions, activations and conversions."""

from typing import Any

import torch
from torch.nn import functional

from opconform.backends.autodiff import SOFTPLUS_THRESHOLD, Adapter, Tensor
from opconform.backends.interface import Unsupported
from opconform.backends.shapes import lined_up

_SAME_NAME = """
    abs negative sign floor ceil trunc round square reciprocal sqrt rsqrt exp exp2 expm1 log log2
    log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc erfinv lgamma
    isnan isinf isfinite sigmoid clip add subtract multiply divide floor_divide remainder pow
    maximum minimum atan2 hypot copysign logaddexp not_equal less less_equal greater greater_equal
    where
"""
_SAME_NAME_IN_FUNCTIONAL = "relu relu6 silu mish softsign hardsigmoid hardswish selu elu"


def _quantised(real: Any, stored: Any, scale: Tensor, zero_point: Tensor) -> tuple[Any, Tensor]:
    kinds = {torch.int8: torch.qint8, torch.uint8: torch.quint8}
    if real != torch.float32 or stored not in kinds:
        raise Unsupported("PyTorch quantises only between float32 and int8 or uint8")
    absent = zero_point is None
    return kinds[stored], torch.zeros_like(scale, dtype=stored) if absent else zero_point


def quantize(x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: Any, dtype: Any) -> Tensor:
    kind, zero = _quantised(x.dtype, dtype, scale, zero_point)
    if axis is None:
        return torch.quantize_per_tensor(x, scale, zero, kind).int_repr()
    return torch.quantize_per_channel(x, scale, zero, axis % x.ndim, kind).int_repr()


def dequantize(x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: Any, dtype: Any) -> Tensor:
    if scale.requires_grad:  # quantised tensors have no autograd, so training spells it out
        along = (...,) if axis is None else (..., *[None] * (x.ndim - 1 - axis % x.ndim))
        steps = x.to(dtype) if zero_point is None else x.to(dtype) - zero_point[along]
        return steps * scale[along]
    zero = _quantised(dtype, x.dtype, scale, zero_point)[1]
    if axis is None:
        return torch._make_per_tensor_quantized_tensor(x, scale.item(), zero.item()).dequantize()
    return torch._make_per_channel_quantized_tensor(x, scale, zero, axis % x.ndim).dequantize()


KERNELS: dict[str, Adapter] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(functional, name) for name in _SAME_NAME_IN_FUNCTIONAL.split()},
    "log_sigmoid": functional.logsigmoid,
    "softplus": lambda x: functional.softplus(x, threshold=SOFTPLUS_THRESHOLD),
    "gelu": lambda x, *, approximate: functional.gelu(
        x, approximate="tanh" if approximate else "none"
    ),
    "leaky_relu": lambda x, *, slope: functional.leaky_relu(x, slope),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "equal": torch.eq,
    "elementwise_div": lambda x, y, *, axis: torch.div(x, lined_up(x, y, axis)),
    "cast": lambda x, *, dtype: x.to(dtype),
    "quantize": quantize,
    "dequantize": dequantize,
}
