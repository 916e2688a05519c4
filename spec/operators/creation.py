"""Operators that make a tensor from attributes, random ones included."""

from math import inf, nan
from typing import Any

from opconform.spec.domain import Call, Picker
from opconform.spec.dtypes import EVERY_FLOAT, FLOATS, DType
from opconform.spec.operator import Accuracy, declare

FILL_EDGES = (
    "The value is rounded to nearest, directly or through float32; overflow is infinite.",
    "The sign of zero is kept.",
)


def _hard_to_round(dtype: DType) -> tuple[float, ...]:
    """Ties and their neighbours at 1, at the largest value and among the subnormals."""
    u, tiny = dtype.unit_roundoff, dtype.smallest_subnormal
    return (
        *(1 + u, -1 - 3 * u, 1 + 1.25 * u, 1 + 0.75 * u, 2 - u / 2),
        *(dtype.highest, -dtype.highest * (1 + u / 4), dtype.highest * (1 + u)),
        *(tiny, tiny / 2, -0.75 * tiny, 1.5 * tiny, 2.5 * tiny, dtype.smallest_normal - tiny),
    )


# Conversions shift by the source's exponent, so a fault can hide in a narrow band of them.
_EVERY_FOURTH_BINADE = tuple((-1) ** (e // 4) * 1.7320508 * 2.0**e for e in range(-154, 132, 4))
_WHOLE_NUMBERS = (True, False, -7, 257, 2**24 + 1, 2**31 + 2**12, -(2**40) - 1, 2**53 + 2, 2**62)
_RARE_FILLS = {
    dtype: (
        *(inf, -inf, nan, -0.0, 1e300, -1e-300, 1 / 3),
        *_WHOLE_NUMBERS,
        *_hard_to_round(dtype),
        *_EVERY_FOURTH_BINADE,
    )
    for dtype in EVERY_FLOAT
}


def fill_value(pick: Picker, dtype: DType) -> Any:
    if dtype.is_float:
        return pick.such_as("value", 1.5, -0.1, 3, 0.0, rare=_RARE_FILLS[dtype])
    if dtype.kind == "bool":
        return pick.such_as("value", True, False)
    highest = int(dtype.highest)
    return pick.such_as("value", 3, 0, rare=(True, 2.0, highest, highest // 3, int(dtype.lowest)))


def random_seed(pick: Picker) -> int:
    return int(pick.such_as("seed", 1, 42, 123456, rare=(2, 255, 2**16, 2**20 - 2)))


@declare(Accuracy.EXACT, edges=FILL_EDGES, known_as="full fill_constant ConstantOfShape")
def fill_constant(pick: Picker) -> Call:
    """A tensor of the shape and dtype, filled with value: a Python float, int or bool."""
    shape, value = pick.shape(), fill_value(pick, pick.dtype)
    return Call(shape=shape, value=value, dtype=pick.dtype.name).returning(shape)


@declare(
    Accuracy.EXACT,
    edges=(*FILL_EDGES, "The values of x have no effect, NaN included."),
    known_as="full_like fill_any_like ConstantOfShape",
)
def fill_any_like(pick: Picker) -> Call:
    """A tensor of the shape of x, filled with value. dtype=None means the dtype of x."""
    targets = {dtype.name: dtype for dtype in (*FLOATS, pick.dtype)}
    dtype = pick.one_of("dtype", None, *targets)
    x = pick.tensor("x", pick.shape())
    return Call(x, value=fill_value(pick, targets.get(dtype, pick.dtype)), dtype=dtype)


@declare(
    Accuracy.RANDOM,
    edges=(
        "seed is a positive int below 2^31. The same seed gives the same samples, and different "
        "seeds give independent ones.",
        "With std = 0 every sample is the mean.",
    ),
    known_as="normal gaussian_random RandomNormal",
)
def gaussian_random(pick: Picker) -> Call:
    """Independent samples of the normal law with the mean and standard deviation."""
    shape = pick.shape()
    mean = pick.such_as("mean", 0.0, 1.5, -20.0, rare=(0.001, 300.0))
    std = pick.such_as("std", 1.0, 0.25, 3.0, rare=(0.0, 0.02, 1000.0))
    call = Call(shape=shape, mean=mean, std=std, seed=random_seed(pick), dtype=pick.dtype.name)
    return call.returning(shape)
