"""Activation functions."""

from math import pi

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.gradients import Function, gated, piecewise, smooth, with_slope
from opconform.reference.idioms import (
    beside,
    centres,
    decaying,
    finite,
    loosely,
    masked,
    non_finite,
    regrouped,
    sum_to_shape,
    underflowing_early,
    unjudged,
    with_floor,
)
from opconform.reference.special import erf
from opconform.spec.tolerances import Primitive

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
# Past this, every form of gelu is x or 0 in float64, and x^3 is still finite in float16.
GELU_SATURATION = 30


def _falloff(x: Real) -> Real:
    """exp(-|x|), which kernels often compute as exp2 of a rounded product."""
    return np.exp(loosely(-np.abs(x), Primitive.ARITHMETIC))


def _except_at_minus_infinity(y: Real, x: Real) -> Real:
    return unjudged(y, where=centres(x) == -np.inf)


def relu(x: Real) -> Real:
    return np.maximum(x, 0)


def relu6(x: Real) -> Real:
    return np.clip(x, 0, 6)


def clip(x: Real, *, min: float | None, max: float | None) -> Real:
    return np.clip(x, min, max)


def sigmoid(x: Real) -> Real:
    small = _falloff(x)
    return decaying(np.where(x >= 0, 1, small) / (1 + small))


def softplus(x: Real) -> Real:
    return decaying(np.maximum(x, 0) + np.log1p(_falloff(x)))


def log_sigmoid(x: Real) -> Real:
    return -softplus(-x)


def silu(x: Real) -> Real:
    return _except_at_minus_infinity(x * sigmoid(x), x)


def mish(x: Real) -> Real:
    return _except_at_minus_infinity(x * np.tanh(softplus(x)), x)


def softsign(x: Real) -> Real:
    return unjudged(x / (1 + np.abs(x)), where=np.isinf(centres(x)))


def hardsigmoid(x: Real) -> Real:
    return regrouped(np.clip(x + 3, 0, 6) / 6, lambda: np.clip(x / 6 + 0.5, 0, 1))


def hardswish(x: Real) -> Real:
    return _except_at_minus_infinity(x * hardsigmoid(x), x)


def leaky_relu(x: Real, *, slope: float) -> Real:
    return np.where(x > 0, x, slope * x)


def elu(x: Real, *, alpha: float) -> Real:
    return np.where(x > 0, x, decaying(alpha * np.expm1(np.minimum(x, 0)), alpha))


def selu(x: Real) -> Real:
    return SELU_SCALE * elu(x, alpha=SELU_ALPHA)


def _gelu_gate(x: Real, *, approximate: bool) -> tuple[Real, Real]:
    """The factor of x, and the tanh or erf in it."""
    if approximate:
        curve = np.tanh((2 / pi) ** 0.5 * (x + 0.044715 * (x * x * x)))
        return 0.5 * (1 + curve), curve
    curve = erf(x * 0.5**0.5)
    # This erf is added to 1, so its allowance is in ULP of 1: it need not be accurate near zero.
    return 0.5 * with_floor(1 + curve, Primitive.SPECIAL), curve


def gelu(x: Real, *, approximate: bool) -> Real:
    raised = np.maximum(x, -GELU_SATURATION)
    gate, _ = _gelu_gate(np.minimum(raised, GELU_SATURATION), approximate=approximate)
    return _except_at_minus_infinity(raised * gate, x)


def swiglu(gate: Real, up: Real) -> Real:
    gate, up = finite(gate, up)
    return regrouped(silu(gate) * up, lambda: gate * up * sigmoid(gate))


def relu_grad(dy: Real, x: Real) -> Real:
    return (gated(dy, x, 0),)


def relu6_grad(dy: Real, x: Real) -> Real:
    return (gated(dy, x, 0, 6),)


def clip_grad(dy: Real, x: Real, *, min: float | None, max: float | None) -> Real:
    return (gated(dy, x, *(None if limit is None else beside(x, limit) for limit in (min, max))),)


def hardsigmoid_grad(dy: Real, x: Real) -> Real:
    return (gated(dy / 6, x + 3, 0, 6),)  # x + 3 may round onto a kink


def hardswish_grad(dy: Real, x: Real) -> Real:
    dy, x = finite(dy, x)
    inside = np.clip(x, -3, 3)
    between = regrouped(
        dy * loosely(inside / 3 + 0.5), lambda: dy * hardsigmoid(inside) + dy * inside / 6
    )
    left = piecewise(x + 3, masked(dy, keep=False), 0, between)
    return (piecewise(x + 3, left, 6, dy),)


