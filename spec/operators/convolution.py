"""Convolutions."""

from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from opconform.spec.domain import SPATIAL_AXES, Call, Picker, formatted
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Accuracy, declare
from opconform.spec.spans import Between, Each
from opconform.spec.windows import convolved_sizes, reach, transposed_window

EDGES = (
    "A non-finite weight is not judged at the outputs where it meets padding.",
    "The batch may be empty; no other axis may. The padded input is at least one window long.",
)
# A matrix product costs the reference far less for each term than an elementwise step does.
TERMS_PER_ELEMENT = 24
LONGEST_KERNEL = 300
ACTIVATIONS = ("relu", "identity", "silu", "gelu", "sigmoid", "relu6", "hardswish", "tanh")
ACTIVATION_WORK = 4


@cache
def per_axis(rank: int, *patterns: tuple[Any, ...]) -> tuple[Any, ...]:
    """Patterns written for three axes, cut to the last `rank`."""
    return tuple(dict.fromkeys(pattern[-rank:] for pattern in patterns))


@dataclass
class Window:
    """The choices that all convolutions share."""

    groups: int
    channels: int
    filters: int
    batch: int
    axes: tuple[str, ...]
    kernel: Shape
    attributes: dict[str, Any]

    def work(self, places: int, channels: int, filters: int) -> int:
        """The cost of gathering `channels` at each of the places, for so many filters."""
        taps = max(self.batch, 1) * places * prod(self.kernel) * channels
        return taps // 4 + taps * filters // self.groups // TERMS_PER_ELEMENT


def _window(pick: Picker, rank: int) -> Window:
    data_format = pick.data_format()
    groups = pick.size("groups", least=1, most=4200, minor=True)
    depthwise = pick.one_of("grouping", "any", "depthwise") == "depthwise"
    channels = pick.size(
        "channels", least=1, multiple_of=groups, most=groups if depthwise else None
    )
    filters = pick.size("filters", least=1, multiple_of=groups)
    axes = SPATIAL_AXES[:rank][::-1]
    # Libraries have special paths for 1 x 1 and 3 x 3, which independent sizes seldom reach.
    side = pick.one_of("kernel_side", "any", 1, 3, rare=(2, 4, 5, 7, 11))
    least, most = (1, LONGEST_KERNEL) if side == "any" else (side, side)
    kernel = tuple(pick.size(f"kernel_{a}", least=least, most=most, minor=True) for a in axes)
    stride = pick.such_as(
        "stride",
        *per_axis(rank, (1, 1, 1), (2, 2, 2), (1, 1, 2), (1, 2, 1)),
        rare=per_axis(rank, (3, 3, 3), (1, 2, 3), (2, 3, 1), (4, 4, 4), (2, 1, 5), (1, 2, 16)),
        span=Each(*[Between(1, 32)] * rank),
    )
    dilation = pick.such_as(
        "dilation",
        *per_axis(rank, (1, 1, 1), (2, 2, 2), (1, 1, 2), (1, 2, 1)),
        rare=per_axis(rank, (3, 3, 3), (1, 2, 3), (2, 3, 1), (1, 4, 9)),
        span=Each(*[Between(1, 24)] * rank),
    )
    none, one, two = (0, 0), (1, 1), (2, 2)
    padding = pick.such_as(
        "padding",
        *per_axis(rank, (none,) * 3, (one,) * 3, (one, none, two), ((0, 1), (2, 1), (0, 1))),
        "SAME",
        "VALID",
        rare=per_axis(
            rank,
            (none, none, one),
            (none, one, none),
            (two, two, two),
            ((3, 3),) * 3,
            ((0, 1),) * 3,
            ((1, 0),) * 3,
            ((3, 0),) * 3,
            (none, (0, 3), (2, 0)),
            ((2, 0), (1, 2), (4, 3)),
        ),
        span=Each(*[Each(Between(0, 24), Between(0, 24))] * rank),
    )
    attributes = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    batch = pick.size("batch", minor=True)
    attributes["data_format"] = data_format
    return Window(groups, channels, filters, batch, axes, kernel, attributes)


