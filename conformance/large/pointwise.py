"""Judges an elementwise result, with the radius only for the elements that need it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.parts import TILE, inputs_at, part_of, picked, tiles
from opconform.conformance.large.screening import (
    LARGEST_UNSCREENED,
    SCREENED,
    as_float32,
    can_screen,
    evaluate_floors,
    inexact,
    rounded_bits,
    scores_of,
)
from opconform.conformance.large.threads import mapped
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate, reference_of
from opconform.spec.dtypes import BOOL, BY_NUMPY, Array
from opconform.spec.operator import Operator
from opconform.spec.rounding import ulp, widen

BATCH = 2**14  # elements whose radii are computed together
# In float32 these give the rounded truth, on every processor.
_IEEE = (np.add, np.subtract, np.multiply, np.divide, np.sqrt, np.square, np.reciprocal)
_NEVER = 2**16  # in a table of 16-bit results


@dataclass
class Batch:
    """Some elements, judged with their radii. `at` has their row-major indices."""

    at: Array
    got: Array
    expected: Expected
    measure: Measure

    @property
    def wrong(self) -> Array:
        return self.at[self.measure.failures[0].wrong] if self.measure.failures else self.at[:0]


class Pointwise:
    """One operator with its attributes. Inputs are any arrays that broadcast to the result.

    An element that raises `worst_ulp` past half an ULP is always in a batch. With `finely`, so is
    one that raises it at all.
    """

    def __init__(
        self, operator: Operator, attributes: Attributes, rules: Arithmetic, *, finely: bool = False
    ) -> None:
        self._operator, self._attributes, self._finely = operator, attributes, finely
        self.rules = replace(rules, statistics=False)
        self._is_ieee = reference_of(operator) in _IEEE and not rules.precision.finite_only
        self.worst_ulp = 0.0
        self.inexact = 0  # how many screened elements were not the rounded truth

    def expected(self, inputs: Sequence[Array], rules: Arithmetic | None = None) -> Expected:
        (result,) = evaluate(self._operator, inputs, self._attributes, rules or self.rules).results
        assert isinstance(result, Expected)
        return result

    def batch(
        self, inputs: Sequence[Array], got: Array, at: Array, rules: Arithmetic | None = None
    ) -> Batch:
        chosen = inputs_at(inputs, got.shape, at)
        values, expected = picked(got, at), self.expected(chosen, rules)
        measure = judge_bounds(values, expected, rules or self.rules)
        return Batch(at, values, expected, measure)

    def batches(
        self, inputs: Sequence[Array], got: Array, sample: Batch, threads: int = 1
    ) -> Iterator[Batch]:
        """The elements that are in none of these are right.

        They count as judged, so all get their radius if `sample` has an unjudged one.
        """
        fit = can_screen(self._operator, self.rules) and BY_NUMPY[got.dtype] in (*SCREENED, BOOL)
        screening = fit and got.size > LARGEST_UNSCREENED and not sample.measure.unjudged
        inputs = [x.reshape((1,) * (got.ndim - x.ndim) + x.shape) for x in inputs]

        def screened(tile: tuple[int, tuple[slice, ...]]) -> tuple[Array, int, bool]:
            start, place = tile
            part, parts = part_of(got, place), [_part_of_operand(x, place) for x in inputs]
            at, differing = self._doubts(parts, part) if screening else (np.arange(part.size), 0)
            return at + start, differing, start + part.size == got.size

        doubts, count = [], 0
        size = 4 * TILE if screening and self._is_ieee else TILE
        for at, differing, is_last in mapped(screened, tiles(got.shape, size), threads):
            doubts.append(at)
            count += at.size
            self.inexact += differing
            if count >= BATCH or is_last:
                at, doubts, count = np.concatenate(doubts), [], 0
                for first in range(0, at.size, BATCH):
                    batch = self.batch(inputs, got, at[first : first + BATCH])
                    yield batch
                    self.worst_ulp = max(self.worst_ulp, batch.measure.worst_ulp)

    @np.errstate(all="ignore")
    def _doubts(self, inputs: list[Array], got: Array) -> tuple[Array, int]:
        """The flat indices that need a radius, and how many elements are not the rounded truth."""
        dtype = BY_NUMPY[got.dtype]
        # Until an error passes half an ULP, a correctly rounded element may be the worst.
        hunting = self._finely and self.worst_ulp < 0.5
        if not hunting and (differing := self._differing(inputs, got)) is not None:
            return differing, differing.size
        # So few narrow elements differ from the rounded truth that they may as well get radii.
        truth = evaluate_floors(self._operator, inputs, self._attributes, bare=dtype.size < 4)
        if truth.shape != got.shape:  # it need not depend on every tensor
            truth = truth.moved(lambda array: np.broadcast_to(array, got.shape))
        if dtype is BOOL:
            return np.flatnonzero(_or_non_finite(got != (truth.value != 0), inputs)), 0
        suspect = inexact(got, truth.value)
        if hunting:
            suspect |= np.abs(widen(got) - truth.value) > self.worst_ulp * ulp(truth.value, dtype)
        at = np.flatnonzero(suspect)
        if count := at.size:
            values, right = picked(got, at), truth.moved(lambda array: picked(array, at))
            error = np.abs(widen(values) - right.value)
            is_right = scores_of(values, right) < 1
            is_right &= error <= self.worst_ulp * ulp(right.value, dtype)
            is_right |= np.isnan(right.value) & np.isnan(values)
            at = at[~is_right]
        unusual = _or_non_finite(np.zeros(got.shape, bool), inputs)
        if not unusual.any():
            return at, count
        unusual.flat[at] = True
        return np.flatnonzero(unusual), count

    def _differing(self, inputs: list[Array], got: Array) -> Array | None:
        """Where `got` is not the rounded truth, if that costs less than the truth itself does."""
        if (dtype := BY_NUMPY[got.dtype]) is not self.rules.storage:
            return None
        if self._is_ieee:
            single = reference_of(self._operator)(*map(as_float32, inputs))
            at = np.flatnonzero(inexact(got, single))
            if at.size:  # NaNs may differ in their bits
                at = at[~(np.isnan(picked(single, at)) & np.isnan(picked(got, at)))]
            return at
        if len(inputs) == 1 and dtype.size == 2:
            right = self._table.take(inputs[0].view(np.uint16), mode="wrap")
            return np.flatnonzero(got.view(np.uint16) != right)
        return None

    @cached_property
    def _table(self) -> Array:
        dtype = self.rules.storage
        every = np.arange(2**16, dtype=np.uint16).view(dtype.numpy)
        truth = evaluate_floors(self._operator, [every], self._attributes, bare=True).value
        return np.where(np.isfinite(every), rounded_bits(truth, dtype), np.uint32(_NEVER))


def _part_of_operand(x: Array, place: tuple[slice, ...]) -> Array:
    spans = zip(place, x.shape, strict=True)
    return part_of(x, (span if size > 1 else slice(None) for span, size in spans))


def _or_non_finite(marks: Array, inputs: Sequence[Array]) -> Array:
    """References say much about infinity and NaN that their plain formulas do not."""
    for x in inputs:
        if not (finite := np.isfinite(x)).all():
            marks |= ~finite
    return marks
