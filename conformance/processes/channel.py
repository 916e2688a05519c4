"""Messages between two processes: small parts through a socket, tensors through shared memory."""

import copyreg
import io
import mmap
import os
import pickle
import tempfile
from math import prod
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from opconform.spec.dtypes import EVERY_DTYPE, Array, Shape

SMALLEST_SHARED = 2**13
# NumPy works out a dtype's name anew each time, which costs more than copying a small tensor.
_NAMES = {each: each.name for dtype in EVERY_DTYPE for each in (dtype.numpy, dtype.bits)}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}
_OUR_CLASSES: dict[tuple[str, str], Any] = {}  # finding one goes through the import system


def anonymous_file() -> int:
    """A descriptor of memory that has no name, so that nothing can be left behind."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("opconform")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Channel:
    """One end. The two take turns, so each turn can write from the start of the same memory."""

    def __init__(self, socket: int, memory: int) -> None:
        self.connection = Connection(socket)
        self._file = memory
        self._mapping: mmap.mmap | None = None
        self._used = 0

    def send(self, message: object) -> None:
        pickler = pickle.Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**copyreg.dispatch_table, np.ndarray: self._reduced}
        pickler.dump(message)
        self.connection.send_bytes(stream.getbuffer())

    def _reduced(self, array: Array) -> Any:
        if array.dtype in _NAMES:
            return _received_array, self.put(array)
        return array.__reduce__()

    def receive(self) -> Any:
        self._used = 0
        return _Unpickler(io.BytesIO(self.connection.recv_bytes()), self).load()

    def close(self) -> None:
        self.connection.close()
        self._mapping = None
        os.close(self._file)

    def put(self, array: Array) -> tuple[str, Shape, bytes | int]:
        if array.nbytes < SMALLEST_SHARED:
            return _NAMES[array.dtype], array.shape, array.tobytes()
        start, self._used = self._used, self._used + -(-array.nbytes // 64) * 64
        np.ndarray(array.shape, array.dtype, self._memory(self._used), start)[...] = array
        return _NAMES[array.dtype], array.shape, start

    def take(self, name: str, shape: Shape, where: bytes | int) -> Array:
        dtype = _DTYPES[name]
        if isinstance(where, bytes):
            return np.ndarray(shape, dtype, where).copy()
        end = where + prod(shape) * dtype.itemsize
        return np.ndarray(shape, dtype, self._memory(end), where).copy()

    def _memory(self, size: int) -> mmap.mmap:
        if self._mapping is None or len(self._mapping) < size:
            if os.fstat(self._file).st_size < size:
                os.ftruncate(self._file, 2 * size)
            self._mapping = mmap.mmap(self._file, 0)
        return self._mapping


def _received_array(*reference: Any) -> Array:
    """Stands, in a pickle, for the receiving channel's `take`."""
    raise pickle.UnpicklingError("Only a channel can read its own messages.")


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, channel: Channel) -> None:
        super().__init__(stream)
        self._channel = channel

    def find_class(self, module: str, name: str) -> Any:
        if name == _received_array.__name__:
            return self._channel.take
        if not module.startswith("opconform."):
            return super().find_class(module, name)
        if (module, name) not in _OUR_CLASSES:
            _OUR_CLASSES[module, name] = super().find_class(module, name)
        return _OUR_CLASSES[module, name]
