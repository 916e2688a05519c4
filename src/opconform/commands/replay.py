"""opconform replay"""

import sys
from contextlib import closing
from pathlib import Path

import click

from opconform.commands import with_flags


@click.command("replay")
@click.argument("case")
@click.option("--backend", metavar="NAME|FILE.py|MODULE:ATTR", help="Default: the case's own.")
@with_flags("threads", "timeout")
def command(case: str, **flags: object) -> None:
    """Runs a stored case again."""
    from opconform.backends.loading import is_name
    from opconform.conformance.processes.isolation import IsolatedRunner
    from opconform.conformance.replay import messages_of, replay_case, wrapping_for
    from opconform.conformance.settings import settings_from
    from opconform.conformance.storage import read_case
    from opconform.reports.text import printable
    from opconform.spec.errors import UsageError

    stored = read_case(Path(case))
    if flags["backend"] is None and not (stored.backend and is_name(stored.backend)):
        origin = f"It was found on {stored.backend}, but a" if stored.backend else "A"
        raise UsageError(f"Give --backend. {origin} case file never chooses what code is run.")
    settings = settings_from({**flags, "backend": flags["backend"] or stored.backend})
    with closing(IsolatedRunner(settings, wrapping=wrapping_for(stored))) as runner:
        trials = replay_case(runner, stored)
    if messages := messages_of(trials):
        click.echo("\n\n".join(messages))
        sys.exit(1)
    heading = f"{stored.case.operator.name} {stored.case.dtype}"
    if all(trial.unsupported for trial in trials):
        click.echo(printable(f"{heading}: unsupported. {trials[0].unsupported}"))
        sys.exit(5)
    click.echo(f"{heading}: pass. {sum(t.measure.judged for t in trials):,} elements judged.")
