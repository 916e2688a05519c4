"""The dtypes under test."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from opconform.spec.errors import unknown

type Array = NDArray[Any]
type Shape = tuple[int, ...]
type Keepdims = Any  # a bool; NumPy's overloads take only a literal True or False


@dataclass(frozen=True, eq=False)
class DType:
    """A storage format. There is one instance of each, so `is` compares them."""

    name: str
    numpy: np.dtype[Any]
    kind: Literal["float", "integer", "bool"]
    lowest: float
    highest: float
    digits: int = 0  # bits of the significand, the implicit one included
    smallest_normal: float = 0.0

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "float"

    @cached_property
    def size(self) -> int:
        return self.numpy.itemsize

    @cached_property
    def bits(self) -> np.dtype[Any]:
        """The unsigned integer type of the same width."""
        return _UNSIGNED[self.size]

    @cached_property
    def unit_roundoff(self) -> float:
        """The largest relative error of one rounding to nearest."""
        return 2.0**-self.digits

    @cached_property
    def smallest_subnormal(self) -> float:
        return self.smallest_normal * 2.0 ** (1 - self.digits)

    @cached_property
    def highest_binade(self) -> float:
        """The largest power of two."""
        return 2.0 ** (math.frexp(self.highest)[1] - 1)

    @cached_property
    def compute(self) -> "DType":
        """The narrowest type in which a strict kernel may keep intermediates."""
        return FLOAT64 if self is FLOAT64 else FLOAT32

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return dtype_of, (self.name,)

    def __repr__(self) -> str:
        return self.name


_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def _float(scalar: Any) -> DType:
    info, numpy = ml_dtypes.finfo(scalar), np.dtype(scalar)
    highest = float(info.max)
    return DType(numpy.name, numpy, "float", -highest, highest, info.nmant + 1, float(info.tiny))


def _integer(scalar: Any) -> DType:
    info = np.iinfo(scalar)
    return DType(info.dtype.name, info.dtype, "integer", info.min, info.max)


FLOAT64, FLOAT32, FLOAT16 = _float(np.float64), _float(np.float32), _float(np.float16)
BFLOAT16 = _float(ml_dtypes.bfloat16)
E4M3, E5M2 = _float(ml_dtypes.float8_e4m3fn), _float(ml_dtypes.float8_e5m2)
INT8, UINT8, INT32, INT64 = map(_integer, (np.int8, np.uint8, np.int32, np.int64))
BOOL = DType("bool", np.dtype(bool), "bool", 0, 1)

FLOATS = (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)
FLOAT8S = (E4M3, E5M2)
INTEGERS = (INT8, UINT8, INT32, INT64)
EVERY_FLOAT = (*FLOATS, *FLOAT8S)
NUMBERS = (*EVERY_FLOAT, *INTEGERS)
EVERY_DTYPE = (*NUMBERS, BOOL)

DTYPES = {dtype.name: dtype for dtype in EVERY_DTYPE}
BY_NUMPY = {dtype.numpy: dtype for dtype in EVERY_DTYPE}
_ABBREVIATIONS = {
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "half": "float16",
    "double": "float64",
}


def dtype_of(dtype: object) -> DType:
    """The dtype that a name, a NumPy dtype or a framework's dtype object stands for."""
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, np.dtype) and dtype in BY_NUMPY:
        return BY_NUMPY[dtype]
    name = str(getattr(dtype, "__name__", dtype)).rpartition(".")[2].lower()
    name = _ABBREVIATIONS.get(name, name)
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return DTYPES[name]
