"""Fixed cases like those of real models: nearly every option plain, and no axis of length 1.

Fast paths need many plain choices at once, which pairs do not ensure. And an axis of length 1
hides the faults of its neighbours: a layout becomes contiguous, a shuffle the identity.
"""

from collections.abc import Iterator
from itertools import combinations, cycle, islice

from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Survey
from opconform.spec.choices import Choice, Description, Infeasible, Option

MOST_SCENES, MAIN_SCENES = 48, 6
COSTLIEST = 2**17
UNEQUAL = (3, 2, 5, 4)


class TypicalCases:
    """A *scene* is a setting of the operator's own options."""

    def __init__(self, survey: Survey) -> None:
        self._space = survey.space
        self._sizes = [size for size in survey.sizes if not size.name.startswith("kernel")]
        self._layouts = [option.name for option in survey.options if option.role == "layout"]
        self._scenes = list(islice(self._plainest_first(), MOST_SCENES))
        self._main = self._scenes[:MAIN_SCENES]

    def plans(self) -> list[Plan]:
        plans = (*self._each_scene(), *self._two_tiled(), *self._one_long())
        distinct = {repr(p.description): p for p in plans if p and p.call.cost <= COSTLIEST}
        return list(distinct.values())

    def _plan(self, wanted: Description, *, major: int = 0, minor: int = 0) -> Plan | None:
        """`wanted`, and plain choices otherwise. Sizes count multiples, above their least."""
        unequal = cycle(UNEQUAL)

        def decide(choice: Choice) -> object:
            if isinstance(choice, Option):
                return wanted.get(choice.name, _plain(choice))
            if choice.name.startswith("kernel"):
                return 3
            count = wanted.get(choice.name) or (minor if choice.minor else major) or next(unequal)
            if choice.least <= choice.multiple_of:
                return count * choice.multiple_of
            return count * choice.multiple_of + choice.least - 1

        try:
            return self._space.plan(decide)
        except Infeasible:
            return None

    def _plainest_first(self) -> Iterator[Description]:
        """The plain scene, then those one change away, then two; each in both data formats."""
        waiting: list[Description] = [{}]
        for scene in waiting:
            if (plan := self._plan(scene)) is None:
                continue
            formats = plan.choices.get("data_format")
            for each in formats.common if isinstance(formats, Option) else (None,):
                yield {**scene, "data_format": each}
            # Only later choices change, so that no scene comes twice. The rank comes last.
            names = [*plan.choices][[*plan.choices].index([*scene][-1]) + 1 if scene else 0 :]
            for choice in map(plan.choices.get, sorted(names, key="rank".__eq__)):
                if isinstance(choice, Option) and choice.role == "operator" and choice != formats:
                    others = (value for value in choice.common if value != _plain(choice))
                    waiting += [{**scene, choice.name: value} for value in others]

    def _each_scene(self) -> Iterator[Plan | None]:
        """On small unequal axes; then on whole vectors, without groups or as a matrix."""
        for scene in self._scenes:
            yield self._plan(scene)
            matrix = {"rank": 2, "rows": 19} if scene["data_format"] is None else {}
            yield self._plan({"groups": 1, **matrix, **scene}, major=16, minor=3)
        # As in a channels-last model: the activations are, and the weights may be.
        interleaved = [self._layouts[:1], self._layouts]
        for scene in self._main:
            for names in interleaved if "channels_last" in self._space.layouts else ():
                yield self._plan({**scene, **dict.fromkeys(names, "channels_last")})
            yield self._plan(scene, major=4, minor=4)
            yield self._plan({**scene, "values": "specials"}, major=19, minor=2)

    def _two_tiled(self) -> Iterator[Plan | None]:
        """Each pair of axes past a tile of 32."""
        for (first, second), scene in zip(combinations(self._sizes, 2), cycle(self._main)):
            yield self._plan({**scene, first.name: 35, second.name: 37}, major=2, minor=2)

    def _one_long(self) -> Iterator[Plan | None]:
        """Each axis as long as is affordable. With many axes, only in the plainest scenes."""
        count = MAIN_SCENES if len(self._sizes) <= 5 else 2
        for size in self._sizes:
            for scene in self._main[:count]:
                for length in (259,) if size.minor else (4103, 1031, 259):
                    plan = self._plan({**scene, size.name: length}, major=2, minor=2)
                    if plan and plan.call.cost <= COSTLIEST // 2 + 2**10:
                        yield plan
                        break


def _plain(option: Option) -> object:
    return 4 if option.name == "rank" and 4 in option.common else option.simplest
