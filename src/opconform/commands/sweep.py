"""opconform sweep"""

import click

from opconform.commands import WORKERS, with_flags
from opconform.conformance.settings import settings_from


@click.command("sweep")
@with_flags("backend")
@click.option("--op", metavar="OP", multiple=True, required=True, help="An elementwise operator.")
@click.option("--dtype", metavar="NAME", multiple=True, required=True, help="Its dtype.")
@with_flags("threads", "timeout", "shard", "out")
@WORKERS
def command(
    op: tuple[str, ...], dtype: tuple[str, ...], workers: str | None, **flags: object
) -> None:
    """Tests one operator on every input, up to 2^32 of them."""
    from opconform.conformance.pool import worker_count
    from opconform.conformance.running import run_to_the_end
    from opconform.conformance.sweep.pool import SweepPool

    settings, count = settings_from({**flags, "ops": op, "dtypes": dtype}), worker_count(workers)
    run_to_the_end(SweepPool(settings), count)
