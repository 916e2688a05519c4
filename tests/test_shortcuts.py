"""Joining, folding and twins save work, and change no verdict."""

from contextlib import closing

import numpy as np
import pytest

from opconform import Backend
from opconform.backends.runner import Runner
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.cases.values import ELEMENTWISE_PERIOD
from opconform.conformance.joining import joined_truths
from opconform.conformance.judge import arithmetic, truths, try_cases
from opconform.spec.catalogue import catalogue, operator_named
from opconform.spec.dtypes import BFLOAT16, FLOAT32
from opconform.spec.precision import STRICT

LONG = 70_001
NEGATIVE = Space(operator_named("negative"), FLOAT32)


def trials_of(kernel, plans):
    backend = Backend("under-test")
    backend.kernel("negative")(kernel)
    with closing(Runner(backend)) as runner:
        return try_cases(runner, 0, [realise(NEGATIVE, plan) for plan in plans], STRICT)


@pytest.mark.parametrize("dtype", [FLOAT32, BFLOAT16], ids=str)
def test_a_joined_case_has_the_truth_and_the_bounds_that_it_has_alone(dtype):
    joined_operators = 0
    for operator in [each for each in catalogue().values() if each.is_elementwise][dtype.size :: 3]:
        space = Space(operator, dtype)
        cases = [realise(space, plan) for plan in planned(space, "quick", 0)]
        joined = joined_truths({at: (x, arithmetic(x, STRICT)) for at, x in enumerate(cases)})
        joined_operators += bool(joined)
        for at, truth in joined.items():
            (alone,) = truths(cases[at], STRICT)
            for part, whole in zip(truth.results, alone.results, strict=True):
                if whole is None:
                    assert part is None
                    continue
                radii = [0.0 if x.radius is None else x.radius for x in (part, whole)]
                judged = np.broadcast_to(np.isfinite(radii[1]), whole.value.shape)
                assert np.array_equal(np.isfinite(radii[0]) & judged, judged), operator.name
                np.testing.assert_allclose(part.value[judged], whole.value[judged], rtol=1e-12)
                # A step that is exact in all of one case may not be in another beside it.
                slack = 16 * FLOAT32.unit_roundoff * np.abs(np.nan_to_num(whole.value * 1.0))
                assert (radii[0] <= 2 * radii[1] + slack + 1e-37)[judged].all(), operator.name
    assert joined_operators > 25


def test_a_right_large_case_is_folded_and_counts_whole():
    (trial,) = trials_of(np.negative, [NEGATIVE.described({"columns": LONG})])
    assert not trial.failures
    assert trial.expected[0].results[0].value.size == ELEMENTWISE_PERIOD
    assert trial.measure.judged == LONG


@pytest.mark.parametrize(
    "spoiled", [0, ELEMENTWISE_PERIOD, LONG - 1, slice(5, None, ELEMENTWISE_PERIOD)], ids=str
)
def test_folding_hides_no_wrong_element(spoiled):
    def kernel(x):
        y = -x
        y[spoiled] = np.nextafter(y[spoiled], np.inf)
        return y

    (trial,) = trials_of(kernel, [NEGATIVE.described({"columns": LONG})])
    (failure,) = trial.failures
    assert np.array_equal(np.flatnonzero(failure.wrong), np.ravel(np.arange(LONG)[spoiled]))


@pytest.mark.parametrize("layout", ["permuted", "broadcast", "reversed"])
def test_a_twin_is_judged_on_what_it_returns(layout):
    dense = NEGATIVE.described({"rank": 2, "rows": 5, "columns": 7}, seed=3)
    twin = Plan(dense.description | {"x_layout": layout}, dense.choices, dense.call, 3, True)

    def mixes_up_rows(x):
        return -x if x.flags.c_contiguous else -x[::-1, ::-1]

    def has_one_value(x):
        return -x if x.flags.c_contiguous else np.zeros(x.shape, x.dtype)

    assert [bool(x.failures) for x in trials_of(np.negative, [dense, twin])] == [False, False]
    kernel = has_one_value if layout == "broadcast" else mixes_up_rows
    assert [bool(x.failures) for x in trials_of(kernel, [dense, twin])] == [False, True]


def test_the_twin_of_a_wrong_result_is_wrong_too():
    dense = NEGATIVE.described({"rank": 2, "rows": 5, "columns": 7})
    twin = Plan(dense.description | {"x_layout": "sliced"}, dense.choices, dense.call, 0, True)
    assert all(trial.failures for trial in trials_of(np.positive, [dense, twin]))
