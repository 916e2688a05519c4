"""opconform sweep: what it covers, what it finds, and how it ends."""

import json
import re
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import opconform
from opconform.backends.cpu import backend as cpu
from opconform.backends.runner import Runner
from opconform.cli import main
from opconform.conformance.cases.space import Space
from opconform.conformance.cell import Finished
from opconform.conformance.settings import Settings
from opconform.conformance.sweep.calls import Deferred, settings_of
from opconform.conformance.sweep.inputs import inputs_to_sweep
from opconform.conformance.sweep.reducing import Subject
from opconform.conformance.sweep.sweeper import Sweeper
from opconform.reports.results import Cell, Sweep
from opconform.reports.sweeps import concluded, joined
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import dtype_of
from tests.shell import cells_in, shell

KERNELS = {kernel.declaration.op: kernel.function for kernel in cpu.kernels}


class InProcess(Runner):
    def run(self, index, invocations, *, hurry=False):
        return super().run(index, [x.made() if isinstance(x, Deferred) else x for x in invocations])


def swept(op, dtype, kernel=None, parts=(0,), arrays="numpy", **declarations):
    """The cell and the cases of some parts, with no process to start."""
    backend = opconform.Backend("mine", arrays=arrays)
    backend.kernel(op, **declarations)(kernel or KERNELS[op])
    declared, dtype = backend.kernels[0].declaration, dtype_of(dtype)
    space = Space(
        declared.operator, dtype, declared.only, ("contiguous",), declared.precision.finite_only
    )
    inputs = inputs_to_sweep(declared.operator, dtype)
    finished = Finished(Cell(op, dtype.name, "", sweep=Sweep(inputs.count, inputs.parts)))
    with closing(InProcess(backend)) as runner:
        for setting in settings_of(space):
            sweeper = Sweeper(Subject(runner, 0, space, setting), Settings(""))
            for part in parts:
                sweeper.sweep(inputs.part(part), finished)
    return finished


def kinds(finished):
    return {finding.kind: finding.inputs for finding in finished.cell.findings}


@pytest.mark.parametrize(
    ("op", "dtype"), [("divide", "float16"), ("exp", "float32"), ("add", "int8")]
)
def test_the_parts_are_all_the_inputs(op, dtype):
    inputs = inputs_to_sweep(catalogue()[op], dtype_of(dtype))
    bits = dtype_of(dtype).bits
    first, *others = inputs.part(inputs.parts - 1)
    assert first.size * inputs.parts == np.iinfo(bits).max + 1
    assert np.array_equal(first.view(bits), np.arange(first.size) + first.size * (inputs.parts - 1))
    assert all(np.unique(x.view(bits)).size == np.iinfo(bits).max + 1 for x in others)


@pytest.mark.parametrize(
    ("op", "dtype", "part", "settings", "unjudged"),
    [
        ("floor_divide", "int8", 0, 1, 511),  # by zero, or of the lowest
        ("clip", "bfloat16", 0, 8, 0),
        ("less", "float16", 961, 1, 0),
        ("exp_grad", "bfloat16", 0, 1, None),  # dy is zero, or outside the moderate range
        ("negative_grad", "float16", 961, 1, 0),
        ("swiglu", "bfloat16", 1016, 1, None),
        ("where", "float8_e5m2", 0, 1, 0),
    ],
)
def test_a_sound_kernel_raises_no_alarm_and_every_input_is_accounted_for(
    op, dtype, part, settings, unjudged
):
    cell = swept(op, dtype, parts=[part]).cell
    assert not cell.findings
    assert cell.elements + cell.unjudged == settings * cell.sweep.inputs // cell.sweep.parts
    assert cell.elements
    assert unjudged is None or cell.unjudged == unjudged


def test_a_cast_gets_no_value_that_an_integer_cannot_hold():
    def kernel(x, *, dtype):
        assert np.all(np.abs(x) <= 128)
        return x.astype(dtype)

    cell = swept("cast", "float16", kernel, only={"dtype": ["int8"]}).cell
    assert (cell.findings, cell.elements) == ([], 0x5801 + 0x57F1)  # from -128 to 127


