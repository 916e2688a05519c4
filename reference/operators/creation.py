"""Operators that make a tensor from attributes, random ones included."""

from fractions import Fraction
from math import ceil
from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import Stored, centres, computed, regrouped, stored
from opconform.reference.laws import Coins, Continuous
from opconform.spec.dtypes import DType, Shape, dtype_of
from opconform.spec.rounding import ulp


def _dtype_of(x: Real) -> DType:
    return ARITHMETIC.get().storage if isinstance(x, Bounded) else dtype_of(x.dtype)


def fill_constant(*, shape: Shape, value: float, dtype: Any) -> Stored:
    return stored(np.full(shape, value, float if dtype_of(dtype).is_float else dtype), dtype)


def fill_any_like(x: Real, *, value: float, dtype: Any) -> Stored:
    own = _dtype_of(x).numpy
    return fill_constant(shape=x.shape, value=value, dtype=own if dtype is None else dtype)


def arange(*, start: float, stop: float, step: float, dtype: Any) -> Stored:
    counts = np.arange(ceil((Fraction(stop) - Fraction(start)) / Fraction(step)))
    if not dtype_of(dtype).is_float:
        return stored(start + counts * step, dtype)
    return stored(computed(start) + computed(counts) * computed(step), dtype)


def linspace(*, start: float, stop: float, num: int, dtype: Any) -> Stored:
    # The first bound covers counting back from stop and a weighted mean in wide steps.
    first, last, index = map(computed, (start, stop, np.arange(num)))
    steps = max(num - 1, 1)
    points = regrouped(
        first + index * ((last - first) / steps),
        lambda: first * (1 - index / steps) + last * (index / steps),
    )
    return stored(points, dtype)


def eye(*, n_rows: int, n_cols: int, k: int, dtype: Any) -> Stored:
    return stored(np.eye(n_rows, n_cols, k, bool), dtype)


def gaussian_random(
    *, shape: Shape, mean: float, std: float, seed: int, dtype: Any
) -> Continuous | Stored:
    from scipy.special import ndtr, ndtri

    if std == 0:
        return fill_constant(shape=shape, value=mean, dtype=dtype)
    return Continuous(
        shape,
        dtype_of(dtype),
        cdf=lambda x: ndtr((x - mean) / std),
        quantile=lambda p: mean + std * ndtri(p),
        location=mean,
        scale=std,
    )


def uniform_random(*, shape: Shape, low: float, high: float, seed: int, dtype: Any) -> Continuous:
    storage, width = dtype_of(dtype), high - low
    # Generators fill the fraction of a float with random bits, and scale it in that dtype.
    coarsest = float(ulp(np.array(max(abs(low), abs(high), width)), storage))
    return Continuous(
        shape,
        storage,
        cdf=lambda x: np.clip((x - low) / width, 0, 1),
        quantile=lambda p: low + width * p,
        location=low,
        scale=width,
        grain=2 * storage.unit_roundoff + coarsest / width,
    )


def bernoulli(p: Real, *, seed: int) -> Coins:
    return Coins(p.shape, _dtype_of(p), chance=centres(p), heads=np.ones(()))


def dropout(x: Real, *, p: float, seed: int) -> Coins:
    kept = x if p in (0, 1) else x / (1 - computed(p))
    return Coins(x.shape, _dtype_of(x), chance=np.array(1 - p), heads=kept)


def dropout_grad(dy: Real, x: Real, *, p: float, seed: int) -> tuple[Coins]:
    return (dropout(dy, p=p, seed=seed),)
