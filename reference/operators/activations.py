"""Activation functions."""

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import either, masked, non_finite, sum_to_shape, unjudged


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
    dx = either(np.where(x > 0, dy, slope * dy), dy, where=x == 0)
    dx = unjudged(dx, where=np.isnan(x) | (non_finite(slope) & (x >= 0)))
    terms = unjudged(masked(dy * x, keep=x < 0), where=np.isnan(x))
    return dx, sum_to_shape(terms, slope.shape).reshape(weight.shape)
