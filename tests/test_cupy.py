"""The code that calls CuPy, with the real CuPy on a pretend device. This is no CUDA result."""

import shlex
import sys

import pytest

from tests.shell import CHECKOUT, shell


@pytest.mark.parametrize("kernels", ["raw", "portable"])
def test_rehearsal(kernels):
    output = shell(shlex.join([sys.executable, "-m", "tests.gpu.rehearsal", kernels]), cwd=CHECKOUT)
    assert output == ""  # an error in a stand-in for CUDA is only printed
