"""Attributes take values beyond their lists."""

import random

import numpy as np
import pytest

import opconform
from opconform.conformance.cases.small import shortest, unlisted
from opconform.conformance.cases.space import Space
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOAT32
from opconform.spec.spans import Axes, Between, Each

SPANS = {
    Between(1, 6): 6,
    Between(-3, 3): 7,
    Between(0, 0): 1,
    Each(Between(0, 2), Between(1, 3)): 9,
    Axes(2): 4 + 8,
    Axes(3, permutation=True): 6,
}


@pytest.mark.parametrize(("span", "count"), SPANS.items())
def test_draws_reach_every_value_of_a_span_and_no_other(span, count):
    rng = random.Random(0)
    drawn = {span.drawn(rng) for _ in range(500)}
    assert len(drawn) == count
    assert all(value in span for value in drawn)
    assert all(simpler in span for value in drawn for simpler in span.simpler(value))


def test_floats_are_drawn_in_every_decade():
    rng = random.Random(0)
    drawn = [Between(1e-6, 1.0).drawn(rng) for _ in range(200)]
    assert {*np.floor(np.log10(drawn))} >= {*range(-6, 0)}
    assert all(1e-6 <= value <= 1 for value in drawn)


@pytest.mark.parametrize("value", [(0, -2), (2,), (), None, 0])
def test_axes_are_distinct_and_exist(value):
    assert value not in Axes(2)


def test_a_kernel_s_restriction_replaces_the_span():
    space = Space(operator_named("conv2d"), FLOAT32, {"stride": ((1, 1),)})
    calls = [plan.call.attributes for plan in unlisted(space, 60, random.Random(0))]
    assert {call["stride"] for call in calls} == {(1, 1)}
    assert len({call["dilation"] for call in calls}) > 15


def test_the_shortest_cases_vary_their_options():
    plans = [*shortest(Space(operator_named("avg_pool2d"), FLOAT32), 200, random.Random(0))]
    lone = [plan.call.attributes for plan in plans if plan.call.tensors[0].size == 1]
    assert {call["count_include_pad"] for call in lone} == {False, True}


@pytest.mark.usefixtures("folder")
def test_a_fault_at_unlisted_values_is_found_once_and_shrunk():
    def tril(x, *, k):
        return np.tril(x, 0 if 5 <= k <= 15 else k)

    with pytest.raises(opconform.Nonconformance) as failure:
        opconform.check("tril", tril, dtypes=["float32"])
    (finding,) = failure.value.findings
    assert "k=5" in finding.message
    assert {"not"} == finding.when["k"].keys()  # so that another seed's values are known too
