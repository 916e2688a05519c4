"""Random numbers for one tensor. Setting up a generator costs as much as a small case."""

import threading
from functools import cache

import numpy as np

from opconform.spec.dtypes import FLOAT32, FLOAT64, Array, DType

POOL = 2**18
_SCATTER = 3**81  # odd and 129 bits long, so neighbouring seeds give unrelated states
_THREAD = threading.local()


@cache
def _normals(dtype: DType) -> Array:
    if dtype is FLOAT64:
        pool = np.random.default_rng(0).standard_normal(POOL)
    else:
        pool = _normals(FLOAT64 if dtype is FLOAT32 else FLOAT32).astype(dtype.numpy)
    pool.flags.writeable = False
    return pool


class Randomness:
    """What one seed gives. A thread uses one at a time."""

    __slots__ = ("_generator", "_seed", "_state")

    def __init__(self, seed: int) -> None:
        self._seed, self._state = seed, (seed + 1) * _SCATTER % 2**128
        self._generator: np.random.Generator | None = None

    def below(self, limit: int) -> int:
        self._state = (self._state * _SCATTER + 1) % 2**128
        return self._state * limit >> 128

    def normals(self, count: int, dtype: DType = FLOAT64) -> Array:
        """A stretch of one long sample, which is not to be written to."""
        start = self.below(POOL - count + 1)
        return _normals(dtype)[start : start + count]

    @property
    def generator(self) -> np.random.Generator:
        if self._generator is None:
            if not hasattr(_THREAD, "generator"):
                _THREAD.generator = np.random.Generator(np.random.PCG64(0))
            self._generator = _THREAD.generator
            _THREAD.generator.bit_generator.state = {
                "bit_generator": "PCG64",
                "state": {"state": self._state, "inc": 2 * self._seed + 1},
                "has_uint32": 0,
                "uinteger": 0,
            }
        assert self._generator is not None
        return self._generator
