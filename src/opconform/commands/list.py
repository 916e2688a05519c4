"""opconform list"""

import textwrap
from itertools import groupby

import click


@click.command("list")
def command() -> None:
    """Lists the operators and the backends."""
    from opconform.backends.loading import named_backends
    from opconform.reports.text import printable
    from opconform.spec.catalogue import catalogue
    from opconform.spec.dtypes import DTYPES

    click.echo("Operators")
    for family, members in groupby(catalogue().values(), key=lambda operator: operator.family):
        names = ", ".join(operator.name for operator in members)
        click.echo(
            textwrap.fill(names, 100, initial_indent=f"  {family:<15}", subsequent_indent=" " * 17)
        )
    click.echo(f"\nDtypes\n  {', '.join(DTYPES)}\n\nBackends")
    for name in named_backends():
        click.echo(printable(f"  {name}"))
