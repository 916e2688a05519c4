"""Fixed cases with an axis past a length at which kernels change path, or narrow sums stall."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, cycle, islice, permutations, product

from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Deferred, Survey
from opconform.spec.choices import Description, Option
from opconform.spec.operator import Accuracy, Operator

PAST_4096, PAST_32768, PAST_65536 = 4103, 32775, 65543  # each with a tail of its own
# The minor axes that CUDA kernels put on a grid's y and z, which end at 65,535.
GRID_AXES = ("rows", "batch")
# Each outer axis, with a rank at which it exists.
OUTER_AXES = {"rows": 3, "planes": 3, "batch": 4, "height": 4, "heads": 4}


def long_axes(survey: Survey) -> Iterator[Deferred]:
    """Each axis in turn past 4,096, or as long as it may be."""
    revealing = survey.revealing()
    for size in survey.sizes:
        length = min(PAST_4096, size.most) if size.most and size.most >= 64 else PAST_4096
        variants = survey.variants(2 if size.minor else 6)
        count = max(len(variants), (3 if size.minor else 4) if revealing else 1)
        kinds = [*revealing[:2], "normal", *revealing[2:]]
        for variant, kind in islice(zip(cycle(variants), cycle(kinds)), count):
            wishes = {**survey.plain, **variant, "values": kind}
            yield survey.later({size.name: length}, wishes, budget=3 * PAST_4096)


def long_and_unusual(survey: Survey) -> Iterator[Deferred]:
    """Values on which blocks differ, such as a maximum that only the last one has."""
    kinds = ["nan", "infinity", "specials"]
    if not survey.space.operator.is_elementwise:
        kinds += ["ties", "ramp", "gaps", "uneven", "offset", "spike", "negative", "two values"]
    for size in survey.major:
        for kind in kinds if len(survey.major) < 3 else kinds[:1] + kinds[4:6]:
            if kind in survey.kinds:
                length = 1031 if kind in ("ties", "uneven", "negative") else PAST_4096
                if kind == "offset":  # the bound on a long mean would hide all cancellation
                    length = 259 if "comb" in survey.kinds else 2 * PAST_4096
                length = 4500 if kind == "two values" else length  # past 2,048 of each
                wishes = survey.plainest() | {each.name: 3 for each in survey.major}
                wishes |= {"mask": "full"} if kind == "gaps" else {}
                plan = survey.later({size.name: length, "values": kind}, wishes, budget=3 * length)
                if kind == "nan" and not survey.space.operator.is_elementwise:
                    yield from (partial(_in_turn, plan, turn) for turn in range(3))
                else:
                    yield plan


def _in_turn(deferred: Deferred, turn: int) -> Plan | None:
    return (plan := deferred()) and plan.in_turn(turn)


def _longest(operator: Operator) -> int:
    """Scans in blocks of 1,024 gain a third level at 2^20, and vocabularies pass 2^17."""
    if operator.forward or operator.accuracy is Accuracy.RANDOM:
        return PAST_65536
    is_cheap = operator.sums or operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED)
    return (2**20 if is_cheap else 2**17) + PAST_4096


def largest_windows(survey: Survey) -> Iterator[Deferred]:
    if "window" in survey.choices:  # more cells than float16 can count
        pins: Description = {"window": "whole image", "width": PAST_65536, "height": 1}
        yield survey.later(pins, survey.plainest() | {"values": "offset"}, budget=PAST_65536)
    if "kernel_height" in survey.choices and not survey.space.operator.forward:
        pins = dict.fromkeys(("kernel_height", "kernel_width"), 183)  # more taps than 2^15
        ones = {size.name: 1 for size in survey.sizes}
        yield survey.later(pins, survey.plainest() | ones | {"values": "signs"}, budget=2**15)


def long_prefill(survey: Survey) -> Iterator[Deferred]:
    """Queries and keys both past 1,024, so that a causal kernel has many tiles to skip."""
    if "queries" in survey.choices:
        length = 515 if survey.space.operator.forward else 1031
        pins: Description = {"queries": length, "lengths": "equal", "causal": True, "depth": 4}
        ones = {size.name: 1 for size in survey.sizes}
        yield survey.later(pins, survey.plainest() | ones | {"values": "comb"}, budget=2**20)


def longest_among_others(survey: Survey) -> Iterator[Deferred]:
    """As long as is affordable, and not as one row or one column."""
    if "data_format" in survey.choices:
        return
    values = {"values": [*survey.revealing(), "spike"][0]}
    for size in survey.sizes:
        others = [other.name for other in survey.major if other is not size]
        if size.name == "batch" and len(others) > 2:
            wishes = survey.contrary() | {"rank": 3}
            yield survey.later({size.name: PAST_65536}, wishes, budget=PAST_65536)
        elif not size.minor and len(others) == 1:
            for length in sorted({PAST_65536, _longest(survey.space.operator)}):
                pins: Description = {size.name: length, others[0]: 2}
                yield survey.later(pins, survey.plainest() | values, budget=length)
            if "comb" in survey.kinds:  # whole blocks of any size are masked
                pins = {size.name: PAST_65536, others[0]: 3, "values": "gaps"}
                yield survey.later(pins, survey.plainest(), budget=PAST_65536)
        elif not size.minor and len(others) == 2 and not survey.space.operator.forward:
            # Tiled kernels take over only when the other sides fill a tile.
            wishes = survey.contrary() | values | {each.name: 1 for each in survey.sizes}
            pins = {size.name: PAST_32768, **dict.fromkeys(others, 17)}
            yield survey.later(pins, wishes, budget=2**17)


def long_and_wide(survey: Survey) -> Iterator[Deferred]:
    """With no option plain: patterned values, and each pair of a long axis and a wide one."""
    if not survey.space.operator.is_elementwise:
        for size, kind in product(survey.major[-2:], ("offset", "ramp", "gaps", "opposed")):
            if kind in survey.kinds:
                pins = {size.name: 259, "values": kind}
                yield survey.later(pins, survey.contrary(), budget=2**12)
        for long, wide in permutations(survey.major, 2):
            sizes = {size.name: 1 if size.minor else 2 for size in survey.sizes}
            affine = {o.name: True for o in survey.own if o.name in ("weight", "bias")}
            rank = 4 if "data_format" in survey.choices else 2
            wishes = {**survey.contrary(), **sizes, **affine, "rank": rank}
            wishes["values"] = next(iter(survey.revealing()[:1]), "normal")
            pins = {long.name: PAST_4096, wide.name: 35}
            yield survey.later(pins, wishes, budget=2**14)


def longest_axes(survey: Survey) -> Iterator[Deferred]:
    """Each major axis in turn past 65,536, and each that a grid may limit."""
    operator, majors = survey.space.operator, len(survey.major)
    kinds = cycle(survey.revealing() or ["normal", *["offset"] * (not operator.is_elementwise)])
    optional = sum(option.name in operator.tensors for option in survey.own)
    for size in survey.sizes:
        if not size.minor or size.name in GRID_AXES:
            count = 1 if size.minor else 4 if majors == 2 == optional else max(4 // majors, 1)
            for variant in survey.variants(count):
                # Sorted terms show a lost one, but all of a product's columns are then alike.
                for kind in ("signs", "sorted") if survey.is_product else (next(kinds),):
                    wishes = {**survey.plain, **variant, "values": kind}
                    yield survey.later({size.name: PAST_65536}, wishes, budget=PAST_65536 + 2**10)


def longest_alone(survey: Survey) -> Iterator[Deferred]:
    """Beside axes of length 1, which a library drops before it shares out the work."""
    ones = {size.name: 1 for size in survey.sizes}
    for size in survey.major:
        if any(other.telling > 1 for other in survey.major if other is not size):
            yield survey.later({size.name: PAST_65536}, survey.plainest() | ones, budget=PAST_65536)
    for first, second in combinations(survey.major, 2) if len(survey.major) > 2 else ():
        wide: Description = {first.name: 259, second.name: 261}
        yield survey.later(wide, survey.plainest() | ones, budget=2**16)
    if survey.is_product and "depth" in ones and not survey.space.operator.forward:
        # Outer products, and a vector times a large matrix.
        for sizes in ((67, 1, PAST_32768), (PAST_32768, 1, 67), (1, PAST_4096, 515)):
            pins: Description = dict(zip(("rows", "depth", "columns"), sizes, strict=True))
            if pins.keys() <= ones.keys():
                yield survey.later(pins, survey.plainest() | {"values": "integers"}, budget=2**18)


def longest_outer_axes(survey: Survey) -> Iterator[Deferred]:
    """Any axis may end up on a grid's y or z. Each mode has a kernel, and so a grid, of its own."""
    mode = survey.choices.get("mode")
    modes = mode.common if isinstance(mode, Option) else (None,)
    for size in survey.sizes:
        if size.minor and size.name in OUTER_AXES:
            for each in modes if size.name not in GRID_AXES else modes[1:]:
                ones = {other.name: 1 for other in survey.sizes}
                wishes = survey.plainest() | ones | {"rank": OUTER_AXES[size.name], "mode": each}
                yield survey.later({size.name: PAST_65536}, wishes, budget=PAST_65536)
    if isinstance(rank := survey.choices.get("rank"), Option) and 5 in rank.rare:
        # Past rank 4, libraries fall back on other code.
        pins = {"rank": 5, survey.major[0].name: PAST_65536}
        yield survey.later(pins, survey.plainest(), budget=PAST_65536)


