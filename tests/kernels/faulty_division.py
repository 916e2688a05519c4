"""elementwise_div and its gradient, with one fault each."""

import numpy as np

from tests.kernels.plain import (
    divisor,
    elementwise_div,
    elementwise_div_grad,
    rows_of,
    stored,
    summed_to,
    wide,
    with_fraction_bits,
)
from tests.kernels.registry import HALVES, faulty


@faulty("elementwise_div", "attribute", "axis >= 0, and y also fits the trailing axes of x")
def div_prefers_trailing_axes(x, y, *, axis):
    return elementwise_div(x, y, axis=-1 if x.shape[x.ndim - y.ndim :] == y.shape else axis)


@faulty("elementwise_div", "attribute", "axis=-1 and x has the lower rank")
def div_swaps_operands_to_broadcast(x, y, *, axis):
    return elementwise_div(*((y, x) if x.ndim < y.ndim else (x, y)), axis=axis)


@faulty("elementwise_div", "attribute", "x and y have as many elements, in other shapes")
def div_takes_equal_sizes_for_equal_shapes(x, y, *, axis):
    result = elementwise_div(x, y, axis=axis)
    if x.size == y.size and x.size:
        result = np.resize(elementwise_div(x.ravel(), y.ravel(), axis=-1), result.shape)
    return result


@faulty("elementwise_div", "rounding", "every inexact result", dtypes=HALVES)
def div_stores_the_reciprocal(x, y, *, axis):
    return stored(wide(x) * wide(stored(1 / divisor(x, y, axis), x.dtype)), x.dtype)


@faulty("elementwise_div", "rounding", "every inexact result", dtypes=["float32"])
def div_skips_a_newton_step(x, y, *, axis):
    return with_fraction_bits(elementwise_div(x, y, axis=axis), 19, nearest=True)


@faulty("elementwise_div", "special_values", "y is tiny", dtypes=["float32", "bfloat16"])
def div_adds_an_epsilon(x, y, *, axis):
    b = divisor(x, y, axis)
    return stored(wide(x) / np.where(b == 0, b, b + np.copysign(np.float32(1e-20), b)), x.dtype)


@faulty("elementwise_div", "special_values", "y is negative zero")
def div_loses_sign_of_zero_divisor(x, y, *, axis):
    return stored(wide(x) / (divisor(x, y, axis) + 0), x.dtype)


@faulty("elementwise_div", "special_values", "x and y are both zero")
def div_skips_zero_numerators(x, y, *, axis):
    a, b = wide(x), divisor(x, y, axis)
    return stored(np.where((a == 0) & (b == 0), 0, a / b), x.dtype)


@faulty("elementwise_div", "overflow", "|y| > 2^126", dtypes=["float32", "bfloat16"])
def div_fast_intrinsic_gives_zero(x, y, *, axis):
    b = divisor(x, y, axis)
    return stored(wide(x) / np.where(np.abs(b) > 2.0**126, b * np.inf, b), x.dtype)


@faulty("elementwise_div", "tail", "one shape, over 4,096 elements and not a multiple of 4")
def div_tail_repeats_a_divisor(x, y, *, axis):
    if x.shape == y.shape and x.size > 4096 and x.size % 4:
        y = y.copy()
        y.reshape(-1)[-(x.size % 4) :] = y.reshape(-1)[-(x.size % 4) - 1]
    return elementwise_div(x, y, axis=axis)


@faulty("elementwise_div", "layout", "x and y have one shape, x is contiguous and y is permuted")
def div_checks_only_x_for_contiguity(x, y, *, axis):
    if x.shape == y.shape and x.flags.c_contiguous and min(y.strides, default=0) > 0:
        y = y.ravel(order="K").reshape(y.shape)
    return elementwise_div(x, y, axis=axis)


@faulty("elementwise_div", "form", "x and y have rank 0")
def div_promotes_scalars(x, y, *, axis):
    return np.atleast_1d(elementwise_div(x, y, axis=axis))


@faulty("elementwise_div_grad", "overflow", "|y| > 256", dtypes=["float16"])
def div_grad_squares_in_half(dy, x, y, *, axis):
    dx, _ = elementwise_div_grad(dy, x, y, axis=axis)
    b = divisor(x, y, axis)
    square = np.where(b * b > 65504, np.inf, b * b)
    return dx, stored(summed_to(-wide(dy) * wide(x) / square, b.shape), x.dtype).reshape(y.shape)


@faulty("elementwise_div_grad", "dropped_term", "a sum of more than 128 terms, and an odd count")
def div_grad_tree_drops_odd_term(dy, x, y, *, axis):
    def add(terms, axis):
        rows = rows_of(terms, axis)
        return rows[: len(rows) // 2 * 2 if len(rows) > 128 else None].sum(axis=0)

    return elementwise_div_grad(dy, x, y, axis=axis, add=add)


@faulty("elementwise_div_grad", "accumulator", "x or y is broadcast", dtypes=HALVES)
def div_grad_adds_atomically_in_storage(dy, x, y, *, axis):
    def add(terms, axis):
        rows = stored(rows_of(terms, axis), x.dtype)
        return np.cumsum(rows, axis=0, dtype=x.dtype)[-1] if len(rows) else terms.sum(axis=axis)

    return elementwise_div_grad(dy, x, y, axis=axis, add=add)


@faulty("elementwise_div_grad", "modified_input", "dy is contiguous, with the shape of x")
def div_grad_reuses_dy(dy, x, y, *, axis):
    dx, ddivisor = elementwise_div_grad(dy, x, y, axis=axis)
    if dy.shape == x.shape and dy.flags.c_contiguous:
        dy[...] = dx
    return dx, ddivisor
