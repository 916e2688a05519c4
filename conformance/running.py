"""Sees a run or a sweep through for the command line, whatever ends it."""

import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from opconform.conformance.pool import Pool
from opconform.reports import terminal
from opconform.spec.errors import UsageError

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)  # Ctrl-C, CI, a closed terminal


def _ignore_endings() -> None:
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)


def _interrupt_once(number: int, frame: FrameType | None) -> None:
    _ignore_endings()  # a second Ctrl-C must not cut the clearing up short
    raise KeyboardInterrupt


def run_to_the_end(pool: Pool, workers: int) -> NoReturn:
    """Shows progress, writes the reports, prints the summary and exits."""
    record = pool.record
    handlers = {ending: signal.getsignal(ending) for ending in _ENDINGS}
    troubles, interrupted = [], False
    try:
        for ending, handler in handlers.items():
            if (ending, handler) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
                signal.signal(ending, _interrupt_once)
        terminal.show_progress(pool.run(workers), len(pool.jobs))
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
        click.echo(f"Interrupted. {pool.UNFINISHED}", err=True)
    if record.has_finished_cells or not troubles:
        console = terminal.plain_console()
        terminal.print_findings(console, record.results.cells)
        terminal.print_summary(console, record.results, record.written_to)
    if troubles:
        raise UsageError("\n".join(troubles))
    sys.exit(record.results.exit_status)
