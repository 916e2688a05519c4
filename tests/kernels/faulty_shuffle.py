"""channel_shuffle and its gradient, with one fault each."""

import numpy as np

from tests.kernels.plain import (
    channel_shuffle,
    channels_of,
    shuffle_order,
    stored,
    take_channels,
    wide,
)
from tests.kernels.registry import faulty


@faulty("channel_shuffle", "attribute", "NHWC and groups > 4")
def shuffle_general_path_is_inverted(x, *, groups, data_format):
    if data_format == "NHWC" and groups > 4:
        groups = x.shape[-1] // groups
    return channel_shuffle(x, groups=groups, data_format=data_format)


@faulty("channel_shuffle", "size", "channels > 256")
def shuffle_table_holds_bytes(x, *, groups, data_format):
    order = shuffle_order(channels_of(x, data_format), groups)
    return take_channels(x, order.astype(np.uint8), data_format)


@faulty("channel_shuffle", "tail", "NCHW, height * width > 64 and not a multiple of 8")
def shuffle_leaves_plane_tail_in_place(x, *, groups, data_format):
    y = channel_shuffle(x, groups=groups, data_format=data_format).copy()
    plane = x.shape[2] * x.shape[3]
    if data_format == "NCHW" and plane > 64:
        shape, whole = (*x.shape[:2], plane), plane // 8 * 8
        y.reshape(shape)[..., whole:] = x.reshape(shape)[..., whole:]
    return y


@faulty("channel_shuffle", "layout", "x is reversed")
def shuffle_takes_absolute_strides(x, **attributes):
    forward = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in x.strides)
    return channel_shuffle(x[forward], **attributes)


@faulty("channel_shuffle", "layout", "x is channels_last, NCHW and batch > 1")
def shuffle_channels_last_path_reads_first_image(x, *, groups, data_format):
    interleaved = x.transpose(0, 2, 3, 1).flags.c_contiguous and not x.flags.c_contiguous
    if data_format == "NCHW" and interleaved:
        x = np.broadcast_to(x[:1], x.shape)
    return channel_shuffle(x, groups=groups, data_format=data_format)


@faulty("channel_shuffle", "special_values", "x holds a negative zero")
def shuffle_adds_into_zeros(x, **attributes):
    return stored(wide(channel_shuffle(x, **attributes)) + 0, x.dtype)


@faulty("channel_shuffle", "rounding", "every value", dtypes=["float64"])
def shuffle_stages_in_floats(x, **attributes):
    return stored(channel_shuffle(stored(x, np.float32), **attributes), x.dtype)


_workspaces = {}


@faulty("channel_shuffle", "aliasing", "two calls with one shape")
def shuffle_returns_its_workspace(x, **attributes):
    if (x.shape, x.dtype) not in _workspaces:
        _workspaces.clear()
    y = _workspaces.setdefault((x.shape, x.dtype), np.empty(x.shape, x.dtype))
    y[...] = channel_shuffle(x, **attributes)
    return y


_orders = {}


@faulty("channel_shuffle", "stale_cache", "the same shape with other groups")
def shuffle_plan_ignores_groups(x, *, groups, data_format):
    if (key := (x.shape, data_format)) not in _orders:
        _orders.clear()
        _orders[key] = shuffle_order(channels_of(x, data_format), groups)
    return take_channels(x, _orders[key], data_format)


@faulty("channel_shuffle_grad", "attribute", "groups * groups != channels")
def shuffle_grad_repeats_the_shuffle(dy, x, **attributes):
    return (channel_shuffle(dy, **attributes),)


@faulty("channel_shuffle_grad", "size", "width > 4,096")
def shuffle_grad_row_buffer_is_short(dy, x, *, groups, data_format):
    groups = channels_of(x, data_format) // groups
    dx = channel_shuffle(dy, groups=groups, data_format=data_format)
    np.moveaxis(dx, 3 if data_format == "NCHW" else 2, 0)[4096:] = 0
    return (dx,)
