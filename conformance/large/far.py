"""Cases whose offsets pass 2^31: a small tensor with one very large stride."""

from dataclasses import dataclass

from opconform.backends.far import KINDS
from opconform.conformance.cases.boundaries import FixedCases
from opconform.conformance.cases.space import Plan, Space

COUNT = 12


@dataclass(frozen=True)
class FarSpace(Space):
    """In each of its cases, one tensor's slowest axis is spread over more than 2^31 elements."""


def far_space(space: Space, arrays: str) -> FarSpace | None:
    """None for a kernel that takes no gaps between its elements, and for 8-byte elements."""
    if arrays not in KINDS or "sliced" not in space.layouts or space.dtype.size > 4:
        return None
    return FarSpace(space.operator, space.dtype, space.only, ("contiguous",), space.finite_only)


def far_plans(space: FarSpace, seed: int) -> list[Plan]:
    plans = [
        plan
        for plan in FixedCases(space).small()
        if plan.description.get("values") in ("normal", "integers")
        and plan.call.present
        and all(2 < tensor.size <= 2**12 for tensor in plan.call.present[:1])
    ]
    spread = plans[:: max(len(plans) // COUNT, 1)]
    return [plan.seeded(seed, "far", index) for index, plan in enumerate(spread)]
