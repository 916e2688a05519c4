"""What the tests of random samples share.

Each test gives a bound on the chance that a sound generator does as badly, over all the places
where it looked.
"""

from collections.abc import Iterator

import numpy as np

from opconform.spec.dtypes import FLOAT64, Array, DType

Evidence = Iterator[tuple[float, str]]

LONGEST_SERIES = 2**16


def coarsest_uniform(dtype: DType) -> float:
    """Twice the spacing of the uniform numbers that a sound generator starts from."""
    return 2.0**-30 if dtype is FLOAT64 else 2.0**-22


def bernstein(excess: Array | float, variance: Array | float, largest: float) -> Array:
    """Bounds the chance that a sum of centred terms, none above `largest`, strays this far."""
    excess = np.maximum(excess, 0)
    return 2 * np.exp(-np.square(excess) / (2 * (variance + largest * excess / 3) + 1e-300))


def lagged_sums(earlier: Array, later: Array) -> Array:
    """The sum of earlier[i] * later[i + lag], for each lag from 1 on."""
    length = 1 << (2 * earlier.size - 1).bit_length()
    spectrum = np.fft.rfft(earlier, length)
    other = spectrum if later is earlier else np.fft.rfft(later, length)
    return np.fft.irfft(spectrum.conj() * other, length)[1 : earlier.size]
