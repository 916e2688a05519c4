"""The truth about a random operator: the law of its samples."""

from collections.abc import Callable
from dataclasses import dataclass

from opconform.spec.dtypes import Array, DType, Shape


@dataclass(frozen=True)
class Law:
    """Independent samples of one distribution, before they are rounded to `dtype`.

    A kernel makes a sample as `location + scale * standard`, so those two set its rounding error.
    """

    shape: Shape
    dtype: DType
    cdf: Callable[[Array], Array]
    quantile: Callable[[Array], Array]
    location: float
    scale: float
