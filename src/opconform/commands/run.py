"""opconform run"""

import click

from opconform.commands import WORKERS, with_flags
from opconform.conformance.settings import settings_from


@click.command("run")
@with_flags()
@WORKERS
def command(workers: str | None, **flags: object) -> None:
    """Tests a backend, and writes results.json, index.html and junit.xml."""
    from opconform.conformance.known_file import read_known
    from opconform.conformance.pool import Pool, worker_count
    from opconform.conformance.record import Record
    from opconform.conformance.running import run_to_the_end
    from opconform.conformance.selection import selected_cells

    settings, count = settings_from(flags), worker_count(workers)
    known = [] if settings.known is None else read_known(settings.known)
    run_to_the_end(Pool(settings, Record(settings, selected_cells(settings)), known), count)
