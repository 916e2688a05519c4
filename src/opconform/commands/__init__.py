"""One module for each subcommand. `--help` loads them all, so they import inside functions."""

from collections.abc import Callable
from typing import Any

import click

from opconform.conformance.settings import FLAGS

Command = Callable[..., Any]

WORKERS = click.option(
    "-n", "--workers", metavar="WORKERS", help="Processes. Default: auto, one a core."
)


def with_flags(*names: str) -> Callable[[Command], Command]:
    """Adds the named flags of a run, or all of them."""

    def decorate(command: Command) -> Command:
        for flag in reversed(FLAGS):
            if flag.name in names or not names:
                command = click.option(
                    f"--{flag.name}",
                    flag.field,
                    type=flag.type,
                    multiple=flag.repeats,
                    metavar=flag.metavar,
                    help=flag.help,
                )(command)
        return command

    return decorate
