"""opconform spec"""

import click


@click.command("spec")
@click.argument("op")
def command(op: str) -> None:
    """Prints what an operator must do."""
    from opconform.spec.catalogue import operator_named
    from opconform.spec.prose import describe_operator

    click.echo(describe_operator(operator_named(op)))
