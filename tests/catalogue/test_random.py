"""The distribution gate passes the generators of the frameworks, and fails near misses."""

import numpy as np
import pytest

from opconform.conformance.gates.distribution import judge_distribution
from opconform.reference.arithmetic import Arithmetic
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32
from opconform.spec.operator import Accuracy
from tests.catalogue.cases import truth_of

SAMPLES = 2**17
RANGES = [(0.0, 1.0), (-1.0, 2.5), (-0.05, 0.05), (-300.0, 0.05), (0.5, 1000.0)]


def verdict(name, dtype, results, /, *tensors, **attributes):
    (law,) = truth_of(name, tensors, {**attributes, "seed": 1}, dtype)
    rules = Arithmetic(dtype, accuracy=Accuracy.RANDOM)
    return judge_distribution(results, range(len(results)), law, rules)


def uniform_verdict(samples, low, high, dtype):
    stored = np.asarray(samples).astype(dtype.numpy)
    attributes = {"shape": stored.shape, "low": low, "high": high, "dtype": dtype.name}
    return verdict("uniform_random", dtype, [stored], **attributes)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, BFLOAT16], ids=str)
def test_uniform_samples_of_pytorch_pass(dtype):
    torch = pytest.importorskip("torch")
    generator = torch.Generator().manual_seed(0)
    for low, high in RANGES:
        samples = torch.empty(SAMPLES, dtype=getattr(torch, dtype.name))
        samples.uniform_(low, high, generator=generator)
        assert uniform_verdict(samples.float().numpy(), low, high, dtype) is None


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, BFLOAT16], ids=str)
def test_uniform_samples_of_jax_pass(dtype):
    random = pytest.importorskip("jax.random")
    for low, high in RANGES:
        samples = random.uniform(random.key(0), (SAMPLES,), dtype.numpy, low, high)
        assert uniform_verdict(samples, low, high, dtype) is None


def test_one_sample_out_of_range_fails():
    samples = np.random.default_rng(0).random(1000)
    assert uniform_verdict(samples, 0.0, 1.0, FLOAT32) is None
    samples[500] = -1e-6
    assert "outside" in uniform_verdict(samples, 0.0, 1.0, FLOAT32).summary


@pytest.mark.parametrize("p", [0.002, 0.1, 0.5, 0.97])
@pytest.mark.parametrize(("seeds", "size"), [(1, 5000), (4, 300), (200, 7)])
def test_fair_masks_pass(p, seeds, size):
    rng, x = np.random.default_rng(0), np.ones(size, np.float32)
    for _ in range(10):
        results = (rng.random((seeds, size)) >= p) * (x / np.float32(1 - p))
        assert verdict("dropout", FLOAT32, list(results), x, p=p) is None


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda u: u * 1.03, "are not zero"),
        (lambda u: np.repeat(u[::2], 2), "1 apart"),
        (lambda u: np.tile(u[: SAMPLES // 2], 2), "65,536 apart"),
        (lambda u: np.where(np.arange(SAMPLES) % 32 == 31, u * 1.3, u), "modulo 32"),
    ],
)
def test_unfair_masks_fail(spoil, complaint):
    p = np.full(SAMPLES, 0.5, np.float32)
    tosses = spoil(np.random.default_rng(0).random(SAMPLES)) < p
    assert complaint in verdict("bernoulli", FLOAT32, [tosses.astype(np.float32)], p).summary


def normal_verdict(results, seeds):
    stored = [np.asarray(result, np.float32) for result in results]
    attributes = {"shape": stored[0].shape, "mean": 0.0, "std": 1.0, "seed": 1, "dtype": "float32"}
    (law,) = truth_of("gaussian_random", (), attributes, FLOAT32)
    return judge_distribution(stored, seeds, law, Arithmetic(FLOAT32, accuracy=Accuracy.RANDOM))


@pytest.mark.parametrize("lag", [1, 1000, 4096, 5000])
def test_a_correlation_is_found_at_its_own_lag(lag):
    z = np.random.default_rng(0).standard_normal(8192 + lag)
    failure = normal_verdict([(z[lag:] + 0.4 * z[:-lag]) / np.hypot(1, 0.4)], [1])
    assert f"samples {lag:,} apart" in failure.summary


def with_rows_overlapping(u, length):
    """Each row starts with the last sample of the row before."""
    rows = u[: u.size - u.size % length].reshape(-1, length).copy()
    rows[1:, 0] = rows[:-1, -1]
    return rows


def with_a_far_copy(u):
    u = u.copy()
    u[200_003:201_003] = u[70_001:71_001]
    return u


def with_a_far_echo(u, lag=100_003):
    """Every third sample mirrors an earlier one, which leaves no run that comes twice."""
    u = u.copy()
    u[lag::3] = 1 - u[:-lag:3]
    return u


FAR_FAULTS = [
    (lambda u: with_rows_overlapping(u, 1031), "Rows of 1,031 samples overlap"),
    (
        lambda u: with_rows_overlapping(u, 1024).reshape(-1),
        "overlap: each starts with the sample 1",
    ),
    (with_a_far_copy, "repeat 130,002 later"),
    (with_a_far_echo, "100,003 apart"),
]


@pytest.mark.parametrize(("spoil", "complaint"), FAR_FAULTS)
def test_streams_that_overlap_anywhere_fail(spoil, complaint):
    u = np.random.default_rng(0).random(2**18)
    for dtype in (FLOAT32, BFLOAT16):
        assert complaint in uniform_verdict(spoil(u), 0.0, 1.0, dtype).summary
    if "1,031" in complaint or "overlap" not in complaint:  # 15 tiles of a mask prove nothing
        tosses = (spoil(u) < 0.4).astype(np.float32)
        p = np.full(tosses.shape, 0.4, np.float32)
        assert complaint in verdict("bernoulli", FLOAT32, [tosses], p).summary


def test_bad_luck_under_a_fixed_seed_is_no_failure():
    """Such a kernel would repeat its samples, and so seem to confirm the failure."""
    unlucky = np.random.default_rng(0).standard_normal(1000)
    unlucky += 0.19 - unlucky.mean()
    assert normal_verdict([unlucky], [1]).by_chance
    assert normal_verdict([unlucky, unlucky], [1, 1]) is None
    assert normal_verdict([unlucky + 0.2] * 2, [1, 1])
