"""The geometry of sliding windows, which domains, references and adapters all need."""

from collections.abc import Sequence

type Pads = tuple[tuple[int, int], ...]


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


def convolved_sizes(
    padding: str | Pads,
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    """How many windows of a convolution each axis has."""
    pads = explicit_pads(padding, sizes, kernel, stride, dilation)
    return [
        (size + sum(pad) - reach(taps, spread)) // step + 1
        for size, pad, taps, step, spread in zip(sizes, pads, kernel, stride, dilation, strict=True)
    ]


def transposed_window(
    padding: str | Pads,
    sizes: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> tuple[Pads, tuple[int, ...], tuple[int, ...]]:
    """What a transposed convolution crops, what it appends, and the sizes of its result.

    The second is the frameworks' output padding. It is zero unless "SAME" has to lengthen the
    result to size * stride.
    """
    strided = [size * step for size, step in zip(sizes, stride, strict=True)]
    pads = explicit_pads(padding, strided, kernel, stride, dilation)
    cropped = tuple(
        (size - 1) * step + reach(taps, spread) - sum(pad)
        for size, taps, step, spread, pad in zip(sizes, kernel, stride, dilation, pads, strict=True)
    )
    outputs = tuple(strided) if padding == "SAME" else cropped
    return pads, tuple(a - b for a, b in zip(outputs, cropped, strict=True)), outputs


def pooled_size(size: int, kernel: int, stride: int, padding: int, ceil_mode: bool) -> int:
    """How many pooling windows an axis has. None starts in the trailing padding."""
    room = size + 2 * padding - kernel
    last = -(-room // stride) if ceil_mode else room // stride
    return last if last * stride >= size + padding else last + 1
