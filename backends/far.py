"""Spreads a small tensor over more than 2^31 elements, to catch 32-bit offsets."""

import mmap
import sys
from typing import Any

import numpy as np

from opconform.backends.interface import Unsupported
from opconform.spec.dtypes import Shape
from opconform.spec.layouts import Placement, row_major

KINDS = ("numpy", "torch", "torch:cuda", "cupy")  # the kinds of arrays that can be spread
FAR = 2**31
# Without it, Linux counts the untouched pages against free memory. Python names it from 3.13 on.
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0


def far_strides(shape: Shape) -> Shape:
    """Row-major, but for the slowest axis, whose last index lies just past 2^31."""
    strides = list(row_major(shape))
    axis = next((axis for axis, size in enumerate(shape) if size > 1), None)
    if axis is not None and 0 not in shape:
        strides[axis] = (FAR // (shape[axis] - 1) // 64 + 1) * 64
    return tuple(strides)


def spread_out(kind: str, tensor: Any, placement: Placement) -> Any:
    """A copy of `tensor` with far strides. On the host, only the pages in use take memory."""
    shape, width = placement.shape, placement.dtype.size
    strides = far_strides(shape)
    span = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) + 1
    if span < FAR:
        return tensor
    try:
        spread = _blank(kind, tensor, shape, strides, span, width)
    except (MemoryError, OSError, RuntimeError):
        raise Unsupported(
            f"Offsets past 2^31 need {span * width / 2**30:.0f} GiB, which is past the limit of "
            "the free memory on this device."
        ) from None
    if kind == "cupy":  # it holds float8, but has no kernel to copy it
        spread.view(placement.dtype.bits)[...] = tensor.view(placement.dtype.bits)
    else:
        spread[...] = tensor
    return spread


def _blank(kind: str, like: Any, shape: Shape, strides: Shape, span: int, width: int) -> Any:
    in_bytes = tuple(stride * width for stride in strides)
    if kind == "torch:cuda":
        return like.new_empty_strided(shape, strides)
    if kind == "cupy":
        import cupy

        return cupy.ndarray(shape, like.dtype, cupy.cuda.alloc(span * width), in_bytes)
    # An offset that wraps round lands in the room before the tensor, and reads zeros there.
    memory = mmap.mmap(-1, (FAR + span) * width, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    if kind == "numpy":
        return np.ndarray(shape, like.dtype, memory, FAR * width, in_bytes)
    import torch

    return torch.frombuffer(memory, dtype=like.dtype).as_strided(shape, strides, FAR)
