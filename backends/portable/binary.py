"""Elementwise operators of two tensors."""

from opconform.backends.portable.activations import sigmoid
from opconform.backends.portable.elementwise import elementwise, named
from opconform.backends.portable.registry import Namespace, Tensor, computes, moves, sum_to


def _pow(xp: Namespace, x: Tensor, y: Tensor) -> Tensor:
    """NumPy takes sqrt for a shared exponent of 0.5, which differs from pow at -inf."""
    return xp.where((x == -xp.inf) & (y == 0.5), -x, xp.power(x, y))


for _name in (
    "equal",
    "not_equal",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "floor_divide",
):
    elementwise(_name, named(_name))
elementwise("add", named("add"), lambda xp, x, y: 1, lambda xp, x, y: 1)
elementwise("subtract", named("subtract"), lambda xp, x, y: 1, lambda xp, x, y: -1)
elementwise("multiply", named("multiply"), lambda xp, x, y: y, lambda xp, x, y: x)
elementwise("divide", named("divide"), lambda xp, x, y: 1 / y, lambda xp, x, y: -x / (y * y))
elementwise("remainder", named("remainder"), lambda xp, x, y: 1, lambda xp, x, y: -(x // y))
elementwise("pow", _pow, lambda xp, x, y: y * x ** (y - 1), lambda xp, x, y: x**y * xp.log(x))
elementwise("maximum", named("maximum"), lambda xp, x, y: x >= y, lambda xp, x, y: x < y)
elementwise("minimum", named("minimum"), lambda xp, x, y: x <= y, lambda xp, x, y: x > y)
elementwise(
    "atan2",
    named("arctan2"),
    lambda xp, x, y: y / (x * x + y * y),
    lambda xp, x, y: -x / (x * x + y * y),
)
elementwise(
    "hypot",
    named("hypot"),
    lambda xp, x, y: x / xp.hypot(x, y),
    lambda xp, x, y: y / xp.hypot(x, y),
)
elementwise(
    "logaddexp",
    named("logaddexp"),
    lambda xp, x, y: sigmoid(xp, x - y),
    lambda xp, x, y: sigmoid(xp, y - x),
)
elementwise("copysign", named("copysign"))


@computes
def copysign_grad(xp: Namespace, dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return sum_to(xp.where(xp.signbit(x) == xp.signbit(y), dy, -dy), x.shape), xp.zeros_like(y)


@moves
def where(xp: Namespace, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return xp.where(condition, x, y).astype(x.dtype, copy=False)  # CuPy widens bfloat16


@computes
def where_grad(xp: Namespace, dy: Tensor, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return (
        None,
        sum_to(xp.where(condition, dy, 0), x.shape),
        sum_to(xp.where(condition, 0, dy), y.shape),
    )


def _lined_up(x: Tensor, y: Tensor, axis: int) -> Tensor:
    return y if axis == -1 else y[(..., *[None] * (x.ndim - axis - y.ndim))]


@computes
def elementwise_div(xp: Namespace, x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return x / _lined_up(x, y, axis)


@computes
def elementwise_div_grad(xp: Namespace, dy: Tensor, x: Tensor, y: Tensor, *, axis: int) -> Tensor:
    divisor = _lined_up(x, y, axis)
    share = dy / divisor
    return sum_to(share, x.shape), sum_to(-share * (x / divisor), divisor.shape).reshape(y.shape)
