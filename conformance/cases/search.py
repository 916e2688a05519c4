"""The Hypothesis search over a space of cases."""

from collections.abc import Iterator

import hypothesis
from hypothesis import strategies

from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.space import Plan, Space

_ROLL_BITS, _ROLLS_PER_DRAW = 24, 8
# Hypothesis mixes in constants that it finds in the modules of the running program, so one seed
# would give other cases after an unrelated edit. No program has a constant in this range.
_FAR = 3**131 >> _ROLL_BITS * _ROLLS_PER_DRAW << _ROLL_BITS * _ROLLS_PER_DRAW
_DRAWS = strategies.integers(_FAR, _FAR + 2 ** (_ROLL_BITS * _ROLLS_PER_DRAW) - 1)


@strategies.composite
def plans(draw: strategies.DrawFn, space: Space, scale: int = 1) -> Plan | None:
    """A strategy for the plans of a space; None where the choices contradict a restriction."""

    def rolls() -> Iterator[float]:
        while True:
            bits = draw(_DRAWS)
            for _ in range(_ROLLS_PER_DRAW):
                bits, roll = divmod(bits, 2**_ROLL_BITS)
                yield roll / 2**_ROLL_BITS

    return draw_any(space, rolls().__next__, scale=scale)


def searched_plans(space: Space, *, count: int, scale: int, seed: int) -> list[Plan]:
    """Hypothesis only generates here: kernels that crash or vary must not run under it."""
    found: list[Plan] = []

    @hypothesis.seed(f"{seed} {space.operator.name} {space.dtype}")
    @hypothesis.settings(
        max_examples=count,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    @hypothesis.given(plans(space, scale))
    def collect(plan: Plan | None) -> None:
        if plan is not None:
            found.append(plan)

    collect()
    return found
