"""Finds which sizes a failure needs: a threshold, a remainder, or one value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from opconform.conformance.diagnosis.probing import Prober
from opconform.spec.choices import Size

WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 3)
LEAST_PRODUCT = 9  # below it, a product of sizes cannot be told from its factors


@dataclass(frozen=True)
class SizeNeed:
    """The sizes, from `first` on, at which the kernel fails."""

    name: str
    first: int
    least: int  # the smallest size that there is
    ragged: int = 0  # it fails where the size is not a multiple of this
    multiple: int = 0  # or where it is
    alone: bool = False  # or at `first` only
    irregular: bool = False
    equals: tuple[str, ...] = ()  # other sizes that it must equal
    factors: tuple[str, ...] = ()  # other sizes that count as much: the need is of the product

    def holds(self, size: int) -> bool:
        if self.alone or size < self.first:
            return size == self.first
        if self.ragged:
            return size % self.ragged != 0
        return not self.multiple or size % self.multiple == 0

    @property
    def is_threshold(self) -> bool:
        return not (self.ragged or self.multiple or self.alone)

    @property
    def subject(self) -> str:
        return " * ".join(sorted((*self.factors, self.name)))

    def __str__(self) -> str:
        if self.equals:
            return " == ".join((self.name, *self.equals))
        if self.alone:
            return f"{self.subject} == {self.first}"
        if self.irregular:
            return f"some values of {self.subject}, such as {self.first:,}"
        round_number = self.first > 2 and self.first & (self.first - 1) == 0
        beyond = f">= {self.first:,}" if round_number else f"> {self.first - 1:,}"
        clauses = [beyond] if self.first > max(self.least, self.multiple) else []
        if self.ragged:
            clauses.append("odd" if self.ragged == 2 else f"not a multiple of {self.ragged}")
        if self.multiple:
            clauses.append(f"a multiple of {self.multiple}")
        verb = "" if clauses[0] == beyond else "is "
        return f"{self.subject} {verb}{' and '.join(clauses)}"


def size_names(prober: Prober) -> list[str]:
    """Those that the smallest case could not do without come first."""
    plan = prober.plan
    names = [name for name, choice in plan.choices.items() if isinstance(choice, Size)]
    return sorted(names, key=lambda name: -plan.description[name])


def size_needs(prober: Prober) -> list[SizeNeed]:
    _concentrate(prober)
    needs: list[SizeNeed] = []
    for name in size_names(prober):
        settled = any(name in need.factors for need in needs) or name not in prober.plan.choices
        if not settled and (need := _need(prober, name)):
            needs.append(_with_factors(prober, need))
    return _with_equalities(prober, needs)


def _with_equalities(prober: Prober, needs: list[SizeNeed]) -> list[SizeNeed]:
    """Sizes that each seem to need one value may only need to be equal."""
    for need in needs:
        alike = [n for n in needs if n.alone and n.first == need.first]
        larger = ({n.name: need.first + more for n in alike} for more in (1, 3))
        if len(alike) > 1 and all(map(prober.fails, larger)):
            joined = replace(alike[0], equals=tuple(n.name for n in alike[1:]))
            return [joined, *(n for n in needs if n not in alike)]
    return needs


def _concentrate(prober: Prober) -> None:
    """Where only a product of sizes matters, moves all of it into the largest factor."""
    names = [name for name in size_names(prober) if prober.plan.description[name] > 1]
    for other in names[1:]:
        product = prober.plan.description[names[0]] * prober.plan.description.get(other, 1)
        changes = {names[0]: product, other: 1}
        if product >= LEAST_PRODUCT and prober.fails(changes):
            prober.plan = prober.varied(changes) or prober.plan


def _need(prober: Prober, name: str) -> SizeNeed | None:
    choice, size = prober.plan.choices[name], prober.plan.description[name]
    assert isinstance(choice, Size)
    least = choice.simplest
    if size == 0:
        return SizeNeed(name, 0, 0, alone=True) if prober.fails_at(name, least) is False else None
    first = _first_failing(prober, choice, size)
    if first is None:
        return None
    if first != size:
        prober.plan = prober.varied({name: first}) or prober.plan
    if first == least and all(
        prober.fails_at(name, choice.fit(n)) is not False for n in (least + 1, 32 * least)
    ):
        return None
    if first == least and _divides_others(prober, name, choice.fit(2 * least)):
        return None
    seen = {n: prober.fails_at(name, n) for n in _samples(choice, first)}
    known = {n: fails for n, fails in seen.items() if fails is not None}
    need = SizeNeed(name, first, least)
    for candidate in _patterns(need):
        if candidate.holds(first) and all(candidate.holds(n) == known[n] for n in known):
            return None if candidate.is_threshold and first == least else candidate
    return None if first == least else replace(need, irregular=True)


def _divides_others(prober: Prober, name: str, size: int) -> bool:
    """More groups leave fewer channels in each, so a pass says nothing of the groups."""
    plan = prober.varied({name: size})
    return plan is not None and any(
        isinstance(choice, Size) and choice.multiple_of == size for choice in plan.choices.values()
    )


def _first_failing(prober: Prober, choice: Size, size: int) -> int | None:
    """A failing size whose predecessor passes. Shrinking may have stopped early by chance."""
    for _ in range(8):
        if size == choice.simplest:
            return size
        power = 1 << ((size - 1).bit_length() - 1)  # the largest below size
        before = max((n for n in choice.allowed or () if n < size), default=0)
        before = before or size - choice.multiple_of
        lower = (
            choice.fit(n) for n in (1, power // 4 + 1, power // 2 + 1, size // 2, power, power + 1)
        )
        failing = next((n for n in lower if n < before and prober.fails_at(choice.name, n)), None)
        if failing is None:
            # Just past a power of two, a single element may be all that can go wrong.
            is_delicate = size < 64 or 0 < before - power < 4
            fails = prober.fails_at(choice.name, before, patience=4 if is_delicate else 1)
            if not fails:
                return None if fails is None else size
        size = failing or before
    return None


def _samples(choice: Size, first: int) -> list[int]:
    """Sizes above `first` that tell the widths apart: for each, an odd multiple of it."""
    widths = [width for width in WIDTHS if width <= max(2 * first, 64)]
    multiples = (((first // width + 1) | 1) * width for width in widths)
    wanted = (first + 1, first + 2, 2 * first, 2 * first + 1, *multiples)
    return sorted({choice.fit(n) for n in wanted} - {first})


def _patterns(need: SizeNeed) -> Iterator[SizeNeed]:
    yield need
    yield replace(need, alone=True)
    for width in WIDTHS:
        yield replace(need, ragged=width)
        yield replace(need, multiple=width)


def _with_factors(prober: Prober, need: SizeNeed) -> SizeNeed:
    if need.first < LEAST_PRODUCT or need.alone or need.irregular:
        return need
    # Three of these reach the threshold with the right remainder, and one alone does not.
    third = next((n for n in range(need.first // 3, need.first) if need.holds(3 * n)), 0)
    others = [name for name in size_names(prober) if prober.plan.description[name] == 1]
    factors = [name for name in others if third and prober.fails({need.name: third, name: 3})]
    return replace(need, factors=tuple(factors))
