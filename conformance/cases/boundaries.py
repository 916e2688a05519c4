"""Small fixed cases, which reach by construction what a search would reach only by luck."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, islice, product

from opconform.conformance.cases.drawing import BOUNDARIES
from opconform.conformance.cases.space import CHUNKS, MANY_SEEDS, MIRRORED, SAME, SINGLE, Plan
from opconform.conformance.cases.survey import Deferred, Survey
from opconform.conformance.cases.values import NON_FINITE_KINDS, is_moderate
from opconform.spec.choices import Description, Option

SMALL = 2**11
SHORT = tuple(length for length in BOUNDARIES if 1 < length <= 33)
# For an operator with three or more major axes, whose cases cost more.
FEWER_LENGTHS = (0, 63, 65, 127, 129, 257)
MINOR_LENGTHS = (0, 17, 64, 8)
# Models use these widths, and kernels are specialised for them one by one.
USUAL_LENGTHS = (16, 32, 64, 80, 96, 128, 256, 512, 1024, 2048, 4096)
OTHER_USUAL_LENGTHS = (40, 160, 192, 768, 1280, 3072, 8192, 12800)
USUAL_LAYOUTS = ("permuted", "sliced", "channels_last")
QUICK_LAYOUTS = ("permuted", "sliced")  # for every tensor; the first one gets all the others too


def each_option(survey: Survey, earlier: Iterable[Plan]) -> Iterator[Deferred]:
    """Each value of each option that no earlier plan has."""
    seen = {(name, repr(value)) for plan in earlier for name, value in plan.description.items()}
    # Without tensors, these are the only cases that put unusual values through a vector loop.
    wishes = {} if survey.layouts else {size.name: 67 for size in survey.major}
    for option in survey.own:
        for value in option.common + option.rare:
            if (option.name, repr(value)) not in seen:
                yield survey.later({option.name: value}, wishes, budget=SMALL)


def rare_options_among_others(survey: Survey) -> Iterator[Deferred]:
    """Each that selects a shape or a path, unlike a number, beside each common option."""
    roomy = {size.name: survey.rng.choice((2, 3)) for size in survey.sizes if size.minor}
    for option in survey.own:
        others = [other for other in survey.own if other is not option]
        turns = min(max((len(other.common) for other in others), default=1), 4)
        for value in (value for value in option.rare if isinstance(value, tuple | str)):
            for turn in range(turns):
                wishes = {other.name: other.common[turn % len(other.common)] for other in others}
                wishes |= survey.plain | roomy | {"rank": 4}
                yield survey.later({option.name: value}, wishes, budget=2 * SMALL)


def each_axis_at_each_rank(survey: Survey) -> Iterator[Deferred]:
    """An axis is resolved against the rank. The typical cases have the common pairs."""
    ranks, space = survey.choices.get("rank"), survey.space
    if not isinstance(ranks, Option) or "axis" not in survey.choices:
        return
    sizes = dict(zip((size.name for size in survey.sizes), cycle((3, 2, 4, 2))))
    for rank in ranks.common + ranks.rare:
        host = space.described(plain := sizes | {"rank": rank})
        if host and isinstance(axes := host.choices.get("axis"), Option):
            for axis in axes.rare if rank in ranks.common else axes.common + axes.rare:
                yield partial(space.described, plain | {"axis": axis})


def empty_among_others(survey: Survey) -> Iterator[Deferred]:
    """An early return for an empty tensor must still heed each attribute."""
    attributes = [
        option for option in survey.own if option.name in survey.space.operator.attributes
    ]
    for size in [size for size in survey.sizes if not size.least][:1]:
        for option in attributes:
            for value in option.common[1:]:
                yield survey.later({size.name: 0, option.name: value}, survey.plain, budget=SMALL)
    # A tensor that is broadcast along the empty axis still has elements, and so a gradient.
    for who in ("x", "y") if "dropped_axes" in survey.choices else ():
        along = {"rank": 2, "broadcast": who, "dropped_axes": 1, "rows": 0, "columns": 3}
        yield partial(survey.space.described, along)


def each_kind_of_values(survey: Survey) -> Iterator[Deferred]:
    """Each kind in a scalar loop and in a vector loop, for each tensor to be singled out."""
    repeats = min(max(len(survey.space.operator.tensors), 1), 3)
    variants = cycle(survey.variants(7))
    for kind in survey.kinds:
        yield survey.later({"values": kind}, budget=64)
        for variant in islice(variants, repeats):
            sizes = {size.name: survey.rng.choice((35, 67, 131)) for size in survey.major}
            wishes = {**survey.plain, **variant, **sizes, "rank": 2}
            yield survey.later({"values": kind}, wishes, budget=2 * SMALL)


def telling_values(survey: Survey) -> Iterator[Deferred]:
    """Without these, a short run could not tell isnan or equal from a kernel that returns zeros."""
    wishes = {**survey.plain, **{size.name: 35 for size in survey.major[-1:]}}
    for kind in (*NON_FINITE_KINDS, "ties"):
        if kind in survey.kinds:
            yield survey.later({"values": kind}, wishes, budget=SMALL)


def every_value(survey: Survey) -> Iterator[Deferred]:
    """Under each common value of each attribute."""
    if "every" not in survey.kinds or not survey.major:
        return
    operator, size = survey.space.operator, survey.space.dtype.size
    count = 256**size if size <= 2 else 2**15 if is_moderate(operator) else 2**17
    plain = {**survey.plainest(), "rank": 1, **{each.name: 1 for each in survey.sizes}}
    pins: Description = {"values": "every", survey.major[-1].name: count}
    yield survey.later(pins, plain, budget=count)
    if operator.is_elementwise or operator.family == "conversion":
        for option in (each for each in survey.own if each.name in operator.attributes):
            for value in option.common[1:]:
                yield survey.later({**pins, option.name: value}, plain, budget=count)


def each_layout(survey: Survey, *, briefly: bool = False) -> Iterator[Deferred]:
    """Each tensor in each layout among dense ones, as a fast path's guard may overlook it."""
    rng, names = survey.rng, [option.name for option in survey.layouts]
    groups = [[name] for name in names] + [names] * (len(names) > 1 and not briefly)
    variants = cycle(survey.variants(6))
    usual = {name: _usual_options(survey, name.removesuffix("_layout")) for name in names}
    for layout, group in product(survey.space.layouts[1:], groups):
        if briefly and layout not in QUICK_LAYOUTS and group != groups[0]:
            continue
        # An operator such as isnan shows a mistake only on special values.
        other = {**next(variants), "values": "specials"}
        is_usual = layout in USUAL_LAYOUTS and not briefly
        for variant in (usual[group[-1]], other)[: 1 + is_usual]:
            lengths = cycle(rng.sample((2, 3, 4, 5), 4))
            sizes = {size.name: next(lengths) for size in survey.sizes}
            if layout == "misaligned" or rng.random() < 0.3:
                sizes |= dict.fromkeys((size.name for size in survey.major[-2:]), 16)
            sizes["rank"] = 4 if layout == "channels_last" else rng.choice((2, 3, 4))
            wishes = {**survey.plain, **variant, **sizes, "groups": rng.choice((1, 2))}
            yield survey.later(dict.fromkeys(group, layout), wishes, budget=2 * SMALL)


