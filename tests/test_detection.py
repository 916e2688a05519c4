"""Default `check` fails faulty kernels and passes sound ones.

This is a sample, with one seed and one dtype each; `python -m benchmarks.detection` runs them all.
"""

import pytest

import opconform
from benchmarks.detection import fixed_shapes
from benchmarks.detection.table import Check, table
from tests.kernels import FAULTY, SOUND
from tests.kernels.first_failure import first_failure
from tests.kernels.witness import errors

pytestmark = pytest.mark.usefixtures("folder")

BY_NAME = {kernel.name: kernel for kernel in FAULTY}

# Faults that no single element shows: only a relation among several, or their statistics.
JOINT = ("pays", "repeats", "dropout", "bernoulli", "uniform")


def each_of(kernels):
    return pytest.mark.parametrize("kernel", kernels, ids=lambda kernel: kernel.name)


def sample(kernels, step):
    return [k for k in kernels if k.number % step == 0 or any(word in k.name for word in JOINT)]


@each_of([kernel for kernel in FAULTY if kernel.batch > 2])
def test_a_reported_fault_shows_on_its_witness(kernel):
    for dtype in kernel.keywords["dtypes"]:
        assert any(faulty > 4 * sound for faulty, sound in errors(kernel, dtype)), dtype


@each_of(sample([kernel for kernel in FAULTY if kernel.batch <= 2], 4))
def test_a_faulty_kernel_fails(kernel):
    failure = first_failure(kernel, seed=kernel.number % 3)
    assert failure is not None
    assert failure.gate != "crash", failure  # it would have a second fault


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("prelu_works_in_place", "memory"),
        ("fill_stores_whole_vectors", "memory"),
        ("shuffle_returns_its_workspace", "memory"),
        ("shuffle_table_holds_bytes", "wrong"),
        ("shuffle_plan_ignores_groups", "wrong"),
        ("prelu_loses_nan", "edge"),
        ("div_stores_the_reciprocal", "imprecise"),
    ],
)
def test_the_worst_finding_has_the_kind_of_the_fault(name, kind):
    with pytest.raises(opconform.Nonconformance) as failure:
        BY_NAME[name].check(seed=0)
    assert failure.value.findings[0].kind == kind, failure.value


@each_of(sample(SOUND, 6))
def test_a_sound_kernel_passes(kernel):
    (cell,) = kernel.check(seed=kernel.number % 3, effort="quick")
    assert cell.status == "pass"


@pytest.mark.parametrize(
    ("name", "complains"),
    [
        ("swiglu_tail_reads_the_first_row", False),  # no shape is wide enough
        ("attention_cycles_through_key_heads", True),
        ("matmul_stream_k_backwards", False),
        ("dropout_repeats_its_mask", None),
    ],
)
def test_the_fixed_shapes_peer_compares_with_a_flat_tolerance(name, complains):
    (kernel,) = (each for each in FAULTY + SOUND if each.name == name)
    seed = next(seed for seed in range(4) if kernel.dtype_for(seed) == "bfloat16")
    complaint = fixed_shapes.complaint(kernel, seed)
    assert (complaint if complaint is None else bool(complaint)) is complains


def test_the_table_counts_untested_checks_apart():
    found = {"caught": "differs", "missed": "", "untested": None}
    checks = [Check("peer", name, 3, True, "float32", 0, found[name], 0) for name in found]
    assert "| caught, batch 3 | 3 | 1 of 2 (50.0%), 1 untested |" in table(checks)
    assert [check.kernel for check in checks if check.is_wrong] == ["missed"]
