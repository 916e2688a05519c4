"""Which cases a cell gets."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from opconform.conformance.cases import boundaries, thresholds
from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.pairs import paired_plans
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.survey import SAMPLES, Deferred, Survey
from opconform.conformance.cases.typical import MAIN_SCENES, TypicalCases
from opconform.spec.dtypes import FLOATS


@dataclass(frozen=True)
class Effort:
    searched: float  # Hypothesis examples for each named choice of the operator
    scale: int = 1  # a factor on the size of those
    rounds: int = 1  # how often the fixed cases are run, with new values


_EFFORTS = {"quick": Effort(0.5), "standard": Effort(3), "thorough": Effort(120, scale=4, rounds=3)}
QUICK_SMALL_CASES, QUICK_SAMPLES = 12, 12


def _made(*families: Iterable[Deferred]) -> list[Plan]:
    return [plan for deferred in chain(*families) if (plan := deferred())]


def _some(count: int, turn: int, *families: Iterable[Deferred]) -> list[Plan]:
    """Up to `count`, evenly spread. Each turn takes others, so that dtypes and seeds add up."""
    deferred = [*chain(*families)]
    step = max(-(-len(deferred) // count), 1)
    return _made(deferred[turn % step :: step])


def _quick(survey: Survey, turn: int) -> list[Plan]:
    plans = TypicalCases(survey, scenes=2).small()
    plans += _some(
        QUICK_SMALL_CASES if survey.space.dtype in FLOATS else QUICK_SMALL_CASES // 2,
        turn,
        boundaries.each_option(survey, plans),
        boundaries.each_kind_of_values(survey),
        boundaries.each_boundary(survey),
        boundaries.equal_axes(survey),
    )
    plans += _made(boundaries.each_layout(survey, briefly=True), boundaries.telling_values(survey))
    return plans + _some(1, turn, thresholds.long_axes(survey))


def _lean(survey: Survey, turn: int) -> list[Plan]:
    """For a dtype that shares its indexing with the usual floats, and differs in its values."""
    plans = TypicalCases(survey, scenes=MAIN_SCENES).small()
    plans += _made(
        boundaries.each_option(survey, plans),
        boundaries.each_kind_of_values(survey),
        boundaries.each_layout(survey),
        boundaries.every_value(survey),
    )
    lengths = boundaries.each_boundary(survey), boundaries.usual_lengths(survey)
    plans += _some(32, turn, *lengths, boundaries.equal_axes(survey))
    plans += _some(6, turn, thresholds.long_axes(survey), thresholds.samples(survey))
    return plans + _made(thresholds.bulky(survey, briefly=True))


def _full(survey: Survey) -> list[Plan]:
    typical = TypicalCases(survey)
    plans = typical.small()
    plans += _made(
        boundaries.each_option(survey, plans),
        boundaries.each_kind_of_values(survey),
        boundaries.each_boundary(survey),
        boundaries.usual_lengths(survey),
        boundaries.equal_axes(survey),
        boundaries.each_layout(survey),
        boundaries.every_value(survey),
    )
    plans += [*typical.varied(), *typical.each_axis_laid_out()]
    plans += [*paired_plans(survey, plans)]
    return plans + _made(
        thresholds.long_axes(survey),
        thresholds.long_and_unusual(survey),
        thresholds.long_and_wide(survey),
        thresholds.samples(survey),
        thresholds.longest_axes(survey),
        thresholds.bulky(survey),
    )


def fixed_plans(space: Space, effort: str, seed: int, *, beside_floats: bool = False) -> list[Plan]:
    survey = Survey(space, QUICK_SAMPLES if effort == "quick" else SAMPLES)
    dtypes = space.operator.dtypes
    turn = seed + dtypes.index(space.dtype)
    if effort == "quick":
        fixed = _quick(survey, turn)
    elif effort == "standard" and space.dtype not in FLOATS and beside_floats:
        fixed = _lean(survey, turn)
    else:
        fixed = _full(survey)
    return [*filter(None, [space.described({})]), *fixed]


def planned(space: Space, effort: str, seed: int, *, beside_floats: bool = False) -> list[Plan]:
    """A cell's cases in the order in which they run: the fixed ones, then the search.

    `beside_floats` says that the run also tests this kernel in one of the four floats.
    """
    settings = _EFFORTS[effort]
    count = int(settings.searched * max(len(space.operator.choices), 4))
    plans = fixed_plans(space, effort, seed, beside_floats=beside_floats) * settings.rounds
    if effort == "quick":
        # Starting Hypothesis costs several times what these few draws and their cases do.
        dice = random.Random(f"{seed} {space.operator.name} {space.dtype}").random
        plans += filter(None, (draw_any(space, dice, scale=1) for _ in range(count)))
    else:
        from opconform.conformance.cases.search import searched_plans

        plans += searched_plans(space, count=count, scale=settings.scale, seed=seed)
    if effort == "thorough":
        plans += _made(thresholds.vast(Survey(space, QUICK_SAMPLES)))
    return [plan.seeded(seed, space.dtype, index) for index, plan in enumerate(plans)]
