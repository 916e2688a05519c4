"""Shrinks a failing plan, one named choice at a time.

It starts from any plan, fixed or drawn, and counts its attempts, since one may cost a process.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.values import EXTREME_KINDS, MEDLEY
from opconform.spec.choices import Option, Size

_LENGTHS = (1, 2, 3, 4, 5, *(2**power + tail for power in range(3, 23) for tail in (0, 1)))
_ORDER = ("sequence", "values", "layout", "operator")
MOST_ATTEMPTS = 300
MOST_ELEMENTS = 2**24


def redrawn(plan: Plan, draw: int) -> Plan:
    """The plan with other values. Draw 0 is the plan's own."""
    return replace(plan, seed=plan.seed + 7919 * draw)


class Shrinker[Evidence]:
    """`still_fails` gives evidence of the failure, or None. `may_go_on` can end the work early.

    `weight` is how many times an attempt handles each element.
    """

    def __init__(
        self,
        space: Space,
        plan: Plan,
        evidence: Evidence,
        still_fails: Callable[[Plan], Evidence | None],
        may_go_on: Callable[[], bool],
        *,
        weight: int = 1,
    ) -> None:
        self.plan, self.evidence = plan, evidence
        self._space, self._still_fails, self._may_go_on = space, still_fails, may_go_on
        self._tried = {repr(plan.description)}
        self._elements, self._weight = 0, weight

    def shrink(self) -> tuple[Plan, Evidence]:
        # Often nothing about the case matters, or nothing but its options.
        options = {n: v for n, v in self.plan.description.items() if not self._is_size(n)}
        if not self._adopt({}):
            self._adopt(options)
        before = None
        while before is not self.plan:
            before = self.plan
            for name in self._names():
                if self._is_size(name):
                    self._shrink_size(name)
                elif name in self.plan.choices:
                    any(self._adopt_value(name, value) for value in self._simpler(name))
        return self.plan, self.evidence

    def _is_size(self, name: str) -> bool:
        return isinstance(self.plan.choices.get(name), Size)

    def _names(self) -> list[str]:
        options = [choice for choice in self.plan.choices.values() if isinstance(choice, Option)]
        options.sort(key=lambda option: _ORDER.index(option.role))
        sizes = [name for name in self.plan.choices if self._is_size(name)]
        sizes.sort(key=self.plan.description.__getitem__)
        return [*(option.name for option in options), *sizes]

    def _simpler(self, name: str) -> Iterator[Any]:
        choice = self.plan.choices[name]
        assert isinstance(choice, Option)
        if choice.role == "values" and self.plan.description[name] == MEDLEY:
            # One of its kinds alone says more, and tells an edge from an ordinary fault.
            yield from sorted(choice.common + choice.rare, key=EXTREME_KINDS.__contains__)
        present = self.plan.description[name]
        for value in choice.common[: 3 if choice.role == "operator" else 1]:
            if repr(value) == repr(present):
                return
            yield value
        if choice.span and not choice.lists(present):
            yield from choice.span.simpler(present)

    def _shrink_size(self, name: str) -> None:
        """Tries vector widths and their neighbours upwards, since failing is not monotonic."""
        if self.plan.description[name] == 0:
            self._adopt_value(name, 1)
            return
        passing = 0
        for length in _LENGTHS:
            if length >= self.plan.description[name] or self._adopt_value(name, length):
                break
            passing = length
        for _ in range(12):
            middle = (passing + self.plan.description.get(name, 0)) // 2
            if middle <= passing:
                return
            if not self._adopt_value(name, middle):
                passing = middle

    def _adopt_value(self, name: str, value: Any) -> bool:
        return self._adopt({**self.plan.description, name: value})

    def _adopt(self, description: dict[str, Any]) -> bool:
        candidate = self._space.described(description, self.plan.seed)
        if candidate is None or (key := repr(candidate.description)) in self._tried:
            return False
        spent = len(self._tried) >= MOST_ATTEMPTS or self._elements > MOST_ELEMENTS
        if spent or candidate.call.cost > 2 * self.plan.call.cost + 256 or not self._may_go_on():
            return False
        self._tried.add(key)
        # Few elements may miss the values that the fault needs, so they get several draws.
        for draw in range(4 if candidate.call.cost <= 64 else 1):
            self._elements += self._weight * candidate.call.cost
            reseeded = redrawn(candidate, draw)
            if (evidence := self._still_fails(reseeded)) is not None:
                self.plan, self.evidence = reseeded, evidence
                return True
        return False