def convolution(pick: Picker, rank: int) -> Call:
    window = _window(pick, rank)
    stride, padding, dilation, groups, data_format = window.attributes.values()
    spans = [reach(taps, spread) for taps, spread in zip(window.kernel, dilation, strict=True)]
    sizes = []
    for index, (axis, span) in enumerate(zip(window.axes, spans, strict=True)):
        padded = span if padding == "SAME" else 0 if padding == "VALID" else sum(padding[index])
        sizes.append(pick.size(axis, least=max(span - padded, 1), minor=axis != "width"))
    outputs = convolved_sizes(padding, sizes, window.kernel, stride, dilation)
    call = Call(
        pick.image("x", (window.batch, window.channels, *sizes), data_format),
        pick.tensor("weight", (window.filters, window.channels // groups, *window.kernel)),
        pick.tensor("bias", (window.filters,), optional=True),
        **window.attributes,
    )
    result = formatted((window.batch, window.filters, *outputs), data_format)
    return call.returning(result, work=window.work(prod(outputs), window.channels, window.filters))


@declare(Accuracy.WHOLE_RANGE, gradient=True, sums=True, edges=EDGES, known_as="conv2d conv2d Conv")
def conv2d(pick: Picker) -> Call:
    """Cross-correlation plus an optional bias. The weight is (filters, channels / groups,
    kernel_height, kernel_width) in both data formats. stride and dilation are pairs. padding is
    ((top, bottom), (left, right)), "SAME" (the odd cell goes last) or "VALID".
    """
    return convolution(pick, 2)


@declare(Accuracy.WHOLE_RANGE, gradient=True, sums=True, edges=EDGES, known_as="conv1d conv1d Conv")
def conv1d(pick: Picker) -> Call:
    """conv2d along one axis. stride, dilation and an explicit padding have one entry."""
    return convolution(pick, 1)


@declare(Accuracy.WHOLE_RANGE, gradient=True, sums=True, edges=EDGES, known_as="conv3d conv3d Conv")
def conv3d(pick: Picker) -> Call:
    """conv2d along three axes. stride, dilation and an explicit padding have three entries."""
    return convolution(pick, 3)


@declare(
    Accuracy.WHOLE_RANGE,
    gradient=True,
    sums=True,
    edges=(
        "A non-finite weight is not judged at the outputs that it does not reach.",
        "An output that no input reaches holds the bias.",
        "The batch may be empty; no other axis may.",
    ),
    known_as="conv_transpose2d conv2d_transpose ConvTranspose",
)
def conv2d_transpose(pick: Picker) -> Call:
    """The gradient of conv2d with respect to its input, plus an optional bias. The weight is
    (channels, filters / groups, kernel_height, kernel_width) in both data formats. Each axis grows
    to (size - 1) * stride + (kernel - 1) * dilation + 1, and padding is then cropped from it.
    "VALID" crops nothing. "SAME" gives size * stride, and crops or adds the odd cells last.
    """
    window = _window(pick, 2)
    stride, padding, dilation, groups, data_format = window.attributes.values()
    sizes = []
    for index, axis in enumerate(window.axes):
        cropped = 0 if isinstance(padding, str) else sum(padding[index])
        lacking = max(cropped + 1 - reach(window.kernel[index], dilation[index]), 0)
        sizes.append(pick.size(axis, least=1 - -lacking // stride[index], minor=axis != "width"))
    outputs = transposed_window(padding, sizes, window.kernel, stride, dilation)[2]
    call = Call(
        pick.image("x", (window.batch, window.channels, *sizes), data_format),
        pick.tensor("weight", (window.channels, window.filters // groups, *window.kernel)),
        pick.tensor("bias", (window.filters,), optional=True),
        **window.attributes,
    )
    result = formatted((window.batch, window.filters, *outputs), data_format)
    work = 2 * window.work(prod(sizes), window.filters, window.channels)
    return call.returning(result, work=work)


@declare(
    Accuracy.MODERATE_RANGE,
    gradient=True,
    sums=True,
    edges=(*EDGES, "The edge cases of the activation hold too."),
    known_as="mkldnn._convolution_pointwise fused_conv2d -",
)
def fused_conv2d(pick: Picker) -> Call:
    """activation(conv2d(x, weight, bias) + residual), rounded once. The optional residual has the
    shape and data format of the result. activation is "identity" or an operator's name; "gelu" is
    the exact one.
    """
    activation = pick.one_of("activation", *ACTIVATIONS[:4], rare=ACTIVATIONS[4:])
    plain = convolution(pick, 2)
    residual = pick.tensor("residual", plain.result, optional=True)
    residual.channel_axis = plain.tensors[0].channel_axis
    call = Call(*plain.tensors, residual, activation=activation, **plain.attributes)
    return call.returning(plain.result, work=plain.work + ACTIVATION_WORK * residual.size)
