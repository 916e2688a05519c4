"""Adders that truncate pass, and what is coarser than they are still fails."""

import numpy as np
import pytest

import opconform
from tests.kernels import truncating
from tests.kernels.plain import tf32

DEPTHS = [16, 256, 4096]


@opconform.operator("float16(m,k),float16(k,n)->(m,n)", dtypes=["float32"])
def mixed_matmul(a, b):
    return a @ b


def factors(depth, dtype):
    rng = np.random.default_rng(depth)
    return [rng.standard_normal(shape).astype(dtype) for shape in ((32, depth), (depth, 32))]


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize(("block", "extra_bits"), [(4, 0), (8, 1), (16, 2)])
def test_float16_factors_with_a_float32_result(depth, block, extra_bits):
    a, b = factors(depth, np.float16)
    result = truncating.product(a, b, block=block, extra_bits=extra_bits)
    assert opconform.assert_conforms(mixed_matmul, result, a, b).statistics


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize(("block", "extra_bits"), [(4, 1), (8, 2)])
def test_float32_from_three_tf32_products(depth, block, extra_bits):
    a, b = factors(depth, np.float32)
    result = truncating.three_tf32_products(a, b, block=block, extra_bits=extra_bits)
    assert opconform.assert_conforms("matmul", result, a, b).statistics


@pytest.mark.parametrize("depth", DEPTHS)
def test_one_tf32_factor_still_fails(depth):
    a, b = factors(depth, np.float32)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms("matmul", tf32(a) @ b, a, b)


@pytest.mark.parametrize("depth", DEPTHS)
def test_an_adder_of_13_bits_still_fails(depth):
    a, b = factors(depth, np.float16)
    result = truncating.product(a, b, block=32, extra_bits=-10)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms(mixed_matmul, result, a, b)


def test_a_plain_sum_may_not_truncate():
    x = factors(4096, np.float32)[0].reshape(128, -1)
    total = np.zeros(len(x))
    for column in x.T:
        exact = total + column
        total = np.float32(exact)
        total = np.where(abs(total) > abs(exact), np.nextafter(total, np.float32(0)), total)
        total = np.float64(total)
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms("sum", np.float32(total), x, axis=-1, keepdims=False)
