"""Which cases a cell gets: the fixed ones, a search, and variations of both."""

import random
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.fixed import fixed_plans, sharers_of, vast_plans
from opconform.conformance.cases.neighbours import neighbours
from opconform.conformance.cases.small import shortest, unlisted
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.twins import with_twins
from opconform.spec.choices import Option
from opconform.spec.dtypes import DType


@dataclass(frozen=True)
class Effort:
    anywhere: float  # cases from anywhere in the domain, for each named choice of the operator
    roomy: float = 0  # cases with several long axes, for each thing that may select a path
    neighbours: float = 0  # variations of the fixed cases, for each pair of named choices
    unlisted: float = 0  # cases with any values of the attributes, for each that has a span
    shortest: float = 0  # cases whose axes have length 1 or 2, for each option
    scale: int = 1  # a factor on the size of the drawn cases
    rounds: int = 1  # how often the fixed cases are run, with new values


_EFFORTS = {
    "quick": Effort(0.5),
    "standard": Effort(2, roomy=18, neighbours=0.25, unlisted=32, shortest=6),
    "thorough": Effort(30, roomy=70, neighbours=2, unlisted=300, shortest=30, scale=4, rounds=2),
}
TWINS_OF_FIXED, TWINS_OF_DRAWN = 0.75, 3  # for each plain case


def _drawn_plans(
    space: Space, effort: str, seed: int, share: float, rng: random.Random
) -> list[Plan]:
    settings, choices = _EFFORTS[effort], _choices(space)
    anywhere, roomy = int(settings.anywhere * choices), int(share * settings.roomy * _paths(space))
    if effort == "quick":
        # Starting Hypothesis costs several times what these few draws and their cases do.
        return [*filter(None, (draw_any(space, rng.random, scale=1) for _ in range(anywhere)))]
    from opconform.conformance.cases.search import searched_plans

    plans = searched_plans(space, anywhere=anywhere, roomy=roomy, scale=settings.scale, seed=seed)
    if effort == "thorough":
        plans += vast_plans(space)
    return plans


def _small_plans(space: Space, settings: Effort, share: float, rng: random.Random) -> list[Plan]:
    choices = (x for name, x in space.operator.choices.items() if name not in space.only)
    options = [x for x in choices if isinstance(x, Option) and x.name != "rank"]
    spans = sum(option.span is not None for option in options)
    if any(isinstance(option.simplest, tuple) for option in options):
        spans = max(spans, 3)  # each entry of a tuple meets a size of its own
    return [
        *unlisted(space, int(share * settings.unlisted * spans), rng),
        *shortest(space, int(share * settings.shortest * len(options)), rng),
    ]


def _choices(space: Space) -> int:
    return max(len(space.operator.choices), 4)


def _paths(space: Space) -> int:
    """A rough count of what may select a path. A kernel of one shape mostly has one flat loop."""
    operator = space.operator
    if operator.is_elementwise and "broadcast" not in operator.choices:
        return 3 + len(operator.attributes)
    return max(len(operator.choices), 10)


def planned(space: Space, effort: str, seed: int, beside: Collection[DType] = ()) -> list[Plan]:
    """A cell's cases in the order in which they run: the fixed ones, then the search.

    `beside` has the dtypes in which the run tests this kernel.
    """
    settings, sharers = _EFFORTS[effort], sharers_of(space, effort, beside)
    share = 1 / len(sharers) if space.dtype in sharers else 0
    rng = random.Random(f"{seed} {space.operator.name} {space.dtype}")
    fixed = fixed_plans(space, effort, seed, beside)
    drawn = _drawn_plans(space, effort, seed, share, rng)
    drawn += neighbours(space, fixed, int(share * settings.neighbours * _choices(space) ** 2), rng)
    fixed *= settings.rounds
    small = _small_plans(space, settings, share, rng)
    plans: list[Plan] = []
    index = count()
    for family, twins in ((fixed, share * TWINS_OF_FIXED), (small, 0), (drawn, TWINS_OF_DRAWN)):
        seeded = [plan.seeded(seed, space.dtype, next(index)) for plan in family]
        plans += with_twins(space, seeded, twins if share else 0, rng)
    return plans
