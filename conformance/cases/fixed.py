"""The fixed cases of a cell: which families it gets, by effort and by dtype."""

from collections.abc import Collection, Iterable
from itertools import chain

from opconform.conformance.cases import boundaries, bulk, thresholds
from opconform.conformance.cases.pairs import paired_plans
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.survey import SAMPLES, Deferred, Survey
from opconform.conformance.cases.typical import MAIN_SCENES, TypicalCases
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS, DType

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
    return plans + _made(bulk.bulky(survey, most=2**17, alone=True))


def _singles(survey: Survey, typical: TypicalCases, *, briefly: bool) -> list[Plan]:
    """Each choice on its own, in small cases."""
    plans = typical.small() + ([] if briefly else typical.degenerate())
    return plans + _made(
        boundaries.each_option(survey, plans),
        boundaries.each_kind_of_values(survey),
        boundaries.each_boundary(survey),
        () if briefly else boundaries.usual_lengths(survey),
        boundaries.equal_axes(survey),
        boundaries.each_layout(survey),
        boundaries.every_value(survey),
    )


def _large(survey: Survey, *, briefly: bool) -> list[Plan]:
    return _made(
        thresholds.long_axes(survey),
        thresholds.long_and_unusual(survey),
        thresholds.samples(survey),
        thresholds.longest_axes(survey),
        bulk.bulky(survey, alone=briefly),
    )


def _conjunctions(survey: Survey) -> list[Deferred]:
    """Three or more choices at once, where kernels are known to have paths of their own."""
    return [
        *boundaries.rare_options_among_others(survey),
        *boundaries.each_axis_at_each_rank(survey),
        *boundaries.usual_lengths_among_others(survey),
        *thresholds.long_and_wide(survey),
        *thresholds.largest_windows(survey),
        *thresholds.long_prefill(survey),
        *thresholds.longest_among_others(survey),
        *thresholds.longest_alone(survey),
        *thresholds.longest_outer_axes(survey),
        *thresholds.long_beside_each_axis(survey),
        *thresholds.long_in_each_layout(survey),
        *bulk.bulky_among_others(survey),
        *bulk.volumes(survey),
        *boundaries.empty_among_others(survey),
    ]


def sharers_of(space: Space, effort: str, beside: Collection[DType]) -> list[DType]:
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
    sharers = sharers_of(space, effort, beside)
    if space.dtype not in sharers:
        turn = seed + space.operator.dtypes.index(space.dtype)
        return plans + (_quick if effort == "quick" else _lean)(survey, turn)
    typical = TypicalCases(survey)
    # The same source nearly always serves both 16-bit formats.
    briefly = space.dtype is FLOAT16 and BFLOAT16 in sharers
    plans += _singles(survey, typical, briefly=briefly)
    if not briefly:
        plans += typical.varied()
        plans += [*paired_plans(survey, plans), *typical.specialised()]
    turn = (seed + sharers.index(space.dtype)) % len(sharers)
    plans += _large(survey, briefly=briefly)
    return plans + _made(_conjunctions(survey)[turn :: len(sharers)])


def vast_plans(space: Space) -> list[Plan]:
    return _made(bulk.vast(Survey(space, QUICK_SAMPLES)))