def test_wrong_inputs_are_sorted_into_kinds_counted_and_replayed(tmp_path):
    def sqrt(x):
        right = np.sqrt(np.where((x > 0) & (x < 2**-14), 0, x))
        return np.where((x == 9) | (x == 16) | (x == np.inf), np.float16(1), right)

    finished = swept("sqrt", "float16", sqrt)
    assert kinds(finished) == {"wrong": 2, "edge": 1, "imprecise": 1023}
    assert "right under flush_subnormals=True" in finished.cell.findings[0].text
    for finding in finished.cell.findings:
        (case := tmp_path / "case.json").write_text(finished.cases[Path(finding.case).name])
        assert "1 of 1 elements" in finding.message
        with pytest.raises(opconform.Nonconformance, match=f"sqrt float16: {finding.kind}"):
            opconform.replay(case, sqrt)
    assert kinds(swept("sqrt", "float16", sqrt, flush_subnormals=True, finite_only=True)) == {
        "wrong": 2
    }


def test_the_worst_error_is_found_where_it_is_allowed():
    def exp(x):
        right = np.exp(x.astype(np.float64)).astype(np.float32)
        return (right.view(np.int32) + np.int32(2) * (x == np.float32(1.0625))).view(np.float32)

    cell = swept("exp", "float32", exp, parts=[0x3F8]).cell
    assert not cell.findings
    assert 1.5 <= cell.worst_ulp <= 2.5
    assert cell.sweep.worst.startswith("x = 1.0625: got 2.89359")


def test_a_fault_of_the_vector_path_keeps_a_case_that_reaches_it():
    def negative(x):
        return np.where((x == 3) & (x.size >= 32), x, -x)

    (finding,) = swept("negative", "bfloat16", negative).cell.findings
    assert (finding.inputs, finding.headline) == (1, "64 of 64 elements are out of bounds.")


def test_restrictions_and_out_are_kept_to():
    def leaky_relu(x, *, slope, out):
        assert (x.shape[1:], slope) == ((7, 100), 0.3)
        out[...] = np.where((x > 0) ^ (x == -5), x, x.astype(np.float32) * slope)

    only = {"rank": [3], "rows": [7], "columns": [100], "slope": [0.3]}
    finished = swept("leaky_relu", "float16", leaky_relu, only=only, out=True)
    assert (kinds(finished), finished.cell.elements) == ({"wrong": 1}, 2**16)

    def short(x):
        assert x.shape == (1000,)
        return np.where(x == 3, x, -x)

    assert kinds(swept("negative", "float16", short, only={"rank": [1], "columns": [1000]})) == {
        "wrong": 1
    }


def test_an_element_of_out_that_is_left_where_nan_belongs_is_found():
    def sqrt(x, *, out):
        np.sqrt(x, out=out, where=x != -2)

    (finding,) = swept("sqrt", "float16", sqrt, out=True).cell.findings
    assert (finding.kind, "1 of 1 elements of out" in finding.message) == ("memory", True)

    def negative(x, *, out):  # one of its right results has the bits of poison
        out.view(np.uint16)[...] = x.view(np.uint16) ^ 0x8000

    assert not swept("negative", "float16", negative, out=True).cell.findings


def test_a_misplaced_nan_is_no_imprecision():
    def swiglu(gate, up):
        planted = (gate == 3000) & (up == 1)  # a relaxed kernel is not judged at so large a gate
        return np.where(planted, np.float16(np.nan), KERNELS["swiglu"](gate, up))

    assert kinds(swept("swiglu", "float16", swiglu, parts=[0x69D])) == {"wrong": 1}


def test_a_write_to_an_input_and_a_wrong_dtype_are_findings():
    def scribbling(x):
        result, x[x == 7] = -x, 0
        return result

    (finding,) = swept("negative", "float16", scribbling).cell.findings
    assert (finding.kind, "x (1,)" in finding.message) == ("memory", True)
    (finding,) = swept("negative", "float16", lambda x: -x.astype(np.float32)).cell.findings
    assert "should have float16" in finding.message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--op matmul --dtype float16", "matmul cannot be swept"),
        ("--op divide_grad --dtype float16", "divide_grad cannot be swept"),
        ("--op add --dtype float32", r"2\^64 inputs.* It can be swept in: float16, bfloat16"),
        ("--op exp --dtype int8", "exp has: float64"),
        ("--op ex* --dtype float16", "one operator and one dtype"),
        ("--op exp --dtype float16 --dtype float32", "one operator and one dtype"),
        ("--op exp --dtype float16 --shard 1/2", "more shards"),
        ("--op exp", "Missing option '--dtype'"),
    ],
)
def test_what_cannot_be_swept_is_refused(arguments, cause, tmp_path):
    refused = CliRunner().invoke(
        main, ["sweep", *arguments.split(), "--out", str(tmp_path / "out")]
    )
    assert refused.exit_code == 2
    assert re.search(cause, refused.output)
    assert not (tmp_path / "out").exists()


