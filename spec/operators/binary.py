"""Elementwise operators of two tensors."""

from collections.abc import Callable
from typing import Any

from opconform.spec.domain import ANY, Call, Picker, Values
from opconform.spec.dtypes import BOOL, EVERY_DTYPE, EVERY_FLOAT, FLOATS, INTEGERS, NUMBERS, Shape
from opconform.spec.operator import Accuracy, declare, define
from opconform.spec.operators.unary import WRAPS

NONZERO = Values(nonzero=True)
_OFTEN_EQUAL = Values(frequent=(1.0,))


def stretched(pick: Picker, name: str, shape: Shape) -> Shape:
    """`shape` with ones on the axes along which the tensor `name` is broadcast."""
    if not shape:
        return shape
    axes = pick.one_of(
        f"{name}_broadcast",
        "none",
        "last",
        "first",
        "all",
        "outer",
        rare=("even", "odd", "channel", "middle"),
    )
    last = len(shape) - 1
    chosen = {
        "none": (),
        "last": (last,),
        "first": (0,),
        "all": range(last + 1),
        "outer": range(last),
        "even": range(0, last + 1, 2),
        "odd": range(1, last + 1, 2),
        "channel": (0, *range(2, last + 1)),
        "middle": range(1, last),
    }[axes]
    return tuple(1 if axis in chosen else size for axis, size in enumerate(shape))


def broadcast_pair(pick: Picker, shape: Shape) -> tuple[Shape, Shape]:
    """Two shapes that broadcast together, to at most `shape`."""
    who = pick.one_of("broadcast", "neither", "y", "x", "both", rare=("column by row",))
    if who == "column by row" and shape:  # as many elements each, in other shapes
        return (*shape[:-2], shape[-1], 1), (*shape[:-2], 1, shape[-1])
    x = stretched(pick, "x", shape) if who in ("x", "both") else shape
    y = stretched(pick, "y", shape) if who in ("y", "both") else shape
    if who != "neither" and shape:
        dropped = pick.one_of("dropped_axes", *range(len(shape) + 1))
        x, y = (x[dropped:], y) if who == "x" else (x, y[dropped:])
    return x, y


def broadcast_shape(x: Shape, y: Shape) -> Shape:
    x, y = (1,) * (len(y) - len(x)) + x, (1,) * (len(x) - len(y)) + y
    return tuple(b if a == 1 else a for a, b in zip(x, y, strict=True))


@declare(
    Accuracy.ONE_STEP,
    gradient=True,
    gradient_sums=True,
    known_as="div elementwise_div Div",
    edges=(
        "Division by zero and by infinity follow IEEE 754.",
        "The gradient of y is not judged where y is zero, or x or y is not finite.",
    ),
)
def elementwise_div(pick: Picker) -> Call:
    """x / y. With axis=-1 they broadcast as in NumPy. Otherwise y has the lower rank, and its
    axes line up with those of x from axis on.
    """
    shape = pick.shape()
    rank = len(shape)
    axis = pick.one_of("axis", -1, *range(rank if rank > 1 else 0))
    if axis == -1:
        x, y = broadcast_pair(pick, shape)
        result = broadcast_shape(x, y)
    else:
        y_rank = pick.one_of("y_rank", *range(1, min(rank - axis, rank - 1) + 1))
        x = result = shape
        y = shape[axis : axis + y_rank]
        if pick.one_of("broadcast", "neither", "y") == "y":
            y = stretched(pick, "y", y)
    return Call(pick.tensor("x", x), pick.tensor("y", y, NONZERO), axis=axis).returning(result)


def _any(pick: Picker) -> Values:
    return ANY


def _base(pick: Picker) -> Values:
    return Values(low=0) if pick.one_of("base", "positive", "any") == "positive" else ANY


def _dividend(pick: Picker) -> Values:
    """The lowest integer over -1 traps on most processors."""
    signed = pick.dtype.kind == "integer" and pick.dtype.lowest < 0
    return Values(low=pick.dtype.lowest + 1) if signed else ANY


def _binary(
    name: str,
    meaning: str,
    known_as: str,
    accuracy: Accuracy,
    y: Values = ANY,
    *,
    x: Callable[[Picker], Values] = _any,
    **facts: Any,
) -> None:
    def domain(pick: Picker) -> Call:
        x_shape, y_shape = broadcast_pair(pick, pick.shape())
        call = Call(pick.tensor("x", x_shape, x(pick)), pick.tensor("y", y_shape, y))
        return call.returning(broadcast_shape(x_shape, y_shape))

    facts = {"dtypes": FLOATS, "gradient": True, "gradient_sums": True, **facts}
    define(name, domain, f"{meaning} x and y broadcast.", accuracy, known_as=known_as, **facts)


