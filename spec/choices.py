"""The named choices of which a case is made, and the restrictions that a kernel puts on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from opconform.spec.spans import Span

type Description = dict[str, Any]  # the value of each named choice
type Only = Mapping[str, tuple[Any, ...]]


class Infeasible(Exception):
    """The choices made so far leave no valid value for the next."""


@dataclass(slots=True)
class Size:
    """A choice of a dimension's length.

    A minor one is an outer axis that kernels treat like its neighbours; it gets fewer cases.
    """

    name: str
    least: int = 0
    most: int | None = None
    multiple_of: int = 1
    minor: bool = False
    allowed: tuple[int, ...] | None = None
    telling: int = 1  # no budget cuts it shorter: a softmax of one element, for one, is constant

    @property
    def simplest(self) -> int:
        return self.fit(1)

    def fit(self, wanted: int) -> int:
        """The valid size nearest to `wanted`."""
        step = self.multiple_of
        if step == 1 and self.most is None and self.allowed is None:
            return wanted if wanted > self.least else self.least
        low = -(-self.least // step) * step
        high = 2**62 if self.most is None else self.most // step * step
        if self.allowed is not None:
            valid = [n for n in self.allowed if low <= n <= high and n % step == 0]
            if not valid:
                raise Infeasible(self.name)
            return min(valid, key=lambda n: abs(n - wanted))
        if low > high:
            raise Infeasible(self.name)
        return min(max(-(-wanted // step) * step, low), high)


@dataclass(slots=True)
class Option:
    """A choice among values, simplest first.

    The fixed cases pair each of `common` with every other choice, and try each of `rare` once.
    The search also draws from `span`. The role tells the operator's own choices from those that the
    suite adds.
    """

    name: str
    common: tuple[Any, ...]
    rare: tuple[Any, ...] = ()
    role: Literal["operator", "layout", "values", "sequence"] = "operator"
    span: Span | None = field(default=None, compare=False)

    @property
    def simplest(self) -> Any:
        return self.common[0]

    def fit(self, wanted: Any) -> Any:
        """`wanted` if it is on offer."""
        if wanted in self.common or self.lists(wanted) or (self.span and wanted in self.span):
            return wanted
        return self.common[0]

    def lists(self, value: Any) -> bool:
        return among(value, self.common + self.rare)


type Choice = Size | Option


def among(value: Any, options: tuple[Any, ...]) -> bool:
    """Membership in which NaN equals NaN."""
    return value in options or (value != value and any(option != option for option in options))


def frozen(value: Any) -> Any:
    """`value` with tuples for lists, as attributes have them."""
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value
