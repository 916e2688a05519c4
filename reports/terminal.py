"""The results as plain text for a terminal."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from opconform.reports.baseline import Comparison
from opconform.reports.results import NO_KERNEL, Cell, Results, by_severity, dtypes_of
from opconform.reports.text import counted, printable

MOST_CELLS_IN_FULL = 30
MOST_ROWS_IN_FULL = 40
SECONDS_PER_LINE = 30  # of a sweep's progress, where there is no terminal
_STYLES = {"pass": "green", "known": "yellow", "unsupported": "dim"}


def plain_console(**options: object) -> Console:
    """A console that takes no text for markup, and never folds a command that is to be copied."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True, **options)  # type: ignore[arg-type]


def show_progress(finishing: Generator[Cell], total: int) -> None:
    """Waits for all the cells, with a progress bar if there is a terminal."""
    errors = plain_console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    bar = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with closing(finishing), bar:
        task, failed = bar.add_task("starting", total=total), 0
        last_line = time.monotonic()
        for done, cell in enumerate(finishing, 1):
            failed += cell.status == "fail"
            text = f"{failed} failed, at {cell.name}"
            if cell.sweep:
                text = f"{cell.elements:,} inputs judged, {counted(len(cell.findings), 'finding')}"
            bar.update(task, advance=1, description=text)
            if cell.sweep and bar.disable and time.monotonic() > last_line + SECONDS_PER_LINE:
                errors.print(f"{done / total:.0%}: {text}")
                last_line = time.monotonic()


def print_findings(console: Console, cells: list[Cell]) -> None:
    """Worst last, where the eye is. Of very many, only the worst."""
    troubled = by_severity(c for c in cells if c.status in ("fail", "error", "inconclusive"))
    if len(troubled) > MOST_CELLS_IN_FULL:
        left_out = counted(len(troubled) - MOST_CELLS_IN_FULL, "more cell")
        console.print(f"The report has the findings of {left_out}.", end="\n\n")
    for cell in reversed(troubled[:MOST_CELLS_IN_FULL]):
        console.print(printable(cell.text), end="\n\n")


def print_summary(console: Console, results: Results, folder: Path | None) -> None:
    _print_matrix(console, results)
    for line in (line for cell in results.cells for line in cell.sweep_summary):
        console.print(printable(line))
    for cell, entry in results.stale:
        stale = f"{cell.op} {cell.dtype}: a known failure is stale. {entry.stale} ({entry.case})"
        console.print(printable(stale), style="yellow")
    counts = ", ".join(f"{count} {status}" for status, count in results.counts.items())
    cases = counted(sum(cell.cases for cell in results.cells), "case")
    elements = counted(sum(cell.elements for cell in results.cells), "element")
    console.print(printable(f"\n{results.backend}: {counts} ({cases}, {elements})"))
    if results.exit_status == 5:
        reasons = dict.fromkeys(cell.reason for cell in results.cells)
        console.print(printable(f"Nothing was judged: {'; '.join(list(reasons)[:3])}."))
    if folder is not None:
        console.print(printable(f"Report: {folder / 'index.html'}"))


def print_changes(console: Console, comparison: Comparison) -> None:
    for sort, changes in comparison.changes.items():
        console.print(f"\n{sort.capitalize()}:", style="bold")
        for change in changes[:MOST_ROWS_IN_FULL]:
            console.print(printable(f"  {change.cell.op} {change.cell.dtype}: {change.text}"))
        if len(changes) > MOST_ROWS_IN_FULL:
            console.print(f"  and {len(changes) - MOST_ROWS_IN_FULL:,} more")
    console.print(f"\nSince the baseline: {comparison.summary}")


def _print_matrix(console: Console, results: Results) -> None:
    """The operator by dtype table. A long one keeps only the rows that need attention."""
    rows = results.rows
    served = {op: r for op, r in rows.items() if any(c.reason != NO_KERNEL for c in r.values())}
    shown = served
    if len(served) > MOST_ROWS_IN_FULL:
        shown = {op: r for op, r in served.items() if any(map(_needs_attention, r.values()))}
    dtypes = dtypes_of(c for row in shown.values() for c in row.values() if c.reason != NO_KERNEL)
    table = Table("operator", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for dtype in dtypes:
        table.add_column(printable(dtype))
    for op, row in shown.items():
        table.add_row(printable(op), *(_entry(row.get(dtype)) for dtype in dtypes))
    if shown:
        console.width = max(console.width, 32 + 15 * len(dtypes))  # wrap rather than cut words
        console.print(table)
    if len(shown) < len(served):
        console.print(f"{len(served) - len(shown)} of {len(rows)} operators have no findings.")
    if len(served) < len(rows):
        console.print(f"{len(rows) - len(served)} of {len(rows)} operators have no kernel here.")


def _needs_attention(cell: Cell) -> bool:
    return cell.status not in ("pass", "unsupported", "not_run")


def _entry(cell: Cell | None) -> Text:
    if cell is None:
        return Text()
    word = "-" if cell.reason == NO_KERNEL else cell.verdict
    return Text(word, _STYLES.get(cell.status, "bold red"))
