"""The results of a run, as `results.json` holds them. Its JSON Schema derives from these types."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self, get_args

import msgspec

from opconform.reports.text import counted
from opconform.spec.dtypes import DTYPES
from opconform.spec.precision import Precision
from opconform.spec.tolerances import Tolerance

FORMAT = 1

Kind = Literal["crash", "memory", "wrong", "edge", "imprecise"]
Status = Literal["pass", "fail", "known", "unsupported", "inconclusive", "error", "not_run"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # worst first
STATUSES: tuple[Status, ...] = get_args(Status)
ACCEPTABLE: tuple[Status, ...] = ("pass", "known", "unsupported")
JUDGED: tuple[Status, ...] = ("pass", "known", "fail")
NO_KERNEL = "no kernel"

# The upper edges of the histogram's bins. One more bin has all larger errors.
ULP_EDGES = (0, 0.5, 1, 2, 4, 8, 16, 64, 256, 4096)
# The inputs of a unary operator are banded by sign, and by magnitude at these powers of two.
_EXPONENTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64, 126)
INPUT_EXPONENTS = (*(-exponent for exponent in reversed(_EXPONENTS)), 0, *_EXPONENTS)

type Conditions = dict[str, Any]  # on named choices, as a known-failures file has them
type Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


@dataclass
class ErrorMap:
    """Where a result is wrong. Each digit is a block of elements: 0 if none is wrong, 9 if all."""

    shape: list[Count]
    rows: list[str]  # the last axis longer than 1 across, and all the others down
    axes: list[str]  # the same along each axis alone


@dataclass
class Finding:
    kind: Kind
    message: str
    case: str  # the stored case's path, as `opconform replay` takes it
    replay: str  # the command that does so
    choices: dict[str, str]  # those of the smallest case that are not at their simplest
    when: Conditions = field(default_factory=dict)  # met by every case that showed this fault
    errors: ErrorMap | None = None
    inputs: Count = 0  # in a sweep, how many fail in this way; 0 if whole calls fail
    group: str = ""  # and what they have in common, beside the kind

    @property
    def extent(self) -> str:
        group = f" ({self.group})" if self.group else ""
        return f"{counted(self.inputs, 'input')} of the sweep{group}" if self.inputs else ""

    @property
    def headline(self) -> str:
        """The message's first line, without the operator, dtype and kind."""
        line = self.message.partition("\n")[0]
        return line.partition(f": {self.kind}. ")[2] or line

    @property
    def text(self) -> str:
        extent = f"\n  affects: {self.extent}" if self.extent else ""
        return f"{self.message}{extent}\n  replay: {self.replay}"


@dataclass
class Known:
    """An entry of the known-failures file, and what became of it."""

    kind: Kind
    when: Conditions
    reason: str
    case: str
    stale: str = ""  # why the entry no longer applies
    message: str = ""  # how the pinned case fails
    excused: Count = 0  # failures in the search


@dataclass
class Declared:
    """What one kernel of a cell declares."""

    precision: Precision
    layouts: list[str]
    only: dict[str, list[str]]
    out: bool
    reason: str


@dataclass
class Sweep:
    """What a cell of `opconform sweep` has besides."""

    inputs: Count  # of all shards, counted again for each kernel and setting of the attributes
    parts: Count  # into which they are cut
    parts_done: Count = 0
    worst: str = ""  # the input at which the error is `worst_ulp`


