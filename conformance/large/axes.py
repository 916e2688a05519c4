"""Names the axes along which a catalogue operator works independently, so it can be cut there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.windows import convolved_sizes, pooled_size

type Labels = tuple[str | None, ...]  # for each axis; None where it cannot be cut
type Shapes = Sequence[Any]  # a shape for each tensor, None for an absent one
type Attributes = Mapping[str, Any]


def _largest(shapes: Shapes) -> int:
    return max((prod(shape) for shape in shapes if shape is not None), default=0)


@dataclass(frozen=True)
class Axes:
    """Axes with one label are cut together. Inputs are labelled from their last axis.

    `work` gives the size of the largest intermediate, for inputs of any shapes.
    """

    inputs: Sequence[Labels] = ()
    outputs: Sequence[Labels] = ()
    work: Callable[[Shapes], int] = _largest


def _numbered(count: int) -> Labels:
    return tuple(f"axis {axis - count}" for axis in range(count))


def _only(rank: int, **places: int) -> Labels:
    labels = {axis % max(rank, 1): label for label, axis in places.items()}
    return tuple(labels.get(axis) for axis in range(rank))


def _elementwise(shapes: Shapes, _: Attributes) -> Axes:
    labels = _numbered(max(len(shape) for shape in shapes if shape is not None))
    return Axes([labels] * len(shapes), [labels])


def _along(labels: Labels, first: int | None, shape: Shape | None) -> Labels:
    return labels if first is None else labels[first:][: len(shape or ())]


def _aligned_at_axis(shapes: Shapes, attributes: Attributes) -> Axes:
    labels = _numbered(len(shapes[0]))
    return Axes([labels, *(_along(labels, attributes["axis"], s) for s in shapes[1:])], [labels])


def _elementwise_div(shapes: Shapes, attributes: Attributes) -> Axes:
    return (_elementwise if attributes["axis"] == -1 else _aligned_at_axis)(shapes, attributes)


def _channel_axis(attributes: Attributes) -> int:
    return 1 if attributes["data_format"] == "NCHW" else -1


def _prelu(shapes: Shapes, attributes: Attributes) -> Axes:
    labels = _numbered(len(shapes[0]))
    by_mode = {"all": (), "channel": (labels[_channel_axis(attributes)],), "element": labels}
    return Axes([labels, by_mode[attributes["mode"]]], [labels])


def _reduction(shapes: Shapes, attributes: Attributes, *, kept: bool = True) -> Axes:
    rank, axis = len(shapes[0]), attributes["axis"]
    listed = range(rank) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    reduced = {each % max(rank, 1) for each in listed}
    labels = tuple(None if at in reduced else label for at, label in enumerate(_numbered(rank)))
    result = labels if attributes.get("keepdims", kept) else tuple(filter(None, labels))
    return Axes([labels], [result] * (2 if "k" in attributes else 1))


def _index_reduction(shapes: Shapes, attributes: Attributes) -> Axes:
    return _reduction(shapes, attributes, kept=False)


def _matmul(shapes: Shapes, _: Attributes) -> Axes:
    a, b = shapes[:2]
    batch = _numbered(max(len(a), len(b), 2) - 2)
    rows, columns = ("rows",) * (len(a) > 1), ("columns",) * (len(b) > 1)
    result = (*batch, *rows, *columns)
    return Axes([(*batch, *rows, None), (*batch, None, *columns), result, result], [result], _none)


def _none(_: Shapes) -> int:
    return 0


def _linear(shapes: Shapes, _: Attributes) -> Axes:
    leading = _numbered(len(shapes[0]) - 1)
    return Axes([(*leading, None), ("columns", None), ("columns",)], [(*leading, "columns")], _none)


def _spatial(shape: Shape, attributes: Attributes) -> Sequence[int]:
    return shape[2:] if attributes["data_format"] == "NCHW" else shape[1:-1]


def _convolution(shapes: Shapes, attributes: Attributes, *, filter_axis: int = 0) -> Axes:
    rank, channels = len(shapes[0]), _channel_axis(attributes)
    cut = attributes["groups"] == 1
    result = _only(rank, batch=0, filters=channels) if cut else _only(rank, batch=0)
    weight = _only(rank, filters=filter_axis) if cut else ()
    sizes = _spatial(shapes[0], attributes)
    if not filter_axis:  # a transposed convolution has a window for each input cell
        geometry = attributes["stride"], attributes["dilation"]
        sizes = convolved_sizes(attributes["padding"], sizes, shapes[1][2:], *geometry)

    def work(block: Shapes) -> int:
        x, kernel = block[0], block[1]
        windows = (kernel[1] if filter_axis else x[channels]) * prod(kernel[2:])
        return int(x[0] * prod(sizes) * max(windows // 4, kernel[filter_axis]))

    return Axes([_only(rank, batch=0), weight, ("filters",) * cut, result], [result], work)


def _transposed_convolution(shapes: Shapes, attributes: Attributes) -> Axes:
    return _convolution(shapes, attributes, filter_axis=1)


def _each_sample(shapes: Shapes, _: Attributes) -> Axes:
    labels = _only(len(shapes[0]), batch=0)
    return Axes([labels], [labels])


def _each_plane(shapes: Shapes, attributes: Attributes) -> Axes:
    labels = _only(len(shapes[0]), batch=0, channels=_channel_axis(attributes))
    sizes = _spatial(shapes[0], attributes)
    cells = prod(attributes.get("size", ())) * 9
    if "kernel" in attributes:
        window = (attributes[name] for name in ("kernel", "stride", "padding"))
        windows = map(partial(pooled_size, ceil_mode=True), sizes, *window)
        cells = prod(windows) * prod(attributes["kernel"])

    def work(block: Shapes) -> int:
        x = block[0]
        return int(x[0] * x[_channel_axis(attributes)] * (prod(sizes) + cells))

    return Axes([labels, *[("channels",)] * 4], [labels], work)


def _batch_norm(shapes: Shapes, attributes: Attributes) -> Axes:
    samples = {} if attributes["training"] else {"batch": 0}
    labels = _only(len(shapes[0]), channels=_channel_axis(attributes), **samples)
    return Axes([labels, *[("channels",)] * 4], [labels])


def _each_row(shapes: Shapes, _: Attributes) -> Axes:
    labels = (*_numbered(len(shapes[0]) - 1), None)
    return Axes([labels], [labels])


def _attention(_: Shapes, attributes: Attributes) -> Axes:
    q = ("batch", "heads", None if attributes["causal"] else "queries", None)
    kv = ("batch", "heads", None, None)
    return Axes([q, kv, kv, q], [q], lambda block: 2 * prod(block[0][:-1]) * block[1][-2])


def _rope(_: Shapes, __: Attributes) -> Axes:
    labels = ("batch", "heads", "length", None)
    return Axes([labels] * 3, [labels])


def _embedding(shapes: Shapes, _: Attributes) -> Axes:
    tokens = _numbered(len(shapes[0]))
    return Axes([tokens, (None, "depth")], [(*tokens, "depth")], _none)


def _cross_entropy(_: Shapes, attributes: Attributes) -> Axes:
    if attributes["reduction"] != "none":
        return Axes()
    return Axes([("rows", None), ("rows",)], [("rows",)])


type Rule = Callable[[Shapes, Attributes], Axes]
_BY_FAMILY: dict[str, Rule] = {
    **dict.fromkeys(("unary", "activations", "binary"), _elementwise),
    "reductions": _reduction,
    "convolution": _convolution,
    "pooling": _each_plane,
}
_BY_NAME: dict[str, Rule] = {
    **dict.fromkeys(("cast", "fill_any_like"), _elementwise),
    **dict.fromkeys(("quantize", "dequantize"), _aligned_at_axis),
    **dict.fromkeys(("argmax", "argmin"), _index_reduction),
    **dict.fromkeys(("matmul", "scaled_matmul"), _matmul),
    **dict.fromkeys(("layer_norm", "rms_norm"), _each_row),
    **dict.fromkeys(
        ("group_norm", "channel_shuffle", "pixel_shuffle", "pixel_unshuffle"), _each_sample
    ),
    "elementwise_div": _elementwise_div,
    "prelu": _prelu,
    "linear": _linear,
    "conv2d_transpose": _transposed_convolution,
    "instance_norm": _each_plane,
    "batch_norm": _batch_norm,
    "attention": _attention,
    "rope": _rope,
    "embedding": _embedding,
    "cross_entropy": _cross_entropy,
}


def is_pointwise(operator: Operator, attributes: Attributes) -> bool:
    """Whether it has one result, whose every element comes of one element of each tensor alone."""
    if operator.forward:
        return len(operator.forward.tensors) == 1 and is_pointwise(operator.forward, attributes)
    rule = _rule_for(operator)
    return rule is _elementwise or (rule is _elementwise_div and attributes["axis"] == -1)


def _rule_for(operator: Operator) -> Rule | None:
    if operator.reference is not None:
        return None  # a user's operator may have a catalogue name
    return _BY_NAME.get(operator.name) or _BY_FAMILY.get(operator.family)


def axes_of(operator: Operator, shapes: Shapes, attributes: Attributes) -> Axes:
    """The labels, one for each axis of each input. An operator without a rule is not cut."""
    if operator.forward:
        # Where the forward result's blocks are independent, so are those of each gradient.
        forward = axes_of(operator.forward, shapes[1:], attributes)
        dy = _fitted(forward.outputs[0] if forward.outputs else (), shapes[0])
        return Axes(
            [dy, *forward.inputs], forward.inputs, lambda block: 2 * forward.work(block[1:])
        )
    rule = _rule_for(operator)
    axes = rule(shapes, attributes) if rule else Axes()
    listed = (*axes.inputs, *[()] * len(shapes))
    return replace(axes, inputs=[_fitted(*pair) for pair in zip(listed, shapes, strict=False)])


def _fitted(labels: Labels, shape: Shape | None) -> Labels:
    rank = len(shape or ())
    return ((None,) * rank + labels)[len(labels) :]
