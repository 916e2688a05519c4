"""Conversions between dtypes."""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Real
from opconform.reference.idioms import Stored, centres, real, shifted, stored, sum_to_shape
from opconform.spec.dtypes import dtype_of


def cast(x: Real, *, dtype: Any) -> Stored:
    kind = dtype_of(dtype).kind
    if kind == "bool":
        return stored(x != 0, dtype)
    return stored(np.trunc(x) if kind == "integer" and x.dtype.kind == "f" else x, dtype)


def cast_grad(dy: Real, x: Real, *, dtype: Any) -> tuple[Stored]:
    rules = ARITHMETIC.get(None)  # a bounded x no longer has the dtype that it was stored in
    return (stored(dy, rules.storage if rules else x.dtype),)


def _along(values: Real, x: Real, axis: int | None) -> Real:
    return values if axis is None else values.reshape(-1, *(1,) * (x.ndim - 1 - axis % x.ndim))


def quantize(x: Real, scale: Real, zero_point: Real, *, axis: int | None, dtype: Any) -> Stored:
    target, scale = dtype_of(dtype), _along(scale, x, axis)
    power_of_two = np.frexp(centres(scale))[0] == 0.5
    steps = np.where(power_of_two, x * real(1 / centres(scale)), x / scale)
    if target.is_float:
        return stored(np.clip(steps, real(target.lowest), real(target.highest)), dtype)
    # Clipping first keeps what overflows judged.
    whole = np.rint(np.clip(steps, -512, 512))
    offset = 0 if zero_point is None else _along(zero_point, x, axis).astype(np.float64)
    limits = real(target.lowest - offset), real(target.highest - offset)
    return stored(shifted(np.clip(whole, *limits), offset), dtype)


def _steps(x: Real, zero_point: Real, axis: int | None) -> Real:
    return real(x if zero_point is None else x.astype(np.int64) - _along(zero_point, x, axis))


def dequantize(x: Real, scale: Real, zero_point: Real, *, axis: int | None, dtype: Any) -> Real:
    return _steps(x, zero_point, axis) * _along(scale, x, axis)


def dequantize_grad(
    dy: Real, x: Real, scale: Real, zero_point: Real, *, axis: int | None, dtype: Any
) -> Real:
    sums = sum_to_shape(dy * _steps(x, zero_point, axis), _along(scale, x, axis).shape)
    return None, sums.reshape(scale.shape), None
