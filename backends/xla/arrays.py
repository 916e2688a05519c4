"""Carries tensors to and from JAX."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from opconform.backends.arrays import Arrays
from opconform.spec.dtypes import Array, DType
from opconform.spec.layouts import Placement


@dataclass
class _Buffer:
    """A JAX array owns its memory, so the guard zones stay on the host."""

    bits: Array
    held: tuple[Placement, Any] | None = None


class JaxArrays(Arrays):
    description = "a jax.Array"
    layouts = ("contiguous",)  # JAX has no strides
    compiles_each_shape = True

    def scope(self, dtypes: Iterable[DType]) -> AbstractContextManager[object]:
        # Without x64, JAX narrows 64-bit tensors silently. With it, default dtypes widen, which
        # a kernel written for narrower ones does not expect.
        wide = any(dtype.size == 8 for dtype in dtypes)
        return jax.enable_x64(True) if wide else nullcontext()

    def upload(self, bits: Array, dtype: DType) -> _Buffer:
        return _Buffer(bits.copy())

    def refill(self, buffer: _Buffer, bits: Array) -> bool:
        return False

    def download(self, buffer: _Buffer, dtype: DType) -> Array:
        if buffer.held:  # a foreign function can write to its input, immutable or not
            placement, tensor = buffer.held
            placement.view(buffer.bits, bits=True)[...] = np.asarray(tensor).view(dtype.bits)
        return buffer.bits

    def view(self, buffer: _Buffer, placement: Placement) -> Any:
        tensor = jax.device_put(placement.view(buffer.bits).copy())
        buffer.held = placement, tensor
        return tensor

    def to_numpy(self, tensor: Any) -> Array | None:
        return np.asarray(tensor) if isinstance(tensor, jax.Array) else None

    def environment(self) -> Mapping[str, object]:
        return {
            "jax": jax.__version__,
            "jaxlib": version("jaxlib"),
            "device": jax.devices()[0].device_kind,
        }
