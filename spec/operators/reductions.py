"""Reductions, scans and sorting along axes."""

from math import inf, prod
from typing import Any

from opconform.spec.choices import Infeasible
from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import FLOATS, INT32, INT64, NUMBERS, Shape
from opconform.spec.operator import Accuracy, declare, define
from opconform.spec.spans import Axes, Between

_REDUCED = ("length", "length_2", "length_3", "length_4", "length_5")
_KEPT = ("rows", "batch", "planes", "outer", "outermost")
_SUMMABLE = (*FLOATS, INT32, INT64)
OVERFLOW = "Not judged where some order of the terms overflows the compute type."
WRAPS = "Integer results keep the dtype of x, and wrap around."


def _shape(pick: Picker, rank: int, axes: Shape, least: int) -> Shape:
    """Sizes are named by role, so that the long cases are long where the reduction runs."""
    if any(not -rank <= axis < rank for axis in axes) or len({a % rank for a in axes}) < len(axes):
        raise Infeasible("axis")
    reduced, names = {axis % rank for axis in axes}, {True: iter(_REDUCED), False: iter(_KEPT)}
    sizes = []
    for axis in reversed(range(rank)):
        name = next(names[axis in reduced])
        fewest = least if name == "length" else min(least, 1) * (axis in reduced)
        minor, telling = name not in ("length", "rows"), 2 if name == "length" else 1
        sizes.append(pick.size(name, least=fewest, minor=minor, telling=telling))
    return tuple(reversed(sizes))


def _values(pick: Picker, shape: Shape, axes: Shape, inert: float | None) -> Values:
    count = prod(shape[axis] for axis in axes)
    if inert == 1 and count > 96 and pick.dtype.is_float:  # others would underflow or overflow
        return Values(1 - 48 / count, 1 + 48 / count, along=axes, inert=inert)
    return Values(along=axes, inert=inert)


def _reduction(pick: Picker, least: int, inert: float | None, **attributes: Any) -> Call:
    rank = pick.one_of("rank", 2, 1, 3, 4, rare=(5, *(0,) * (least <= 1)))
    common = [(-1,), None, (0,), (1,), (0, 2)][: (0, 3, 3, 5, 5, 5)[rank]] or [None]
    rare = [(rank - 1,), (-rank,), (1, 0), (-2, -1), (1, 2), (-1, 0, 1), (2, 3), (0, 2, 3)]
    rare += [(2,), (0, 1, 2), (1, 3), (0, 3), (1, 2, 3), (0, 1, 3), (2, 3, 4), (0, 2, 4)]
    singles = [(axis,) for axis in range(1 - rank, -1)] + [(3,)] * (rank > 4)
    listed = (*rare[: (0, 0, 4, 6, 14, 16)[rank]], *singles)
    axis = pick.such_as("axis", *common, rare=listed, span=Axes(rank) if rank else None)
    keepdims = pick.flag("keepdims")
    axes = tuple(range(rank)) if axis is None else axis
    shape = _shape(pick, rank, axes, least)
    reduced = {each % rank for each in axes}
    result = [1 if a in reduced else n for a, n in enumerate(shape) if keepdims or a not in reduced]
    x = pick.tensor("x", shape, _values(pick, shape, axes, inert))
    return Call(x, axis=axis, keepdims=keepdims, **attributes).returning(tuple(result))


def _along_one_axis(pick: Picker, least: int, inert: float | None = None) -> Call:
    rank = pick.one_of("rank", 2, 1, 3, 4, rare=(5,))
    common = (-1, 0, 1)[: 2 + (rank > 2)]
    axis = pick.such_as(
        "axis", *common, rare=tuple(a for a in range(-rank, rank) if a not in common)
    )
    shape = _shape(pick, rank, (axis,), least)
    return Call(pick.tensor("x", shape, _values(pick, shape, (axis,), inert)), axis=axis)


def _reducing(
    name: str,
    meaning: str,
    known_as: str,
    accuracy: Accuracy,
    least: int,
    inert: float | None = None,
    *,
    corrected: bool = False,
    **facts: Any,
) -> None:
    def domain(pick: Picker) -> Call:
        if not corrected:
            return _reduction(pick, least, inert)
        correction = pick.such_as("correction", 0, 1, rare=(2,), span=Between(0, 9))
        return _reduction(pick, int(correction) + 1, inert, correction=correction)

    meaning += " axis is a tuple of axes, or None for all."
    define(name, domain, meaning, accuracy, known_as=known_as, gradient=True, **facts)


