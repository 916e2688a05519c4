"""The fixed cases, which reach by construction what a search would reach only by luck."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice, product
from math import prod

from opconform.conformance.cases.drawing import BOUNDARIES, draw
from opconform.conformance.cases.pairs import paired_plans
from opconform.conformance.cases.space import MANY_SEEDS, SINGLE, Plan, Space
from opconform.conformance.cases.survey import Survey
from opconform.spec.choices import Description, Size
from opconform.spec.operator import Accuracy

MINOR_BOUNDARIES = (0, 2, 8, 17, 64, 257)
PAST_4096, PAST_65536 = 4103, 65543  # past the threshold, with a tail of their own
SMALL = 2**11
USUAL_LAYOUTS = ("permuted", "sliced", "channels_last")


class FixedCases:
    def __init__(self, space: Space) -> None:
        self._space, self._survey = space, Survey(space)
        self._own = [option for option in self._survey.options if option.role == "operator"]
        self._major = [size for size in self._survey.sizes if not size.minor]
        # Dense and ordinary, so that the size is the only unusual thing in a costly case.
        self._plain: Description = {
            option.name: option.simplest
            for option in self._survey.options
            if option.role != "operator"
        }
        values = self._survey.choices.get("values")
        self._kinds = (
            () if values is None or isinstance(values, Size) else values.common + values.rare
        )

    def small(self) -> list[Plan]:
        plans = (
            self._space.described({}),
            *self._each_option(),
            *self._each_kind_of_values(),
            *self._each_boundary(),
            *self._equal_axes(),
        )
        return [plan for plan in plans if plan]

    def strided(self, *, briefly: bool = False) -> list[Plan]:
        layouts = [x for x in self._space.layouts[1:] if x in USUAL_LAYOUTS[:2] or not briefly]
        return [plan for plan in self._each_layout(layouts, 1 if briefly else 2) if plan]

    def paired(self, earlier: list[Plan]) -> list[Plan]:
        return list(paired_plans(self._survey, earlier))

    def exhaustive(self) -> list[Plan]:
        return [plan for plan in self._every_value() if plan]

    def long(self) -> list[Plan]:
        return [plan for plan in (*self._long_axes(PAST_4096, 6, 2), *self._samples()) if plan]

    def large(self) -> list[Plan]:
        return [plan for plan in (*self._long_axes(PAST_65536, 4, 1), *self._bulky()) if plan]

    def _variants(self, count: int) -> list[Description]:
        """Settings of the options: all combinations of the attributes, or as many as fit."""
        rng, operator = self._survey.rng, self._space.operator
        attributes = [o for o in self._own if o.name in operator.attributes and len(o.common) > 1]
        rows: list[Description] = [{} for _ in range(count)]
        if prod(len(option.common) for option in attributes) <= 2 * count:
            combinations = list(product(*(option.common for option in attributes)))
            rng.shuffle(combinations)
            names = [option.name for option in attributes]
            rows = [
                dict(zip(names, each, strict=True)) for each in islice(cycle(combinations), count)
            ]
        for option in self._own:
            shuffled = cycle(rng.sample(option.common, len(option.common)))
            for row in rows:
                row.setdefault(option.name, next(shuffled))
        return rows

    def _effort_for(self, count: int) -> int:
        """An operator with few options has few paths, and needs few variants."""
        options = sum(len(option.common) > 1 for option in self._own)
        return min(count, 2 * options - 1) if options else 1

    def _each_option(self) -> Iterator[Plan | None]:
        for option in self._own:
            for value in option.common + option.rare:
                yield self._survey.plan_with({option.name: value}, budget=SMALL)

    def _each_kind_of_values(self) -> Iterator[Plan | None]:
        """Each kind in a scalar loop and in a vector loop, for each tensor to be singled out."""
        repeats = max(len(self._space.operator.tensors), 1)
        for kind in self._kinds:
            pins = {"values": kind}
            yield self._survey.plan_with(pins, budget=64)
            for variant in self._variants(repeats):
                sizes = {size.name: self._survey.rng.choice((35, 67, 131)) for size in self._major}
                wishes = {**self._plain, **variant, **sizes, "rank": 2}
                yield self._survey.plan_with(pins, wishes, budget=2 * SMALL)

    def _every_value(self) -> Iterator[Plan | None]:
        if "every" in self._kinds and self._major:
            pins: Description = {
                "values": "every",
                self._major[-1].name: 2 ** (8 * self._space.dtype.size),
            }
            for variant in self._variants(self._effort_for(2)):
                budget = int(pins[self._major[-1].name])
                yield self._survey.plan_with(pins, {**self._plain, **variant}, budget=budget)

    def _each_layout(self, layouts: Iterable[str], ways: int) -> Iterator[Plan | None]:
        """Each tensor in each layout among dense ones, as a fast path's guard may overlook it."""
        rng = self._survey.rng
        names = [option.name for option in self._survey.options if option.role == "layout"]
        groups = [[name] for name in names] + [names] * (len(names) > 1)
        variants = cycle(self._variants(6))
        simplest = {option.name: option.simplest for option in self._own if option.name != "rank"}
        for layout, group in product(layouts, groups):
            # An operator such as isnan shows a mistake only on special values.
            other = {**next(variants), "values": "specials"}
            for variant in (simplest, other)[: ways if layout in USUAL_LAYOUTS else 1]:
                lengths = cycle(rng.sample((2, 3, 4, 5), 4))
                sizes = {size.name: next(lengths) for size in self._survey.sizes}
                if self._major and (layout == "misaligned" or rng.random() < 0.3):
                    sizes |= dict.fromkeys((size.name for size in self._major[-2:]), 16)
                rank = 4 if layout == "channels_last" else rng.choice((2, 3, 4))
                wishes = {
                    **self._plain,
                    **variant,
                    **sizes,
                    "rank": rank,
                    "groups": rng.choice((1, 2)),
                }
                yield self._survey.plan_with(dict.fromkeys(group, layout), wishes, budget=2 * SMALL)

    def _each_boundary(self) -> Iterator[Plan | None]:
        for size in self._survey.sizes:
            for length in size.allowed or (MINOR_BOUNDARIES if size.minor else BOUNDARIES):
                if length >= min(size.least, 1):
                    yield self._survey.plan_with({size.name: length}, budget=max(SMALL, 2 * length))

    def _equal_axes(self) -> Iterator[Plan | None]:
        """With all axes alike, a mixed-up axis or a stale cache changes no shape."""
        sequences = self._survey.choices["sequence"]
        assert not isinstance(sequences, Size)
        for sequence in (SINGLE, *(each for each in sequences.rare if each != MANY_SEEDS)):
            count = self._effort_for(6 if sequence == SINGLE else 3)
            for variant, length in zip(self._variants(count), cycle((4, 3, 6))):
                sizes = {size.name: length for size in self._survey.sizes if size.name != "groups"}
                wishes = {**self._plain, **variant, **sizes}
                yield self._survey.plan_with({"sequence": sequence}, wishes, budget=4 * SMALL)
        if MANY_SEEDS in sequences.rare and self._major:
            for length in (1, 2, 3, 7, 17, 67):
                pins = {"sequence": MANY_SEEDS, self._major[0].name: length}
                yield self._survey.plan_with(pins, budget=length)

    def _long_axes(self, length: int, variants: int, minor_variants: int) -> Iterator[Plan | None]:
        """Each axis in turn past a threshold, with values that show one wrong term in a sum."""
        revealing = [
            kind for kind in ("signs", "sorted", "balanced", "comb") if kind in self._kinds
        ]
        for size in self._survey.sizes:
            count = self._effort_for(minor_variants if size.minor and not revealing else variants)
            if length > PAST_4096:
                count = minor_variants if size.minor else count
                kinds = [[kind] for kind in islice(cycle(revealing or ["normal"]), count)]
            else:
                kinds = [
                    ["normal", *revealing[1:2]],
                    [*revealing[:1], *revealing[2:]] or ["normal"],
                ]
            for variant, each in zip(self._variants(count), cycle(kinds)):
                for kind in each:
                    wishes = {**self._plain, **variant, "values": kind}
                    budget = length * (2 if length > PAST_4096 else 4)
                    yield self._survey.plan_with({size.name: length}, wishes, budget=budget)

    def _samples(self) -> Iterator[Plan | None]:
        """Many long sums of normal values, for the statistics gate."""
        if not (self._space.operator.sums or "comb" in self._kinds):
            return
        for size in self._major:
            others = [other.name for other in self._major if other is not size]
            for variant, length in zip(self._variants(3), (2100, 520, 264), strict=True):
                sizes = {other.name: 1 for other in self._survey.sizes}
                sizes |= dict.fromkeys(others or ["rows"], 9 if len(others) > 1 else 67)
                wishes = {**self._plain, **variant, **sizes}
                yield self._survey.plan_with({size.name: length}, wishes, budget=2**18)

    def _bulky(self) -> Iterator[Plan | None]:
        """Large in all axes together, as a kernel's threaded or blocked path needs."""
        is_random = self._space.operator.accuracy is Accuracy.RANDOM
        first, *others = self._variants(self._effort_for(4))
        if is_random:  # the tails need millions of samples, and the finest grid of the dtype
            first = {option.name: option.simplest for option in self._own}
        # Each step of a reference costs as much as all of a simple one.
        costly = self._space.operator.accuracy is Accuracy.MODERATE_RANGE
        yield self._grown(first, 2**22 if is_random else 2**18 if costly else 2**20)
        for variant in others:
            yield self._grown(variant, 2**16 if costly else 2**17)

    def _grown(self, variant: Description, target: int) -> Plan | None:
        rng = self._survey.rng
        wanted = {**self._plain, **variant, **{size.name: 2 for size in self._survey.sizes}}
        wanted["rank"] = wanted.get("rank") or 2
        names = [size.name for size in self._major] * 2
        names += [s.name for s in self._survey.sizes if s.minor and not s.name.startswith("kernel")]
        plan = None
        for name in islice(cycle(names), 300):
            grown = draw(self._space, rng.random, wanted, budget=2**62)
            plan = grown or plan
            if grown is None or grown.call.cost > target:
                break
            if name in grown.description:
                # A last step that only just passes the target keeps the case affordable.
                factor = min(1.7, target / max(grown.call.cost, 1))
                wanted = {**wanted, **grown.description}
                wanted[name] = int(grown.description[name] * factor) + 1
        return plan
