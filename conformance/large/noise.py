"""Tells whether someone's own tensors are fit for the statistics gate.

That gate takes rounding errors as independent. On repeated or sorted values they are not, and a
sound kernel would fail it.
"""

from collections.abc import Sequence

import numpy as np

from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.rounding import widen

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
    return widen(np.array(x, order="C"))


def _is_noise(x: Array) -> bool:
    if x.size < FEWEST or not np.isfinite(x).all():
        return False
    z = x / np.sqrt(np.mean(np.square(x)))
    chance = SIGMAS / np.sqrt(x.size)
    # Uniform values have a fourth moment of 1.8 and normal ones of 3; signs have 1.
    if not (abs(z.mean()) < chance and 1.5 < np.mean(np.square(np.square(z))) < 4.5):
        return False
    if np.unique(x.reshape(-1)[:4096]).size < FEWEST // 2:
        return False
    for axis in (axis for axis, size in enumerate(x.shape) if size > 1):
        slices = np.moveaxis(z, axis, 0).reshape(x.shape[axis], -1)
        if abs(np.mean(slices[1:] * slices[:-1])) > 1.5 * chance:
            return False
        repeats = slices.shape[1] > 3 and len(np.unique(slices[:, :8], axis=0)) < 0.9 * len(slices)
        if repeats:
            return False
    return True
