"""Draws a plan from rolls of dice, which Hypothesis or a seeded generator supplies."""

from bisect import bisect_right
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar

from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Choice, Description, Infeasible, Option, Size

T = TypeVar("T")
Dice = Callable[[], float]  # uniform in [0, 1)

# Vector and tile widths with their neighbours, and several blocks plus a tail.
BOUNDARIES = (
    *(0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 96, 101),
    *(127, 128, 129, 197, 255, 256, 257, 384, 512, 513, 1000, 1024, 1025, 2048, 2049, 4096),
)
OVERRUN = 16  # a pinned size may cost this many budgets, but not the square of itself
COSTLIEST = 2**23  # no plan is run that costs more, whatever a kernel's restrictions ask for


def one(options: Sequence[T], roll: float) -> T:
    return options[int(roll * len(options))]


def _within(roll: float, low: float, high: float) -> float:
    """A roll known to lie in [low, high), as a roll of its own."""
    return (roll - low) / (high - low)


class _Proposals:
    """Proposes each choice. Sizes and layouts follow one style for the whole case."""

    def __init__(self, dice: Dice, wanted: Description, *, small: bool) -> None:
        self._dice, self._wanted, self._small = dice, wanted, small
        self._layout_style, self._size_style = dice(), dice()

    def __call__(self, choice: Choice) -> Any:
        if choice.name not in self._wanted:
            roll = self._dice()
            proposal = (
                self._size(choice, roll) if isinstance(choice, Size) else self._option(choice, roll)
            )
            self._wanted[choice.name] = proposal
        return self._wanted[choice.name]

    def _size(self, choice: Size, roll: float) -> int:
        if choice.allowed:
            return one(choice.allowed, roll)
        if self._size_style < 0.06 and not self._small:
            return one((2, 3, 4, 8), self._size_style / 0.06)  # equal axes hide a mix-up's shape
        if self._small or roll < (0.8 if choice.minor else 0.45):
            size = one((1, 1, 2, 2, 3, 3, 4, 5), roll * 97 % 1)
            if choice.name == "groups" and roll * 31 % 1 < 0.3:
                size = 1
        elif roll > 0.99:
            return 0
        elif roll > 0.88:
            size = 6 + int(_within(roll, 0.88, 0.99) ** 2 * 90)
        else:
            size = one(BOUNDARIES[5:21], roll * 97 % 1)
        if roll * 89 % 1 < 0.75:
            return size * choice.multiple_of + max(choice.least - 1, 0)
        return size

    def _option(self, choice: Option, roll: float) -> Any:
        if choice.role == "layout":
            # Fast paths want every tensor dense, or all of them laid out alike.
            if self._layout_style < 0.5:
                return choice.simplest
            if self._layout_style < 0.65:
                return one(choice.common, _within(self._layout_style, 0.5, 0.65))
        plain, rare = _SHARES[choice.role]
        if roll < plain:
            return choice.simplest
        if choice.rare and roll > 1 - rare:
            return one(choice.rare, _within(roll, 1 - rare, 1))
        return one(choice.common, roll * 101 % 1)


# For each role, how often the simplest value is taken outright, and how often a rare one.
_SHARES = {
    "operator": (0.1, 0.15),
    "layout": (0.3, 0),
    "values": (0.3, 0.35),
    "sequence": (0.8, 0.08),
}


def draw(
    space: Space,
    dice: Dice,
    wanted: Description,
    *,
    budget: int,
    firm: Container[str] = (),
    small: bool = False,
) -> Plan | None:
    """A plan with what is `wanted`, and sizes other than the `firm` ones cut to the budget."""
    wanted = dict(wanted)
    proposals = _Proposals(dice, wanted, small=small)
    try:
        plan = space.plan(proposals)
        while plan.call.cost > budget and _cut(plan, wanted, budget, firm):
            plan = space.plan(proposals)
    except Infeasible:
        return None
    return plan if plan.call.cost <= COSTLIEST else None


def _cut(plan: Plan, wanted: Description, budget: int, firm: Container[str]) -> bool:
    """Shortens the longest sizes in `wanted` until the cost should fit. False if none can be."""
    simplest = {
        name: choice.simplest
        for name, choice in plan.choices.items()
        if isinstance(choice, Size) and name not in firm and wanted[name] > 1
    }
    sizes = {name: plan.description[name] for name in simplest}
    cost, any_cut = float(plan.call.cost), False
    while cost > budget:
        reducible = [
            name for name in sizes if sizes[name] > simplest[name] > 0 and wanted[name] > 1
        ]
        if not reducible:
            break
        name = max(reducible, key=lambda each: sizes[each] / simplest[each])
        size = min(sizes[name], wanted[name])
        target = size * 2 // 3 if cost < 8 * budget else size // 3
        wanted[name] = max(BOUNDARIES[bisect_right(BOUNDARIES, target) - 1], 1)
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
