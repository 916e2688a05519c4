"""Finds by trial the axes along which a user's operator works independently."""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from opconform.conformance.large.axes import Attributes, Axes, Labels, Shapes
from opconform.conformance.large.parts import part_of
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.spec.choices import Infeasible, Size
from opconform.spec.dtypes import FLOAT32, Array
from opconform.spec.errors import UsageError
from opconform.spec.own import OwnOperator
from opconform.spec.signature import BATCH, Length, Operand

SHORT, CUT_LENGTH, LONGEST = 3, 6, 2**14


def _labels(operand: Operand, leading: int) -> Labels:
    batch = tuple(f"{BATCH}{axis}" for axis in range(leading * operand.batched))
    return (*batch, *(length.text for length in operand.lengths))


def own_axes(operator: OwnOperator, shapes: Shapes, attributes: Attributes, *, cut: bool) -> Axes:
    """Without `cut` no axis is labelled, and only the estimate of the work is of use."""
    signature = operator.domain.signature
    sizes = signature.sizes_of(dict(zip(operator.tensors, shapes, strict=True)), attributes)
    leading = len(sizes.get(BATCH, ()))
    inputs = [_labels(x, leading) for x in signature.inputs]
    outputs = [_labels(x, leading) for x in signature.outputs]
    lengths = [length for x in (*signature.inputs, *signature.outputs) for length in x.lengths]
    tangled = {n for length in lengths if not length.text.isidentifier() for n in length.names}
    real = {
        name: sizes[name] for name in signature.names if name not in attributes and name in sizes
    }
    real |= {f"{BATCH}{axis}": size for axis, size in enumerate(sizes.get(BATCH, ()))}
    trials = _Trials(operator, attributes, real, inputs, outputs)
    free = {
        name
        for name, size in real.items()
        if cut
        and size > 1
        and name not in tangled
        and any(name in labels for labels in outputs)
        and all(labels.count(name) < 2 for labels in (*inputs, *outputs))
        and trials.is_independent(name)
    }

    def kept(labels: Labels) -> Labels:
        return tuple(label if label in free else None for label in labels)

    def work(block: Shapes) -> int:
        """Two tensors that share sizes may be multiplied, and summed over one of those."""
        present = [dict(zip(n, s, strict=True)) for n, s in zip(inputs, block, strict=True) if s]
        found = [prod(each.values()) for each in present[:1]]
        for a, b in combinations(present, 2):
            if shared := a.keys() & b.keys():
                summed = [a[name] for name in shared - free if BATCH not in str(name)]
                found.append(prod((a | b).values()) // max((*summed, 1)))
        return 2 * max(found, default=0)

    labelled = [() if shape is None else kept(x) for x, shape in zip(inputs, shapes, strict=True)]
    return Axes(labelled, [kept(labels) for labels in outputs], work)


class _Trials:
    def __init__(
        self,
        operator: OwnOperator,
        attributes: Attributes,
        real: dict[str, int],
        inputs: list[Labels],
        outputs: list[Labels],
    ) -> None:
        self._operator, self._attributes, self._real = operator, attributes, real
        self._inputs, self._outputs = inputs, outputs

    def is_independent(self, name: str) -> bool:
        try:
            return all(self._agrees(name, sizes) for sizes in self._stand_ins(name))
        except (UsageError, Infeasible):
            return False

    def _stand_ins(self, name: str) -> Iterator[dict[str, int]]:
        """Small sizes, then each in turn at its real length, since a mask may start late."""
        small = {other: self._short(other) for other in self._real}
        small[name] = min(self._real[name], CUT_LENGTH)
        yield small
        for other, size in self._real.items():
            is_repeated = sum(labels.count(other) for labels in self._inputs) > 1
            longest = LONGEST // 8 if is_repeated and other != name else LONGEST
            if size > small[other] and other not in self._operator.domain.sizes:
                yield small | {other: min(size, longest)}

    def _short(self, name: str) -> int:
        allowed, real = self._operator.domain.sizes.get(name), self._real[name]
        if allowed is None:
            return min(real, SHORT)
        if isinstance(allowed, tuple):
            return min(allowed)
        return Size(name, allowed.start, allowed[-1], allowed.step).fit(SHORT)

    def _agrees(self, name: str, sizes: dict[str, int]) -> bool:
        tensors = self._random(sizes)
        whole = self._values(tensors)
        for part in (slice(1), slice(1, None)):
            pieces = [_cut(*each, name, part) for each in zip(tensors, self._inputs, strict=True)]
            for got, right, labels in zip(self._values(pieces), whole, self._outputs, strict=True):
                if name in labels and not np.allclose(
                    got, _cut(right, labels, name, part), 1e-9, 1e-12, equal_nan=True
                ):
                    return False
        return True

    def _random(self, sizes: dict[str, int]) -> list[Array]:
        domain, rng = self._operator.domain, np.random.default_rng(0)
        named: dict[str, Any] = {**self._attributes, **sizes}
        named[BATCH] = tuple(size for name, size in sizes.items() if name.startswith(BATCH))
        tensors = []
        for name, operand in zip(domain.tensors, domain.signature.inputs, strict=True):
            allowed = domain.ranges.get(name, (-2, 2))
            low, high = (0, allowed.value(named)) if isinstance(allowed, Length) else allowed
            low = high - 4 if low == -np.inf and high < np.inf else max(low, -(2**20))
            values = rng.uniform(low, min(high, low + 2**10), operand.shape(named))
            dtype = operand.dtype or FLOAT32
            tensors.append(np.asarray(values > 0 if dtype.kind == "bool" else values, dtype.numpy))
        return tensors

    def _values(self, tensors: list[Array]) -> list[Array]:
        truth = evaluate(self._operator, tensors, self._attributes, Arithmetic(FLOAT32))
        return [result.value for result in truth.results if isinstance(result, Expected)]


def _cut(tensor: Array, labels: Labels, name: str, part: slice) -> Array:
    return part_of(tensor, (part if label == name else slice(None) for label in labels))
