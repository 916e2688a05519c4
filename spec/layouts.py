"""How a tensor may lie in memory, and a tensor as it lies there."""

from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from opconform.spec.dtypes import Array, DType, Shape
from opconform.spec.errors import unknown

LAYOUTS = {
    "contiguous": "row-major, starting on a 256-byte boundary",
    "channels_last": "dense, with the channels varying fastest",
    "permuted": "dense, with the axes in another order",
    "sliced": "gaps between elements or between rows, with the axes in any order",
    "misaligned": "row-major, starting one element past a boundary",
    "broadcast": "a stride of zero on some axes, with the others in any order",
    "reversed": "a negative stride on some axes",
    "odd_strides": "row-major, with arbitrary strides on the axes of size 1",
}
ALIGNMENT = 256

# What fills the memory around and between elements, and `out` before the call. For floats these
# are NaNs, so that a stray read spreads, with payloads that no arithmetic produces.
_FLOAT_POISON = {
    "float64": 0x7FF4_DEAD_BEEF_0A52,
    "float32": 0x7FA5_BEE2,
    "float16": 0x7D52,
    "bfloat16": 0x7FA2,
    "float8_e4m3fn": 0xFF,
    "float8_e5m2": 0xFD,
}


@cache
def poison(dtype: DType, *, output: bool = False) -> int:
    """The bits of unused memory. Outputs get other bits, so that a copied gap is told apart."""
    if dtype.kind == "bool":
        return 1
    bits = _FLOAT_POISON.get(dtype.name, 0x5A5A_5A5A_5A5A_5A5A >> (64 - 8 * dtype.size))
    return bits + (output and dtype.size > 1)


def layout_named(name: str) -> str:
    spelled = str(name).replace("-", "_").replace(" ", "_")
    if spelled not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    return spelled


def row_major(shape: Shape) -> Shape:
    """The strides of a contiguous tensor, in elements."""
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= max(size, 1)
    return tuple(reversed(strides))


@dataclass(frozen=True)
class Placement:
    """Where the elements lie in a flat buffer. Strides and offset count elements."""

    dtype: DType
    shape: Shape
    strides: Shape
    offset: int
    layout: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    def view(self, buffer: Array, *, bits: bool = False) -> Array:
        """The tensor inside `buffer`. NumPy refuses a placement that reaches outside it."""
        width = self.dtype.size
        strides = [stride * width for stride in self.strides]
        dtype = self.dtype.bits if bits else self.dtype.numpy
        return np.ndarray(self.shape, dtype, buffer, self.offset * width, strides)


@dataclass(slots=True)
class Placed:
    """A tensor with its buffer of raw bits, guard zones included.

    Flat bits survive every transport; pickle and DLPack lose strides or dtypes.
    """

    placement: Placement
    buffer: Array

    @property
    def array(self) -> Array:
        return self.placement.view(self.buffer)
