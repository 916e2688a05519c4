"""Draws a plan from rolls of dice, which Hypothesis or a seeded generator supplies."""

from bisect import bisect_right
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Choice, Description, Infeasible, Option, Size

Dice = Callable[[], float]  # uniform in [0, 1)

# Vector and tile widths with their neighbours, and several blocks plus a tail.
BOUNDARIES = (
    *(0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 101),
    *(127, 128, 129, 197, 255, 256, 257, 384, 512, 513, 1000, 1024, 1025, 2048, 2049, 4096),
)
OVERRUN = 16  # a pinned size may cost this many budgets, but not the square of itself
COSTLIEST = 2**23  # a plan may overrun its budget no further, whatever a kernel's restrictions


def one[T](options: Sequence[T], roll: float) -> T:
    return options[int(roll * len(options))]


def _within(roll: float, low: float, high: float) -> float:
    """A roll known to lie in [low, high), as a roll of its own."""
    return (roll - low) / (high - low)


@dataclass(frozen=True)
class Style:
    """How the choices that nobody asked for are made.

    `shares` has, for each role, how often the simplest value is taken outright, and how often a
    rare one. `dense` and `alike` are how often all tensors are contiguous, or share one layout.
    """

    size: Callable[[Size, float], int]
    shares: dict[str, tuple[float, float]]
    dense: float = 0.5
    alike: float = 0.15
    equal_axes: float = 0.0  # which hide a mix-up's shape
    unlisted: float = 0.0  # how often an option that has a span takes a value from it


def in_multiples(choice: Size, size: int) -> int:
    return size * choice.multiple_of + max(choice.least - 1, 0)


def _small_size(choice: Size, roll: float) -> int:
    size = one((1, 1, 2, 2, 3, 3, 4, 5), roll * 97 % 1)
    if choice.name == "groups" and roll * 31 % 1 < 0.3:
        size = 1
    return in_multiples(choice, size) if roll * 89 % 1 < 0.75 else size


def _any_size(choice: Size, roll: float) -> int:
    if roll < (0.8 if choice.minor else 0.45):
        return _small_size(choice, roll)
    if roll > 0.99:
        return 0
    arbitrary = 6 + int(_within(roll, 0.88, 0.99) ** 2 * 90)
    size = arbitrary if roll > 0.88 else one(BOUNDARIES[5:21], roll * 97 % 1)
    return in_multiples(choice, size) if roll * 89 % 1 < 0.75 else size


def _plain_size(choice: Size, roll: float) -> int:
    if choice.name == "groups":
        return one((1, 1, 1, 1, 2, 2, 3, 4), roll)
    if choice.minor:
        return in_multiples(choice, one((1, 2, 2, 2, 2, 3, 3, 3, 4), roll))
    return in_multiples(choice, one((1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 16, 16, 19), roll))


_ANY_SHARES = {
    "operator": (0.1, 0.15),
    "layout": (0.3, 0),
    "values": (0.3, 0.35),
    "sequence": (0.8, 0.08),
}
SMALL = Style(_small_size, _ANY_SHARES)
ANY = Style(_any_size, _ANY_SHARES, equal_axes=0.06)
# The background of a case that is there for one choice. An axis of length 1, a NaN or an odd
# layout beside that choice would more often hide a fault than show another.
PLAIN = Style(
    _plain_size,
    {"operator": (0.25, 0.08), "layout": (0.3, 0), "values": (0.75, 0.12), "sequence": (0.93, 0)},
    dense=0.8,
    alike=0.06,
)


