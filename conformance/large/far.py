"""Cases whose offsets pass 2^31: a small tensor with one very large stride."""

from dataclasses import dataclass

from opconform.backends.far import KINDS
from opconform.conformance.cases.space import SINGLE, Plan, Space

COUNT = 12


@dataclass(frozen=True)
class FarSpace(Space):
    """In each of its cases, one tensor's slowest axis is spread over more than 2^31 elements."""


def far_space(space: Space, arrays: str) -> FarSpace | None:
    """None for a kernel that takes no gaps between its elements, and for 8-byte elements."""
    if arrays not in KINDS or "sliced" not in space.layouts or space.dtype.size > 4:
        return None
    return FarSpace(space.operator, space.dtype, space.only, ("contiguous",), space.finite_only)


def far_plans(space: FarSpace, earlier: list[Plan]) -> list[Plan]:
    """Some of the small plans that have run, with plain values."""
    small = [p for p in earlier if p.call.cost <= 2**12 and any(x.size > 2 for x in p.call.present)]
    plain = {"values": "normal", "sequence": SINGLE}
    spread = small[:: max(len(small) // COUNT, 1)]
    plans = (space.described(plan.description | plain, plan.seed) for plan in spread)
    return [plan for plan in plans if plan]
