"""Screens a large result tile by tile, and gives radii only to rows that are in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.statistics import MOST_SAMPLES
from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.cutting import (
    BLOCK_BYTES,
    Cutting,
    Picks,
    Spans,
    Steps,
    ready_to_cut,
)
from opconform.conformance.large.parts import TILE, expected_part, part_of, tiles
from opconform.conformance.large.screening import (
    all_scores,
    evaluate_floors,
    is_suspicious,
    may_be_biased,
)
from opconform.conformance.large.threads import mapped
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.reference.sum_rules import among_many_sums
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator
from opconform.spec.tolerances import FEWEST_SAMPLES

# Budgets in the bytes of bounded values, of which floors take a small part.
TILE_BYTES, SAMPLE_BYTES = 640 * TILE, 2**22
# Products get their speed from large blocks.
_BYTES_BY_FAMILY = {"products": BLOCK_BYTES, "convolution": 2**26, "transformer": 2**26}
FEWEST_UNITS = 4  # rows or filters in a sample, if they are cheap enough
WORST_PER_TILE = 8
SHORTEST_RUN = 256  # elements that lie together, below which a tile is slow to read


@dataclass
class _Screened:
    """What one tile showed. Indices are into the whole result, one in a row."""

    size: int
    inexact: int = 0
    doubts: list[Array] = field(default_factory=list)  # the elements that may be wrong
    worst: list[tuple[Array, Array]] = field(default_factory=list)  # some scores and their indices


class Tiled:
    """An operator that works along some axes and is cut along the others."""

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Array | None],
        attributes: Attributes,
        result: Array,
        rules: Arithmetic,
    ) -> None:
        self._operator, self._result, self._rules = operator, result, rules
        self._inputs, self._attributes = ready_to_cut(operator, inputs, attributes)
        shapes = [None if x is None else x.shape for x in self._inputs]
        budget = _BYTES_BY_FAMILY.get(operator.family, TILE_BYTES)
        self._cutting = Cutting(operator, shapes, self._attributes, budget)
        self._steps = self._cutting.passes[0][0]
        while budget < BLOCK_BYTES and self._has_short_runs():
            budget *= 2
            self._steps = self._cutting.steps_within(budget)
        self._inexact = 0
        self._worst: list[tuple[Array, Array]] = []

    def _has_short_runs(self) -> bool:
        last = self._cutting.axes.inputs[0][-1:]
        return any(step < SHORTEST_RUN for label, step in self._steps.items() if label in last)

    def measure(self, threads: int) -> Measure | None:
        cutting, result = self._cutting, self._result
        if len(cutting.axes.outputs) != 1 or len(cutting.axes.outputs[0]) != result.ndim:
            return None
        if cutting.share_of(sampled := self._sampled_steps()) > 1 / 3:
            return None  # the sample alone would cost nearly as much as the full judge
        total, seen, redone = Measure(judged=result.size), 0, 0.0
        threads = 1 if self._operator.family in _BYTES_BY_FAMILY else threads  # BLAS has its own
        for found in mapped(self._screened, cutting.pieces(self._inputs, self._steps), threads):
            seen, self._inexact = seen + found.size, self._inexact + found.inexact
            self._worst += found.worst
            if not found.doubts:
                continue
            units = cutting.units_of(np.concatenate(found.doubts), result.shape)
            picks = {label: np.unique(at) for label, at in units.items()}
            redone += result.size * cutting.share_of({x: len(at) for x, at in picks.items()})
            if redone > seen / 4 + result.size / 64:
                return None  # so much is in doubt that the full judge is no slower
            measure = judge_bounds(*self._gathered(picks, statistics=False), self._rules)
            if measure.failures:
                return None
            total.add(replace(measure, judged=-measure.unjudged))
        got, expected = self._gathered(picks := self._sample(sampled), self._rules.statistics)
        measure = judge_bounds(got, expected, self._rules)
        if measure.failures or measure.unjudged or not measure.telling:
            return None
        total.add(replace(measure, judged=0))
        if not self._rules.statistics:
            return total
        is_doubtful = (
            may_be_biased(self._inexact, result, self._rules)
            or is_suspicious(got, expected)
            # Among the sample's others, one bad row would count for too little.
            or is_suspicious(*self._worst_row(got, expected, picks))
        )
        return None if is_doubtful else total

    @np.errstate(all="ignore")
    def _screened(self, piece: tuple[Spans, list[Array | None]]) -> _Screened:
        with np.errstate(over="raise"):
            truth = evaluate_floors(self._operator, piece[1], self._attributes, in_float32=True)
        place, shape = self._cutting.place(0, truth.shape, piece[0])
        if shape != self._result.shape:
            raise ValueError("the result has the wrong shape")
        block, found = part_of(self._result, place), _Screened(truth.size)
        for _, tile in tiles(block.shape, 4 * TILE):
            corner = [outer.start + inner.start for outer, inner in zip(place, tile, strict=True)]
            scores, at, differing = all_scores(part_of(block, tile), truth[tile])
            if at.size:
                found.doubts.append(np.transpose(np.unravel_index(at, scores.shape)) + corner)
            found.inexact += differing
            found.worst.append(self._worst_rows(scores, corner))
        return found

    def _worst_rows(self, scores: Array, corner: list[int]) -> tuple[Array, Array]:
        """The row with the largest squared errors in each of several parts of a tile."""
        axes = range(scores.ndim)
        cut = [axis for axis in axes if self._cutting.axes.outputs[0][axis] is not None]
        sums = scores if len(cut) == scores.ndim else np.einsum(scores, axes, scores, axes, cut)
        flat, step = sums.reshape(-1), -(-sums.size // WORST_PER_TILE)
        at = [start + flat[start : start + step].argmax() for start in range(0, flat.size, step)]
        indices = np.tile(corner, (len(at), 1))
        indices[:, cut] += np.transpose(np.unravel_index(at, sums.shape))
        return flat[at], indices

    def _sampled_steps(self) -> Steps:
        """How many units of each label get their full bounds at the end."""
        cutting = self._cutting
        steps = {x: count for x, count in cutting.units.items() if x in cutting.axes.outputs[0]}
        if not self._rules.statistics:  # it need only show that the bounds tell something
            return steps | cutting.steps_within(SAMPLE_BYTES // 4)
        steps |= cutting.steps_within(SAMPLE_BYTES, least_results=2 * FEWEST_SAMPLES)
        while steps and cutting.share_of(steps) * self._result.size > 2 * MOST_SAMPLES:
            if steps[label := max(steps, key=steps.__getitem__)] < 2 * FEWEST_UNITS:
                break
            steps[label] //= 2
        return steps

    def _sample(self, steps: Steps) -> Picks:
        """Along each axis, where the worst elements are, and then evenly spread places."""
        cutting, picks = self._cutting, {}
        scores, indices = map(np.concatenate, zip(*self._worst, strict=True))
        ranked = indices[np.argsort(-scores, kind="stable")]
        for label, count in sorted(steps.items(), key=lambda step: step[1]):
            units = cutting.units_of(ranked, self._result.shape)[label]
            spread = np.linspace(0, cutting.units[label] - 1, count).astype(np.intp)
            wanted = dict.fromkeys((*units.tolist(), *spread.tolist()))
            picks[label] = np.sort(list(wanted)[:count])
            ranked = ranked[np.isin(units, picks[label])]
        return picks

    def _gathered(self, picks: Picks, statistics: bool) -> tuple[Array, Expected]:
        """Some rows and columns of the result, and their full bounds."""
        cutting, rules = self._cutting, replace(self._rules, statistics=statistics)
        inputs = [
            None if x is None else cutting.gathered(x, labels, picks)
            for x, labels in zip(self._inputs, cutting.axes.inputs, strict=True)
        ]
        got = cutting.gathered(self._result, cutting.axes.outputs[0], picks)
        with among_many_sums():
            (expected,) = evaluate(self._operator, inputs, self._attributes, rules).results
        if not isinstance(expected, Expected) or expected.dtype.numpy != got.dtype:
            raise TypeError("the result has the wrong dtype")
        return got, expected

    def _worst_row(self, got: Array, expected: Expected, picks: Picks) -> tuple[Array, Expected]:
        """Out of a sample, which has it."""
        worst, place = self._sample(dict.fromkeys(picks, 1)), []
        for size, label in zip(got.shape, self._cutting.axes.outputs[0], strict=True):
            if label in picks:
                each, at = size // len(picks[label]), np.searchsorted(picks[label], worst[label][0])
                place.append(slice(at * each, (at + 1) * each))
            else:
                place.append(slice(None))
        return part_of(got, place), expected_part(expected, place)
