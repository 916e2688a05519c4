"""Pooling and resampling."""

from math import prod
from typing import Any

from opconform.spec.choices import Infeasible
from opconform.spec.domain import Call, Picker, Tensor, Values, formatted
from opconform.spec.dtypes import EVERY_DTYPE, NUMBERS, Shape
from opconform.spec.operator import Accuracy, declare
from opconform.spec.spans import Between, Each
from opconform.spec.windows import pooled_size

NOT_EMPTY = "The batch may be empty; no other axis may."
WINDOW_EDGES = (
    "padding is at most half the kernel, and the padded input is at least one window long.",
    "With ceil_mode the last window may overhang, but none starts in the trailing padding.",
    NOT_EMPTY,
)
_PLANES = {"NCHW": Values(along=(2, 3)), "NHWC": Values(along=(1, 2))}
INTERPOLATION_WORK = 12  # the reference weighs the nine cells around each place


def _image(pick: Picker, data_format: str, height: int, width: int, channels: int = 0) -> Tensor:
    channels = channels or pick.size("channels", least=1)
    shape = (pick.size("batch", minor=True), channels, height, width)
    return pick.image("x", shape, data_format, _PLANES[data_format])


def _resampled(x: Tensor, sizes: Shape, taps: int, **attributes: Any) -> Call:
    """A call whose result has other spatial sizes, each element made of `taps` cells."""
    batch, channels = x.shape[0], x.shape[x.channel_axis]
    result = formatted((batch, channels, *sizes), attributes["data_format"])
    work = max(batch, 1) * channels * prod(sizes) * taps
    return Call(x, **attributes).returning(result, work=work)


def _pair(low: int, high: int) -> Each:
    return Each(Between(low, high), Between(low, high))


def _kernel(pick: Picker) -> Shape:
    if pick.one_of("window", "any", rare=("whole image",)) == "whole image":
        return pick.size("height", least=1, minor=True), pick.size("width", least=1)
    kernel: Shape = pick.such_as(
        "kernel",
        *((2, 2), (3, 3), (2, 3), (1, 2)),
        rare=((1, 1), (3, 1), (4, 4), (5, 5), (7, 7), (4, 9), (23, 23), (1, 67), (1, 700)),
        span=_pair(1, 17),
    )
    return kernel


