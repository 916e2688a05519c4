"""An operator that a user defines, whose domain comes from its shape signature."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from opconform.spec.choices import Infeasible
from opconform.spec.domain import ANY, AXES, Call, Picker, Tensor, Values
from opconform.spec.dtypes import Shape
from opconform.spec.operator import Operator
from opconform.spec.parcel import Parcel
from opconform.spec.signature import BATCH, Length, Operand, Signature

FAMILY = "own"
# The product of all sizes counts every term of every sum, and most terms are cheap.
TERMS_PER_ELEMENT = 12
NO_LIMIT = range(1, 2**62)


@dataclass(frozen=True)
class SignatureDomain:
    signature: Signature
    tensors: tuple[str, ...]
    attributes: Mapping[str, tuple[Any, ...]]
    sizes: Mapping[str, range | tuple[int, ...]]
    ranges: Mapping[str, tuple[float, float] | Length]  # a length stands for indices below it

    def __call__(self, pick: Picker) -> Call:
        attributes = {name: pick.such_as(name, *each) for name, each in self.attributes.items()}
        named = {n: self._size(pick, n) for n in self.signature.names if n not in attributes}
        sizes = {**attributes, **named, BATCH: self._batch(pick)}
        tensors = [
            self._tensor(pick, name, operand, sizes)
            for name, operand in zip(self.tensors, self.signature.inputs, strict=True)
        ]
        results = [operand.shape(sizes) for operand in self.signature.outputs]
        if any(size < 0 for shape in (*results, *(x.shape for x in tensors)) for size in shape):
            raise Infeasible(str(self.signature))
        work = prod(named.values()) * prod(sizes[BATCH]) // TERMS_PER_ELEMENT
        return Call(*tensors, **attributes).returning(max(results, key=prod), work=work)

    def _size(self, pick: Picker, name: str) -> int:
        allowed = self.sizes.get(name, NO_LIMIT)
        if isinstance(allowed, tuple):
            return int(pick.one_of(name, *allowed))
        most = None if allowed == NO_LIMIT else allowed[-1]
        return pick.size(name, least=allowed.start, most=most, multiple_of=allowed.step)

    def _batch(self, pick: Picker) -> Shape:
        """The axes that "..." stands for, named as the catalogue's are."""
        first = next((x for x in self.signature.inputs if x.batched), None)
        if first is None:
            return ()
        inner = len(first.lengths)
        extras = (1, 0, 2, 3) if inner else (1, 2, 3, 0)
        rank = pick.one_of(self._unused("rank"), *(inner + extra for extra in extras))
        names = AXES[bool(inner) :][: rank - inner]
        sizes = [pick.size(self._unused(n), least=1, minor=n != names[0]) for n in names]
        return tuple(reversed(sizes))

    def _unused(self, name: str) -> str:
        taken = name in (*self.signature.names, *self.attributes, *self.tensors)
        return f"leading_{name}" if taken else name

    def _tensor(self, pick: Picker, name: str, operand: Operand, sizes: dict[str, Any]) -> Tensor:
        allowed, values = self.ranges.get(name), ANY
        if isinstance(allowed, Length):
            values = Values(0, allowed.value(sizes) - 1, binding=True)
        elif allowed is not None:
            values = Values(*allowed, binding=True)
        first = self.signature.inputs[0]
        like_first = (operand.batched, operand.lengths) == (first.batched, first.lengths)
        if operand.dtype is None and operand.lengths and like_first:
            # Most fused kernels reduce along the last axis, where a comb shows a dropped term.
            values = replace(values, along=(-1,), inert=0.0 if allowed is None else None)
        shape = operand.shape(sizes)
        return pick.tensor(name, shape, values, dtype=operand.dtype, optional=operand.optional)


@dataclass(frozen=True, eq=False, repr=False)
class OwnOperator(Operator):
    """What `opconform.operator` makes of a function."""

    domain: SignatureDomain
    reference: Callable[..., Any] = field(kw_only=True)
    parcel: Parcel = field(kw_only=True)

    @property
    def function(self) -> Callable[..., Any]:
        return self.parcel.function

    def __call__(self, *tensors: Any, **attributes: Any) -> Any:
        """The function itself, for use on plain arrays or inside another operator."""
        return self.function(*tensors, **attributes)

    def __repr__(self) -> str:
        return f"<opconform operator {self.signature} {self.domain.signature}>"
