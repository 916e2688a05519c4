"""Relaxed kernels keep intermediates in the storage dtype, whose range is narrow too.

Over several steps, the order then decides what overflows or underflows, as it does in float32
beyond the moderate range. These rules add nothing for bfloat16, which has float32's range.
"""

from typing import Any

import numpy as np

from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import Bounded
from opconform.spec.operator import ELEMENTWISE_FAMILIES, Accuracy, Operator

# How far constants and bounded factors may take an intermediate from the result.
FACTOR = 16


def applies(rules: Arithmetic) -> bool:
    return rules.narrow and rules.accuracy is Accuracy.MODERATE_RANGE


def input_radius(x: Bounded, operator: Operator, rules: Arithmetic) -> Any:
    """Inputs whose product with another leaves the normal range are unjudged. None if none is.

    One in 160 normal values is that small in float16, which would leave no long row judged. So
    outside the elementwise families a small one only gets the error of being scaled down first.
    """
    large = x.magnitude > rules.storage.highest**0.5 / 2
    small = (x.magnitude < rules.storage.smallest_normal**0.5) & (x.magnitude > 0)
    if not (large.any() or small.any()):
        return None
    lost = np.inf if operator.family in ELEMENTWISE_FAMILIES else 4 * rules.narrow_underflow
    return np.where(large, np.inf, np.where(small, lost, 0))


def result_radius(x: Bounded, rules: Arithmetic) -> Any:
    """Near either end of the range, an intermediate may have left it."""
    if x.radius is None or rules.storage.size == 1:  # float8 has no range to spare
        return x.radius
    highest = rules.storage.highest
    near_overflow = (x.magnitude > highest / FACTOR) & (x.magnitude < highest * FACTOR)
    underflow = FACTOR * rules.storage.smallest_subnormal * (x.radius > 0)
    return np.where(near_overflow, np.inf, x.radius + underflow)
