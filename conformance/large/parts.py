"""Takes parts of arrays, and of the bounds on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import Array, Shape

TILE = 2**16  # elements whose temporaries stay in the cache


def part_of(array: Array, place: Iterable[slice]) -> Array:
    """A view, also of an array of rank 0."""
    index: Any = (*place, ...)
    return np.asarray(array[index])


def picked(array: Array, at: Array) -> Array:
    """The elements at these row-major indices."""
    if array.flags.c_contiguous:
        return array.reshape(-1).take(at)
    return np.asarray(array[np.unravel_index(at, array.shape)])


def inputs_at(inputs: Sequence[Array], shape: Shape, at: Array) -> list[Array]:
    """What an elementwise result of this shape has its elements at these indices from."""
    return [picked(np.broadcast_to(x, shape), at) for x in inputs]


def expected_part(whole: Expected, place: Sequence[Any], *, flat: bool = False) -> Expected:
    """With `flat`, `place` is one slice of the elements in row-major order."""

    def part(array: Array) -> Array:
        return part_of(array.reshape(-1) if flat else array, place)

    radius, variance = (None if x is None else part(x) for x in (whole.radius, whole.variance))
    return replace(whole, value=part(whole.value), radius=radius, variance=variance)


def tiles(shape: Shape, most: int = TILE) -> Iterator[tuple[int, tuple[slice, ...]]]:
    """Parts that follow each other in row-major order, each with its first flat index."""
    if not shape:
        yield 0, ()
        return
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= most)
    inner, whole = prod(shape[axis + 1 :]), [slice(0, size) for size in shape[axis + 1 :]]
    step = most // max(inner, 1)
    for count, outer in enumerate(np.ndindex(*shape[:axis])):
        for start in range(0, shape[axis], step):
            place = (*(slice(at, at + 1) for at in outer), slice(start, start + step), *whole)
            yield (count * shape[axis] + start) * inner, place
