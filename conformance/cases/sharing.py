"""Lets tensors share memory, as in x * x and a @ a.T, for which libraries have shortcuts."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from opconform.backends.runner import Invocation
from opconform.spec.domain import Call, Tensor
from opconform.spec.layouts import ALIGNMENT, Placed, Placement, poison


def _transposed(placement: Placement) -> Placement:
    shape, strides = ((*x[:-2], *x[:-3:-1]) for x in (placement.shape, placement.strides))
    return replace(placement, shape=shape, strides=strides, layout="permuted")


def _can_hold(tensor: Tensor, other: Tensor) -> bool:
    """Whether the values of `other` are valid in `tensor`."""
    is_valid = tensor.dtype.is_float and not tensor.values.binding and tensor.values.nan
    return is_valid and tensor.dtype is other.dtype and other.name != "dy"


def with_shared_tensor(invocation: Invocation, call: Call, *, mirrored: bool) -> Invocation:
    """The last two tensors that can be one are made one. Unchanged if there are none."""
    tensors = [*invocation.tensors]
    for first, second in [*combinations(range(len(tensors)), 2)][::-1]:
        owner, other = tensors[first], tensors[second]
        if owner and other and _can_hold(call.tensors[second], call.tensors[first]):
            is_matrix = len(owner.placement.shape) > 1
            placement = _transposed(owner.placement) if mirrored and is_matrix else owner.placement
            if placement.shape == other.placement.shape:
                tensors[second] = Placed(placement, owner.buffer)
                break
    return replace(invocation, tensors=tuple(tensors))


def in_one_buffer(invocation: Invocation) -> Invocation:
    """The tensors of the last one's dtype become parts of one allocation, as chunks are."""
    tensors = [*invocation.tensors]
    present = {at: placed for at, placed in enumerate(tensors) if placed}
    dtype = present[max(present)].placement.dtype
    parts = {at: placed for at, placed in present.items() if placed.placement.dtype is dtype}
    unit = ALIGNMENT // dtype.size
    step = -(-max(placed.buffer.size for placed in parts.values()) // unit) * unit
    buffer = np.full(step * len(parts), poison(dtype), dtype.bits)
    for start, (at, placed) in zip(range(0, buffer.size, step), parts.items(), strict=True):
        buffer[start : start + placed.buffer.size] = placed.buffer
        placement = replace(placed.placement, offset=start + placed.placement.offset)
        tensors[at] = Placed(placement, buffer)
    return replace(invocation, tensors=tuple(tensors))