def long_beside_each_axis(survey: Survey) -> Iterator[Deferred]:
    """A matrix that is long in either direction, under each axis that an operator is given.

    A reduction needs none of these, since its sizes are named by their role.
    """
    axis = survey.choices.get("axis")
    if isinstance(axis, Option) and "columns" in survey.choices:
        for value in () if survey.space.operator.is_elementwise else axis.common[:3]:
            for rows, columns in ((3, PAST_32768), (PAST_4096, 3)):
                wishes = survey.plainest() | {"axis": value, "rows": rows, "columns": columns}
                pins = {"rows" if rows > columns else "columns": max(rows, columns)}
                yield survey.later(pins, wishes, budget=2**18)


def long_in_each_layout(survey: Survey) -> Iterator[Deferred]:
    """Long rows, long columns and a long middle axis each have a kernel of their own."""
    sizes = {size.name: 3 for size in survey.sizes} | {"length": 1031, "rank": 3}
    host = survey.space.described(sizes) if "length" in survey.choices else None
    if host and isinstance(axis := host.choices.get("axis"), Option):
        values = {"values": [*survey.revealing(), "normal"][0]}
        for value, layout in product(axis.common[:4], survey.space.layouts[1:]):
            if layout not in ("odd_strides", "channels_last"):
                wanted = sizes | values | {"axis": value, "x_layout": layout}
                yield partial(survey.space.described, wanted)


def samples(survey: Survey) -> Iterator[Deferred]:
    """Many long sums of normal values, for the statistics gate."""
    if not (survey.space.operator.sums or "comb" in survey.kinds):
        return
    for size in survey.major:
        others = [other.name for other in survey.major if other is not size]
        for variant, length in zip(cycle(survey.variants(3)), (2100, 520, 264)):
            sizes = {other.name: 1 for other in survey.sizes}
            sizes |= dict.fromkeys(others or ["rows"], 9 if len(others) > 1 else 67)
            yield survey.later(
                {size.name: length}, {**survey.plain, **variant, **sizes}, budget=2**18
            )
