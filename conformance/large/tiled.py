"""Screens a large result tile by tile, and gives radii only to rows that are in doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.statistics import MOST_SAMPLES
from opconform.conformance.large.axes import Attributes, part_of
from opconform.conformance.large.blocks import BLOCK_BYTES, Cutting, Picks, Steps, ready_to_cut
from opconform.conformance.large.screening import (
    TILE,
    evaluate_floors,
    inexact,
    is_suspicious,
    may_be_biased,
    picked,
    scores_of,
    tiles,
)
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.reference.floors import SHARE, Floored
from opconform.reference.sum_rules import among_many_sums
from opconform.spec.dtypes import FLOAT32, Array
from opconform.spec.operator import Operator
from opconform.spec.tolerances import FEWEST_SAMPLES

# Budgets in the bytes of bounded values, of which floors take a small part.
TILE_BYTES, SAMPLE_BYTES = 640 * TILE, 2**22
# Products get their speed from large blocks.
_BYTES_BY_FAMILY = {"products": BLOCK_BYTES, "convolution": 2**26, "transformer": 2**25}
FEWEST_UNITS = 4  # rows or filters in a sample, if they are cheap enough
WORST_PER_TILE, LARGEST_SCORE = 8, 4
SHORTEST_RUN = 256  # elements that lie together, below which a tile is slow to read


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
        last = self._cutting.axes.inputs[0][-1:]
        while budget < BLOCK_BYTES and any(
            self._steps.get(x or "", TILE) < SHORTEST_RUN for x in last
        ):
            self._steps = self._cutting.steps_within(budget := 2 * budget)
        self._inexact = 0
        self._worst: list[tuple[Array, Array]] = []  # of each tile: some scores and their indices

    def measure(self) -> Measure | None:
        cutting, result = self._cutting, self._result
        if len(cutting.axes.outputs) != 1 or len(cutting.axes.outputs[0]) != result.ndim:
            return None
        if cutting.share_of(sampled := self._sampled_steps()) > 1 / 3:
            return None
        total, seen, redone = Measure(judged=result.size), 0, 0.0
        for spans, pieces in cutting.pieces(self._inputs, self._steps):
            with np.errstate(over="raise"):
                truth = evaluate_floors(self._operator, pieces, self._attributes, in_float32=True)
            place, shape = cutting.place(0, truth.shape, spans)
            if shape != result.shape:
                return None
            seen += truth.size
            if (doubts := self._doubts(truth, place)) is None:
                continue
            picks = {x: np.unique(at) for x, at in cutting.units_of(doubts, shape).items()}
            redone += result.size * cutting.share_of({x: len(at) for x, at in picks.items()})
            if redone > seen / 4 + result.size / 64:
                return None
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

    def _doubts(self, truth: Floored, place: tuple[slice, ...]) -> Array | None:
        """The indices in the whole result, one in a row, of the elements that may be wrong."""
        block, doubts = part_of(self._result, place), []
        for _, tile in tiles(block.shape, 4 * TILE):
            corner = [outer.start + inner.start for outer, inner in zip(place, tile, strict=True)]
            scores, at = self._scores(part_of(block, tile), truth[tile])
            if at.size:
                doubts.append(np.transpose(np.unravel_index(at, scores.shape)) + corner)
            self._note_worst(scores, corner)
        return np.concatenate(doubts) if doubts else None

    def _scores(self, got: Array, truth: Floored) -> tuple[Array, Array]:
        """Each error over its floor, and the flat indices of the elements in doubt."""
        if got.dtype == FLOAT32.numpy and truth.has_floor:  # few are the rounded truth
            scores = np.subtract(got, truth.value, order="C")
            np.abs(scores, out=scores)
            scores /= truth.floor()
            if scores.max() < SHARE:
                return scores, np.empty(0, np.intp)
            suspect = ~(scores < SHARE)
            scores[suspect] = 0
            suspect &= inexact(got, truth.value)
        else:
            scores, suspect = np.zeros(got.shape, np.float32), inexact(got, truth.value)
        if not (finite := np.isfinite(truth.value)).all():
            suspect |= ~finite  # they may be unjudged
        at = np.flatnonzero(suspect)
        self._inexact += at.size
        exact = scores_of(picked(got, at), truth.moved(lambda array: picked(array, at)))
        scores.reshape(-1)[at] = np.fmin(exact, LARGEST_SCORE)
        return scores, at[~(exact < 1)]

    def _note_worst(self, scores: Array, corner: list[int]) -> None:
        """Keeps the rows with the largest squared errors: those of several parts of a tile."""
        axes = range(scores.ndim)
        cut = [axis for axis in axes if self._cutting.axes.outputs[0][axis] is not None]
        sums = scores if len(cut) == scores.ndim else np.einsum(scores, axes, scores, axes, cut)
        flat, step = sums.reshape(-1), -(-sums.size // WORST_PER_TILE)
        at = [start + flat[start : start + step].argmax() for start in range(0, flat.size, step)]
        indices = np.tile(corner, (len(at), 1))
        indices[:, cut] += np.transpose(np.unravel_index(at, sums.shape))
        self._worst.append((flat[at], indices))

    def _sampled_steps(self) -> Steps:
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
        arrays = (expected.value, expected.radius, expected.variance)
        value, radius, variance = (None if x is None else part_of(x, place) for x in arrays)
        assert value is not None
        return part_of(got, place), replace(expected, value=value, radius=radius, variance=variance)
