"""The results as plain text for a terminal."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from opconform.reports.results import NO_KERNEL, Cell, Results
from opconform.reports.text import printable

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
        for cell in finishing:
            failed += cell.status == "fail"
            bar.update(task, advance=1, description=f"{failed} failed, at {cell.name}")


def print_findings(console: Console, cells: list[Cell]) -> None:
    for cell in cells:
        if cell.status in ("fail", "error", "inconclusive"):
            console.print(printable(cell.text), end="\n\n")


def print_summary(console: Console, results: Results, folder: Path) -> None:
    """The operator by dtype table, without the operators that have no kernel at all."""
    rows = results.rows
    shown = {
        op: row for op, row in rows.items() if any(c.reason != NO_KERNEL for c in row.values())
    }
    tested = {cell.dtype for cell in results.cells if cell.reason != NO_KERNEL}
    dtypes = [dtype for dtype in results.dtypes if dtype in tested]
    table = Table("operator", *dtypes, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for op, row in shown.items():
        cells = [row.get(dtype) for dtype in dtypes]
        table.add_row(
            op, *(Text(c.verdict, _STYLES.get(c.status, "bold red")) if c else "" for c in cells)
        )
    if shown:
        console.width = max(console.width, 32 + 15 * len(dtypes))  # wrap rather than cut words
        console.print(table)
    if len(shown) < len(rows):
        console.print(f"{len(rows) - len(shown)} of {len(rows)} operators have no kernel here.")
    counts = ", ".join(f"{count} {status}" for status, count in results.counts.items())
    cases, elements = (
        sum(getattr(c, name) for c in results.cells) for name in ("cases", "elements")
    )
    console.print(
        printable(f"\n{results.backend}: {counts} ({cases:,} cases, {elements:,} elements)")
    )
    if results.exit_status == 5:
        reasons = dict.fromkeys(cell.reason for cell in results.cells)
        console.print(printable(f"Nothing was judged: {'; '.join(list(reasons)[:3])}."))
    console.print(printable(f"Report: {folder / 'index.html'}"))
