"""Operators that move data, and compute nothing but the sums of scatter_add."""

from itertools import permutations
from math import prod
from typing import Any

from opconform.spec.choices import Infeasible
from opconform.spec.domain import AXES, Call, Picker, Tensor, Values
from opconform.spec.dtypes import EVERY_DTYPE, FLOATS, INT64, INTEGERS, Shape
from opconform.spec.operator import Accuracy, declare, define
from opconform.spec.operators.binary import stretched
from opconform.spec.operators.creation import diagonal, fill_value
from opconform.spec.spans import Axes, Between, Each, Span

MOVES: dict[str, Any] = {"dtypes": EVERY_DTYPE, "gradient": True}
COPIES: dict[str, Any] = {**MOVES, "gradient_sums": True}  # an element may be read many times
INDEX_EDGE = "indices is int64, and each lies in [0, n): none is negative or out of range."
END = 2**31 - 1


def _axis(pick: Picker, rank: int) -> int:
    return int(pick.one_of("axis", -1, *range(rank), rare=tuple(range(-rank, -1))))


def _axes(pick: Picker, rank: int) -> Shape:
    some = ((-1,), (0,), tuple(range(rank)), *[(1,), (-2, -1), (-1, 0)] * (rank > 1))
    rare = ((-2,), (0, 2), (2, 1), (0, 1)) * (rank > 2) + ((1, 3), (1, 2)) * (rank > 3)
    axes: Shape = pick.such_as("axis", *dict.fromkeys(some), rare=rare, span=Axes(rank))
    if not all(-rank <= axis < rank for axis in axes):
        raise Infeasible("axis")
    return axes


def _for_each_axis(
    pick: Picker, name: str, spans: list[Span], *common: Any, rare: tuple[Any, ...] = ()
) -> tuple[Any, ...]:
    """A tuple with an entry for each axis. The patterns are written for five axes."""
    rank = len(spans)
    cut = [
        tuple(dict.fromkeys((each[0], *each)[6 - rank :] for each in group))
        for group in (common, rare)
    ]
    chosen: tuple[Any, ...] = pick.such_as(name, *cut[0], rare=cut[1], span=Each(*spans))
    if len(chosen) != rank:
        raise Infeasible(name)
    return chosen


def _at_least(pick: Picker, least: list[int]) -> Shape:
    names = AXES[: len(least)][::-1]
    return tuple(
        pick.size(name, least=low, minor=name != AXES[0])
        for name, low in zip(names, least, strict=True)
    )


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis:][1:])


def _indices(pick: Picker, shape: Shape, count: int) -> Tensor:
    return pick.tensor("indices", shape, Values(0, count - 1, binding=True), dtype=INT64)


@declare(Accuracy.EXACT, **MOVES, known_as="channel_shuffle channel_shuffle -")
def channel_shuffle(pick: Picker) -> Call:
    """The channels of a tensor of rank 4, seen as (groups, C / groups), are transposed."""
    groups = pick.size("groups", least=1, minor=True)
    channels = pick.size("channels", least=1, multiple_of=groups)
    data_format = pick.data_format()
    x = pick.image("x", pick.image_shape(channels), data_format)
    return Call(x, groups=groups, data_format=data_format)


@declare(Accuracy.EXACT, **MOVES, known_as="permute transpose Transpose")
def transpose(pick: Picker) -> Call:
    """Axis i of the result is axis axes[i] of x. axes is a permutation of 0, 1, ..., rank - 1."""
    rank = pick.one_of("rank", 2, 3, 4, rare=(1, 5, 6))
    same = tuple(range(rank))
    usual = {
        3: ((0, 2, 1), (1, 0, 2), (2, 0, 1), (1, 2, 0)),
        4: ((0, 2, 3, 1), (0, 3, 1, 2), (0, 2, 1, 3), (0, 1, 3, 2)),
        5: ((0, 2, 3, 4, 1), (2, 0, 3, 1, 4)),
        6: ((0, 1, 3, 2, 4, 5), (0, 1, 4, 2, 5, 3)),
    }.get(rank, (same[::-1],))
    others = tuple(order for order in permutations(same) if order not in usual)
    rare = others[:: {5: 13, 6: 181}.get(rank, 1)]
    axes = pick.such_as("axes", *usual, rare=rare, span=Axes(rank, permutation=True))
    if sorted(axes) != list(same):
        raise Infeasible("axes")
    # Tiled kernels care as much about the rows as about the columns.
    shape = tuple(pick.size(name, minor=name not in AXES[:2]) for name in AXES[:rank])[::-1]
    return Call(pick.tensor("x", shape), axes=axes).returning(tuple(shape[at] for at in axes))


