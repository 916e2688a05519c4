"""Turns the arguments of `assert_conforms` into NumPy arrays and plain attributes."""

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from opconform.backends.arrays import arrays_of_kind
from opconform.conformance.large.options import checked_option
from opconform.spec.choices import frozen
from opconform.spec.domain import Picker, Tensor
from opconform.spec.dtypes import BY_NUMPY, DTYPES, Array, DType, dtype_of
from opconform.spec.errors import UsageError, unknown
from opconform.spec.operator import Operator
from opconform.spec.own import OwnOperator

# The module that must be loaded for such a tensor to exist, and the name of its class.
_TENSOR_CLASSES = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array", "paddle": "Tensor"}
MOST_THREADS = 4


def as_numpy(name: str, tensor: Any) -> Array | None:
    if tensor is None:
        return None
    kinds = (
        kind
        for kind, class_name in _TENSOR_CLASSES.items()
        if isinstance(tensor, getattr(sys.modules.get(kind), class_name, ()))
    )
    array = arrays_of_kind(next(kinds, "numpy")).to_numpy(tensor)
    if array is None:
        raise UsageError(
            f"{name} is a {type(tensor).__name__}, not a NumPy, CuPy, torch, JAX or Paddle tensor. "
            "Attributes are given by keyword."
        )
    if array.dtype not in BY_NUMPY:
        raise UsageError(f"{name} has dtype {array.dtype}. Supported: {', '.join(DTYPES)}.")
    return array


def threads_of_caller() -> int:
    """As many as the caller's own arithmetic has, up to where more would only wait for Python."""
    if (torch := sys.modules.get("torch")) is not None:
        return min(int(torch.get_num_threads()), MOST_THREADS)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) if asked.isdecimal() else os.process_cpu_count() or 1, MOST_THREADS)


@cache
def _declared(operator: Operator) -> Sequence[Tensor]:
    pick = Picker(operator.dtypes[0], lambda choice: choice.simplest, {})
    return operator.domain(pick).tensors


def inputs_for(operator: Operator, tensors: Sequence[Any]) -> list[Array | None]:
    """Optional tensors at the end may be left out."""
    declared = _declared(operator)
    if len(tensors) > len(declared) or not all(x.optional for x in declared[len(tensors) :]):
        raise UsageError(
            f"{len(tensors)} tensors follow the result, but the call is {operator.signature}. "
            "Write assert_conforms(op, result, *tensors, **attributes)."
        )
    padded = [*tensors, *[None] * (len(declared) - len(tensors))]
    inputs = [as_numpy(x.name, tensor) for x, tensor in zip(declared, padded, strict=True)]
    for x, array in zip(declared, inputs, strict=True):
        if array is None and not x.optional:
            raise UsageError(f"{x.name} is None, but {operator.name} needs it.")
        if array is not None and x.dtype.kind == "bool" != BY_NUMPY[array.dtype].kind:
            raise UsageError(f"{x.name} has dtype {array.dtype}, but {operator.name} takes bool.")
    return inputs


def attributes_for(operator: Operator, given: Mapping[str, Any]) -> dict[str, Any]:
    for name in given.keys() - set(operator.attributes):
        if name in ("rtol", "atol"):
            raise UsageError(f"There is no {name}: the tolerance is derived from the operator.")
        raise unknown(f"attribute of {operator.name}", name, operator.attributes)
    values = {**_defaults(operator), **given}
    if missing := [name for name in operator.attributes if name not in values]:
        raise UsageError(f"Give {', '.join(missing)}: the call is {operator.signature}.")
    return {name: _attribute(operator, name, values[name]) for name in operator.attributes}


def _defaults(operator: Operator) -> dict[str, Any]:
    if not isinstance(operator, OwnOperator):
        return {}
    parameters = inspect.signature(operator.function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _attribute(operator: Operator, name: str, value: Any) -> Any:
    if name == "dtype":
        return None if value is None else dtype_of(value).name
    plain = value.item() if isinstance(value, np.generic) else frozen(value)
    return checked_option(operator, name, plain)


def cell_dtype(
    operator: Operator, inputs: Sequence[Array | None], results: Sequence[Array | None]
) -> DType:
    """That of the first tensor that has the cell's dtype in the operator's own cases."""
    declared = zip(_declared(operator), inputs, strict=True)
    follows = [array for x, array in declared if x.dtype is operator.dtypes[0]]
    found = next((array for array in (*follows, *results) if array is not None), None)
    if found is None:
        raise UsageError("The result is None.")
    if (dtype := BY_NUMPY[found.dtype]) not in operator.dtypes:
        offered = ", ".join(map(str, operator.dtypes))
        raise UsageError(f"{operator.name} is not defined for {dtype}. It has: {offered}.")
    return dtype
