"""Right kernels that compute in unusual ways."""

import numpy as np

import opconform
from tests.kernels.plain import (
    channel_shuffle,
    channels_of,
    divisor,
    elementwise_div,
    elementwise_div_grad,
    flushed,
    prelu,
    prelu_grad,
    rows_of,
    slopes,
    stored,
    summed_to,
    tf32,
    wide,
)
from tests.kernels.plain_convolution import Unfolded, conv2d, conv2d_grad, partial_products
from tests.kernels.registry import HALVES, sound


def one_by_one(terms, axis):
    rows = rows_of(terms, axis if isinstance(axis, tuple) else (axis,))
    return np.cumsum(rows, axis=0)[-1] if len(rows) else rows.sum(axis=0)


@sound("prelu")
def prelu_as_two_halves(x, weight, *, mode, data_format):
    h = wide(x)
    negative = slopes(x, weight, mode, data_format) * np.minimum(h, 0)
    return stored(np.maximum(h, 0) + negative, x.dtype)


@sound("prelu", finite_only=True)
def prelu_without_nan(x, weight, *, mode, data_format):
    h = wide(x)
    return stored(np.fmax(h, 0) + slopes(x, weight, mode, data_format) * np.fmin(h, 0), x.dtype)


@sound("prelu", flush_subnormals=True, dtypes=["float64", "float32", "bfloat16"])
def prelu_declares_flushing(x, weight, **attributes):
    y = prelu(flushed(wide(x), x.dtype), flushed(wide(weight), x.dtype), **attributes)
    return stored(flushed(y, x.dtype), x.dtype)


@sound("prelu", out=True, layouts=["contiguous"], only={"mode": "channel", "channels": [8, 64]})
def prelu_for_two_widths(x, weight, *, mode, data_format, out):
    assert x.flags.c_contiguous
    assert weight.size in (8, 64)
    out[...] = prelu(x, weight, mode="channel", data_format=data_format)


@sound("prelu")
def prelu_refuses_rank_five(x, weight, **attributes):
    if x.ndim == 5:
        raise opconform.Unsupported("rank 5")
    return np.asfortranarray(prelu(x, weight, **attributes))


@sound("prelu_grad")
def prelu_grad_sums_one_by_one(dy, x, weight, **attributes):
    return prelu_grad(dy, x, weight, add=one_by_one, **attributes)


@sound("prelu_grad")
def prelu_grad_passes_dy_at_zero(dy, x, weight, **attributes):
    dx, dweight = prelu_grad(dy, x, weight, **attributes)
    return [np.where(wide(x) == 0, dy, dx), dweight]


@sound("channel_shuffle")
def shuffle_returns_views(x, *, groups, data_format):
    if groups in (1, channels_of(x, data_format)):
        return x
    return channel_shuffle(x[::-1], groups=groups, data_format=data_format)[::-1]


@sound("channel_shuffle_grad")
def shuffle_grad_swaps_the_factors(dy, x, *, groups, data_format):
    groups = channels_of(x, data_format) // groups
    return (channel_shuffle(dy, groups=groups, data_format=data_format),)


@sound("elementwise_div", dtypes=["float32", *HALVES])
def div_by_reciprocal_in_doubles(x, y, *, axis):
    return stored(wide(x) * (1 / divisor(x, y, axis).astype(np.float64)), x.dtype)


@sound("elementwise_div")
def div_by_reciprocal_where_safe(x, y, *, axis):
    a, b = wide(x), divisor(x, y, axis)
    safe = (np.abs(b) > 1e-30) & (np.abs(b) < 1e30) & (np.abs(a / b) < 1e30)
    return stored(np.where(safe, a * (1 / b), a / b), x.dtype)


@sound("elementwise_div", out=True)
def div_clears_out_first(x, y, *, axis, out):
    out[...] = 0
    out[...] = elementwise_div(x, y, axis=axis)


@sound("elementwise_div_grad")
def div_grad_divides_after_summing(dy, x, y, *, axis):
    dx, _ = elementwise_div_grad(dy, x, y, axis=axis, add=one_by_one)
    b = divisor(x, y, axis)
    return dx, stored(-summed_to(wide(dy) * wide(x), b.shape) / (b * b), x.dtype).reshape(y.shape)


@sound("elementwise_div_grad", precision="relaxed", dtypes=["bfloat16"])
def div_grad_reuses_stored_quotient(dy, x, y, *, axis):
    dx, _ = elementwise_div_grad(dy, x, y, axis=axis)
    b, quotient = divisor(x, y, axis), wide(elementwise_div(x, y, axis=axis))
    return dx, stored(summed_to(-wide(dy) * quotient / b, b.shape), x.dtype).reshape(y.shape)


@sound("conv2d")
def conv_splits_k(x, weight, bias, **attributes):
    def product(a, b):
        return sum(reversed(list(partial_products(a, b, a.shape[-1] // 7 + 1))))

    return conv2d(x, weight, bias, product=product, **attributes)


@sound("conv2d")
def conv_adds_taps_onto_the_bias(x, weight, bias, **attributes):
    unfolded = Unfolded(x, weight, **attributes)
    total = 0 if bias is None else wide(bias).reshape(attributes["groups"], 1, -1)
    taps = weight[0, 0].size
    for tap in range(taps):
        total = total + unfolded.columns[..., tap::taps] @ unfolded.filters[:, tap::taps]
    return stored(unfolded.image(total, None), x.dtype)


@sound("conv2d", dtypes=["float32", *HALVES])
def conv_in_doubles(x, weight, bias, **attributes):
    doubles = (None if t is None else wide(t).astype(np.float64) for t in (x, weight, bias))
    return stored(conv2d(*doubles, **attributes), x.dtype)


@sound("conv2d", tf32=True, dtypes=["float32"])
def conv_declares_tf32(x, weight, bias, **attributes):
    return conv2d(tf32(x), tf32(weight), bias, **attributes)


@sound("conv2d", precision="relaxed", dtypes=HALVES)
def conv_declares_rounding_before_bias(x, weight, bias, **attributes):
    return conv2d(x, weight, bias, product=lambda a, b: wide(stored(a @ b, x.dtype)), **attributes)


@sound("conv2d_grad")
def conv_grad_splits_positions(dy, x, weight, bias, **attributes):
    def product(a, b):
        return sum(partial_products(a, b, max(a.shape[-1] // 50, 3)))

    return conv2d_grad(dy, x, weight, bias, product=product, add=one_by_one, **attributes)
