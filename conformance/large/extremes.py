"""Inputs beyond the moderate range, where the order of several steps decides what overflows."""

from collections.abc import Sequence

import numpy as np

from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.parts import part_of, tiles
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Truth, evaluate
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.operator import Operator
from opconform.spec.rounding import widen
from opconform.spec.tolerances import MODERATE_EXPONENT


@np.errstate(all="ignore")
def is_beyond_moderate(values: Array) -> Array:
    """Marks the finite values beyond it, on either side. Zero is within it."""
    size = np.abs(widen(values))
    large = (size > 2.0**MODERATE_EXPONENT) & (size < np.inf)
    return np.asarray(large | (size < 2.0**-MODERATE_EXPONENT) & (size > 0))


def _floats(inputs: Sequence[Array | None]) -> dict[int, Array]:
    return {
        position: x
        for position, x in enumerate(inputs)
        if x is not None and x.size and BY_NUMPY[x.dtype].is_float
    }


def has_extremes(inputs: Sequence[Array | None]) -> bool:
    parts = (part_of(x, place) for x in _floats(inputs).values() for _, place in tiles(x.shape))
    return any(is_beyond_moderate(part).any() for part in parts)


def evaluate_without_extremes(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes, rules: Arithmetic
) -> Truth:
    """As `evaluate`, but what depends on an extreme input is unjudged, and nothing else is."""
    hidden, doubted = list(inputs), {}
    for position, x in _floats(inputs).items():
        if (extreme := is_beyond_moderate(x)).any():
            # As NaN, since a kernel's overflow may get past a mask as a NaN does.
            hidden[position] = np.where(extreme, np.array(np.nan, x.dtype), x)
            doubted[position] = extreme
    return evaluate(operator, hidden, attributes, rules, doubted)
