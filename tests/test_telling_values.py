"""In long cases too, the result depends on the elements that a kernel might get wrong."""

import numpy as np
import pytest

from opconform.backends import cpu  # noqa: F401  (fills KERNELS)
from opconform.backends.portable.registry import KERNELS
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import Space
from opconform.conformance.cases.survey import Survey
from opconform.conformance.cases.thresholds import long_axes
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BFLOAT16, FLOAT32, INT8, INT32


def result(op, dtype, **description):
    space = Space(operator_named(op), dtype)
    call = realise(space, space.described(description)).calls[0]
    return KERNELS[op](np, *(x.array for x in call.tensors), **call.attributes)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [*((op, BFLOAT16) for op in ("isnan", "isinf", "isfinite", "equal")), ("not_equal", INT32)],
    ids=str,
)
def test_a_predicate_of_ordinary_values_is_often_true_and_often_false(op, dtype):
    assert 0.15 < result(op, dtype, columns=4103).mean() < 0.85


@pytest.mark.parametrize("values", ["normal", "comb"])
def test_a_long_product_of_integers_is_not_zero(values):
    assert result("prod", INT32, length=4103, rows=5, values=values).all()


@pytest.mark.parametrize("dtype", [FLOAT32, INT8], ids=str)
@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_peaks_lie_on_both_sides_of_the_edges_of_blocks(op, dtype):
    places = result(op, dtype, length=1031, rows=400, values="peaks")
    assert {*places.tolist()} >= {0, 511, 512, 1023, 1024}


@pytest.mark.parametrize(
    ("op", "long", "beside"),
    [
        ("softmax", "rows", "length"),
        ("attention", "queries", "keys"),
        ("embedding", "tokens", "vocabulary"),
        ("cross_entropy", "rows", "classes"),
    ],
)
def test_a_long_axis_leaves_the_operator_something_to_choose_from(op, long, beside):
    plans = (each() for each in long_axes(Survey(Space(operator_named(op), FLOAT32))))
    lengths = [x.description[beside] for x in plans if x and x.description.get(long, 0) > 4096]
    assert np.median(lengths) > 1
