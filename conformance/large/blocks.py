"""Evaluates a reference block by block, so that its memory does not grow with the tensors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opconform.conformance.gates.failure import Failure
from opconform.conformance.gates.relations import judge_relation
from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.cutting import BLOCK_BYTES, Cutting, Spans, Steps, ready_to_cut
from opconform.conformance.large.parts import part_of
from opconform.conformance.large.totals import RunningSums
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Result, Truth, evaluate
from opconform.reference.relations import Relation
from opconform.spec.dtypes import Array, Shape
from opconform.spec.operator import Operator

type Evaluator = Callable[[Operator, Sequence[Array | None], Attributes, Arithmetic], Truth]
type Places = dict[int, tuple[tuple[slice, ...], Shape]]  # by output: where, of what shape


@dataclass(frozen=True)
class Block:
    """A call on parts of the inputs, and where each of its `outputs` lies in the whole result.

    `related` has every output, if the relation of `truth` is to be judged in this block.
    """

    inputs: list[Array | None]
    attributes: Attributes
    truth: Truth
    outputs: Places
    is_whole: bool
    related: Places = field(default_factory=dict)
    is_total: bool = False  # its outputs were summed over all the blocks before it

    def broken_relations(self, results: Sequence[Array | None]) -> list[Failure]:
        """`results` are whole, and have the right form."""
        if not self.related:
            return []
        places = {output: place for output, (place, _) in self.related.items()}
        parts = (None if x is None else part_of(x, places[at]) for at, x in enumerate(results))
        within = None if self.is_whole else places[min(places)]
        return judge_relation(tuple(parts), self.truth, within)


def blocks(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    rules: Arithmetic,
    budget: int | None = None,
    evaluator: Evaluator = evaluate,
) -> Iterator[Block]:
    inputs, attributes = ready_to_cut(operator, inputs, attributes)
    shapes = [None if x is None else x.shape for x in inputs]
    cutting, has_relation = Cutting(operator, shapes, attributes, budget or BLOCK_BYTES), False

    def cut(steps: Steps, outputs: list[int] | None, *, relates: bool) -> Iterator[Block]:
        nonlocal has_relation
        continued = RunningSums().continued if cutting.running else nullcontext
        for spans, pieces in cutting.pieces(inputs, steps):
            with continued():
                truth = evaluator(operator, pieces, attributes, rules)
            has_relation |= truth.relation is not None
            related = _places(cutting, truth, spans) if relates and truth.relation else {}
            places = _places(cutting, truth, spans, outputs)
            yield Block(pieces, attributes, truth, places, not steps, related)
            if cutting.running and all(spans[x][1] == cutting.units[x] for x in spans):
                places = _places(cutting, truth, {}, cutting.running)
                yield Block(list(inputs), attributes, truth, places, is_whole=False, is_total=True)
            del truth  # before the next is made

    # A relation may add up several results, so it needs a block that has none of them in part.
    joint = next((steps for steps, _ in cutting.passes if cutting.completes_all(steps)), None)
    for steps, outputs in cutting.passes:
        yield from cut(steps, outputs, relates=steps is joint)
    if has_relation and joint is None and (joint := cutting.steps_completing_all()) is not None:
        yield from cut(joint, [], relates=True)


def _places(
    cutting: Cutting, truth: Truth, spans: Spans, outputs: list[int] | None = None
) -> Places:
    return {
        output: cutting.place(output, result.value.shape, spans)
        for output, result in enumerate(truth.results)
        if isinstance(result, Expected) and (outputs is None or output in outputs)
    }


def evaluate_in_blocks(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes, rules: Arithmetic
) -> Truth:
    """As `evaluate`. Only the truth and its bounds are ever held whole."""

    def broken(*got: Array | None) -> Array:
        # Evaluated again, since a block's relation holds on to its intermediates.
        again = blocks(operator, inputs, attributes, rules)
        return np.array(any(block.broken_relations(got) for block in again))

    results: dict[int, Result] = {}
    relation = None
    for block in blocks(operator, inputs, attributes, rules):
        truth = block.truth
        if block.is_whole:
            return truth
        if block.related and truth.relation:
            relation = Relation(truth.relation.fault, broken)
        for output, (place, shape) in block.outputs.items():
            part, whole = truth.results[output], results.get(output)
            assert isinstance(part, Expected)
            results[output] = part if part.value.shape == shape else put(whole, part, place, shape)
    merged = (results.get(output, result) for output, result in enumerate(truth.results))
    return Truth(tuple(merged), truth.is_tuple, relation)


def put(whole: Result, part: Expected, place: Any, shape: Shape) -> Expected:
    """Writes `part` at an index of `whole`, which is made in this shape if it is None."""
    if not isinstance(whole, Expected):
        whole = Expected(part.dtype, np.zeros(shape, part.value.dtype))
    fields: dict[str, Any] = {"steady": whole.steady or part.steady}
    for name in ("value", "radius", "variance"):
        if (piece := getattr(part, name)) is not None:
            fields[name] = getattr(whole, name)
            if fields[name] is None:
                fields[name] = np.zeros(shape, piece.dtype)
            fields[name][place] = piece
    return replace(whole, **fields)
