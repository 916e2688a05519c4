"""The right answers to inputs on which released frameworks have gone wrong."""

import numpy as np
import pytest

from opconform.spec.dtypes import dtype_of
from opconform.spec.rounding import nearest
from tests.catalogue.cases import truth_of

WINDOW = {"stride": (1, 2), "dilation": (1, 1), "data_format": "NCHW"}


def allowed(name, dtype, /, *tensors, output=0, **attributes):
    """The least and the greatest result that pass."""
    arrays = [None if x is None else np.array(x).astype(dtype_of(dtype).numpy) for x in tensors]
    expected = truth_of(name, arrays, attributes, dtype)[output]
    radius = 0 if expected.radius is None else expected.radius
    return [nearest(expected.value + side * radius, expected.dtype) for side in (-1, 1)]


def assert_only(ends, right, rel=0.0):
    for end in ends:
        np.testing.assert_allclose(end, right, rtol=rel, atol=1e-30 * rel)


def test_prelu_takes_the_last_axis_for_the_channels_when_all_axes_are_alike():
    weight = [1.0, 2.0, 3.0, 4.0]
    x = -np.ones((1, 4, 4, 4))
    assert_only(allowed("prelu", "f32", x, weight, mode="channel", data_format="NHWC"), x * weight)


def test_prelu_weight_gradient():
    tensors = [[1, 1]], [[1, -2]], [0.25]
    ends = allowed("prelu_grad", "f32", *tensors, output=1, mode="all", data_format="NCHW")
    assert_only(ends, [-2], rel=1e-6)


def test_a_tiny_value_becomes_zero_in_float16():
    assert_only(allowed("fill_constant", "f16", shape=(1,), value=6.6e-24, dtype="float16"), [0])
    assert_only(allowed("cast", "f32", [6.6e-24], dtype="float16"), [0])


def test_log_softmax_is_not_clamped():
    low, high = allowed("log_softmax", "f32", [0, -100], axis=-1)
    assert low == pytest.approx([0, -100], abs=1e-3)
    assert high == pytest.approx([0, -100], abs=1e-3)


@pytest.mark.parametrize("x", [[2.0**127], [np.inf, np.inf]])
def test_gelu_of_a_huge_value_is_that_value(x):
    assert_only(allowed("gelu", "f32", x, approximate=False), x, rel=1e-5)


def test_conv2d_with_an_output_width_of_one():
    x, weight = np.arange(1, 13).reshape(1, 2, 3, 2), np.ones((10, 1, 2, 4))
    ends = allowed("conv2d", "bf16", x, weight, None, padding=((0, 0), (1, 1)), groups=2, **WINDOW)
    assert_only([end[0, 0, :, 0] for end in ends], [10, 18])


def test_a_tap_that_sees_only_padding_has_no_gradient():
    tensors = np.ones((1, 1, 1, 2)), np.ones((1, 17, 1, 1)), np.ones((1, 17, 1, 3)), None
    window = {"padding": ((0, 0), (2, 2)), "groups": 1, **WINDOW}
    ends = allowed("conv2d_grad", "bf16", *tensors, output=1, **window)
    assert_only(ends, np.broadcast_to([1, 0, 1], (1, 17, 1, 3)))


def test_layer_norm_bias_gradient_counts_every_row():
    x = np.random.default_rng(0).standard_normal((4096, 2))
    ends = allowed("layer_norm_grad", "bf16", x * 0 + 1, x, [1, 1], [0, 0], output=2, eps=1e-5)
    assert_only(ends, [4096, 4096])


def test_erf_does_not_cancel_near_zero():
    assert_only(allowed("erf", "bf16", [1e-7]), [1.13e-7], rel=0.01)


def test_two_million_normal_samples_reach_past_four():
    attributes = {"shape": (2_000_000,), "mean": 0.0, "std": 1.0, "seed": 1, "dtype": "bfloat16"}
    (law,) = truth_of("gaussian_random", [], attributes, "bf16")
    assert law.quantile(np.array([0.5, 1 - 1 / 2e6])) == pytest.approx([0, 4.89], abs=0.01)


@pytest.mark.parametrize("x", [[1, np.nan], [np.nan, 1]])
def test_max_gives_nan_wherever_it_lies(x):
    assert np.isnan(allowed("max", "f32", x, axis=None, keepdims=False)).all()


@pytest.mark.parametrize("name", ["silu_grad", "mish_grad"])
def test_dy_times_the_gate_may_underflow_before_x_multiplies_it(name):
    x = np.linspace(-84, -78, 500, dtype=np.float32)
    dy, gate = np.full_like(x, 2.5e-8), np.exp(x)
    low, high = allowed(name, "f32", dy, x)
    got = dy * gate * (1 + x)
    assert np.all((low <= got) & (got <= high))
    assert np.all(high < 0)  # flushing still needs a declaration


def test_erfc_has_a_subnormal_tail():
    for end in allowed("erfc", "f64", [26.75]):
        assert end == pytest.approx(3.6220391064861759e-313, rel=1e-9, abs=0)


def test_dy_times_the_result_may_overflow_before_a_constant_scales_it():
    low, high = allowed("exp2_grad", "f32", [1.25, 1.0], [127.84, 127.84])
    assert (low[0], high[0]) == (-np.inf, np.inf)
    assert_only([low[1], high[1]], 2**127.84 * np.log(2), rel=1e-4)


def test_only_a_power_of_zero_may_mask_a_nan_in_dy():
    expected = truth_of("pow_grad", np.array([[np.nan] * 2, [2, 2], [0, 1]], "f"), {}, "f32")[0]
    assert (expected.radius < np.inf).tolist() == [False, True]


def test_a_whole_power_has_a_slope_at_zero_and_below():
    ends = allowed("pow_grad", "f32", [1, 1, 1], [0, -2, -2], [2, 2, 3])
    assert_only(ends, [0, -4, 12], rel=1e-5)


def test_the_gradient_of_a_variance_may_underflow_before_the_deviation_scales_it():
    tiny = 2.0**-30
    tensors = [[0, tiny, 1]], [[-1 / tiny, -1, 1]], [0, tiny, 0]
    low, high = allowed("rms_norm_grad", "f32", *tensors, eps=1e-5)
    assert -1e-35 < low[0, 0] < high[0, 0] < 1e-35
    assert high[0, 0] >= 0


def test_a_subnormal_probability_may_be_divided_by_the_count_before_dy_meets_it():
    logits, labels = np.tile(np.float32([0, -96]), (13, 1)), np.zeros(13, np.int64)
    dy, options = np.array(900, np.float32), {"reduction": "mean", "ignore_index": -100}
    expected = truth_of("cross_entropy_grad", [dy, logits, labels], options, "f32")[0]
    got = np.exp(logits[0, 1]) / np.float32(13) * dy
    assert abs(got - expected.value[0, 1]) <= expected.radius[0, 1] < 0.02 * got
