"""Screens a large result tile by tile, and gives radii only to rows that are in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.statistics import MOST_SAMPLES
from opconform.conformance.large.axes import Attributes, Labels, is_pointwise
from opconform.conformance.large.cutting import (
    BLOCK_BYTES,
    Cutting,
    Picks,
    Steps,
)
from opconform.conformance.large.parts import TILE, expected_part, part_of, tiles
from opconform.conformance.large.screening import (
    all_scores,
    is_suspicious,
    may_be_biased,
)
from opconform.conformance.large.totals import MatrixTotal
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.reference.floors import Floored
from opconform.reference.sum_rules import among_many_sums
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator
from opconform.spec.tolerances import FEWEST_SAMPLES

SAMPLE_BYTES = 2**22
FEWEST_UNITS = 4  # rows or filters in a sample, if they are cheap enough
WORST_PER_TILE = 8


@dataclass
class _Screened:
    """What one tile showed. Indices are into the whole result, one in a row."""

    size: int
    inexact: int = 0
    doubts: list[Array] = field(default_factory=list)  # the elements that may be wrong
    worst: list[tuple[Array, Array]] = field(default_factory=list)  # some scores and their indices


class Tiled:
    """One result of an operator that works along some axes and is cut along the others."""

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Array | None],
        attributes: Attributes,
        rules: Arithmetic,
        cutting: Cutting,
        output: int,
        result: Array,
    ) -> None:
        self._operator, self._inputs, self._attributes = operator, inputs, attributes
        self._rules, self._cutting, self._output, self._result = rules, cutting, output, result
        self._labels, self._total = cutting.labels_of(output), Measure(judged=result.size)
        self._seen, self._redone, self._inexact = 0, 0.0, 0
        self._worst: list[tuple[Array, Array]] = []
        self._is_elementwise = is_pointwise(operator.forward or operator, attributes) and all(
            x is not None and x.shape == result.shape for x in inputs
        )
        # The first result's sample also shows that the bounds tell something.
        self._is_sampled = rules.statistics or not output

    @property
    def is_costly(self) -> bool:
        """Whether the sample alone would cost nearly as much as the full judge."""
        return self._is_sampled and self._cutting.share_of(self._sampled_steps()) > 1 / 3

    def settles(self, found: _Screened) -> bool:
        """Whether the elements that a tile left in doubt are right, and few enough."""
        cutting, result = self._cutting, self._result
        self._seen, self._inexact = self._seen + found.size, self._inexact + found.inexact
        self._worst += found.worst
        if not found.doubts:
            return True
        doubts = np.concatenate(found.doubts)
        picks: Picks | tuple[Array, ...] = tuple(doubts.T)
        if self._is_elementwise:
            self._redone += len(doubts)
        else:
            units = cutting.units_of(doubts, result.shape, self._output)
            picks = {label: np.unique(at) for label, at in units.items()}
            self._redone += result.size * cutting.share_of({x: len(at) for x, at in picks.items()})
        if self._redone > self._seen / 4 + result.size / 64:
            return False  # so much is in doubt that the full judge is no slower
        measure = judge_bounds(*self._gathered(picks, statistics=False), self._rules)
        self._total.add(replace(measure, judged=-measure.unjudged))
        return not measure.failures

    def settles_all(self, truth: MatrixTotal) -> bool:
        """A block at a time, so that the doubts of each fit in memory."""
        cutting, shape = self._cutting, self._result.shape
        self._redone -= self._result.size / 8  # it is too late to give up cheaply
        pieces = cutting.pieces(self._inputs, cutting.steps_within(BLOCK_BYTES, 1, self._output))
        places = (cutting.index(shape, self._labels, spans) for spans, _ in pieces)
        return all(self.settles(self.screened(truth[place], place)) for place in places)

    def measure(self) -> Measure | None:
        """Once every tile is settled."""
        if not self._is_sampled:
            return self._total
        picks = self._sample(self._sampled_steps())
        got, expected = self._gathered(picks, self._rules.statistics)
        measure = judge_bounds(got, expected, self._rules)
        if measure.failures or measure.unjudged or not measure.telling:
            return None
        self._total.add(replace(measure, judged=0))
        is_doubtful = self._rules.statistics and (
            may_be_biased(self._inexact, self._result, self._rules)
            or is_suspicious(got, expected)
            # Among the sample's others, one bad row would count for too little.
            or is_suspicious(*self._worst_row(got, expected, picks))
        )
        return None if is_doubtful else self._total

    def screened(self, truth: Floored, place: tuple[slice, ...]) -> _Screened:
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
        cut = [axis for axis in axes if self._labels[axis] is not None]
        sums = scores if len(cut) == scores.ndim else np.einsum(scores, axes, scores, axes, cut)
        flat, step = sums.reshape(-1), -(-sums.size // WORST_PER_TILE)
        at = [start + flat[start : start + step].argmax() for start in range(0, flat.size, step)]
        indices = np.tile(corner, (len(at), 1))
        indices[:, cut] += np.transpose(np.unravel_index(at, sums.shape))
        return flat[at], indices

    def _sampled_steps(self) -> Steps:
        """How many units of each label get their full bounds at the end."""
        cutting = self._cutting
        steps = {x: count for x, count in cutting.units.items() if x in self._labels}
        if not self._rules.statistics:  # it need only show that the bounds tell something
            return steps | cutting.steps_within(SAMPLE_BYTES // 4)
        steps |= cutting.steps_within(SAMPLE_BYTES, 2 * FEWEST_SAMPLES, self._output)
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
            units = cutting.units_of(ranked, self._result.shape, self._output)[label]
            spread = np.linspace(0, cutting.units[label] - 1, count).astype(np.intp)
            wanted = dict.fromkeys((*units.tolist(), *spread.tolist()))
            picks[label] = np.sort(list(wanted)[:count])
            ranked = ranked[np.isin(units, picks[label])]
        return picks

    def _gathered(
        self, picks: Picks | tuple[Array, ...], statistics: bool
    ) -> tuple[Array, Expected]:
        """Some rows and columns of the result, or single elements, and their full bounds."""
        cutting, rules = self._cutting, replace(self._rules, statistics=statistics)

        def part(x: Array, labels: Labels) -> Array:
            return x[picks] if isinstance(picks, tuple) else cutting.gathered(x, labels, picks)

        inputs = [
            None if x is None else part(x, labels)
            for x, labels in zip(self._inputs, cutting.axes.inputs, strict=True)
        ]
        got = part(self._result, self._labels)
        with among_many_sums():
            truth = evaluate(self._operator, inputs, self._attributes, rules)
        if truth.relation:
            raise TypeError("the results must also fit together")
        expected = truth.results[self._output]
        if not isinstance(expected, Expected) or expected.dtype.numpy != got.dtype:
            raise TypeError("the result has the wrong dtype")
        return got, expected

    def _worst_row(self, got: Array, expected: Expected, picks: Picks) -> tuple[Array, Expected]:
        """Out of a sample, which has it."""
        worst, place = self._sample(dict.fromkeys(picks, 1)), []
        for size, label in zip(got.shape, self._labels, strict=True):
            if label in picks:
                each, at = size // len(picks[label]), np.searchsorted(picks[label], worst[label][0])
                place.append(slice(at * each, (at + 1) * each))
            else:
                place.append(slice(None))
        return part_of(got, place), expected_part(expected, place)
