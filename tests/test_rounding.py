"""Rounding and the dtypes' constants, against mpmath and the formats' definitions."""

import numpy as np
import pytest

from opconform.spec.dtypes import BFLOAT16, E4M3, E5M2, EVERY_FLOAT, FLOAT16, FLOAT32, FLOAT64
from opconform.spec.rounding import nearest, ulp, widen
from opconform.spec.tolerances import tolerance
from tests.exact import real, rounded

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def neighbours(dtype):
    """Pairs of adjacent values: around every power of two, among the subnormals, and at random."""
    top = int(np.array(dtype.highest, dtype.numpy).view(dtype.bits))
    binades = range(0, top, 1 << dtype.digits - 1)
    bits = {0, 1, 2, top - 1, *np.random.default_rng(0).integers(top, size=100).tolist()}
    bits |= {start + step for start in binades[:: len(binades) // 100 + 1] for step in (-1, 0)}
    lower = np.array(sorted(bits - {-1}), dtype.bits)
    return (each.view(dtype.numpy).astype(np.float64) for each in (lower, lower + 1))


@pytest.mark.parametrize(
    ("dtype", "digits", "highest", "smallest"),
    [
        (FLOAT64, 53, 1.7976931348623157e308, 2.0**-1074),
        (FLOAT32, 24, (2 - 2.0**-23) * 2.0**127, 2.0**-149),
        (FLOAT16, 11, 65504, 2.0**-24),
        (BFLOAT16, 8, (2 - 2.0**-7) * 2.0**127, 2.0**-133),
        (E4M3, 4, 448, 2.0**-9),
        (E5M2, 3, 57344, 2.0**-16),
    ],
)
def test_formats(dtype, digits, highest, smallest):
    assert (dtype.digits, dtype.highest, dtype.smallest_subnormal) == (digits, highest, smallest)


@pytest.mark.parametrize("source", [np.float64, np.longdouble])
@pytest.mark.parametrize("dtype", EVERY_FLOAT, ids=str)
def test_ties_and_their_neighbours_round_as_mpmath_does(dtype, source):
    lower, upper = (each.astype(source) for each in neighbours(dtype))
    overflow = source(dtype.highest) + (upper[-1] - lower[-1]) / 2
    ties = np.append(lower + (upper - lower) / 2, overflow)
    values = np.concatenate([lower, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    values = np.concatenate([values, -values])
    assert nearest(values, dtype).tolist() == [rounded(real(x), dtype) for x in values]


def test_there_is_no_rounding_through_float32():
    assert nearest(np.array(1 + 2.0**-8 + 2.0**-30), BFLOAT16) == 1.0078125


@pytest.mark.parametrize("dtype", EVERY_FLOAT[1:], ids=str)
def test_special_values_keep_their_signs(dtype):
    got = nearest(np.array([np.inf, -np.inf, np.nan, 1e308, -1e308, -0.0, -1e-300]), dtype)
    assert repr(got.tolist()) == "[inf, -inf, nan, inf, -inf, -0.0, -0.0]"


@pytest.mark.parametrize("dtype", EVERY_FLOAT, ids=str)
def test_ulp_is_the_gap_to_the_next_value(dtype):
    lower, upper = neighbours(dtype)
    assert ulp(lower, dtype).tolist() == ulp(-lower, dtype).tolist() == (upper - lower).tolist()
    assert ulp(np.array([np.inf, np.nan]), dtype).tolist() == [upper[-1] - lower[-1]] * 2


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)
def test_widening_decodes_every_finite_value(dtype):
    top = int(np.array(dtype.highest, dtype.numpy).view(np.uint16))
    exponent, fraction = np.divmod(np.arange(top + 1), 1 << dtype.digits - 1)
    significand = fraction + (exponent > 0) * (1 << dtype.digits - 1)
    right = significand * dtype.smallest_subnormal * 2.0 ** np.maximum(exponent - 1, 0)
    bits = np.arange(top + 1, dtype=np.uint16)
    assert np.array_equal(widen(bits.view(dtype.numpy)), right)
    assert np.array_equal(widen((bits | 0x8000).view(dtype.numpy)[::-3]), -right[::-3])


def test_bfloat16_is_eight_times_looser_than_float16():
    loose, tight = (tolerance(dtype).relative["arithmetic"] for dtype in (BFLOAT16, FLOAT16))
    assert loose / tight == pytest.approx(8, rel=1e-3)
