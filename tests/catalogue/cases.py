"""Cheap cases and verdicts, for tests that go through the whole catalogue."""

import random
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from opconform import Backend
from opconform.backends.runner import Runner
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.drawing import ANY, SMALL, draw
from opconform.conformance.cases.space import SINGLE, Space
from opconform.conformance.examiner import Examiner
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue, operator_named
from opconform.spec.dtypes import dtype_of
from opconform.spec.precision import STRICT

OPERATORS = list(catalogue().values())


def each_operator(condition=lambda operator: True):
    return pytest.mark.parametrize(
        "operator", [*filter(condition, OPERATORS)], ids=lambda operator: operator.name
    )


def ordinary_cases(operator, dtype, count):
    """Small, contiguous and not empty, with normal values, and attributes drawn at random."""
    space, dice = Space(operator, dtype, layouts=("contiguous",)), random.Random(operator.name)
    wanted = {"values": "normal", "sequence": SINGLE}
    plans = (
        draw(space, dice.random, wanted, budget=2**12, style=(ANY, SMALL)[n % 2])
        for n in range(20 * count)
    )
    filled = (p for p in plans if p and np.prod(p.call.result) and p.call.cost <= 2**14)
    return [realise(space, plan.seeded(n)) for n, plan in enumerate(islice(filled, count))]


def truth_of(operator, tensors, attributes, dtype):
    """The reference's results, with their bounds."""
    operator = operator_named(operator)
    rules = Arithmetic(dtype_of(dtype), accuracy=operator.accuracy)
    return evaluate(operator, tensors, attributes, rules).results


def is_tight(expected):
    """Where the bound leaves no room but that of rounding in float64."""
    scale = np.abs(expected.value.astype(np.float64)).max(initial=1)
    radius = 0 if expected.radius is None else expected.radius
    return np.broadcast_to(radius <= 1e-9 * scale, expected.value.shape)


def first_failure(space, kernel, plans, precision=STRICT):
    """What the suite first holds against a NumPy kernel, without shrinking the case."""
    backend = Backend("under-test")
    backend.kernel(space.operator, dtypes=[space.dtype.name])(kernel)
    with closing(Runner(backend)) as runner:
        examiner = Examiner(runner, 0, space)
        failures = (each for plan in plans for each in examiner.attempt(plan, precision).failures)
        return next(failures, None)
