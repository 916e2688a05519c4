"""Passes a large result at little more than the cost of its truth, or leaves it to the full judge.

It never fails a result. Most elements are the rounded truth, or within a floor that is never above
their radius. Only the others get their radius, and the statistics gate gets the worst rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.statistics import MOST_SAMPLES
from opconform.conformance.large.axes import Attributes, is_pointwise, part_of
from opconform.conformance.large.blocks import BLOCK_BYTES, Cutting, Picks, Steps, ready_to_cut
from opconform.conformance.large.pointwise import Pointwise
from opconform.conformance.large.screening import (
    MOST_INEXACT,
    SCREENED,
    TILE,
    can_screen,
    inexact,
    is_suspicious,
    picked,
    scores_of,
    tiles,
)
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.reference.floors import SHARE, Floored, evaluate_floors
from opconform.reference.sum_rules import among_many_sums
from opconform.spec.dtypes import BY_NUMPY, FLOAT32, Array
from opconform.spec.errors import UsageError
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import FEWEST_SAMPLES

# Budgets in the bytes of bounded values, of which floors take a small part.
TILE_BYTES, SAMPLE_BYTES = 640 * TILE, 2**22
# Products get their speed from large blocks.
_BYTES_BY_FAMILY = {"products": BLOCK_BYTES, "convolution": 2**26, "transformer": 2**25}
FEWEST_UNITS = 4  # rows or filters in a sample, if they are cheap enough
WORST_PER_TILE, LARGEST_SCORE = 8, 4
SHORTEST_RUN = 256  # elements that lie together, below which a tile is slow to read


def passes_quickly(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    result: Array,
    rules: Arithmetic,
) -> Measure | None:
    """What judging an operator's only result would show, if that is a pass which tells something.

    None if the result may be wrong or misshapen, is small, or is of a kind that has no quick way.
    """
    present = [x for x in inputs if x is not None]
    is_large = max((x.size for x in present), default=0) > TILE or result.size > TILE
    is_fit = can_screen(operator, rules) and operator.accuracy is not Accuracy.RANDOM
    if not (is_large and is_fit and result.size and present):
        return None
    try:
        if is_pointwise(operator, attributes):
            return _pointwise(operator, present, attributes, result, rules)
        if operator.forward or BY_NUMPY[result.dtype] not in SCREENED:
            return None  # gradients may have to fit together, which floors know nothing of
        with np.errstate(all="ignore"):
            return _Tiled(operator, inputs, attributes, result, rules).measure()
    except (ValueError, IndexError, TypeError, KeyError, ArithmeticError, UsageError):
        return None  # float32 overflowed, or the arguments do not fit and the full judge says how


def _may_be_biased(inexact_count: int, result: Array, rules: Arithmetic) -> bool:
    return rules.statistics and result.itemsize < 4 and inexact_count > MOST_INEXACT * result.size


def _pointwise(
    operator: Operator, inputs: list[Array], attributes: Attributes, got: Array, rules: Arithmetic
) -> Measure | None:
    judge = Pointwise(operator, attributes, rules)
    dtype = judge.expected([x.flat[:1] for x in inputs]).dtype
    if got.dtype != dtype.numpy or got.shape != np.broadcast_shapes(*(x.shape for x in inputs)):
        return None
    if operator.forward and any(x.shape != got.shape for x in inputs):
        return None
    sample = judge.batch(inputs, got, np.arange(0, got.size, got.size // MOST_SAMPLES | 1), rules)
    total = replace(sample.measure, judged=got.size, unjudged=0)
    if total.failures or not total.telling or is_suspicious(sample.got, sample.expected):
        return None
    judge.worst_ulp = total.worst_ulp
    for batch in judge.batches(inputs, got, sample):
        if batch.measure.failures:
            return None
        total.add(replace(batch.measure, judged=-batch.measure.unjudged))
    return None if _may_be_biased(judge.inexact, got, rules) else total


class _Tiled:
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
            if (measure := self._judged(picks, replace(self._rules, statistics=False))) is None:
                return None
            total.add(replace(measure, judged=-measure.unjudged))
        measure = self._judged(self._sample(sampled), self._rules)
        if measure is None or measure.unjudged or not measure.telling:
            return None
        total.add(replace(measure, judged=0))
        if not self._rules.statistics:
            return total
        # Among the sample's others, one bad row would count for too little.
        worst = self._judged(self._sample(dict.fromkeys(sampled, 1)), self._rules)
        return None if not worst or _may_be_biased(self._inexact, result, self._rules) else total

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

    def _judged(self, picks: Picks, rules: Arithmetic) -> Measure | None:
        """The full verdict on some rows and columns; None unless they pass with room to spare."""
        cutting = self._cutting
        inputs = [
            None if x is None else cutting.gathered(x, labels, picks)
            for x, labels in zip(self._inputs, cutting.axes.inputs, strict=True)
        ]
        got = cutting.gathered(self._result, cutting.axes.outputs[0], picks)
        with among_many_sums():
            (expected,) = evaluate(self._operator, inputs, self._attributes, rules).results
        if not isinstance(expected, Expected) or expected.dtype.numpy != got.dtype:
            return None
        measure = judge_bounds(got, expected, rules)
        return None if measure.failures or is_suspicious(got, expected) else measure
