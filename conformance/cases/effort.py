"""How many cases a cell gets."""

from dataclasses import dataclass

from opconform.conformance.cases.boundaries import FixedCases
from opconform.conformance.cases.search import searched_plans
from opconform.conformance.cases.space import Plan, Space


@dataclass(frozen=True)
class Effort:
    searched: int  # Hypothesis examples for each named choice of the operator
    scale: int = 1  # a factor on the size of those
    rounds: int = 1  # how often the fixed cases are run, with new values


_EFFORTS = {"quick": Effort(1), "standard": Effort(8), "thorough": Effort(120, scale=4, rounds=3)}
QUICK_SMALL_CASES, QUICK_LONG_CASES = 32, 2


def _spread(plans: list[Plan], count: int) -> list[Plan]:
    return plans[:: max(len(plans) // count, 1)]


def planned(space: Space, effort: str, seed: int) -> list[Plan]:
    """A cell's cases in the order in which they run: the fixed ones, then the search."""
    settings, fixed = _EFFORTS[effort], FixedCases(space)
    if effort == "quick":
        plans = _spread(fixed.small(), QUICK_SMALL_CASES) + _spread(fixed.long(), QUICK_LONG_CASES)
    else:
        plans = (fixed.small() + fixed.paired() + fixed.long() + fixed.large()) * settings.rounds
    count = settings.searched * max(len(space.operator.choices), 4)
    plans += searched_plans(space, count=count, scale=settings.scale, seed=seed)
    return [plan.seeded(seed, space.dtype, index) for index, plan in enumerate(plans)]
