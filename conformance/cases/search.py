"""The Hypothesis search over a space of cases."""

import random

import hypothesis
from hypothesis import strategies

from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.space import Plan, Space

# Into every other kind of draw Hypothesis mixes constants that it finds in the modules of the
# running program, so one seed would give other cases after an unrelated edit.
_BIT = strategies.booleans()
BITS_PER_DRAW = 14
HANDFUL = 8


@strategies.composite
def plans(draw: strategies.DrawFn, space: Space, scale: int = 1, salt: str = "") -> list[Plan]:
    """A strategy for a handful of plans, since an example costs as much as drawing ten."""
    dice = random.Random(f"{salt} {[draw(_BIT) for _ in range(BITS_PER_DRAW)]}").random
    return [*filter(None, (draw_any(space, dice, scale=scale) for _ in range(HANDFUL)))]


def searched_plans(space: Space, *, count: int, scale: int, seed: int) -> list[Plan]:
    """Hypothesis only generates here: kernels that crash or vary must not run under it."""
    found: list[Plan] = []
    salt = f"{seed} {space.operator.name} {space.dtype}"

    @hypothesis.seed(salt)
    @hypothesis.settings(
        max_examples=-(-count // HANDFUL),
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    @hypothesis.given(plans(space, scale, salt))
    def collect(handful: list[Plan]) -> None:
        found.extend(handful)

    collect()
    return found[:count]
