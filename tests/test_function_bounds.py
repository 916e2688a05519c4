"""The bounds of mathematical functions and of reductions, against mpmath."""

import itertools

import numpy as np
import pytest
from scipy import special

from opconform.reference.steps import exact
from opconform.spec.dtypes import FLOAT32, FLOAT64
from tests.exact import arithmetic, blurred, ends, mp, real, rounded, share_of_radius, values

# Each function, its twin in mpmath, and a range of arguments.
FUNCTIONS = {
    np.exp: (mp.exp, -80, 80),
    np.exp2: (lambda x: 2**x, -120, 120),
    np.expm1: (mp.expm1, -20, 80),
    np.log: (mp.log, 0, 1e6),
    np.log2: (lambda x: mp.log(x, 2), 0, 1e6),
    np.log10: (mp.log10, 0, 1e6),
    np.log1p: (mp.log1p, -0.99, 1e6),
    np.sqrt: (mp.sqrt, 0, 1e6),
    np.sin: (mp.sin, -100, 100),
    np.cos: (mp.cos, -100, 100),
    np.tan: (mp.tan, -100, 100),
    np.arcsin: (mp.asin, -0.99, 0.99),
    np.arccos: (mp.acos, -0.99, 0.99),
    np.arctan: (mp.atan, -1e3, 1e3),
    np.sinh: (mp.sinh, -80, 80),
    np.cosh: (mp.cosh, -80, 80),
    np.tanh: (mp.tanh, -20, 20),
    np.arcsinh: (mp.asinh, -1e6, 1e6),
    np.arccosh: (mp.acosh, 1.01, 1e6),
    np.arctanh: (mp.atanh, -0.99, 0.99),
    special.erf: (mp.erf, -6, 6),
    special.erfc: (mp.erfc, -6, 9),
    special.erfinv: (mp.erfinv, -0.99, 0.99),
    special.ndtr: (mp.ncdf, -12, 8),
    special.gammaln: (lambda x: mp.log(abs(mp.gamma(x))), -20, 100),
    special.psi: (mp.digamma, -20, 100),
    special.expit: (lambda x: 1 / (1 + mp.exp(-x)), -60, 60),
    special.log_expit: (lambda x: -mp.log1p(mp.exp(-x)), -60, 60),
}
each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)


@pytest.fixture(autouse=True)
def _enough_bits():
    with mp.workprec(160):
        yield


def arguments(function, dtype):
    """Evenly spread over the range, and then crowded towards zero."""
    _, low, high = FUNCTIONS[function]
    even = np.random.default_rng(0).uniform(low, high, 24)
    crowded = even * 2.0 ** -np.arange(24)
    return np.append(even, crowded[crowded > low]).astype(dtype.numpy).astype(np.float64)


