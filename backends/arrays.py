"""Carries tensors to a kernel in its own kind of array, strides and guard zones intact."""

import ctypes
import os
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from opconform.backends.requirements import naming_the_extra
from opconform.spec.dtypes import Array, DType
from opconform.spec.errors import unknown
from opconform.spec.layouts import ALIGNMENT, LAYOUTS, Placement

_KINDS = {
    "numpy": "opconform.backends.arrays:NumpyArrays",
    "cupy": "opconform.backends.cuda.arrays:CupyArrays",
    "jax": "opconform.backends.xla.arrays:JaxArrays",
    "paddle": "opconform.backends.paddlepaddle.arrays:PaddleArrays",
    "paddle:cuda": "opconform.backends.paddlepaddle.arrays:PaddleCudaArrays",
    "torch": "opconform.backends.pytorch.arrays:TorchArrays",
    "torch:cuda": "opconform.backends.pytorch.arrays:TorchCudaArrays",
}


class Arrays(ABC):
    """One kind of array. A *buffer* is flat memory on its device, into which tensors are views."""

    description: str  # for messages: "a NumPy array"
    layouts: tuple[str, ...] = tuple(LAYOUTS)  # those that reach a kernel as they were generated
    compiles_each_shape = False

    @abstractmethod
    def upload(self, bits: Array, dtype: DType) -> Any:
        """A new buffer that holds `bits`, starting on an `ALIGNMENT` boundary."""

    @abstractmethod
    def refill(self, buffer: Any, bits: Array) -> bool:
        """Overwrites a buffer, as an optimiser step would. False if arrays are immutable."""

    @abstractmethod
    def download(self, buffer: Any, dtype: DType) -> Array:
        """The bits that a buffer holds now."""

    @abstractmethod
    def view(self, buffer: Any, placement: Placement) -> Any:
        """The tensor that the kernel is given."""

    @abstractmethod
    def to_numpy(self, tensor: Any) -> Array | None:
        """The tensor's values on the host, perhaps as a view. None if it is not of this kind."""

    def dtype(self, dtype: DType) -> Any:
        """What a `dtype` attribute arrives as."""
        return dtype.numpy

    def scope(self, dtypes: Iterable[DType]) -> AbstractContextManager[object]:
        """The settings under which a call that involves these dtypes is made."""
        return nullcontext()

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the device, and raises what went wrong on it."""

    def environment(self) -> Mapping[str, object]:
        """Versions and hardware, for the results."""
        return {}


def aligned_copy(bits: Array) -> Array:
    memory = np.empty(bits.nbytes + ALIGNMENT, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % ALIGNMENT
    copy = np.ndarray(bits.shape, bits.dtype, memory, start)
    copy[...] = bits
    return copy


def device_of_this_worker(visible: int) -> int | None:
    """Which of the `visible` GPUs to use, so that the workers of a run spread over them.

    Outside a run it is None, and the device that the caller chose stays current.
    """
    worker = os.environ.get("OPCONFORM_WORKER")
    return None if worker is None else int(worker) % visible


class NumpyArrays(Arrays):
    description = "a NumPy array"

    def upload(self, bits: Array, dtype: DType) -> Array:
        return aligned_copy(bits)

    def refill(self, buffer: Array, bits: Array) -> bool:
        buffer[:] = bits
        return True

    def download(self, buffer: Array, dtype: DType) -> Array:
        return buffer

    def view(self, buffer: Array, placement: Placement) -> Array:
        return placement.view(buffer)

    def to_numpy(self, tensor: Any) -> Array | None:
        return np.asarray(tensor) if isinstance(tensor, (np.ndarray, np.generic)) else None


def check_array_kind(kind: str) -> None:
    if kind not in _KINDS:
        raise unknown("kind of arrays", kind, _KINDS)


def arrays_of_kind(kind: str) -> Arrays:
    with naming_the_extra():
        return pkgutil.resolve_name(_KINDS[kind])()  # type: ignore[no-any-return]