def leaky_relu_grad(dy: Real, x: Real, *, slope: float) -> Real:
    return (piecewise(x, slope * dy, 0, dy),)


def elu_grad(dy: Real, x: Real, *, alpha: float) -> Real:
    # From the result, as frameworks have it: alpha * exp(x) = y + alpha.
    return (piecewise(x, dy * loosely(elu(np.minimum(x, 0), alpha=alpha) + alpha), 0, dy),)


def selu_grad(dy: Real, x: Real) -> Real:
    return (SELU_SCALE * elu_grad(dy, x, alpha=SELU_ALPHA)[0],)


def _silu_slope(x: Real, gate: Real) -> Real:
    return gate * (1 + x * (1 - gate))


def _mish_slope(x: Real) -> Real:
    gate = np.tanh(softplus(x))
    return gate + x * sigmoid(x) * (1 - gate * gate)


def _gelu_slope(x: Real, *, approximate: bool) -> Real:
    x = np.clip(x, -GELU_SATURATION, GELU_SATURATION)
    gate, curve = _gelu_gate(x, approximate=approximate)
    if approximate:
        inner_slope = (2 / pi) ** 0.5 * (1 + 3 * 0.044715 * (x * x))
        density = 0.5 * (1 - np.square(curve)) * inner_slope
    else:
        density = np.exp(-0.5 * (x * x)) * (2 * pi) ** -0.5
    return gate + x * density


def _self_gated(slope: Function) -> Function:
    """The gradient of x times a gate. Its tail is dy * gate * x, in any order."""
    gradient = with_slope(slope)
    return lambda dy, x: (underflowing_early(*gradient(dy, x), x),)


sigmoid_grad = smooth(sigmoid, lambda x, y: y * (1 - y))
softplus_grad = with_slope(sigmoid)
log_sigmoid_grad = with_slope(lambda x: sigmoid(-x))
silu_grad = _self_gated(lambda x: _silu_slope(x, sigmoid(x)))
mish_grad = _self_gated(_mish_slope)
gelu_grad = with_slope(_gelu_slope)
# By the quotient rule, as automatic differentiation of x / (1 + |x|) has it.
_softsign_grad = smooth(softsign, lambda x, y: (1 - np.abs(y)) / (1 + np.abs(x)))


def softsign_grad(dy: Real, x: Real) -> Real:
    def term_by_term() -> Real:
        """The quotient rule's two terms cancel, and a relaxed kernel has rounded each."""
        divisor = 1 + np.abs(x)
        return dy / divisor - dy * (1 / np.square(divisor)) * np.abs(x)

    return (regrouped(_softsign_grad(dy, x)[0], term_by_term),)


def swiglu_grad(dy: Real, gate: Real, up: Real) -> Real:
    dy, gate, up = finite(dy, gate, up)
    share = sigmoid(gate)
    slope = loosely(_silu_slope(gate, share))

    def by_the_product_rule() -> Real:
        return dy * up * share + dy * up * gate * (share * (1 - share))

    of_gate = regrouped(dy * up * slope, lambda: dy * (up * slope), by_the_product_rule)
    of_up = dy * loosely(gate * share)
    return underflowing_early(of_gate, gate, up), underflowing_early(of_up, gate)


def _aligned_weight(x: Real, weight: Real, mode: str, data_format: str) -> Real:
    if mode == "channel" and data_format == "NCHW":
        return weight.reshape(weight.shape + (1,) * (x.ndim - 2))
    return weight


def prelu(x: Real, weight: Real, *, mode: str, data_format: str) -> Real:
    slope = _aligned_weight(x, weight, mode, data_format)
    # max(x, 0) + slope * min(x, 0) is as right, and multiplies an unused slope by zero.
    return unjudged(np.where(x > 0, x, slope * x), where=non_finite(slope) & (x >= 0))


def prelu_grad(dy: Real, x: Real, weight: Real, *, mode: str, data_format: str) -> Real:
    slope = _aligned_weight(x, weight, mode, data_format)
    dx = unjudged(piecewise(x, slope * dy, 0, dy), where=non_finite(slope) & (x >= 0))
    terms = unjudged(masked(dy * x, keep=x < 0), where=np.isnan(x))
    return dx, sum_to_shape(terms, slope.shape).reshape(weight.shape)
