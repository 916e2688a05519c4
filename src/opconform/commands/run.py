"""opconform run"""

import signal
import sys
from types import FrameType

import click

from opconform.commands import with_flags
from opconform.conformance.settings import settings_from
from opconform.spec.errors import UsageError

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # Ctrl-C, CI, a closed terminal


def _ignore_endings() -> None:
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    _ignore_endings()  # a second Ctrl-C must not cut the clearing up short
    raise KeyboardInterrupt


@click.command("run")
@with_flags()
@click.option("-n", "--workers", metavar="WORKERS", help="Processes. Default: auto, one a core.")
def command(workers: str | None, **flags: object) -> None:
    """Tests a backend, and writes results.json, index.html and junit.xml."""
    from opconform.conformance.known_file import read_known
    from opconform.conformance.pool import Pool, worker_count
    from opconform.conformance.record import Record
    from opconform.conformance.selection import selected_cells
    from opconform.reports import terminal

    settings, count = settings_from(flags), worker_count(workers)
    known = [] if settings.known is None else read_known(settings.known)
    record = Record(settings, selected_cells(settings))
    handlers = {ending: signal.getsignal(ending) for ending in _ENDINGS}
    troubles, interrupted = [], False
    try:
        for ending, handler in handlers.items():
            if (ending, handler) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
                signal.signal(ending, _interrupt_once)
        terminal.show_progress(Pool(settings, record, known).run(count), len(record.results.cells))
    except KeyboardInterrupt:
        interrupted = True
    except UsageError as error:
        troubles.append(str(error))
    finally:
        _ignore_endings()
        # A backend that cannot load leaves the last run's results alone.
        if record.has_finished_cells or not troubles:
            troubles += filter(None, [record.write()])
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
    if interrupted:
        click.echo("Interrupted. The cells that had not finished are marked not_run.", err=True)
    if record.has_finished_cells or not troubles:
        console = terminal.plain_console()
        terminal.print_findings(console, record.results.cells)
        terminal.print_summary(console, record.results, record.written_to)
    if troubles:
        raise UsageError("\n".join(troubles))
    sys.exit(record.results.exit_status)
