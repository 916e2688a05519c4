"""Elementwise operators of two tensors."""

from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Accuracy, declare

NONZERO = Values(nonzero=True)


def stretched(pick: Picker, name: str, shape: Shape) -> Shape:
    """`shape` with ones on the axes along which the tensor `name` is broadcast."""
    if not shape:
        return shape
    axes = pick.one_of(f"{name}_broadcast", "none", "last", "first", "all", "outer", "even", "odd")
    last = len(shape) - 1
    chosen = {
        "none": (),
        "last": (last,),
        "first": (0,),
        "all": range(last + 1),
        "outer": range(last),
        "even": range(0, last + 1, 2),
        "odd": range(1, last + 1, 2),
    }[axes]
    return tuple(1 if axis in chosen else size for axis, size in enumerate(shape))


def broadcast_pair(pick: Picker, shape: Shape) -> tuple[Shape, Shape]:
    """Two shapes that broadcast together, to at most `shape`."""
    who = pick.one_of("broadcast", "neither", "y", "x", "both")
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
