"""Covers every pair of values of two choices, for faults that need both."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Survey, offers
from opconform.spec.choices import Choice, Description, Option, Size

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


def size_class(size: int) -> str:
    if size <= 16:
        return {0: "empty", 1: "one", 16: "whole vectors"}.get(size, "few")
    if size % 16 == 0:
        return "whole vectors"
    return "vectors and a tail" if size <= 256 else "tiles and a tail"


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


class _Pairing:
    """Greedily packs into each plan as many of the uncovered pairs as it can hold.

    A *level* is a common value of an option, or a class of a size. Levels are numbered, and a
    set of them is the bits of an int.
    """

    def __init__(self, survey: Survey, pairs: list[tuple[Choice, Choice]], required: Description):
        self._survey, self._required = survey, required
        self._levels: list[tuple[Choice, Any]] = []
        self._of: dict[str, dict[Any, int]] = {}  # each choice's levels, by value or class
        for choice in {choice.name: choice for pair in pairs for choice in pair}.values():
            classes = MINOR_CLASSES if isinstance(choice, Size) and choice.minor else SIZE_CLASSES
            keys = dict.fromkeys(choice.common if isinstance(choice, Option) else classes)
            self._of[choice.name] = {key: len(self._levels) + at for at, key in enumerate(keys)}
            self._levels += [(choice, key) for key in keys]
        # Two levels go together if each is offered in a sample beside the other.
        samples = [*map(self._samples_with, self._levels)]
        offered, taken = [each[0] for each in samples], [each[1] for each in samples]
        self._uncovered, self._clashes = [0] * len(offered), [0] * len(offered)
        always = 2 ** len(survey.samples) - 1
        for first, second in pairs:
            for a, b in product(self._of[first.name].values(), self._of[second.name].values()):
                seen = taken[a] & offered[b] and taken[b] & offered[a]
                sets = (
                    self._uncovered if seen or offered[a] & offered[b] == always else self._clashes
                )
                sets[a] |= 1 << b
                sets[b] |= 1 << a

    def _samples_with(self, level: tuple[Choice, Any]) -> tuple[int, int]:
        """The samples that offer the level, and those that take it, as bits."""
        (choice, key), samples = level, self._survey.samples
        if isinstance(choice, Option) and choice.role != "operator":
            offered = sum(1 << at for at, x in enumerate(samples) if choice.name in x.choices)
            return offered, offered
        value = key if isinstance(choice, Option) else SIZE_CLASSES[key][-1]
        hosts = [(1 << at, x) for at, x in enumerate(samples) if offers(x, choice.name, value)]
        offered = sum(bit for bit, _ in hosts)
        if isinstance(choice, Size):
            return offered, offered
        return offered, sum(bit for bit, x in hosts if x.description[choice.name] == value)

    def _value(self, level: int) -> Any:
        choice, key = self._levels[level]
        return key if isinstance(choice, Option) else self._survey.rng.choice(SIZE_CLASSES[key])

    def _packed(self, first: int, second: int) -> int:
        chosen, pinned = (
            1 << first | 1 << second,
            (self._levels[x][0].name for x in (first, second)),
        )
        names = sorted(self._of.keys() - {*pinned})
        self._survey.rng.shuffle(names)
        for name in names:
            gains = [
                (
                    (self._uncovered[level] & chosen).bit_count(),
                    self._uncovered[level].bit_count(),
                    level,
                )
                for level in self._of[name].values()
                if self._uncovered[level] and not self._clashes[level] & chosen
            ]
            chosen |= 1 << max(gains)[2] if gains else 0
        return chosen

    def _cover(self, plan: Plan) -> None:
        description = plan.description
        if any(description.get(name, x) != x for name, x in self._required.items()):
            return
        flat = {  # the tensors on which layouts do not differ
            f"{tensor.name}_layout"
            for tensor in plan.call.present
            if len(tensor.shape) - tensor.shape.count(1) < min(len(tensor.shape), 2)
        }
        reached = 0
        for name, levels in self._of.items():
            if name in description and name not in flat:
                value = description[name]
                key = size_class(value) if isinstance(plan.choices[name], Size) else value
                reached |= 1 << levels[key] if key in levels else 0
        for level in _members(reached):
            self._uncovered[level] &= ~reached

    def plans(self, earlier: list[Plan]) -> Iterator[Plan]:
        for covered in earlier:
            if all(tensor.size for tensor in covered.call.present):
                self._cover(covered)
        uncovered = self._uncovered
        while any(uncovered):
            counts = [*map(int.bit_count, uncovered)]
            a = counts.index(max(counts))
            b = max(_members(uncovered[a]), key=counts.__getitem__)
            uncovered[a] ^= 1 << b
            uncovered[b] ^= 1 << a
            wishes = {self._levels[x][0].name: self._value(x) for x in _members(self._packed(a, b))}
            pins = {name: wishes[name] for name in (self._levels[x][0].name for x in (a, b))}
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