def _pooling(pick: Picker, *flags: str) -> Call:
    data_format, kernel = pick.data_format(), _kernel(pick)
    stride = pick.such_as(
        "stride",
        *((2, 2), (1, 1), (1, 2), (2, 1)),
        rare=((3, 3), (2, 3), (4, 4), (5, 1), (7, 7)),
        span=_pair(1, 17),
    )
    most = tuple(taps // 2 for taps in kernel)
    offered = [(0, 0), most, (0, min(most[1], 1)), (min(most[0], 1), 0)]
    span: Each | None = Each(*(Between(0, limit) for limit in most))
    if "kernel" not in pick.description:
        offered, span = offered[:1], None  # others would change with the sizes
    padding = pick.such_as("padding", *dict.fromkeys(offered), span=span)
    if any(pad > limit for pad, limit in zip(padding, most, strict=True)):
        raise Infeasible("padding")
    options = {name: pick.flag(name) for name in ("ceil_mode", *flags)}
    sizes = [
        pick.size(axis, least=max(taps - 2 * pad, 1), minor=axis != "width")
        for axis, taps, pad in zip(("height", "width"), kernel, padding, strict=True)
    ]
    outputs = tuple(
        pooled_size(size, taps, step, pad, options["ceil_mode"])
        for size, taps, step, pad in zip(sizes, kernel, stride, padding, strict=True)
    )
    window = {"kernel": kernel, "stride": stride, "padding": padding, **options}
    x = _image(pick, data_format, *sizes)
    return _resampled(x, outputs, prod(kernel), **window, data_format=data_format)


@declare(
    Accuracy.SELECTED,
    dtypes=NUMBERS,
    gradient=True,
    gradient_sums=True,
    edges=(
        *WINDOW_EDGES,
        "Padding never wins. A window that holds NaN gives NaN, and its gradient is not judged.",
        "Cells that tie for a window's maximum share its gradient in any way that adds up to it.",
    ),
    known_as="max_pool2d max_pool2d MaxPool",
)
def max_pool2d(pick: Picker) -> Call:
    """The largest element of each window. kernel, stride and padding are pairs (height, width),
    and the padding is the same on both sides.
    """
    return _pooling(pick)


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    sums=True,
    edges=(*WINDOW_EDGES, "Cells that overhang the padding are never counted."),
    known_as="avg_pool2d avg_pool2d AveragePool",
)
def avg_pool2d(pick: Picker) -> Call:
    """The mean of each window, placed as in max_pool2d. With count_include_pad the padding counts
    as zeros; without, it does not count.
    """
    return _pooling(pick, "count_include_pad")


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    sums=True,
    edges=("Windows may overlap, and the result may be larger than x.", NOT_EMPTY),
    known_as="adaptive_avg_pool2d adaptive_avg_pool2d GlobalAveragePool",
)
def adaptive_avg_pool2d(pick: Picker) -> Call:
    """The means of output_size = (height, width) windows. Along an axis of n cells, window i of m
    runs from floor(i * n / m) up to but not including ceil((i + 1) * n / m).
    """
    data_format = pick.data_format()
    # Most models pool the whole image, for which libraries have a kernel of its own.
    if pick.one_of("pooling", "global", "any") == "global":
        output_size = pick.such_as("output_size", (1, 1))
    else:
        rare = ((7, 7), (6, 1), (2, 17), (1, 130))
        output_size = pick.such_as(
            "output_size", (2, 2), (3, 5), (1, 4), rare=rare, span=_pair(1, 64)
        )
    sizes = pick.size("height", least=1, minor=True), pick.size("width", least=1)
    taps = prod(-(-n // m) + (n % m > 0) for n, m in zip(sizes, output_size, strict=True))
    x = _image(pick, data_format, *sizes)
    return _resampled(x, output_size, taps, output_size=output_size, data_format=data_format)


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    gradient_sums=True,
    edges=(
        'align_corners is False in mode "nearest". With it, a result of size 1 reads cell 0.',
        "There is no antialiasing, and coordinates are clamped to the image.",
        "Coordinates may be rounded as any intermediate is. So if a nearest coordinate is within "
        "float32 rounding of a whole number, and n / m is no power of two, either cell is right.",
        'In mode "bilinear", NaN spreads to where it has weight. Otherwise what lies within one '
        "cell of a non-finite value is not judged.",
        NOT_EMPTY,
    ),
    known_as="interpolate interpolate Resize",
)
def interpolate(pick: Picker) -> Call:
    """An image resized to size = (height, width). Along an axis resized from n to m cells, cell i
    reads cell floor(i * n / m) in mode "nearest". In mode "bilinear" it interpolates at
    (i + 0.5) * n / m - 0.5, or with align_corners at i * (n - 1) / (m - 1).
    """
    data_format = pick.data_format()
    mode = pick.one_of("mode", "nearest", "bilinear")
    align_corners = pick.one_of("align_corners", False, *[True] * (mode == "bilinear"))
    size = pick.such_as(
        "size",
        *((2, 4), (3, 5), (6, 6), (1, 17)),
        rare=(
            *((1, 1), (5, 1), (8, 8), (12, 8), (8, 12), (16, 34)),
            *((66, 2), (2, 258), (1030, 1), (1, 4104)),
        ),
        span=_pair(1, 99),
    )
    # Kernels have paths of their own for the usual factors.
    factor = pick.one_of("factor", "any", 2, rare=(1, 0.5, 3, 4))
    sizes = []
    for axis, target in zip(("height", "width"), size, strict=True):
        fixed = None if factor == "any" else max(int(target / factor), 1)
        sizes.append(pick.size(axis, least=fixed or 1, most=fixed, minor=axis != "width"))
    x = _image(pick, data_format, *sizes)
    resizing = {"size": size, "mode": mode, "align_corners": align_corners}
    return _resampled(x, size, INTERPOLATION_WORK, **resizing, data_format=data_format)


def _factor(pick: Picker) -> int:
    return int(pick.such_as("factor", 2, 3, rare=(1, 4, 8), span=Between(1, 16)))


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    gradient=True,
    edges=(NOT_EMPTY,),
    known_as="pixel_shuffle pixel_shuffle DepthToSpace",
)
def pixel_shuffle(pick: Picker) -> Call:
    """Channels become blocks of r x r cells, with r = factor: result[n, c, h * r + i, w * r + j] =
    x[n, (c * r + i) * r + j, h, w]. The channels have that order in both data formats.
    """
    data_format, factor = pick.data_format(), _factor(pick)
    channels = pick.size("channels", least=1, multiple_of=factor**2)
    height, width = pick.size("height", least=1, minor=True), pick.size("width", least=1)
    x = _image(pick, data_format, height, width, channels)
    result = (x.shape[0], channels // factor**2, height * factor, width * factor)
    return Call(x, factor=factor, data_format=data_format).returning(formatted(result, data_format))


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    gradient=True,
    edges=(NOT_EMPTY,),
    known_as="pixel_unshuffle pixel_unshuffle -",
)
def pixel_unshuffle(pick: Picker) -> Call:
    """The inverse of pixel_shuffle: each block of factor x factor cells becomes channels."""
    data_format, factor = pick.data_format(), _factor(pick)
    height = pick.size("height", least=1, multiple_of=factor, minor=True)
    width = pick.size("width", least=1, multiple_of=factor)
    x = _image(pick, data_format, height, width)
    result = (x.shape[0], x.shape[x.channel_axis] * factor**2, height // factor, width // factor)
    return Call(x, factor=factor, data_format=data_format).returning(formatted(result, data_format))
