"""Tells whether someone's own tensors are fit for the statistics gate.

That gate takes rounding errors as independent. On repeated or sorted values they are not, and a
sound kernel would fail it.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from opconform.conformance.large.parts import TILE
from opconform.conformance.large.screening import as_float32
from opconform.spec.dtypes import BY_NUMPY, Array

FEWEST, MOST = 256, 2**20  # elements looked at in one tensor
SIGMAS = 5


def is_noise(tensors: Sequence[Array | None]) -> bool:
    """Whether every float matrix looks like independent samples around zero.

    Weights and biases along one axis may hold anything finite.
    """
    floats = [x for x in tensors if x is not None and BY_NUMPY[x.dtype].is_float]
    matrices = [x for x in floats if sum(size > 1 for size in x.shape) > 1] or floats
    with np.errstate(all="ignore"):
        return bool(floats) and all(x.itemsize > 1 and _is_noise(_corner(x)) for x in matrices)


def _corner(x: Array) -> Array:
    """A part that keeps whole rows, since sums run along them."""
    while x.size > MOST:
        axis = int(np.argmax(x.shape[:-1])) if max(x.shape[:-1], default=0) > 16 else x.ndim - 1
        axis = axis if x.shape[axis] > 1 else int(np.argmax(x.shape))
        x = x[(*[slice(None)] * axis, slice(x.shape[axis] // 2))]
    return np.ascontiguousarray(as_float32(x))


def _is_noise(x: Array) -> bool:
    flat = x.reshape(-1)
    if x.size < FEWEST or np.unique(flat[:4096]).size < FEWEST // 2:
        return False
    power, chance = float(flat @ flat) / x.size, SIGMAS / np.sqrt(x.size)
    if not 1e-12 < power < 1e12:  # fourth powers would leave the range
        largest = np.abs(x).max()
        return bool(largest < np.inf) and _is_noise(x / largest)
    if not abs(np.einsum("i->", flat) / x.size) < chance * np.sqrt(power):
        return False
    for axis in (axis for axis, size in enumerate(x.shape) if size > 1):
        slices = x.reshape(prod(x.shape[:axis]), x.shape[axis], -1)
        if abs(_mean_neighbour_product(slices)) > 1.5 * chance * power or _repeats(slices):
            return False
    squares = (np.square(flat[start : start + TILE]) for start in range(0, x.size, TILE))
    # Uniform values have a fourth moment of 1.8 and normal ones of 3; signs have 1.
    return 1.5 < sum(float(each @ each) for each in squares) / x.size / power**2 < 4.5


def _mean_neighbour_product(slices: Array) -> float:
    """Along the middle axis of three: the products at its stride, less those that wrap round."""
    (outer, length, inner), flat = slices.shape, slices.reshape(-1)
    total = flat[inner:] @ flat[:-inner] - np.vdot(slices[1:, 0], slices[:-1, -1])
    return float(total / (outer * (length - 1) * inner))


def _repeats(slices: Array) -> bool:
    """Whether many slices across the middle axis start with the same eight values."""
    outer, length, inner = slices.shape
    if outer * inner <= 3:
        return False
    starts = slices[:8, :, :8].swapaxes(0, 1).reshape(length, -1)[:, :8]
    keys = np.sum(starts * np.exp(np.arange(starts.shape[1]) / 7), axis=1)
    return bool(np.unique(keys).size < 0.9 * length)
