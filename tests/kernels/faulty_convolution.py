"""conv2d and its gradient, with one fault each."""

import numpy as np

from tests.kernels.plain import stored, tf32, wide
from tests.kernels.plain_convolution import (
    Unfolded,
    channels_first,
    conv2d,
    conv2d_grad,
    pads_of,
    partial_products,
)
from tests.kernels.registry import HALVES, faulty


@faulty("conv2d", "attribute", 'padding="SAME" with an odd total')
def conv_pads_odd_cell_first(x, weight, bias, **attributes):
    if attributes["padding"] == "SAME":
        attributes["padding"] = tuple(pad[::-1] for pad in pads_of(x, weight, **attributes))
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "attribute", "groups > 1, dilation > 1 and a bias")
def conv_dilated_groups_share_a_bias(x, weight, bias, **attributes):
    if bias is not None and max(attributes["dilation"]) > 1:
        bias = np.tile(bias[: len(bias) // attributes["groups"]], attributes["groups"])
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "attribute", "a 1 x 1 kernel, stride 2 and padding")
def conv_pointwise_clamps_to_the_edge(x, weight, bias, **attributes):
    pointwise = weight.shape[2:] == (1, 1) and attributes["stride"] == (2, 2) and x.size
    return conv2d(x, weight, bias, pad_mode="edge" if pointwise else "constant", **attributes)


@faulty("conv2d", "attribute", "depthwise, 3 x 3, NHWC and stride 1")
def conv_depthwise_transposes_taps(x, weight, bias, **attributes):
    fast = attributes["data_format"] == "NHWC" and attributes["stride"] == (1, 1)
    if fast and weight.shape[1:] == (1, 3, 3) and attributes["groups"] > 1:
        weight = weight.swapaxes(2, 3)
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "layout", "weight is channels_last")
def conv_reads_weight_in_memory_order(x, weight, bias, **attributes):
    if weight.transpose(0, 2, 3, 1).flags.c_contiguous:
        weight = weight.transpose(0, 2, 3, 1).reshape(weight.shape)
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "tail", "channels / groups > 32 and not a multiple of 8")
def conv_drops_channel_tail(x, weight, bias, **attributes):
    if weight.shape[1] > 32:
        weight = weight.copy()
        weight[:, weight.shape[1] // 8 * 8 :] = 0
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "size", "filters > 64 and a bias")
def conv_bias_forgets_its_tile(x, weight, bias, **attributes):
    return conv2d(
        x, weight, None if bias is None else bias[np.arange(len(bias)) % 64], **attributes
    )


@faulty("conv2d", "size", "filters >= 32 and channels >= 32 and batch > 1")
def conv_tiled_path_reads_first_image(x, weight, bias, **attributes):
    if min(weight.shape[:2]) >= 32:
        x = np.broadcast_to(x[:1], x.shape)
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "size", "the output is wider than 512")
def conv_tile_has_no_halo(x, weight, bias, **attributes):
    y = conv2d(x, weight, bias, **attributes)
    seam = channels_first(y, attributes["data_format"])
    if seam.shape[3] > 512 and weight.shape[3] > 1:
        weight = weight.copy()
        weight[..., -1] = 0
        cut = channels_first(conv2d(x, weight, bias, **attributes), attributes["data_format"])
        seam[..., 511] = cut[..., 511]
    return y


@faulty("conv2d", "dropped_term", "sums of more than 2,048 terms")
def conv_split_k_counts_a_term_twice(x, weight, bias, **attributes):
    def product(a, b):
        return a @ b + a[..., 2048:2049] @ b[..., 2048:2049, :]

    return conv2d(x, weight, bias, product=product, **attributes)


@faulty("conv2d", "accumulator", "sums of more than 256 terms", dtypes=HALVES)
def conv_stores_between_blocks(x, weight, bias, **attributes):
    def product(a, b):
        total = np.float32(0)
        for part in partial_products(a, b, 256):
            total = wide(stored(total, x.dtype)) + part
        return total

    return conv2d(x, weight, bias, product=product, **attributes)


