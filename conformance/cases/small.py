"""Draws small cases under unusual options. They cost little, so there can be many."""

import random
from collections.abc import Iterator
from dataclasses import replace

from opconform.conformance.cases.drawing import ANY, PLAIN, Style, draw, one
from opconform.conformance.cases.space import Plan, Space

BUDGET = 2**11
_VARIED = replace(PLAIN, shares=PLAIN.shares | {"operator": (0.0, 0.2)})
_UNLISTED = replace(_VARIED, size=ANY.size, unlisted=0.65)
_SHORTEST = replace(_VARIED, size=lambda _, roll: 1)
_NEARLY_SHORTEST = replace(_VARIED, size=lambda _, roll: one((1, 1, 2), roll))


def _drawn(space: Space, style: Style, count: int, rng: random.Random) -> Iterator[Plan]:
    """Up to `count`, since a wide window leaves no case small."""
    for _ in range(count):
        plan = draw(space, rng.random, {}, budget=BUDGET, style=style)
        if plan and plan.call.cost <= 16 * BUDGET:
            yield plan


def unlisted(space: Space, count: int, rng: random.Random) -> Iterator[Plan]:
    """With values that no list has: any stride, shift or set of axes."""
    return _drawn(space, _UNLISTED, count, rng)


def shortest(space: Space, count: int, rng: random.Random) -> Iterator[Plan]:
    """Compilers drop the loops, masks and indices of axes of length 1."""
    for style in (_SHORTEST, _NEARLY_SHORTEST):
        yield from _drawn(space, style, count // 2, rng)
