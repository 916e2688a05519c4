"""Evaluates `sum` tile by tile, where even one of its sums would be a large block.

The bound on a sum needs only the totals of its terms, of their magnitudes and of their radii.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.parts import part_of, tiles
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import Bounded, Real
from opconform.reference.evaluate import Expected, Truth, evaluate
from opconform.reference.sum_rules import linear_sum, reduced_count
from opconform.spec.dtypes import Array, Shape
from opconform.spec.operator import Operator

LONGEST_SHORT_SUM = 2**15  # far past the lengths for which the statistics gate needs a variance


def terms_of_sum(operator: Operator, inputs: Sequence[Array | None], attributes: Attributes) -> int:
    """How many terms each result has; 0 for another operator, or if there is no result."""
    if operator.name != "sum" or operator.reference is not None:
        return 0
    (x,) = inputs
    assert x is not None
    return reduced_count(x, attributes["axis"]) if x.size else 0


def evaluate_long_sum(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes, rules: Arithmetic
) -> Truth:
    """As `evaluate`, in the memory of one tile."""
    if not rules.storage.is_float:  # integers are summed as they are stored
        return evaluate(operator, inputs, attributes, rules)
    (x,), axis = inputs, attributes["axis"]
    assert x is not None
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    rules = replace(rules, widest=np.float64)  # a sum that leaves its range is unjudged anyway
    kept = [1 if index in axes else size for index, size in enumerate(x.shape)]
    totals = [np.zeros(kept) for _ in ("value", "mass", "radius")]
    for _, place in tiles(x.shape):
        found = evaluate(_with(operator, _totals), [part_of(x, place)], {"axes": axes}, rules)
        into = tuple(slice(None) if index in axes else span for index, span in enumerate(place))
        for total, part in zip(totals, found.results, strict=True):
            if isinstance(part, Expected):
                with np.errstate(all="ignore"):
                    total[into] += part.value
    if not attributes["keepdims"]:
        totals = [total.squeeze(axes) for total in totals]
    summed = {"totals": totals, "terms": reduced_count(x, axis)}
    return evaluate(_with(operator, _sum_of), [], summed, rules)


@cache
def _with(operator: Operator, reference: Callable[..., Any]) -> Operator:
    """So that `evaluate` gives the terms, and then the result, what the declarations allow."""
    return replace(operator, reference=reference)


def _totals(x: Bounded, *, axes: Shape) -> list[Array | None]:
    arrays = x.value, x.magnitude, x.radius
    return [None if array is None else array.sum(axes, keepdims=True) for array in arrays]


def _sum_of(*, totals: list[Array], terms: int) -> Real:
    value, mass, radius = totals
    return linear_sum(np.asarray, Bounded(value, radius, mass=mass), terms)
