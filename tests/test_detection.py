"""Default `check` fails every faulty kernel and passes every sound one.

Each kernel gets one seed and one dtype here; benchmarks/detection.py gives it more.
"""

import pytest

import opconform
from tests.kernels import FAULTY, SOUND

pytestmark = pytest.mark.usefixtures("folder")

KINDS_OF_CAUSE = {
    "aliasing": {"memory"},
    "modified_input": {"memory"},
    "out": {"memory", "wrong"},
    "tf32": {"imprecise"},
    "subnormal": {"imprecise", "edge"},
    **{cause: {"wrong"} for cause in ("layout", "alignment", "tail", "size", "attribute", "form")},
    **{cause: {"wrong"} for cause in ("dropped_term", "stale_cache", "random")},
    **{cause: {"wrong", "imprecise", "edge"} for cause in ("rounding", "accumulator", "overflow")},
    "special_values": {"wrong", "edge"},
}


@pytest.mark.parametrize("kernel", FAULTY, ids=lambda kernel: kernel.name)
def test_a_faulty_kernel_fails(kernel):
    with pytest.raises(opconform.Nonconformance) as failure:
        kernel.check(seed=kernel.number % 3)
    assert failure.value.findings[0].kind in KINDS_OF_CAUSE[kernel.cause], failure.value


@pytest.mark.parametrize("kernel", SOUND, ids=lambda kernel: kernel.name)
def test_a_sound_kernel_passes(kernel):
    (cell,) = kernel.check(seed=kernel.number % 3)
    assert cell.status == "pass"
