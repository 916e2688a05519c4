"""Operators that make a tensor from attributes, random ones included."""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import Stored, stored
from opconform.reference.laws import Law
from opconform.spec.dtypes import Shape, dtype_of


def fill_constant(*, shape: Shape, value: float, dtype: Any) -> Stored:
    return stored(np.full(shape, value, float if dtype_of(dtype).is_float else dtype), dtype)


def fill_any_like(x: Real, *, value: float, dtype: Any) -> Stored:
    own = ARITHMETIC.get().storage if isinstance(x, Bounded) else x.dtype
    return fill_constant(shape=x.shape, value=value, dtype=own if dtype is None else dtype)


def gaussian_random(
    *, shape: Shape, mean: float, std: float, seed: int, dtype: Any
) -> Law | Stored:
    from scipy.special import ndtr, ndtri

    if std == 0:
        return fill_constant(shape=shape, value=mean, dtype=dtype)
    return Law(
        shape,
        dtype_of(dtype),
        cdf=lambda x: ndtr((x - mean) / std),
        quantile=lambda p: mean + std * ndtri(p),
        location=mean,
        scale=std,
    )
