"""A finding says what the failure needs, where it lies, and a cause only if one fits."""

from pathlib import Path

import numpy as np
import pytest

import opconform
from opconform.conformance.diagnosis.location import location
from opconform.conformance.storage import read_case
from tests.kernels import FAULTY

pytestmark = pytest.mark.usefixtures("folder")
BY_NAME = {entry.name: entry for entry in FAULTY}


def findings_of(check, *arguments, **keywords):
    with pytest.raises(opconform.Nonconformance) as raised:
        check(*arguments, **keywords)
    return raised.value.findings


def test_a_vector_tail_is_named_and_its_values_are_plain():
    entry = BY_NAME["prelu_tail_reuses_last_vector_of_weights"]
    (finding, *_) = findings_of(entry.check, 0)
    assert "needs: channels > 16 and not a multiple of 16" in finding.message
    assert "Only the last channels % 16 are wrong: a vector tail?" in finding.message
    assert "cause:" not in finding.message
    x, _ = read_case(Path(finding.case)).case.calls[0].tensors
    assert set(np.abs(x.array.astype(float)).flat) <= {0, 1}


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("prelu_truncates", "cause: results are truncated to bfloat16"),
        ("prelu_ignores_weight_stride", "cause: the strides of weight are ignored"),
        ("shuffle_plan_ignores_groups", "an earlier call with another groups"),
    ],
)
def test_a_known_mistake_is_named(name, said):
    assert said in findings_of(BY_NAME[name].check, 0)[0].message


def test_a_result_that_varies_is_called_so_and_needs_nothing():
    rng = np.random.default_rng(0)

    def kernel(x):
        return -x + rng.standard_normal(x.shape, np.float32)

    keywords = {"dtypes": ["float32"], "effort": "quick"}
    message = findings_of(opconform.check, "negative", kernel, **keywords)[0].message
    assert "cause: the same call gives different results" in message
    assert "needs:" not in message


@pytest.mark.parametrize(
    ("index", "said"),
    [
        (np.s_[:, 64:], "only the last 6 of 70 along axis 1"),
        (np.s_[:, 15::16], "index % 16 is 15 on axis 1"),
        (np.s_[7], "only index 7 of axis 0"),
        (np.s_[[0, -1]], "first or last index of axis 0"),
    ],
)
def test_where_the_errors_lie(index, said):
    wrong = np.zeros((20, 70), bool)
    wrong[index] = True
    assert said in location(wrong)


def test_scattered_errors_have_no_place():
    rng = np.random.default_rng(0)
    assert not any(location(rng.random((20, 70)) < 0.01) for _ in range(200))


def test_a_rare_value_is_not_taken_for_a_size():
    def kernel(x):
        return np.where((x > 0.7) & (x < 0.7005), x, -x)

    finding = findings_of(opconform.check, "negative", kernel, dtypes=["float32"])[0]
    assert "x (1,) contiguous" in finding.message
    assert "needs: particular values" in finding.message


def test_nor_is_one_of_an_operator_that_works_along_an_axis():
    def kernel(x, *, axis):
        is_rare = (x.view(np.uint32) & 0x3FFFF == 0x2A55A) & (abs(x) < 9) & (abs(x) > 0.01)
        return np.flip(np.where(is_rare, 0, x), axis)

    finding = findings_of(opconform.check, "flip", kernel, dtypes=["float32"])[0]
    assert "particular" in finding.message
    assert ">" not in finding.message
