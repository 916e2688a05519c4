"""opconform replay"""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from opconform.commands import with_flags

if TYPE_CHECKING:
    from opconform.conformance.judge import Executor


@click.command("replay")
@click.argument("case")
@click.option("--backend", metavar="NAME|FILE.py|MODULE:ATTR", help="Default: the case's own.")
@click.option(
    "--in-process",
    is_flag=True,
    help="Call the kernel in this process, for a debugger or compute-sanitizer.",
)
@with_flags("threads", "timeout")
def command(case: str, in_process: bool, **flags: object) -> None:
    """Runs a stored case again."""
    from opconform.backends.loading import open_runner
    from opconform.conformance.processes.isolation import IsolatedRunner, adopt_environment
    from opconform.conformance.replay import messages_of, opened, replay_case, wrapping_for
    from opconform.reports.text import printable

    stored, settings = opened(case, flags)
    runner: Executor
    if in_process:
        adopt_environment(settings.threads)
        runner = open_runner(settings.backend, wrapping_for(stored))
    else:
        runner = IsolatedRunner(settings, wrapping=wrapping_for(stored))
    with closing(runner):
        trials = replay_case(runner, stored)
        messages = messages_of(trials)
    if messages:
        click.echo("\n\n".join(messages))
        sys.exit(1)
    heading = printable(f"{stored.case.operator.name} {stored.case.dtype}")
    if all(trial.unsupported for trial in trials):
        click.echo(printable(f"{heading}: unsupported. {trials[0].unsupported}"))
        sys.exit(5)
    click.echo(f"{heading}: pass. {sum(t.measure.judged for t in trials):,} elements judged.")
