"""The convolutions, pools, resizings and feature maps of real models, as `layers` has them."""

from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

from opconform.conformance.cases.survey import Survey
from opconform.spec.choices import Description, Option

# Kernel, stride, padding and dilation. The first five are in nearly every network.
_CONVOLUTIONS: tuple[tuple[int, int, Any, int], ...] = (
    *((3, 1, (1, 1), 1), (3, 2, (1, 1), 1), (1, 1, (0, 0), 1), (1, 2, (0, 0), 1)),
    *((7, 2, (3, 3), 1), (3, 1, (2, 2), 2), (5, 1, (2, 2), 1), (5, 2, (2, 2), 1)),
    *((3, 2, "SAME", 1), (7, 1, (3, 3), 1), (2, 2, (0, 0), 1), (4, 4, (0, 0), 1)),
    *((4, 2, (1, 1), 1), (2, 1, "SAME", 1), (4, 1, (3, 0), 1), (11, 4, (2, 2), 1)),
    *((3, 2, (0, 1), 1), (3, 1, (0, 0), 1), (3, 2, (0, 0), 1)),
    *((8, 4, (0, 0), 1), (9, 1, (4, 4), 1), (14, 14, (0, 0), 1), (16, 16, (0, 0), 1)),
    *((3, 1, (6, 6), 6), (3, 1, (12, 12), 12), (13, 1, (6, 6), 1), (7, 4, (3, 3), 1)),
)
_POOLS = ((2, 2, 0), (3, 2, 1), (3, 2, 0), (3, 1, 1), (5, 1, 2), (7, 7, 0), (13, 1, 6))
_KERNEL_SIZES = ("kernel_side", "kernel_depth", "kernel_height", "kernel_width")
_FORMATS = ("NCHW", "NHWC")


def _image(stride: int, is_odd: int, data_format: str) -> Description:
    """Three or four windows on each axis, with or without a cell left over."""
    side = 2 * stride + 2 - is_odd
    sizes = {"width": side + 2 * stride, "height": side, "depth": 1 + is_odd, "batch": 2}
    return {"data_format": data_format, **sizes}


def _convolutions(rank: int) -> Iterator[Description]:
    turns = cycle((0, 1, 3, 2, 1))
    for index, (kernel, stride, padding, dilation) in enumerate(_CONVOLUTIONS):
        window = {
            **dict.fromkeys(_KERNEL_SIZES, kernel),
            "stride": (stride,) * rank,
            "padding": padding if isinstance(padding, str) else (padding,) * rank,
            "dilation": (dilation,) * rank,
        }
        for grouping, data_format in product(("any", "depthwise"), _FORMATS):
            is_usual = index < 5 or (grouping == "depthwise" and kernel in (5, 7) and stride == 1)
            for turn in (0, 1, 2) if is_usual else (next(turns),):
                wide, is_odd = turn < 2, turn % 2
                if grouping == "depthwise":
                    widths = {"groups": 16 if wide else 19, "filters": 1}
                else:
                    channels = 3 if kernel >= 5 or not wide else 32 if kernel == 1 else 16
                    widths = {"groups": 1, "channels": channels}
                    widths["filters"] = 16 if wide else 20
                options = {"grouping": grouping, "bias": turn != 1, "residual": turn == 0}
                image = _image(stride, is_odd, data_format)
                if stride > 4:  # a row of patches, since each is large
                    image |= {"height": 1, "depth": 1, "width": stride + 1, "batch": 1 + is_odd}
                yield window | options | widths | image
    for data_format in _FORMATS:
        flat = {"kernel_height": 1, "kernel_width": 7, "kernel_depth": 1, "padding": "SAME"}
        yield {**flat, "groups": 1, **_image(2, 0, data_format)}
        for side in (1, 3):
            late = {
                "kernel_side": side,
                "padding": "SAME",
                "groups": 1,
                "channels": 8,
                "filters": 8,
            }
            yield {**late, "data_format": data_format, "width": 14, "height": 14, "depth": 1}
        speech = {"kernel_width": 128, "kernel_height": 1, "kernel_depth": 1, "width": 5}
        yield {**speech, "data_format": data_format, "groups": 2, "height": 1, "depth": 1}
        column = {"kernel_height": 3, "kernel_width": 1, "height": 1, "grouping": "depthwise"}
        yield {**column, "data_format": data_format, "groups": 4, "filters": 1}
        planar = {"kernel_height": 3, "kernel_width": 3, "kernel_depth": 1, "stride": (2,) * rank}
        yield {**planar, "groups": 1, **_image(2, 1, data_format), "depth": 4}
        small = {"data_format": data_format, "width": 2, "height": 2, "depth": 1, "batch": 1}
        yield {"groups": 1, "channels": 67, "filters": 69, **small}


