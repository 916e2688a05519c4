"""Fixed cases that are large in all axes together."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice

from opconform.conformance.cases.drawing import COSTLIEST, draw
from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Deferred, Survey
from opconform.conformance.cases.thresholds import PAST_4096
from opconform.spec.choices import Description, Option
from opconform.spec.operator import Accuracy

_PATHS = ("axis", "axes", "broadcast", "mode")  # the options that choose among loop nests


def bulky(survey: Survey, *, most: int = 2**22, alone: bool = False) -> Iterator[Deferred]:
    """As a kernel's threaded or blocked path needs: the largest and, unless `alone`, others."""
    operator, accuracy = survey.space.operator, survey.space.operator.accuracy
    first, *others = survey.variants(6)
    # Each step of a reference costs as much as all of a simple one.
    is_costly = accuracy is Accuracy.MODERATE_RANGE or operator.sums or "comb" in survey.kinds
    if operator.is_elementwise:  # on tensors of one shape, only a period of them is judged
        first, is_costly = {**first, "broadcast": "neither", "axis": -1}, False
    largest = 2**18 if is_costly else 2**20
    if accuracy is Accuracy.RANDOM:
        # The tails need millions of samples, and the finest grid of the dtype.
        first, largest = {option.name: option.simplest for option in survey.own}, 2**22
    yield partial(_grown, survey, first, min(most, largest))
    if not alone:
        yield from (partial(_grown, survey, variant, 2**16) for variant in others)
        of_images = ("channels_last",) * ("data_format" in survey.choices)
        for layout in ("sliced", "permuted", *of_images):
            if survey.layouts and layout in survey.space.layouts:
                layouts = {option.name: layout for option in survey.layouts}
                shape = {"rank": 4, "data_format": "NCHW"} if layout in of_images else {"rank": 2}
                yield partial(_grown, survey, layouts | shape, 2**16)


def bulky_among_others(survey: Survey) -> Iterator[Deferred]:
    """Larger, or under other options too, where the reference is cheap."""
    operator = survey.space.operator
    is_cheap = operator.accuracy in (Accuracy.EXACT, Accuracy.ONE_STEP) and not operator.sums
    if is_cheap and any(option.name in operator.attributes for option in survey.own):
        yield from (partial(_grown, survey, variant, 2**18) for variant in survey.variants(4))
    if survey.is_product and not operator.forward:
        # A product's large tiles start at about 512 on every side.
        yield partial(_grown, survey, survey.plainest(), 6 * 2**20)
    if operator.accuracy is Accuracy.RANDOM:
        # Rows that draw whole vectors of numbers may overlap by their tails.
        pins = {"rank": 2, "rows": PAST_4096, "columns": 259}
        yield survey.later(pins, survey.plainest(), budget=2**17)
    if operator.accuracy is Accuracy.RANDOM and "tiny" in survey.kinds:
        # Small probabilities show how coarse a generator's steps are.
        yield partial(_grown, survey, {"values": "tiny"}, 2**17)


def volumes(survey: Survey) -> Iterator[Deferred]:
    """Three axes that are each past a tile and odd, under each value of each option."""
    sizes = dict(zip((size.name for size in survey.sizes), cycle((35, 33, 37))))
    wishes = survey.plainest() | sizes | {"rank": 3}
    if "planes" in sizes and (host := survey.space.described(wishes)):
        for option in host.choices.values():
            if isinstance(option, Option) and option.name in _PATHS:
                for value in option.common:
                    yield survey.later({option.name: value}, wishes, budget=2**16)


def vast(survey: Survey) -> Iterator[Deferred]:
    """Past 2^24, where float32 indices skip and a grid of 65,535 blocks of 256 threads ends."""
    operator = survey.space.operator
    if operator.is_elementwise or operator.accuracy is Accuracy.EXACT:
        yield partial(_grown, survey, survey.plainest(), 2**24)
    if operator.family == "products":  # deep and wide enough for a library to split the depth
        sizes = {"rows": 520, "depth": PAST_4096, "columns": 520, "values": "signs"}
        yield partial(survey.space.described, survey.plainest() | sizes)


def _grown(survey: Survey, variant: Description, target: int) -> Plan | None:
    wanted = {**survey.plain, **variant, **{size.name: 2 for size in survey.sizes}}
    wanted["rank"] = wanted.get("rank") or 2
    names = [size.name for size in survey.major] * 2
    names += [s.name for s in survey.sizes if s.minor and not s.name.startswith("kernel")]
    plan = None
    for name in islice(cycle(names), 300):
        if plan and name not in plan.description:
            continue
        grown = draw(
            survey.space, survey.rng.random, wanted, budget=max(2 * target, COSTLIEST), firm=wanted
        )
        plan = grown or plan
        if grown is None or grown.call.cost > target:
            break
        if name in grown.description:
            # A last step that only just passes the target keeps the case affordable.
            factor = min(1.7, target / max(grown.call.cost, 1))
            wanted = {**wanted, **grown.description}
            wanted[name] = min(int(grown.description[name] * factor), target) + 1
    return plan