class _Proposals:
    """Proposes each choice. Sizes and layouts follow one roll for the whole case."""

    def __init__(self, dice: Dice, wanted: Description, style: Style) -> None:
        self._dice, self._wanted, self._style = dice, wanted, style
        self._layouts, self._sizes = dice(), dice()

    def __call__(self, choice: Choice) -> Any:
        if choice.name in self._wanted:
            return self._wanted[choice.name]
        roll, style = self._dice(), self._style
        if not isinstance(choice, Size):
            proposal = self._option(choice, roll)
        elif choice.allowed:
            proposal = one(choice.allowed, roll)
        elif self._sizes < style.equal_axes:
            proposal = one((2, 3, 4, 8), self._sizes / style.equal_axes)
        else:
            proposal = style.size(choice, roll)
        self._wanted[choice.name] = proposal
        return proposal

    def _option(self, choice: Option, roll: float) -> Any:
        style = self._style
        if choice.role == "layout":
            # Fast paths want every tensor dense, or all of them laid out alike.
            if self._layouts < style.dense:
                return choice.common[0]
            if self._layouts < (limit := style.dense + style.alike):
                return one(choice.common, _within(self._layouts, style.dense, limit))
        if choice.span and style.unlisted and self._dice() < style.unlisted:
            return choice.span.drawn(Random(roll))
        plain, rare = style.shares[choice.role]
        if roll < plain:
            return choice.common[0]
        if choice.rare and roll > 1 - rare:
            return one(choice.rare, _within(roll, 1 - rare, 1))
        return one(choice.common, roll * 101 % 1)


def draw(
    space: Space,
    dice: Dice,
    wanted: Description,
    *,
    budget: int,
    firm: Container[str] = (),
    style: Style = ANY,
) -> Plan | None:
    """A plan with what is `wanted`, and sizes other than the `firm` ones cut to the budget."""
    wanted = dict(wanted)
    proposals = _Proposals(dice, wanted, style)
    try:
        plan = space.plan(proposals)
        while plan.call.cost > budget and _cut(plan, wanted, budget, firm):
            plan = space.plan(proposals)
    except Infeasible:
        return None
    return plan if plan.call.cost <= max(COSTLIEST, budget) else None


def _cut(plan: Plan, wanted: Description, budget: int, firm: Container[str]) -> bool:
    """Shortens the longest sizes in `wanted` until the cost should fit. False if none can be."""
    telling = {
        name: choice.telling
        for name, choice in plan.choices.items()
        if isinstance(choice, Size) and name not in firm and wanted[name] > choice.telling
    }
    simplest = {name: plan.choices[name].fit(length) for name, length in telling.items()}
    sizes = {name: plan.description[name] for name in simplest}
    cost, any_cut = float(plan.call.cost), False
    while cost > budget:
        reducible = [
            name
            for name in sizes
            if sizes[name] > simplest[name] > 0 and wanted[name] > telling[name]
        ]
        if not reducible:
            break
        name = max(reducible, key=lambda each: sizes[each] / simplest[each])
        size = min(sizes[name], wanted[name])
        target = size * 2 // 3 if cost < 8 * budget else size // 3
        wanted[name] = max(BOUNDARIES[bisect_right(BOUNDARIES, target) - 1], telling[name])
        shortened = max(wanted[name], simplest[name])
        cost *= shortened / sizes[name]
        sizes[name], any_cut = shortened, True
    return any_cut


def draw_any(space: Space, dice: Dice, *, scale: int) -> Plan | None:
    """A plan from anywhere in the space. Most are small, and many have one long axis."""
    sizes = [name for name, choice in space.operator.choices.items() if isinstance(choice, Size)]
    roll, wanted = dice(), {}
    if sizes and roll < 0.45:
        length = dice()
        arbitrary = int(2 ** (2 + 10 * length))
        wanted[one(sizes, roll / 0.45)] = one((arbitrary, one(BOUNDARIES, length)), dice())
    budget = one((*[2**11] * 6, *[2**13] * 3, 2**15), roll * 53 % 1) * scale
    plan = draw(space, dice, wanted, budget=budget, firm=wanted)
    if plan and plan.call.cost > OVERRUN * budget:
        return draw(space, dice, wanted, budget=OVERRUN * budget)
    return plan
