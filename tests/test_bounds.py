"""Error radii against mpmath: they hold all that a right kernel can give, and little more."""

import itertools
import operator

import numpy as np
import pytest

from opconform.conformance.gates.bound import judge_bounds
from opconform.reference.evaluate import Expected
from opconform.reference.steps import exact
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS
from opconform.spec.errors import UsageError
from opconform.spec.operator import Accuracy
from opconform.spec.precision import Precision
from tests.exact import arithmetic, blurred, ends, mp, real, rounded, share_of_radius, values

ARITHMETIC_STEPS = [operator.add, operator.sub, operator.mul, operator.truediv]


@pytest.mark.parametrize("dtype", [FLOAT64, FLOAT32], ids=str)
@pytest.mark.parametrize("widest", [np.longdouble, np.float64])
@pytest.mark.parametrize("step", ARITHMETIC_STEPS)
def test_a_step_on_exact_operands_is_within_a_few_ulp(step, widest, dtype):
    a, b = values(dtype, 100, 0, binades=60), values(dtype, 100, 1, binades=60)
    with arithmetic(dtype, widest=widest):
        result = step(exact(a), exact(b))
    for i in range(100):
        truth = step(real(a[i]), real(b[i]))
        low, high = ends(result, i)
        assert low <= rounded(truth, dtype) <= high
        scale = abs(a[i]) + abs(b[i]) if step in (operator.add, operator.sub) else abs(truth)
        assert high - low <= 32 * dtype.unit_roundoff * scale


@pytest.mark.parametrize("blur", [2.0**-20, 0.4])
@pytest.mark.parametrize("step", [*ARITHMETIC_STEPS, np.maximum, np.minimum])
def test_radii_are_carried_through_a_step(step, blur):
    exact_step = {np.maximum: max, np.minimum: min}.get(step, step)
    with arithmetic():
        a, b = (blurred(v, blur * np.abs(v)) for v in (values(FLOAT32, 60, s) for s in (2, 3)))
        result = step(a, b)
    for i in range(60):
        outcomes = [exact_step(x, y) for x, y in itertools.product(ends(a, i), ends(b, i))]
        if step in ARITHMETIC_STEPS:
            outcomes = [rounded(outcome, FLOAT32) for outcome in outcomes]
        assert 0.7 < share_of_radius(result, i, outcomes) <= 1 + 1e-9


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("step", [operator.add, operator.mul])
def test_one_step_admits_the_rounded_result_and_not_the_values_two_away(step, dtype):
    a, b = values(dtype, 200, 4), values(dtype, 200, 5)
    with arithmetic(dtype, accuracy=Accuracy.ONE_STEP) as rules:
        result = step(exact(a), exact(b))
    expected = Expected(dtype, result.value, result.radius)
    right = [rounded(step(real(x), real(y)), dtype) for x, y in zip(a, b, strict=True)]
    stored = np.array(right).astype(dtype.numpy)
    assert not judge_bounds(stored, expected, rules).failures
    (failure,) = judge_bounds(
        (stored.view(dtype.bits) + 2).view(dtype.numpy), expected, rules
    ).failures
    assert failure.wrong.all()


@pytest.mark.parametrize(("got", "passes"), [(1.5 + 2 / 128, True), (1.5 + 1 / 128, False)])
def test_a_tie_must_go_to_even(got, passes):
    with arithmetic(BFLOAT16, accuracy=Accuracy.ONE_STEP) as rules:
        product = exact([1.5]) * exact([1 + 1 / 128])
    expected = Expected(BFLOAT16, product.value, product.radius)
    assert passes != bool(judge_bounds(np.array([got], BFLOAT16.numpy), expected, rules).failures)


def sums_in_many_orders(terms):
    rng = np.random.default_rng(0)
    orders = [terms, np.sort(terms), np.sort(terms)[::-1], *(rng.permutation(terms) for _ in "123")]
    return [real(total) for order in orders for total in (np.cumsum(order)[-1], np.sum(order))]


@pytest.mark.parametrize("dtype", [FLOAT64, FLOAT32], ids=str)
@pytest.mark.parametrize("length", [2, 3, 100, 3000])
def test_sums_and_products_hold_every_order(dtype, length):
    a, b = values(dtype, length, 6), values(dtype, length, 7)
    with arithmetic(dtype):
        total, dot = np.sum(exact(a)), exact(a) @ exact(b)
    for result, terms, truth in (
        (total, a, mp.fsum(map(real, a))),
        (dot, a * b, mp.fdot(zip(map(real, a), map(real, b), strict=True))),
    ):
        outcomes = [truth, *sums_in_many_orders(terms.astype(dtype.numpy))]
        assert share_of_radius(result, (), outcomes) <= 1


def test_the_bound_of_a_sum_can_be_reached():
    terms = np.array([1] + [2.0**-24] * 999, np.float32)  # each addition is a tie, and is lost
    with arithmetic():
        total = np.sum(exact(terms))
    assert 0.99 < share_of_radius(total, (), sums_in_many_orders(terms)) <= 1


def test_a_bias_may_come_first_in_a_sum():
    terms = np.array([1] + [2.0**-24] * 999, np.float32)
    with arithmetic():
        total = np.sum(exact(terms[1:])) + exact(terms[0])
    assert 0.3 < share_of_radius(total, (), sums_in_many_orders(terms)) <= 1


def test_a_matrix_product_carries_its_operands_radii():
    a, b = np.abs(values(FLOAT32, 20, 8)), np.abs(values(FLOAT32, 20, 9))
    with arithmetic():
        dot = blurred(a, a / 8) @ blurred(b, b / 4)
    highest = mp.fdot(zip(map(real, a * 1.125), map(real, b * 1.25), strict=True))
    assert 0.999 < share_of_radius(dot, (), [highest]) <= 1


