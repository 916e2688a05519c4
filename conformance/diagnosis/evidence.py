"""A wrong result with all that is needed to test an explanation against it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.gates.statistics import judge_statistics
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator
from opconform.spec.rounding import widen

FEWEST_WITNESSES = 4  # an explanation may fit fewer wrong elements by chance


@dataclass(frozen=True)
class Cause:
    name: str
    text: str


@dataclass(frozen=True)
class Evidence:
    operator: Operator
    inputs: Sequence[Array | None]
    attributes: Mapping[str, Any]
    rules: Arithmetic
    output: int
    got: Array
    wrong: Array | None  # None where only the statistics gate objected
    whole: Sequence[Array | None] | None = None  # the inputs, if these are a block of them

    @cached_property
    def expected(self) -> Expected:
        expected = self.expecting()
        assert expected is not None
        return expected

    @cached_property
    def values(self) -> Array:
        return widen(self.got)

    @cached_property
    def at_wrong(self) -> tuple[Array, Array]:
        """The truth and the kernel's value of each element that is out of bounds."""
        assert self.wrong is not None
        return self.expected.value[self.wrong], self.values[self.wrong]

    @property
    def is_ample(self) -> bool:
        return self.wrong is None or int(np.count_nonzero(self.wrong)) >= FEWEST_WITNESSES

    @property
    def tensors(self) -> list[tuple[int, str, Array]]:
        named = enumerate(zip(self.operator.tensors, self.inputs, strict=True))
        return [(at, name, x) for at, (name, x) in named if x is not None and x.size]

    def expecting(
        self,
        inputs: Mapping[int, Array | None] | None = None,
        attributes: Mapping[str, Any] | None = None,
        rules: Arithmetic | None = None,
    ) -> Expected | None:
        """What is right after the changes; None if they make no valid call."""
        tensors = [(inputs or {}).get(at, x) for at, x in enumerate(self.inputs)]
        try:
            truth = evaluate(
                self.operator,
                tensors,
                {**self.attributes, **(attributes or {})},
                rules or self.rules,
            )
        except Exception:
            if inputs is None and attributes is None:
                raise
            return None
        result = truth.results[self.output]
        return result if isinstance(result, Expected) else None

    def fits(self, other: Expected | None, *, spared: Array | None = None) -> bool:
        """Whether the whole result, but for the `spared` elements, is right by `other`."""
        if other is None or other.value.shape != self.got.shape:
            return False
        if other.dtype is not self.expected.dtype:
            return False
        doubted = ~np.isfinite(other.reach)
        if spared is not None:
            other = replace(other, radius=np.where(spared, np.inf, other.reach))
            doubted = doubted | spared
        if self.wrong is not None:
            needed = min(FEWEST_WITNESSES, int(np.count_nonzero(self.wrong)))
            if np.count_nonzero(self.wrong & ~doubted) < needed:
                return False
        elif other.variance is None or judge_statistics(self.got, other):
            return False
        return not judge_bounds(self.got, other, self.rules).failures
