"""Each gradient's reference is the derivative of its operator's reference."""

import numpy as np
import pytest

from opconform.conformance.judge import inputs_of
from opconform.spec.dtypes import FLOAT64
from opconform.spec.operator import Accuracy
from tests.catalogue.cases import each_operator, is_tight, ordinary_cases, truth_of

STEP = 1e-7


@each_operator(lambda operator: operator.forward and operator.accuracy is not Accuracy.RANDOM)
def test_gradient_is_the_slope(operator):
    rng, compared = np.random.default_rng(0), 0
    for case in ordinary_cases(operator, FLOAT64, 10):
        (dy, *tensors), attributes = inputs_of(case.calls[0]), case.calls[0].attributes
        gradients = truth_of(operator, [dy, *tensors], attributes, FLOAT64)
        here = truth_of(operator.forward, tensors, attributes, FLOAT64)[0]
        for at, gradient in enumerate(gradients):
            if gradient is None:
                continue
            direction = rng.standard_normal(tensors[at].shape) * is_tight(gradient)
            above, below = (
                truth_of(
                    operator.forward,
                    [*tensors[:at], np.asarray(tensors[at] + step * direction), *tensors[at + 1 :]],
                    attributes,
                    FLOAT64,
                )[0]
                for step in (STEP, -STEP)
            )
            if not (is_tight(above).all() and np.isfinite(above.value).all()):
                continue  # the operator has several right answers here
            bend = np.abs(above.value + below.value - 2 * here.value)
            if np.any(bend > 1e-3 * np.abs(above.value - below.value) + 1e-10):
                continue  # the step crossed a jump, or came near a pole
            terms = gradient.value * direction
            slope = np.sum(dy * (above.value - below.value)) / (2 * STEP)
            scale = np.abs(terms).sum() + np.abs(dy * above.value).sum() / 100
            assert float(slope) == pytest.approx(float(terms.sum()), abs=1e-5 * float(scale))
            compared += bool(direction.any())
    assert compared >= 3
