"""Every check that needs a GPU. From the checkout: PYTHONPATH=src python -m tests.gpu"""

import sys
from pathlib import Path

import click

from opconform.backends.arrays import arrays_of_kind
from opconform.backends.cuda.first_seven import FIRST_SEVEN
from opconform.spec.dtypes import FLOATS
from opconform.spec.errors import UsageError
from tests.gpu.faults import VERDICTS
from tests.gpu.steps import Step, exactly, only, run_steps

# A finding in a library's own kernel is a result to look into, and no failure of this command.
FINDINGS = ("memory", "wrong", "edge", "imprecise")


def _run(backend, *, workers, effort="standard", ops=(), dtypes=()):
    selection = [f"--op={op}" for op in ops] + [f"--dtype={dtype}" for dtype in dtypes]
    return ["--backend", backend, "-n", str(workers), "--effort", effort, *selection]


def first_seven(backend, **options):
    arguments = _run(backend, ops=FIRST_SEVEN, dtypes=FLOATS, **options)
    return Step("first-seven", arguments, only("pass"))


def planted_faults(backend, verdicts):
    arguments = _run(backend, workers=1, effort="quick", ops=verdicts, dtypes=["float32"])
    expected = {f"{op}-float32": verdict for op, verdict in verdicts.items()}
    return Step("planted-faults", arguments, exactly(expected))


def example(name, op):
    arguments = _run(f"examples/{name}/backend.py", workers=1, ops=[op])
    return Step(name, arguments, only("pass", "unsupported"))


STEPS = (
    first_seven("cuda", workers=2),
    planted_faults("tests.gpu.on_gpu:faults", VERDICTS),
    Step("long-tensors", ["-m", "tests.gpu.on_gpu"]),
    example("cupy_rawkernel", "prelu"),
    example("triton_kernel", "rms_norm"),
    Step(
        "tensor-cores",
        _run("tests/gpu/tensor_cores.py", workers=1, effort="thorough"),
        only("pass", "unsupported"),
    ),
    # Most of this one's time goes to CuPy's compiler.
    Step("cuda", _run("cuda", workers=12, effort="quick"), only("pass", "unsupported", *FINDINGS)),
    Step(
        "torch-cuda",
        _run("torch-cuda", workers=3, effort="quick"),
        only("pass", "unsupported", "crash", *FINDINGS),
    ),
)


@click.command(help=__doc__)
@click.option("--out", default="opconform-results/gpu", show_default=True, type=Path)
@click.option("--seconds", default=440.0, show_default=True, help="When to stop what still runs.")
@click.argument("names", nargs=-1, type=click.Choice([step.name for step in STEPS]))
def main(out, seconds, names):
    try:
        device = arrays_of_kind("cupy").environment()["device"]
    except UsageError as error:
        click.echo(f"No GPU check was run. {error}", err=True)
        sys.exit(2)
    click.echo(f"On {device}, for at most {seconds:g} s.")
    chosen = [step for step in STEPS if step.name in names or not names]
    sys.exit(run_steps(chosen, out.resolve(), seconds))


if __name__ == "__main__":
    main()
