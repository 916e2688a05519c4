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


_EFFORTS = {"quick": Effort(1), "standard": Effort(6), "thorough": Effort(120, scale=4, rounds=3)}
QUICK_SMALL_CASES, QUICK_LONG_CASES = 16, 1


def _spread(plans: list[Plan], count: int, turn: int) -> list[Plan]:
    """About `count` of the plans. Each turn takes others, so that dtypes and seeds add up."""
    step = max(len(plans) // count, 1)
    return plans[turn % step :: step]


def planned(space: Space, effort: str, seed: int) -> list[Plan]:
    """A cell's cases in the order in which they run: the fixed ones, then the search."""
    settings, fixed = _EFFORTS[effort], FixedCases(space)
    turn = seed + space.operator.dtypes.index(space.dtype)
    if effort == "quick":
        small = fixed.small()
        plans = small[:1] + _spread(small[1:], QUICK_SMALL_CASES, turn)
        plans += fixed.strided(briefly=True)
        plans += _spread(fixed.long(), QUICK_LONG_CASES, turn)[:QUICK_LONG_CASES]
    else:
        plans = fixed.small() + fixed.strided() + fixed.exhaustive()
        plans += fixed.paired(plans) + fixed.long() + fixed.large()
    count = settings.searched * max(len(space.operator.choices), 4)
    plans = plans * settings.rounds + searched_plans(
        space, count=count, scale=settings.scale, seed=seed
    )
    return [plan.seeded(seed, space.dtype, index) for index, plan in enumerate(plans)]
