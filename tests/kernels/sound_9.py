"""Ten right kernels that compute as real libraries do, written without sight of the bounds."""

from functools import partial
from math import log, pi, prod

import numpy as np

from opconform.spec.windows import explicit_pads, reach, transposed_window
from tests.kernels import parts
from tests.kernels.parts import NARROW, on_planes, planes, right

sound = partial(parts.sound, batch=9)


@sound("atan2")
def atan2_unfolds_the_first_octant(x, y):
    low, high = np.minimum(abs(x), abs(y)), np.maximum(abs(x), abs(y))
    ratio = np.where(high == 0, 0, np.where(low == high, 1, low / high))
    angle = np.arctan(ratio)
    angle = np.where(abs(x) > abs(y), pi / 2 - angle, angle)
    return np.copysign(np.where(np.signbit(y), pi - angle, angle), x)


@sound("lgamma", NARROW)
def lgamma_by_stirling_and_reflection_in_doubles(x):
    size = abs(x.astype(np.float64))
    z = size + 12 * (size < 12)
    climbed = np.where(size < 12, prod(size + k for k in range(12)), 1)
    w = 1 / (z * z)
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / z
    y = (z - 0.5) * np.log(z) - z + log(2 * pi) / 2 + series - np.log(climbed)
    sine = np.sin(pi * abs(size - np.rint(size)))
    y = np.where(x < 0, np.log(pi / (size * sine)) - y, y)
    return np.where(np.isinf(x), np.inf, np.where((x == 1) | (x == 2), 0, y))


def products_before(rows):
    products = np.ones_like(rows)
    products[..., 1:] = np.cumprod(rows[..., :-1], -1)
    return products


@sound("prod_grad")
def prod_grad_from_a_scan_in_each_direction(dy, x, *, axis, keepdims):
    axes = range(x.ndim) if axis is None else sorted(a % x.ndim for a in axis)
    kept = [a for a in range(x.ndim) if a not in axes]
    moved = x.transpose([*kept, *axes])
    rows = moved.reshape(dy.size, prod(x.shape[a] for a in axes))
    others = products_before(rows) * products_before(rows[:, ::-1])[:, ::-1]
    dx = (others * dy.reshape(dy.size, 1)).reshape(moved.shape)
    return (dx.transpose(np.argsort([*kept, *axes])),)


@sound("log_softmax_grad")
def log_softmax_grad_exponentiates_the_result(dy, x, *, axis):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    y = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return (dy - np.exp(y) * dy.sum(axis, keepdims=True),)


