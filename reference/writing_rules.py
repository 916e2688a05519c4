"""Bounds for casts, for arrays to fill, and for writing into them."""

from functools import partial
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import RULES, Bounded, Real, rule_for
from opconform.reference.refusals import PLAIN_TARGET
from opconform.reference.selection_rules import where
from opconform.reference.steps import lift, narrowed, rounding_error
from opconform.reference.sum_rules import linear_sum
from opconform.spec.dtypes import FLOAT32, Array, dtype_of
from opconform.spec.errors import UsageError


@rule_for("astype")
def astype(x: Bounded, dtype: Any, *, copy: bool = True) -> Real:
    """float32 or wider changes nothing. A narrower float marks a step that a kernel may round."""
    target = np.dtype(dtype)
    if target.kind == "b":
        return x != 0
    if target.kind in "iu":
        whole: Real = np.trunc(x)
        decided = not np.any(whole.reach) and np.isfinite(whole.value).all()
        return whole.value.astype(target) if decided else whole
    if target.itemsize >= FLOAT32.size:
        return x.but()
    narrow = dtype_of(target)
    if x.uncast is not None and x.uncast[0] is narrow:
        return x.moved(np.copy)
    if x.radius is None and not x.computed and not rounding_error(x.value, narrow).any():
        return x.but()
    cast = narrowed(x, narrow).but()
    cast.uncast = narrow, x.but()
    return cast


@rule_for("__setitem__")
def with_elements(x: Bounded, index: Any, values: Real) -> Bounded:
    new = lift(values)

    def merged(field: str) -> Array:
        array = np.array(np.broadcast_to(getattr(x, field), x.shape), x.value.dtype)
        array[index] = getattr(new, field)
        return array

    inexact = x.radius is not None or new.radius is not None
    return Bounded(
        merged("value"),
        merged("reach") if inexact else None,
        merged("noise") if inexact and ARITHMETIC.get().statistics else None,
        computed=x.computed or new.computed,
        steady=x.steady or new.steady,
    )


@rule_for("add.at")
def add_at(x: Real, index: Any, values: Real) -> None:
    if not isinstance(x, Bounded):
        raise UsageError(PLAIN_TARGET)

    def scattered(terms: Array) -> Array:
        sums = np.zeros(x.shape, terms.dtype)
        np.add.at(sums, index, terms)
        return sums

    counts = scattered(np.ones(()))
    added = x + linear_sum(scattered, lift(values), int(counts.max(initial=0)))
    x.become(where(counts > 0, added, x))


@rule_for("full_like")
def full_like(x: Bounded, fill_value: Real, dtype: Any = None, *, shape: Any = None) -> Real:
    shape = x.shape if shape is None else shape
    if dtype is not None and np.dtype(dtype).kind in "biu":
        return np.full(shape, fill_value, dtype)
    return lift(fill_value).moved(lambda array: np.full(shape, array))


def _filled(value: int, x: Bounded, dtype: Any = None, *, shape: Any = None) -> Real:
    return full_like(x, value, dtype, shape=shape)


RULES.update(
    zeros_like=partial(_filled, 0), empty_like=partial(_filled, 0), ones_like=partial(_filled, 1)
)
