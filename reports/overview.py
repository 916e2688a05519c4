"""The figures and groupings that the page and the Markdown summary both show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from opconform.reports.results import JUDGED, Cell, Declared, Results
from opconform.spec.layouts import LAYOUTS

_HARDWARE = re.compile(
    r"processor|system|gpu|device|cpu|isa\b|capability|instruction", re.IGNORECASE
)


@dataclass(frozen=True)
class Figure:
    part: int
    whole: int

    @property
    def percent(self) -> str:
        """Only all rounds to 100%, and only none to 0%."""
        if not self.whole:
            return "none"
        share = round(100 * self.part / self.whole)
        if 0 < self.part < self.whole and share in (0, 100):
            return "<1%" if share == 0 else ">99%"
        return f"{share}%"

    def __str__(self) -> str:
        return f"{self.part:,} of {self.whole:,}"


@dataclass(frozen=True)
class Claim:
    """A declaration or restriction, and the cells in which it is in force."""

    text: str
    reason: str
    cells: list[Cell]

    @property
    def by_operator(self) -> dict[str, list[Cell]]:
        grouped: dict[str, list[Cell]] = {}
        for cell in self.cells:
            grouped.setdefault(cell.op, []).append(cell)
        return grouped


@dataclass
class Overview:
    results: Results

    @property
    def correctness(self) -> Figure:
        return Figure(self.results.counts.get("pass", 0), self.results.judged)

    @property
    def coverage(self) -> Figure:
        return Figure(self.results.judged, len(self.results.cells))

    @property
    def operators(self) -> Figure:
        judged = {cell.op for cell in self.results.cells if cell.status in JUDGED}
        return Figure(len(judged), len(self.results.rows))

    @property
    def restricted(self) -> int:
        """Judged cells whose kernels take only a part of the operator's domain."""
        return sum(
            bool(cell.refused) or all(kernel.only for kernel in cell.declared)
            for cell in self.results.cells
            if cell.status in JUDGED
        )

    @property
    def hardware(self) -> dict[str, str]:
        return {name: x for name, x in self.results.environment.items() if _HARDWARE.search(name)}

    @property
    def software(self) -> dict[str, str]:
        return {n: fact for n, fact in self.results.environment.items() if n not in self.hardware}

    @property
    def precision(self) -> str:
        declared = [cell for cell in self.results.cells if cell.declared]
        cells: dict[str, set[str]] = {}
        for cell in declared:
            for kernel in cell.declared:
                for keyword in filter(None, kernel.precision.keywords.split(", ")):
                    cells.setdefault(keyword, set()).add(cell.name)
        parts = [
            f"{keyword} in {'every cell' if len(names) == len(declared) else f'{len(names):,}'}"
            + f" of {len(declared):,} cells" * (len(names) < len(declared))
            for keyword, names in cells.items()
        ]
        return "; ".join(parts) or "strict"

    @cached_property
    def claims(self) -> list[Claim]:
        grouped: dict[tuple[str, str], dict[str, Cell]] = {}
        for cell in self.results.cells:
            stated = [(text, each.reason) for each in cell.declared for text in claims_of(each)]
            for key in stated + [("refuses some cases", reason) for reason in cell.refused]:
                grouped.setdefault(key, {})[cell.name] = cell
        return [Claim(*key, [*cells.values()]) for key, cells in grouped.items()]

    @property
    def families(self) -> dict[str, dict[str, dict[str, Cell]]]:
        """The cells by family, operator and dtype."""
        families: dict[str, dict[str, dict[str, Cell]]] = {}
        for cell in self.results.cells:
            families.setdefault(cell.family, {}).setdefault(cell.op, {})[cell.dtype] = cell
        return families


def shared_coverage(runs: Mapping[str, Results]) -> dict[str, Figure]:
    """Out of all the runs' cells together, so that a smaller selection does not look better."""
    cells = {cell.name for results in runs.values() for cell in results.cells}
    return {label: Figure(results.judged, len(cells)) for label, results in runs.items()}


def claims_of(kernel: Declared) -> list[str]:
    """All that a kernel declares beyond the defaults."""
    claims = [kernel.precision.keywords] if kernel.precision.keywords else []
    claims += [f"only {name} in {', '.join(values)}" for name, values in kernel.only.items()]
    missing = [layout for layout in LAYOUTS if layout not in kernel.layouts]
    if len(missing) > len(kernel.layouts) > 0:
        claims.append(f"layouts: only {', '.join(kernel.layouts)}")
    elif missing:
        claims.append(f"layouts: not {', '.join(missing)}")
    return claims
