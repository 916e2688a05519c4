"""The results as a short Markdown summary, for a CI job's page or a pull request."""

import re
from collections.abc import Iterable, Mapping

from opconform.reports.baseline import Comparison
from opconform.reports.overview import Overview, shared_coverage
from opconform.reports.results import Results, by_severity
from opconform.reports.text import counted, printable

# GitHub refuses a comment of more than 65,536 characters.
MOST_FINDINGS, MOST_LISTED, LONGEST_BLOCK, LONGEST_LINE = 15, 25, 1500, 200


def render_markdown(results: Results, comparison: Comparison | None = None) -> str:
    overview = Overview(results)
    blocks = [
        f"## {_escaped(results.backend)}: {results.verdict.lower()}",
        _figures({results.backend: results}),
        f"Declared precision: {_escaped(overview.precision)}.",
        *(_escaped(line) for cell in results.cells for line in cell.sweep_summary),
        _fenced(results.command),
    ]
    if comparison:
        blocks += ["### Since the baseline", comparison.summary]
        for sort, changes in comparison.changes.items():
            lines = [f"{each.cell.op} {each.cell.dtype}: {each.text}" for each in changes]
            blocks += [f"**{sort.capitalize()}**", _listed(lines)]
    if stale := [f"{c.op} {c.dtype}: {entry.stale} ({entry.case})" for c, entry in results.stale]:
        blocks += ["### Stale known failures", _listed(stale)]
    troubled = [c for c in by_severity(results.cells) if c.status in ("fail", "error")]
    if troubled:
        blocks += ["### Findings", *(_fenced(cell.text) for cell in troubled[:MOST_FINDINGS])]
    if len(troubled) > MOST_FINDINGS:
        blocks.append(f"The report has {counted(len(troubled) - MOST_FINDINGS, 'more cell')}.")
    open_ = [c for c in results.cells if c.status in ("inconclusive", "not_run")]
    if lines := [f"{cell.op} {cell.dtype}: {cell.status}. {cell.reason}" for cell in open_]:
        blocks += ["### Without a verdict", _listed(lines)]
    return "\n\n".join(blocks) + "\n"


def render_markdown_comparison(runs: Mapping[str, Results]) -> str:
    return f"## Backends side by side\n\n{_figures(runs)}\n"


def _figures(runs: Mapping[str, Results]) -> str:
    rows = [("backend", "judged cells that pass", "cells judged", "statuses", "findings")]
    rows.append(("---",) * 5)
    coverage = shared_coverage(runs)
    for label, results in runs.items():
        figures = str(Overview(results).correctness), str(coverage[label])
        counts = _counts(results.counts.items()), _counts(results.kinds.items())
        rows.append((_escaped(label), *figures, *counts))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts) or "none"


def _cut(text: str, most: int) -> str:
    return printable(text if len(text) <= most else f"{text[:most]}…")


def _escaped(text: str) -> str:
    line = _cut(" ".join(text.split()), LONGEST_LINE)
    entities = line.replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]>|~#@$!]|(?<!\w)_|_(?!\w)|:(?=\S)", r"\\\g<0>", entities)


def _fenced(text: str) -> str:
    text = _cut(text, LONGEST_BLOCK)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - MOST_LISTED:,} more"] * (len(lines) > MOST_LISTED)
    return "\n".join(f"- {_escaped(line)}" for line in lines[:MOST_LISTED] + more)
