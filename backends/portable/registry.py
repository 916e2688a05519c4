"""Collects the portable kernels, and binds them to an array namespace."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from opconform.backends.interface import Backend
from opconform.spec.catalogue import FAMILIES, catalogue
from opconform.spec.dtypes import EVERY_FLOAT

type Tensor = Any
type Namespace = Any  # numpy or cupy; each kernel takes it first

KERNELS: dict[str, Callable[..., Any]] = {}
_COMPUTE_TYPES = {dtype.numpy: dtype.compute.numpy for dtype in EVERY_FLOAT}


def moves[Function: Callable[..., Any]](function: Function) -> Function:
    """Registers, under its own name, a kernel that works in the storage dtype."""
    KERNELS[function.__name__.rstrip("_")] = function
    return function


def computes[Function: Callable[..., Any]](function: Function) -> Function:
    """Registers, under its own name, a kernel that works in the compute type."""
    KERNELS[function.__name__.rstrip("_")] = partial(in_compute_type, function)
    return function


def widened(tensor: Tensor) -> Tensor:
    if tensor is None or tensor.dtype not in _COMPUTE_TYPES:
        return tensor
    return tensor.astype(_COMPUTE_TYPES[tensor.dtype], copy=False)


def in_compute_type(
    function: Callable[..., Any], xp: Namespace, *tensors: Tensor, **attributes: Any
) -> Any:
    """Calls `function` on float32 or float64, and rounds its float results once."""
    floats = [x.dtype for x in tensors if x is not None and x.dtype in _COMPUTE_TYPES]

    def stored(result: Tensor) -> Tensor:
        if result is None or not floats or result.dtype.kind != "f":
            return result
        return xp.asarray(result).astype(floats[0], copy=False)

    returned = function(xp, *map(widened, tensors), **attributes)
    return tuple(map(stored, returned)) if isinstance(returned, tuple) else stored(returned)


def add_portable_kernels(backend: Backend, xp: Namespace) -> None:
    for family in FAMILIES:
        importlib.import_module(f"opconform.backends.portable.{family}")
    for name, operator in catalogue().items():
        if name in KERNELS:
            backend.kernel(name, dtypes=operator.dtypes)(partial(KERNELS[name], xp))


def sum_to(gradient: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Adds up the copies that broadcasting made of a tensor of `shape`."""
    if gradient.shape == shape:
        return gradient
    extra = gradient.ndim - len(shape)
    ones = [extra + axis for axis, size in enumerate(shape) if size == 1]
    return gradient.sum(axis=(*range(extra), *ones)).reshape(shape)
