"""Learns which choices a space offers, and finds plans that have given values for them."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, product
from math import prod
from typing import Any

from opconform.conformance.cases.drawing import OVERRUN, PLAIN, SMALL, draw
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.values import revealing
from opconform.spec.choices import Description, Infeasible, Option, Size, among
from opconform.spec.operator import merged_choices

SAMPLES = 48
COSTLIEST_FIXED = 2**21
AFFORDABLE = 2**19  # whatever the budget, if no cheaper case has the pins
RETRIES = 3

# A plan that is not made until it is wanted, since a quick run keeps few of them.
type Deferred = Callable[[], Plan | None]


def offers(plan: Plan, name: str, value: Any) -> bool:
    """Whether the choice was made in `plan`, and could have been `value` or just above it."""
    choice = plan.choices.get(name)
    if isinstance(choice, Size):
        try:
            return bool(value <= choice.fit(value) < value + choice.multiple_of)
        except Infeasible:
            return False
    return choice is not None and among(choice.fit(value), (value,))


class Survey:
    def __init__(self, space: Space, samples: int = SAMPLES) -> None:
        self.space = space
        # Not by the run's seed: the fixed cases are the same on every machine and in every run.
        self.rng = random.Random(f"{space.operator.name} {space.dtype}")
        self.samples: list[Plan] = []
        for _ in range(20 * SAMPLES):
            if plan := draw(space, self.rng.random, {}, budget=2**23, style=SMALL):
                self.samples.append(plan)
            if len(self.samples) == samples:
                break
        simplest = space.described({})
        self._least_cost = simplest.call.cost if simplest and space.only else 1
        self.choices = merged_choices(plan.choices for plan in self.samples)
        self.sizes = [choice for choice in self.choices.values() if isinstance(choice, Size)]
        self.options = [choice for choice in self.choices.values() if isinstance(choice, Option)]
        self.major = [size for size in self.sizes if not size.minor]
        self.own = [option for option in self.options if option.role == "operator"]
        self.layouts = [option for option in self.options if option.role == "layout"]
        # Dense and ordinary, so that the size is the only unusual thing in a costly case.
        self.plain: Description = {o.name: o.simplest for o in self.options if o.role != "operator"}
        values = self.choices.get("values")
        self.kinds = values.common + values.rare if isinstance(values, Option) else ()

    def variants(self, most: int) -> list[Description]:
        """Settings of the options: all combinations of the arguments, or as many as fit.

        An operator with few options has few paths, and gets fewer.
        """
        varied = [option for option in self.own if len(option.common) > 1]
        count = min(most, 2 * len(varied) if len(varied) > 1 else 1)
        arguments = (*self.space.operator.attributes, *self.space.operator.tensors)
        attributes = [
            option
            for option in varied
            if option.name in arguments and not isinstance(option.simplest, float)
        ]
        rows: list[Description] = [{} for _ in range(count)]
        if prod(len(option.common) for option in attributes) <= 2 * count:
            combinations = list(product(*(option.common for option in attributes)))
            self.rng.shuffle(combinations)
            names = [option.name for option in attributes]
            rows = [
                dict(zip(names, each, strict=True)) for each in islice(cycle(combinations), count)
            ]
        for option in self.own:
            shuffled = cycle(self.rng.sample(option.common, len(option.common)))
            for row in rows:
                row.setdefault(option.name, next(shuffled))
        return rows

    def plainest(self) -> Description:
        """Dense and ordinary, with the simplest options and a second axis."""
        simplest = {option.name: option.simplest for option in self.own}
        return {**simplest, **self.plain, "rank": 2, "groups": 1}

    def contrary(self) -> Description:
        """Dense and ordinary, with no option at its simplest."""
        others = (option for option in self.own if len(option.common) > 1)
        changed = {option.name: self.rng.choice(option.common[1:]) for option in others}
        return {**self.plain, **changed, "rank": self.rng.choice((3, 4))}

    @property
    def is_product(self) -> bool:
        """Whether it sums along one main axis for each pair of two others."""
        return self.space.operator.sums and len(self.major) > 2

    def is_usual(self, size: Size) -> bool:
        """Whether common options offer it."""
        return 6 * sum(size.name in plan.choices for plan in self.samples) > len(self.samples)

    def revealing(self) -> list[str]:
        return revealing(self.kinds)

    def later(
        self, pins: Description, wishes: Description | None = None, *, budget: int
    ) -> Deferred:
        return partial(self.plan_with, pins, wishes, budget=budget)

    def plan_with(
        self,
        pins: Description,
        wishes: Description | None = None,
        *,
        budget: int,
    ) -> Plan | None:
        """A plan that has the `pins`, and as many of the `wishes` as go with them."""
        nearest, limit = None, OVERRUN * budget
        # Sizes that a kernel fixes multiply the cost of every case.
        limit = max(limit, min(limit * self._least_cost, COSTLIEST_FIXED), 2 * self._least_cost)
        for attempt, wanted in enumerate(self._attempts(pins, wishes or {})):
            plan = draw(self.space, self.rng.random, wanted, budget=budget, firm=pins, style=PLAIN)
            if plan and plan.call.cost <= max(limit, AFFORDABLE * (attempt > RETRIES)):
                if all(among(plan.description.get(name, ...), (x,)) for name, x in pins.items()):
                    return plan
                if all(offers(plan, name, value) for name, value in pins.items()):
                    nearest = plan
        return nearest

    def _attempts(self, pins: Description, wishes: Description) -> Iterator[Description]:
        """The wishes; then with options that offer the pins; then the cheapest case with them."""
        yield wishes | pins
        hosts = self._hosts(pins)
        for _ in range(RETRIES):
            enablers = self._enablers(self.rng.choice(hosts), pins) if hosts else {}
            yield wishes | enablers | pins
        cheapest = {name: choice.simplest for name, choice in self.choices.items()}
        kept = {name: wishes[name] for name in ("values", "data_format") if name in wishes}
        yield cheapest | kept | pins

    def _hosts(self, pins: Description) -> list[Plan]:
        hosts = self.samples
        for name, value in pins.items():
            hosts = [x for x in hosts if name in x.choices and offers(x, name, value)]
        return hosts

    def _enablers(self, host: Plan, pins: Description) -> Description:
        """What `host` chose before the pins: that is all that can decide if they are offered."""
        names = list(host.description)
        earlier = names[: max(map(names.index, pins), default=0)]
        return {
            name: host.description[name]
            for name in earlier
            if isinstance(choice := host.choices[name], Option) and choice.role == "operator"
        }
