"""What several adapters must work out about shapes."""

from collections.abc import Sequence
from typing import Any


def axes_after(x: Any, y: Any, axis: int) -> int:
    """In elementwise_div, how many axes of `x` follow those that `y` lines up with."""
    return 0 if axis == -1 else int(x.ndim - axis - y.ndim)


def lined_up(x: Any, y: Any, axis: int) -> Any:
    """The divisor of elementwise_div, as a view that broadcasts against `x`."""
    ones = axes_after(x, y, axis)
    return y[(..., *[None] * ones)] if ones else y


def spatial_sizes(x: Any, data_format: str) -> Sequence[int]:
    return tuple(x.shape[2:] if data_format == "NCHW" else x.shape[1:-1])
