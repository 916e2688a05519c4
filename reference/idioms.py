"""What a reference says beyond its formula: where right kernels may differ.

On plain arrays each of these is just the formula.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real
from opconform.reference.selection_rules import verdicts
from opconform.reference.steps import exact, hull, lift, narrowed, rounding_error, widened
from opconform.spec.dtypes import Array, DType, Shape, dtype_of
from opconform.spec.scans import any_of
from opconform.spec.tolerances import Primitive


@dataclass(frozen=True)
class Stored:
    """A result whose dtype is not the cell's, or that is converted from a Python number."""

    values: Real
    dtype: DType


def stored(values: Real, dtype: Any) -> Stored:
    return Stored(values, dtype_of(dtype))


def giving(dtype: Any, function: Callable[..., Real]) -> Callable[..., Stored]:
    """`function` as an operator with a result of `dtype`, even where that result is undecided."""
    return lambda *tensors, **attributes: stored(function(*tensors, **attributes), dtype)


def centres(x: Real) -> Array:
    """The true values without their bounds, to decide where a rule applies."""
    return x.value if isinstance(x, Bounded) else np.asarray(x)


def non_finite(x: Real) -> Array:
    return np.asarray(~np.isfinite(centres(x)))


def all_finite(*tensors: Real) -> bool:
    """Nearly always so, and then no rule about special values need be worked out."""
    return all(
        x.is_finite if isinstance(x, Bounded) else not any_of(non_finite(x)) for x in tensors
    )


def unjudged(x: Real, *, where: Real) -> Real:
    """`x`, with anything accepted wherever `where` may hold."""
    if not isinstance(x, Bounded) or not any_of(possible := verdicts(where)[1]):
        return x
    return x.but(radius=np.where(possible, np.inf, x.reach))


def masked(x: Real, *, keep: Real) -> Real:
    """`x` where `keep` holds, else zero.

    Kernels may multiply by the mask, so a non-finite value that it hides is not judged.
    """
    kept = np.where(keep, x, 0)
    return kept if all_finite(x) else unjudged(kept, where=non_finite(x) & ~verdicts(keep)[0])


def either(x: Real, other: Real, *, where: Real) -> Real:
    """`x`; but wherever `where` may hold, anything from `x` to `other`, as at a kink."""
    possible = verdicts(where)[1]
    if not (isinstance(x, Bounded) or isinstance(other, Bounded)) or not any_of(possible):
        return x
    return np.where(possible, hull(lift(x), lift(other)), lift(x))


def regrouped(formula: Real, *others: Callable[[], Real]) -> Real:
    """`formula`, with the bound of whichever equal formula is the least accurate.

    Only narrow intermediates need this: there the order decides what overflows or underflows.
    """
    if not isinstance(formula, Bounded) or not ARITHMETIC.get().narrow:
        return formula
    for other in (make() for make in others):
        variance = np.maximum(formula.noise, other.noise) if ARITHMETIC.get().statistics else None
        formula = formula.but(
            radius=np.maximum(formula.reach, other.reach),
            variance=variance,
            steady=formula.steady or other.steady,
        )
    return formula


def sum_to_shape(x: Real, shape: Shape) -> Real:
    """Sums over the axes along which `shape` was broadcast to that of `x`."""
    if x.shape == shape:
        return x
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    summed = np.sum(x, axis=axes) if axes else x
    return summed if summed.shape == shape else summed.reshape(shape)


def channels_first(x: Real, data_format: str) -> Real:
    return x if data_format == "NCHW" else x.transpose(0, -1, *range(1, x.ndim - 1))


def in_format(x: Real, data_format: str) -> Real:
    """Undoes `channels_first`."""
    return x if data_format == "NCHW" else x.transpose(0, *range(2, x.ndim), 1)


def real(x: Real) -> Real:
    """Integers or constants as the reals that a kernel computes with."""
    return exact(x) if ARITHMETIC.get(None) else np.asarray(x, np.float64)


def computed(values: Real) -> Real:
    """Marks constants or integers that a kernel computes with, as it does rotary angles.

    Steps on plain arrays are taken as exact. Steps on what this returns may round.
    """
    if isinstance(values, Bounded) or ARITHMETIC.get(None) is None:
        return values
    return lift(values).but()  # a copy, which the caller may write to


