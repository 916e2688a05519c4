"""Operators that make a tensor from attributes, random ones included."""

from typing import Any

import numpy as np

from opconform.backends.portable.registry import Namespace, Tensor, moves
from opconform.spec.dtypes import Shape, dtype_of


@moves
def fill_constant(xp: Namespace, *, shape: Shape, value: float, dtype: Any) -> Tensor:
    element = np.array(float(value) if dtype_of(dtype).is_float else value).astype(dtype)
    filled = xp.empty(shape, dtype)
    filled[...] = xp.asarray(element)
    return filled


@moves
def fill_any_like(xp: Namespace, x: Tensor, *, value: float, dtype: Any) -> Tensor:
    return fill_constant(xp, shape=x.shape, value=value, dtype=x.dtype if dtype is None else dtype)


@moves
def gaussian_random(
    xp: Namespace, *, shape: Shape, mean: float, std: float, seed: int, dtype: Any
) -> Tensor:
    standard = xp.random.default_rng(seed).standard_normal(shape, dtype_of(dtype).compute.numpy)
    return xp.asarray(standard * std + mean).astype(dtype, copy=False)
