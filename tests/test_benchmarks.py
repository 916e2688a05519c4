"""The benchmarks that prove the verdict measure what they say."""

import shlex
import sys

import numpy as np
import pytest

from benchmarks.false_alarms.cells import economising, sound_cells
from benchmarks.false_alarms.watching import Seen
from benchmarks.mutation.hunt import Death, covered_lines, hunt, operators_meeting
from benchmarks.mutation.mutants import all_mutants, kernels_with
from benchmarks.mutation.survivors import explanations
from benchmarks.speed.row import Row
from opconform.backends.portable import registry
from tests.kernels import FAULTY
from tests.shell import CHECKOUT, shell


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def mutants():
    return {mutant.name: mutant for mutant in all_mutants()}


def test_an_economical_run_gives_the_gates_all_that_a_whole_one_does():
    (cell,) = (cell for cell in sound_cells() if cell.name == "cpu_embedding_grad-bfloat16")
    whole, economical = Seen(), Seen()
    with whole.watching():
        cases = cell.run(1).cases
    with economising():
        cell.run(0)
        with economical.watching():
            assert cell.run(1).cases < cases
    assert len(whole.rms) > 10
    assert economical.rms == whole.rms


def test_a_rejection_is_seen_and_fails_its_run():
    (entry,) = (entry for entry in FAULTY if entry.name == "random_keeps_16_bits_of_seed")
    with (seen := Seen()).watching(), pytest.raises(AssertionError):
        entry.check(0, effort="quick")
    assert min(seen.chances)[0] < 1e-5
    assert " 0 rejected" not in next(seen.report())


def test_the_detection_command_starts_its_workers(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    chosen = "random_keeps_16_bits_of_seed --seeds 0 --judges opconform"
    assert "1 of 1" in shell(f"{shlex.quote(sys.executable)} -m benchmarks.detection {chosen}")


def test_a_mutant_is_loaded_apart_from_the_real_kernels(mutants):
    x = np.array([-1.0, 2.0], np.float32)
    mutated = kernels_with(mutants["activations.relu: xp.maximum(x, 0) -> xp.minimum(x, 0)"])
    assert mutated["relu"](x).tolist() == [-1, 0]
    assert kernels_with(None)["relu"](x).tolist() == [0, 2]
    assert registry.KERNELS["relu"](np, x).tolist() == [0, 2]


def test_a_mutant_is_hunted_through_the_operators_that_run_its_line(mutants):
    kernels = kernels_with(None)
    coverage = covered_lines({op: kernels[op] for op in ("tril", "triu")})
    mutant = mutants["movement.tril: _diagonals(xp, x) <= k -> _diagonals(xp, x) < k"]
    assert operators_meeting(mutant, coverage) == ["tril"]
    assert hunt(mutant, ["tril"]) == Death("bound", "quick")


def test_each_explained_survivor_is_a_mutant(mutants):
    assert explanations().keys() <= mutants.keys()


def test_a_row_falls_short_of_a_speedup_or_of_a_limit():
    assert Row("work", "s", 1.0, "peer", 1.5, target=2).falls_short
    assert not Row("work", "s", 1.0, "peer", 2.5, target=2).falls_short
    assert Row("work", "s", 0.4, target=0.3).falls_short
    assert not Row("work", "s", 0.2, target=0.3).falls_short
