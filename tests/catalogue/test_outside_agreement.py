"""Each reference agrees in float64 with an implementation from outside the project."""

from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

from opconform.conformance.judge import inputs_of
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.settings import Settings
from opconform.spec.dtypes import FLOAT32, FLOAT64
from opconform.spec.operator import Accuracy
from opconform.spec.rounding import ulp
from tests.catalogue.cases import each_operator, is_tight, ordinary_cases, truth_of

CASES = 12
# Defects of PyTorch 2.13, where finite differences side with the reference. It holds 1/6 as a
# float32; and on some channels-last views one of these crashes and the other is wrong.
RELATIVE = {"hardsigmoid_grad": 1e-7}
ONLY_NCHW = ("group_norm_grad", "instance_norm_grad")


@pytest.fixture(scope="module")
def pytorch():
    """In a process of its own, since some ordinary cases crash it."""
    if find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    with closing(
        IsolatedRunner(Settings(backend="torch-native", threads=1, timeout=600))
    ) as runner:
        yield runner


def results_of(runner, case):
    """None if PyTorch has no kernel for the case, or crashes on it."""
    for index, kernel in enumerate(runner.manifest.kernels):
        if kernel.op == case.operator.name and case.dtype in kernel.dtypes:
            (outcome,) = runner.run(index, case.calls)
            return outcome.results
    return None


def count_agreeing(got, expected, relative):
    """Where several answers are right, PyTorch's is one of them. Elsewhere it is the value."""
    assert (got.shape, got.dtype) == (expected.value.shape, expected.dtype.numpy)
    got, value = got.astype(np.float64), expected.value.astype(np.float64)
    scale = np.abs(value[np.isfinite(value)]).max(initial=1)
    radius = np.broadcast_to(0 if expected.radius is None else expected.radius, value.shape)
    tight = is_tight(expected) if expected.dtype is FLOAT64 else radius <= 1e-3 * scale
    room = relative * scale + np.where(is_tight(expected), 0, radius)
    with np.errstate(all="ignore"):
        if expected.dtype.is_float:
            room = room + ulp(value, expected.dtype) / 2
        agree = (np.abs(got - value) <= room) | (got == value) | np.isnan(got) & np.isnan(value)
    assert agree[radius < np.inf].all()
    return np.count_nonzero(tight)


@each_operator(lambda operator: operator.accuracy is not Accuracy.RANDOM)
def test_reference_agrees_with_pytorch(operator, pytorch):
    dtype = FLOAT32 if "quantize" in operator.name else operator.dtypes[0]
    relative, compared = RELATIVE.get(operator.name, 1e-10), 0
    for case in ordinary_cases(operator, dtype, 4 * CASES):
        call = case.calls[0]
        if operator.name in ONLY_NCHW and call.attributes["data_format"] == "NHWC":
            continue
        if compared < CASES and (results := results_of(pytorch, case)):
            truths = truth_of(operator, inputs_of(call), call.attributes, dtype)
            pairs = [pair for pair in zip(results, truths, strict=True) if pair[1] is not None]
            counts = [count_agreeing(*pair, relative) for pair in pairs]
            compared += all(counts)
    assert compared >= CASES // 2


@pytest.mark.parametrize(
    ("name", "attributes", "scipy_law"),
    [
        ("gaussian_random", {"mean": 1.5, "std": 0.25}, stats.norm(1.5, 0.25)),
        ("uniform_random", {"low": -1.0, "high": 2.5}, stats.uniform(-1, 3.5)),
    ],
)
def test_continuous_law_agrees_with_scipy(name, attributes, scipy_law):
    attributes = {**attributes, "shape": (3,), "seed": 1, "dtype": "float64"}
    (law,) = truth_of(name, [], attributes, FLOAT64)
    points, shares = np.linspace(-2, 3, 41), np.linspace(0.001, 0.999, 41)
    np.testing.assert_allclose(law.cdf(points), scipy_law.cdf(points), rtol=1e-12)
    np.testing.assert_allclose(law.quantile(shares), scipy_law.ppf(shares), rtol=1e-12)


@each_operator(lambda operator: operator.accuracy is Accuracy.RANDOM and operator.tensors)
def test_pytorch_tosses_the_coins_of_the_reference(operator, pytorch):
    heads = expected = variance = 0
    for case in ordinary_cases(operator, FLOAT64, 40):
        call = case.calls[0]
        got = results_of(pytorch, replace(case, calls=(call,)))[0]
        (law,) = truth_of(operator, inputs_of(call), call.attributes, FLOAT64)
        kept = np.where(got != 0, getattr(law.heads, "value", law.heads), 0)
        np.testing.assert_allclose(got, kept, rtol=1e-12)
        chance = np.broadcast_to(law.chance, law.shape)
        heads, expected = heads + np.count_nonzero(got), expected + chance.sum()
        variance += np.sum(chance * (1 - chance))
    assert abs(heads - expected) < 6 * variance**0.5 < expected / 2
