"""Operators that move data or create it."""

from itertools import accumulate
from typing import Any

from jax import nn, random
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter, Tensor


def pad(x: Tensor, *, padding: Any, mode: str, value: Any) -> Tensor:
    return jnp.pad(x, padding, mode, **({"constant_values": value} if mode == "constant" else {}))


def scatter_add(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int) -> Tensor:
    places = list(jnp.indices(indices.shape, sparse=True))
    places[axis] = indices
    return x.at[tuple(places)].add(updates)


KERNELS: dict[str, Adapter] = {
    **{name: getattr(jnp, name) for name in ("transpose", "reshape", "flip", "roll")},
    **{name: getattr(jnp, name) for name in ("broadcast_to", "tril", "triu", "arange", "linspace")},
    "concat": lambda x, y, z, *, axis: jnp.concatenate((x, y) if z is None else (x, y, z), axis),
    "split": lambda x, *, sizes, axis: tuple(jnp.split(x, list(accumulate(sizes[:-1])), axis)),
    "slice": lambda x, *, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "pad": pad,
    "tile": lambda x, *, repetitions: jnp.tile(x, repetitions),
    "gather": jnp.take_along_axis,
    "scatter_add": scatter_add,
    "embedding": lambda indices, weight: jnp.take(weight, indices, axis=0),
    "one_hot": nn.one_hot,
    "fill_constant": lambda *, shape, value, dtype: jnp.full(shape, value, dtype),
    "fill_any_like": lambda x, *, value, dtype: jnp.full_like(x, value, dtype),
    "eye": lambda *, n_rows, n_cols, k, dtype: jnp.eye(n_rows, n_cols, k, dtype),
    "gaussian_random": lambda *, shape, mean, std, seed, dtype: (
        mean + std * random.normal(random.key(seed), shape, dtype)
    ),
    "uniform_random": lambda *, shape, low, high, seed, dtype: random.uniform(
        random.key(seed), shape, dtype, low, high
    ),
    "bernoulli": lambda p, *, seed: random.bernoulli(random.key(seed), p).astype(p.dtype),
}
