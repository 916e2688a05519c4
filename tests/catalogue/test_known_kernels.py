"""A sample of the kernels with known verdicts. benchmarks/detection.py runs them all."""

import pytest

from tests.catalogue.kernels import FAULTY, SOUND
from tests.kernels.first_failure import first_failure

pytestmark = pytest.mark.usefixtures("folder")

# Faults that no single element shows: only a relation among several, or their statistics.
JOINT = ("pays", "repeats", "dropout", "bernoulli", "uniform")


def sample(kernels, step):
    chosen = [
        k for at, k in enumerate(kernels) if at % step == 0 or any(w in k.name for w in JOINT)
    ]
    return pytest.mark.parametrize("kernel", chosen, ids=lambda kernel: kernel.name)


@sample(FAULTY, 8)
def test_a_faulty_kernel_fails(kernel):
    failure = first_failure(kernel, seed=0)
    assert failure is not None
    assert failure.gate != "crash", failure  # it would have a second fault


@sample(SOUND, 8)
def test_a_sound_kernel_passes(kernel):
    (cell,) = kernel.check(seed=0, effort="quick")
    assert cell.status == "pass"
