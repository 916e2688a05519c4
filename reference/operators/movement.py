"""Operators that move data and compute nothing."""

import numpy as np

from opconform.reference.bounded import Real


def _channel_axis(data_format: str) -> int:
    return 1 if data_format == "NCHW" else -1


def channel_shuffle(x: Real, *, groups: int, data_format: str) -> Real:
    axis = _channel_axis(data_format)
    order = np.arange(x.shape[axis]).reshape(groups, -1).T.ravel()
    return np.take(x, order, axis)


def channel_shuffle_grad(dy: Real, x: Real, *, groups: int, data_format: str) -> Real:
    group_size = x.shape[_channel_axis(data_format)] // groups
    return (channel_shuffle(dy, groups=group_size, data_format=data_format),)
