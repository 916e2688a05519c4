"""What the tests of random samples share.

Each test gives a bound on the chance that a sound generator does as badly, over all the places
where it looked.
"""

from collections.abc import Iterator

import numpy as np

from opconform.spec.dtypes import BY_NUMPY, FLOAT16, FLOAT64, Array, DType
from opconform.spec.rounding import widen

Evidence = Iterator[tuple[float, str]]

SHORTEST_SERIES, LONGEST_SERIES = 256, 2**16


def coarsest_uniform(dtype: DType) -> float:
    """Twice the spacing of the uniform numbers that a sound generator starts from."""
    return 2.0**-30 if dtype is FLOAT64 else 2.0**-22


def bernstein(excess: Array | float, variance: Array | float, largest: float) -> Array:
    """Bounds the chance that a sum of centred terms, none above `largest`, strays this far."""
    excess = np.maximum(excess, 0)
    return 2 * np.exp(-np.square(excess) / (2 * (variance + largest * excess / 3) + 1e-300))


def in_compute_type(stored: Array) -> Array:
    """Stored floats as float32 or float64, where NumPy is fast."""
    wide = widen(stored) if stored.dtype == FLOAT16.numpy else stored
    return wide.astype(BY_NUMPY[stored.dtype].compute.numpy, copy=False)


def suspect_lags(series: Array) -> list[int]:
    """The lags at which a centred float32 series is most like itself.

    The transform is circular, which halves its cost, so its peak may be either of two lags.
    """
    length = 1 << (series.size - 1).bit_length()
    spectrum = np.fft.rfft(series, length, norm="ortho")  # unscaled, it would be made in float64
    spectrum *= spectrum.conj()
    sums = np.fft.irfft(spectrum, length, norm="ortho")[1 : length // 2 + 1]
    sums[-1] *= 0.5**0.5  # this one has each pair twice
    peak = int(np.abs(sums).argmax()) + 1
    return [lag for lag in (peak, length - peak) if lag < series.size]
