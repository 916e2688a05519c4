"""The command line: the `command` of each module in `opconform.commands`."""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

import opconform
from opconform import commands
from opconform.reports.text import printable
from opconform.spec.errors import UsageError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack ± or a name's é
        try:
            return super().invoke(ctx)
        except UsageError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(opconform.__version__, prog_name="opconform")
def main() -> None:
    """Tells you whether your tensor kernels are right."""
