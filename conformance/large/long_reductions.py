"""Evaluates a reduction tile by tile, where even one of its results would be a large block.

The bound on a sum needs only the totals of its terms, of their magnitudes and of their radii, and
that on a maximum only the largest of each. The formulas are those of the reference, in such steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opconform.conformance.large.axes import Attributes
from opconform.conformance.large.blocks import Evaluator
from opconform.conformance.large.parts import part_of, tiles
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import Bounded, Real
from opconform.reference.evaluate import Truth, evaluate
from opconform.reference.idioms import centre, finite, unjudged
from opconform.reference.steps import deviation, ends, exact, operand, widened
from opconform.reference.sum_rules import kept_shape, linear_sum, reduced_count
from opconform.spec.dtypes import Array, Shape
from opconform.spec.operator import Operator

type Place = tuple[slice, ...]  # of a tile's results, with the reduced axes kept
TILE = 2**17


@dataclass
class _Tiles:
    operator: Operator
    x: Array
    axes: Shape
    rules: Arithmetic
    evaluator: Evaluator

    def __post_init__(self) -> None:
        self.count, self.kept = (
            reduced_count(self.x, self.axes),
            kept_shape(self.x.shape, self.axes),
        )

    def _visit(self, function: Callable[[Bounded, Place], None]) -> None:
        """Gives it each tile, with what the declarations allow for an input."""
        operator, rules = _calling(self.operator), replace(self.rules, statistics=False)
        for _, place in tiles(self.x.shape, TILE):
            into = tuple(slice(None) if at in self.axes else span for at, span in enumerate(place))
            attributes = {"function": function, "into": into}
            self.evaluator(operator, [part_of(self.x, place)], attributes, rules)

    def sum(self, term: Callable[[Bounded, Place], Real] = lambda x, _: x) -> Real:
        totals, every = np.zeros((3, *self.kept)), range(self.x.ndim)
        others = [at for at in every if at not in self.axes]

        def add(tile: Bounded, into: Place) -> None:
            x = operand(term(tile, into))
            for total, array in zip(totals, (x.value, x.magnitude, x.radius), strict=True):
                if array is not None:
                    total[into] += np.einsum(array, every, others).reshape(total[into].shape)

        self._visit(add)
        value, mass, radius = totals
        return linear_sum(np.asarray, Bounded(value, radius, mass=mass), self.count)

    def mean(self, term: Callable[[Bounded, Place], Real] = lambda x, _: x) -> Real:
        quotient = self.sum(term).but(computed=False) / exact(self.count)
        return widened(quotient, self.count * self.rules.underflow)

    def _extreme(self, choose: np.ufunc, start: float) -> Bounded:
        found, doubt = np.full((3, *self.kept), start), np.zeros(self.kept)

        def compare(tile: Bounded, into: Place) -> None:
            x: Any = choose.reduce(tile, self.axes, keepdims=True)
            for best, array in zip(found, (x.value, *ends(x)), strict=True):
                best[into] = choose(best[into], array)
            doubt[into] += x.doubt

        self._visit(compare)
        radius = deviation(*found) + doubt
        return Bounded(found[0], radius if radius.any() else None)

    def max(self) -> Real:
        return self._extreme(np.maximum, -np.inf)

    def min(self) -> Real:
        return self._extreme(np.minimum, np.inf)

    def var(self, correction: float) -> Real:
        mean, count = self.mean(lambda x, _: finite(x)[0]), self.count
        biased = self.mean(lambda x, into: np.square(centre(finite(x)[0], mean[into])))
        if not correction:
            return biased
        return biased.but(computed=False) * np.divide(count, count - correction)

    def std(self, correction: float) -> Real:
        return np.sqrt(self.var(correction))

    def logsumexp(self) -> Real:
        peak = self.max()
        is_infinite = np.isinf(peak.value)

        def weight(x: Bounded, into: Place) -> Real:
            return np.exp(np.minimum(unjudged(centre(x, peak[into]), where=is_infinite[into]), 0))

        return np.where(is_infinite, peak, peak + np.log(self.sum(weight)))


# The most terms that are judged in other ways. Tiles are the quickest way for one cheap step, far
# past the lengths at which a sum has a variance. The others have a quick pass, up to a block.
_MOST_TERMS = dict.fromkeys(("sum", "mean", "max", "min"), 2**15)
_MOST_TERMS |= dict.fromkeys(("var", "std", "logsumexp"), 2**20)


def terms_if_long(
    operator: Operator, inputs: Sequence[Array | None], attributes: Attributes
) -> int:
    """How many terms each result has, if the call is to be evaluated in tiles. Else 0."""
    if operator.name not in _MOST_TERMS or operator.reference is not None:
        return 0
    (x,) = inputs
    assert x is not None
    terms = reduced_count(x, attributes["axis"]) if x.size else 0
    return terms if terms > _MOST_TERMS[operator.name] else 0


def evaluate_in_tiles(
    operator: Operator,
    inputs: Sequence[Array | None],
    attributes: Attributes,
    rules: Arithmetic,
    evaluator: Evaluator = evaluate,
) -> Truth:
    """As `evaluator`, in the memory of one tile."""
    if not rules.storage.is_float:  # integers are reduced as they are stored
        return evaluate(operator, inputs, attributes, rules)
    (x,), options = inputs, dict(attributes)
    assert x is not None
    axis, keepdims = options.pop("axis"), options.pop("keepdims")
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    rules = replace(rules, widest=np.float64)  # a sum that leaves its range is unjudged anyway

    def reduced() -> Real:
        result = getattr(_Tiles(operator, x, axes, rules, evaluator), operator.name)(**options)
        return result if keepdims else np.squeeze(result, axes)

    return evaluate(_calling(operator), [], {"function": reduced}, rules)


@cache
def _calling(operator: Operator) -> Operator:
    """So that `evaluate` runs any function under the operator's arithmetic."""
    return replace(operator, reference=lambda *x, function, **options: function(*x, **options))
