"""All the inputs of an operator, in numbered parts."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from opconform.conformance.cases.space import Space
from opconform.conformance.cases.values import is_moderate
from opconform.conformance.large.axes import is_pointwise
from opconform.conformance.large.extremes import is_beyond_moderate
from opconform.spec.domain import Tensor
from opconform.spec.dtypes import Array, DType
from opconform.spec.errors import UsageError
from opconform.spec.operator import Operator
from opconform.spec.rounding import widen

MOST_BITS = 32
PART = 2**20  # inputs


def _count(dtype: DType) -> int:
    return 2 if dtype.kind == "bool" else 256**dtype.size


def _values(dtype: DType, start: int, stop: int) -> Array:
    return np.arange(start, stop, dtype=dtype.bits).view(dtype.numpy)


@dataclass(frozen=True)
class Inputs:
    """A part has some values of the first tensor, each with every value of the others."""

    dtypes: tuple[DType, ...]

    @property
    def count(self) -> int:
        return prod(map(_count, self.dtypes))

    @property
    def parts(self) -> int:
        return -(-self.count // PART)

    def part(self, number: int) -> list[Array]:
        """The values of each tensor, in the order of their bits."""
        step = _count(self.dtypes[0]) // self.parts
        return [_values(self.dtypes[0], number * step, (number + 1) * step), *self._others]

    @cached_property
    def _others(self) -> list[Array]:
        return [_values(dtype, 0, _count(dtype)) for dtype in self.dtypes[1:]]


def inputs_to_sweep(operator: Operator, dtype: DType) -> Inputs:
    """Raises UsageError for what cannot be swept."""
    # With a weight for each element, prelu is a binary operator.
    fits = is_pointwise(operator, {"axis": -1}) or operator.name == "prelu"
    if not fits or operator.reference is not None:
        raise UsageError(
            f"{operator.name} cannot be swept. A sweep takes an elementwise operator of the "
            "catalogue, or the gradient of a unary one. Use `opconform run`."
        )

    def inputs_in(dtype: DType) -> Inputs:
        plan = Space(operator, dtype).described({})
        assert plan is not None
        return Inputs(tuple(tensor.dtype for tensor in plan.call.tensors))

    if (inputs := inputs_in(dtype)).count > 2**MOST_BITS:
        narrow = [each.name for each in operator.dtypes if inputs_in(each).count <= 2**MOST_BITS]
        raise UsageError(
            f"{operator.signature} has 2^{inputs.count.bit_length() - 1} inputs in {dtype}, past "
            f"the limit of 2^{MOST_BITS}. It can be swept in: {', '.join(narrow) or 'no dtype'}."
        )
    return inputs


def admitted(values: Array, tensor: Tensor, space: Space) -> Array:
    """The values that a case of a run could hold too."""
    allowed, is_float = tensor.values, tensor.dtype.is_float
    limited = allowed.binding or not is_float
    if not (limited or space.finite_only or is_moderate(space.operator) or not allowed.nan):
        return values
    with np.errstate(all="ignore"):
        wide, barred = widen(values), np.zeros(values.shape, bool)
        if limited:
            barred |= (wide < allowed.low) | (wide > allowed.high)
        if allowed.nonzero and not is_float:
            barred |= wide == 0
        if not allowed.nan:
            barred |= np.isnan(wide)
        if space.finite_only:
            barred |= ~np.isfinite(wide)
        if is_moderate(space.operator) and is_float:
            barred |= is_beyond_moderate(wide)
    return values[~barred]
