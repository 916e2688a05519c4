"""Conversions between dtypes."""

import numpy as np

from opconform.spec.choices import Infeasible
from opconform.spec.domain import ANY, Call, Picker, Tensor, Values
from opconform.spec.dtypes import DTYPES, E4M3, E5M2, EVERY_DTYPE, FLOATS, INT8, UINT8, DType, Shape
from opconform.spec.operator import Accuracy, declare
from opconform.spec.rounding import nearest

QUANTISED = (INT8, UINT8, E4M3, E5M2)
SCALES = Values(low=2.0**-10, high=64, binding=True, nan=False)


def _convertible(source: DType, target: DType) -> Values:
    if source.is_float and target.kind == "integer":
        with np.errstate(all="ignore"):
            highest = min(float(nearest(np.array(float(target.highest)), source)), source.highest)
        if highest > target.highest:
            highest *= 1 - source.unit_roundoff
        return Values(max(target.lowest, source.lowest), highest, binding=True, nan=False)
    if source.is_float and target.is_float and target.highest < source.highest:
        tiny, overflow = target.smallest_subnormal, target.highest * (1 + target.unit_roundoff / 2)
        return Values(
            kinks=(overflow, -target.highest, tiny / 2, 1.5 * tiny, target.smallest_normal)
        )
    return ANY


def _target(pick: Picker, dtypes: tuple[DType, ...]) -> DType:
    names = sorted((dtype.name for dtype in dtypes), key=lambda name: name != "float32")
    return DTYPES[pick.one_of("dtype", *names)]


def _cast_back(pick: Picker) -> Call:
    target, shape = _target(pick, FLOATS), pick.shape()
    dy = pick.tensor("dy", shape, _convertible(target, pick.dtype), dtype=target)
    return Call(dy, pick.tensor("x", shape), dtype=target.name)


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    gradient=_cast_back,
    known_as="to cast Cast",
    edges=(
        "To a float: to nearest, ties to even, directly or through float32. Overflow is infinite.",
        "To float8: overflow and infinity may saturate, or give infinity (NaN in float8_e4m3fn).",
        "From a float to an integer: towards zero. NaN and values out of range are not generated.",
        "Between integers: the low bits are kept, in two's complement.",
        "To bool: x != 0, so NaN is true.",
        "The gradient is for floats of 16 bits or more. dy has dtype, and is cast to that of x.",
    ),
)
def cast(pick: Picker) -> Call:
    """x converted to dtype, which varies within the cell."""
    target = _target(pick, tuple(DTYPES.values()))
    return Call(pick.tensor("x", pick.shape(), _convertible(pick.dtype, target)), dtype=target.name)


def _scaling(pick: Picker, quantised: DType) -> tuple[Shape, Tensor, Tensor, int | None]:
    shape = pick.shape()
    rank = len(shape)
    rare = (*range(2, rank), *range(-rank, -1))
    axis = pick.such_as("axis", None, *(-1, 0, 1)[: rank + 1 if rank else 0], rare=rare)
    if axis is not None and not -rank <= axis < rank:
        raise Infeasible("axis")
    each = () if axis is None else (shape[axis],)
    zero_point = pick.tensor("zero_point", each, dtype=quantised)
    zero_point.optional = True
    zero_point.present = not quantised.is_float and pick.one_of("zero_point", True, False)
    return shape, pick.tensor("scale", each, SCALES), zero_point, axis


@declare(
    Accuracy.WHOLE_RANGE,
    known_as="quantize_per_channel quantize_linear QuantizeLinear",
    edges=(
        "Values past the range of dtype saturate, in float8 too. NaN is not generated.",
        "Within the error of a division of a tie, either neighbour is right. Division by a power "
        "of two is exact, so those ties go to even.",
    ),
)
def quantize(pick: Picker) -> Call:
    """round(x / scale) + zero_point as int8 or uint8, or x / scale as float8. scale and
    zero_point have shape () if axis is None, and otherwise one entry for each index along axis.
    zero_point has the result's dtype. It is optional, and None for float8.
    """
    dtype = pick.one_of("dtype", *(dtype.name for dtype in QUANTISED))
    shape, scale, zero_point, axis = _scaling(pick, DTYPES[dtype])
    x = pick.tensor(
        "x", shape, Values(nan=False, kinks=(0.5, -0.5, 2.5, -1.5, 127.5, -128.5, 255.5, 448))
    )
    return Call(x, scale, zero_point, axis=axis, dtype=dtype)


@declare(
    Accuracy.WHOLE_RANGE,
    gradient=True,
    gradient_sums=True,
    constants=("x", "zero_point"),
    known_as="dequantize dequantize_linear DequantizeLinear",
    edges=("Only scale has a gradient, also where x is float8.",),
)
def dequantize(pick: Picker) -> Call:
    """(x - zero_point) * scale, for x in int8, uint8 or float8, with scale and zero_point as in
    quantize. The cell's dtype is that of scale and of the result, and is passed as dtype.
    """
    quantised = DTYPES[pick.one_of("x_dtype", *(dtype.name for dtype in QUANTISED))]
    shape, scale, zero_point, axis = _scaling(pick, quantised)
    x = pick.tensor("x", shape, dtype=quantised)
    return Call(x, scale, zero_point, axis=axis, dtype=pick.dtype.name)
