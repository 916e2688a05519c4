"""Sets of an attribute's values that are too many to list."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(frozen=True, slots=True)
class Between:
    """Every number from `low` to `high`, which are both ints or both floats."""

    low: float
    high: float

    def __contains__(self, value: Any) -> bool:
        return type(value) is type(self.low) and self.low <= value <= self.high

    def drawn(self, rng: Random) -> Any:
        """Small magnitudes are as likely as large ones, since sizes are mostly small too."""
        low, high = self.low, self.high
        if isinstance(low, int):
            reach = int(max(-low, high) ** rng.random() + 1)
            return rng.randint(max(low, -reach), int(min(high, max(low, 0) + reach)))
        value = low * (high / low) ** rng.random() if low > 0 else rng.uniform(low, high)
        return min(max(float(f"{value:.3g}"), low), high)

    def simpler(self, value: Any) -> Iterator[Any]:
        if isinstance(value, int):
            plainest = max(int(self.low), 0)
            halfway, next_one = (value + plainest) // 2, value + (1 if value < plainest else -1)
            yield from (plainest, halfway, next_one) if value != plainest else ()


class Each:
    """Every tuple whose entries lie in the spans."""

    def __init__(self, *spans: "Span") -> None:
        self._spans = spans

    def __contains__(self, value: Any) -> bool:
        is_shaped = isinstance(value, tuple) and len(value) == len(self._spans)
        return is_shaped and all(x in span for x, span in zip(value, self._spans, strict=True))

    def drawn(self, rng: Random) -> tuple[Any, ...]:
        """Often with equal entries, as in most models."""
        entries = tuple(span.drawn(rng) for span in self._spans)
        alike = entries[-1:] * len(entries)
        return alike if rng.random() < 0.3 and alike in self else entries

    def simpler(self, value: Any) -> Iterator[tuple[Any, ...]]:
        for at, span in enumerate(self._spans):
            yield from ((*value[:at], x, *value[at + 1 :]) for x in span.simpler(value[at]))


@dataclass(frozen=True, slots=True)
class Axes:
    """Every tuple of distinct axes, in any order. A permutation has all, and none is negative."""

    rank: int
    permutation: bool = False

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, tuple) or not value:
            return False
        if self.permutation:
            return sorted(value) == [*range(self.rank)]
        exist = all(-self.rank <= axis < self.rank for axis in value)
        return exist and len({axis % self.rank for axis in value}) == len(value)

    def drawn(self, rng: Random) -> tuple[int, ...]:
        if self.permutation:
            return tuple(rng.sample(range(self.rank), self.rank))
        axes = rng.sample(range(self.rank), rng.choice((1, rng.randint(1, self.rank))))
        return tuple(axis - rng.choice((0, self.rank)) for axis in axes)

    def simpler(self, value: Any) -> Iterator[tuple[int, ...]]:
        if not self.permutation:
            yield from (value[:at] + value[at + 1 :] for at in range(len(value)) if len(value) > 1)
            yield tuple(sorted(axis % self.rank for axis in value))


type Span = Between | Each | Axes
