"""What changed between two runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from opconform.reports.results import JUDGED, KINDS, Cell, Results
from opconform.spec.precision import STRICT

Sort = Literal["broke", "no longer tested", "fixed", "now known", "newly tested"]
SORTS: tuple[Sort, ...] = get_args(Sort)
REGRESSIONS: tuple[Sort, ...] = ("broke", "no longer tested")


@dataclass(frozen=True)
class Change:
    sort: Sort
    before: Cell | None
    after: Cell | None
    detail: str

    @property
    def cell(self) -> Cell:
        return next(filter(None, (self.after, self.before)))

    @property
    def text(self) -> str:
        before, after = (cell.verdict if cell else "absent" for cell in (self.before, self.after))
        step = f"still {after}" if before == after else f"{before} to {after}"
        return f"{step}. {self.detail}".strip()


@dataclass(frozen=True)
class Comparison:
    baseline: Results
    changes: dict[Sort, list[Change]]
    same_cases: bool  # otherwise a change may only mean that other cases were tried

    @property
    def regressed(self) -> bool:
        return any(sort in self.changes for sort in REGRESSIONS)

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{len(changes):,} {sort}" for sort, changes in self.changes.items())
        caveat = "" if self.same_cases else " The baseline had another seed or effort."
        return f"{counts or 'No change'}.{caveat}"


def compare(baseline: Results, results: Results) -> Comparison:
    same_cases = (baseline.seed, baseline.effort) == (results.seed, results.effort)
    old, new = ({cell.name: cell for cell in each.cells} for each in (baseline, results))
    found = [
        Change(sort, old.get(name), new.get(name), detail)
        for name in {**new, **old}
        for sort, detail in _changes(old.get(name), new.get(name), same_cases)
    ]
    grouped = {sort: [change for change in found if change.sort == sort] for sort in SORTS}
    return Comparison(baseline, {sort: each for sort, each in grouped.items() if each}, same_cases)


def _changes(old: Cell | None, new: Cell | None, same_cases: bool) -> Iterator[tuple[Sort, str]]:
    if old is None or old.status not in JUDGED:
        if new is not None and new.status in JUDGED:
            yield "newly tested", new.findings[0].headline if new.findings else ""
        return
    if new is None or new.status not in JUDGED:
        broke = new is not None and new.status == "error" and old.status != "fail"
        reason = new.reason.strip().rpartition("\n")[2] if new else ""
        yield "broke" if broke else "no longer tested", reason
        return
    if new.status == "fail" and (news := _new_fault(old, new, same_cases)) is not None:
        yield "broke", news
    elif new.status == "known" and old.status != "known":
        yield "now known", new.reason
    elif new.status == "pass" and old.status != "pass":
        yield "fixed", ""
    if narrowed := [*_narrowings(old, new, same_cases)]:
        yield "no longer tested", " ".join(narrowed)


def _new_fault(old: Cell, new: Cell, same_cases: bool) -> str | None:
    """A fault that the baseline lacks. A milder one that a fix has uncovered does not count."""
    before, after = _faults(old), _faults(new)
    if not before or not new.findings:
        return None if old.status == "fail" else new.findings[0].headline if new.findings else ""
    worst = min(map(KINDS.index, before))
    old_choices = [(finding.kind, finding.choices) for finding in old.findings]
    for finding in new.findings:
        if (finding.kind, finding.choices) in old_choices:
            continue
        unexcused = old.status == "known" and bool(new.known)
        more = after[finding.kind] > (before[finding.kind] if same_cases else 0)
        counts = same_cases or finding.kind not in before
        besides = more and counts and before.keys() <= after.keys()
        if unexcused or besides or KINDS.index(finding.kind) < worst:
            return finding.headline
    return None


def _faults(cell: Cell) -> Counter[str]:
    known = [entry for entry in cell.known if not entry.stale]
    return Counter([*(each.kind for each in cell.findings), *(each.kind for each in known)])


def _narrowings(old: Cell, new: Cell, same_cases: bool) -> Iterator[str]:
    """What a cell that is still judged has stopped claiming."""
    before, after = ({x for each in c.declared for x in each.layouts} for c in (old, new))
    if lost := sorted(before - after):
        yield f"Layouts dropped: {', '.join(lost)}."
    for name in dict.fromkeys(name for each in new.declared for name in each.only):
        had, has = _allowed(old, name), _allowed(new, name)
        if has is not None and (had is None or had - has):
            yield f"Only {name} in {', '.join(sorted(has))}."
    if looser := _declarations(new) - _declarations(old):
        yield f"Now declares {', '.join(sorted(looser))}."
    refused = [sum(cell.refused.values()) for cell in (old, new)]
    ran_alike = same_cases and old.status == new.status == "pass" and old.declared == new.declared
    if refused[1] > refused[0] and (ran_alike or (not refused[0] and old.status == "pass")):
        yield f"Refuses {refused[1]:,} cases, up from {refused[0]:,}."


def _allowed(cell: Cell, name: str) -> set[str] | None:
    """The values of a choice that some kernel takes; None for all."""
    if any(name not in each.only for each in cell.declared):
        return None
    return {value for each in cell.declared for value in each.only[name]}


def _declarations(cell: Cell) -> set[str]:
    return {
        STRICT.overridden(**{name: value}).keywords
        for each in cell.declared
        for name, value in asdict(each.precision).items()
    } - {""}