@sound("conv2d_transpose")
def transposed_convolves_a_spread_image_with_flipped_taps(x, weight, bias, **window):
    stride, dilation, groups = window["stride"], window["dilation"], window["groups"]
    x, kernel = planes(x, window["data_format"]), weight.shape[2:]
    pads, _, sizes = transposed_window(
        window["padding"], x.shape[2:], kernel, stride=stride, dilation=dilation
    )
    places, lengths = [], []
    for n, size, taps, step, gap, pad in zip(
        x.shape[2:], sizes, kernel, stride, dilation, pads, strict=True
    ):
        places.append(np.arange(n) * step + reach(taps, gap) - 1 - pad[0])
        lengths.append(size + reach(taps, gap) - 1)
    used = [(at >= 0) & (at < n) for at, n in zip(places, lengths, strict=True)]
    spread = np.zeros((*x.shape[:2], *lengths), x.dtype)
    spread[..., places[0][used[0], None], places[1][used[1]]] = x[:, :, used[0]][..., used[1]]
    swapped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    flipped = swapped.reshape(-1, *swapped.shape[2:])[..., ::-1, ::-1]
    plain = window | {"stride": (1, 1), "padding": "VALID", "data_format": "NCHW"}
    # In bands of rows, or the windows of a large kernel take gigabytes.
    rows = max(1, 2**24 // (sizes[1] * kernel[0] * kernel[1]))
    height = rows + reach(kernel[0], dilation[0]) - 1
    bands = (spread[:, :, top : top + height] for top in range(0, sizes[0], rows))
    y = np.concatenate([right("conv2d", band, flipped, bias, **plain) for band in bands], axis=2)
    return y if window["data_format"] == "NCHW" else np.moveaxis(y, 1, -1)


@sound("fused_conv2d")
def fused_adds_channel_blocks_onto_the_residual(x, weight, bias, residual, **window):
    stride, dilation, groups = window["stride"], window["dilation"], window["groups"]
    x, (filters, depth, *kernel) = planes(x, window["data_format"]), weight.shape
    pads = explicit_pads(window["padding"], x.shape[2:], kernel, stride, dilation)
    padded = np.pad(x, ((0, 0), (0, 0), *pads))
    spans = tuple(map(reach, kernel, dilation))
    patches = np.lib.stride_tricks.sliding_window_view(padded, spans, (2, 3))
    patches = patches[..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    y = np.zeros((len(x), filters, *patches.shape[2:4]), x.dtype)
    if residual is not None:
        y += planes(residual, window["data_format"])
    weight = weight.reshape(groups, filters // groups, depth, *kernel)
    for start in range(0, depth, 16):
        for row, column in np.ndindex(*kernel):
            cells = patches[..., row, column].reshape(len(x), groups, depth, prod(y.shape[2:]))
            block = slice(start, start + 16)
            y += (weight[:, :, block, row, column] @ cells[:, :, block]).reshape(y.shape)
    if bias is not None:
        y += bias[:, None, None]
    if (name := window["activation"]) != "identity":
        y = right(name, y, **({"approximate": False} if name == "gelu" else {}))
    return y if window["data_format"] == "NCHW" else np.moveaxis(y, 1, -1)


@sound("adaptive_avg_pool2d_grad")
@on_planes
def adaptive_pool_grad_gathers_for_each_cell(dy, x, *, output_size):
    def windows(old, new):
        edges = np.arange(new + 1) * old
        return edges[:-1] // new, -(-edges[1:] // new)

    lengths = [end - first for first, end in map(windows, x.shape[2:], output_size)]
    dx = dy / np.outer(*lengths).astype(dy.dtype)
    for axis in (3, 2):
        # The windows that hold a cell are those of the pooling in the other direction.
        first, end = windows(dx.shape[axis], x.shape[axis])
        shares = np.moveaxis(dx, axis, -1)
        total = shares[..., first]
        for k in range(1, (end - first).max()):
            more = first + k < end
            total[..., more] += shares[..., first[more] + k]
        dx = np.moveaxis(total, -1, axis)
    return (dx,)


@sound("interpolate_grad")
@on_planes
def interpolate_grad_adds_to_four_corners_atomically(dy, x, *, size, mode, align_corners):
    def taps(old, new):
        index = np.arange(new)
        if mode == "nearest":
            return [(index * old // new, np.ones(new, x.dtype))]
        if align_corners:
            cell, rest = np.divmod(index * (old - 1), whole := max(new - 1, 1))
        else:
            doubled = np.clip((2 * index + 1) * old - new, 0, 2 * new * (old - 1))
            cell, rest = np.divmod(doubled, whole := 2 * new)
        near, far = ((part / whole).astype(x.dtype) for part in (whole - rest, rest))
        return [(cell, near), (np.minimum(cell + 1, old - 1), far)]

    dx = np.zeros(x.shape, x.dtype)
    for rows, down in taps(x.shape[2], size[0]):
        for columns, across in taps(x.shape[3], size[1]):
            weights = np.outer(down, across)
            np.add.at(dx, (..., rows[:, None], columns), np.where(weights == 0, 0, dy * weights))
    return (dx,)


@sound("group_norm_grad")
def group_norm_grad_from_two_sums_for_each_channel(dy, x, weight, bias, **attributes):
    dx = np.empty(x.shape, x.dtype)
    dy, x, written = (planes(each, attributes["data_format"]) for each in (dy, x, dx))
    groups, (batch, channels) = attributes["groups"], x.shape[:2]
    shape = (batch, groups, channels // groups, prod(x.shape[2:]))
    dy, x = (np.ascontiguousarray(each).reshape(shape) for each in (dy, x))

    def group_mean(sums):
        return sums.sum(2, keepdims=True) / prod(shape[2:])

    centred = x - group_mean(x.sum(3, keepdims=True))
    variance = group_mean(np.square(centred).sum(3, keepdims=True))
    inverse = 1 / np.sqrt(variance + attributes["eps"])
    plain, weighted = dy.sum(3, keepdims=True), (dy * centred).sum(3, keepdims=True) * inverse
    gain = inverse * (1 if weight is None else weight.reshape(groups, -1, 1))
    slope, shift = group_mean(gain * weighted), group_mean(gain * plain)
    written[...] = (gain * dy - (centred * inverse * slope + shift)).reshape(written.shape)
    dw, db = weighted.sum(0).ravel(), plain.sum(0).ravel()
    return dx, None if weight is None else dw, None if bias is None else db


@sound("dropout_grad")
def dropout_grad_splits_each_draw_in_two_and_divides(dy, x, *, p, seed):
    words = np.random.SFC64(seed).random_raw((dy.size + 1) // 2).view(np.uint32)[: dy.size]
    kept = words.reshape(dy.shape).astype(np.int64) < round((1 - p) * 2**32)
    return (np.where(kept, dy / (1 - p or 1), 0),)
