"""Rearranging bounded values, which changes no bound unless elements land on each other."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import RULES, Bounded, Real, in_shape, rule_for
from opconform.reference.refusals import UNDECIDED_INDEX
from opconform.reference.selection_rules import where
from opconform.reference.steps import lift
from opconform.reference.sum_rules import linear_sum
from opconform.spec.dtypes import Array, Shape
from opconform.spec.errors import UsageError


def _move(function: Callable[..., Any], x: Real, *args: Any, **options: Any) -> Bounded:
    if not isinstance(x, Bounded):  # then an index is
        raise UsageError(UNDECIDED_INDEX)
    return x.moved(lambda array: function(array, *args, **options))


def _join(
    function: Callable[..., Any], arrays: Sequence[Real], *args: Any, **options: Any
) -> Bounded:
    parts = [lift(part) for part in arrays]

    def joined(field: str) -> Any:
        columns = [in_shape(getattr(part, field), part.shape) for part in parts]
        return function(columns, *args, **options)

    inexact = any(part.radius is not None for part in parts)
    return Bounded(
        joined("value"),
        joined("reach") if inexact else None,
        joined("noise") if inexact and ARITHMETIC.get().statistics else None,
        computed=any(part.computed for part in parts),
        steady=any(part.steady for part in parts),
    )


def _split(function: Callable[..., Any], x: Bounded, sections: Any, axis: int = 0) -> list[Bounded]:
    """The pieces are views, as NumPy's are."""
    before = (slice(None),) * normalize_axis_index(axis, x.ndim)
    pieces = function(np.arange(x.shape[axis]), sections)
    return [x[(*before, slice(at[0], at[-1] + 1) if at.size else slice(0))] for at in pieces]


def scattered(x: Real, targets: Array, shape: Shape) -> Real:
    """A tensor of `shape` in which each element of `x` is added at its row-major target."""
    flat = in_shape(targets, x.shape).ravel()

    def add_up(array: Array) -> Array:
        sums = np.zeros(prod(shape), array.dtype)
        np.add.at(sums, flat, array.ravel())
        return sums.reshape(shape)

    if not isinstance(x, Bounded):
        return add_up(x)
    counts = np.bincount(flat, minlength=prod(shape)).reshape(shape)
    most = int(counts.max(initial=0))
    if most > 1 and counts.min() > 1:
        return linear_sum(add_up, x, most)
    # An element that has one term or none is not rounded.
    alone = x.moved(add_up)
    return alone if most <= 1 else np.where(counts > 1, linear_sum(add_up, x, most), alone)


@rule_for("pad")
def pad(x: Bounded, pad_width: Any, mode: Any = "constant", constant_values: float = 0) -> Bounded:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise UsageError(f"No error bound is known for np.pad with mode={mode!r}.")
    if np.ndim(constant_values):
        raise UsageError("Give np.pad one number for constant_values, and pad once for each.")
    padded = x.moved(lambda array: np.pad(array, pad_width, mode))
    if mode != "constant" or constant_values == 0:
        return padded
    return where(np.pad(np.ones(x.shape, bool), pad_width), padded, constant_values)


for _function in (
    *(np.reshape, np.ravel, np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis),
    *(np.expand_dims, np.squeeze, np.broadcast_to, np.copy, np.flip, np.roll, np.tile, np.repeat),
    *(np.take, np.take_along_axis, np.diagonal, np.tril, np.triu, sliding_window_view),
):
    RULES[_function.__name__] = partial(_move, _function)
RULES.update(
    concatenate=partial(_join, np.concatenate),
    stack=partial(_join, np.stack),
    split=partial(_split, np.split),
    array_split=partial(_split, np.array_split),
    shape=lambda x: x.shape,
    ndim=lambda x: x.ndim,
)
