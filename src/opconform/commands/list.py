"""opconform list"""

import atexit
import gc
import textwrap
from itertools import groupby

import click

NOT_LOADED = (
    '"found" means that the libraries, and for a GPU backend the NVIDIA driver, are installed. '
    "Nothing was imported and no GPU was opened: --load does both."
)


def _loaded(name: str) -> tuple[str, str]:
    from contextlib import closing

    from opconform.conformance.processes.isolation import IsolatedRunner
    from opconform.conformance.settings import Settings
    from opconform.spec.errors import UsageError

    try:
        with closing(IsolatedRunner(Settings(backend=name))) as runner:
            manifest = runner.manifest
    except UsageError as error:
        return "no", str(error).removeprefix(f"The backend {name} cannot load. ")
    count = len({kernel.op for kernel in manifest.kernels})
    device = manifest.environment.get("device")
    return "loads", f"{count} operator{'s' * (count != 1)}{f' on {device}' if device else ''}"


def _echo(label: str, text: str) -> None:
    from opconform.reports.text import printable

    first, later = printable(label), " " * len(label)
    click.echo(textwrap.fill(printable(text), 100, initial_indent=first, subsequent_indent=later))


@click.command("list")
@click.option("--load", is_flag=True, help="Also load each backend, in a process of its own.")
def command(load: bool) -> None:
    """Lists the operators, and which backends can load here."""
    from opconform.backends.names import named_backends
    from opconform.spec.catalogue import catalogue
    from opconform.spec.dtypes import DTYPES

    atexit.register(gc.freeze)  # collecting NumPy's objects at exit would be a tenth of the time
    click.echo("Operators")
    for family, members in groupby(catalogue().values(), key=lambda operator: operator.family):
        _echo(f"  {family:<15}", ", ".join(operator.name for operator in members))
    click.echo("\nDtypes")
    _echo("  ", ", ".join(DTYPES))
    click.echo("\nBackends")
    for name, named in named_backends().items():
        if obstacle := named.requirements.obstacle():
            status, detail = "no", obstacle
        elif load:
            status, detail = _loaded(name)
        else:
            status, detail = "found", ", ".join(named.requirements.releases) or named.location
        _echo(f"  {name:<14} {status:<6} ", detail)
    if not load:
        click.echo()
        _echo("", NOT_LOADED)