def _scanning(
    name: str,
    meaning: str,
    known_as: str,
    accuracy: Accuracy,
    least: int,
    inert: float | None = None,
    **facts: Any,
) -> None:
    def domain(pick: Picker) -> Call:
        return _along_one_axis(pick, least, inert)

    define(name, domain, meaning, accuracy, known_as=known_as, **{"gradient": True, **facts})


_WHOLE, _MODERATE, _SELECTED = Accuracy.WHOLE_RANGE, Accuracy.MODERATE_RANGE, Accuracy.SELECTED
_SUMS: dict[str, Any] = {"dtypes": _SUMMABLE, "sums": True, "edges": (OVERFLOW, WRAPS)}
_PRODUCTS: dict[str, Any] = {"dtypes": _SUMMABLE, "edges": (OVERFLOW, WRAPS)}
_EXTREMES: dict[str, Any] = {
    "dtypes": NUMBERS,
    "edges": ("Any NaN gives NaN.", "Tied elements share dy in any way that adds up to it."),
}
_SPREADS: dict[str, Any] = {
    "corrected": True,
    "edges": ("correction < n. Infinities are not judged.",),
}
_INDICES: dict[str, Any] = {
    "dtypes": NUMBERS,
    "gradient": False,
    "edges": ("The first of a tie is taken. NaN wins over every number.",),
}
_SOFTMAX: dict[str, Any] = {
    "edges": ("-inf masks an element. A row of nothing else, or with +inf, is not judged.",)
}
_TIES = "The gradient is not judged at tied elements."

_reducing("sum", "The sum; 0 of nothing.", "sum sum ReduceSum", _WHOLE, 0, **_SUMS)
_reducing("mean", "The mean.", "mean mean ReduceMean", _WHOLE, 1, sums=True, edges=(OVERFLOW,))
_reducing("prod", "The product; 1 of nothing.", "prod prod ReduceProd", _WHOLE, 0, 1, **_PRODUCTS)
_reducing("max", "The largest element.", "amax amax ReduceMax", _SELECTED, 1, **_EXTREMES)
_reducing("min", "The smallest element.", "amin amin ReduceMin", _SELECTED, 1, **_EXTREMES)
_reducing(
    "logsumexp",
    "log(sum(exp(x))), with no overflow on the way.",
    "logsumexp logsumexp ReduceLogSumExp",
    _WHOLE,
    1,
    -inf,
    edges=("It is -inf if all of x is, and inf if any of x is.",),
)
_reducing("var", "sum((x - mean)^2) / (n - correction).", "var var -", _MODERATE, 1, 0, **_SPREADS)
_reducing("std", "The square root of var.", "std std -", _MODERATE, 1, 0, **_SPREADS)
_scanning(
    "argmax",
    "The index of the largest along axis, as int64.",
    "argmax argmax ArgMax",
    _SELECTED,
    1,
    **_INDICES,
)
_scanning(
    "argmin",
    "The index of the smallest along axis, as int64.",
    "argmin argmin ArgMin",
    _SELECTED,
    1,
    **_INDICES,
)
_scanning("cumsum", "The sums so far along axis.", "cumsum cumsum CumSum", _WHOLE, 0, **_SUMS)
_scanning(
    "cumprod",
    "The products so far along axis.",
    "cumprod cumprod CumProd",
    _WHOLE,
    0,
    1,
    **_PRODUCTS,
)
_scanning(
    "softmax",
    "exp(x) / sum(exp(x)) along axis.",
    "softmax softmax Softmax",
    _WHOLE,
    1,
    -inf,
    **_SOFTMAX,
)
_scanning(
    "log_softmax",
    "x - logsumexp(x) along axis.",
    "log_softmax log_softmax LogSoftmax",
    _WHOLE,
    1,
    -inf,
    **_SOFTMAX,
)
_scanning(
    "sort",
    "The values in ascending order along axis, NaN last.",
    "sort sort -",
    _SELECTED,
    0,
    dtypes=NUMBERS,
    edges=(_TIES,),
)


@declare(
    _SELECTED,
    dtypes=NUMBERS,
    gradient=True,
    known_as="topk topk TopK",
    edges=(
        "Tied values may come with any of their indices, each once.",
        "dy is the gradient of the values.",
        _TIES,
    ),
)
def topk(pick: Picker) -> Call:
    """A tuple: the k largest values along axis in descending order, NaN first, and their indices
    as int64.
    """
    k = pick.size("k", least=1, most=4200, minor=True)
    call = _along_one_axis(pick, k)
    axis, result = call.attributes["axis"], list(call.tensors[0].shape)
    result[axis] = k
    return Call(*call.tensors, k=k, axis=axis).returning(tuple(result))
