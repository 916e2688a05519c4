"""What a gate says of a result that it rejects."""

from dataclasses import dataclass
from typing import Literal

from opconform.spec.dtypes import Array, Shape

Gate = Literal["crash", "memory", "form", "bound", "statistics", "distribution"]


@dataclass(frozen=True)
class Element:
    """The worst element of a result, with errors in ULP of its dtype."""

    index: Shape
    got: float
    expected: float
    ulps: float
    allowed: float
    radius: float = 0.0  # of the bound, where a ULP of the truth is too small a unit


@dataclass
class Failure:
    gate: Gate
    summary: str
    call: int = 0  # which call of the case
    output: int = 0  # which of its results
    worst: Element | None = None
    wrong: Array | None = None  # a mask of the elements that are out of bounds
    special: bool = False  # only NaN, infinity or the sign of zero is at stake
    by_chance: bool = False  # a sound kernel does this once in a while: confirm on fresh data

    @property
    def symptom(self) -> str:
        """Failures with one symptom may be one fault. The gates on values are one symptom."""
        return self.gate if self.gate in ("crash", "memory", "form") else "values"
