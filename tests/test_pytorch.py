"""The PyTorch backends, on the real framework. Nothing here depends on the processor."""

from contextlib import closing

import pytest
import torch

import opconform
from opconform.backends.autodiff import Habit, add_kernels
from opconform.backends.loading import open_runner
from opconform.backends.pytorch import backend as pytorch
from opconform.backends.pytorch.kernels import KERNELS
from opconform.conformance.cell import run_cell
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, dtype_of
from opconform.spec.layouts import LAYOUTS
from tests.shell import cells_in, shell

WITH_GRADIENTS = ("prelu", "channel_shuffle", "elementwise_div", "conv2d")
FIRST_SEVEN = (*WITH_GRADIENTS, "gaussian_random", "fill_constant", "fill_any_like")
OPS = (*FIRST_SEVEN, *(f"{op}_grad" for op in WITH_GRADIENTS))


def cell_of(op, dtype, effort):
    with closing(open_runner("torch")) as runner:
        return run_cell(runner, catalogue()[op], dtype_of(dtype), Settings(effort=effort)).cell


def kernel_of(backend, op):
    return next(kernel.function for kernel in backend.kernels if kernel.declaration.op == op)


@pytest.mark.parametrize("backend", ["torch", "torch-native"])
def test_the_first_seven_run_with_their_gradients(backend, folder):
    ops = " ".join(f"--op {op}" for op in OPS)
    run = f"opconform run --backend {backend} {ops} --effort quick -n 1"
    shell(f"{run} --dtype float64 --dtype float32 || test $? = 1")
    cells = cells_in()
    assert len(cells) == 2 * len(OPS)
    for name, cell in cells.items():
        assert cell["cases"] > 0, name
        # The processor decides which float32 convolution runs, and some of them have defects.
        if not (cell["op"].startswith("conv2d") and cell["dtype"] == "float32"):
            assert cell["status"] == "pass", cell["findings"]
    assert "asymmetric padding" in "".join(cells["conv2d-float64"]["refused"])


@pytest.mark.parametrize("backend", [pytorch.backend, pytorch.native, pytorch.cuda], ids=repr)
def test_every_cell_of_the_catalogue_has_one_kernel(backend):
    declarations = [kernel.declaration for kernel in backend.kernels]
    cells = [(each.op, dtype) for each in declarations for dtype in each.dtypes]
    assert cells == [(name, dtype) for name, op in catalogue().items() for dtype in op.dtypes]
    assert all(bool(each.reason) == bool(each.precision.keywords) for each in declarations)


def test_no_adapter_is_for_an_unknown_operator():
    assert set(KERNELS) <= set(catalogue())


def test_a_habit_is_declared_only_in_its_cells():
    backend = opconform.Backend("mine")
    habit = Habit("It rounds.", {"precision": "relaxed"}, "exp_* log", (BFLOAT16,))
    forwards = {"exp": abs, "log": abs}
    add_kernels(backend, forwards, backward=print, call=lambda *_: None, habits=[habit])
    declarations = [kernel.declaration for kernel in backend.kernels]
    relaxed = [(d.op, d.dtypes, d.reason) for d in declarations if d.precision.relaxed]
    assert relaxed == [("exp_grad", (BFLOAT16,), "It rounds."), ("log", (BFLOAT16,), "It rounds.")]


def test_strides_reach_the_kernel(folder):
    def reads_memory_in_order(x):
        spare = x.untyped_storage().nbytes() // x.itemsize - x.storage_offset()
        if spare < x.numel():
            return -x
        return -x.as_strided((x.numel(),), (1,)).view(x.shape)

    options = {"arrays": "torch", "dtypes": ["bfloat16"], "effort": "quick"}
    opconform.check("negative", reads_memory_in_order, layouts=["contiguous"], **options)
    for layout in ("permuted", "sliced"):
        with pytest.raises(opconform.Nonconformance):
            opconform.check("negative", reads_memory_in_order, layouts=[layout], **options)


def test_every_layout_but_reversed_is_delivered():
    assert set(cell_of("negative", "bfloat16", "standard").layouts) == set(LAYOUTS) - {"reversed"}


def test_an_image_reaches_pytorch_as_a_view_of_the_same_memory():
    x = torch.ones(2, 5, 6, 8)[:, :, ::2]
    with torch.profiler.profile() as profile:
        KERNELS["channel_shuffle"](x, groups=2, data_format="NHWC")
    called = [event.name for event in profile.events() if event.cpu_parent is None]
    assert called == ["aten::movedim", "aten::channel_shuffle", "aten::movedim"]


def test_onednn_is_off_only_during_the_calls_of_torch_native():
    def used_onednn(backend):
        window = {"stride": (1, 1), "dilation": (1, 1), "padding": "VALID", "groups": 1}
        image, weight = torch.ones(2, 4, 9, 9), torch.ones(4, 4, 5, 5)
        with torch.profiler.profile() as profile:
            kernel_of(backend, "conv2d")(image, weight, None, data_format="NCHW", **window)
        return any("mkldnn" in event.name for event in profile.events())

    assert not used_onednn(pytorch.native)
    assert used_onednn(pytorch.backend) == torch.backends.mkldnn.is_available()
    assert pytorch.native.environment() == {"oneDNN": "off"}


def test_a_missing_kernel_is_unsupported_with_pytorchs_reason():
    cell = cell_of("erf", "float8_e5m2", "quick")
    assert cell.status == "unsupported"
    assert "not implemented for 'Float8_e5m2'" in cell.reason


def test_another_error_is_not_taken_for_a_missing_kernel():
    with pytest.raises(RuntimeError, match="must match"):
        kernel_of(pytorch.backend, "add")(torch.ones(2), torch.ones(3))


def test_constants_have_no_gradient():
    x, angles = torch.ones(1, 1, 1, 2), torch.full((1, 1), 0.5)
    dx, *others = kernel_of(pytorch.backend, "rope_grad")(x, x, angles, angles, interleaved=True)
    assert dx.flatten().tolist() == [1, 0]
    assert others == [None, None]


def test_results_record_what_decides_the_kernel():
    with closing(open_runner("torch")) as runner:
        facts = runner.manifest.environment
    assert facts["torch"] == torch.__version__
    assert {"device", "instruction set", "threads", "oneDNN", "ONEDNN_MAX_CPU_ISA"} <= set(facts)


def test_torch_cuda_without_a_gpu_is_one_message(folder):
    said = shell("CUDA_VISIBLE_DEVICES= opconform run --backend torch-cuda", exits=2)
    assert len(said.strip().splitlines()) == 1
    assert "without CUDA" in said or "no GPU" in said
