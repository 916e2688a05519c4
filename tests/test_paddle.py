"""The Paddle backends on the real library, at the release that the test constraints pin."""

import numpy as np
import pytest

from opconform.backends.arrays import arrays_of_kind
from opconform.backends.interface import Unsupported
from opconform.conformance.cases.placing import place
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, DTYPES, FLOAT32
from tests.shell import cells_in, shell

pytestmark = pytest.mark.paddle

FORWARD = ("prelu", "channel_shuffle", "elementwise_div", "conv2d")
CREATING = ("gaussian_random", "fill_constant", "fill_any_like")


def run(backend, ops, dtype, effort="quick"):
    chosen = " ".join(f"--op {op}" for op in ops)
    shell(
        f"opconform run --backend {backend} --dtype {dtype} --effort {effort} -n 1 {chosen}",
        exits=1,
    )
    return cells_in()


def with_status(cells, status):
    return {name for name, cell in cells.items() if cell["status"] == status}


def test_eager_paddle_crashes_in_the_gradient_of_prelu_and_passes_the_rest(folder):
    ops = (*FORWARD, *(f"{op}_grad" for op in FORWARD), *CREATING)
    cells = run("paddle", ops, "float32")
    assert with_status(cells, "pass") == set(cells) - {"prelu_grad-float32"}
    assert "SIGSEGV" in cells["prelu_grad-float32"]["findings"][0]["message"]
    assert set(cells["conv2d-float32"]["layouts"]) > {"contiguous"}


def test_the_search_finds_the_band_that_float16_fills_get_wrong(folder):
    cells = run("paddle", ("fill_constant", "prelu"), "float16", effort="standard")
    assert "edge" in {finding["kind"] for finding in cells["fill_constant-float16"]["findings"]}
    assert cells["prelu-float16"]["status"] == "unsupported"


def test_onednn_gets_prelu_wrong_with_the_channels_last(folder):
    # The gradients are left out: they lose their process dozens of times.
    cells = run("paddle-onednn", (*FORWARD, *CREATING), "float32")
    findings = cells["prelu-float32"]["findings"]
    assert "wrong" in {finding["kind"] for finding in findings}
    assert all('data_format="NHWC"' in finding["message"] for finding in findings)
    assert with_status(cells, "unsupported") == {"channel_shuffle-float32", "fill_any_like-float32"}
    assert cells["fill_constant-float32"]["status"] == "pass"
    assert cells["conv2d-float32"]["cases"] > 0


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_tensors_arrive_with_their_bits_and_strides(dtype):
    arrays = arrays_of_kind("paddle")
    values = (np.arange(24).reshape(2, 3, 4) % 7).astype(dtype.numpy)
    for layout in arrays.layouts:
        placed = place(values, layout, channel_axis=1, seed=1)
        buffer = arrays.upload(placed.buffer, dtype)
        tensor = arrays.view(buffer, placed.placement)
        assert buffer.data_ptr() % 256 == 0
        assert tuple(tensor.strides) == placed.placement.strides
        assert arrays.to_numpy(tensor).tobytes() == placed.array.tobytes()
        assert np.array_equal(arrays.download(buffer, dtype), placed.buffer)
        assert arrays.refill(buffer, np.zeros_like(placed.buffer))
        assert not any(arrays.to_numpy(tensor).tobytes())


def test_every_entry_names_an_operator_and_a_kernel_that_exist():
    from opconform.backends.paddlepaddle.backend import eager, onednn
    from opconform.backends.paddlepaddle.kernels import KERNELS

    served = {kernel.declaration.op for kernel in (*eager.kernels, *onednn.kernels)}
    gradients = {f"{name}_grad" for name, entry in KERNELS.items() if not entry.inference}
    assert served == {*KERNELS, *gradients} & set(catalogue()) >= set(KERNELS)


def test_onednn_fuses_the_bias_the_residual_and_the_activation():
    import paddle

    from opconform.backends.paddlepaddle.adapters import fused_conv2d
    from opconform.backends.paddlepaddle.execution import as_onednn_graph

    def first_column(activation):
        x, weight = paddle.ones([1, 2, 2, 2]), paddle.ones([3, 2, 1, 1])
        bias, residual = paddle.to_tensor([-9.0, 1, 2]), paddle.ones([1, 3, 2, 2])
        window = {"stride": (1, 1), "dilation": (1, 1), "padding": "VALID", "groups": 1}
        settings = {"activation": activation, "data_format": "NCHW", **window}
        result = as_onednn_graph(fused_conv2d, x, weight, bias, residual, **settings)
        assert residual.numpy().min() == residual.numpy().max() == 1
        return result.numpy()[0, :, 0, 0].tolist()

    assert first_column("relu") == [0, 4, 5]
    with pytest.raises(Unsupported, match="one fused_conv2d"):
        first_column("silu")


def test_a_dtype_that_the_registry_lacks_is_one_that_paddle_refuses():
    import paddle

    from opconform.backends.paddlepaddle.execution import eagerly
    from opconform.backends.paddlepaddle.registry import registered_dtypes

    assert {FLOAT32, BFLOAT16} & registered_dtypes("sin", "CPU") == {FLOAT32}
    with pytest.raises(Unsupported, match=r"bfloat16.*`sin` is not registered"):
        eagerly(paddle.sin, paddle.ones([2], "bfloat16"))