@each_function
@pytest.mark.parametrize(
    ("dtype", "widest"), [(FLOAT32, np.float64), (FLOAT64, np.float64), (FLOAT64, np.longdouble)]
)
def test_a_function_admits_the_truth_with_an_ulp_to_spare(function, dtype, widest):
    x = arguments(function, dtype)
    with arithmetic(dtype, widest=widest):
        result = function(exact(x))
    widths = []
    for i, argument in enumerate(x):
        truth = FUNCTIONS[function][0](real(argument))
        spare = 2 * dtype.unit_roundoff * abs(truth)
        assert share_of_radius(result, i, [truth - spare, truth + spare]) <= 1, argument
        widths.append(real(result.radius[i]) / spare)
    assert sorted(widths)[len(x) // 2] < 100


@each_function
@pytest.mark.parametrize("is_narrow", [False, True])
def test_a_function_carries_the_radius_of_its_argument(function, is_narrow):
    x = arguments(function, FLOAT32)
    radius = (
        np.minimum(np.abs(x), np.abs(1 + x).clip(max=1)) / 1025 if is_narrow else np.abs(x) / 256
    )
    with arithmetic():
        result = function(argument := blurred(x, radius))
    shares = [
        share_of_radius(result, i, map(FUNCTIONS[function][0], mp.linspace(*ends(argument, i), 5)))
        for i in range(len(x))
    ]
    assert 0.8 < max(shares) <= 1


@pytest.mark.parametrize(
    ("function", "centre"),
    [
        (np.log, 0.05),
        (np.tan, 1.57),
        (special.gammaln, -2.05),
        (special.psi, 0.05),
        (np.arcsin, 0.95),
    ],
)
def test_a_pole_or_the_end_of_the_domain_within_reach_is_unjudged(function, centre):
    with arithmetic():
        assert not function(blurred(centre, 0.1)).radius < np.inf


@pytest.mark.parametrize("blur", [0, 1 / 64])
@pytest.mark.parametrize(
    ("function", "twin"),
    [
        (np.power, mp.power),
        (np.arctan2, mp.atan2),
        (np.hypot, mp.hypot),
        (np.logaddexp, lambda a, b: mp.log(mp.exp(a) + mp.exp(b))),
        (lambda a, b: b**3 * a**-0.5, lambda a, b: b**3 / mp.sqrt(a)),
    ],
)
def test_functions_of_two_arguments(function, twin, blur):
    centres = np.abs(values(FLOAT32, 40, 0, binades=3)), values(FLOAT32, 40, 1, binades=3)
    with arithmetic():
        a, b = (blurred(x, blur * np.abs(x)) if blur else exact(x) for x in centres)
        result = function(a, b)
    shares = []
    for i in range(40):
        corners = itertools.product(ends(a, i), ends(b, i))
        shares.append(share_of_radius(result, i, [rounded(twin(*x), FLOAT32) for x in corners]))
    assert (0.5 if blur else 0.01) < max(shares) <= 1


def exact_mean(terms):
    return mp.fsum(terms) / len(terms)


def exact_variance(terms):
    mean = exact_mean(terms)
    return exact_mean([(term - mean) ** 2 for term in terms])


def welford(x):
    mean = squares = np.float32(0)
    for count, term in enumerate(x, 1):
        step = term - mean
        mean += step / np.float32(count)
        squares += step * (term - mean)
    return squares / np.float32(len(x))


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize(
    ("reduction", "twin", "other_method"),
    [
        (np.mean, exact_mean, lambda x: np.cumsum(x / np.float32(len(x)))[-1]),
        (np.var, exact_variance, welford),
        (np.std, lambda x: mp.sqrt(exact_variance(x)), lambda x: np.sqrt(welford(x))),
        (lambda x: np.cumsum(x)[-1], mp.fsum, lambda x: np.sum(x[::-1])),
        (lambda x: np.prod(x[:9]), lambda x: mp.fprod(x[:9]), lambda x: np.prod(x[8::-1])),
    ],
    ids=["mean", "var", "std", "cumsum", "prod"],
)
def test_a_reduction_admits_the_truth_and_two_methods(reduction, twin, other_method, offset):
    x = np.random.default_rng(0).standard_normal(300, np.float32) + offset
    with arithmetic():
        result = reduction(exact(x))
    truth = twin([*map(real, x)])
    assert abs(real(result.value[()]) - truth) <= 1e-12 * abs(truth)
    assert share_of_radius(result, (), [real(reduction(x)), real(other_method(x))]) <= 1
    assert result.radius < 0.05 * abs(truth)


def test_a_variance_from_raw_moments_is_refused():
    x = np.random.default_rng(0).standard_normal(300, np.float32) + 1000
    with arithmetic():
        result = np.var(exact(x))
    assert share_of_radius(result, (), [real(np.mean(x * x) - np.mean(x) ** 2)]) > 1


def test_argmax_admits_only_the_candidates_within_reach():
    with arithmetic():
        index = np.argmax(blurred([0, 5, 4.9, 1], [0.1] * 4))
    assert [*map(float, ends(index, ()))] == pytest.approx([1, 2])
