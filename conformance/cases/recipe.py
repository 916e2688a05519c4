"""What decides the values of one tensor."""

from dataclasses import dataclass
from math import inf

import numpy as np

from opconform.conformance.cases.randomness import Randomness
from opconform.spec.domain import Tensor
from opconform.spec.dtypes import Array, DType
from opconform.spec.tolerances import MODERATE_EXPONENT


@dataclass(slots=True)
class Recipe:
    """How one tensor is filled."""

    kind: str
    tensor: Tensor
    randomness: Randomness
    position: int  # among the call's tensors
    leads: bool  # the first tensor of the call
    singled_out: bool  # the one tensor that gets the unusual values, for kinds that have one
    alone: bool  # the call has no other tensor
    moderate: bool
    finite_only: bool
    dtype: DType
    count: int  # of the values before they repeat
    turn: int | None  # see Plan.in_turn

    @property
    def rng(self) -> np.random.Generator:
        return self.randomness.generator

    @property
    def smallest(self) -> float:
        return max(self.dtype.smallest_subnormal, 2.0**-MODERATE_EXPONENT if self.moderate else 0)

    @property
    def largest(self) -> float:
        return min(self.dtype.highest, 2.0**MODERATE_EXPONENT if self.moderate else inf)

    def normal(self) -> Array:
        return self.randomness.normals(self.count)

    def signs(self) -> Array:
        return np.copysign(1.0, self.normal())

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.random(self.count) * (high - low) + low

    def binades(self, low: float, high: float) -> Array:
        """Magnitudes with evenly spread exponents, from 2^low to 2^high."""
        return np.copysign(np.exp2(self.uniform(low, high)), self.normal())

    def pick(self, *options: float) -> float:
        return options[self.randomness.below(len(options))]

    def sprinkled(self, base: Array, options: list[float], share: float) -> Array:
        at = self.uniform(0, len(options) / share).astype(np.intp)
        return np.where(
            at < len(options), np.array(options, base.dtype).take(at, mode="clip"), base
        )
