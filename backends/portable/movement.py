"""Operators that move data and compute nothing."""

from opconform.backends.portable.registry import Namespace, Tensor, moves


def _transposed_channels(x: Tensor, rows: int, columns: int, data_format: str) -> Tensor:
    axis = 1 if data_format == "NCHW" else 3
    split = x.reshape(*x.shape[:axis], rows, columns, *x.shape[axis + 1 :])
    return split.swapaxes(axis, axis + 1).reshape(x.shape)


@moves
def channel_shuffle(xp: Namespace, x: Tensor, *, groups: int, data_format: str) -> Tensor:
    size = x.shape[data_format.index("C")] // groups
    return _transposed_channels(x, groups, size, data_format)


@moves
def channel_shuffle_grad(
    xp: Namespace, dy: Tensor, x: Tensor, *, groups: int, data_format: str
) -> Tensor:
    size = x.shape[data_format.index("C")] // groups
    return (_transposed_channels(dy, size, groups, data_format),)
