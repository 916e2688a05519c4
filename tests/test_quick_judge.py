"""The quick judge passes nothing that the full one fails, and counts as it does."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ml_dtypes import bfloat16

import opconform
from opconform.backends.cpu import backend as cpu
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import Space
from opconform.conformance.cases.survey import Survey
from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.judge import inputs_of
from opconform.conformance.large import pointwise, quick, tiled, tiling
from opconform.conformance.large.axes import axes_of, is_pointwise
from opconform.conformance.large.given import Given, judge_given
from opconform.conformance.large.quick import may_have_ties, passes_quickly
from opconform.conformance.large.screening import floors_of_results, rounded_bits
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.reference.floors import SHARE
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, FLOAT16, FLOAT32
from opconform.spec.operator import Accuracy
from opconform.spec.precision import STRICT, Precision
from opconform.spec.rounding import nearest
from tests.kernels.plain import tf32

LENIENT = Precision("relaxed", tf32=True, flush_subnormals=True)
KERNELS = {kernel.declaration.op: kernel.function for kernel in cpu.kernels}
FAMILIES = dict.fromkeys(operator.family for operator in catalogue().values())
PLANS_EACH = 3


@cache
def survey_of(operator, dtype):
    space = Space(operator, dtype, layouts=("contiguous",))
    return space, [plan for plan in Survey(space).samples if 30 < plan.call.cost < 2000]


def calls_of(operator, dtype):
    space, plans = survey_of(operator, dtype)
    for plan, kind in zip(plans[:PLANS_EACH], ("normal", "offset", "wide") * 99, strict=False):
        call = realise(space, space.described({**plan.description, "values": kind})).calls[0]
        yield inputs_of(call), call.attributes


@pytest.mark.parametrize("family", [x for x in FAMILIES if x != "movement"])  # which rounds nothing
def test_all_within_a_floor_is_within_the_bound(family):
    for operator in catalogue().values():
        fit = operator.accuracy is not Accuracy.RANDOM and FLOAT32 in operator.dtypes
        if operator.family != family or not fit or not operator.tensors:
            continue
        for inputs, attributes in calls_of(operator, FLOAT32):
            shapes = [None if x is None else x.shape for x in inputs]
            tiled = not is_pointwise(operator, attributes)
            is_cut = operator.forward or len(axes_of(operator, shapes, attributes).outputs) == 1
            if tiled and (may_have_ties(operator) or not is_cut):
                continue
            rules = Arithmetic(FLOAT32, accuracy=operator.accuracy)
            rights = evaluate(operator, inputs, attributes, rules).results
            with np.errstate(all="ignore"):
                truths = floors_of_results(operator, inputs, attributes, in_float32=tiled)
                for truth, right in zip(truths, rights, strict=True):
                    if right is not None and right.dtype is FLOAT32:
                        assert not is_beyond(truth, right), (operator.name, attributes)


def is_beyond(truth, right):
    floor = SHARE * truth.floor() if truth.has_floor else 0
    beyond = np.abs(truth.value - right.value) + floor > right.reach + 1e-14 * np.abs(right.value)
    beyond &= np.isfinite(truth.value)
    return (beyond & ((floor > 0) | (truth.value != nearest(right.value, FLOAT32)))).any()


def test_rounding_to_float16_is_numpys():
    leading = np.arange(2**20, dtype=np.uint32) << 12  # every float16, and every tie between two
    values = np.concatenate([leading, leading + 1, leading - 1]).view(np.float32)
    values = values[~(np.abs(values) < 2.0**-26) | (np.arange(values.size) % 64 == 0)]
    with np.errstate(all="ignore"):
        got, right = rounded_bits(values, FLOAT16), values.astype(np.float16)
    assert np.array_equal(np.isnan(got.view(np.float16)), np.isnan(right))
    assert np.array_equal(got[~np.isnan(right)], right.view(np.uint16)[~np.isnan(right)])


POINTWISE = [
    operator
    for operator in catalogue().values()
    if FLOAT32 in operator.dtypes and is_pointwise(operator, {"axis": -1})
]


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT16, BFLOAT16], ids=str)
def test_the_same_elements_are_wrong_and_the_same_error_is_worst(dtype, monkeypatch):
    monkeypatch.setattr(pointwise, "LARGEST_UNSCREENED", 0)
    rng, size = np.random.default_rng(0), 3000
    for turn, operator in enumerate(POINTWISE):
        plan = Space(operator, dtype).described({"dtype": "bfloat16"})
        attributes, inputs = plan.call.attributes, []
        for tensor in plan.call.tensors:
            anything = rng.integers(0, 256, size * tensor.dtype.size, np.uint8)
            anything = anything > 127 if tensor.dtype.kind == "bool" else anything
            inputs.append(anything.view(tensor.dtype.numpy))
            inputs[-1][::2] = 3 * rng.standard_normal(size // 2)
        rules = Arithmetic(dtype, LENIENT if turn % 4 == 3 else STRICT, operator.accuracy)
        judge = pointwise.Pointwise(operator, attributes, rules, finely=True)
        right = judge.expected(inputs)
        with np.errstate(all="ignore"):
            got = right.value.astype(right.dtype.numpy)
        if right.dtype.is_float:
            off = rng.choice([0, 0, 0, 0, 1, -1, 2, -3, 5, -9, 40, 1 << 8 * got.itemsize - 1], size)
            got = (got.view(right.dtype.bits) + off).astype(right.dtype.bits).view(got.dtype)
        else:
            got[::97] ^= True
        full, wrong = judge_bounds(got, right, rules), np.zeros(size, bool)
        for batch in judge.batches(inputs, got, judge.batch(inputs, got, np.arange(0)), turn % 3):
            wrong[batch.wrong] = True
        assert np.array_equal(wrong, full.failures[0].wrong), operator.name
        assert judge.worst_ulp == pytest.approx(full.worst_ulp), operator.name


def with_a_stray(result, right):
    """The result with one judged element just out of bounds."""
    dtype, radius = right.dtype, np.zeros(result.shape) if right.radius is None else right.radius
    judged = np.flatnonzero(np.abs(right.value) + radius < dtype.highest / 2)
    at, stray = judged[judged.size * 5 // 7], result.copy()
    edge = nearest(np.abs(right.value.flat[at]) + radius.flat[at], dtype)
    edge = np.copysign(edge, right.value.flat[at]).astype(dtype.numpy)
    stray.flat[at] = (edge.view(dtype.bits) + 1).view(dtype.numpy)
    return stray


def test_across_the_catalogue_a_quick_pass_is_a_pass_and_one_stray_element_stops_it(monkeypatch):
    monkeypatch.setattr(quick, "LARGEST_UNSCREENED", 0)
    monkeypatch.setattr(tiled, "SAMPLE_BYTES", 0)
    for name, small in {"TILE_BYTES": 2**14, "SHORTEST_RUN": 0}.items():
        monkeypatch.setattr(tiling, name, small)
    passed = set()
    for turn, operator in enumerate(catalogue().values()):
        fit = operator.accuracy is not Accuracy.RANDOM and FLOAT32 in operator.dtypes
        if not fit or operator.family in ("movement", "creation") or operator in POINTWISE:
            continue
        dtype = (FLOAT32, BFLOAT16)[turn % 2]
        rules = Arithmetic(dtype, accuracy=operator.accuracy)
        for inputs, attributes in calls_of(operator, dtype):
            with np.errstate(all="ignore"):
                returned = KERNELS[operator.name](*inputs, **attributes)
            returned = returned if isinstance(returned, tuple) else [returned]
            results = [None if x is None else np.asarray(x) for x in returned]
            if not passes_quickly(operator, inputs, attributes, results, rules):
                continue
            passed.add(operator.name)
            for at, right in enumerate(evaluate(operator, inputs, attributes, rules).results):
                if right is None:
                    continue
                full = judge_bounds(np.array(results[at], order="C"), right, rules)
                assert (full.failures, full.telling or at > 0) == ([], True), operator.name
                strays = [*results[:at], with_a_stray(results[at], right), *results[at + 1 :]]
                assert judge_bounds(strays[at], right, rules).failures
                quickly = passes_quickly(operator, inputs, attributes, strays, rules, threads=2)
                assert not quickly, operator.name
    assert len(passed) >= 30
    assert {"softmax_grad", "multiply_grad"} <= passed


WINDOW = {"stride": (1, 1), "padding": ((1, 1), (1, 1)), "dilation": (1, 1), "groups": 1}
LARGE = {
    "add": ([(300, 256), (256,)], {}),
    "gelu": ([(70_000,)], {"approximate": False}),
    "softmax": ([(330, 256)], {"axis": -1}),
    "layer_norm": ([(3, 110, 256), (256,), (256,)], {"eps": 1e-5}),
    "sum": ([(200, 1100)], {"axis": (0,), "keepdims": False}),
    "linear": ([(256, 192), (260, 192), (260,)], {}),
    "conv2d": ([(8, 14, 14, 12), (48, 12, 3, 3), (48,)], {**WINDOW, "data_format": "NHWC"}),
}


def subtly_wrong(result, kernel, inputs, right):
    """One element just out of bounds, a lean towards zero, and rows from rounded inputs."""
    yield with_a_stray(result, right)
    if right.dtype is BFLOAT16:
        yield (right.value.astype(np.float32).view(np.uint32) >> 16).astype("u2").view(bfloat16)
    else:
        coarse = result.copy()
        coarse[1::16] = kernel(*map(tf32, inputs))[1::16]
        yield coarse
        yield (
            right.value + 3.5 * np.sqrt(right.variance if right.variance is not None else 1e-14)
        ).astype(np.float32)


@pytest.mark.parametrize("dtype", [FLOAT32, BFLOAT16], ids=str)
@pytest.mark.parametrize("op", LARGE)
def test_a_right_result_passes_quickly_and_a_subtly_wrong_one_does_not(op, dtype):
    operator, (shapes, attributes), rng = catalogue()[op], LARGE[op], np.random.default_rng(1)
    inputs = [rng.standard_normal(shape, np.float32).astype(dtype.numpy) for shape in shapes]
    rules = Arithmetic(dtype, accuracy=operator.accuracy, statistics=True)

    def kernel(*tensors):
        return np.array(KERNELS[op](*tensors, **attributes), order="C")

    given = Given(operator, inputs, attributes, (result := kernel(*inputs),), False)
    quick, full = (
        passes_quickly(operator, inputs, attributes, [result], rules),
        judge_given(given, rules).measure,
    )
    assert not full.failures
    assert (quick.judged, quick.unjudged, quick.telling) == (full.judged, full.unjudged, True)
    assert quick.worst_ulp <= full.worst_ulp * (1 + 1e-6)
    (right,) = evaluate(operator, inputs, attributes, rules).results
    for wrong in subtly_wrong(result, kernel, inputs, right):
        assert judge_given(replace(given, results=(wrong,)), rules).measure.failures
        assert passes_quickly(operator, inputs, attributes, [wrong], rules) is None


@pytest.mark.parametrize("op", ["softmax", "layer_norm"])
def test_a_few_inaccurate_rows_are_found_although_the_sample_is_small(op):
    operator, attributes, rng = catalogue()[op], LARGE[op][1], np.random.default_rng(3)
    shapes = [(4, 5, 16, 1024), (1024,), (1024,)][: len(operator.tensors)]
    inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
    rules = Arithmetic(FLOAT32, accuracy=operator.accuracy, statistics=True)
    (right,) = evaluate(operator, inputs, attributes, rules).results
    bad = rng.random((4, 5, 16, 1)) < 0.1
    noise = np.minimum(12 * np.sqrt(right.variance), right.radius / 8)
    result = (right.value + bad * noise).astype(np.float32)
    (failure,) = judge_given(
        Given(operator, inputs, attributes, (result,), False), rules
    ).measure.failures
    assert failure.gate == "statistics"
    assert passes_quickly(operator, inputs, attributes, [result], rules) is None
    assert passes_quickly(operator, inputs, attributes, [right.value.astype(np.float32)], rules)


def test_what_is_unjudged_or_misshapen_in_a_large_result_is_still_said():
    x = np.random.default_rng(2).standard_normal((600, 128), np.float32)
    x[77, 5] = -np.inf
    with np.errstate(all="ignore"):
        silu, normed = KERNELS["silu"](x), KERNELS["rms_norm"](x, None, eps=1e-5)
    assert opconform.assert_conforms("silu", silu, x).unjudged == 1
    assert opconform.assert_conforms("rms_norm", normed, x, eps=1e-5).unjudged == 128
    for op, result, attributes in (("silu", silu, {}), ("rms_norm", normed, {"eps": 1e-5})):
        for misshapen in (result[:-1], result[None], result.astype(np.float16), (result,)):
            with pytest.raises(opconform.Nonconformance, match="should"):
                opconform.assert_conforms(op, misshapen, x, **attributes)
