"""Gradients pass quickly and are judged in blocks, with the verdict of one whole evaluation."""

from dataclasses import replace

import numpy as np
import pytest

import opconform
from opconform.conformance.large import blocks, cutting, quick, tiled, tiling
from opconform.conformance.large.given import Given, judge_given
from opconform.conformance.large.quick import passes_quickly
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from opconform.spec.precision import STRICT
from tests.test_quick_judge import KERNELS, LENIENT, with_a_stray

EPS = {"eps": 1e-5}
IMAGE = {**EPS, "data_format": "NCHW"}
CALLS = {
    "layer_norm_grad": ([(3, 51, 128)] * 2 + [(128,)] * 2, EPS),
    "rms_norm_grad": ([(153, 128)] * 2 + [(128,)], EPS),
    "group_norm_grad": ([(21, 128, 2, 4)] * 2 + [(128,)] * 2, {**IMAGE, "groups": 4}),
    "batch_norm_grad": (
        [(8, 128, 4, 4)] * 2 + [None, None, (128,), (128,)],
        {**IMAGE, "training": True},
    ),
    "linear_grad": ([(100, 128), (100, 48), (128, 48), (128,)], {}),
    "matmul_grad": ([(2, 70, 72), (2, 70, 80), (80, 72)], {}),
    "attention_grad": (
        [(4, 2, 16, 16)] * 2 + [(4, 1, 96, 16)] * 2 + [None],
        {"scale": 0.25, "causal": False},
    ),
    "swiglu_grad": ([(100, 96)] * 3, {}),
    "cross_entropy_grad": ([(), (40, 300)], {"reduction": "mean", "ignore_index": 7}),
}
NORMS = ["layer_norm_grad", "rms_norm_grad", "group_norm_grad"]


@pytest.fixture
def in_small_tiles(monkeypatch):
    monkeypatch.setattr(quick, "LARGEST_UNSCREENED", 0)
    monkeypatch.setattr(tiled, "SAMPLE_BYTES", 0)
    for name, small in {"TILE_BYTES": 2**19, "SHORTEST_RUN": 0, "_BYTES_BY_FAMILY": {}}.items():
        monkeypatch.setattr(tiling, name, small)


def right_call(op, dtype, shapes=None):
    rng, attributes = np.random.default_rng(0), CALLS[op][1]
    inputs = [
        None if shape is None else rng.standard_normal(shape).astype(dtype.numpy)
        for shape in shapes or CALLS[op][0]
    ]
    inputs += [np.arange(40) % 9] * (op == "cross_entropy_grad")
    results = KERNELS[op](*inputs, **attributes)
    results = tuple(None if x is None else np.array(x, order="C") for x in results)
    return Given(catalogue()[op], inputs, attributes, results, True)


def with_result(given, at, result):
    return replace(given, results=(*given.results[:at], result, *given.results[at + 1 :]))


def quickly(given, rules):
    return passes_quickly(given.operator, given.inputs, given.attributes, given.results, rules)


def faults_of(given, rules):
    """For each gradient: a stray element, errors too large only on average, and a dropped row."""
    dy, *others = given.inputs
    dropped = dy.copy()
    dropped[(-1,) * max(dy.ndim - 1, 0)] = 0
    without_a_row = KERNELS[given.operator.name](dropped, *others, **given.attributes)
    truth = evaluate(given.operator, given.inputs, given.attributes, rules)
    for at, right in enumerate(truth.results):
        if right is None:
            continue
        yield with_result(given, at, with_a_stray(given.results[at], right))
        yield with_result(given, at, np.array(without_a_row[at], order="C"))
        if right.dtype is FLOAT32:
            noisy = right.value + 3 * np.sqrt(right.variance)
            yield with_result(given, at, noisy.astype(np.float32))


