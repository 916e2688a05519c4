"""Exported scripts, isolated checks, and replays in one process."""

import ast
import ctypes
import os
import runpy
import sys

import numpy as np
import pytest

import opconform
from opconform.backends.loading import load
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import FRESH, Space
from opconform.conformance.export import fragments
from opconform.conformance.export.extraction import Extraction
from opconform.conformance.storage import StoredCase, to_text
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOAT32
from opconform.spec.precision import STRICT
from tests.shell import cells_in, shell

pytestmark = pytest.mark.usefixtures("folder")

KERNELS = """
import numpy as np
import opconform

backend = opconform.Backend("mine", dtypes=["bfloat16"])

@backend.kernel("negative")
def negative(x):
    return -x if FIXED or x.ndim != 1 else -x[np.arange(len(x)) % 8]

@backend.kernel("abs", out=True)
def absolute(x, *, out):
    out[...] = np.abs(x)
    if not FIXED:
        x[...] = out

@backend.kernel("flip", flush_subnormals=True)
def flip(x, *, axis):
    return np.flip(x if FIXED else np.where(x == 0, np.abs(x), x), axis).copy()
"""
WITHOUT_OPCONFORM = (
    "import runpy, sys; sys.modules['opconform'] = None; runpy.run_path('%s', run_name='__main__')"
)


def run_alone(script, exits):
    return shell(f'{sys.executable} -c "{WITHOUT_OPCONFORM % script}"', exits=exits)


