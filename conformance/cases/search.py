"""The Hypothesis search over a space of cases."""

import hashlib
import struct
from collections.abc import Iterator

import hypothesis
from hypothesis import strategies

from opconform.conformance.cases.drawing import draw_any
from opconform.conformance.cases.space import Plan, Space

# Into every other kind of draw Hypothesis mixes constants that it finds in the modules of the
# running program, so one seed would give other cases after an unrelated edit.
_BIT = strategies.booleans()
BITS_PER_DRAW = 14


@strategies.composite
def plans(draw: strategies.DrawFn, space: Space, scale: int = 1, salt: str = "") -> Plan | None:
    """A strategy for the plans of a space; None where the choices contradict a restriction."""

    def rolls() -> Iterator[float]:
        history = hashlib.shake_128(salt.encode())
        while True:
            history.update(bytes(draw(_BIT) for _ in range(BITS_PER_DRAW)))
            yield from (word / 2**32 for word in struct.unpack("<32I", history.digest(128)))

    return draw_any(space, rolls().__next__, scale=scale)


def searched_plans(space: Space, *, count: int, scale: int, seed: int) -> list[Plan]:
    """Hypothesis only generates here: kernels that crash or vary must not run under it."""
    found: list[Plan] = []
    salt = f"{seed} {space.operator.name} {space.dtype}"

    @hypothesis.seed(salt)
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
    @hypothesis.given(plans(space, scale, salt))
    def collect(plan: Plan | None) -> None:
        if plan is not None:
            found.append(plan)

    collect()
    return found
