"""prelu and its gradient, with one fault each."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tests.kernels.plain import (
    channels_of,
    flushed,
    prelu,
    prelu_grad,
    rows_of,
    slopes,
    stored,
    wide,
    with_fraction_bits,
)
from tests.kernels.registry import HALVES, faulty


def unrounded(x, weight, mode, data_format):
    return prelu(wide(x), wide(weight), mode=mode, data_format=data_format)


@faulty("prelu", "attribute", 'mode="channel", data_format="NHWC" and x.shape[1] == channels')
def prelu_guesses_format_from_shape(x, weight, *, mode, data_format):
    if mode == "channel" and x.shape[1] == weight.size:
        data_format = "NCHW"
    return prelu(x, weight, mode=mode, data_format=data_format)


@faulty("prelu", "layout", "weight is sliced")
def prelu_ignores_weight_stride(x, weight, **attributes):
    if weight.ndim == 1 and weight.strides[0] > weight.itemsize:
        weight = as_strided(weight.view(f"u{x.itemsize}"), strides=(x.itemsize,)).view(x.dtype)
    return prelu(x, weight, **attributes)


@faulty("prelu", "layout", "x is channels_last or permuted")
def prelu_takes_dense_for_contiguous(x, weight, **attributes):
    if min(x.strides) > 0:
        x = x.ravel(order="K").reshape(x.shape)
    return prelu(x, weight, **attributes)


@faulty("prelu", "tail", 'mode="channel", NHWC, channels > 16 and not a multiple of 16')
def prelu_tail_reuses_last_vector_of_weights(x, weight, *, mode, data_format):
    if mode == "channel" and data_format == "NHWC" and weight.size > 16:
        whole, weight = weight.size // 16 * 16, weight.copy()
        weight[whole:] = weight[whole - 16 : weight.size - 16]
    return prelu(x, weight, mode=mode, data_format=data_format)


@faulty("prelu", "size", 'mode="channel" and channels > 1024')
def prelu_caches_1024_weights(x, weight, *, mode, data_format):
    if mode == "channel":
        weight = weight[np.arange(weight.size) % 1024]
    return prelu(x, weight, mode=mode, data_format=data_format)


@faulty("prelu", "size", "more than 65,536 elements")
def prelu_grid_is_capped(x, weight, **attributes):
    y = prelu(x, weight, **attributes)
    y.reshape(-1)[2**16 :] = x.reshape(-1)[2**16 :]
    return y


@faulty("prelu", "size", 'mode="element" and batch > 256')
def prelu_batch_index_is_a_byte(x, weight, *, mode, data_format):
    if mode == "element":
        x = x[np.arange(len(x)) % 256]
    return prelu(x, weight, mode=mode, data_format=data_format)


@faulty("prelu", "attribute", 'rank 5, mode="channel" and NCHW')
def prelu_plane_forgets_depth(x, weight, *, mode, data_format):
    if x.ndim == 5 and x.size and (mode, data_format) == ("channel", "NCHW"):
        planes = x.reshape(-1, x.shape[1], *x.shape[3:])
        return prelu(planes, weight, mode=mode, data_format=data_format).reshape(x.shape)
    return prelu(x, weight, mode=mode, data_format=data_format)


@faulty("prelu", "special_values", "weight > 1")
def prelu_as_maximum(x, weight, *, mode, data_format):
    h = wide(x)
    return stored(np.maximum(h, h * slopes(x, weight, mode, data_format)), x.dtype)


@faulty("prelu", "special_values", "x is NaN")
def prelu_loses_nan(x, weight, *, mode, data_format):
    h = wide(x)
    return stored(np.fmax(h, 0) + slopes(x, weight, mode, data_format) * np.fmin(h, 0), x.dtype)


@faulty("prelu", "rounding", "every inexact result", dtypes=["bfloat16"])
def prelu_truncates(x, weight, **attributes):
    return stored(with_fraction_bits(unrounded(x, weight, **attributes), 7, nearest=False), x.dtype)


@faulty("prelu", "rounding", "the product is a tie", dtypes=["bfloat16"])
def prelu_rounds_ties_away(x, weight, **attributes):
    return stored(with_fraction_bits(unrounded(x, weight, **attributes), 7, nearest=True), x.dtype)


@faulty("prelu", "subnormal", "the result is subnormal")
def prelu_flushes_results(x, weight, **attributes):
    return stored(flushed(unrounded(x, weight, **attributes), x.dtype), x.dtype)


@faulty("prelu", "overflow", "the product overflows", dtypes=["float16"])
def prelu_saturates(x, weight, **attributes):
    y = unrounded(x, weight, **attributes)
    return stored(np.where(np.isfinite(y), np.clip(y, -65504, 65504), y), x.dtype)


@faulty("prelu", "modified_input", 'x is contiguous and mode="all"')
def prelu_works_in_place(x, weight, *, mode, data_format):
    y = prelu(x, weight, mode=mode, data_format=data_format)
    if mode == "all" and x.flags.c_contiguous:
        x[...] = y
    return y


@faulty("prelu", "alignment", "x is misaligned and has at least 8 elements")
def prelu_rounds_address_down(x, weight, **attributes):
    if x.flags.c_contiguous and x.size >= 8 and x.ctypes.data % 16:
        x = np.roll(x, x.ctypes.data % 16 // x.itemsize)
    return prelu(x, weight, **attributes)


@faulty("prelu", "out", "an odd count of elements above 64", out=True)
def prelu_leaves_odd_element_unwritten(x, weight, *, out, **attributes):
    y = prelu(x, weight, **attributes)
    if x.size > 64 and x.size % 2:
        y[(-1,) * x.ndim] = out[(-1,) * x.ndim]
    out[...] = y


@faulty("prelu", "out", "out is not zero beforehand", out=True)
def prelu_accumulates_into_out(x, weight, *, out, **attributes):
    out += prelu(x, weight, **attributes)


@faulty("prelu_grad", "dropped_term", "dweight sums more than 1,024 terms")
def prelu_grad_drops_term_between_blocks(dy, x, weight, **attributes):
    def add(terms, axis):
        return np.delete(rows_of(terms, axis), slice(1024, 1025), axis=0).sum(axis=0)

    return prelu_grad(dy, x, weight, add=add, **attributes)


@faulty("prelu_grad", "accumulator", "dweight sums more than 32 terms", dtypes=HALVES)
def prelu_grad_stores_partial_sums(dy, x, weight, **attributes):
    def add(terms, axis):
        rows = rows_of(terms, axis)
        parts = np.array_split(rows, min(len(rows) // 32 + 1, 64))
        return sum(wide(stored(part.sum(axis=0), x.dtype)) for part in parts)

    return prelu_grad(dy, x, weight, add=add, **attributes)


@faulty("prelu_grad", "layout", "dy is broadcast")
def prelu_grad_takes_broadcast_dy_for_scalar(dy, x, weight, **attributes):
    if dy.size and any(s == 0 and n > 1 for s, n in zip(dy.strides, dy.shape, strict=True)):
        dy = np.full(dy.shape, dy.flat[0], dy.dtype)
    return prelu_grad(dy, x, weight, **attributes)


@faulty("prelu_grad", "special_values", "weight < 0")
def prelu_grad_masks_by_the_result(dy, x, weight, *, mode, data_format):
    dx, dweight = prelu_grad(dy, x, weight, mode=mode, data_format=data_format)
    return np.where(unrounded(x, weight, mode, data_format) > 0, dy, dx), dweight


@faulty("prelu_grad", "size", "an empty batch")
def prelu_grad_returns_early_when_empty(dy, x, weight, **attributes):
    dx, dweight = prelu_grad(dy, x, weight, **attributes)
    return dx, dweight if x.size else weight.copy()


@faulty("prelu_grad", "form", 'mode="channel" and channels == 1')
def prelu_grad_squeezes_dweight(dy, x, weight, *, mode, data_format):
    dx, dweight = prelu_grad(dy, x, weight, mode=mode, data_format=data_format)
    lone = mode == "channel" and channels_of(x, data_format) == 1
    return dx, dweight.squeeze() if lone else dweight


@faulty("prelu_grad", "accumulator", "every inexact dweight", dtypes=["float64"])
def prelu_grad_sums_doubles_as_floats(dy, x, weight, **attributes):
    def add(terms, axis):
        return terms.sum(axis=axis, dtype=np.float32)

    return prelu_grad(dy, x, weight, add=add, **attributes)


_slopes_at = {}


@faulty("prelu", "stale_cache", "the same weight buffer with new values")
def prelu_caches_weight_by_identity(x, weight, **attributes):
    if _slopes_at.get("source") is not weight:
        _slopes_at.update(source=weight, packed=weight.copy())
    return prelu(x, _slopes_at["packed"], **attributes)