def test_a_script_has_the_threads_of_its_run(folder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    fixed = 'import os\nFIXED = os.environ["OMP_NUM_THREADS"] != "3"'
    (folder / "mine.py").write_text(f"{fixed}\n{KERNELS}")
    shell("opconform run --backend mine.py --op negative --effort quick --threads 3 -n 1", exits=1)
    case = next(folder.glob("opconform-results/cases/*.json"))
    shell(f"opconform export {case} --backend mine.py --threads 3 -o script.py")
    assert "at [8]: got" in run_alone("script.py", exits=1)


def test_a_script_fails_until_the_kernel_is_fixed(folder):
    (folder / "mine.py").write_text(f"FIXED = False\n{KERNELS}")
    faults = {"negative": "at [8]: got", "abs": "wrote to an input", "flip": "got 0.0"}
    ops = " ".join(f"--op {op}" for op in faults)
    shell(f"opconform run --backend mine.py {ops} --effort quick -n 1", exits=1)
    for op, said in faults.items():
        case = cells_in()[f"{op}-bfloat16"]["findings"][0]["case"]
        shell(f"opconform export {case} --backend mine.py -o {op}_bug.py")
        assert said in run_alone(f"{op}_bug.py", exits=1)
    assert "exists" in shell(f"opconform export {case} --backend mine.py -o mine.py", exits=2)
    (folder / "mine.py").write_text(f"FIXED = True\n{KERNELS}")
    for op in faults:
        assert "right" in run_alone(f"{op}_bug.py", exits=0)


@pytest.mark.parametrize("on_one_element", ["opconform.Unsupported('short')", "KeyError"])
def test_a_script_gets_past_an_earlier_call_that_had_no_result(folder, on_one_element):
    (folder / "picky.py").write_text(
        "import opconform\n"
        "def kernel(x, sign=1):\n"
        f"    if x.shape == (1,): raise {on_one_element}\n"
        "    return sign * x\n"
        "def repaired(x):\n"
        "    return kernel(x, -1)\n"
    )
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check(
            "negative",
            runpy.run_path("picky.py")["kernel"],
            dtypes=["float32"],
            only={"rank": [1]},
            effort="quick",
        )
    case = next(finding.case for finding in raised.value.findings if finding.kind == "wrong")
    for name, status, said in (("kernel", 1, "expected"), ("repaired", 0, "are right")):
        shell(f"opconform export {case} --backend picky.py:{name} -o {name}.py")
        assert said in run_alone(f"{name}.py", exits=status)


def test_a_script_leaves_out_a_second_call_that_the_kernel_refuses(folder):
    (folder / "once.py").write_text(
        "import opconform\n"
        "calls = []\n"
        "def kernel(x):\n"
        "    calls.append(x)\n"
        "    if len(calls) > 1: raise opconform.Unsupported('once')\n"
        "    return -x\n"
    )
    stored_case(folder, "negative", "", "numpy", sequence=FRESH)
    shell("opconform export case.json --backend once.py:kernel -o script.py")
    assert "are right" in run_alone("script.py", exits=0)


def stored_case(folder, op, backend, arrays, **choices):
    space = Space(operator_named(op), FLOAT32)
    case = realise(space, space.described(choices))
    (folder / "case.json").write_text(to_text(StoredCase(case, (), backend, arrays, False, STRICT)))


@pytest.mark.parametrize(
    ("backend", "arrays", "op", "layout"),
    [
        ("torch", "torch", "conv2d_grad", "permuted"),
        ("onnxruntime", "numpy", "conv2d", "contiguous"),
        pytest.param("paddle", "paddle", "conv2d", "sliced", marks=pytest.mark.paddle),
    ],
)
def test_a_script_of_a_framework_needs_only_that_framework(folder, backend, arrays, op, layout):
    stored_case(folder, op, backend, arrays, channels=3, width=4, kernel_width=2, x_layout=layout)
    shell("opconform export case.json -o script.py")
    assert "The results are right." in run_alone("script.py", exits=0)


@pytest.mark.parametrize("name", ["cpu", "torch"])
def test_kernels_can_be_copied_out(name):
    kernels = {kernel.declaration.op: kernel.function for kernel in load(name).kernels}
    for function in list(kernels.values())[::12]:
        extraction = Extraction({"np", "array"})
        source = f"kernel = {extraction.expression(function)}"
        parts = (fragments.PREAMBLE, fragments.ARRAY, *extraction.imports, *extraction.lines)
        exec(compile(ast.parse("\n".join((*parts, source))), "script", "exec"), names := {})
        assert callable(names["kernel"])
        assert not any("opconform" in line for line in extraction.imports)


def test_an_isolated_crash_is_a_finding():
    address = 0

    def kernel(x):
        return ctypes.string_at(address)

    with pytest.raises(opconform.Nonconformance, match=r"crash.*SIGSEGV"):
        opconform.check("negative", kernel, dtypes=["float32"], effort="quick", isolate=True)


def test_an_isolated_kernel_runs_elsewhere_and_may_have_its_own_operator():
    here = os.getpid()

    @opconform.operator("(n)->(n)")
    def doubled(x):
        return 2 * x

    def kernel(x):
        return x + x if os.getpid() != here else np.zeros_like(x)

    (cell,) = opconform.check(doubled, kernel, dtypes=["float16"], effort="quick", isolate=True)
    assert cell.status == "pass"


def test_replay_in_process_calls_the_kernel_in_the_command_itself(folder):
    stored_case(folder, "negative", "", "numpy")
    (folder / "mine.py").write_text(
        "import sys\ndef kernel(x):\n    print(sys.argv[1])\n    return -x"
    )
    assert "replay\n" in shell("opconform replay case.json --backend mine.py:kernel --in-process")


def test_one_tensor_passed_twice_is_one_in_a_replay_and_in_a_script(folder):
    (folder / "twice.py").write_text(
        "import numpy as np\n"
        "def kernel(x, y):\n"
        "    return x + x if np.shares_memory(x, y) else x * y\n"
    )
    kernel = runpy.run_path("twice.py")["kernel"]
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check("multiply", kernel, dtypes=["float32"], only={"rank": [1]})
    finding = raised.value.findings[0]
    assert "in the memory of x" in finding.message
    assert "one tensor passed twice" in finding.message
    with pytest.raises(opconform.Nonconformance):
        opconform.replay(finding.case, kernel)
    shell(f"opconform export {finding.case} --backend twice.py:kernel -o bug.py")
    run_alone("bug.py", exits=1)


def test_parts_of_one_allocation_stay_so_in_a_replay_and_in_a_script(folder):
    (folder / "chunks.py").write_text(
        "def kernel(x, y):\n"
        "    return x * x if x.base is y.base and x.shape == y.shape else x * y\n"
        "def repaired(x, y):\n"
        "    return x * y\n"
    )
    kernel = runpy.run_path("chunks.py")["kernel"]
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check("multiply", kernel, dtypes=["float32"], only={"rank": [1]})
    (finding,) = raised.value.findings
    assert "parts of one allocation" in finding.message
    with pytest.raises(opconform.Nonconformance):
        opconform.replay(finding.case, kernel)
    for name, status in (("kernel", 1), ("repaired", 0)):
        shell(f"opconform export {finding.case} --backend chunks.py:{name} -o {name}.py")
        run_alone(f"{name}.py", exits=status)
