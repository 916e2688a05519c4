"""Which cases a cell gets."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain

from opconform.conformance.cases import boundaries, thresholds
from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.neighbours import neighbours
from opconform.conformance.cases.pairs import paired_plans
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.survey import SAMPLES, Deferred, Survey
from opconform.conformance.cases.twins import with_twins
from opconform.conformance.cases.typical import MAIN_SCENES, TypicalCases
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS, DType


@dataclass(frozen=True)
class Effort:
    anywhere: float  # cases from anywhere in the domain, for each named choice of the operator
    roomy: float = 0  # cases with several long axes, for each thing that may select a path
    neighbours: float = 0  # variations of the fixed cases, for each pair of named choices
    scale: int = 1  # a factor on the size of those
    rounds: int = 1  # how often the fixed cases are run, with new values


_EFFORTS = {
    "quick": Effort(0.5),
    "standard": Effort(2, roomy=18, neighbours=0.25),
    "thorough": Effort(30, roomy=70, neighbours=2, scale=4, rounds=2),
}
QUICK_SMALL_CASES, QUICK_SAMPLES = 12, 12
TWINS_OF_FIXED, TWINS_OF_DRAWN = 0.75, 3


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
    """For a dtype that shares its indexing with another, and differs in its values."""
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


def _singles(survey: Survey, typical: TypicalCases) -> list[Plan]:
    """Each choice on its own, in small cases."""
    plans = typical.small() + typical.degenerate()
    return plans + _made(
        boundaries.each_option(survey, plans),
        boundaries.each_kind_of_values(survey),
        boundaries.each_boundary(survey),
        boundaries.usual_lengths(survey),
        boundaries.equal_axes(survey),
        boundaries.each_layout(survey),
        boundaries.every_value(survey),
    )


def _large(survey: Survey) -> list[Plan]:
    return _made(
        thresholds.long_axes(survey),
        thresholds.long_and_unusual(survey),
        thresholds.samples(survey),
        thresholds.longest_axes(survey),
        thresholds.bulky(survey),
    )


def _conjunctions(survey: Survey) -> list[Deferred]:
    """Three or more choices at once, where kernels are known to have paths of their own."""
    return [
        *boundaries.rare_options_among_others(survey),
        *boundaries.usual_lengths_among_others(survey),
        *thresholds.long_and_wide(survey),
        *thresholds.longest_among_others(survey),
        *thresholds.longest_outer_axes(survey),
        *thresholds.bulky_among_others(survey),
        *boundaries.empty_among_others(survey),
    ]


def _sharers(space: Space, effort: str, beside: Collection[DType]) -> list[DType]:
    """The dtypes among which the conjunctions are dealt: a kernel gets as many in one as in all.

    The others get the lean list, since their indexing is nearly always that of one of these.
    """
    if effort != "standard":
        return [space.dtype] * (effort == "thorough")
    tested = {space.dtype, *beside}
    main = [x for x in FLOATS if x in tested and not (x is FLOAT64 and FLOAT32 in tested)]
    return main or [space.dtype]


def fixed_plans(space: Space, effort: str, seed: int, beside: Collection[DType] = ()) -> list[Plan]:
    survey = Survey(space, QUICK_SAMPLES if effort == "quick" else SAMPLES)
    plans = [*filter(None, [space.described({})])]
    sharers = _sharers(space, effort, beside)
    if space.dtype not in sharers:
        turn = seed + space.operator.dtypes.index(space.dtype)
        return plans + (_quick if effort == "quick" else _lean)(survey, turn)
    typical = TypicalCases(survey)
    plans += _singles(survey, typical)
    # The same source nearly always serves both 16-bit formats.
    if not (space.dtype is FLOAT16 and BFLOAT16 in sharers):
        plans += typical.varied()
        plans += [*paired_plans(survey, plans), *typical.specialised()]
    turn = (seed + sharers.index(space.dtype)) % len(sharers)
    return plans + _large(survey) + _made(_conjunctions(survey)[turn :: len(sharers)])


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
        plans += _made(thresholds.vast(Survey(space, QUICK_SAMPLES)))
    return plans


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
    settings, sharers = _EFFORTS[effort], _sharers(space, effort, beside)
    share = 1 / len(sharers) if space.dtype in sharers else 0
    rng = random.Random(f"{seed} {space.operator.name} {space.dtype}")
    fixed = fixed_plans(space, effort, seed, beside)
    drawn = _drawn_plans(space, effort, seed, share, rng)
    drawn += neighbours(space, fixed, int(share * settings.neighbours * _choices(space) ** 2), rng)
    fixed *= settings.rounds
    seeded = [plan.seeded(seed, space.dtype, index) for index, plan in enumerate(fixed + drawn)]
    return [
        *with_twins(space, seeded[: len(fixed)], share * TWINS_OF_FIXED, rng),
        *with_twins(space, seeded[len(fixed) :], TWINS_OF_DRAWN if share else 0, rng),
    ]
