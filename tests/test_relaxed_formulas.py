"""Formulas that a relaxed or flushing kernel may use, on inputs where they are least accurate."""

import numpy as np
import pytest

import opconform
from opconform.conformance.gates.statistics import judge_statistics
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16
from opconform.spec.precision import Precision

BF16 = BFLOAT16.numpy


@pytest.mark.parametrize(("op", "base"), [("log2", 2), ("log10", 10)])
def test_the_bias_of_a_rounded_constant_is_no_fault(folder, op, base):
    def kernel(x):
        return np.log(x.astype(np.float32)).astype(BF16) / BF16.type(np.log(base))

    options = {"dtypes": ["bfloat16"], "only": {"rank": [1], "columns": [4103]}, "effort": "quick"}
    opconform.check(op, kernel, precision="relaxed", **options)


def test_a_subnormal_remainder_may_be_taken_for_zero():
    x, y = np.array([-2.5e-38, 7], np.float32), np.array([2.4e-38, 2], np.float32)
    for op, values in (("remainder", [0, 1]), ("floor_divide", [-1, 3])):
        flushed = np.array(values, np.float32)
        opconform.assert_conforms(op, flushed, x, y, flush_subnormals=True)
        with pytest.raises(opconform.Nonconformance):
            opconform.assert_conforms(op, flushed, x, y)


def test_the_quotient_rule_term_by_term():
    dy, x = np.array([0.01236, 1], np.float16), np.array([-127.6875, 1], np.float16)
    divisor = 1 + np.abs(x)
    dx = dy / divisor - dy * (1 / np.square(divisor)) * np.abs(x)
    opconform.assert_conforms("softsign_grad", (dx,), dy, x, precision="relaxed")


def test_linspace_as_a_weighted_mean():
    share = np.arange(67).astype(BF16) / BF16.type(66)
    points = BF16.type(2.3) * (BF16.type(1) - share) + BF16.type(10) * share
    attributes = {"start": 2.3, "stop": 10.0, "num": 67, "dtype": "bfloat16"}
    opconform.assert_conforms("linspace", points, precision="relaxed", **attributes)


def test_floor_division_as_python_does_it_in_narrow_steps():
    x, y = np.array([2.12109375, 7], np.float16), np.array([0.00311470032, 2], np.float16)
    quotient = (x - np.fmod(x, y)) / y
    whole = np.floor(quotient) + (quotient - np.floor(quotient) > 0.5)
    opconform.assert_conforms("floor_divide", whole, x, y, precision="relaxed")
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms("floor_divide", whole, x, y)


def test_running_sums_of_rounded_terms_may_lean_to_one_side():
    def kernel(dy, x, *, axis):
        wide = np.float32
        terms = dy * np.cumprod(x.astype(wide), axis).astype(BF16)
        sums = np.flip(np.cumsum(np.flip(terms, axis).astype(wide), axis), axis)
        return (sums.astype(BF16) / x,)

    rules = Arithmetic(BFLOAT16, Precision("relaxed"), statistics=True)
    for rng in map(np.random.default_rng, range(20)):
        dy, x = rng.normal(size=2400).astype(BF16), rng.uniform(0.98, 1.02, 2400).astype(BF16)
        (expected,) = evaluate(catalogue()["cumprod_grad"], [dy, x], {"axis": 0}, rules).results
        assert judge_statistics(*kernel(dy, x, axis=0), expected) is None


def test_a_rounded_fraction_leaves_its_whole_error_in_the_other_weight():
    x = np.array([[[[1.171875, 0.0688]]]], BF16)
    t = np.linspace(0, 1, 1000).astype(BF16).astype(np.float32)
    y = ((1 - t) * x[..., :1] + t * x[..., 1:]).astype(BF16)
    resizing = {"size": (1, 1000), "mode": "bilinear", "align_corners": True, "data_format": "NCHW"}
    opconform.assert_conforms("interpolate", y, x, precision="relaxed", **resizing)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms("interpolate", y, x, **resizing)


def test_the_factors_before_a_zero_may_be_taken_out_of_its_gradient():
    rng = np.random.default_rng(0)
    dy, x = rng.uniform(0.5, 2, (2, 6, 20_000)).astype(BF16)
    x[2] = 0
    products = np.cumprod(x.astype(np.float32), 0)
    dx = np.zeros_like(x)
    dx[0], dx[1] = dy[0] + dy[1] * x[1], dy[1] * x[0]
    terms = dy[3:] * np.cumprod(x[3:].astype(np.float32), 0).astype(BF16)
    dx[2] = products[1].astype(BF16) * (dy[2] + terms.astype(np.float32).sum(0).astype(BF16))
    opconform.assert_conforms("cumprod_grad", (dx,), dy, x, axis=0, precision="relaxed")
    dx[2, 7] *= 1.06
    with pytest.raises(opconform.Nonconformance, match=r"at \[2, 7\]"):
        opconform.assert_conforms("cumprod_grad", (dx,), dy, x, axis=0, precision="relaxed")
