"""What can be tried of CuPy's backends on the pretend device. Prints each problem.

python -m tests.gpu.rehearsal raw|portable
"""

import os
import random
import runpy
import sys
from contextlib import closing, suppress

import tests.gpu.pretend  # noqa: F401

# isort: split
from opconform.backends import cpu
from opconform.backends.cuda.backend import backend as cuda
from opconform.backends.cuda.first_seven import FIRST_SEVEN
from opconform.backends.cuda.the_rest import NO_FLOAT8
from opconform.backends.runner import Invocation, Runner
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import Space
from opconform.conformance.cell import run_cell
from opconform.conformance.selection import kernels_for
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import catalogue
from opconform.spec.choices import Infeasible, Size
from opconform.spec.dtypes import BFLOAT16, FLOAT32, FLOATS
from tests.shell import CHECKOUT

QUICK = Settings(effort="quick")


def raw_kernels():
    """These run, so their values are judged, through CuPy's arrays and launches."""
    example = runpy.run_path(str(CHECKOUT / "examples/cupy_rawkernel/backend.py"))["backend"]
    for backend, ops, dtype in ((cuda, FIRST_SEVEN, BFLOAT16), (example, ["prelu"], FLOAT32)):
        with closing(Runner(backend)) as runner:
            cells = [run_cell(runner, catalogue()[op], dtype, QUICK).cell for op in ops]
        yield from (cell.text for cell in cells if cell.status != "pass")


def _form(runner, operator, dtype, call):
    (kernel,) = kernels_for(runner.manifest, operator, dtype, QUICK)
    (outcome,) = runner.run(kernel, [Invocation(call.tensors, call.attributes)])
    results = [x if x is None else f"{x.dtype}{x.shape}" for x in outcome.results or ()]
    return outcome.crash or outcome.malformed or outcome.unsupported or results


def _calls(operator, dtype, count):
    """Small calls with random choices, which cost far less to plan than a cell's own."""
    space, rng = Space(operator, dtype), random.Random(f"{operator.name} {dtype}")

    def decide(choice):
        return rng.choice((0, 1, 1, 2, 3, 3, 5, 8) if isinstance(choice, Size) else choice.common)

    for seed in range(count):
        with suppress(Infeasible):
            if (plan := space.plan(decide, seed)).call.cost < 2**15:
                yield realise(space, plan).calls[0]


def _is_float8(call):
    dtypes = [call.attributes.get("dtype"), *(x.placement.dtype for x in call.tensors if x)]
    return "float8" in str(dtypes)


def portable_kernels(count=3):
    """CuPy must take each call, and give the shapes and dtypes that NumPy does."""
    on_cupy, on_numpy = Runner(cuda), Runner(cpu.backend)
    for operator in catalogue().values():
        for dtype in operator.dtypes:
            if operator.name in FIRST_SEVEN and dtype in FLOATS:
                continue
            for call in _calls(operator, dtype, count):
                got, right = (_form(each, operator, dtype, call) for each in (on_cupy, on_numpy))
                if got != right and not (_is_float8(call) and got == NO_FLOAT8):
                    yield f"{operator.name} {dtype}: {got}, where NumPy gives {right}"
                    break


if __name__ == "__main__":
    problems = [*{"raw": raw_kernels, "portable": portable_kernels}[sys.argv[1]]()]
    print(*problems, sep="\n", end="", flush=True)
    os._exit(bool(problems))  # CuPy would call the pretend device while Python shuts down