@pytest.mark.parametrize(("term", "is_exact"), [(2.0**14, True), (2.0**14 + 1, False)])
def test_sums_of_whole_numbers_are_exact_while_they_fit_float32(term, is_exact):
    with arithmetic(whole_numbers=True):
        assert np.any(np.sum(exact(np.full(1024, term))).reach) != is_exact


def test_the_variance_of_a_sum_is_near_that_of_adding_one_by_one():
    terms = np.random.default_rng(0).standard_normal((200, 256), np.float32)
    with arithmetic(statistics=True):
        total = np.sum(exact(terms), axis=1)
    got = np.cumsum(terms, axis=1)[:, -1]
    errors = [float(real(x) - mp.fsum(row.tolist())) for x, row in zip(got, terms, strict=True)]
    assert 0.3 < np.sqrt(np.mean(np.square(errors) / total.variance)) < 1


def test_only_tf32_admits_operands_cut_to_ten_bits():
    a = np.full(4, 1 + 2.0**-10 - 2.0**-23)
    shares = []
    for tf32 in (False, True):
        with arithmetic(precision=Precision(tf32=tf32)):
            shares.append(share_of_radius(exact(a) @ exact(a), (), [4]))
    assert shares[0] > 1000
    assert 0.9 < shares[1] <= 1


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16], ids=str)
def test_only_relaxed_admits_a_stored_intermediate(dtype):
    a, b, c = (values(dtype, 100, seed, binades=4) for seed in (10, 11, 12))
    outcomes = [
        real(np.float64(rounded(real(x), dtype) * z)) for x, z in zip(a * b, c, strict=True)
    ]
    worst = {}
    for level in ("strict", "relaxed"):
        with arithmetic(dtype, precision=Precision(level)):
            result = exact(a) * exact(b) * exact(c)
        worst[level] = max(share_of_radius(result, i, [outcomes[i]]) for i in range(100))
    assert worst["strict"] > 1000
    assert 0.5 < worst["relaxed"] <= 1


@pytest.mark.parametrize("flushes", [False, True])
def test_only_flushing_admits_zero_for_a_subnormal(flushes):
    with arithmetic(precision=Precision(flush_subnormals=flushes)):
        low, _ = ends(exact([2.0**-100]) * exact([2.0**-30]), 0)
    assert (low <= 0) == flushes


@pytest.mark.parametrize(
    "formula",
    [
        lambda around_zero: 1 / around_zero,
        lambda around_zero: around_zero * np.inf,
        lambda _: np.sum(exact([3e38, 3e38, -3e38])),
    ],
)
def test_what_rounding_could_send_anywhere_is_unjudged(formula):
    with arithmetic():
        assert not formula(blurred(1e-9, 1e-8)).radius < np.inf


def test_an_undecided_condition_admits_both_branches():
    with arithmetic():
        chosen = np.where(blurred([-1, 1e-9, 1], [1e-8] * 3) > 0, 5, 3)
    assert chosen.value.tolist() == [3, 4, 5]
    assert chosen.radius.tolist() == [0, pytest.approx(1), 0]


def test_a_staircase_admits_each_step_within_reach():
    with arithmetic():
        floors = np.floor(blurred([1.5, 2 + 1e-9], [1e-8] * 2))
    assert ends(floors, 0) == (1, 1)
    assert [*map(float, ends(floors, 1))] == pytest.approx([1, 2])


def test_the_largest_admits_a_rival_within_reach():
    with arithmetic():
        largest = np.max(blurred([5, 4.5, 0], [0.25, 2, 1]))
    assert share_of_radius(largest, (), [4.75, 6.5]) == 1


@pytest.mark.parametrize(
    "move",
    [
        lambda x: np.flip(x.T, 0)[1:].reshape(-1),
        lambda x: np.pad(x, 1),
        lambda x: np.concatenate([x, np.roll(x, 1)]),
        lambda x: np.split(x, 3, axis=1)[1],
        lambda x: np.take(x, [2, 0], axis=1),
    ],
)
def test_radii_move_with_their_elements(move):
    centres = np.arange(1.0, 7).reshape(2, 3)
    with arithmetic():
        moved = move(blurred(centres, centres / 8))
    assert np.array_equal(moved.value, move(centres))
    assert np.array_equal(moved.radius, move(centres) / 8)


@pytest.mark.parametrize(
    "escape", [np.asarray, np.fft.fft, bool, lambda x: np.add(x, 1, out=np.zeros(1))]
)
def test_a_radius_is_never_dropped_silently(escape):
    with arithmetic(), pytest.raises(UsageError):
        escape(blurred([0.0], [1.0]))


@pytest.mark.parametrize("dtype", [FLOAT64, FLOAT32], ids=str)
@pytest.mark.parametrize("step", [operator.add, operator.mul, operator.matmul])
def test_a_ceiling_from_the_operands_hides_no_overflow(step, dtype):
    sizes = [0, 1e-300, 3, 1e19, 1e38, 1e300, np.inf, np.nan]
    with arithmetic(dtype):
        squares = [exact([size, -size]) * exact([size, size]) for size in sizes]
        for a, b in itertools.product(squares, repeat=2):
            result = step(a, abs(b))
            searched = exact(result.value)
            assert result.is_finite == searched.is_finite
            assert np.array_equal(result.magnitude, searched.magnitude)
            assert result.peak >= searched.peak
