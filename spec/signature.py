"""Shape signatures such as "(...,d),(d)?->(...,d)", which give a user's operator its domain."""

import ast
import operator
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opconform.spec.dtypes import DType, Shape, dtype_of
from opconform.spec.errors import UsageError

BATCH = "..."
_OPERAND = r"(\w*)\(([^()]*)\)(\??)"
_OPERANDS = rf"{_OPERAND}(,{_OPERAND})*"
_ARITHMETIC: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@dataclass(frozen=True)
class Length:
    """An axis: a name, a number, or a sum or product of those."""

    text: str

    @cached_property
    def _tree(self) -> ast.expr:
        try:
            return ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError):
            raise self._unreadable() from None

    @cached_property
    def names(self) -> tuple[str, ...]:
        found = (node.id for node in ast.walk(self._tree) if isinstance(node, ast.Name))
        return tuple(dict.fromkeys(found))

    def value(self, sizes: Mapping[str, Any]) -> int:
        def of(node: ast.expr) -> int:
            if isinstance(node, ast.Name):
                return int(sizes[node.id])
            if isinstance(node, ast.Constant) and type(node.value) is int:
                return node.value
            if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
                return _ARITHMETIC[type(node.op)](of(node.left), of(node.right))
            raise self._unreadable()

        return of(self._tree)

    def _unreadable(self) -> UsageError:
        return UsageError(
            f"{self.text!r} is not a size. Write a name, a number, or those with +, -, * and //."
        )


@dataclass(frozen=True)
class Operand:
    text: str
    batched: bool  # it starts with "...", any number of axes that all such operands share
    lengths: tuple[Length, ...]
    dtype: DType | None  # None for the cell's
    optional: bool

    def shape(self, sizes: Mapping[str, Any]) -> Shape:
        batch = sizes[BATCH] if self.batched else ()
        return (*batch, *(length.value(sizes) for length in self.lengths))


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return names_in(self.inputs)

    def __str__(self) -> str:
        return "->".join(",".join(x.text for x in side) for side in (self.inputs, self.outputs))

    def sizes_of(
        self, shapes: Mapping[str, Shape | None], attributes: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The value of each name, and of "...", in a call whose tensors have these shapes."""
        given = [(n, s, x) for (n, s), x in zip(shapes.items(), self.inputs, strict=True)]
        sizes: dict[str, Any] = dict(attributes)
        axes: list[tuple[Length, int]] = []
        for _, shape, operand in given:
            if shape is not None:
                split = max(len(shape) - len(operand.lengths), 0)
                axes += zip(operand.lengths, shape[split:], strict=False)
                if operand.batched:
                    sizes.setdefault(BATCH, shape[:split])
        for length, size in sorted(axes, key=lambda axis: not axis[0].text.isidentifier()) * 2:
            _solve(length, size, sizes)
        for name, shape, operand in given:
            if shape is not None and (
                not set(names_in([operand])) <= set(sizes) or operand.shape(sizes) != shape
            ):
                known = [f"{n} = {sizes[n]}" for n in (BATCH, *self.names) if n in sizes]
                raise UsageError(
                    f"{name} has shape {shape}, which does not fit {operand.text} in {self} "
                    f"with {', '.join(known) or 'no size known'}."
                )
        return sizes


def _solve(length: Length, size: int, sizes: dict[str, Any]) -> None:
    unknown = [name for name in length.names if name not in sizes]
    if length.text in unknown:
        sizes[length.text] = size
    elif len(unknown) == 1:
        name = unknown[0]
        sizes[name] = bisect_left(
            range(2**40), size, lo=1, key=lambda n: length.value({**sizes, name: n})
        )


def names_in(operands: Sequence[Operand]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(n for x in operands for each in x.lengths for n in each.names))


def parse_signature(text: object) -> Signature:
    sides = re.sub(r"\s", "", text).split("->") if isinstance(text, str) else []
    if len(sides) != 2 or not all(re.fullmatch(_OPERANDS, side) for side in sides):
        raise UsageError(
            f"{text!r} is not a shape signature. Write the inputs and the outputs, as in "
            '@opconform.operator("(...,d),(d)->(...,d)").'
        )
    inputs, outputs = (tuple(map(_operand, re.finditer(_OPERAND, side))) for side in sides)
    if any(x.optional for x in outputs):
        raise UsageError(f"Only inputs can be optional, but an output of {text} has a ?.")
    if any(x.batched for x in outputs) and not any(x.batched and not x.optional for x in inputs):
        raise UsageError(f"An output of {text} has ..., so a required input must have it too.")
    return Signature(inputs, outputs)


def _operand(match: re.Match[str]) -> Operand:
    dtype, inside, optional = match.groups()
    axes = inside.removesuffix(",").split(",") if inside else []
    batched = axes[:1] == [BATCH]
    if BATCH in axes[batched:]:
        raise UsageError(f"In {match[0]}, ... can only stand first.")
    lengths = tuple(map(Length, axes[batched:]))
    for length in lengths:
        try:
            length.value({name: 3 + at for at, name in enumerate(length.names)})
        except ZeroDivisionError:
            raise UsageError(f"{length.text} in {match[0]} divides by zero.") from None
    return Operand(match[0], batched, lengths, dtype_of(dtype) if dtype else None, bool(optional))