def _narrow_windows(rank: int) -> Iterator[Description]:
    """Kernels wider than the input: one or two outputs a row, and taps that see only padding."""
    widths: tuple[Description, ...] = (
        {"groups": 2, "grouping": "depthwise", "filters": 5},
        {"groups": 1, "channels": 17, "filters": 1},
        {"groups": 1, "channels": 3, "filters": 17},
    )
    storages: tuple[Description, ...] = (
        *({"data_format": each} for each in _FORMATS),
        {"data_format": "NCHW", "x_layout": "channels_last"},
    )
    shapes = ((4, 1, 2, 2), (3, 2, 2, 1), (5, 1, 1, 2), (3, 1, 2, 3))
    for (taps, pad, stride, tall), width, storage in product(shapes, widths, storages):
        yield (
            width
            | storage
            | {
                "kernel_width": taps,
                "kernel_height": tall,
                "kernel_depth": 1,
                "bias": taps == 5,
                "width": 1,
                "height": tall,
                "depth": 1,
                "batch": 1 + taps // 5,
                "stride": (*(1,) * (rank - 1), stride),
                "padding": (*((0, 0),) * (rank - 1), (pad, pad)),
            }
        )
    # Outputs that see nothing but padding.
    for stride, dilation, storage, side in product((1, 2), (1, 2), storages, (1, 3)):
        sizes = {"groups": 1, "height": 7, "depth": 1}
        sizes |= dict.fromkeys(("channels", "filters", "width"), side)
        window = {"stride": (stride,) * rank, "dilation": (dilation,) * rank}
        yield (
            sizes | storage | window | {"kernel_side": 1, "padding": ((1, 1),) * rank, "bias": True}
        )


def _pools() -> Iterator[Description]:
    for (kernel, stride, padding), data_format, turn in product(_POOLS, _FORMATS, range(4)):
        window = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "padding": (padding,) * 2}
        options = {"ceil_mode": turn > 1, "count_include_pad": turn in (1, 2)}
        channels = {"channels": 16 if turn in (0, 3) else 5}
        wide = {"width": 18 * stride + 1} if turn == 1 and kernel < 7 else {}
        yield window | options | channels | _image(stride, turn % 2, data_format) | wide


def _square_windows() -> Iterator[Description]:
    """Code is generated for each kernel and stride. A lone element has nothing but its padding."""
    flags = [{"ceil_mode": turn > 1, "count_include_pad": turn % 2 > 0} for turn in range(4)]
    formats = cycle((*_FORMATS, *_FORMATS, _FORMATS[0]))
    for kernel, stride, is_padded, options in product((2, 3, 4, 5, 7), (1, 2, 3, 4), (0, 1), flags):
        padding = kernel // 2 * is_padded
        window = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "padding": (padding,) * 2}
        small = window | options | {"channels": 1, "batch": 1}
        yield small | {"data_format": next(formats), "height": stride + 1, "width": stride + 2}
        if is_padded and kernel == stride:
            yield small | {"height": 1, "width": 1}


def _feature_maps(survey: Survey) -> Iterator[Description]:
    """From a network's input to its pooled features, under each mode."""
    modes = [option for option in survey.own if option.name in ("mode", "training")]
    maps = ((3, 17, 19), (64, 7, 7), (128, 4, 4), (32, 1, 1), (5, 7, 1), (5, 1, 7))
    for (channels, height, width), data_format in product(maps, _FORMATS):
        sizes = {"channels": channels, "height": height, "width": width, "groups": 1}
        if "groups" in survey.choices and channels > 3:
            sizes |= {"groups": 8, "channels": channels // 8}
        for chosen in product(*(option.common for option in modes)):
            options = {option.name: value for option, value in zip(modes, chosen, strict=True)}
            yield {"data_format": data_format, **sizes, **options}
            if min(height, width) == 1 < max(height, width):  # its strides fit either format
                yield {"data_format": "NCHW", "x_layout": "channels_last", **sizes, **options}


def _resizings() -> Iterator[Description]:
    """Up and down by whole factors, in portrait and in landscape."""
    modes = (("nearest", False), ("bilinear", False), ("bilinear", True))
    formats = cycle((*_FORMATS, *_FORMATS, _FORMATS[0]))
    for (mode, corners), size, factor in product(modes, ((12, 8), (8, 12)), (2, 4, 0.5)):
        options = {"mode": mode, "align_corners": corners, "data_format": next(formats)}
        yield {**options, "size": size, "factor": factor}
        if factor == 2:
            yield {**options, "size": size, "height": size[0] // 2, "width": size[1] // 4}
            yield {**options, "size": size, "height": size[0] // 4, "width": size[1] // 2}


def _inexact_ratios(survey: Survey) -> Iterator[Description]:
    """Up and down between n and m cells, where n * float32(m / n) is just above or below m."""
    name = "size" if "size" in survey.choices else "output_size"
    for (a, b), mode in product(((11, 13), (13, 14), (3, 21), (3, 37)), ("nearest", "bilinear")):
        if name == "size" or mode == "nearest":
            sizes = {"height": a, "width": b, "channels": 2, "batch": 1}
            yield {**sizes, name: (b, a), "mode": mode, "pooling": "any"}


def image_layers(survey: Survey) -> Iterator[Description]:
    choices = survey.choices
    if "align_corners" in choices or "output_size" in choices:
        yield from _inexact_ratios(survey)
    if "kernel_side" in choices and isinstance(stride := choices["stride"], Option):
        yield from _convolutions(len(stride.simplest))
        yield from _narrow_windows(len(stride.simplest))
    elif "ceil_mode" in choices:
        yield from _pools()
        yield from _square_windows()
    elif "align_corners" in choices:
        yield from _resizings()
    else:
        yield from _feature_maps(survey)
