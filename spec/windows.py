"""The geometry of sliding windows, which domains, references and adapters all need."""

from collections.abc import Sequence
from typing import TypeAlias

Pads: TypeAlias = tuple[tuple[int, int], ...]


def reach(kernel: int, dilation: int) -> int:
    """How many input cells a window spans."""
    return (kernel - 1) * dilation + 1


def explicit_pads(
    padding: str | Pads,
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> Pads:
    """(before, after) for each spatial axis. "SAME" puts the odd cell last."""
    if not isinstance(padding, str):
        return padding
    if padding == "VALID":
        return ((0, 0),) * len(sizes)
    totals = (
        max((-(-size // step) - 1) * step + reach(taps, spread) - size, 0)
        for size, taps, step, spread in zip(sizes, kernel, stride, dilation, strict=True)
    )
    return tuple((total // 2, total - total // 2) for total in totals)
