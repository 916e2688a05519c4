"""Puts any inputs into calls that a kernel takes, under one setting of the attributes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from opconform.backends.runner import Invocation
from opconform.conformance.cases.placing import blank_output, place
from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Description, Option, Size
from opconform.spec.dtypes import BY_NUMPY, Array, DType, Shape
from opconform.spec.layouts import Placed

LARGEST_KEPT = 2**16  # values of an operand whose tensor is kept for the next call


def _size(plan: Plan) -> int:
    return prod(plan.call.result)


def plan_holding(space: Space, setting: Description, count: int) -> Plan | None:
    """Tensors of `count` elements each, or as near to that as the kernel's restrictions allow."""
    plan = space.described(setting)
    for rank in () if plan is None else (plan.description.get("rank", 0), 2):
        assert plan is not None
        if plan.description.get("rank", 0) <= rank and _size(plan) < count:
            plan = space.described({**plan.description, "rank": rank}) or plan
        for name in [name for name, choice in plan.choices.items() if isinstance(choice, Size)]:
            if 0 < _size(plan) < count:
                longer = -(-count * plan.description[name] // _size(plan))
                grown = space.described({**plan.description, name: longer})
                plan = grown if grown and _is_one_to_one(grown) else plan
    return plan if plan and _is_one_to_one(plan) else None


def _is_one_to_one(plan: Plan) -> bool:
    return all(tensor.size == _size(plan) > 0 for tensor in plan.call.tensors)


def settings_of(space: Space, chosen: Description | None = None) -> Iterator[Description]:
    """Each combination of the attributes' common values."""
    chosen = chosen or {}
    if (plan := space.described(chosen)) is None:
        return
    for name in plan.call.attributes:
        if name not in chosen and isinstance(choice := plan.choices.get(name), Option):
            for value in choice.common:
                yield from settings_of(space, {**chosen, name: value})
            return
    yield chosen


def _placed(values: Array, whole: Shape, shape: Shape, layout: str) -> Placed:
    """`values` broadcast to `whole`, then in `shape`, repeated if that has room to spare."""
    bits = np.broadcast_to(values.view(BY_NUMPY[values.dtype].bits), whole)
    fitted = bits.reshape(shape) if bits.size == prod(shape) else np.resize(bits, shape)
    return place(fitted.view(values.dtype), layout)


@lru_cache(2)
def _kept(raw: bytes, dtype: DType, own: Shape, whole: Shape, shape: Shape, layout: str) -> Placed:
    return _placed(np.frombuffer(raw, dtype.numpy).reshape(own), whole, shape, layout)


@dataclass(frozen=True)
class Deferred:
    """A call that is made up in the kernel's process, since its operands are far smaller."""

    operands: Sequence[Array]  # they broadcast together
    shapes: Sequence[Shape]
    layout: str
    attributes: dict[str, Any]
    out: tuple[DType, Shape, bool] | None  # the last is whether it goes in a tuple

    def __reduce__(self) -> tuple[Any, ...]:
        return _invocation, tuple(vars(self).values())

    def made(self) -> Invocation:
        return _invocation(*vars(self).values())


def _invocation(
    operands: Sequence[Array],
    shapes: Sequence[Shape],
    layout: str,
    attributes: dict[str, Any],
    out: tuple[DType, Shape, bool] | None,
) -> Invocation:
    whole = np.broadcast_shapes(*(x.shape for x in operands))
    tensors = tuple(
        _kept(x.tobytes(), BY_NUMPY[x.dtype], x.shape, whole, shape, layout)
        if position and x.size <= LARGEST_KEPT
        else _placed(x, whole, shape, layout)
        for position, (x, shape) in enumerate(zip(operands, shapes, strict=True))
    )
    if out is None:
        return Invocation(tensors, attributes)
    blank = blank_output(*out[:2])
    return Invocation(tensors, attributes, out=(blank,) if out[2] else blank)


def flattened(operands: Sequence[Array]) -> list[Array]:
    return [x.reshape(-1) for x in np.broadcast_arrays(*operands)]


def calls_for(
    operands: Sequence[Array], plan: Plan, space: Space, out: DType | None
) -> list[Deferred]:
    """The results of these calls, one after another, start with those for `operands`."""
    count, each = np.broadcast(*operands).size, _size(plan)
    pieces = [operands]
    if count > each:
        flat = flattened(operands)
        pieces = [[x[start : start + each] for x in flat] for start in range(0, count, each)]
    shapes = [tensor.shape for tensor in plan.call.tensors]
    blank = None if out is None else (out, plan.call.result, bool(space.operator.forward))
    return [Deferred(x, shapes, space.layouts[0], plan.call.attributes, blank) for x in pieces]
