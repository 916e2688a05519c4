"""opconform run"""

import signal
import sys

import click

from opconform.commands import with_flags
from opconform.conformance.settings import settings_from


@click.command("run")
@with_flags()
@click.option("-n", "--workers", metavar="WORKERS", help="Processes. Default: auto, one a core.")
def command(workers: str | None, **flags: object) -> None:
    """Tests a backend, and writes results.json, index.html and junit.xml."""
    from opconform.conformance.pool import Pool, worker_count
    from opconform.conformance.record import Record
    from opconform.conformance.selection import selected_cells
    from opconform.reports import terminal

    settings, count = settings_from(flags), worker_count(workers)
    record = Record(settings, selected_cells(settings))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as CI cancels a job
    try:
        terminal.show_progress(Pool(settings, record).run(count), len(record.results.cells))
    except KeyboardInterrupt:
        click.echo("Interrupted. The cells that had not finished are marked not_run.", err=True)
    record.write()
    console = terminal.plain_console()
    terminal.print_findings(console, record.results.cells)
    terminal.print_summary(console, record.results, record.folder)
    sys.exit(record.results.exit_status)
