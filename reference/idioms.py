"""What a reference says beyond its formula: where right kernels may differ.

On plain arrays each of these is just the formula.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real
from opconform.reference.selection_rules import verdicts
from opconform.reference.steps import hull, lift
from opconform.spec.dtypes import Array, DType, Shape, dtype_of


@dataclass(frozen=True)
class Stored:
    """A result whose dtype is not the cell's, or that is converted from a Python number."""

    values: Real
    dtype: DType


def stored(values: Real, dtype: Any) -> Stored:
    return Stored(values, dtype_of(dtype))


def centres(x: Real) -> Array:
    """The true values without their bounds, to decide where a rule applies."""
    return x.value if isinstance(x, Bounded) else np.asarray(x)


def non_finite(x: Real) -> Array:
    return np.asarray(~np.isfinite(centres(x)))


def unjudged(x: Real, *, where: Real) -> Real:
    """`x`, with anything accepted wherever `where` may hold."""
    possible = verdicts(where)[1]
    if not isinstance(x, Bounded) or not possible.any():
        return x
    return x.but(radius=np.where(possible, np.inf, x.reach))


def masked(x: Real, *, keep: Real) -> Real:
    """`x` where `keep` holds, else zero.

    Kernels may multiply by the mask, so a non-finite value that it hides is not judged.
    """
    return unjudged(np.where(keep, x, 0), where=non_finite(x) & ~verdicts(keep)[0])


def either(x: Real, other: Real, *, where: Real) -> Real:
    """`x`; but wherever `where` may hold, anything from `x` to `other`, as at a kink."""
    possible = verdicts(where)[1]
    if not (isinstance(x, Bounded) or isinstance(other, Bounded)) or not possible.any():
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
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    return (np.sum(x, axis=axes) if axes else x).reshape(shape)


def channels_first(x: Real, data_format: str) -> Real:
    return x if data_format == "NCHW" else np.moveaxis(x, -1, 1)


def in_format(x: Real, data_format: str) -> Real:
    """Undoes `channels_first`."""
    return x if data_format == "NCHW" else np.moveaxis(x, 1, -1)
