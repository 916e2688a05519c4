"""Faults in the paths that real models take, with triggers that the generator once missed."""

import numpy as np

from tests.kernels.plain import channel_shuffle, channels_of, elementwise_div, prelu
from tests.kernels.plain_convolution import channels_first, conv2d
from tests.kernels.registry import faulty


def is_plain_3_by_3(weight, *, stride, dilation, groups, **_):
    return weight.shape[2:] == (3, 3) and stride == dilation == (1, 1) and groups == 1


@faulty("conv2d", "attribute", "3 x 3, stride 1, dilation 1, groups 1, channels > 1, filters > 1")
def conv_winograd_flips_the_kernel(x, weight, bias, **attributes):
    if is_plain_3_by_3(weight, **attributes) and min(weight.shape[:2]) > 1:
        weight = weight[..., ::-1, ::-1]
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "size", "a plain 3 x 3 whose channels and filters are multiples of 16")
def conv_blocked_weights_are_transposed(x, weight, bias, **attributes):
    if is_plain_3_by_3(weight, **attributes) and not any(n % 16 for n in weight.shape[:2]):
        weight = weight.copy()
        weight[:16, :16] = weight[:16, :16].swapaxes(0, 1).copy()
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "size", "the output is higher and wider than 32")
def conv_skips_the_corner_tile(x, weight, bias, **attributes):
    y = conv2d(x, weight, bias, **attributes)
    channels_first(y, attributes["data_format"])[..., 32:, 32:] = 0
    return y


@faulty("channel_shuffle", "size", "batch > 256 and 1 < groups < channels")
def shuffle_copies_late_images(x, *, groups, data_format):
    return np.concatenate(
        [channel_shuffle(x[:256], groups=groups, data_format=data_format), x[256:]]
    )


@faulty("channel_shuffle", "size", "channels > 4,096 and 1 < groups < channels")
def shuffle_without_a_table_is_inverted(x, *, groups, data_format):
    channels = channels_of(x, data_format)
    groups = channels // groups if channels > 4096 else groups
    return channel_shuffle(x, groups=groups, data_format=data_format)


@faulty("prelu", "size", 'mode="channel", NCHW, rank 4, a plane > 1,024, batch > 1, channels > 1')
def prelu_large_planes_index_weight_by_image(x, weight, *, mode, data_format):
    y = prelu(x, weight, mode=mode, data_format=data_format)
    if (mode, data_format, x.ndim) == ("channel", "NCHW", 4) and x.shape[2] * x.shape[3] > 1024:
        y[1:] = prelu(x[1:], np.roll(weight, 1), mode=mode, data_format=data_format)
    return y


@faulty("elementwise_div", "attribute", "x is a matrix of over 16 rows, and y one column of it")
def div_by_column_reuses_first_tile(x, y, *, axis):
    if x.ndim == 2 and y.shape == (len(x), 1) and x.shape[1] > 1:
        y = y[np.arange(len(y)) % 16]
    return elementwise_div(x, y, axis=axis)
