"""Messages between two processes, as pickles in shared memory.

The socket carries only where each one lies. So a message arrives whole or not at all, and sending
never waits for a process that has stopped reading.
"""

import copyreg
import mmap
import os
import pickle
import struct
import tempfile
from typing import Any

import numpy as np

from opconform.spec.dtypes import EVERY_DTYPE, Array

_NOTICE = struct.Struct("QQ")  # where a message starts and ends
# NumPy works out a dtype's name anew each time, which costs more than copying a small tensor.
_NAMES = {each: each.name for dtype in EVERY_DTYPE for each in (dtype.numpy, dtype.bits)}


def anonymous_file() -> int:
    """A descriptor of memory that has no name, so that nothing can be left behind."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("opconform")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _reduced(array: Array) -> Any:
    """NumPy's own way is slower on small arrays, and copies those of ml_dtypes several times."""
    if array.dtype not in _NAMES:
        return array.__reduce__()
    if not array.flags.carray:  # only a writable buffer arrives as one
        array = array.copy()
    raw = pickle.PickleBuffer(np.frombuffer(array, np.uint8))
    return np.ndarray, (array.shape, _NAMES[array.dtype], raw)


class Channel:
    """One end. The two take turns, so each turn can write from the start of the same memory."""

    def __init__(self, socket: int, file: int) -> None:
        self._socket, self._file = socket, file
        self._memory = memoryview(b"")
        self._used = 0

    def send(self, message: object) -> None:
        start = self._used
        pickler = pickle.Pickler(self, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = {**copyreg.dispatch_table, np.ndarray: _reduced}
        pickler.dump(message)
        os.write(self._socket, _NOTICE.pack(start, self._used))

    def write(self, data: Any) -> None:
        """For the pickler, which hands over a large tensor without copying it first."""
        start, self._used = self._used, self._used + memoryview(data).nbytes
        self._between(start, self._used)[:] = data

    def receive(self) -> Any:
        if not (notice := os.read(self._socket, _NOTICE.size)):
            raise EOFError
        self._used = 0
        return pickle.loads(self._between(*_NOTICE.unpack(notice)))

    def close(self) -> None:
        self._memory = memoryview(b"")
        os.close(self._socket)
        os.close(self._file)

    def _between(self, start: int, end: int) -> memoryview:
        if len(self._memory) < end:
            if os.fstat(self._file).st_size < end:
                os.ftruncate(self._file, 2 * end)
            self._memory = memoryview(mmap.mmap(self._file, 0))
        return self._memory[start:end]
