"""The GPU command's own logic. tests/test_cuda_source.py runs two of its steps on the host."""

import json
import os
import shlex
import sys

import pytest

from opconform.cli import main
from opconform.conformance.selection import cells_of_all_shards
from opconform.conformance.settings import settings_from
from opconform.spec.catalogue import catalogue
from tests.gpu.__main__ import STEPS
from tests.gpu.steps import Step, exactly, only, run_steps
from tests.shell import CHECKOUT, shell


def test_without_a_gpu_it_says_so_and_writes_nothing(tmp_path):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": "src"}
    command = shlex.join([sys.executable, "-m", "tests.gpu", "--out", str(tmp_path / "gpu")])
    output = shell(command, exits=2, cwd=CHECKOUT, env=environment)
    assert output.startswith("No GPU check was run.")
    assert [*tmp_path.iterdir()] == []


@pytest.mark.parametrize("step", [s for s in STEPS if s.expectation], ids=lambda step: step.name)
def test_each_run_is_a_valid_command(step):
    flags = main.get_command(None, "run").make_context("run", [*step.arguments]).params
    settings = settings_from({name: flags[name] for name in ("backend", "ops", "dtypes", "effort")})
    assert cells_of_all_shards(settings, catalogue())
    assert not settings.backend.endswith(".py") or (CHECKOUT / settings.backend).is_file()


@pytest.mark.parametrize(
    ("expectation", "statuses", "problems"),
    [
        (only("pass", "edge"), ["pass", "edge"], []),
        (only("pass"), ["pass", "not_run"], ["b-int8: not_run"]),
        (only("pass", "unsupported"), ["unsupported"] * 2, ["no cell passed"]),
        (exactly({"a-int8": "crash"}), ["crash", "pass"], []),
        (exactly({"a-int8": "crash"}), ["pass"] * 2, ["a-int8: pass, where crash is right"]),
    ],
)
def test_expectations(tmp_path, expectation, statuses, problems):
    cells = [
        {"op": op, "dtype": "int8", "status": "fail" if x in ("edge", "crash") else x}
        | {"findings": [{"kind": x}]}
        for op, x in zip("ab", statuses, strict=True)
    ]
    (tmp_path / "step").mkdir()
    (tmp_path / "step/results.json").write_text(json.dumps({"cells": cells}))
    assert Step("step", [], expectation).assess(tmp_path, 1)[1] == problems


def test_a_step_that_fails_or_cannot_start_fails_the_command(tmp_path, capsys):
    (tmp_path / "stale").mkdir()
    passed = {"cells": [{"op": "a", "dtype": "int8", "status": "pass"}]}
    (tmp_path / "stale/results.json").write_text(json.dumps(passed))
    steps = [
        Step("fine", ["-c", "pass"]),
        Step("raises", ["-c", "1 / 0"]),
        Step("stale", ["--effort", "none"], only("pass")),
    ]
    assert run_steps(steps, tmp_path, 600) == 1
    output = capsys.readouterr().out
    verdicts = [line.split()[:2] for line in output.splitlines() if line.startswith(("ok", "FAIL"))]
    assert verdicts == [["ok", "fine"], ["FAILED", "raises"], ["FAILED", "stale"]]
    assert "ZeroDivisionError" in output


def test_the_deadline_stops_a_step(tmp_path, capsys):
    assert run_steps([Step("endless", ["-c", "import time; time.sleep(900)"])], tmp_path, 0.1) == 1
    assert "stopped after 0.1 s" in capsys.readouterr().out
