"""Carries tensors to and from CuPy as raw bytes, so that none of its kernels touches them."""

from collections.abc import Mapping
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from opconform.backends.arrays import Arrays, device_of_this_worker
from opconform.backends.requirements import NO_DRIVER
from opconform.spec.dtypes import Array, DType
from opconform.spec.errors import UsageError
from opconform.spec.layouts import Placement


def visible_gpus() -> int:
    """At least 1. CuPy imports without a driver, and would fail only in the first kernel."""
    if not runtime.driverGetVersion():
        raise UsageError(NO_DRIVER)
    try:
        return int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        raise UsageError(f"CuPy {cupy.__version__} can use no GPU here: {error}.") from None


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


class CupyArrays(Arrays):
    description = "a cupy.ndarray"

    def __init__(self) -> None:
        if (device := device_of_this_worker(visible_gpus())) is not None:
            runtime.setDevice(device)

    def upload(self, bits: Array, dtype: DType) -> Any:
        buffer = cupy.empty(bits.shape, bits.dtype)  # CUDA aligns allocations to 256 bytes
        self.refill(buffer, bits)
        return buffer

    def refill(self, buffer: Any, bits: Array) -> bool:
        buffer.set(bits)
        cupy.cuda.get_current_stream().synchronize()  # the kernel may use another stream
        return True

    def download(self, buffer: Any, dtype: DType) -> Array:
        return np.asarray(buffer.get())

    def view(self, buffer: Any, placement: Placement) -> Any:
        width = placement.dtype.size
        return cupy.ndarray(
            placement.shape,
            placement.dtype.numpy,
            memptr=buffer.data + placement.offset * width,
            strides=tuple(stride * width for stride in placement.strides),
        )

    def to_numpy(self, tensor: Any) -> Array | None:
        if not isinstance(tensor, cupy.ndarray):
            return None
        if not tensor.size:
            return np.empty(tensor.shape, tensor.dtype)
        reaches = [(n - 1) * step for n, step in zip(tensor.shape, tensor.strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        span = sum(map(abs, reaches)) + tensor.itemsize
        memory = cupy.ndarray((span,), np.uint8, memptr=tensor.data + -before).get()
        return np.ndarray(tensor.shape, tensor.dtype, memory, before, tensor.strides)

    def synchronize(self) -> None:
        runtime.deviceSynchronize()

    def environment(self) -> Mapping[str, object]:
        device = cupy.cuda.Device()
        return {
            "cupy": cupy.__version__,
            "device": runtime.getDeviceProperties(device.id)["name"].decode(),
            "instruction set": f"sm_{device.compute_capability}",
            "CUDA": _version(runtime.runtimeGetVersion()),
            "CUDA driver": _version(runtime.driverGetVersion()),
        }
