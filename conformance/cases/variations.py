"""Cases next to the fixed ones, for faults that need three or four things at once."""

import random
from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.drawing import PLAIN, draw
from opconform.conformance.cases.space import SINGLE, Plan, Space
from opconform.spec.choices import Choice, Description, Size

LENGTHS = (1, 2, 3, 8, 16, 17, 19, 32, 33, 35, 48, 64, 65, 67, 129, 131, 192, 257, 301, 1031)
BUDGET = 2**13
COSTLIEST_TWIN = 2**18
_TWIN_LAYOUTS = (
    *("permuted", "permuted", "permuted", "channels_last", "sliced", "sliced"),
    *("misaligned", "broadcast", "reversed"),
)
_VARIED = ("operator", "values")


def _is_plain(plan: Plan) -> bool:
    """Dense, with nothing that is empty and no second call."""
    layouts = {plan.description[f"{x.name}_layout"] for x in plan.call.present}
    is_empty = not all(x.size for x in plan.call.present)
    return layouts <= {"contiguous"} and not is_empty and plan.description["sequence"] == SINGLE


def _another(choice: Choice, rng: random.Random) -> object:
    if isinstance(choice, Size):
        return rng.choice(choice.allowed or LENGTHS[: 12 if choice.minor else None])
    return rng.choice(choice.rare if choice.rare and rng.random() < 0.4 else choice.common)


def neighbours(space: Space, plans: list[Plan], count: int, rng: random.Random) -> Iterator[Plan]:
    """Each is one of `plans` with two of its sizes, options or values chosen anew."""
    hosts = [plan for plan in plans if count and 8 <= plan.call.cost <= BUDGET and _is_plain(plan)]
    for host in rng.choices(hosts, k=count) if hosts else ():
        free = [x for x in host.choices.values() if isinstance(x, Size) or x.role in _VARIED]
        changes = {choice.name: _another(choice, rng) for choice in rng.choices(free, k=2)}
        wanted = host.description | changes
        plan = draw(space, rng.random, wanted, budget=BUDGET, firm=changes, style=PLAIN)
        if plan and plan.call.cost <= 4 * BUDGET and plan.description != host.description:
            yield plan


def _twins(space: Space, host: Plan, count: int, rng: random.Random) -> Iterator[Plan]:
    """Mostly one tensor differs, since a fast path's guard may overlook just that one."""
    names = [f"{x.name}_layout" for x in host.call.present if x.size > 1]
    is_image = any(len(x.shape) > 2 for x in host.call.present)
    layouts = [
        x for x in _TWIN_LAYOUTS if x in space.layouts and (is_image or x != "channels_last")
    ]
    # A large tensor has more strides to get wrong than a vector has.
    weights = [len(x.shape) for x in host.call.present if x.size > 1]
    seen: list[Description] = []
    for _ in range(count if names and layouts else 0):
        layout, roll = rng.choice(layouts), rng.random()
        changes = dict.fromkeys(names if roll < 0.15 else rng.choices(names, weights), layout)
        if roll > 0.85:
            changes.setdefault(rng.choice(names), rng.choice(layouts))
        if changes not in seen:
            seen.append(changes)
            is_same = "broadcast" not in changes.values()  # which repeats some of the values
            description = host.description | changes
            yield replace(host, description=description, twin_of=host if is_same else None)


def with_twins(space: Space, plans: list[Plan], each: float, rng: random.Random) -> Iterator[Plan]:
    """The plans, with about `each` twins after every dense one: its values in other layouts.

    A twin is cheap, since it shares its host's tensors and truth.
    """
    for plan in plans:
        yield plan
        count = int(each + rng.random())
        if count and 16 < plan.call.cost <= COSTLIEST_TWIN and _is_plain(plan):
            yield from sorted(_twins(space, plan, count, rng), key=lambda twin: not twin.twin_of)
