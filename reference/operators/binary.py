"""Elementwise operators of two tensors."""

from opconform.reference.bounded import Real
from opconform.reference.idioms import non_finite, regrouped, sum_to_shape, unjudged


def _aligned(x: Real, y: Real, axis: int) -> Real:
    return y if axis == -1 else y.reshape(y.shape + (1,) * (x.ndim - axis - y.ndim))


def elementwise_div(x: Real, y: Real, *, axis: int) -> Real:
    return x / _aligned(x, y, axis)


def divide_grad(dy: Real, x: Real, y: Real) -> Real:
    terms = regrouped(-dy * (x / y / y), lambda: -dy * x / (y * y), lambda: -dy / y * (x / y))
    # Dividing before or after summing gives different mixtures of infinity and NaN.
    terms = unjudged(terms, where=(y == 0) | non_finite(y) | non_finite(x))
    dy_of_y = regrouped(
        sum_to_shape(terms, y.shape), lambda: -sum_to_shape(dy * x, y.shape) / (y * y)
    )
    return sum_to_shape(dy / y, x.shape), dy_of_y


def elementwise_div_grad(dy: Real, x: Real, y: Real, *, axis: int) -> Real:
    dx, dy_of_y = divide_grad(dy, x, _aligned(x, y, axis))
    return dx, dy_of_y.reshape(y.shape)
