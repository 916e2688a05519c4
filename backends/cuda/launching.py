"""Turns tensors into the arguments that kernels/common.cuh declares. Nothing here needs CuPy."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, Self

from opconform.backends.interface import Unsupported
from opconform.spec.dtypes import DType, Shape

KERNELS = Path(__file__).with_name("kernels")
RANK = 8
PACK_BYTES = 16
THREADS = 256  # in a block
FEWEST_TERMS, MOST_SHARES, MOST_PARTIALS = 32, 1024, 2**18

type Tensor = Any
# A number, or the fields of a struct. Each is 8 bytes wide, so no struct has padding.
type Argument = int | float | Sequence[int]
type Launcher = Callable[[int, list[bytes]], None]  # takes the number of blocks


def kernel_names(source: Path) -> list[str]:
    return re.findall(r"^KERNEL (\w+)\(", source.read_text(encoding="utf-8"), re.MULTILINE)


def compiler_options(dtype: DType) -> tuple[str, ...]:
    """In a form that NVRTC and a host compiler both take."""
    macros = {"STORED": dtype, "REAL": dtype.compute, "RANK": RANK, "PACK_BYTES": PACK_BYTES}
    return ("-std=c++17", f"-I{KERNELS}", *(f"-D{name}={value}" for name, value in macros.items()))


@dataclass(frozen=True)
class Strided:
    """A view of device memory. Strides count elements."""

    address: int
    shape: Shape
    strides: Shape

    def transposed(self, order: Sequence[int]) -> Self:
        shape, strides = (tuple(each[at] for at in order) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def followed_by(self, ones: int) -> Self:
        """With that many axes of size 1 after its own."""
        return replace(self, shape=self.shape + (1,) * ones, strides=self.strides + (0,) * ones)

    def broadcast_to(self, shape: Shape) -> Self:
        own = [
            0 if size == 1 else step for size, step in zip(self.shape, self.strides, strict=True)
        ]
        return replace(self, shape=shape, strides=(0,) * (len(shape) - len(own)) + tuple(own))


def walk(shape: Shape, views: Sequence[Strided]) -> tuple[list[int], list[list[int]]]:
    """An `Axes` and a `View` of each. Axes that all lie end to end are merged into longer rows."""
    sizes: list[int] = []
    steps: list[list[int]] = []  # for each axis, the stride of each view
    for size, *strides in zip(shape, *(v.broadcast_to(shape).strides for v in views), strict=True):
        if size == 1:
            continue
        if sizes and steps[-1] == [size * stride for stride in strides]:
            size *= sizes.pop()
            steps.pop()
        sizes.append(size)
        steps.append(strides)
    if len(sizes) > RANK:
        raise Unsupported(f"The CUDA C++ kernels walk at most {RANK} axes")
    unused = RANK - len(sizes)
    axes = [max(len(sizes), 1), prod(shape), *sizes, *[1] * unused]
    return axes, [
        [view.address, *(strides[at] for strides in steps), *[0] * unused]
        for at, view in enumerate(views)
    ]


def _packed(argument: Argument) -> bytes:
    if isinstance(argument, float):
        return struct.pack("d", argument)
    fields = argument if isinstance(argument, Sequence) else [argument]
    return struct.pack(f"{len(fields)}q", *fields)


class Device(ABC):
    """Where the CUDA C++ runs. A file is compiled for a dtype when it is first needed."""

    most_blocks: int  # past this many, threads take several items each

    def __init__(self) -> None:
        self._compiled: dict[tuple[Path, DType], Mapping[str, Launcher]] = {}

    @abstractmethod
    def compile(self, source: Path, dtype: DType) -> Mapping[str, Launcher]:
        """Each kernel of the file, by name."""

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> Tensor:
        """A new row-major tensor."""

    @abstractmethod
    def address(self, tensor: Tensor) -> int:
        """Where its first element is."""

    def view(self, tensor: Tensor) -> Strided:
        strides = tuple(stride // tensor.itemsize for stride in tensor.strides)
        return Strided(self.address(tensor), tensor.shape, strides)

    def launch(
        self, source: str | Path, name: str, dtype: DType, items: int, *arguments: Argument
    ) -> None:
        """Runs a kernel with about a thread for each of `items`; with none, does nothing."""
        if not items:
            return
        unit = (KERNELS / source, dtype)
        if unit not in self._compiled:
            self._compiled[unit] = self.compile(*unit)
        blocks = min(-(-items // THREADS), self.most_blocks)
        self._compiled[unit][name](blocks, [*map(_packed, arguments)])

    def map(
        self, name: str, dtype: DType, shape: Shape, views: Sequence[Strided], *scalars: float
    ) -> Tensor:
        """The result of a kernel of maps.cu."""
        out = self.empty(shape, dtype)
        axes, operands = walk(shape, views)
        packs = -(-prod(shape) * dtype.size // PACK_BYTES)
        self.launch("maps.cu", name, dtype, packs, axes, self.address(out), *operands, *scalars)
        return out

    def sum(
        self, source: str, name: str, dtype: DType, shape: Shape, terms: int, *arguments: Argument
    ) -> Tensor:
        """The result of a kernel that fills `Partials`, with `terms` terms in each element."""
        out, sums = self.empty(shape, dtype), prod(shape)
        shares = max(min(terms // FEWEST_TERMS, MOST_PARTIALS // max(sums, 1), MOST_SHARES), 1)
        scratch = self.empty((shares, sums), dtype.compute)
        partials = (self.address(scratch), shares, sums, terms)
        self.launch(source, name, dtype, shares * sums, partials, *arguments)
        self.launch("sums.cu", "add_up", dtype, sums, partials, self.address(out))
        return out

    def sum_to(
        self, name: str, dtype: DType, shape: Shape, whole: Shape, views: Sequence[Strided]
    ) -> Tensor:
        """The result of a kernel of sums.cu, over the axes that broadcast `shape` to `whole`."""
        kept = (1,) * (len(whole) - len(shape)) + shape
        summed = [axis for axis, size in enumerate(kept) if size == 1]
        order = summed + [axis for axis in range(len(whole)) if axis not in summed]
        turned = [view.broadcast_to(whole).transposed(order) for view in views]
        axes, operands = walk(turned[0].shape, turned)
        terms = prod(whole[axis] for axis in summed)
        return self.sum("sums.cu", name, dtype, shape, terms, axes, *operands)
