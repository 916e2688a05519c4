"""opconform known"""

from pathlib import Path

import click


@click.command("known")
@click.argument("results", metavar="RESULTS.json", type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(path_type=Path),
    default="known.toml",
    help="The file to make or add to. Default: known.toml.",
)
@click.option("--reason", metavar="TEXT", help="For the new entries. Default: what went wrong.")
@click.option("--prune", is_flag=True, help="Also remove the entries that the run found stale.")
def command(results: Path, out: Path, reason: str | None, prune: bool) -> None:
    """Accepts a run's findings as known failures, for `run --known`."""
    from opconform.conformance.known_update import update_known
    from opconform.reports.files import writing_to
    from opconform.reports.loading import read_results, results_file
    from opconform.reports.text import printable

    path = results_file(results)
    reason = reason and printable(reason.strip())
    with writing_to(out):
        update = update_known(out, read_results(path), path.parent, reason=reason, prune=prune)
    stale = "removed as stale" if prune else "stale (--prune removes them)"
    note = f", {update.stale} {stale}" if update.stale else ""
    click.echo(printable(f"{out}: {update.added} added{note}."))
