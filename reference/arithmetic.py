"""The arithmetic that a right kernel may use, which decides how error radii grow."""

from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from opconform.spec.dtypes import FLOAT32, FLOAT64, Array, DType
from opconform.spec.operator import Accuracy
from opconform.spec.precision import STRICT, Precision
from opconform.spec.tolerances import Primitive

TF32_SPACING = 2.0**-10  # a whole ULP, since hardware may truncate to TF32


@dataclass(frozen=True)
class Arithmetic:
    storage: DType
    precision: Precision = STRICT
    accuracy: Accuracy = Accuracy.MODERATE_RANGE
    whole_numbers: bool = False  # the inputs are small integers, whose sums are exact in any order
    statistics: bool = False  # carry the variance of the error beside its radius
    widest: type[np.floating[Any]] = np.longdouble  # plain float64 on some platforms

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, since every constant in a formula is looked up by the rules."""
        return hash(tuple(getattr(self, field.name) for field in fields(self)))

    @cached_property
    def compute(self) -> DType:
        return self.storage.compute

    @cached_property
    def wide(self) -> np.dtype[Any]:
        """The type in which the truth is computed."""
        rounds = self.accuracy not in (Accuracy.EXACT, Accuracy.SELECTED, Accuracy.RANDOM)
        return np.dtype(self.widest if self.storage is FLOAT64 and rounds else np.float64)

    @cached_property
    def own_roundoff(self) -> float:
        """What one step of the reference itself may be off by."""
        return float(np.finfo(self.wide).eps)

    @cached_property
    def roundoff(self) -> float:
        return self.compute.unit_roundoff + self.own_roundoff

    @cached_property
    def underflow(self) -> float:
        """The absolute error of one step whose result is tiny."""
        if self.precision.flush_subnormals:
            return self.compute.smallest_normal
        return self.compute.smallest_subnormal

    @cached_property
    def narrow(self) -> bool:
        """Whether intermediates may be rounded to a storage dtype below the compute type."""
        return self.precision.relaxed and self.storage.is_float and self.storage.size < 4

    @cached_property
    def narrow_underflow(self) -> float:
        if self.precision.flush_subnormals:
            return self.storage.smallest_normal
        return self.storage.smallest_subnormal

    @cached_property
    def step_roundoff(self) -> float:
        """The unit roundoff of the narrowest type that an intermediate may have."""
        return self.storage.unit_roundoff if self.narrow else self.roundoff

    @cached_property
    def allowances(self) -> dict[Primitive, tuple[Array, ...]]:
        """A step's relative error, one more than that, and its absolute error.

        As arrays, since NumPy takes as long to convert a number as to multiply a thousand.
        """
        table = {}
        for primitive in Primitive:
            relative = 2 * primitive.value * self.roundoff
            if self.narrow and primitive is not Primitive.ARITHMETIC:
                # Room for one more narrow intermediate, such as the reciprocal in a division.
                relative += self.storage.unit_roundoff
            figures = relative, 1 + relative, primitive.value * self.underflow
            table[primitive] = tuple(map(np.array, figures))
        return table

    @property
    def tf32(self) -> bool:
        # Narrower inputs are exact in TF32 already.
        return self.precision.tf32 and self.storage is FLOAT32


# In force while a reference runs on bounded values.
ARITHMETIC: ContextVar[Arithmetic] = ContextVar("arithmetic")