@declare(
    Accuracy.EXACT,
    **MOVES,
    edges=("shape has no -1, and a 0 in it means an empty axis.",),
    known_as="reshape reshape Reshape",
)
def reshape(pick: Picker) -> Call:
    """The elements of x in row-major order, whatever its strides, in the new shape."""
    shape = pick.shape()
    last = shape[-1] if shape else 1
    factor = next((n for n in (4, 3, 2, 5, 7) if last % n == 0), 1)
    sources = {
        "reversed": shape[::-1],
        "flat": (prod(shape),),
        "split": (*shape[:-1], factor, last // factor),
        "merged": (prod(shape[:2]), *shape[2:]),
        "rotated": (*shape[1:], *shape[:1]),
        "with_ones": (*shape[:1], 1, *shape[1:]),
    }
    x = pick.tensor("x", sources[pick.one_of("x_shape", *sources)])
    return Call(x, shape=shape).returning(shape)


@declare(
    Accuracy.EXACT,
    **MOVES,
    edges=("Any of the tensors may be empty along axis.",),
    known_as="cat concat Concat",
)
def concat(pick: Picker) -> Call:
    """x, y and the optional z, end to end along axis."""
    shape = pick.shape(least_rank=1)
    axis = _axis(pick, len(shape))
    alike = pick.one_of("lengths", "any", "equal") == "equal"

    def part(name: str, *, optional: bool = False) -> Tensor:
        tensor = pick.tensor(name, shape, optional=optional)
        if tensor.present and not alike:
            tensor.shape = _resized(shape, axis, pick.size(f"{name}_length", minor=True))
        return tensor

    call = Call(pick.tensor("x", shape), part("y"), part("z", optional=True), axis=axis)
    return call.returning(_resized(shape, axis, sum(x.shape[axis] for x in call.present)))


@declare(
    Accuracy.EXACT,
    dtypes=EVERY_DTYPE,
    edges=("A piece may be empty.", "There is no split_grad: that is concat."),
    known_as="split split Split",
)
def split(pick: Picker) -> Call:
    """A tuple of the consecutive pieces of x along axis. sizes has their lengths, and totals that
    of the axis.
    """
    sizes = pick.such_as(
        "sizes",
        *((1, 1), (2, 3), (4, 4, 4), (17, 15, 1), (5,), (16, 33)),
        rare=(
            *((0, 3), (2, 0, 1), (64, 64, 64), (128, 32, 32), (257, 255), (4099, 4)),
            *((50, 50), (1,) * 9, (1, 2) * 67),  # kernels take so many pieces in batches
        ),
        span=Each(*[Between(0, 70)] * 4),
    )
    rank = pick.one_of("rank", 1, 2, 3, 4, rare=(5,))
    axis = _axis(pick, rank)
    shape = [
        sum(sizes) if at == axis % rank else pick.size(name, minor=name != AXES[0])
        for at, name in enumerate(AXES[:rank][::-1])
    ]
    return Call(pick.tensor("x", tuple(shape)), sizes=sizes, axis=axis)


@declare(
    Accuracy.EXACT,
    **MOVES,
    edges=(
        "As in Python, a negative start or stop counts from the end, both are clamped to the axis, "
        "and the result may be empty.",
        f"A stop of {END} runs to the end, and one of {-END - 1} backwards to the start.",
    ),
    known_as="slice strided_slice Slice",
)
def slice_(pick: Picker) -> Call:
    """x[start[0]:stop[0]:step[0], start[1]:stop[1]:step[1], ...], with an entry for each axis."""
    rank = pick.one_of("rank", 1, 2, 3, 4, rare=(5,))
    step = _for_each_axis(
        pick,
        "step",
        [Between(-9, 9)] * rank,
        *((1, 1, 1, 1, 1), (1, 1, 1, 1, 2), (1, 2, 1, 2, 1), (1, 1, 2, 3, 3)),
        rare=((1, 1, 1, 1, -1), (1, -1, 1, -2, 1), (-1, 1, -1, 2, -3), (1, 1, 1, 1, 17)),
    )
    if 0 in step:
        raise Infeasible("step")

    def mirrored(*patterns: Shape) -> list[Shape]:
        """On the axes that are read backwards, counted from the other end."""
        backwards = (False,) * (5 - rank) + tuple(n < 0 for n in step)
        return [tuple(~n if b else n for n, b in zip(p, backwards, strict=True)) for p in patterns]

    starts = mirrored(
        (0, 0, 0, 0, 1), (0,) * 5, (1, 0, 1, 1, 0), (0, 1, 0, 2, 3), (0, 0, -1, 0, -9)
    )
    stops = mirrored((END,) * 5, (END, END, END, END, -1), (END, -1, 2, -1, END), (2, 2, -1, 4, 19))
    start = _for_each_axis(pick, "start", [Between(-20, 20)] * rank, *starts)
    stop = _for_each_axis(pick, "stop", [Between(-40, 40)] * rank, *stops)
    # Most cases leave something to read: an empty result shows little.
    roomy = pick.one_of("result", "not empty", rare=("any",)) == "not empty"
    cuts = [slice(*each) for each in zip(start, stop, step, strict=True)]
    least = [next((n for n in range(42) if range(n)[cut]), -1) * roomy for cut in cuts]
    if -1 in least:
        raise Infeasible("stop")
    shape = _at_least(pick, least)
    result = tuple(len(range(size)[cut]) for size, cut in zip(shape, cuts, strict=True))
    return Call(pick.tensor("x", shape), start=start, stop=stop, step=step).returning(result)


@declare(
    Accuracy.EXACT,
    **COPIES,
    edges=(
        "No padding is negative.",
        'Modes other than "constant" take rank 3 to 5, leave the first two axes alone, and are '
        'given a value of zero. "reflect" pads by less than the axis holds, "wrap" by no more.',
        "value is converted as in fill_constant.",
    ),
    known_as="pad pad Pad",
)
def pad(pick: Picker) -> Call:
    """x with a border. padding has (before, after) for each axis. mode is "constant" (the border
    holds value), "reflect" (mirrored about the edge cell), "edge" or "wrap", as in NumPy.
    """
    mode = pick.one_of("mode", "constant", "reflect", "edge", "wrap")
    constant = mode == "constant"
    rank = pick.one_of("rank", *((1, 2, 3, 4) if constant else (3, 4)), rare=(5,))
    none, one = (0, 0), (1, 1)
    patterns = (
        (none, none, one, one, one),
        (none, (1, 0), (0, 1), (2, 1), (0, 3)),
        (one, none, (2, 0), (0, 2), none),
        (none, none, none, none, (2, 1)),
        (none, none, none, (2, 1), none),
        (none, none, none, one, one),
        (none, none, none, (0, 1), (0, 1)),
        (none, none, none, none, (3, 0)),
        (none,) * 5,
        (none, none, none, (3, 4), (17, 16)),
    )
    fixed = 0 if constant else 7 - rank
    offered = [(none,) * fixed + pattern[fixed:] for pattern in patterns]
    widths = [Between(0, 20 if constant or axis > 1 else 0) for axis in range(rank)]
    spans: list[Span] = [Each(width, width) for width in widths]
    padding = _for_each_axis(pick, "padding", spans, *offered[:6], rare=tuple(offered[6:]))
    if not constant and any(map(any, padding[:2])):
        raise Infeasible("padding")
    least = {
        "constant": [0] * rank,
        "reflect": [max(pair) + 1 for pair in padding],
        "edge": [1] * rank,
        "wrap": [max(*pair, 1) for pair in padding],
    }[mode]
    shape = _at_least(pick, least)
    zero = 0.0 if pick.dtype.is_float else pick.dtype.numpy.type(0).item()
    value = fill_value(pick, pick.dtype, hard=False) if constant else zero
    call = Call(pick.tensor("x", shape), padding=padding, mode=mode, value=value)
    return call.returning(tuple(n + sum(pair) for n, pair in zip(shape, padding, strict=True)))


@declare(Accuracy.EXACT, **COPIES, known_as="tile tile Tile")
def tile(pick: Picker) -> Call:
    """x laid end to end repetitions[i] times along each axis i. Each count is at least 1."""
    shape = pick.shape(least_rank=1)
    repetitions = _for_each_axis(
        pick,
        "repetitions",
        [Between(1, 9)] * len(shape),
        *((1, 1, 1, 1, 2), (1, 2, 1, 3, 1), (1, 1, 2, 2, 3)),
        rare=((1,) * 5, (2, 1, 3, 1, 17), (1, 1, 1, 300, 1), (1, 1, 1, 1, 4103)),
    )
    result = tuple(size * count for size, count in zip(shape, repetitions, strict=True))
    return Call(pick.tensor("x", shape), repetitions=repetitions).returning(result)


@declare(Accuracy.EXACT, **MOVES, known_as="flip flip Slice")
def flip(pick: Picker) -> Call:
    """x in reverse order along each of the axes in the tuple axis."""
    shape = pick.shape(least_rank=1)
    return Call(pick.tensor("x", shape), axis=_axes(pick, len(shape)))


@declare(
    Accuracy.EXACT,
    **MOVES,
    edges=("A shift may be negative, zero or longer than its axis.",),
    known_as="roll roll -",
)
def roll(pick: Picker) -> Call:
    """Element i moves to (i + shift) mod n. shift and axis are tuples of one length."""
    shape = pick.shape(least_rank=1)
    axis = _axes(pick, len(shape))
    shift = _for_each_axis(
        pick,
        "shift",
        [Between(-70, 70)] * len(axis),
        *((1, 1, 1, 2, 1), (2, 1, -1, 1, -1), (0, 3, 1, -2, 7), (1, 1, 1, -2, -3)),
        rare=((0,) * 5, (1, -5, 0, 16, -16), (1, 2, 3, -1001, 4099)),
    )
    return Call(pick.tensor("x", shape), shift=shift, axis=axis)


@declare(Accuracy.EXACT, **COPIES, known_as="broadcast_to broadcast_to Expand")
def broadcast_to(pick: Picker) -> Call:
    """x repeated along its axes of size 1 and along new leading axes, to fill shape."""
    shape = pick.shape()
    dropped = pick.one_of("dropped_axes", *range(len(shape) + 1))
    x = pick.tensor("x", stretched(pick, "x", shape)[dropped:])
    return Call(x, shape=shape).returning(shape)


def _indexed(pick: Picker) -> tuple[Tensor, Tensor, int]:
    shape = pick.shape(least_rank=1, telling=2)
    axis = _axis(pick, len(shape))
    picked = _resized(shape, axis, pick.size("picks") if shape[axis] else 0)
    return pick.tensor("x", shape), _indices(pick, picked, shape[axis]), axis


@declare(
    Accuracy.EXACT,
    **COPIES,
    edges=(INDEX_EDGE, "Indices repeat, and then their gradients add up."),
    known_as="gather take_along_axis GatherElements",
)
def gather(pick: Picker) -> Call:
    """result[..., i, ...] = x[..., indices[..., i, ...], ...], with i on axis. On the other axes
    indices has the sizes of x.
    """
    x, indices, axis = _indexed(pick)
    return Call(x, indices, axis=axis).returning(indices.shape)


@declare(
    Accuracy.WHOLE_RANGE,
    dtypes=(*FLOATS, *INTEGERS),
    gradient=True,
    sums=True,
    edges=(INDEX_EDGE, "Updates with one index add up, in any order. Integers wrap around."),
    known_as="scatter_add put_along_axis ScatterElements",
)
def scatter_add(pick: Picker) -> Call:
    """A copy of x with each update added where gather would read it. updates has the shape of
    indices.
    """
    x, indices, axis = _indexed(pick)
    return Call(x, indices, pick.tensor("updates", indices.shape), axis=axis)


def _triangle(pick: Picker) -> Call:
    k = diagonal(pick)
    outer = AXES[2 : pick.one_of("rank", 2, 3, 4)]
    shape = [pick.size(name, minor=name in outer) for name in (*AXES[:2], *outer)]
    return Call(pick.tensor("x", tuple(shape[::-1])), k=k)


for _name, _kept in (("tril", "<="), ("triu", ">=")):
    define(
        _name,
        _triangle,
        f"x[..., i, j] where j - i {_kept} k, and zero elsewhere.",
        Accuracy.EXACT,
        **MOVES,
        edges=("What is cut away becomes +0, NaN and infinity included.",),
        known_as=f"{_name} {_name} Trilu",
    )


@declare(Accuracy.EXACT, dtypes=EVERY_DTYPE, edges=(INDEX_EDGE,), known_as="one_hot one_hot OneHot")
def one_hot(pick: Picker) -> Call:
    """A new last axis of num_classes elements: one at each index, and zero elsewhere."""
    num_classes = pick.size("num_classes", least=1, telling=3)
    indices = _indices(pick, pick.shape(), num_classes)
    call = Call(indices, num_classes=num_classes, dtype=pick.dtype.name)
    return call.returning((*indices.shape, num_classes))