@dataclass
class Cell:
    op: str
    dtype: str
    family: str
    status: Status = "not_run"
    reason: str = ""  # for a status other than pass or fail
    cases: Count = 0  # that could have refused zeros or noise
    elements: Count = 0
    unjudged: Count = 0
    worst_ulp: float = 0.0
    worst_score: float = 0.0  # the largest error, as a share of what was allowed
    layouts: dict[str, Count] = field(default_factory=dict)  # tensors delivered in each
    data_formats: dict[str, Count] = field(default_factory=dict)  # cases in each
    sizes: dict[str, list[Count]] = field(default_factory=dict)  # every length, by named size
    ulp_histogram: list[Count] = field(default_factory=list)  # of a sample, by ULP_EDGES
    # (band, worst error, largest allowance), in ULP. Bands count from 1 up, or from -1 down.
    error_by_input: list[tuple[int, float, float]] = field(default_factory=list)
    refused: dict[str, Count] = field(default_factory=dict)  # cases, by the kernel's reason
    declared: list[Declared] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # that no known failure excuses
    known: list[Known] = field(default_factory=list)
    seconds: float = 0.0
    sweep: Sweep | None = None

    @property
    def sweep_summary(self) -> list[str]:
        if self.sweep is None or not self.sweep.inputs:
            return []
        judged = f"{self.elements:,} of {self.sweep.inputs:,} inputs judged"
        unjudged = f", {self.unjudged:,} unjudged" * bool(self.unjudged)
        refused = f", {counted(sum(self.refused.values()), 'part')} refused" * bool(self.refused)
        size = f"{self.worst_ulp:.3g} ULP" if self.worst_ulp < 1e300 else "infinite"
        worst = f"Worst error: {size}, at {self.sweep.worst}."
        return [f"Swept: {judged}{unjudged}{refused}.", *[worst] * bool(self.sweep.worst)]

    @property
    def name(self) -> str:
        return f"{self.op}-{self.dtype}"

    @property
    def verdict(self) -> str:
        """The status, or for a failure its worst kind."""
        return self.findings[0].kind if self.status == "fail" and self.findings else self.status

    @property
    def text(self) -> str:
        """Why the cell did not pass."""
        texts = [finding.text for finding in self.findings]
        if self.reason:
            texts.append(f"{self.op} {self.dtype}: {self.status}. {self.reason}")
        return "\n\n".join(texts)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return msgspec.convert(fields, cls)

    def to_json(self) -> str:
        return _dumped(self)


@dataclass
class Shard:
    """The part of a run that these results are."""

    index: Annotated[int, msgspec.Meta(ge=1)]
    count: Annotated[int, msgspec.Meta(ge=1, le=2**16)]
    run: dict[str, str]  # what all the shards of one run have in common
    planned: list[tuple[str, str, str]]  # the operator, dtype and family of its every cell


@dataclass
class Results:
    """A run of one backend."""

    backend: str
    environment: dict[str, str]
    seed: int
    effort: str
    command: str
    cells: list[Cell]
    started: str = ""  # ISO 8601, in UTC
    tolerances: list[Tolerance] = field(default_factory=list)
    shard: Shard | None = None
    catalogue_cells: Count = 0  # how many a run with no selection has

    @property
    def counts(self) -> dict[Status, int]:
        counted = Counter(cell.status for cell in self.cells)
        return {status: counted[status] for status in STATUSES if counted[status]}

    @property
    def kinds(self) -> dict[Kind, int]:
        counted = Counter(finding.kind for cell in self.cells for finding in cell.findings)
        return {kind: counted[kind] for kind in KINDS if counted[kind]}

    @property
    def judged(self) -> int:
        """The cells with a verdict on their values: coverage, whatever the correctness."""
        return sum(cell.status in JUDGED for cell in self.cells)

    @property
    def stale(self) -> list[tuple[Cell, Known]]:
        return [(cell, entry) for cell in self.cells for entry in cell.known if entry.stale]

    @property
    def exit_status(self) -> int:
        if any(cell.status not in ACCEPTABLE for cell in self.cells):
            return 1
        return 0 if any(cell.cases for cell in self.cells) else 5

    @property
    def verdict(self) -> str:
        counts = self.counts
        if "fail" in counts:
            return "Does not conform"
        if self.exit_status:
            return "Incomplete" if self.exit_status == 1 else "Nothing was judged"
        return "Known failures only" if "known" in counts else "Conforms where tested"

    @property
    def dtypes(self) -> list[str]:
        return dtypes_of(self.cells)

    @property
    def rows(self) -> dict[str, dict[str, Cell]]:
        """The cells by operator, then by dtype."""
        rows: dict[str, dict[str, Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.op, {})[cell.dtype] = cell
        return rows

    def to_json(self, cells: Iterable[str] | None = None) -> str:
        """One cell a line. `cells` has their JSON, where the caller keeps it between writes."""
        head = {"format": FORMAT, **msgspec.to_builtins(replace(self, cells=[]))}
        del head["cells"]
        fields = "".join(f'"{name}": {_dumped(value)},\n' for name, value in head.items())
        lines = ",\n".join(map(Cell.to_json, self.cells) if cells is None else cells)
        return f'{{\n{fields}"cells": [\n{lines}\n]}}\n'


def by_severity(cells: Iterable[Cell]) -> list[Cell]:
    order = ("error", *KINDS, "fail", "inconclusive", "not_run", "known", "pass", "unsupported")
    return sorted(cells, key=lambda cell: order.index(cell.verdict))


def dtypes_of(cells: Iterable[Cell]) -> list[str]:
    present = dict.fromkeys(cell.dtype for cell in cells)
    return [name for name in {**DTYPES, **present} if name in present]


def _dumped(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), allow_nan=False)
