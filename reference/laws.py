"""The truth about a random operator: the law of its samples."""

from collections.abc import Callable
from dataclasses import dataclass

from opconform.reference.bounded import Real
from opconform.spec.dtypes import Array, DType, Shape


@dataclass(frozen=True)
class Law:
    """A tensor of independent samples."""

    shape: Shape
    dtype: DType


@dataclass(frozen=True)
class Continuous(Law):
    """Samples of one distribution, before they are rounded to `dtype`.

    A kernel makes a sample as `location + scale * standard`, so those two set its rounding error.
    `grain` is how far the probability of a sample below any value may be off, if the law allows
    fewer random bits than the judge does.
    """

    cdf: Callable[[Array], Array]
    quantile: Callable[[Array], Array]
    location: float
    scale: float
    grain: float = 0.0


@dataclass(frozen=True)
class Coins(Law):
    """Each element is `heads` with probability `chance`, and else zero. Both broadcast."""

    chance: Array
    heads: Real
