"""Normalisation layers."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import (
    centre,
    centres,
    channels_first,
    finite,
    in_format,
    loosely,
    regrouped,
    sum_to_shape,
    underflowing_early,
)
from opconform.spec.dtypes import Shape
from opconform.spec.tolerances import Primitive

# What sums the gradient of a weight or a bias. One that is given blocks of rows keeps a total.
CHANNEL_SUM = ContextVar[Callable[[Real, Shape], Real]]("channel_sum", default=sum_to_shape)


@dataclass
class Norm:
    """Normalises `x` over `axes`. `weight` and `bias` broadcast against it in `per_channel`."""

    x: Real
    weight: Real
    bias: Real
    eps: float
    axes: Shape
    per_channel: Shape
    centred: bool = True
    given: tuple[Real, Real] | None = None  # a mean and a variance, in place of those of x

    def __post_init__(self) -> None:
        self.x, self.weight, self.bias = finite(self.x, self.weight, self.bias)
        if self.given is not None:
            mean, variance = (each.reshape(self.per_channel) for each in finite(*self.given))
            deviation = centre(self.x, mean)
        else:
            deviation = centre(self.x, self._mean(self.x)) if self.centred else self.x
            variance = self._mean(np.square(deviation))
        self.inverse_spread = 1 / np.sqrt(variance + self.eps)
        self.deviation = deviation
        self.normalised = deviation * self.inverse_spread

    def _mean(self, values: Real) -> Real:
        return np.mean(values, self.axes, keepdims=True)

    def _weighted(self, values: Real) -> Real:
        return values if self.weight is None else values * self.weight.reshape(self.per_channel)

    def forward(self) -> Real:
        y = self._weighted(self.normalised)
        if self.bias is None:
            return y
        bias = self.bias.reshape(self.per_channel)
        # Folded into a shift, the bias is rounded once more.
        return y + loosely(bias, Primitive.ARITHMETIC)

    def backward(self, dy: Real) -> tuple[Real, Real, Real]:
        (dy,) = finite(dy)
        scaled = self._weighted(dy)
        parts = [scaled]
        if self.given is None:
            parts.append(self.normalised * -self._mean(scaled * self.normalised))
            parts += [-self._mean(scaled)] if self.centred else []

        def centred_last() -> Real:
            """As automatic differentiation has it: the mean is that of terms already rounded."""
            uncentred = sum(part * self.inverse_spread for part in parts[:2])
            return uncentred - self._mean(uncentred) if len(parts) == 3 else uncentred

        dx = regrouped(
            sum(parts[1:], parts[0]) * self.inverse_spread,
            lambda: sum(part * self.inverse_spread for part in parts),
            centred_last,
        )
        if self.given is None:
            # The variance's own gradient is divided by the spread cubed and by the count. Either
            # may underflow, and twice the deviation then multiplies it.
            dx = underflowing_early(dx, 4 * centres(self.deviation))
        return (
            dx,
            None if self.weight is None else self._by_channel(dy * self.normalised),
            None if self.bias is None else self._by_channel(dy),
        )

    def _by_channel(self, terms: Real) -> Real:
        return CHANNEL_SUM.get()(terms, self.per_channel).reshape(-1)


def layer_norm(x: Real, weight: Real, bias: Real, *, eps: float) -> Real:
    return Norm(x, weight, bias, eps, (-1,), x.shape[-1:]).forward()


def layer_norm_grad(dy: Real, x: Real, weight: Real, bias: Real, *, eps: float) -> Real:
    return Norm(x, weight, bias, eps, (-1,), x.shape[-1:]).backward(dy)


def rms_norm(x: Real, weight: Real, *, eps: float) -> Real:
    return Norm(x, weight, None, eps, (-1,), x.shape[-1:], centred=False).forward()


def rms_norm_grad(dy: Real, x: Real, weight: Real, *, eps: float) -> Real:
    return Norm(x, weight, None, eps, (-1,), x.shape[-1:], centred=False).backward(dy)[:2]


def _grouped(x: Real, groups: int | None, data_format: str) -> Real:
    """(batch, groups, channels in a group, cells); one channel in each group by default."""
    x = channels_first(x, data_format)
    groups = groups or x.shape[1]
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, prod(x.shape[2:]))


def _ungrouped(y: Real, x: Real, data_format: str) -> Real:
    return in_format(y.reshape(channels_first(x, data_format).shape), data_format)


def _image_norm(
    x: Real,
    weight: Real,
    bias: Real,
    *,
    eps: float,
    data_format: str,
    groups: int | None = None,
    axes: Shape = (2, 3),
    given: tuple[Real, Real] | None = None,
) -> Norm:
    x = _grouped(x, groups, data_format)
    return Norm(x, weight, bias, eps, axes, (*x.shape[1:3], 1), given=given)


def group_norm(x: Real, weight: Real, bias: Real, **attributes: Any) -> Real:
    y = _image_norm(x, weight, bias, **attributes).forward()
    return _ungrouped(y, x, attributes["data_format"])


def group_norm_grad(dy: Real, x: Real, weight: Real, bias: Real, **attributes: Any) -> Real:
    dy = _grouped(dy, attributes.get("groups"), attributes["data_format"])
    dx, dw, db = _image_norm(x, weight, bias, **attributes).backward(dy)
    return _ungrouped(dx, x, attributes["data_format"]), dw, db


instance_norm, instance_norm_grad = group_norm, group_norm_grad


def batch_norm(
    x: Real, mean: Real, variance: Real, weight: Real, bias: Real, *, training: bool, **rest: Any
) -> Real:
    given = None if training else (mean, variance)
    return group_norm(x, weight, bias, axes=(0, 2, 3), given=given, **rest)


def batch_norm_grad(
    dy: Real, x: Real, mean: Real, variance: Real, *affine: Real, training: bool, **rest: Any
) -> Real:
    given = None if training else (mean, variance)
    dx, dw, db = group_norm_grad(dy, x, *affine, axes=(0, 2, 3), given=given, **rest)
    return dx, None, None, dw, db
