"""Operators that make a tensor from attributes, random ones included."""

from fractions import Fraction
from math import ceil, floor, inf, nan
from typing import Any

from opconform.spec.choices import Infeasible
from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import EVERY_DTYPE, EVERY_FLOAT, FLOATS, INT64, INTEGERS, DType
from opconform.spec.operator import Accuracy, declare
from opconform.spec.spans import Between

FILL_EDGES = (
    "The value is rounded to nearest, directly or through float32; overflow is infinite.",
    "In float8, overflow may also saturate; float8_e4m3fn has NaN in place of infinity.",
    "The sign of zero is kept.",
    "An integer dtype is given only whole values within its range, and bool only True and False.",
)
SEED_EDGE = (
    "seed is a positive int below 2^31. The same seed gives the same samples, and different "
    "seeds give independent ones."
)
# Deciding what each element of a random mask was costs the judge several passes.
COIN_WORK = 4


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


def fill_value(pick: Picker, dtype: DType, *, hard: bool = True) -> Any:
    """A number to fill with. The `hard` ones test its conversion."""
    if dtype.is_float:
        rare = _RARE_FILLS[dtype] if hard else (-inf, nan, -0.0)
        return pick.such_as("value", 1.5, -0.1, 3, 0.0, rare=rare)
    if dtype.kind == "bool":
        return pick.such_as("value", True, False)
    highest = int(dtype.highest)
    return pick.such_as("value", 3, 0, rare=(True, 2.0, highest, highest // 3, int(dtype.lowest)))


def diagonal(pick: Picker) -> int:
    """The far ones cross the end of a long axis, or lie outside the matrix."""
    rare = (2, -3, 16, -17, 4099, -4099, 2**31 - 1, 1 - 2**31)
    return int(pick.such_as("k", 0, 1, -1, rare=rare, span=Between(-140, 140)))


def random_seed(pick: Picker) -> int:
    return int(pick.such_as("seed", 1, 42, 123456, rare=(2, 255, 2**16, 2**20 - 2)))


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    edges=FILL_EDGES,
    known_as="full fill_constant ConstantOfShape",
)
def fill_constant(pick: Picker) -> Call:
    """A tensor of the shape and dtype, filled with value: a Python float, int or bool."""
    shape, value = pick.shape(), fill_value(pick, pick.dtype)
    return Call(shape=shape, value=value, dtype=pick.dtype.name).returning(shape)


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    edges=(*FILL_EDGES, "The values of x have no effect, NaN included."),
    known_as="full_like fill_any_like ConstantOfShape",
)
def fill_any_like(pick: Picker) -> Call:
    """A tensor of the shape of x, filled with value. dtype=None means the dtype of x."""
    targets = {dtype.name: dtype for dtype in (*FLOATS, pick.dtype)}
    dtype = pick.one_of("dtype", None, *targets)
    x = pick.tensor("x", pick.shape())
    return Call(x, value=fill_value(pick, targets.get(dtype, pick.dtype)), dtype=dtype)


def _start_and_step(pick: Picker) -> tuple[Any, Any]:
    """Inexact steps start off the whole numbers, so that no rounding can change the count."""
    dtype = pick.dtype
    if dtype.is_float:
        step = pick.such_as(
            "step", 1.0, 0.25, 0.3, -1.5, rare=(3, 0.1, -0.7), span=Between(0.01, 9.0)
        )
        if Fraction(step).denominator > 2**20:
            return pick.such_as("start", *((0.05, -7.35) if step > 0 else (40.05,))), step
    else:
        large = (2**50 + 1,) if dtype is INT64 else ()
        step = pick.such_as("step", 1, 3, -2, rare=(-1, 17, *large), span=Between(1, 70))
        if step in large:
            return pick.such_as("start", -(2**55) - 1), step
    if step < 0:
        starts, rare = (40, 127), (300,) * (dtype.size > 1)
    else:
        starts = (0, 5, -7) if dtype.lowest < 0 else (0, 5)  # type: ignore[assignment]
        rare = (2**24 + 1,) * (dtype.size > 2) + (2**53 + 1,) * (dtype is INT64)
    kind = float if dtype.is_float else int
    return pick.such_as("start", *map(kind, starts), rare=tuple(map(kind, rare))), step


