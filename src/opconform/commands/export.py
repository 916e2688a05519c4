"""opconform export"""

from contextlib import closing
from pathlib import Path

import click

from opconform.commands import with_flags


@click.command("export")
@click.argument("case")
@click.option("--backend", metavar="NAME|FILE.py|MODULE:ATTR", help="Default: the case's own.")
@click.option("--out", "-o", "file", metavar="FILE.py", help="Default: standard output.")
@with_flags("threads", "timeout")
def command(case: str, file: str | None, **flags: object) -> None:
    """Writes a stored case as a script that needs no opconform."""
    from opconform.conformance.export.script import script_for
    from opconform.conformance.processes.isolation import IsolatedRunner, adopt_environment
    from opconform.conformance.replay import kernels_taking, opened, replay_case, wrapping_for
    from opconform.spec.errors import UsageError
    from opconform.spec.files import write_atomically

    stored, settings = opened(case, flags)
    if file is not None and Path(file).exists():
        raise UsageError(f"{file} exists already. Remove it, or choose another name.")
    with closing(IsolatedRunner(settings, wrapping=wrapping_for(stored))) as runner:
        trials = zip(
            kernels_taking(runner.manifest, stored), replay_case(runner, stored), strict=True
        )
    kernel, trial = max(trials, key=lambda pair: bool(pair[1].failures))
    adopt_environment(settings.threads)  # an adapter that is copied out may have read them
    script = script_for(stored, trial, settings.backend, kernel, runner.manifest)
    if file is None:
        click.echo(script, nl=False)
        return
    try:
        write_atomically(Path(file), script)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None
