"""Convolutions, pooling and resampling, with one fault each."""

import numpy as np

from tests.kernels.parts import (
    bfloat16,
    faulty,
    on_planes,
    pooling_windows,
    right,
    routed,
)

TAPS = (-2, -1)


@faulty("conv3d", "attribute", '"SAME", with unequal dilations of depth and height')
def conv3d_reuses_a_dilation(x, weight, bias, *, dilation, **window):
    if window["padding"] == "SAME":
        dilation = (dilation[1], *dilation[1:])
    return right("conv3d", x, weight, bias, dilation=dilation, **window)


@faulty("conv1d", "dropped_term", "more than 32 taps")
def conv1d_holds_32_taps(x, weight, bias, **window):
    return right("conv1d", x, weight * (np.arange(weight.shape[2]) < 32), bias, **window)


@faulty("conv2d_transpose", "attribute", "outputs that no input reaches")
def transposed_adds_the_bias_only_where_it_writes(x, weight, bias, **window):
    reached = right("conv2d_transpose", np.ones_like(x), np.ones_like(weight), None, **window)
    return np.where(reached > 0, right("conv2d_transpose", x, weight, bias, **window), 0)


@faulty("fused_conv2d", "rounding", "a residual", "bfloat16")
def fused_stores_before_the_residual(x, weight, bias, residual, *, activation, **window):
    y = right("conv2d", x, weight, bias, **window)
    y = y if residual is None else bfloat16(y) + residual
    options = {"approximate": False} if activation == "gelu" else {}
    return y if activation == "identity" else right(activation, y, **options)


@faulty("fused_conv2d", "attribute", "relu6, past 6")
def fused_takes_relu6_for_relu(*tensors, activation, **window):
    return right("fused_conv2d", *tensors, activation=activation.rstrip("6"), **window)


@faulty("max_pool2d", "special_values", "a window of -inf", "float32")
@on_planes
def max_pool_starts_from_the_lowest_float(x, **window):
    return pooling_windows(x, -np.inf, **window).max(TAPS, initial=np.finfo(x.dtype).min)


@faulty("max_pool2d", "attribute", "a negative window that overhangs", "float32 int8")
@on_planes
def max_pool_overhang_reads_zero(x, **window):
    y = right("max_pool2d", x, data_format="NCHW", **window)
    whole = right("max_pool2d", x, data_format="NCHW", **{**window, "ceil_mode": False})
    y[..., whole.shape[3] :] = np.maximum(y[..., whole.shape[3] :], 0)
    return y


@faulty("max_pool2d_grad", "special_values", "ties")
@on_planes
def max_pool_grad_pays_every_tied_cell(dy, x, **window):
    cells = pooling_windows(x, -np.inf, **window)
    winners = cells == cells.max(TAPS, keepdims=True)
    return routed(x, np.where(winners, dy[..., None, None], 0), **window)


@faulty("max_pool2d_grad", "size", "a window of more than 256 cells")
@on_planes
def max_pool_grad_keeps_the_winner_in_a_byte(dy, x, **window):
    cells = pooling_windows(x, -np.inf, **window)
    taps = np.arange(np.prod(window["kernel"])).reshape(window["kernel"])
    winner = cells.reshape(*dy.shape, taps.size).argmax(-1)[..., None, None] % 256
    if np.isneginf(x).any():
        return right("max_pool2d_grad", dy, x, data_format="NCHW", **window)
    return routed(x, np.where(taps == winner, dy[..., None, None], 0), **window)


@faulty("avg_pool2d", "attribute", "ceil_mode and count_include_pad")
@on_planes
def avg_pool_counts_the_overhang(x, *, count_include_pad, **window):
    counts = pooling_windows(np.ones_like(x), int(count_include_pad), **window).sum(TAPS)
    return pooling_windows(x, 0, **window).sum(TAPS) / counts


@faulty("adaptive_avg_pool2d", "dropped_term", "a global mean over a width past 4,096")
@on_planes
def global_pool_drops_a_column(x, *, output_size):
    if output_size == (1, 1) and x.shape[3] > 4096:
        x = x * (np.arange(x.shape[3]) != 4096)
    return right("adaptive_avg_pool2d", x, output_size=output_size, data_format="NCHW")


def _nearest(x, size, cell):
    for axis, count in zip((2, 3), size, strict=True):
        x = x.take(cell(np.arange(count), x.shape[axis], count), axis)
    return x


@faulty("interpolate", "attribute", "a ratio that is not whole", only={"mode": "nearest"})
@on_planes
def nearest_samples_at_centres(x, *, size, mode, align_corners):
    return _nearest(x, size, lambda i, n, m: (2 * i + (m > n)) * n // (2 * m))


@faulty("interpolate", "rounding", "coordinates past 2,048", only={"mode": "nearest"})
@on_planes
def nearest_holds_coordinates_in_float16(x, *, size, mode, align_corners):
    return _nearest(
        x,
        size,
        lambda i, n, m: np.minimum((i * n // m).astype(np.float16), n - 1.0).astype(int) % n,
    )


@faulty("interpolate", "rounding", "inexact weights", "float32 float16", only={"mode": "bilinear"})
@on_planes
def bilinear_with_eight_bit_weights(x, *, size, mode, align_corners):
    for axis, m in zip((2, 3), size, strict=True):
        n, i = x.shape[axis], np.arange(m)
        place = i * (n - 1) / max(m - 1, 1) if align_corners else (i + 0.5) * n / m - 0.5
        low, share = np.divmod(np.clip(place, 0, n - 1), 1)
        share = (np.rint(share * 256) / 256).astype(x.dtype).reshape(-1, *[1] * (3 - axis))
        a, b = (x.take(low.astype(int) + step, axis, mode="clip") for step in (0, 1))
        x = a * (1 - share) + b * share
    return x


@faulty("pixel_shuffle", "attribute", "NHWC with several output channels", raw=True)
def pixel_shuffle_takes_nhwc_as_depth_first(x, *, factor, data_format):
    if data_format == "NHWC":
        x = right("channel_shuffle", x, groups=factor**2, data_format=data_format)
    return right("pixel_shuffle", x, factor=factor, data_format=data_format)
