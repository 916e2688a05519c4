"""What must hold among a result's elements, where each alone may take several values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import Bounded, Real, finite_magnitude
from opconform.spec.dtypes import Array
from opconform.spec.rounding import widen
from opconform.spec.tolerances import Primitive


@dataclass(frozen=True)
class Relation:
    """`broken` takes a kernel's results, and marks the places at which they do as `fault` says."""

    fault: str
    broken: Callable[..., Array]


class Related(tuple[Real, ...]):
    """A reference's results, with a relation among them."""

    relation: Relation


def related(results: Iterable[Real], relation: Relation) -> Related:
    joined = Related(results)
    joined.relation = relation
    return joined


def conserving(
    gradients: tuple[Real, ...],
    dy: Real,
    pooled: Callable[..., Array],
    dy_pooled: Callable[[Array], Array],
) -> tuple[Real, ...]:
    """Tied elements share `dy` in any way, but the shares add up to it.

    `pooled(*gradients)` and `dy_pooled(dy)` sum over the same groups.
    """
    if not isinstance(dy, Bounded):
        return gradients
    rules = ARITHMETIC.get()
    doubt = pooled(*(np.broadcast_to(each.doubt, each.shape) for each in gradients))
    cells = pooled(*(np.ones(each.shape) for each in gradients))
    terms = cells + dy_pooled(np.ones(dy.shape))
    # Each share is divided, perhaps summed with others, and stored.
    relative = (terms + 2 * Primitive.DIVISION.value) * rules.roundoff + 2 * rules.step_roundoff
    allowed = relative * dy_pooled(dy.magnitude) + terms * rules.narrow_underflow + doubt
    allowed += dy_pooled(np.broadcast_to(dy.reach, dy.shape))
    total = dy_pooled(dy.value)

    def broken(*results: Array) -> Array:
        shares = [widen(result) for result in results]
        finite = np.isfinite(total) & np.isfinite(pooled(*shares))
        rounding = rules.storage.unit_roundoff * pooled(*map(finite_magnitude, shares))
        return np.asarray(finite & (np.abs(pooled(*shares) - total) > allowed + rounding))

    return related(gradients, Relation("The gradients at a tie do not add up to dy", broken))
