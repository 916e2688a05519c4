"""The Hypothesis search over a space of cases."""

import random
from collections.abc import Callable

import hypothesis
from hypothesis import strategies

from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.roomy import draw_roomy
from opconform.conformance.cases.space import Plan, Space

# Into every other kind of draw Hypothesis mixes constants that it finds in the modules of the
# running program, so one seed would give other cases after an unrelated edit.
_BIT = strategies.booleans()
BITS_PER_DRAW = 14
HANDFUL = 32
Drawer = Callable[[random.Random], Plan | None]


@strategies.composite
def plans(draw: strategies.DrawFn, drawer: Drawer, size: int, salt: str) -> list[Plan]:
    """A strategy for a handful of plans, since an example costs as much as drawing ten."""
    rng = random.Random(f"{salt} {[draw(_BIT) for _ in range(BITS_PER_DRAW)]}")
    return [*filter(None, (drawer(rng) for _ in range(size)))]


def searched_plans(space: Space, *, anywhere: int, roomy: int, scale: int, seed: int) -> list[Plan]:
    """About so many plans from anywhere in the space, and so many roomy ones.

    Hypothesis only generates here: kernels that crash or vary must not run under it.
    """
    found: list[Plan] = []
    salt, count = f"{seed} {space.operator.name} {space.dtype}", anywhere + roomy
    examples = -(-count // HANDFUL)

    def drawer(rng: random.Random) -> Plan | None:
        if rng.random() * count < roomy:
            return draw_roomy(space, rng, scale=scale)
        return draw_any(space, rng.random, scale=scale)

    @hypothesis.seed(salt)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    @hypothesis.given(plans(drawer, -(-count // examples), salt))
    def collect(handful: list[Plan]) -> None:
        found.extend(handful)

    collect()
    return found
