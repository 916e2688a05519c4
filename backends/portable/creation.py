"""Operators that make a tensor from attributes, random ones included."""

from math import ceil
from typing import Any

import numpy as np

from opconform.backends.portable.registry import Namespace, Tensor, computes, moves
from opconform.spec.dtypes import Shape, dtype_of


@moves
def fill_constant(xp: Namespace, *, shape: Shape, value: float, dtype: Any) -> Tensor:
    storage = dtype_of(dtype)
    element = np.array(float(value) if storage.is_float else value).astype(dtype)
    # As bits, since not every namespace has kernels for float8.
    return xp.full(shape, element.view(storage.bits)[()], storage.bits).view(dtype)


@moves
def fill_any_like(xp: Namespace, x: Tensor, *, value: float, dtype: Any) -> Tensor:
    return fill_constant(xp, shape=x.shape, value=value, dtype=x.dtype if dtype is None else dtype)


def ones_where(xp: Namespace, condition: Tensor, dtype: Any) -> Tensor:
    one = fill_constant(xp, shape=condition.shape, value=1, dtype=dtype).view(dtype_of(dtype).bits)
    one *= condition
    return one.view(dtype)


@moves
def arange(xp: Namespace, *, start: float, stop: float, step: float, dtype: Any) -> Tensor:
    if not dtype_of(dtype).is_float:
        counts = xp.arange(-((start - stop) // step), dtype=np.int64)
    else:
        counts = xp.arange(ceil((stop - start) / step), dtype=dtype_of(dtype).compute.numpy)
    return (counts * step + start).astype(dtype)


@moves
def linspace(xp: Namespace, *, start: float, stop: float, num: int, dtype: Any) -> Tensor:
    share = xp.arange(num, dtype=dtype_of(dtype).compute.numpy) / max(num - 1, 1)
    return ((1 - share) * start + share * stop).astype(dtype)


@moves
def eye(xp: Namespace, *, n_rows: int, n_cols: int, k: int, dtype: Any) -> Tensor:
    return ones_where(xp, xp.arange(n_cols) - xp.arange(n_rows)[:, None] == k, dtype)


@moves
def gaussian_random(
    xp: Namespace, *, shape: Shape, mean: float, std: float, seed: int, dtype: Any
) -> Tensor:
    standard = xp.random.default_rng(seed).standard_normal(shape, dtype_of(dtype).compute.numpy)
    return xp.asarray(standard * std + mean).astype(dtype, copy=False)


def _uniform(xp: Namespace, shape: Shape, seed: int, dtype: Any) -> Tensor:
    return xp.random.default_rng(seed).random(shape, dtype_of(dtype).compute.numpy)


@moves
def uniform_random(
    xp: Namespace, *, shape: Shape, low: float, high: float, seed: int, dtype: Any
) -> Tensor:
    samples = _uniform(xp, shape, seed, dtype) * (high - low) + low
    return xp.asarray(samples).astype(dtype, copy=False)


@computes
def bernoulli(xp: Namespace, p: Tensor, *, seed: int) -> Tensor:
    return xp.asarray(_uniform(xp, p.shape, seed, p.dtype) < p).astype(p.dtype)


@computes
def dropout(xp: Namespace, x: Tensor, *, p: float, seed: int) -> Tensor:
    scaled = x * (1 / (1 - p) if p < 1 else 0.0)
    return xp.where(_uniform(xp, x.shape, seed, x.dtype) >= p, scaled, xp.zeros_like(x))


@computes
def dropout_grad(xp: Namespace, dy: Tensor, x: Tensor, *, p: float, seed: int) -> Tensor:
    return (dropout(xp, dy, p=p, seed=seed),)
