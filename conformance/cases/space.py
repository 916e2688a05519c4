"""The cases that one kernel can be given in one dtype, and the plan of a single one."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from opconform.conformance.cases.values import value_kinds
from opconform.spec.choices import Choice, Description, Infeasible, Only, Option, Size, among
from opconform.spec.domain import Call, Picker
from opconform.spec.dtypes import DType
from opconform.spec.layouts import LAYOUTS
from opconform.spec.operator import Accuracy, Operator

SINGLE = "one call"
REFILLED = "the same buffers with new values"
FRESH = "new buffers of the same shapes"
MANY_SEEDS = "many seeds"
SAME, MIRRORED = "one tensor passed twice", "one tensor passed with its transpose"
CHUNKS = "tensors that are parts of one allocation"
CHANGED = "another "  # followed by an attribute's name


@dataclass(slots=True)
class Plan:
    """A case without its values: every choice made, and the seed that will fill the tensors."""

    description: Description
    choices: dict[str, Choice]
    call: Call
    seed: int
    twin_of: "Plan | None" = None  # a dense plan with the same values, which runs just before

    def seeded(self, *entropy: object) -> "Plan":
        """With a seed that depends on the whole description, since drawn ones repeat parts."""
        seed = zlib.crc32(repr(([*self.description.values()], entropy)).encode())
        return Plan(self.description, self.choices, self.call, seed | self.seed >> 32 << 32)

    def in_turn(self, turn: int) -> "Plan":
        """With a seed that fixes what is otherwise left to chance, such as the axis of a layout.

        Shrinking and replay keep seeds, and so keep this too.
        """
        return replace(self, seed=turn + 1 << 32)

    @property
    def turn(self) -> int | None:
        return (self.seed >> 32) - 1 if self.seed >> 32 else None

    @property
    def is_plain(self) -> bool:
        """Dense, with nothing that is empty and no second call."""
        return self.description["sequence"] == SINGLE and all(
            x.size and self.description[f"{x.name}_layout"] == "contiguous"
            for x in self.call.present
        )

    @property
    def peculiarities(self) -> Description:
        """The choices that are not at their simplest."""
        return {
            name: value
            for name, value in self.description.items()
            if repr(value) != repr(self.choices[name].simplest)
        }


@dataclass(frozen=True)
class Space:
    operator: Operator
    dtype: DType
    only: Only = field(default_factory=dict)
    layouts: tuple[str, ...] = tuple(LAYOUTS)
    finite_only: bool = False

    def plan(self, decide: Callable[[Choice], Any], seed: int = 0) -> Plan:
        """Runs the domain, then adds layouts, values and a sequence. May raise Infeasible."""
        pick = Picker(self.dtype, decide, self.only)
        call = self.operator.domain(pick)
        for name, allowed in self.only.items():
            if name in call.attributes and not among(call.attributes[name], allowed):
                raise Infeasible(name)
        combed = False
        for tensor in call.present:
            pick.choose(self._layouts[tensor.name])
            combed = combed or tensor.values.takes_a_comb
        if call.present:
            pick.choose(self._combed_values if combed else self._values)
        pick.choose(self._sequences)
        return Plan(pick.description, pick.choices, call, seed)

    def described(self, description: Description, seed: int = 0) -> Plan | None:
        """The plan nearest to `description`, with the simplest of whatever that leaves open."""

        def decide(choice: Choice) -> Any:
            return description.get(choice.name, 1 if isinstance(choice, Size) else choice.simplest)

        try:
            return self.plan(decide, seed)
        except Infeasible:
            return None

    @cached_property
    def _layouts(self) -> dict[str, Option]:
        names = self.operator.tensors
        return {name: Option(f"{name}_layout", self.layouts, role="layout") for name in names}

    @cached_property
    def _values(self) -> Option:
        return value_kinds(self.operator, self.dtype, self.finite_only)

    @cached_property
    def _combed_values(self) -> Option:
        return replace(self._values, rare=(*self._values.rare, "comb"))

    @cached_property
    def _sequences(self) -> Option:
        operator = self.operator
        changes = tuple(
            CHANGED + name
            for name in operator.attributes
            if name in operator.choices and name not in ("seed", "shape")
        )
        if operator.accuracy is Accuracy.RANDOM:
            return Option("sequence", (SINGLE,), (MANY_SEEDS, *changes), role="sequence")
        repeats = (REFILLED, FRESH) if operator.tensors else (FRESH,)
        if len(operator.tensors) > 1 + bool(operator.forward):
            is_mirrored = "permuted" in self.layouts and operator.family in ("binary", "products")
            changes += (CHUNKS, SAME, MIRRORED)[: 2 + is_mirrored]
        return Option("sequence", (SINGLE, *repeats), changes, role="sequence")
