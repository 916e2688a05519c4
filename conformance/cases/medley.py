"""Several kinds of values in one tensor, so that one case tries them all."""

from dataclasses import replace

import numpy as np

from opconform.conformance.cases.recipe import Recipe
from opconform.conformance.cases.values import NON_FINITE_KINDS, fill, repeated
from opconform.spec.dtypes import Array, Shape

# Seven, so that each kind comes to every lane of a vector.
_FOR_ELEMENTS = ("normal", "wide", "ties", "spread", "specials", "normal", "midpoints")
_FOR_ROWS = (
    *("nan", "infinity", "ties", "offset", "gaps", "ramp", "negative", "huge", "tiny", "wide"),
    *("specials", "spike", "constant", "spread", "positive", "two values", "nan", "gaps"),
)
MOST_SLABS = 6


def _part(r: Recipe, kind: str, shape: Shape) -> Array:
    if r.finite_only and kind in NON_FINITE_KINDS:
        kind = "normal"
    tensor = replace(r.tensor, shape=shape)
    return fill(replace(r, kind=kind, tensor=tensor, count=min(tensor.size, r.count)))


def _element_by_element(r: Recipe) -> Array:
    length = r.count // len(_FOR_ELEMENTS) + 2
    mixed = np.stack([_part(r, kind, (length,)) for kind in _FOR_ELEMENTS], -1).ravel()
    start = r.randomness.below(len(_FOR_ELEMENTS))
    return repeated(mixed[start : start + r.count], r.tensor)


def _slab_by_slab(r: Recipe) -> Array:
    """Each row is of one kind, since a NaN would hide the rest of its row."""
    shape = r.tensor.shape
    along = {axis % len(shape) for axis in r.tensor.values.along}
    across = [1 if axis in along else size for axis, size in enumerate(shape)]
    axis = across.index(max(across))
    count, slabs = min(across[axis], MOST_SLABS), []
    for at in range(count):
        size = len(range(at, shape[axis], count))
        kind = _FOR_ROWS[r.randomness.below(len(_FOR_ROWS))]
        slabs.append(
            _part(replace(r, singled_out=True), kind, (*shape[:axis], size, *shape[axis + 1 :]))
        )
    return np.concatenate(slabs, axis)


def medley(r: Recipe, *, has_rows: bool) -> Array:
    """`has_rows` tells whether the elements of any of the call's tensors meet along an axis."""
    if r.count and r.tensor.values.along:
        return _slab_by_slab(r)
    if r.count and not has_rows and not r.tensor.is_index and (r.singled_out or r.pick(0, 1)):
        return _element_by_element(r)
    return fill(replace(r, kind="normal"))
