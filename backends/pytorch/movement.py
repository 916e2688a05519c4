"""Operators that move data or create it."""

from typing import Any

import torch
from torch.nn import functional

from opconform.backends.autodiff import Adapter, Tensor
from opconform.backends.interface import Unsupported

_PAD_MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def slice_(x: Tensor, *, start: Any, stop: Any, step: Any) -> Tensor:
    if min(step) < 0:
        raise Unsupported("PyTorch's slices take no negative step")
    return x[tuple(map(slice, start, stop, step))]


def pad(x: Tensor, *, padding: Any, mode: str, value: Any) -> Tensor:
    from_last = [cells for pair in reversed(padding) for cells in pair]
    if mode == "constant":
        return functional.pad(x, from_last, value=value)
    return functional.pad(x, from_last[:-4], _PAD_MODES[mode])


def eye(*, n_rows: int, n_cols: int, k: int, dtype: Any) -> Tensor:
    if k:
        raise Unsupported("PyTorch's eye has only the main diagonal")
    return torch.eye(n_rows, n_cols, dtype=dtype)


def _seeded(kernel: Adapter) -> Adapter:
    def adapter(*tensors: Tensor, seed: int, **attributes: Any) -> Tensor:
        # The default generators, since dropout takes no other. torch.manual_seed is far slower.
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)
        return kernel(*tensors, **attributes)

    return adapter


KERNELS: dict[str, Adapter] = {
    "transpose": lambda x, *, axes: x.permute(axes),
    "reshape": torch.reshape,
    "concat": lambda x, y, z, *, axis: torch.cat((x, y) if z is None else (x, y, z), axis),
    "split": lambda x, *, sizes, axis: torch.split(x, sizes, axis),
    "slice": slice_,
    "pad": pad,
    "tile": lambda x, *, repetitions: torch.tile(x, repetitions),
    "flip": lambda x, *, axis: torch.flip(x, axis),
    "roll": lambda x, *, shift, axis: torch.roll(x, shift, axis),
    "broadcast_to": lambda x, *, shape: torch.broadcast_to(x, shape),
    "gather": lambda x, indices, *, axis: torch.gather(x, axis, indices),
    "scatter_add": lambda x, indices, updates, *, axis: x.scatter_add(axis, indices, updates),
    "tril": lambda x, *, k: torch.tril(x, k),
    "triu": lambda x, *, k: torch.triu(x, k),
    "one_hot": lambda x, *, num_classes, dtype: functional.one_hot(x, num_classes).to(dtype),
    "fill_constant": lambda *, shape, value, dtype: torch.full(shape, value, dtype=dtype),
    "fill_any_like": lambda x, *, value, dtype: torch.full_like(x, value, dtype=dtype),
    "arange": lambda *, start, stop, step, dtype: torch.arange(start, stop, step, dtype=dtype),
    "linspace": lambda *, start, stop, num, dtype: torch.linspace(start, stop, num, dtype=dtype),
    "eye": eye,
    "gaussian_random": _seeded(
        lambda *, shape, mean, std, dtype: torch.normal(mean, std, shape, dtype=dtype)
    ),
    "uniform_random": _seeded(
        lambda *, shape, low, high, dtype: torch.empty(shape, dtype=dtype).uniform_(low, high)
    ),
    "bernoulli": _seeded(torch.bernoulli),
    "dropout": _seeded(functional.dropout),
}