def _usual_options(survey: Survey, tensor: str) -> Description:
    """The simplest options; with one changed, if they leave the tensor nothing to lay out."""
    simplest = {option.name: option.simplest for option in survey.own if option.name != "rank"}
    roomy = {**{size.name: 4 for size in survey.sizes}, "groups": 2, "rank": 4}

    def axes(options: Description) -> int:
        plan = survey.space.described({**roomy, **options})
        shapes = (x.shape for x in plan.call.present if x.name == tensor) if plan else ()
        return sum(size > 1 for shape in shapes for size in shape)

    if axes(simplest):
        return simplest
    changed = ({**simplest, o.name: value} for o in survey.own for value in o.common[1:])
    return max(changed, key=axes, default=simplest)


def each_boundary(survey: Survey) -> Iterator[Deferred]:
    """Short lengths go to two major axes at once, so that the one does not hide the other."""
    free = [size.name for size in survey.major if not size.allowed]
    for first in range(0, len(free), 2):
        for index, length in enumerate(SHORT):
            beside = dict.fromkeys(free[first + 1 : first + 2], SHORT[(index + 7) % len(SHORT)])
            yield survey.later({free[first]: length, **beside}, budget=SMALL)
    passed = (*SHORT, *USUAL_LENGTHS, *OTHER_USUAL_LENGTHS)
    longer = FEWER_LENGTHS if len(free) > 2 else [n for n in BOUNDARIES if n not in passed]
    for size in survey.sizes:
        minor = MINOR_LENGTHS if survey.is_usual(size) else MINOR_LENGTHS[:2]
        for length in size.allowed or (minor if size.minor else longer):
            if length >= min(size.least, 1):
                wishes = {"channels": 2 * length} if size.name == "groups" else {}
                yield survey.later({size.name: length}, wishes, budget=max(SMALL, 3 * length))


def _at_lengths(
    survey: Survey, lengths: Iterable[int], others: Callable[[], Description]
) -> Iterator[Deferred]:
    for size, length in product(survey.major, lengths):
        if not size.allowed and length <= (size.most or length):
            values = [*survey.revealing(), "normal"][0] if length > 1024 else "normal"
            wishes = others() | {"values": values}
            yield survey.later({size.name: length}, wishes, budget=max(2 * SMALL, 2 * length))


def usual_lengths(survey: Survey) -> Iterator[Deferred]:
    return _at_lengths(survey, USUAL_LENGTHS, survey.plainest)


def usual_lengths_among_others(survey: Survey) -> Iterator[Deferred]:
    yield from _at_lengths(survey, OTHER_USUAL_LENGTHS, survey.plainest)
    if any(option.name != "rank" for option in survey.own):
        yield from _at_lengths(survey, USUAL_LENGTHS[:9], survey.contrary)


def equal_axes(survey: Survey) -> Iterator[Deferred]:
    """With all axes alike, a mixed-up axis or a stale cache changes no shape."""
    sequences = survey.choices["sequence"]
    assert isinstance(sequences, Option)
    for sequence in (*sequences.common, *(each for each in sequences.rare if each != MANY_SEEDS)):
        count = 6 if sequence == SINGLE else 2 if sequence in sequences.common else 3
        variants = survey.variants(count)
        # Other options seldom leave two tensors of one shape.
        if sequence in (CHUNKS, SAME, MIRRORED):
            variants = [survey.plainest(), survey.plainest() | {"rank": 4}, *variants[:1]]
        for variant, length in zip(variants, cycle((4, 3, 6))):
            sizes = {size.name: length for size in survey.sizes if size.name != "groups"}
            wishes = {**survey.plain, **variant, **sizes}
            yield survey.later({"sequence": sequence}, wishes, budget=4 * SMALL)
    if MANY_SEEDS in sequences.rare and survey.major:
        for length in (1, 2, 3, 7, 17, 67):
            yield survey.later(
                {"sequence": MANY_SEEDS, survey.major[0].name: length}, budget=length
            )