_ONE, _WHOLE, _SELECTED = Accuracy.ONE_STEP, Accuracy.WHOLE_RANGE, Accuracy.SELECTED
_ARITHMETIC: dict[str, Any] = {"dtypes": NUMBERS, "edges": (WRAPS,)}
_CURVED: dict[str, Any] = {
    "gradient_sums": False,
    "edges": ("Special values follow C. The gradient is judged only where it is finite.",),
}
_POWER: dict[str, Any] = _CURVED | {
    "edges": (*_CURVED["edges"], "Where y is 0, a NaN in dy need not reach dx.")
}
_EXTREME: dict[str, Any] = {
    "dtypes": NUMBERS,
    "edges": (
        "NaN in either gives NaN.",
        "At a tie, x and y share dy in any way that adds up to it.",
    ),
}
_NO_ZERO = "Integers are never divided by zero, nor is the lowest one divided."

_binary("add", "x + y.", "add add Add", _ONE, **_ARITHMETIC)
_binary("subtract", "x - y.", "sub subtract Sub", _ONE, **_ARITHMETIC)
_binary("multiply", "x * y.", "mul multiply Mul", _ONE, **_ARITHMETIC)
_binary("divide", "x / y.", "div divide Div", _ONE, NONZERO, dtypes=EVERY_FLOAT)
_binary(
    "floor_divide",
    "The floor of x / y.",
    "floor_divide floor_divide -",
    _WHOLE,
    NONZERO,
    x=_dividend,
    dtypes=(*FLOATS, *INTEGERS),
    gradient=False,
    edges=("The quotient may be rounded first. Not judged for an infinite x.", _NO_ZERO),
)
_binary(
    "remainder",
    "x - y * floor(x / y), computed exactly: it has the sign of y.",
    "remainder remainder Mod",
    _ONE,
    NONZERO,
    x=_dividend,
    dtypes=(*FLOATS, *INTEGERS),
    edges=("Not judged for an infinite y.", _NO_ZERO),
)
_binary("pow", "x to the power y.", "pow pow Pow", _WHOLE, x=_base, **_POWER)
_binary("maximum", "The larger of x and y.", "maximum maximum Max", _SELECTED, **_EXTREME)
_binary("minimum", "The smaller of x and y.", "minimum minimum Min", _SELECTED, **_EXTREME)
_binary(
    "atan2",
    "The angle whose tangent is x / y, in its quadrant.",
    "atan2 atan2 -",
    _WHOLE,
    **_CURVED,
)
_binary(
    "hypot", "sqrt(x * x + y * y), with no overflow on the way.", "hypot hypot -", _WHOLE, **_CURVED
)
_binary(
    "copysign",
    "|x| with the sign of y.",
    "copysign copysign -",
    Accuracy.EXACT,
    edges=("Not judged where y is NaN.",),
)
_binary(
    "logaddexp",
    "log(exp(x) + exp(y)), with no overflow on the way.",
    "logaddexp logaddexp -",
    _WHOLE,
    **_CURVED,
)
for _name, _sign, _known_as in (
    ("equal", "==", "eq equal Equal"),
    ("not_equal", "!=", "ne not_equal -"),
    ("less", "<", "lt less_than Less"),
    ("less_equal", "<=", "le less_equal LessOrEqual"),
    ("greater", ">", "gt greater_than Greater"),
    ("greater_equal", ">=", "ge greater_equal GreaterOrEqual"),
):
    _binary(
        _name,
        f"x {_sign} y, as bool.",
        _known_as,
        _SELECTED,
        _OFTEN_EQUAL,
        x=lambda _: _OFTEN_EQUAL,
        gradient=False,
        dtypes=EVERY_DTYPE if _sign in ("==", "!=") else NUMBERS,
        edges=("NaN is unequal to everything, and unordered. -0 equals 0.",),
    )


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    gradient=True,
    gradient_sums=True,
    known_as="where where Where",
    edges=("What is not chosen has no effect, NaN included.",),
)
def where(pick: Picker) -> Call:
    """x where the bool condition holds, else y. All three broadcast."""
    x, y = broadcast_pair(pick, shape := pick.shape())
    if pick.description["broadcast"] == "column by row":
        shape = broadcast_shape(x, y)
    condition = pick.tensor("condition", stretched(pick, "condition", shape), dtype=BOOL)
    result = broadcast_shape(condition.shape, broadcast_shape(x, y))
    return Call(condition, pick.tensor("x", x), pick.tensor("y", y)).returning(result)
