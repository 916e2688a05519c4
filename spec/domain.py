"""The vocabulary in which an operator states its domain: a function of named choices."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, prod
from typing import Any, Self

from opconform.spec.choices import Choice, Description, Infeasible, Only, Option, Size, among
from opconform.spec.dtypes import DType, Shape
from opconform.spec.spans import Span

# The axes of a tensor without channels, named from the last, so that a change of rank keeps them.
AXES = ("columns", "rows", "planes", "batch", "outer", "outermost")
RANKS = (1, 2, 3, 4, 0)
SPATIAL_AXES = ("width", "height", "depth")


@dataclass(frozen=True)
class Values:
    """What a tensor holds.

    Ordinary cases stay between `low` and `high`. Extreme ones leave that range unless it is
    `binding`, as it is for indices and variances.
    """

    low: float = -inf
    high: float = inf
    binding: bool = False
    nonzero: bool = False  # in ordinary cases, and always for integers
    nan: bool = True  # whether extreme cases may have one
    also: int | None = None  # an integer outside the range, which some elements take
    kinks: tuple[float, ...] = ()  # where the function, or the usual kernel, changes branch
    frequent: tuple[float, ...] = ()  # half of ordinary values, or a predicate would be constant
    along: Shape = ()  # the axes along which elements meet in one result
    # For long reductions that are not plain sums: the value that has no effect on the result.
    # Cases then leave only a comb of elements live.
    inert: float | None = None

    @property
    def takes_a_comb(self) -> bool:
        return self.inert is not None

    @property
    def admits_any(self) -> bool:
        """Whether every finite value is ordinary."""
        return self.low == -inf and self.high == inf and not self.nonzero


ANY = Values()


@dataclass(slots=True)
class Tensor:
    name: str
    shape: Shape
    dtype: DType
    values: Values = ANY
    channel_axis: int = 1
    present: bool = True
    optional: bool = False

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_index(self) -> bool:
        """Whether it holds indices or a mask, not numbers."""
        return self.dtype.kind == "bool" or (self.dtype.kind == "integer" and self.values.binding)


class Call:
    """The arguments of one call, without the tensors' values."""

    def __init__(self, *tensors: Tensor, **attributes: Any) -> None:
        self.tensors = tensors
        self.attributes = attributes
        self.present = [tensor for tensor in tensors if tensor.present]
        self.result: Shape = tensors[0].shape if tensors else ()
        self.work = self._cost = 0

    def returning(self, shape: Shape, *, work: int = 0) -> Self:
        """States the result's shape, where it is not the first tensor's.

        `work` counts the elements that the reference touches, where that is more than the
        tensors hold. It keeps cases affordable.
        """
        self.result, self.work, self._cost = tuple(shape), work, 0
        return self

    @property
    def cost(self) -> int:
        """An empty axis counts as 1, since a kernel or a diagnosis may still pay for the others."""
        if not self._cost:
            shapes = [self.result, *[tensor.shape for tensor in self.present]]
            self._cost = max(self.work, *[prod(filter(None, shape)) for shape in shapes])
        return self._cost


class Picker:
    """Hands a domain its choices. `decide` proposes each; the picker makes it valid."""

    def __init__(self, dtype: DType, decide: Callable[[Choice], Any], only: Only) -> None:
        self.dtype = dtype
        self.description: Description = {}
        self.choices: dict[str, Choice] = {}
        self._decide = decide
        self._only = only

    def choose(self, choice: Choice) -> Any:
        name = choice.name
        if name in self.description:
            return self.description[name]
        self.choices[name] = choice
        value = self.description[name] = choice.fit(self._decide(choice))
        return value

    def size(
        self,
        name: str,
        *,
        least: int = 0,
        most: int | None = None,
        multiple_of: int = 1,
        minor: bool = False,
        telling: int = 1,
    ) -> int:
        allowed = self._only.get(name)
        size: int = self.choose(Size(name, least, most, multiple_of, minor, allowed, telling))
        return size

    def one_of(self, name: str, *common: Any, rare: tuple[Any, ...] = ()) -> Any:
        """One of the values, which are the only valid ones."""
        if name in self._only:
            common, rare = tuple(v for v in (*common, *rare) if among(v, self._only[name])), ()
        if not common:
            raise Infeasible(name)
        return self.choose(Option(name, common, rare))

    def such_as(
        self, name: str, *common: Any, rare: tuple[Any, ...] = (), span: Span | None = None
    ) -> Any:
        """One of the values, which are examples: a kernel's restriction may name others."""
        if name in self._only:
            common, rare, span = self._only[name], (), None
        return self.choose(Option(name, common, rare, span=span))

    def flag(self, name: str) -> bool:
        return bool(self.one_of(name, False, True))

    def shape(self, *, least_rank: int = 0, least: int = 0, telling: int = 1) -> Shape:
        """A shape of any rank up to 6. `telling` is for its last axis."""
        if "shape" in self._only:
            return tuple(self.such_as("shape"))
        rank = self.one_of(
            "rank", *RANKS[least_rank - 1 : -1] if least_rank else RANKS, rare=(5, 6)
        )
        sizes = [self.size(name, least=least, telling=telling) for name in AXES[: min(rank, 1)]]
        sizes += [self.size(name, least=least, minor=True) for name in AXES[1:rank]]
        return tuple(reversed(sizes))

    def data_format(self) -> str:
        return str(self.one_of("data_format", "NCHW", "NHWC"))

    def tensor(
        self,
        name: str,
        shape: Shape,
        values: Values = ANY,
        *,
        dtype: DType | None = None,
        optional: bool = False,
    ) -> Tensor:
        """A tensor of the cell's dtype. Whether an optional one is there is a choice."""
        present = not optional or self.flag(name)
        return Tensor(name, tuple(shape), dtype or self.dtype, values, 1, present, optional)

    def image(self, name: str, shape: Shape, data_format: str, values: Values = ANY) -> Tensor:
        """A tensor whose `shape`, given as (batch, channels, ...), is put in `data_format`."""
        channel_axis = 1 if data_format == "NCHW" else len(shape) - 1
        return Tensor(name, formatted(shape, data_format), self.dtype, values, channel_axis)

    def image_shape(self, channels: int, *, ranks: tuple[int, ...] = (4,), least: int = 0) -> Shape:
        """A shape (batch, channels, ...) of one of the ranks."""
        rank = self.one_of("rank", *ranks) if len(ranks) > 1 else ranks[0]
        batch = self.size("batch", least=least, minor=True)
        spatial = [
            self.size(name, least=least, minor=name != SPATIAL_AXES[0])
            for name in SPATIAL_AXES[: rank - 2]
        ]
        return (batch, channels, *reversed(spatial))


def formatted(shape: Shape, data_format: str) -> Shape:
    """A shape (batch, channels, ...) with its axes as `data_format` orders them."""
    return tuple(shape) if data_format == "NCHW" else (shape[0], *shape[2:], shape[1])
