"""Draws cases with several long axes at once, under any options.

Most conditions on a size are thresholds, so a case that spends its whole budget meets many of
them. For faults that need three or four things at once, such cases do more than any fixed list.
"""

import random
from math import log2

from opconform.conformance.cases.drawing import Style, draw, in_multiples, one
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.values import MEDLEY, revealing
from opconform.spec.choices import Description, Option, Size

# The costs to aim at, and how often. At 2^13 the elements cost as much as the case's overhead.
BUDGETS = {2**10: 4, 2**12: 7, 2**14: 7, 2**16: 2}
LONG_AXES = (1, 2, 2, 2, 3, 3, 4)
LONGEST_PLAIN_SUM = 512  # in a longer one, normal values may hide a wrong term


def _short(choice: Size, roll: float) -> int:
    if choice.name == "groups":
        return one((1, 1, 1, 2, 2, 3), roll)
    # Decoding and matrix-vector products have a main axis of length 1, and paths of their own.
    lengths = (1, 2, 2, 2, 2, 3, 3, 4) if choice.minor else (1, 1, 2, 2, 2, 3, 3, 4, 5)
    return in_multiples(choice, one(lengths, roll))


_START = Style(
    _short,
    {"operator": (0.15, 0.2), "layout": (1, 0), "values": (1, 0), "sequence": (0.93, 0.03)},
    dense=1,
    unlisted=0.08,
)


def _length(bits: float, rng: random.Random) -> int:
    """Whole tiles, one element more, a tail, half a tile more, or any length of that size."""
    tiles = 2 ** max(round(bits), 1)
    tail = rng.choice((3, 5, 7)) if tiles > 4 else 1
    lengths = tiles, tiles + 1, tiles + tail, tiles * 3 // 2, rng.randrange(tiles, 2 * tiles)
    return int(rng.choices(lengths, (5, 2, 7, 2, 4))[0])


def _weight(size: Size) -> float:
    return 0.15 if size.name.startswith("kernel") else 0.5 if size.minor else 1


def _long_axes(short: Plan, budget: int, rng: random.Random) -> Description:
    """New lengths for a few axes, which share at random what is left of the budget."""
    sizes = [choice for choice in short.choices.values() if isinstance(choice, Size)]
    free = [x for x in sizes if x.fit(2 * short.description[x.name]) > short.description[x.name]]
    chosen = rng.choices(free, [*map(_weight, free)], k=rng.choice(LONG_AXES)) if free else []
    shares = {size.name: rng.expovariate(1) + 0.15 for size in chosen}
    room = max(log2(budget / short.call.cost), 1)
    return {
        name: _length(log2(short.description[name]) + room * share / sum(shares.values()), rng)
        for name, share in shares.items()
    }


def _kind(values: Option, longest: int, rng: random.Random) -> str:
    kinds, roll = values.common + values.rare, rng.random()
    if roll < 0.2:
        return str(rng.choice(kinds))
    if roll < 0.55 and MEDLEY in kinds:
        return MEDLEY
    return rng.choice(revealing(kinds) * (longest > LONGEST_PLAIN_SUM) or ["normal"])


def draw_roomy(space: Space, rng: random.Random, *, scale: int) -> Plan | None:
    """A dense plan. Its twins bring the layouts."""
    budget = rng.choices([*BUDGETS], [*BUDGETS.values()])[0] * scale
    short = draw(space, rng.random, {}, budget=budget, style=_START)
    if short is None or (short.call.cost > 4 * max(BUDGETS) * scale and not space.only):
        return None  # a wide window has left no room
    changes = _long_axes(short, budget, rng)
    if isinstance(values := short.choices.get("values"), Option):
        changes["values"] = _kind(values, max(changes.values(), default=0), rng)
    return draw(space, rng.random, short.description | changes, budget=3 * budget, style=_START)
