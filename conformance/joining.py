"""Finds the truth of many small elementwise cases in one run of the reference."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from opconform.conformance.cases.case import Case
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Truth, evaluate
from opconform.spec.dtypes import FLOAT64, Array, Shape
from opconform.spec.precision import STRICT

LARGEST = 2**11


def _inputs(case: Case, rules: Arithmetic) -> list[Array] | None:
    """The inputs in one shape; None unless the case gets the same bounds among others.

    Declarations and float64 have rules that look at a whole tensor.
    """
    operator, (call, *others) = case.operator, case.calls
    if others or rules.precision != STRICT or case.dtype is FLOAT64 or not all(call.tensors):
        return None
    inputs = [placed.array for placed in call.tensors if placed]
    if len({x.shape for x in inputs}) > 1:
        if operator.forward or "axis" in call.attributes:
            return None
        shape = np.broadcast(*inputs).shape
        inputs = [_filled(x, shape) for x in inputs]
    return inputs if 0 < inputs[0].size <= LARGEST else None


def _filled(x: Array, shape: Shape) -> Array:
    whole = np.empty(shape, x.dtype)
    whole[...] = x
    return whole


def _part(whole: object, span: slice, shape: Shape) -> Expected | None:
    if not isinstance(whole, Expected):
        return None
    radius = None if whole.radius is None else whole.radius[span].reshape(shape)
    variance = None if whole.variance is None else whole.variance[span].reshape(shape)
    return Expected(whole.dtype, whole.value[span].reshape(shape), radius, variance, whole.steady)


def joined_truths(cases: dict[int, tuple[Case, Arithmetic]]) -> dict[int, Truth]:
    """The truths of those cases that can be joined with another, under the same keys."""
    groups: dict[object, dict[int, list[Array]]] = defaultdict(dict)
    for key, (case, rules) in cases.items():
        if case.operator.is_elementwise and (inputs := _inputs(case, rules)):
            groups[repr(case.calls[0].attributes), id(rules)][key] = inputs
    found = {}
    for group in (group for group in groups.values() if len(group) > 1):
        case, rules = cases[next(iter(group))]
        vectors = [np.concatenate(each, axis=None) for each in zip(*group.values(), strict=True)]
        truth = evaluate(case.operator, vectors, case.calls[0].attributes, rules)
        if truth.relation is None:
            ends = accumulate(inputs[0].size for inputs in group.values())
            for (key, (first, *_)), end in zip(group.items(), ends, strict=True):
                span = slice(end - first.size, end)
                parts = [_part(whole, span, first.shape) for whole in truth.results]
                found[key] = Truth(tuple(parts), truth.is_tuple)
    return found
