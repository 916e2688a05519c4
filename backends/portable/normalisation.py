"""Normalisation layers, with the statistics folded into a scale and a shift."""

from math import prod
from typing import Any

from opconform.backends.portable.registry import Namespace, Tensor, computes, sum_to
from opconform.spec.dtypes import Shape


class Statistics:
    """Of `x` over `axes`. Weights and biases take the shape `channels`."""

    def __init__(
        self, xp: Namespace, x: Tensor, axes: Shape, channels: Shape, eps: float, given: Any = None
    ) -> None:
        """`given` holds a mean, a variance or both, to use in place of those of `x`."""
        self.x, self.axes, self.channels, self.given = x, axes, channels, given or {}
        self.mean = self.given["mean"] if "mean" in self.given else self._average(x)
        variance = self.given.get("variance")
        variance = self._average(xp.square(x - self.mean)) if variance is None else variance
        self.inverse = 1 / xp.sqrt(variance + eps)

    def _average(self, values: Tensor) -> Tensor:
        """An axis at a time, which is several times faster where the last is short."""
        total = values
        for axis in self.axes:
            total = total.sum(axis, keepdims=True)
        return total / prod([values.shape[axis] for axis in self.axes])

    def _scale(self, weight: Tensor) -> Tensor:
        return self.inverse if weight is None else self.inverse * weight.reshape(self.channels)

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        scale = self._scale(weight)
        shift = (0 if bias is None else bias.reshape(self.channels)) - self.mean * scale
        return self.x * scale + shift

    def backward(self, dy: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dy = dy.reshape(self.x.shape)
        unit, direct = (self.x - self.mean) * self.inverse, dy * self._scale(weight)
        dx = direct if "mean" in self.given else direct - self._average(direct)
        dx = dx if "variance" in self.given else dx - unit * self._average(direct * unit)
        dw = None if weight is None else sum_to(dy * unit, self.channels).reshape(-1)
        return dx, dw, None if bias is None else sum_to(dy, self.channels).reshape(-1)


def _of_rows(xp: Namespace, x: Tensor, eps: float, **given: Any) -> Statistics:
    return Statistics(xp, x, (-1,), x.shape[-1:], eps, given)


@computes
def layer_norm(xp: Namespace, x: Tensor, weight: Tensor, bias: Tensor, *, eps: float) -> Tensor:
    return _of_rows(xp, x, eps).forward(weight, bias)


@computes
def layer_norm_grad(xp: Namespace, dy: Tensor, x: Tensor, *affine: Tensor, eps: float) -> Tensor:
    return _of_rows(xp, x, eps).backward(dy, *affine)


@computes
def rms_norm(xp: Namespace, x: Tensor, weight: Tensor, *, eps: float) -> Tensor:
    statistics = _of_rows(xp, x, eps, mean=0)
    return x * statistics.inverse if weight is None else x * statistics.inverse * weight


@computes
def rms_norm_grad(xp: Namespace, dy: Tensor, x: Tensor, weight: Tensor, *, eps: float) -> Tensor:
    return _of_rows(xp, x, eps, mean=0).backward(dy, weight, None)[:2]


def _of_images(
    xp: Namespace,
    x: Tensor,
    *,
    eps: float,
    data_format: str,
    groups: int | None = None,
    batch: Shape = (),
    **given: Tensor,
) -> Statistics:
    """Splits the channel axis in place, so that nothing is transposed."""
    count = x.shape[1 if data_format == "NCHW" else -1]
    split = (groups or count, count // (groups or count))
    if data_format == "NCHW":
        x, axes, channels = x.reshape(len(x), *split, -1), (2, 3), (*split, 1)
    else:
        x, axes, channels = x.reshape(len(x), -1, *split), (1, 3), (1, *split)
    given = {name: each.reshape(channels) for name, each in given.items() if each is not None}
    return Statistics(xp, x, (*batch, *axes), channels, eps, given)


@computes
def group_norm(xp: Namespace, x: Tensor, weight: Tensor, bias: Tensor, **attributes: Any) -> Tensor:
    return _of_images(xp, x, **attributes).forward(weight, bias).reshape(x.shape)


@computes
def group_norm_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *affine: Tensor, **attributes: Any
) -> Tensor:
    dx, dw, db = _of_images(xp, x, **attributes).backward(dy, *affine)
    return dx.reshape(x.shape), dw, db


@computes
def instance_norm(xp: Namespace, *tensors: Tensor, **attributes: Any) -> Tensor:
    return group_norm(xp, *tensors, **attributes)


@computes
def instance_norm_grad(xp: Namespace, *tensors: Tensor, **attributes: Any) -> Tensor:
    return group_norm_grad(xp, *tensors, **attributes)


@computes
def batch_norm(
    xp: Namespace,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    *affine: Tensor,
    training: bool,
    **rest: Any,
) -> Tensor:
    return group_norm(xp, x, *affine, batch=(0,), mean=mean, variance=variance, **rest)


@computes
def batch_norm_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *others: Tensor, training: bool, **rest: Any
) -> Tensor:
    mean, variance, *affine = others
    dx, dw, db = group_norm_grad(
        xp, dy, x, *affine, batch=(0,), mean=mean, variance=variance, **rest
    )
    return dx, None, None, dw, db
