"""The outcome of one check, and the table of them all."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    judge: str
    kernel: str
    batch: int
    faulty: bool
    dtype: str
    seed: int
    complaint: str | None  # empty if the kernel passed, and None if the judge has no test for it
    seconds: float

    @property
    def is_wrong(self) -> bool:
        return self.complaint is not None and bool(self.complaint) != self.faulty

    def __str__(self) -> str:
        wrong = "MISSED" if self.faulty else "FALSE ALARM"
        verdict = "no test" if self.complaint is None else wrong if self.is_wrong else "ok"
        line = f"{verdict:<12}{self.judge:<10}{self.kernel:<56}{self.dtype:<14}seed {self.seed}"
        detail = f"\n{self.complaint}" if self.is_wrong and self.complaint else ""
        return f"{line} {self.seconds:5.1f} s{detail}"


def cell(checks: list[Check]) -> str:
    tested = [check for check in checks if check.complaint is not None]
    failed, apart = sum(bool(check.complaint) for check in tested), len(checks) - len(tested)
    share = f" ({failed / len(tested):.1%})" if tested else ""
    return f"{failed} of {len(tested)}{share}" + (f", {apart} untested" if apart else "")


def rows(checks: list[Check]) -> Iterator[tuple[str, list[Check]]]:
    faulty = [check for check in checks if check.faulty]
    for batch in sorted({check.batch for check in faulty}):
        yield f"caught, batch {batch}", [check for check in faulty if check.batch == batch]
    yield "caught, all", faulty
    if untested := {(check.kernel, check.seed) for check in faulty if check.complaint is None}:
        common = [check for check in faulty if (check.kernel, check.seed) not in untested]
        yield "caught, of those that all can test", common
    yield "false alarms", [check for check in checks if not check.faulty]


def table(checks: list[Check]) -> str:
    """In Markdown, with a column for each judge."""
    judges = list(dict.fromkeys(check.judge for check in checks))
    lines = [["checks", "kernels", *judges], ["---"] * (2 + len(judges))]
    for label, row in rows(checks):
        if row:
            cells = (cell([check for check in row if check.judge == judge]) for judge in judges)
            lines.append([label, str(len({check.kernel for check in row})), *cells])
    spent = (sum(check.seconds for check in checks if check.judge == judge) for judge in judges)
    lines.append(["CPU seconds", "", *(f"{seconds:.0f}" for seconds in spent)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
