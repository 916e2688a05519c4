"""Cases next to the fixed ones, for faults that need three or four things at once."""

import random
from collections.abc import Iterator

from opconform.conformance.cases.drawing import PLAIN, draw
from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Choice, Size

LENGTHS = (1, 2, 3, 8, 16, 17, 19, 32, 33, 35, 48, 64, 65, 67, 129, 131, 192, 257, 301, 1031)
BUDGET = 2**13
_VARIED = ("operator", "values")


def _another(choice: Choice, rng: random.Random) -> object:
    if isinstance(choice, Size):
        return rng.choice(choice.allowed or LENGTHS[: 12 if choice.minor else None])
    if choice.span and rng.random() < 0.3:
        return choice.span.drawn(rng)
    return rng.choice(choice.rare if choice.rare and rng.random() < 0.4 else choice.common)


def neighbours(space: Space, plans: list[Plan], count: int, rng: random.Random) -> Iterator[Plan]:
    """Each is one of `plans` with two of its sizes, options or values chosen anew."""
    hosts = [plan for plan in plans if count and 8 <= plan.call.cost <= BUDGET and plan.is_plain]
    for host in rng.choices(hosts, k=count) if hosts else ():
        free = [x for x in host.choices.values() if isinstance(x, Size) or x.role in _VARIED]
        changes = {choice.name: _another(choice, rng) for choice in rng.choices(free, k=2)}
        wanted = host.description | changes
        plan = draw(space, rng.random, wanted, budget=BUDGET, firm=changes, style=PLAIN)
        if plan and plan.call.cost <= 4 * BUDGET and plan.description != host.description:
            yield plan
