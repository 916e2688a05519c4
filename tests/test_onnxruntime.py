"""The onnxruntime backend on the real library."""

import json

import numpy as np
import pytest

from opconform.backends.interface import Unsupported
from opconform.backends.ort.adapters import slice_
from opconform.backends.ort.backend import backend
from opconform.backends.ort.kernels import KERNELS
from opconform.backends.ort.nodes import node
from opconform.spec.dtypes import BFLOAT16
from tests.shell import cells_in, shell

RUN = "opconform run --backend onnxruntime --effort quick -n 1 --dtype float32"


def test_the_first_seven_run(folder):
    sound = (
        "prelu",
        "channel_shuffle",
        "elementwise_div",
        "conv2d",
        "fill_constant",
        "fill_any_like",
    )
    ops = " ".join(f"--op {op}" for op in (*sound, "gaussian_random", "conv2d_grad", "max"))
    shell(f"{RUN} --threads 1 {ops}", exits=1)
    cells = {name.removesuffix("-float32"): cell for name, cell in cells_in().items()}
    assert {cells[op]["status"] for op in sound} == {"pass"}
    assert cells["gaussian_random"]["cases"] > 0
    assert cells["conv2d_grad"]["status"] == "unsupported"
    assert any("expected nan" in finding["message"] for finding in cells["max"]["findings"])
    environment = json.loads((folder / "opconform-results/results.json").read_text())["environment"]
    assert environment["threads"] == "1"
    assert {"onnxruntime", "device", "instruction set"} <= set(environment)


def test_every_entry_has_a_kernel():
    assert {kernel.declaration.op for kernel in backend.kernels} == set(KERNELS)


def test_bfloat16_goes_in_and_comes_out():
    x = np.array([[1.5, -2, 3e38]], BFLOAT16.numpy)
    result = node("Transpose", x)
    assert (result.dtype, result.shape, result.tobytes()) == (x.dtype, (3, 1), x.tobytes())


def test_what_it_cannot_take_is_unsupported():
    with pytest.raises(Unsupported, match="implementation for Tan"):
        node("Tan", np.ones(2, BFLOAT16.numpy))
    with pytest.raises(Unsupported, match="no strides"):
        node("Abs", np.ones(4, np.float32)[::2])
    ones = np.ones(1, np.float16)
    with pytest.raises(Unsupported, match="not supported with ScatterElements"):
        node("ScatterElements", ones, np.zeros(1, np.int64), ones, reduction="add")


@pytest.mark.parametrize("start", [-4, -3, 1])
def test_a_backward_slice_starts_where_pythons_does(start):
    x = np.arange(3, dtype=np.float32)
    result = slice_("Slice", x, start=(start,), stop=(-9,), step=(-1,))
    assert result.tolist() == x[start:-9:-1].tolist()
