"""Compiles and launches the CUDA C++ on a GPU."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda.compiler import compile_using_nvrtc

from opconform.backends.cuda.launching import (
    THREADS,
    Device,
    Launcher,
    Tensor,
    compiler_options,
    kernel_names,
)
from opconform.spec.dtypes import DType, Shape


def _launch(kernel: Any, blocks: int, arguments: list[bytes]) -> None:
    # CuPy passes a NumPy array of one element by value.
    by_value = tuple(np.frombuffer(argument, f"V{len(argument)}") for argument in arguments)
    kernel((blocks,), (THREADS,), by_value)


class Gpu(Device):
    """The device that is current in CuPy."""

    most_blocks = 4096

    def compile(self, source: Path, dtype: DType) -> Mapping[str, Launcher]:
        # Given source code, a RawModule always adds -ftz=true. Given a binary, it cannot.
        binary, _ = compile_using_nvrtc(source.read_text(encoding="utf-8"), compiler_options(dtype))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "kernels.cubin")
            path.write_bytes(binary)
            module = cupy.RawModule(path=str(path))
            kernels = {name: module.get_function(name) for name in kernel_names(source)}
        return {name: partial(_launch, kernel) for name, kernel in kernels.items()}

    def empty(self, shape: Shape, dtype: DType) -> Tensor:
        return cupy.empty(shape, dtype.numpy)

    def address(self, tensor: Tensor) -> int:
        return int(tensor.data.ptr)
