"""Verdicts that rest on one detail: a zero's sign, a rounded limit, a view or a shared constant."""

import mpmath
import numpy as np
import pytest

import opconform
from opconform.conformance.gates.statistics import measure_errors
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, E4M3
from opconform.spec.operator import Accuracy
from opconform.spec.precision import STRICT
from tests.kernels.parts import right


@pytest.mark.parametrize("dtype", ["float16", "float8_e4m3fn"])
def test_a_conversion_keeps_the_sign_of_what_underflows(dtype):
    x = np.array([-1e-30, 1e-30, 1], np.float32)
    opconform.assert_conforms("cast", x.astype(dtype), x, dtype=dtype)
    unsigned = np.abs(x).astype(dtype)
    with pytest.raises(opconform.Nonconformance, match="got 0, expected -0 "):
        opconform.assert_conforms("cast", unsigned, x, dtype=dtype)
    opconform.assert_conforms("cast", unsigned, x, dtype=dtype, flush_subnormals=True)


def test_a_rounded_limit_of_clip_is_a_kink_and_its_neighbour_is_not():
    x = np.array([0.5, 1.1, 1.11], BFLOAT16.numpy)  # the second rounds to above 1.1

    def judge(*dx):
        result = (np.array(dx, x.dtype),)
        opconform.assert_conforms("clip_grad", result, np.ones_like(x), x, min=0.0, max=1.1)

    judge(1, 1, 0)
    judge(1, 0, 0)
    with pytest.raises(opconform.Nonconformance):
        judge(1, 1, 1)


def test_a_saturated_result_is_no_sample_of_rounding_errors():
    scaled = opconform.operator("(m,n)->float8_e4m3fn(m,n)")(lambda x: x / 0.003)
    x = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    result = np.clip(x / 0.003, E4M3.lowest, E4M3.highest).astype(E4M3.numpy)
    assert opconform.assert_conforms(scaled, result, x).statistics


def added_to_a_constant(x):
    total = opconform.computed(0.0)
    total += x.sum()
    return x + total


def written_through_a_piece(x):
    y = x * 1
    first, _ = np.split(y, 2)
    first *= 2
    return y


@pytest.mark.parametrize("function", [added_to_a_constant, written_through_a_piece])
def test_writing_changes_what_it_changes_in_numpy(function):
    op, x = opconform.operator("(2)->(2)")(function), np.array([1, 3], np.float32)
    for _ in range(2):
        assert opconform.assert_conforms(op, function(x), x).elements == 2


def test_a_sign_that_rounding_decides_admits_both_branches():
    op = opconform.operator("(n)->(n)")(lambda x: np.where(np.signbit(x / 3 * 3 - x), 2 * x, x))
    x = np.array([1, 3], np.float32)
    opconform.assert_conforms(op, 2 * x, x)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms(op, 3 * x, x)


def test_near_ties_that_all_fall_one_way_are_no_lean_and_truncation_still_is():
    rng = np.random.default_rng(0)
    x, bias = (rng.normal(size=shape).astype(BFLOAT16.numpy) for shape in ((2, 2048, 2), 2048))
    rules = Arithmetic(BFLOAT16, STRICT, Accuracy.MODERATE_RANGE, statistics=True)

    def lean(eps, stored):
        attributes = {"eps": eps, "data_format": "NCHW"}
        (truth,) = evaluate(
            catalogue()["instance_norm"], [x, None, bias], attributes, rules
        ).results
        return measure_errors(stored(truth.value.astype(np.float32)), truth).bias

    # Each element is ±1 + bias less a trace of eps, which float32 loses.
    assert lean(1e-12, lambda y: y.astype(x.dtype)) == 0
    assert lean(0.1, lambda y: (y.view(np.uint32) >> 16).astype(np.uint16).view(x.dtype)) < -1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("op", "dtype"),
    [("negative", "bfloat16"), ("negative", "float32"), ("gaussian_random", "float16")],
)
def test_a_signalling_nan_is_a_finding_where_warnings_are_errors(folder, op, dtype):
    def kernel(*inputs, **attributes):
        result = np.array(right(op, *inputs, **attributes), order="C")
        bits = result.reshape(-1).view(f"u{result.itemsize}")
        bits[-1:] = np.array(np.inf, dtype).view(bits.dtype) | 1
        return result

    with pytest.raises(opconform.Nonconformance):
        opconform.check(op, kernel, dtypes=[dtype], effort="quick")


@pytest.mark.parametrize("x", [1e301, 2.556e305, 2.5566330082036472e305, 2.5599e305])
def test_lgamma_is_finite_until_its_value_overflows(x):
    y, x = np.array([float(mpmath.loggamma(x))]), np.array([x])
    opconform.assert_conforms("lgamma", y, x)
    opconform.assert_conforms("lgamma", right("lgamma", x), x)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms("lgamma", y * np.inf, x)


def test_the_subgradient_zero_may_hide_a_nan_only_at_the_kink():
    dy, x = np.array([np.nan, np.nan], np.float32), np.array([0, 1], np.float32)
    selected, lost, zeros = np.where(x == 0, 0, dy), np.zeros_like(x), np.zeros_like(x)
    for dx in (selected, dy):
        opconform.assert_conforms("abs_grad", (dx,), dy, x)
        opconform.assert_conforms("copysign_grad", (dx, zeros), dy, x, x + 1)
    with pytest.raises(opconform.Nonconformance, match=r"at \[1\]"):
        opconform.assert_conforms("abs_grad", (lost,), dy, x)
