"""Covers every pair of values of two choices, for faults that need both."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any, NamedTuple

from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Survey, offers
from opconform.spec.choices import Choice, Description, Option, Size, among

# The classes of length that kernels tell apart, each with lengths that stand for it.
SIZE_CLASSES = {
    "one": (1,),
    "few": (2, 3, 5, 6),
    "whole vectors": (16, 32, 64),
    "vectors and a tail": (19, 37, 67, 70),
    "tiles and a tail": (259, 275, 301),
}
MINOR_CLASSES = ("one", "few", "vectors and a tail")
BUDGET = 2**12


class Level(NamedTuple):
    """A value of an option, by its index, or a class of a size."""

    name: str
    key: int | str


def size_class(size: int) -> str:
    if size <= 16:
        return {0: "empty", 1: "one", 16: "whole vectors"}.get(size, "few")
    if size % 16 == 0:
        return "whole vectors"
    return "vectors and a tail" if size <= 256 else "tiles and a tail"


def _levels(choice: Choice) -> list[Level]:
    if isinstance(choice, Option):
        return [Level(choice.name, index) for index in range(len(choice.common))]
    return [Level(choice.name, key) for key in (MINOR_CLASSES if choice.minor else SIZE_CLASSES)]


class _Pairing:
    """Greedily packs into each plan as many of the uncovered pairs as it can hold."""

    def __init__(self, survey: Survey, pairs: list[tuple[Choice, Choice]], required: Description):
        self._survey, self._required = survey, required
        self._levels = {choice.name: _levels(choice) for pair in pairs for choice in pair}
        every = [level for levels in self._levels.values() for level in levels]
        # Bit i tells of sample i. Two levels go together if each is offered beside the other.
        offered = {level: self._samples_where(level, taken=False) for level in every}
        taken = {level: self._samples_where(level, taken=True) for level in every}
        self._uncovered: dict[Level, dict[Level, None]] = {level: {} for level in every}
        self._clashes: dict[Level, set[Level]] = {level: set() for level in every}
        always = 2 ** len(survey.samples) - 1
        for first, second in pairs:
            for a, b in product(self._levels[first.name], self._levels[second.name]):
                seen = taken[a] & offered[b] and taken[b] & offered[a]
                if seen or offered[a] & offered[b] == always:
                    self._uncovered[a][b] = self._uncovered[b][a] = None
                else:
                    self._clashes[a].add(b)
                    self._clashes[b].add(a)

    def _samples_where(self, level: Level, *, taken: bool) -> int:
        choice, value = self._survey.choices[level.name], self._value(level, last=True)
        if taken and isinstance(choice, Option) and choice.role == "operator":
            hits = (
                among(s.description.get(level.name, ...), (value,)) for s in self._survey.samples
            )
        else:
            hits = (offers(sample, level.name, value) for sample in self._survey.samples)
        return sum(hit << index for index, hit in enumerate(hits))

    def _value(self, level: Level, *, last: bool = False) -> Any:
        choice = self._survey.choices[level.name]
        if isinstance(choice, Option):
            return choice.common[int(level.key)]
        lengths = SIZE_CLASSES[str(level.key)]
        return lengths[-1] if last else self._survey.rng.choice(lengths)

    def _reached(self, plan: Plan) -> list[Level]:
        reached = []
        shaped = {  # the tensors on which layouts differ
            f"{tensor.name}_layout"
            for tensor in plan.call.present
            if sum(size > 1 for size in tensor.shape) >= min(len(tensor.shape), 2)
        }
        for name in self._levels.keys() & plan.description.keys():
            choice, value = self._survey.choices[name], plan.description[name]
            if isinstance(choice, Size):
                reached.append(Level(name, size_class(value)))
            elif value in choice.common and (choice.role != "layout" or name in shaped):
                reached.append(Level(name, choice.common.index(value)))
        return [level for level in reached if level in self._uncovered]

    def _packed(self, chosen: set[Level]) -> set[Level]:
        names = {level.name for level in chosen}
        for name in self._survey.rng.sample(list(self._levels), len(self._levels)):
            gains = {
                level: len(self._uncovered[level].keys() & chosen)
                for level in self._levels[name]
                if name not in names and self._clashes[level].isdisjoint(chosen)
            }
            if gains:
                best = max(gains, key=lambda level: (gains[level], len(self._uncovered[level])))
                if self._uncovered[best]:
                    chosen.add(best)
        return chosen

    def _cover(self, plan: Plan) -> None:
        if all(
            plan.description.get(name, value) == value for name, value in self._required.items()
        ):
            for one, other in combinations(self._reached(plan), 2):
                self._uncovered[one].pop(other, None)
                self._uncovered[other].pop(one, None)

    def plans(self, earlier: list[Plan]) -> Iterator[Plan]:
        for covered in earlier:
            self._cover(covered)
        while any(self._uncovered.values()):
            a = max(self._uncovered, key=lambda level: len(self._uncovered[level]))
            b = max(self._uncovered[a], key=lambda level: len(self._uncovered[level]))
            del self._uncovered[a][b], self._uncovered[b][a]
            wishes = {level.name: self._value(level) for level in sorted(self._packed({a, b}))}
            pins = {name: wishes[name] for name in (a.name, b.name)}
            # An axis of size 1 has no stride to get wrong.
            roomy = {size.name: self._survey.rng.choice((2, 3)) for size in self._survey.sizes}
            wishes = {**(self._required or roomy), **wishes}
            if plan := self._survey.plan_with(pins, wishes, budget=BUDGET):
                self._cover(plan)
                yield plan


def paired_plans(survey: Survey, earlier: list[Plan]) -> Iterator[Plan]:
    """First with dense tensors, since fast paths need them; then with each layout."""
    attributes = survey.space.operator.attributes
    own: list[Choice] = [*survey.own]
    # An option with many values that is no attribute only varies a shape, and selects no path.
    paths: list[Choice] = [o for o in survey.own if o.name in attributes or len(o.common) <= 4]
    paths += survey.major
    dense: list[tuple[Choice, Choice]] = [*combinations([*own, *survey.major], 2)]
    dense += [(o, size) for o in paths for size in survey.sizes if size.minor and o in own]
    dense += [(o, other) for o in survey.options if o.role == "values" for other in paths]
    dense += [(o, other) for o in survey.options if o.role == "sequence" for other in paths[:2]]
    yield from _Pairing(survey, dense, {o.name: o.simplest for o in survey.layouts}).plans(earlier)
    strided: list[tuple[Choice, Choice]] = [*product(survey.layouts, paths)]
    if len(survey.space.layouts) > 1:
        yield from _Pairing(survey, strided, {}).plans(earlier)