def beside(x: Real, constant: float) -> Real:
    """A constant that a kernel may round to the storage dtype, to compare it with `x`."""
    if not isinstance(x, Bounded):
        return constant
    held = exact(constant)
    error = rounding_error(held.value, ARITHMETIC.get().storage)
    return held.but(radius=error) if any_of(error) else held


def centre(x: Real, middle: Real) -> Real:
    """`x - middle`, where `middle` is a mean or a maximum of `x`.

    Kernels fold it into a scale and a shift, or update it as they go. Either rounds at the size
    of `middle`, however close `x` is to it.
    """
    difference = x - middle
    if not isinstance(difference, Bounded):
        return difference
    moved = widened(difference, 4 * ARITHMETIC.get().step_roundoff * lift(middle).magnitude)
    moved.terms, moved.mass = 1, None
    return moved


def narrow(x: Real) -> Real:
    """Marks a step that even a strict kernel may round to the storage dtype."""
    if not isinstance(x, Bounded) or ARITHMETIC.get().storage.size >= 4:
        return x
    return narrowed(x, ARITHMETIC.get().storage)


def loosely(x: Real, primitive: Primitive = Primitive.ELEMENTARY) -> Real:
    """`x` with one more step's allowance, for a value that has several common formulas."""
    if not isinstance(x, Bounded):
        return x
    rules = ARITHMETIC.get()
    narrow_step = rules.storage.unit_roundoff if rules.narrow else 0
    return widened(x, (2 * primitive.value * rules.roundoff + narrow_step) * x.magnitude)


def with_floor(x: Real, primitive: Primitive) -> Real:
    """`x` with the allowance of a step whose error is relative to 1."""
    if not isinstance(x, Bounded):
        return x
    return widened(x, primitive.value * ARITHMETIC.get().roundoff)


def decaying(x: Real, scale: Real = 1.0) -> Real:
    """An activation that is `scale` times a factor which decays to zero.

    That factor may be zero where it is subnormal: the exp in it overflows there, or a GPU's quick
    reciprocal gives up. A relaxed kernel may also get it as a difference from 1, with the absolute
    error of that.
    """
    if not isinstance(x, Bounded):
        return x
    rules = ARITHMETIC.get()
    floor = rules.compute.smallest_normal + 2 * rules.step_roundoff * rules.precision.relaxed
    return widened(x, floor * lift(scale).magnitude)


def underflowing_early(product: Real, *factors: Real) -> Real:
    """A product with a tiny factor, multiplied in any order.

    A part of it may be subnormal, and `factors`, which come later, magnify its rounding.
    """
    if not isinstance(product, Bounded):
        return product
    rules = ARITHMETIC.get()
    lost = max(rules.underflow, rules.narrow_underflow * rules.narrow)
    return widened(product, prod((1 + exact(each).magnitude for each in factors), start=lost))


def overflowing_early(product: Real, a: Real, b: Real) -> Real:
    """A product that is in range, unjudged where `a * b`, which may come first, is not."""
    if not isinstance(product, Bounded):
        return product
    highest = ARITHMETIC.get().compute.highest
    early = np.abs(centres(a) * centres(b)) > highest
    return unjudged(product, where=early & (np.abs(product.value) <= highest))


def correlated(x: Real) -> Real:
    """Results that share narrow roundings, as running sums of rounded terms do.

    A whole row then errs to one side by chance, so its elements are no sample for statistics.
    """
    if not isinstance(x, Bounded) or not ARITHMETIC.get().narrow:
        return x
    return x.but(variance=None, steady=True)


def finite(*tensors: Real) -> tuple[Real, ...]:
    """The tensors with their infinities unjudged.

    Over several steps, the order of evaluation decides whether an infinity becomes NaN.
    """
    return tuple(
        x if x is None or all_finite(x) else unjudged(x, where=np.isinf(centres(x)))
        for x in tensors
    )


def out_of_range(x: Real) -> Array:
    """Where an intermediate would overflow or underflow."""
    if not isinstance(x, Bounded):
        return np.zeros(np.shape(x), bool)
    rules = ARITHMETIC.get()
    held_in = rules.storage if rules.narrow else rules.compute
    size = np.abs(x.value)
    return np.asarray((size > held_in.highest) | (size < held_in.smallest_normal))


def shifted(x: Real, offset: Any) -> Real:
    """`x + offset` in integer arithmetic, which rounds nothing."""
    return x.but(value=x.value + offset) if isinstance(x, Bounded) else x + offset
