"""Cases next to the fixed ones, for faults that need three or four things at once."""

import random
from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.drawing import PLAIN, draw
from opconform.conformance.cases.space import SINGLE, Plan, Space
from opconform.spec.choices import Choice, Description, Size

LENGTHS = (1, 2, 3, 8, 16, 17, 19, 32, 33, 35, 48, 64, 65, 67, 129, 131, 192, 257, 301, 1031)
BUDGET = 2**13
COSTLIEST_TWIN = 2**15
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


def with_twins(space: Space, plans: list[Plan], share: float, rng: random.Random) -> Iterator[Plan]:
    """The plans, a share of the dense ones followed by the same values in other layouts.

    A twin is cheap, since it shares the truth of the plan before it.
    """
    others = [layout for layout in space.layouts[1:] if layout != "odd_strides"]
    for plan in plans:
        yield plan
        if rng.random() >= share:
            continue
        names = [f"{x.name}_layout" for x in plan.call.present if x.size > 1]
        if others and names and 16 < plan.call.cost <= COSTLIEST_TWIN and _is_plain(plan):
            changed = {rng.choice(names), *(name for name in names if rng.random() < 0.2)}
            layouts: Description = {name: rng.choice(others) for name in sorted(changed)}
            yield replace(plan, description=plan.description | layouts, is_twin=True)
