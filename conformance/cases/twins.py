"""Cases again with the same values, in other layouts.

A twin is cheap, since it shares its host's tensors and truth.
"""

import random
from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Description
from opconform.spec.domain import Tensor

COSTLIEST = 2**18


def _layouts_for(tensor: Tensor) -> dict[str, float]:
    """The layouts that would change the tensor, each with a weight."""
    axes = sum(size > 1 for size in tensor.shape)
    return {
        "permuted": 3 * (axes > 1),
        "channels_last": axes > 1 and len(tensor.shape) > 2,
        "sliced": 2 * (axes > 0),
        "reversed": axes > 0,
        "misaligned": 1,
        "odd_strides": 1 in tensor.shape and axes > 0,
        # Indices and masks are expanded more often than not.
        "broadcast": (axes > 0) * (6 if tensor.is_index else 1.5),
    }


def _twins(space: Space, host: Plan, count: int, rng: random.Random) -> list[Plan]:
    """Mostly one tensor differs, since a fast path's guard may overlook just that one."""
    changes = {
        (f"{tensor.name}_layout", layout): weight
        for tensor in host.call.present
        for layout, weight in _layouts_for(tensor).items()
        if weight and layout in space.layouts
    }
    drawn: list[Description] = []
    for _ in range(count if changes else 0):
        (name, layout), second = rng.choices([*changes], [*changes.values()], k=2)
        layouts, roll = {name: layout}, rng.random()
        if roll < 0.15:
            layouts = {other: layout for other, each in changes if each == layout}
        elif roll < 0.3:
            layouts = dict([second]) | layouts
        drawn += [layouts] * (layouts not in drawn)
    # A broadcast tensor has fewer values, and so another truth. Such cases come last.
    drawn.sort(key=lambda layouts: "broadcast" in layouts.values())
    return [
        replace(
            host,
            description=host.description | layouts,
            twin_of=None if "broadcast" in layouts.values() else host,
        )
        for layouts in drawn
    ]


def with_twins(space: Space, plans: list[Plan], each: float, rng: random.Random) -> Iterator[Plan]:
    """The plans, with about `each` twins after every plain one."""
    for plan in plans:
        yield plan
        count = int(each + rng.random())
        if count and 16 < plan.call.cost <= COSTLIEST and plan.is_plain:
            yield from _twins(space, plan, count, rng)
