"""The results of a run, as `results.json` holds them."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, get_args

from opconform.spec.dtypes import DTYPES
from opconform.spec.precision import Precision

FORMAT = 1

Kind = Literal["crash", "memory", "wrong", "edge", "imprecise"]
Status = Literal["pass", "fail", "known", "unsupported", "inconclusive", "error", "not_run"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # worst first
STATUSES: tuple[Status, ...] = get_args(Status)
ACCEPTABLE: tuple[Status, ...] = ("pass", "known", "unsupported")
NO_KERNEL = "no kernel"


@dataclass
class Finding:
    kind: Kind
    message: str
    case: str  # the stored case's path, as `opconform replay` takes it
    replay: str  # the command that does so
    choices: dict[str, str]  # those of the smallest case that are not at their simplest

    @property
    def text(self) -> str:
        return f"{self.message}\n  replay: {self.replay}"


@dataclass
class Declared:
    """What one kernel of a cell declares."""

    precision: Precision
    layouts: list[str]
    only: dict[str, list[str]]
    out: bool
    reason: str


@dataclass
class Cell:
    op: str
    dtype: str
    family: str
    status: Status = "not_run"
    reason: str = ""  # for a status other than pass or fail
    cases: int = 0  # that could have refused zeros or noise
    elements: int = 0
    unjudged: int = 0
    worst_ulp: float = 0.0
    worst_score: float = 0.0  # the largest error, as a share of what was allowed
    layouts: dict[str, int] = field(default_factory=dict)  # tensors delivered in each
    refused: dict[str, int] = field(default_factory=dict)  # cases, by the kernel's reason
    declared: list[Declared] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0.0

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
        declared = [
            Declared(**{**each, "precision": Precision(**each["precision"])})
            for each in fields["declared"]
        ]
        findings = [Finding(**each) for each in fields["findings"]]
        return cls(**{**fields, "declared": declared, "findings": findings})


@dataclass
class Results:
    backend: str
    environment: dict[str, str]
    seed: int
    effort: str
    command: str
    cells: list[Cell]

    @property
    def counts(self) -> dict[Status, int]:
        counted = Counter(cell.status for cell in self.cells)
        return {status: counted[status] for status in STATUSES if counted[status]}

    @property
    def exit_status(self) -> int:
        if any(cell.status not in ACCEPTABLE for cell in self.cells):
            return 1
        return 0 if any(cell.cases for cell in self.cells) else 5

    @property
    def dtypes(self) -> list[str]:
        present = {cell.dtype for cell in self.cells}
        return [name for name in DTYPES if name in present]

    @property
    def rows(self) -> dict[str, dict[str, Cell]]:
        """The cells by operator, then by dtype."""
        rows: dict[str, dict[str, Cell]] = {}
        for cell in self.cells:
            rows.setdefault(cell.op, {})[cell.dtype] = cell
        return rows

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, allow_nan=False)
