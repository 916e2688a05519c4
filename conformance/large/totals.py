"""Adds up a gradient of which each block has only a share, as it has of a weight's."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from opconform.conformance.gates.bound import Measure
from opconform.conformance.large.parts import part_of
from opconform.conformance.large.screening import all_scores, is_suspicious, may_be_biased
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.basic_rules import is_whole
from opconform.reference.bounded import Bounded, Real, finite_magnitude
from opconform.reference.evaluate import Expected
from opconform.reference.floors import ROUNDOFF, Floored, summed
from opconform.reference.idioms import sum_to_shape
from opconform.reference.operators.normalisation import CHANNEL_SUM
from opconform.reference.steps import operand
from opconform.reference.sum_rules import among_many_sums, linear_sum
from opconform.spec.dtypes import Array, Shape


class RunningSums:
    """Makes a norm's sums by channel go on from block to block, so the last has the whole bound."""

    def __init__(self) -> None:
        self._totals: list[list[Any]] = []  # for each sum, in the order that they are taken

    @contextmanager
    def continued(self) -> Iterator[None]:
        self._earlier, self._totals = iter(self._totals), []
        token = CHANNEL_SUM.set(self._sum)
        try:
            with among_many_sums():
                yield
        finally:
            CHANNEL_SUM.reset(token)

    def _sum(self, terms: Real, shape: Shape) -> Real:
        x = operand(terms)
        arrays = x.value, x.magnitude, np.square(x.magnitude), x.reach, x.noise
        totals: list[Any] = [sum_to_shape(each, shape) if np.ndim(each) else 0.0 for each in arrays]
        totals += [x.size // prod(shape), int(not is_whole(x.value))]
        if earlier := next(self._earlier, None):
            totals = [a + b for a, b in zip(earlier, totals, strict=True)]
        self._totals.append(totals)
        value, mass, squares, radius, noise, count, has_fractions = totals
        # One term stands for all. The variance has its square twice: as the sum and as the term.
        size = np.sqrt((np.square(finite_magnitude(value)) + squares) / 2)
        one = Bounded(size, radius if np.any(radius) else None, noise, mass=mass, steady=x.steady)
        total = linear_sum(np.asarray, one, count)
        if not has_fractions:  # such a sum may be exact
            total = linear_sum(np.asarray, one.but(value=value), count).but(variance=total.variance)
        return total.but(value=value)


class MatrixTotal:
    """The radius of a sum is at least those of its parts, with room to add them in float32."""

    def __init__(self, shape: Shape) -> None:
        self._value, self._floor = np.zeros((2, *shape), np.float32)

    def add(self, share: Floored, place: tuple[slice, ...]) -> None:
        part_of(self._value, place)[...] += share.value
        part_of(self._floor, place)[...] += share.floor()

    def __getitem__(self, place: tuple[slice, ...]) -> Floored:
        return Floored(part_of(self._value, place), absolute=part_of(self._floor, place))


class VectorTotal:
    """A few long sums. No sample of them is cheap, so their variance gets a floor too."""

    def __init__(self, shape: Shape) -> None:
        self._totals = np.zeros((3, prod(shape)))

    def add(self, share: Floored, place: tuple[slice, ...]) -> None:
        terms, squares = share.addends() if share.addends else (1, np.square(share.value))
        for total, part in zip(self._totals, (share.value, squares, terms), strict=True):
            total[place] += part

    def measure(self, result: Array, rules: Arithmetic) -> Measure | None:
        got, (value, squares, terms) = result.reshape(-1), self._totals
        if terms.min() < 2 or not np.isfinite(squares).all():
            return None
        _, doubts, inexact = all_scores(got, summed(value, int(terms.min()), np.sqrt(squares)))
        variance = ROUNDOFF**2 * terms / 9 * (np.square(value) + squares)
        is_doubtful = doubts.size or may_be_biased(inexact, got, rules)
        if rules.statistics and is_suspicious(got, Expected(rules.storage, value, None, variance)):
            return None
        return None if is_doubtful else Measure(judged=got.size)
