"""Adds up the parts of a sweep, from its workers or its shards."""

from collections import Counter
from dataclasses import replace

from opconform.reports.results import KINDS, NO_KERNEL, Cell, Finding, Status


def joined(cell: Cell, more: Cell) -> Cell:
    """Its status is yet to be `concluded`."""
    assert cell.sweep is not None
    assert more.sweep is not None
    findings: dict[tuple[str, str], Finding] = {}
    for finding in (*cell.findings, *more.findings):
        first = findings.setdefault((finding.kind, finding.group), replace(finding, inputs=0))
        first.inputs += finding.inputs
    refused = Counter(cell.refused)
    refused.update(more.refused)
    worst = more.sweep.worst if more.worst_ulp > cell.worst_ulp else cell.sweep.worst
    return replace(
        cell,
        cases=cell.cases + more.cases,
        elements=cell.elements + more.elements,
        unjudged=cell.unjudged + more.unjudged,
        worst_ulp=max(cell.worst_ulp, more.worst_ulp),
        worst_score=max(cell.worst_score, more.worst_score),
        refused=dict(refused),
        findings=list(findings.values()),
        seconds=cell.seconds + more.seconds,
        sweep=replace(
            cell.sweep, parts_done=cell.sweep.parts_done + more.sweep.parts_done, worst=worst
        ),
    )


def concluded(cell: Cell, planned: int, trouble: str = "") -> Cell:
    """The cell with its status, given how many parts it was to have."""
    assert cell.sweep is not None
    status: Status = "pass"
    reason = trouble
    if cell.sweep.parts_done < planned:
        status = "error" if trouble else "inconclusive"
        reason = (
            f"Only {cell.sweep.parts_done:,} of {planned:,} parts were swept. {trouble}".strip()
        )
    elif not cell.declared:
        status, reason = "unsupported", NO_KERNEL
    elif cell.refused and not cell.elements:
        status, reason = "unsupported", max(cell.refused, key=cell.refused.__getitem__)
    elif not cell.cases and not cell.findings:
        # A shard may lie wholly outside the range that is judged.
        status = "inconclusive" if planned == cell.sweep.parts else "unsupported"
        reason = "no input could tell a right result from zeros or noise"
    findings = sorted(cell.findings, key=lambda each: (KINDS.index(each.kind), each.group))
    status = "fail" if findings else status
    return replace(
        cell, status=status, reason=reason, findings=findings, seconds=round(cell.seconds, 3)
    )