BACKEND = """
import os, time
import numpy as np
import opconform

backend = opconform.Backend("mine")

@backend.kernel("divide")
def divide(x, y):
    result = (x.astype(np.float32) / y.astype(np.float32)).astype(x.dtype)
    result.view(np.uint16)[((x == 2) | (x == 2.5)) & (y == 7)] += 4
    return result

@backend.kernel("multiply")
def multiply(x, y):
    if x.size > 2**19 and x[0] == 0:
        os._exit(3)
    if x[0] == 2**-119:  # in the third job of the shard that is interrupted
        time.sleep(600)
    return x * y
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(BACKEND)
    return "opconform sweep --backend mine.py --dtype bfloat16 -n 1"


def test_shards_add_up_in_one_report(sweep):
    for index in (1, 3):  # those with x = 2 and x = 2.5
        shell(f"{sweep} --op divide --shard {index}/1024 --out {index}", exits=1)
    merged = CliRunner().invoke(main, ["report", "1", "3", "--out", "both"])
    assert merged.exit_code == 1
    assert "Swept: 8,388,608 of 4,294,967,296 inputs judged." in merged.output
    assert (
        "opconform sweep --backend mine.py --op divide --dtype bfloat16 --shard 2/1024"
        in merged.output
    )
    cell = cells_in("both")["divide-bfloat16"]
    (finding,) = cell["findings"]
    assert (finding["kind"], finding["inputs"]) == ("wrong", 2)
    assert cell["reason"] == "Only 8 of 4,096 parts were swept."
    assert "x = 2, y = 7" in shell(finding["replay"], exits=1)
    for name in ("index.html", "junit.xml", "summary.md"):
        assert "2 inputs of the sweep" in Path("both", name).read_text()
    assert f"ULP, at {cell['sweep']['worst']}" in Path("both/index.html").read_text()


def test_a_crash_costs_one_part_and_ctrl_c_keeps_what_was_judged(sweep):
    results = Path("opconform-results/results.json")
    with subprocess.Popen([*sweep.split(), "--op", "multiply", "--shard", "1/2"]) as process:
        while process.poll() is None and not (
            results.exists() and json.loads(results.read_bytes())["cells"][0]["elements"]
        ):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
    cell = cells_in()["multiply-bfloat16"]
    assert (process.returncode, cell["status"]) == (1, "fail")
    assert "exited with status 3" in cell["findings"][0]["message"]
    assert cell["reason"].endswith("of 2,048 parts were swept.")
    assert cell["elements"] == (cell["sweep"]["parts_done"] - 1) * 2**20 > 0
    assert Path("opconform-results/index.html").exists()


@pytest.mark.parametrize(
    ("op", "dtype", "part"),
    [("divide", "bfloat16", 0x3FA), ("divide", "float16", 0x3D4), ("exp", "float32", 0x3F3)],
)
def test_each_planted_fault_is_the_only_finding_of_its_part(op, dtype, part):
    from benchmarks import planted

    cell = swept(op, dtype, getattr(planted, op), [part], arrays="torch").cell
    assert ([finding.inputs for finding in cell.findings], cell.elements) == ([1], 2**20)


def test_a_sweep_that_is_not_whole_does_not_pass():
    some = Cell("exp", "float32", "unary", cases=1, declared=[None], sweep=Sweep(2**32, 4096, 2048))
    assert concluded(some, 4096).status == "inconclusive"
    assert concluded(some, 4096, "Its worker died.").status == "error"
    assert concluded(joined(some, some), 4096).status == "pass"
