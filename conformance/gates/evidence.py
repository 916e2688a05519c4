"""What the tests of random samples share.

Each test gives a bound on the chance that a sound generator does as badly, over all the places
where it looked.
"""

from collections.abc import Iterator

import numpy as np

from opconform.spec.dtypes import BY_NUMPY, FLOAT16, FLOAT64, Array, DType
from opconform.spec.rounding import widen

Evidence = Iterator[tuple[float, str]]

SHORTEST_SERIES, LONGEST_UNWOUND = 256, 2**16
# A whole number of turns would not show, so the circle is no likely lag. It is quick to transform.
CIRCLE = 2**5 * 3**4 * 5**2
NOTABLE_SCORE = 5  # a peak of noise passes it in one series of 50


def coarsest_uniform(dtype: DType) -> float:
    """Twice the spacing of the uniform numbers that a sound generator starts from."""
    return 2.0**-30 if dtype is FLOAT64 else 2.0**-22


def bernstein(excess: Array | float, variance: Array | float, largest: float) -> Array:
    """Bounds the chance that a sum of centred terms, none above `largest`, strays this far."""
    excess = np.maximum(excess, 0)
    return 2 * np.exp(-np.square(excess) / (2 * (variance + largest * excess / 3) + 1e-300))  # type: ignore[no-any-return]


def in_compute_type(stored: Array) -> Array:
    """Stored floats as float32 or float64, where NumPy is fast."""
    wide = widen(stored) if stored.dtype == FLOAT16.numpy else stored
    return wide.astype(BY_NUMPY[stored.dtype].compute.numpy, copy=False)


def _peak(series: Array, length: int) -> tuple[int, float]:
    """The lag at which a series, padded to a circle, is most like itself; and the score of that."""
    spectrum = np.fft.rfft(series, length, norm="ortho")  # unscaled, it would be made in float64
    spectrum *= spectrum.conj()
    sums = np.fft.irfft(spectrum, length, norm="ortho")[: length // 2 + 1]
    sums[-1] *= 0.5**0.5  # this one has each pair twice
    lag = int(np.abs(sums[1:]).argmax()) + 1
    return lag, float(abs(sums[lag]) / sums[0]) * length**0.5


def suspect_lags(series: Array) -> list[int]:
    """The lags at which a centred float32 series is most like itself.

    The transform is circular, which halves its cost, so its peak may be either of two lags. A long
    series is wound round the circle and added up, so there it may be either of two in each turn.
    """
    if (n := series.size) <= LONGEST_UNWOUND:
        circle = 1 << (n - 1).bit_length()
        peak, _ = _peak(series, circle)
        return [lag for lag in (peak, circle - peak) if lag < n]
    wound = series[: n - n % CIRCLE].reshape(-1, CIRCLE).sum(axis=0)
    wound[: n % CIRCLE] += series[n - n % CIRCLE :]
    peak, score = _peak(wound, CIRCLE)
    if not score > NOTABLE_SCORE:
        return [peak]
    return [*range(peak, n, CIRCLE), *range(CIRCLE - peak, n, CIRCLE)]