@pytest.mark.usefixtures("in_small_tiles")
@pytest.mark.parametrize("dtype", [FLOAT32, BFLOAT16], ids=str)
@pytest.mark.parametrize("op", CALLS)
def test_right_gradients_pass_quickly_and_a_fault_in_any_one_does_not(op, dtype):
    given = right_call(op, dtype)
    rules = Arithmetic(dtype, accuracy=given.operator.accuracy, statistics=True)
    measure, full = quickly(given, rules), judge_given(given, rules).measure
    assert not full.failures
    assert (measure.judged, measure.unjudged, measure.telling) == (full.judged, 0, True)
    for wrong in faults_of(given, rules):
        assert judge_given(wrong, rules).measure.failures
        assert quickly(wrong, rules) is None


@pytest.mark.usefixtures("in_small_tiles")
def test_a_misshapen_or_missing_gradient_is_still_said():
    given = right_call("layer_norm_grad", FLOAT32)
    dx, dw, db = given.results
    for rest in ([dw], [dw, None], [dw[:1], db], [dw[None], db], [dw, db.astype(np.float64)]):
        with pytest.raises(opconform.Nonconformance, match=r"should|is None"):
            opconform.assert_conforms("layer_norm_grad", (dx, *rest), *given.inputs, **EPS)


@pytest.mark.parametrize("op", NORMS)
@pytest.mark.parametrize(
    ("dtype", "precision", "whole"),
    [
        (FLOAT32, STRICT, False),
        (FLOAT16, LENIENT, False),
        (FLOAT64, STRICT, False),
        (FLOAT32, STRICT, True),
    ],
)
def test_sums_that_go_on_from_block_to_block_get_the_bounds_of_the_whole(
    op, dtype, precision, whole, monkeypatch
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**21)
    given = right_call(op, dtype)
    inputs = [np.rint(x) if whole else x for x in given.inputs]
    if precision is LENIENT:
        inputs[0].flat[5] = np.inf  # unjudged in the first block, and so in the total
    rules = Arithmetic(dtype, precision, whole_numbers=whole, statistics=not whole)
    call = given.operator, inputs, given.attributes, rules
    assert sum(0 in block.outputs for block in blocks.blocks(*call)) > 2
    for cut, right in zip(
        blocks.evaluate_in_blocks(*call).results, evaluate(*call).results, strict=True
    ):
        assert (cut.steady, cut.radius is None) == (right.steady, right.radius is None)
        judged = np.broadcast_to(np.isfinite(right.reach), right.value.shape)
        assert np.array_equal(np.isfinite(cut.reach), np.isfinite(right.reach))
        np.testing.assert_allclose(cut.value[judged], right.value[judged], rtol=1e-11, atol=1e-12)
        for name in ("radius", "variance"):
            if getattr(right, name) is not None:
                np.testing.assert_allclose(
                    getattr(cut, name)[judged], getattr(right, name)[judged], rtol=1e-9
                )


@pytest.mark.parametrize(("dtype", "narrow"), [(FLOAT32, FLOAT16), (BFLOAT16, BFLOAT16)], ids=str)
def test_a_narrow_accumulator_for_the_weight_reads_the_same_in_blocks(dtype, narrow, monkeypatch):
    given = right_call("rms_norm_grad", dtype, [(260, 128)] * 2 + [(128,)])
    dy, x = (each.astype(np.float32) for each in given.inputs[:2])
    total = np.zeros(128, narrow.numpy)
    for terms in dy * x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5):
        total = (total + terms).astype(narrow.numpy)

    def message(dw):
        with pytest.raises(opconform.Nonconformance, match="gradient of weight") as raised:
            opconform.assert_conforms("rms_norm_grad", (given.results[0], dw), *given.inputs, **EPS)
        return str(raised.value)

    whole = message(total.astype(dtype.numpy))
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**22)
    assert message(total.astype(dtype.numpy)) == whole


@pytest.mark.parametrize("op", ["layer_norm_grad", "rms_norm_grad"])
def test_a_norms_gradient_has_no_limit_on_its_rows(op):
    shapes = [(2**20, 4096)] * 2 + [(4096,)] * (len(CALLS[op][0]) - 2)
    cutting.check_fits(catalogue()[op], shapes, EPS)
