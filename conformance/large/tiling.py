"""Goes once through the tiles of a call, and hands each result its part of every tile."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from opconform.conformance.gates.bound import Measure
from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.cutting import (
    BLOCK_BYTES,
    Cutting,
    Spans,
    Steps,
    ready_to_cut,
)
from opconform.conformance.large.parts import TILE
from opconform.conformance.large.screening import (
    floors_of_results,
)
from opconform.conformance.large.threads import mapped
from opconform.conformance.large.tiled import Tiled
from opconform.conformance.large.totals import MatrixTotal, VectorTotal
from opconform.reference.arithmetic import Arithmetic
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator

TILE_BYTES = 640 * TILE  # in the bytes of bounded values, of which floors take a small part
# Products get their speed from large blocks.
_BYTES_BY_FAMILY = {"products": BLOCK_BYTES, "convolution": 2**26, "transformer": 2**26}
SHORTEST_RUN = 256  # elements that lie together, below which a tile is slow to read


def measure_in_tiles(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    results: Sequence[Array | None],
    rules: Arithmetic,
    threads: int,
) -> Measure | None:
    """Tiles are cut for the first result. The gradients that they have only a share of add up."""
    inputs, attributes = ready_to_cut(operator, inputs, attributes)
    cutting, steps = _cut(operator, inputs, attributes)
    present = {at: x for at, x in enumerate(results) if x is not None}
    if len(cutting.axes.outputs) != len(results) or any(
        len(cutting.axes.outputs[at]) != x.ndim or x.dtype != present[0].dtype or not x.size
        for at, x in present.items()
    ):
        return None
    vectors = {
        at: VectorTotal(x.shape)
        for at, x in present.items()
        if x.ndim < 2 and x.size < present[0].size
    }
    judges = {
        at: Tiled(operator, inputs, attributes, rules, cutting, at, x)
        for at, x in present.items()
        if at not in vectors
    }
    if any(judge.is_costly for judge in judges.values()):
        return None
    shared = (at for at in judges if not steps.keys() <= set(cutting.labels_of(at)))
    matrices = {at: MatrixTotal(present[at].shape) for at in shared}
    totals: dict[int, VectorTotal | MatrixTotal] = {**vectors, **matrices}

    @np.errstate(all="ignore")
    def screened(piece: tuple[Spans, list[Array | None]]) -> dict[int, Any]:
        with np.errstate(over="raise"):
            truths = floors_of_results(operator, piece[1], attributes, in_float32=True)
        found: dict[int, Any] = {}
        for at, truth in enumerate(truths):
            place, shape = ((), None) if truth is None else cutting.place(at, truth.shape, piece[0])
            if shape != getattr(results[at], "shape", None):
                raise ValueError("the result has the wrong shape")
            if truth is not None:
                found[at] = (truth, place) if at in totals else judges[at].screened(truth, place)
        return found

    threads = 1 if operator.family in _BYTES_BY_FAMILY else threads  # BLAS has its own
    for tile in mapped(screened, cutting.pieces(inputs, steps), threads):
        for at, found in tile.items():
            if at in totals:
                totals[at].add(*found)
            elif not judges[at].settles(found):
                return None
    if not all(judges[at].settles_all(matrix) for at, matrix in matrices.items()):
        return None
    total = Measure()
    of_vectors = (vector.measure(present[at], rules) for at, vector in vectors.items())
    for measure in chain(of_vectors, (judge.measure() for judge in judges.values())):
        if measure is None:
            return None
        total.add(measure)
    return total


def _cut(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes
) -> tuple[Cutting, Steps]:
    shapes = [None if x is None else x.shape for x in inputs]
    # A gradient is charged several times the bytes for each element.
    budget = _BYTES_BY_FAMILY.get(operator.family, TILE_BYTES * (3 if operator.forward else 1))
    cutting = Cutting(operator, shapes, attributes, budget)
    last = cutting.axes.inputs[0][-1:]
    while True:
        steps = cutting.steps_within(budget) if cutting.axes.outputs else {}
        if budget >= BLOCK_BYTES or all(steps.get(x or "", np.inf) >= SHORTEST_RUN for x in last):
            return cutting, steps
        budget *= 2
