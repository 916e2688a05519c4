"""opconform report"""

import sys
from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


def _print_schema(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        from opconform.reports.loading import results_schema

        click.echo(results_schema())
        context.exit()


@click.command("report")
@click.argument("files", metavar="RESULTS.json...", nargs=-1, required=True, type=_PATH)
@click.option(
    "--baseline",
    metavar="RESULTS.json",
    type=_PATH,
    help="Show what changed, and fail only on a regression or lost coverage.",
)
@click.option("--out", metavar="DIR", type=_PATH, required=True, help="Where the reports go.")
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of results.json, and exit.",
)
def command(files: tuple[Path, ...], baseline: Path | None, out: Path) -> None:
    """Merges parts of a run, sets backends side by side, or compares with a baseline."""
    from opconform.reports import terminal
    from opconform.reports.combining import combine
    from opconform.reports.text import printable

    console = terminal.plain_console()
    reported = combine(files, baseline, out)
    for each in reported:
        terminal.print_summary(console, each.run.results, each.folder)
        if each.comparison:
            terminal.print_changes(console, each.comparison)
        for problem in each.run.gaps + each.run.warnings:
            click.echo(printable(problem), err=True)
    if len(reported) > 1:
        console.print(printable(f"\nSide by side: {out / 'index.html'}"))
    if any(each.run.gaps for each in reported):
        sys.exit(1)
    if baseline:
        sys.exit(int(any(each.comparison and each.comparison.regressed for each in reported)))
    sys.exit(min({each.run.results.exit_status for each in reported} - {0}, default=0))
