"""Learns which choices a space offers, and finds plans that have given values for them."""

import random
from collections.abc import Container
from typing import Any

from opconform.conformance.cases.drawing import OVERRUN, draw
from opconform.conformance.cases.space import Plan, Space
from opconform.spec.choices import Choice, Description, Infeasible, Option, Size, among
from opconform.spec.operator import merge_choices

SAMPLES = 48


def offers(plan: Plan, name: str, value: Any) -> bool:
    """Whether the choice was made in `plan`, and could have been `value` or just above it."""
    choice = plan.choices.get(name)
    if isinstance(choice, Size):
        try:
            return bool(value <= choice.fit(value) < value + choice.multiple_of)
        except Infeasible:
            return False
    return choice is not None and (among(value, choice.common) or among(value, choice.rare))


class Survey:
    def __init__(self, space: Space) -> None:
        self.space = space
        # Seeded by name alone: the fixed cases are the same on every machine and in every run.
        self.rng = random.Random(f"{space.operator.name} {space.dtype}")
        self.samples: list[Plan] = []
        for _ in range(20 * SAMPLES):
            if plan := draw(space, self.rng.random, {}, budget=2**23, small=True):
                self.samples.append(plan)
            if len(self.samples) == SAMPLES:
                break
        self.choices: dict[str, Choice] = {}
        for plan in self.samples:
            merge_choices(self.choices, plan.choices)
        self.sizes = [choice for choice in self.choices.values() if isinstance(choice, Size)]
        self.options = [choice for choice in self.choices.values() if isinstance(choice, Option)]

    def plan_with(
        self,
        pins: Description,
        wishes: Description | None = None,
        *,
        budget: int,
        small: bool = True,
        firm: Container[str] | None = None,
    ) -> Plan | None:
        """A plan that has the `pins`, and as many of the `wishes` as go with them."""
        wanted = {**(wishes or {}), **pins}
        hosts: list[Plan] | None = None
        nearest = None
        for _ in range(4):
            plan = draw(
                self.space, self.rng.random, wanted, budget=budget, firm=firm or pins, small=small
            )
            affordable = plan and (plan.call.cost <= OVERRUN * budget or self.space.only)
            if (
                plan
                and affordable
                and all(offers(plan, name, value) for name, value in pins.items())
            ):
                if all(among(plan.description[name], (value,)) for name, value in pins.items()):
                    return plan
                nearest = plan
            if hosts is None:
                hosts = [s for s in self.samples if all(offers(s, *pin) for pin in pins.items())]
            if hosts:
                wanted = {**(wishes or {}), **self._enablers(self.rng.choice(hosts), pins), **pins}
        return nearest

    def _enablers(self, host: Plan, pins: Description) -> Description:
        """What `host` chose before the pins: that is all that can decide if they are offered."""
        names = list(host.description)
        earlier = names[: max(map(names.index, pins), default=0)]
        return {
            name: host.description[name]
            for name in earlier
            if isinstance(choice := host.choices[name], Option) and choice.role == "operator"
        }
