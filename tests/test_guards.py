"""What the runner sees of a kernel's writes to memory."""

from contextlib import closing

import numpy as np
import pytest

import opconform
from opconform.backends.arrays import NumpyArrays
from opconform.backends.guards import LARGEST_COMPARED_AS_BYTES
from opconform.backends.runner import Invocation, Runner
from opconform.conformance.cases.placing import blank_output, place
from opconform.spec.dtypes import FLOAT32


def problems(kernel, size=5, *, out=False):
    backend = opconform.Backend("mine")
    backend.kernel("negative", out=out)(kernel)
    call = Invocation((place(np.ones(size, np.float32), "contiguous"),), {})
    call.out = blank_output(FLOAT32, (size,)) if out else None
    with closing(Runner(backend)) as runner:
        (outcome,) = runner.run(0, [call])
    assert outcome.results
    return outcome.memory


def write(x, at):
    np.lib.stride_tricks.as_strided(x, (at + 1,))[at] = 7
    return x


@pytest.mark.parametrize("size", [5, LARGEST_COMPARED_AS_BYTES])
def test_a_write_to_an_input_or_past_it(size):
    assert problems(np.negative, size) == []
    assert problems(lambda x: write(x, 3), size) == [
        "The kernel modified its input x, first at [3]."
    ]
    (problem,) = problems(lambda x: write(x, size), size)
    assert f"outside the elements of x: 1 stray, the first at offset {size} " in problem


def test_out_may_be_written_only_inside():
    assert problems(lambda x, out: write(out, 4), out=True) == []
    (problem,) = problems(lambda x, out: write(out, 5), out=True)
    assert "outside the elements of out" in problem


def test_a_write_is_seen_when_the_library_works_only_as_the_result_is_read(monkeypatch):
    monkeypatch.setattr(NumpyArrays, "to_numpy", lambda self, compute: compute())
    (problem,) = problems(lambda x: lambda: write(x, 0))
    assert "modified its input x" in problem
