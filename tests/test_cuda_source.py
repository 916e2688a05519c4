"""The CUDA C++ without a GPU: compiled by NVRTC, and run as a build for the host."""

import re

import numpy as np
import pytest
from cuda.bindings import nvrtc

from opconform.backends.cuda import first_seven
from opconform.backends.cuda.launching import (
    KERNELS,
    RANK,
    Strided,
    compiler_options,
    kernel_names,
    walk,
)
from opconform.backends.interface import Unsupported
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOATS
from tests.gpu import __main__ as command
from tests.gpu import faults
from tests.gpu.host import Host
from tests.gpu.long_tensors import check_both_ends
from tests.gpu.steps import run_steps
from tests.shell import CHECKOUT

SOURCES = sorted(KERNELS.glob("*.cu"))
HOST = Host()


def compiled(source, dtype, architecture):
    """The PTX and the machine code. A warning counts as a failure."""
    _, program = nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), 0, [], [])
    # As CuPy adds them.
    options = [*compiler_options(dtype), f"-arch={architecture}", "-default-device"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
    outputs = []
    for part in ("ProgramLog", "PTX", "CUBIN"):
        outputs.append(bytearray(getattr(nvrtc, f"nvrtcGet{part}Size")(program)[1] or 1))
        getattr(nvrtc, f"nvrtcGet{part}")(program, outputs[-1])
    nvrtc.nvrtcDestroyProgram(program)
    log, ptx, binary = outputs
    assert (status, log.decode().strip("\0")) == (nvrtc.nvrtcResult.NVRTC_SUCCESS, "")
    return ptx.decode(), binary


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_nvrtc_compiles_every_kernel(source, dtype, architecture):
    ptx, binary = compiled(source, dtype, architecture)
    assert binary.startswith(b"\x7fELF")
    assert sorted(re.findall(r"\.entry (\w+)", ptx)) == sorted(kernel_names(source))
    if source.name != "random.cu":  # whose cosine flushes inside CUDA's maths library
        assert ".ftz" not in ptx
    if source.name in ("maps.cu", "convolution.cu"):
        assert re.search(r"ld\.global\.(v4\.[bfu]32|v2\.[bfu]64)", ptx), "no 16-byte load"


@pytest.mark.parametrize("source", [faults.SOURCE, CHECKOUT / "examples/cupy_rawkernel/prelu.cu"])
def test_nvrtc_compiles_the_other_kernels_of_the_gpu_command(source):
    assert ".entry" in compiled(source, FLOAT32, "sm_90")[0]


def test_the_host_build_conforms(tmp_path, capsys):
    step = command.first_seven("tests.gpu.host:backend", workers=1, effort="quick")
    assert run_steps([step], tmp_path, 1800) == 0
    assert "44 pass" in capsys.readouterr().out


def test_the_host_build_shows_each_planted_fault_but_the_race(tmp_path):
    verdicts = {**faults.VERDICTS, "prelu_grad": "pass"}
    step = command.planted_faults("tests.gpu.host:faults", verdicts)
    assert run_steps([step], tmp_path, 1800) == 0


def test_offsets_past_32_bits(tmp_path):
    step = 2**31 + 8
    sparse = np.memmap(tmp_path / "sparse", np.float16, "w+", shape=2 * step + 1)
    x = sparse[::step]
    x[:] = [-2, 4, -6]
    two = np.full(1, 2, np.float16)
    assert first_seven.elementwise_div(HOST, x[::-1], two, axis=-1).tolist() == [-3, 2, -1]
    _, dtwo = first_seven.elementwise_div_grad(HOST, x, x, two, axis=-1)
    assert dtwo.tolist() == [-14]
    window = {"stride": (1, 1), "padding": "VALID", "dilation": (1, 1), "groups": 1}
    image = x[None, None, None, :]
    assert first_seven.conv2d(HOST, image, image, None, data_format="NCHW", **window).item() == 56
    (tmp_path / "sparse").unlink()


def test_the_check_of_long_tensors_on_a_short_one():
    check_both_ends(HOST, 5003)


def test_rounding_to_bfloat16_and_nans_that_would_carry():
    bits = np.arange(2**16, dtype=np.uint16)
    x, scale = bits.view(BFLOAT16.numpy), np.full(1, 1.5, BFLOAT16.numpy)
    got = first_seven.prelu(HOST, x[None], scale, mode="all", data_format="NCHW")[0]
    with np.errstate(all="ignore"):
        wide = x.astype(np.float32)
        expected = np.where(wide > 0, wide, wide * 1.5).astype(x.dtype)
        np.testing.assert_array_equal(got.astype(np.float32), expected.astype(np.float32))


def test_the_host_build_refuses_arguments_of_the_wrong_size():
    with pytest.raises(TypeError, match="launch_fill takes other arguments"):
        HOST.launch("maps.cu", "fill", FLOAT16, 1, [1, 1], 0, 0.0)


def test_axes_that_lie_end_to_end_are_merged():
    x, weight = Strided(512, (2, 1, 3, 5), (15, 7, 5, 1)), Strided(1024, (5,), (2,))
    axes, (of_x, of_weight) = walk(x.shape, [x, weight])
    assert (axes[:4], of_x[:3], of_weight[:3]) == ([2, 30, 6, 5], [512, 5, 1], [1024, 0, 2])


def test_too_many_axes_are_unsupported():
    x = Strided(0, (2,) * (RANK + 1), tuple(2**axis for axis in range(RANK + 1)))
    with pytest.raises(Unsupported, match="at most 8 axes"):
        walk(x.shape, [x])
