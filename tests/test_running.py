"""The command line and pytest: one engine, honest exit statuses, and one message for misuse."""

import re
import shlex

import numpy as np
import pytest

import opconform
from tests.shell import CHECKOUT, cells_in, shell

SUITE = "pytest --pyargs opconform.conformance"
HEAD = "import numpy as np, opconform\nbackend = opconform.Backend('mine')\n"
FILL = HEAD + "@backend.kernel('fill_constant')\ndef fill(*, shape, value, dtype):\n"
BACKENDS = {
    "broken.py": "import no_such_module\n",
    "unfinished.py": "def kernel(:\n",
    "dies.py": "import os\nos._exit(0)\n",
    "no_backend.py": "import opconform\n",
    "signature.py": HEAD + "@backend.kernel('prelu')\ndef prelu(x, weight): ...\n",
    "misspelt.py": HEAD + "@backend.kernel('prelv')\ndef prelu(x, weight, **rest): ...\n",
    "no_kernels.py": HEAD,
    "refuses.py": FILL + "    raise opconform.Unsupported('not today')\n",
    "my kernel's.py": FILL + "    return np.full(shape, abs(float(value)), dtype)\n",
}
ONE_CELL = "--op fill_constant --dtype float32 --effort quick"


@pytest.fixture(autouse=True)
def _backend_files(folder):
    for name, text in BACKENDS.items():
        (folder / name).write_text(text)


def for_pytest(flags):
    return flags.replace("--", "--conform-")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --op prelv", "Did you mean 'prelu'"),
        ("run --dtype bfloat61", "Did you mean 'bfloat16'"),
        ("run --backend troch", "Did you mean 'torch'"),
        ("run --effort quik", "Did you mean 'quick'"),
        ("run --op prelu --dtype bool", "prelu has: float64"),
        ("run --timeout nan", "timeout"),
        ("run -n many", "number of workers"),
        ("run --out broken.py/results", "Cannot write"),
        ("run --backend brokn.py", "Did you mean 'broken.py'"),
        ("run --backend broken.py", "No module named 'no_such_module' (broken.py, line 1)"),
        ("run --backend unfinished.py", "SyntaxError"),
        ("run --backend dies.py", "exited with status 0"),
        ("run --backend no_backend.py", "no Backend"),
        ("run --backend signature.py", "prelu(x, weight, *, mode, data_format)"),
        ("run --backend misspelt.py", "Did you mean 'prelu'"),
        ("spec conv2", "Did you mean 'conv2d'"),
        ("replay missing.json", "missing.json"),
    ],
)
def test_misuse_gets_one_message(folder, arguments, cause):
    workers = " -n 1" * ("--backend" in arguments)
    output = shell(f"opconform {arguments}{workers}", exits=2)
    assert output.count(cause) == len(re.findall("^Error: ", output, re.MULTILINE)) == 1, output
    assert "Traceback" not in output
    assert not (folder / "opconform-results").exists()


@pytest.mark.parametrize("workers", ["", "-n 2"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--op prelv", "Did you mean 'prelu'"),
        ("--op prelu --backend signature.py", "wrong signature"),
    ],
)
def test_misuse_under_pytest_gets_one_message(flags, cause, workers):
    output = shell(f"{SUITE} {for_pytest(flags)} {workers}", exits=2)
    assert 1 <= output.count(cause) <= 2, output  # pytest repeats the reason for an exit
    assert "Traceback" not in output
    assert "INTERNALERROR" not in output


@pytest.mark.parametrize(
    "command",
    [
        f"opconform run --backend no_kernels.py {ONE_CELL}",
        f"opconform run --backend refuses.py {ONE_CELL}",
        f"{SUITE} --conform-backend refuses.py {for_pytest(ONE_CELL)}",
        f"{SUITE} --conform-backend no_kernels.py {for_pytest(ONE_CELL)} -n 1",
    ],
)
def test_a_run_that_judged_nothing_exits_5(command):
    shell(command, exits=5)
    assert [cell["status"] for cell in cells_in().values()] == ["unsupported"]


def test_pytest_and_the_command_line_give_the_same_cells(folder):
    flags = "--op prelu --op 'gaussian_*' --dtype bfloat16 --effort quick --seed 7"
    suite = shlex.quote(str(CHECKOUT / "conformance"))
    output = shell(f"opconform run {flags} -n 1 --out a")
    shell(f"pytest {suite} -p no:cacheprovider {for_pytest(flags)} --conform-out=b")
    shell(f"{SUITE} {for_pytest(flags)} -n 2 --conform-out=c")
    a, b, c = ({n: {**cell, "seconds": 0} for n, cell in cells_in(out).items()} for out in "abc")
    assert a == b == c
    assert set(a) == {"prelu-bfloat16", "gaussian_random-bfloat16"}
    assert "a/index.html" in output
    for out in "abc":
        assert {"results.json", "index.html", "junit.xml"} <= {
            p.name for p in (folder / out).iterdir()
        }


def test_a_printed_replay_command_fails_until_the_kernel_is_fixed(folder):
    name = "my kernel's.py"
    output = shell(f"opconform run --backend {shlex.quote(name)} {ONE_CELL} --out 'a b'", exits=1)
    command = re.search(r"replay: (.*)", output)[1]
    assert "fill_constant float32" in shell(command, exits=1)
    (folder / name).write_text(BACKENDS[name].replace("abs", ""))
    assert "pass" in shell(command)


def test_a_run_writes_nothing_but_its_results(folder):
    before = set(folder.iterdir())
    shell(f"opconform run {ONE_CELL}")
    assert set(folder.iterdir()) - before == {folder / "opconform-results"}


def test_the_plugin_leaves_other_pytest_runs_alone(folder):
    (folder / "test_mine.py").write_text(
        "import sys\ndef test_light():\n    assert 'opconform.spec.catalogue' not in sys.modules\n"
    )
    (folder / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--backend')"
    )
    shell("pytest test_mine.py --backend theirs")
    assert not (folder / "opconform-results").exists()


def test_list_and_spec_describe_the_catalogue():
    assert {"prelu", "bfloat16", "torch"} <= set(re.findall(r"\w+", shell("opconform list")))
    assert "prelu(x, weight, *, mode, data_format)" in shell("opconform spec prelu")


@pytest.mark.usefixtures("folder")
def test_a_note_does_not_replace_the_error_that_a_kernel_raised():
    def kernel(x):
        error = ValueError("no such tile")
        error.add_note("Frames were removed.")
        raise error

    with pytest.raises(opconform.Nonconformance, match="raised ValueError: no such tile"):
        opconform.check("negative", kernel, dtypes=["float32"], effort="quick")


@pytest.mark.usefixtures("folder")
def test_a_wrong_comparison_is_diagnosed():
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check("less", lambda x, y: x <= y, dtypes=["float32"], effort="quick")
    assert {cell.status for cell in raised.value.cells} == {"fail"}


@pytest.mark.usefixtures("folder")
def test_an_overflow_that_a_declaration_would_only_stop_judging_is_an_edge():
    def hardswish(x):
        wide = x.astype(np.float32)
        return (wide * np.clip(wide + 3, 0, 6) / 6).astype(x.dtype)

    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check("hardswish", hardswish, dtypes=["bfloat16"])
    assert raised.value.findings[0].kind == "edge"
