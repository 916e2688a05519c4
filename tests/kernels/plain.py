"""Right kernels and their parts, from which each of the others departs in one way."""

import numpy as np

from tests.kernels.registry import sound


def wide(x):
    """A contiguous copy in the compute type."""
    return np.array(x, compute_type(x.dtype), order="C")


def compute_type(dtype):
    return np.float64 if dtype == np.float64 else np.float32


def stored(values, dtype):
    return np.asarray(values).astype(dtype)


def with_fraction_bits(values, bits, *, nearest):
    """float32 values with fewer bits, ties away from zero or truncated."""
    values = np.array(values, np.float32)
    dropped = 23 - bits
    half = np.uint32(1 << dropped - 1 if nearest else 0)
    cut = np.asarray((values.view(np.uint32) + half) >> dropped << dropped).view(np.float32)
    return np.where(np.isfinite(values), cut, values)


def tf32(values):
    return with_fraction_bits(values, 10, nearest=True)


def flushed(values, dtype):
    smallest = 2.0**-14 if dtype == np.float16 else np.finfo(compute_type(dtype)).tiny
    return np.where(np.abs(values) < smallest, np.copysign(0, values), values).astype(values.dtype)


def summed_to(values, shape, add=np.sum):
    """Undoes the broadcasting of a tensor of `shape`."""
    padded = (1,) * (values.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.reshape(add(values, axis=axes), shape)


def rows_of(values, axis):
    """A matrix with one column for each sum over `axis`."""
    kept = [a for a in range(values.ndim) if a not in axis]
    count = int(np.prod([values.shape[a] for a in axis]))
    return values.transpose(*axis, *kept).reshape(
        count, int(np.prod([values.shape[a] for a in kept]))
    )


def channels_of(x, data_format):
    return x.shape[1 if data_format == "NCHW" else -1]


def slopes(x, weight, mode, data_format):
    """The weight of prelu in the compute type, shaped to broadcast with x."""
    if mode == "channel" and data_format == "NCHW":
        return wide(weight).reshape(-1, *[1] * (x.ndim - 2))
    return wide(weight)


@sound("prelu")
def prelu(x, weight, *, mode, data_format):
    h = wide(x)
    return stored(np.where(h > 0, h, slopes(x, weight, mode, data_format) * h), x.dtype)


@sound("prelu_grad")
def prelu_grad(dy, x, weight, *, mode, data_format, add=np.sum):
    g, h, w = wide(dy), wide(x), slopes(x, weight, mode, data_format)
    dweight = summed_to(np.where(h > 0, 0, g * h), w.shape, add).reshape(weight.shape)
    return stored(np.where(h > 0, g, g * w), x.dtype), stored(dweight, x.dtype)


def shuffle_order(channels, groups):
    return np.arange(channels).reshape(groups, -1).T.ravel()


def take_channels(x, order, data_format):
    return np.take(x, order, axis=1 if data_format == "NCHW" else -1)


@sound("channel_shuffle")
def channel_shuffle(x, *, groups, data_format):
    return take_channels(x, shuffle_order(channels_of(x, data_format), groups), data_format)


def divisor(x, y, axis):
    """y in the compute type, shaped to broadcast with x."""
    return wide(y) if axis == -1 else wide(y).reshape(y.shape + (1,) * (x.ndim - axis - y.ndim))


@sound("elementwise_div")
def elementwise_div(x, y, *, axis):
    return stored(wide(x) / divisor(x, y, axis), x.dtype)


@sound("elementwise_div_grad")
def elementwise_div_grad(dy, x, y, *, axis, add=np.sum):
    g, b = wide(dy), divisor(x, y, axis)
    dx = summed_to(g / b, x.shape, add)
    ddivisor = summed_to(-g * (wide(x) / b) / b, b.shape, add).reshape(y.shape)
    return stored(dx, x.dtype), stored(ddivisor, x.dtype)


@sound("fill_constant")
def fill_constant(*, shape, value, dtype):
    return np.full(shape, stored(stored(float(value), compute_type(dtype)), dtype), dtype)


def normals(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape)


def scaled(z, mean, std, dtype):
    return stored(mean + std * z, dtype)
