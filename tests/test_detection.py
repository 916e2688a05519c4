"""Default `check` fails every faulty kernel and passes every sound one.

Each kernel gets one seed and one dtype here; benchmarks/detection.py gives it more.
"""

import pytest

import opconform
from tests.kernels import FAULTY, SOUND
from tests.kernels.first_failure import first_failure

pytestmark = pytest.mark.usefixtures("folder")

BY_NAME = {kernel.name: kernel for kernel in FAULTY}


@pytest.mark.parametrize("kernel", FAULTY, ids=lambda kernel: kernel.name)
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


@pytest.mark.parametrize("kernel", SOUND, ids=lambda kernel: kernel.name)
def test_a_sound_kernel_passes(kernel):
    (cell,) = kernel.check(seed=kernel.number % 3)
    assert cell.status == "pass"
