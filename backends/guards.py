"""Tensors on a device, and what a kernel did to the memory in and around them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opconform.backends.arrays import Arrays
from opconform.spec.dtypes import Array
from opconform.spec.layouts import Placed

LARGEST_COMPARED_AS_BYTES = 2**14  # below this, two copies cost less than a call of a ufunc


@dataclass(slots=True)
class Guarded:
    """A tensor as the kernel is given it. `placed` keeps what its buffer held before the call."""

    name: str
    placed: Placed
    buffer: Any
    tensor: Any


def guarded(arrays: Arrays, name: str, placed: Placed, old: Guarded | None = None) -> Guarded:
    """Puts a tensor on the device: into the buffer of `old`, if it fits there."""
    if (
        old
        and old.placed.placement == placed.placement
        and arrays.refill(old.buffer, placed.buffer)
    ):
        return Guarded(name, placed, old.buffer, old.tensor)
    buffer = arrays.upload(placed.buffer, placed.placement.dtype)
    return Guarded(name, placed, buffer, arrays.view(buffer, placed.placement))


def damage(arrays: Arrays, x: Guarded, *, writable: bool) -> str | None:
    """What the kernel changed that it should not have."""
    placement, before = x.placed.placement, x.placed.buffer
    if tuple(x.tensor.shape) != placement.shape:
        return f"The kernel changed the shape of {x.name}."
    after = arrays.download(x.buffer, placement.dtype)
    if not writable and _same(before, after):
        return None
    changed = (before != after).astype(before.dtype)  # as wide as an element, to be viewed as one
    elements = placement.view(changed, bits=True)
    if not writable and elements.any():
        index = np.unravel_index(np.argmax(elements), placement.shape)
        return f"The kernel modified its input {x.name}, first at {[*map(int, index)]}."
    elements[...] = 0
    if not (strays := np.count_nonzero(changed)):
        return None
    return (
        f"The kernel wrote outside the elements of {x.name}: {strays} stray, the first at offset "
        f"{int(np.argmax(changed)) - placement.offset} from its first element."
    )


def _same(before: Array, after: Array) -> bool:
    if before.nbytes <= LARGEST_COMPARED_AS_BYTES:
        return before.tobytes() == after.tobytes()
    return not np.count_nonzero(before != after)