@faulty("conv2d", "rounding", "a bias", dtypes=HALVES)
def conv_rounds_before_the_bias(x, weight, bias, **attributes):
    return conv2d(x, weight, bias, product=lambda a, b: wide(stored(a @ b, x.dtype)), **attributes)


@faulty("conv2d", "tf32", "channels / groups is a multiple of 8", dtypes=["float32"])
def conv_uses_tf32_when_aligned(x, weight, bias, **attributes):
    if weight.shape[1] % 8 == 0:
        x, weight = tf32(x), tf32(weight)
    return conv2d(x, weight, bias, **attributes)


@faulty("conv2d", "special_values", "a zero weight meets a non-finite x")
def conv_skips_zero_weights(x, weight, bias, **attributes):
    def product(a, b):
        touched = ~np.isfinite(a) @ (b != 0)
        return np.where(touched, a @ b, np.nan_to_num(a, posinf=0, neginf=0) @ b)

    def skipping(a, b):
        return a @ b if np.isfinite(a).all() else product(a, b)

    return conv2d(x, weight, bias, product=skipping, **attributes)


@faulty("conv2d", "special_values", "groups > 1 and x is not finite")
def conv_groups_as_block_diagonal(x, weight, bias, **attributes):
    def product(a, b):
        poisoned = ~np.isfinite(a).all(axis=2, keepdims=True)
        return np.where(poisoned.sum(axis=0) > poisoned, np.nan, a @ b)

    return conv2d(x, weight, bias, product=product, **attributes)


_plans = {}


@faulty("conv2d", "stale_cache", "the same shapes with other padding")
def conv_plan_ignores_padding(x, weight, bias, **attributes):
    key = (x.shape, weight.shape, *(v for k, v in attributes.items() if k != "padding"))
    if key not in _plans:
        _plans.clear()
        _plans[key] = attributes
    return conv2d(x, weight, bias, **_plans[key])


@faulty("conv2d_grad", "attribute", "stride > 1 and windows that overlap")
def conv_grad_strided_scatter_overwrites(dy, x, weight, bias, **attributes):
    combine = (lambda old, new: new) if min(attributes["stride"]) > 1 else np.add
    return conv2d_grad(dy, x, weight, bias, combine=combine, **attributes)


@faulty("conv2d_grad", "accumulator", "a bias, and more than one position", dtypes=HALVES)
def conv_grad_sums_bias_in_storage(dy, x, weight, bias, **attributes):
    def add(rows, axis):
        if not rows.size:
            return rows.sum(axis=axis)
        return np.cumsum(stored(rows, x.dtype), axis=axis, dtype=x.dtype)[:, -1]

    return conv2d_grad(dy, x, weight, bias, add=add, **attributes)


@faulty("conv2d_grad", "tf32", "every dweight", dtypes=["float32"])
def conv_grad_uses_tf32_for_dweight(dy, x, weight, bias, **attributes):
    return conv2d_grad(dy, x, weight, bias, product=lambda a, b: tf32(a) @ tf32(b), **attributes)


@faulty("conv2d_grad", "dropped_term", "batch > 16 and not a multiple of 4")
def conv_grad_dweight_drops_last_images(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = conv2d_grad(dy, x, weight, bias, **attributes)
    if len(x) > 16:
        whole = len(x) // 4 * 4
        dweight = conv2d_grad(dy[:whole], x[:whole], weight, None, **attributes)[1]
    return dx, dweight, dbias


@faulty("conv2d_grad", "attribute", "cells of x that no window reads")
def conv_grad_leaves_unread_cells(dy, x, weight, bias, **attributes):
    dx, dweight, dbias = conv2d_grad(dy, x, weight, bias, **attributes)
    unfolded = Unfolded(x, weight, **attributes)
    return np.where(unfolded.folded(np.ones_like(unfolded.columns)) > 0, dx, x), dweight, dbias
