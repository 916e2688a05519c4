"""Reductions, scans, sorting and matrix products."""

from typing import Any

import torch
from torch.nn import functional

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.interface import Unsupported


def _over_axes(kernel: Adapter) -> Adapter:
    def adapter(x: Tensor, *, axis: Any, keepdims: bool, **attributes: Any) -> Tensor:
        axes = tuple(range(x.ndim)) if axis is None else axis
        return kernel(x, dim=axes, keepdim=keepdims, **attributes)

    return adapter


def _along_axis(kernel: Adapter) -> Adapter:
    return lambda x, *, axis: kernel(x, dim=axis)


def _keeping_dtype(kernel: Adapter) -> Adapter:
    """Integer sums and products would otherwise be promoted to int64."""
    return lambda x, **attributes: kernel(x, dtype=x.dtype, **attributes)


def prod(x: Tensor, *, dim: tuple[int, ...], keepdim: bool, dtype: Any) -> Tensor:
    if len(dim) == 1:
        return torch.prod(x, dim[0], keepdim, dtype=dtype)
    if len(dim) < x.ndim:
        raise Unsupported("PyTorch's prod takes one axis or all")
    return torch.prod(x, dtype=dtype).view((1,) * x.ndim * keepdim)


def scaled_matmul(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, *, dtype: Any) -> Tensor:
    if a.dtype == torch.int8:
        return (torch._int_mm(a, b) * scale_a * scale_b).to(dtype)
    if scale_a.ndim and not (scale_a.stride() == (1, 1) and scale_b.stride(1) == 1):
        raise Unsupported("PyTorch's _scaled_mm takes only contiguous scales")
    return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=dtype)


KERNELS: dict[str, Adapter] = {
    "sum": _over_axes(_keeping_dtype(torch.sum)),
    "mean": _over_axes(torch.mean),
    "prod": _over_axes(_keeping_dtype(prod)),
    "max": _over_axes(torch.amax),
    "min": _over_axes(torch.amin),
    "logsumexp": _over_axes(torch.logsumexp),
    "var": _over_axes(torch.var),
    "std": _over_axes(torch.std),
    "argmax": _along_axis(torch.argmax),
    "argmin": _along_axis(torch.argmin),
    "cumsum": _along_axis(_keeping_dtype(torch.cumsum)),
    "cumprod": _along_axis(_keeping_dtype(torch.cumprod)),
    "softmax": _along_axis(torch.softmax),
    "log_softmax": _along_axis(torch.log_softmax),
    "sort": lambda x, *, axis: torch.sort(x, axis).values,
    "topk": lambda x, *, k, axis: tuple(torch.topk(x, k, axis)),
    "matmul": torch.matmul,
    "linear": functional.linear,
    "scaled_matmul": scaled_matmul,
}
