"""Fixed cases like those of real models: nearly every option plain, and no axis of length 1.

Fast paths need many plain choices at once, which pairs do not ensure. And an axis of length 1
hides the faults of its neighbours: a layout becomes contiguous, a shuffle the identity.
"""

import heapq
from collections.abc import Iterator
from itertools import combinations, count, cycle, islice, permutations

from opconform.conformance.cases.layers import layers
from opconform.conformance.cases.placing import BY_AXIS, turns_of
from opconform.conformance.cases.space import Plan
from opconform.conformance.cases.survey import Survey
from opconform.spec.choices import Choice, Description, Infeasible, Option, Size
from opconform.spec.dtypes import Shape

MOST_SCENES, VECTOR_SCENES, MAIN_SCENES, RANK_SCENES = 44, 32, 6, 4
COSTLIEST = 2**16 + 2**10
UNEQUAL = (2, 3, 4, 5, 7, 6)


class TypicalCases:
    """A *scene* is a setting of the operator's own options."""

    def __init__(self, survey: Survey, scenes: int = MOST_SCENES) -> None:
        self._survey, self._space = survey, survey.space
        self._sizes = [size for size in survey.sizes if not size.name.startswith("kernel")]
        self._layouts = [option.name for option in survey.layouts]
        formats = survey.choices.get("data_format")
        self._scenes = [
            {**scene, "data_format": each}
            for scene in islice(self._plainest_first(), scenes)
            for each in (formats.common if isinstance(formats, Option) else (None,))
        ]
        self._main = [scene for scene in self._scenes if "rank" not in scene][:MAIN_SCENES]
        # With many axes, only the plainest scenes can be given to each.
        self._for_axes = self._main if len(self._sizes) <= 5 else self._main[:2]

    def small(self) -> list[Plan]:
        return _distinct(self._each_scene())

    def degenerate(self) -> list[Plan]:
        """Early returns, and products that turn into vectors, come before any other choice."""
        return _distinct(self._single_elements(), self._one_axis_short())

    def varied(self) -> list[Plan]:
        return _distinct(self._each_main_scene(), self._two_tiled(), self._one_long())

    def specialised(self) -> list[Plan]:
        in_models = (self._plan(layer, minor=2) for layer in layers(self._survey))
        tiled = self._with_tails(), self._many_tiles(), self._tall()
        return _distinct(in_models, *tiled, self._each_axis_laid_out())

    def _plan(self, wanted: Description, *, major: int = 0, minor: int = 0) -> Plan | None:
        """`wanted`, and plain choices otherwise. Sizes count multiples, above their least."""
        unequal = cycle(UNEQUAL)

        def decide(choice: Choice) -> object:
            if isinstance(choice, Option):
                return wanted.get(choice.name, _plain(choice))
            if choice.name.startswith("kernel"):
                return wanted.get(choice.name, 3)
            units = wanted.get(choice.name) or (minor if choice.minor else major) or next(unequal)
            margin = choice.least - 1 if choice.least > choice.multiple_of else 0
            return units * choice.multiple_of + margin

        try:
            plan = self._space.plan(decide)
        except Infeasible:
            return None
        if plan.call.cost > COSTLIEST:
            return None
        return plan.in_turn(wanted["turn"]) if "turn" in wanted else plan

    def _plainest_first(self) -> Iterator[Description]:
        """The plain scene, then those one change away, then two."""
        order = count()
        waiting: list[tuple[float, int, Description]] = [(0, next(order), {})]
        always: dict[str, Choice] = {}
        while waiting:
            distance, _, scene = heapq.heappop(waiting)
            if (plan := self._plan(scene)) is None:
                continue
            always, names = always or plan.choices, [*plan.choices]
            yield scene
            # Only later choices change, so that no scene comes twice.
            for name in names[names.index([*scene][-1]) + 1 if scene else 0 :]:
                choice = plan.choices[name]
                if (
                    name != "data_format"
                    and isinstance(choice, Option)
                    and choice.role == "operator"
                ):
                    # A choice that only this scene offers is part of the change that made it.
                    step = 1.1 if name == "rank" else 1 if name in always else 0.4
                    for value in (each for each in choice.common if each != _plain(choice)):
                        entry = (distance + step, next(order), {**scene, name: value})
                        heapq.heappush(waiting, entry)

    def _each_scene(self) -> Iterator[Plan | None]:
        """On small unequal axes; then on whole vectors, without groups or as a matrix."""
        yield from map(self._plan, self._scenes)
        for scene in self._scenes[:VECTOR_SCENES]:
            matrix = {"rank": 2, "rows": 19} if scene["data_format"] is None else {}
            yield self._plan({"groups": 1, "height": 4, **matrix, **scene}, major=16, minor=2)

    def _single_elements(self) -> Iterator[Plan | None]:
        ones = dict.fromkeys((size.name for size in self._survey.sizes), 1)
        for scene in self._main:
            for rank in (2, 4) if "rank" in self._survey.choices else (4,):
                yield self._space.described({**scene, **ones, "rank": rank})

    def _one_axis_short(self) -> Iterator[Plan | None]:
        """Each axis in turn empty, and of length 1."""
        for plan in filter(None, map(self._plan, self._for_axes)):
            for size in (x for x in plan.choices.values() if isinstance(x, Size)):
                for length in (n for n in (0, 1) if size.fit(n) == n):
                    yield self._space.described({**plan.description, size.name: length})

    def _each_axis_laid_out(self) -> Iterator[Plan]:
        """Each tensor with each axis in turn swapped, broadcast or sliced, among dense ones.

        Kernels merge axes that look dense, so each combination of ranks counts.
        """
        plans = [*filter(None, map(self._plan, self._scenes))]
        by_ranks: dict[Shape, Plan] = {}
        for each in plans:
            ranks = (len(x.shape) for x in each.call.present)
            by_ranks.setdefault(tuple(rank for rank in ranks if rank > 1), each)
        hosts = [each for ranks, each in by_ranks.items() if ranks][:RANK_SCENES]
        # A broadcast index repeats, which matters under some options only.
        has_indices = "indices" in self._space.operator.tensors
        for layout in (each for each in BY_AXIS if each in self._space.layouts):
            for host in plans[:MAIN_SCENES] if has_indices and layout == "broadcast" else hosts:
                for tensor in (x for x in host.call.present if len(x.shape) > 1):
                    changed = {**host.description, f"{tensor.name}_layout": layout}
                    if plan := self._space.described(changed):
                        yield from map(plan.in_turn, range(turns_of(layout, len(tensor.shape))))

    def _with_tails(self) -> Iterator[Plan | None]:
        """Each scene with a major axis past a tile of 64. With many axes, they take turns."""
        names = [size.name for size in self._sizes if not size.minor]
        turns = cycle(names)
        for scene in (scene for scene in self._scenes[:VECTOR_SCENES] if len(scene) > 1):
            for name in names if len(names) < 3 else [next(turns)]:
                yield self._plan({"groups": 1, **scene, name: 67}, major=3, minor=2)

    def _each_main_scene(self) -> Iterator[Plan | None]:
        for scene in self._main:
            if scene["data_format"] == "NCHW" and "channels_last" in self._space.layouts:
                # As in a channels-last model: the activations are, and the weights may be.
                for names in (self._layouts[:1], self._layouts):
                    yield self._plan({**scene, **dict.fromkeys(names, "channels_last")})
            yield self._plan(scene, major=4, minor=4)
            yield self._plan({**scene, "values": "specials"}, major=19, minor=2)
            yield self._plan({**scene, "width": 2}, major=64, minor=2)
            yield self._plan({**scene, "groups": 1, "batch": 1}, major=32, minor=2)
            if any(size.name == "groups" for size in self._sizes):
                yield self._plan({**scene, "groups": 16}, major=2, minor=2)

    def _two_tiled(self) -> Iterator[Plan | None]:
        """Each pair of axes past a tile of 64, or else of 32."""
        pairs = (pair for pair in combinations(self._sizes, 2) if not all(x.minor for x in pair))
        for (first, second), scene in zip(pairs, cycle(self._for_axes)):
            sizes = ({"groups": 1, first.name: n, second.name: n + 2} for n in (67, 35))
            yield self._first_affordable(scene, sizes)

    def _many_tiles(self) -> Iterator[Plan | None]:
        """Whole tiles on every axis, which need no masks; and a corner tile past two of 128."""
        majors = [size.name for size in self._sizes if not size.minor]
        whole = ({"groups": 1, "rank": 2, **dict.fromkeys(majors[:2], n)} for n in (128, 64))
        yield next(filter(None, (self._plan(each, major=64, minor=1) for each in whole)), None)
        for first, second in combinations(majors, 2):
            yield self._plan({"groups": 1, "rank": 2, first: 131, second: 133}, major=19, minor=1)

    def _tall(self) -> Iterator[Plan | None]:
        """Many rows of a vector and a tail, for each pair of the main axes."""
        names = [size.name for size in self._sizes if not size.minor or size.name == "rows"]
        for long, short in permutations(names, 2):
            sizes = ({"groups": 1, "rank": 2, long: n, short: 19} for n in (1031, 259))
            yield self._first_affordable({}, sizes)

    def _one_long(self) -> Iterator[Plan | None]:
        """Each axis as long as is affordable."""
        for size in self._sizes:
            for index, scene in enumerate(self._for_axes):
                lengths = (259,) if size.minor else (4103, 1031, 259)[index > 1 :]
                yield self._first_affordable(scene, ({size.name: n} for n in lengths))

    def _first_affordable(self, scene: Description, sizes: Iterator[Description]) -> Plan | None:
        plans = (self._plan({**scene, **each}, major=2, minor=2) for each in sizes)
        return next(filter(None, plans), None)


def _plain(option: Option) -> object:
    return 4 if option.name == "rank" and 4 in option.common else option.simplest


def _distinct(*families: Iterator[Plan | None]) -> list[Plan]:
    return list({(repr(p.description), p.seed): p for each in families for p in each if p}.values())