@declare(
    Accuracy.WHOLE_RANGE,
    dtypes=(*FLOATS, *INTEGERS),
    edges=(
        "The result is empty where stop equals start. step never points away from stop.",
        "No case has a count that rounding could change, or an element outside the dtype's range.",
        "Integers are exact. For floats, adding up steps one by one is not accurate enough.",
    ),
    known_as="arange arange Range",
)
def arange(pick: Picker) -> Call:
    """start + i * step for i = 0, 1, ..., up to but not including stop."""
    start, step = _start_and_step(pick)
    least, most = (
        (ceil(start), int(min(pick.dtype.highest, 2**62))) if step > 0 else (0, floor(start))
    )
    stop = pick.size("stop", least=max(least, 0), most=most)
    steps = (stop - Fraction(start)) / Fraction(step)
    if pick.dtype.is_float and 0 < abs(steps - round(steps)) < steps * 2.0**-22:
        raise Infeasible("stop")
    call = Call(start=start, stop=type(start)(stop), step=step, dtype=pick.dtype.name)
    return call.returning((ceil(steps),))


@declare(
    Accuracy.WHOLE_RANGE,
    edges=(
        "num = 1 gives start alone, and num = 0 an empty tensor.",
        "Elements may be counted from either end, or be a weighted mean of the two.",
    ),
    known_as="linspace linspace -",
)
def linspace(pick: Picker) -> Call:
    """num evenly spaced values from start to stop, both included."""
    start = pick.such_as("start", 0.0, -1.0, 2.3, rare=(1000.0, -1e-3), span=Between(-99.0, 99.0))
    stop = pick.such_as(
        "stop", 1.0, 10.0, -7.7, rare=(0.0, 2.3, 60000.0), span=Between(-99.0, 99.0)
    )
    num = pick.size("num")
    return Call(start=start, stop=stop, num=num, dtype=pick.dtype.name).returning((num,))


@declare(Accuracy.EXACT, dtypes=EVERY_DTYPE, known_as="eye eye EyeLike")
def eye(pick: Picker) -> Call:
    """A matrix with one at [i, j] where j - i = k, and zero elsewhere."""
    n_rows, n_cols = pick.size("n_rows"), pick.size("n_cols")
    k = diagonal(pick)
    call = Call(n_rows=n_rows, n_cols=n_cols, k=k, dtype=pick.dtype.name)
    return call.returning((n_rows, n_cols))


@declare(
    Accuracy.RANDOM,
    edges=(SEED_EDGE, "With std = 0 every sample is the mean."),
    known_as="normal gaussian_random RandomNormal",
)
def gaussian_random(pick: Picker) -> Call:
    """Independent samples of the normal law with the mean and standard deviation."""
    shape = pick.shape()
    mean = pick.such_as("mean", 0.0, 1.5, -20.0, rare=(0.001, 300.0))
    std = pick.such_as("std", 1.0, 0.25, 3.0, rare=(0.0, 0.02, 1000.0))
    call = Call(shape=shape, mean=mean, std=std, seed=random_seed(pick), dtype=pick.dtype.name)
    return call.returning(shape)


@declare(
    Accuracy.RANDOM,
    edges=(
        SEED_EDGE,
        "No sample lies outside [low, high]. Rounding may give high itself, or low in its place.",
        "A sample may be made of as few random bits as the dtype has in its fraction.",
    ),
    known_as="uniform_ uniform RandomUniform",
)
def uniform_random(pick: Picker) -> Call:
    """Independent samples of the uniform law from low to high."""
    shape = pick.shape()
    low = pick.such_as("low", 0.0, -1.0, rare=(-0.05, -300.0, 0.5))
    high = pick.such_as("high", 1.0, 2.5, rare=(0.05, 1000.0))
    if high <= low:
        raise Infeasible("high")
    call = Call(shape=shape, low=low, high=high, seed=random_seed(pick), dtype=pick.dtype.name)
    return call.returning(shape)


@declare(
    Accuracy.RANDOM,
    edges=(SEED_EDGE, "Each probability lies in [0, 1]. They are honoured to within 2^-22."),
    known_as="bernoulli bernoulli Bernoulli",
)
def bernoulli(pick: Picker) -> Call:
    """Each element on its own is one with the probability that p has there, and else zero."""
    p = pick.tensor("p", pick.shape(), Values(0, 1, binding=True, nan=False))
    return Call(p, seed=random_seed(pick)).returning(p.shape, work=COIN_WORK * p.size)


@declare(
    Accuracy.RANDOM,
    gradient=True,
    edges=(
        SEED_EDGE,
        "p = 0 keeps every element and p = 1 none.",
        "An element that is not finite, or that overflows when scaled, is not judged.",
        "dropout_grad is held to the same law. That it draws the mask of dropout is not checked.",
    ),
    known_as="dropout dropout Dropout",
)
def dropout(pick: Picker) -> Call:
    """Each element on its own is zero with probability p, and else x / (1 - p)."""
    x = pick.tensor("x", pick.shape())
    p = pick.such_as("p", 0.5, 0.1, 0.8, rare=(0.0, 1.0, 0.002, 0.97))
    return Call(x, p=p, seed=random_seed(pick)).returning(x.shape, work=COIN_WORK * x.size)
