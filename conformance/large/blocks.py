"""Evaluates a reference block by block, so that its memory does not grow with the tensors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.cutting import BLOCK_BYTES, Cutting, ready_to_cut
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Result, Truth, evaluate
from opconform.spec.dtypes import Array, Shape
from opconform.spec.operator import Operator

Evaluator: TypeAlias = Callable[[Operator, Sequence[Array | None], Attributes, Arithmetic], Truth]


@dataclass(frozen=True)
class Block:
    """A call on parts of the inputs, and where each of its `outputs` lies in the whole result."""

    inputs: list[Array | None]
    attributes: Attributes
    truth: Truth
    outputs: dict[int, tuple[tuple[slice, ...], Shape]]  # the place, and the whole shape
    is_whole: bool


def blocks(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    rules: Arithmetic,
    budget: int = BLOCK_BYTES,
    evaluator: Evaluator = evaluate,
) -> Iterator[Block]:
    inputs, attributes = ready_to_cut(operator, inputs, attributes)
    shapes = [None if x is None else x.shape for x in inputs]
    cutting = Cutting(operator, shapes, attributes, budget)
    for steps, outputs in cutting.passes:
        for spans, pieces in cutting.pieces(inputs, steps):
            truth = evaluator(operator, pieces, attributes, rules)
            places = {
                output: cutting.place(output, result.value.shape, spans)
                for output, result in enumerate(truth.results)
                if isinstance(result, Expected) and (outputs is None or output in outputs)
            }
            yield Block(pieces, attributes, truth, places, is_whole=not steps)
            del truth  # before the next is made


def evaluate_in_blocks(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes, rules: Arithmetic
) -> Truth:
    """As `evaluate`. Only the truth and its bounds are ever held whole."""
    results: dict[int, Result] = {}
    for block in blocks(operator, inputs, attributes, rules):
        truth = block.truth
        if block.is_whole:
            return truth
        for output, (place, shape) in block.outputs.items():
            part, whole = truth.results[output], results.get(output)
            assert isinstance(part, Expected)
            results[output] = part if part.value.shape == shape else _put(whole, part, place, shape)
    merged = (results.get(output, result) for output, result in enumerate(truth.results))
    return Truth(tuple(merged), truth.is_tuple)


def _put(whole: Result, part: Expected, place: tuple[slice, ...], shape: Shape) -> Expected:
    if not isinstance(whole, Expected):
        whole = Expected(part.dtype, np.empty(shape, part.value.dtype))
    fields: dict[str, Any] = {"steady": whole.steady or part.steady}
    for name in ("value", "radius", "variance"):
        if (piece := getattr(part, name)) is not None:
            fields[name] = getattr(whole, name)
            if fields[name] is None:
                fields[name] = np.zeros(shape, piece.dtype)
            fields[name][place] = piece
    return replace(whole, **fields)
