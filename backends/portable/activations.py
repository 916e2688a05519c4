"""Activation functions."""

from math import pi

from opconform.backends.portable.elementwise import elementwise, special
from opconform.backends.portable.registry import Namespace, Tensor, computes, sum_to

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_CUBIC = 0.044715


def sigmoid(xp: Namespace, x: Tensor) -> Tensor:
    return 1 / (1 + xp.exp(-x))


def silu(xp: Namespace, x: Tensor) -> Tensor:
    return x / (1 + xp.exp(-x))


def _silu_slope(xp: Namespace, x: Tensor) -> Tensor:
    return sigmoid(xp, x) * (1 + x * sigmoid(xp, -x))


def _softplus(xp: Namespace, x: Tensor) -> Tensor:
    return xp.where(x > 40, x, xp.log1p(xp.exp(x)))


def _mish_slope(xp: Namespace, x: Tensor) -> Tensor:
    soft = _softplus(xp, x)
    return xp.tanh(soft) + x * sigmoid(xp, x) / xp.square(xp.cosh(soft))


def _hardsigmoid(xp: Namespace, x: Tensor) -> Tensor:
    return xp.clip(x / 6 + 0.5, 0, 1)


def _elu(xp: Namespace, x: Tensor, *, alpha: float) -> Tensor:
    return xp.where(x > 0, x, alpha * xp.expm1(x))


def _elu_slope(xp: Namespace, x: Tensor, *, alpha: float) -> Tensor:
    return xp.where(x > 0, 1, alpha * xp.exp(x))


def _normal_cdf(xp: Namespace, x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        return sigmoid(xp, 2 * (2 / pi) ** 0.5 * x * (1 + _CUBIC * x * x))
    return special(xp).erfc(x * -(0.5**0.5)) / 2


def gelu(xp: Namespace, x: Tensor, *, approximate: bool) -> Tensor:
    return x * _normal_cdf(xp, x, approximate)


def _gelu_slope(xp: Namespace, x: Tensor, *, approximate: bool) -> Tensor:
    cdf = _normal_cdf(xp, x, approximate)
    if approximate:
        return cdf + x * cdf * (1 - cdf) * 2 * (2 / pi) ** 0.5 * (1 + 3 * _CUBIC * x * x)
    return cdf + x * xp.exp(-x * x / 2) / (2 * pi) ** 0.5


def _unclipped(xp: Namespace, x: Tensor, *, min: float | None, max: float | None) -> Tensor:
    return xp.clip(x, min, max) == x


elementwise("relu", lambda xp, x: xp.maximum(x, 0), lambda xp, x: x > 0)
elementwise("relu6", lambda xp, x: xp.clip(x, 0, 6), lambda xp, x: (x > 0) & (x < 6))
elementwise("clip", lambda xp, x, *, min, max: xp.clip(x, min, max), _unclipped)
elementwise("sigmoid", sigmoid, lambda xp, x: sigmoid(xp, x) * sigmoid(xp, -x))
elementwise("log_sigmoid", lambda xp, x: -_softplus(xp, -x), lambda xp, x: sigmoid(xp, -x))
elementwise("silu", silu, _silu_slope)
elementwise("mish", lambda xp, x: x * xp.tanh(_softplus(xp, x)), _mish_slope)
elementwise("softplus", _softplus, sigmoid)
elementwise("softsign", lambda xp, x: x / (abs(x) + 1), lambda xp, x: 1 / xp.square(abs(x) + 1))
elementwise("hardsigmoid", _hardsigmoid, lambda xp, x: (abs(x) < 3) / 6)
elementwise(
    "hardswish",
    lambda xp, x: x * _hardsigmoid(xp, x),
    lambda xp, x: xp.where(abs(x) < 3, (2 * x + 3) / 6, x > 0),
)
elementwise("elu", _elu, _elu_slope)
elementwise(
    "selu",
    lambda xp, x: _SELU_SCALE * _elu(xp, x, alpha=_SELU_ALPHA),
    lambda xp, x: _SELU_SCALE * _elu_slope(xp, x, alpha=_SELU_ALPHA),
)
elementwise("gelu", gelu, _gelu_slope)
elementwise(
    "leaky_relu",
    lambda xp, x, *, slope: xp.where(x > 0, x, x * slope),
    lambda xp, x, *, slope: xp.where(x > 0, 1, slope),
)
elementwise(
    "swiglu",
    lambda xp, gate, up: silu(xp, gate) * up,
    lambda xp, gate, up: _silu_slope(xp, gate) * up,
    lambda xp, gate, up: silu(xp, gate),
)


def _slopes(x: Tensor, weight: Tensor, mode: str, data_format: str) -> Tensor:
    if mode != "channel":
        return weight
    shape = [1] * x.ndim
    shape[1 if data_format == "NCHW" else -1] = weight.size
    return weight.reshape(shape)


@computes
def prelu(xp: Namespace, x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    return xp.where(x > 0, x, x * _slopes(x, weight, mode, data_format))


@computes
def prelu_grad(
    xp: Namespace, dy: Tensor, x: Tensor, weight: Tensor, *, mode: str, data_format: str
) -> Tensor:
    slopes = _slopes(x, weight, mode, data_format)
    dw = sum_to(dy * xp.minimum(x, 0), slopes.shape)
    return xp.where(x > 0, dy, dy * slopes), dw.reshape(weight.shape)
