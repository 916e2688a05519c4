"""assert_conforms on the caller's own tensors, whole and in blocks."""

import tracemalloc

import numpy as np
import pytest
from ml_dtypes import bfloat16

import opconform.asserting  # now, so that no test traces the memory of the import
from opconform.conformance.cases.case import realise
from opconform.conformance.cases.space import Space
from opconform.conformance.cases.survey import Survey
from opconform.conformance.judge import inputs_of
from opconform.conformance.large import long_reductions
from opconform.conformance.large.axes import axes_of
from opconform.conformance.large.blocks import blocks
from opconform.conformance.large.long_reductions import evaluate_in_tiles
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, FLOAT32, FLOAT64
from opconform.spec.operator import Accuracy
from opconform.spec.precision import STRICT, Precision
from tests.kernels.plain import tf32


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32).astype(dtype)


def product(a, b):
    return (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype)


def message_of(*arguments, **keywords):
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.assert_conforms(*arguments, **keywords)
    return str(raised.value)


def converter(library):
    if library == "torch":
        import torch

        return lambda x: torch.tensor(x.view(np.int16)).view(torch.bfloat16).requires_grad_()
    if library == "jax":
        import jax.numpy as jnp

        return jnp.asarray
    if library == "paddle":
        import paddle

        return lambda x: paddle.to_tensor(x.view(np.uint16))
    return np.asarray


@pytest.mark.parametrize(
    "library", ["numpy", "torch", "jax", pytest.param("paddle", marks=pytest.mark.paddle)]
)
def test_tensors_of_each_library(library):
    convert = converter(library)
    a, b = normal(9, 33, dtype=bfloat16), normal(33, 5, dtype=bfloat16)
    result = product(a, b)
    assert opconform.assert_conforms("matmul", *map(convert, (result, a, b))).elements == 45
    result[7, 3] *= 1.02
    assert "at [7, 3]" in message_of("matmul", *map(convert, (result, a, b)))


def test_tf32_is_found_on_noise_and_can_be_declared():
    a, b = normal(64, 2048), normal(2048, 64)
    assert opconform.assert_conforms("matmul", a @ b, a, b).statistics
    result = tf32(a) @ tf32(b)
    message = message_of("matmul", result, a, b)
    assert "imprecise" in message
    assert "rounded to TF32" in message
    opconform.assert_conforms("matmul", result, a, b, tf32=True)


@pytest.mark.parametrize(
    "made",
    [
        lambda x: np.sort(x, axis=-1),
        lambda x: np.full_like(x, 0.1),
        lambda x: np.tile(x[:1], (len(x), 1)),
        lambda x: np.tile(x[:, :3], 700),
        lambda x: np.abs(x),
    ],
    ids=["sorted", "constant", "repeated rows", "repeated columns", "positive"],
)
def test_a_sequential_sum_is_not_convicted_by_unfit_data(made):
    x = made(normal(128, 2100))
    result = np.cumsum(x, axis=-1)[:, -1]
    assert not opconform.assert_conforms("sum", result, x, axis=-1, keepdims=False).statistics


def test_extreme_inputs_convict_nobody_and_hide_nothing_else():
    x = normal(6, 32)
    x[0] *= 1e12
    result = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + np.float32(1e-5))
    result[0] = 7
    with pytest.warns(UserWarning, match="32 elements are unjudged"):
        opconform.assert_conforms("rms_norm", result, x, eps=1e-5)
    result[3, 4] += 0.01
    assert "wrong" in message_of("rms_norm", result, x, eps=1e-5)


def test_an_extreme_input_does_not_excuse_a_lost_nan_elsewhere():
    gate, up = np.float32([1e-12, 40, np.nan]), np.ones(3, np.float32)
    with pytest.warns(UserWarning, match="1 element is unjudged"):
        opconform.assert_conforms("swiglu", np.float32([7, 40, np.nan]), gate, up)
    assert "at [2]" in message_of("swiglu", np.float32([5e-13, 40, 0]), gate, up)


def test_a_misplaced_nan_is_no_imprecision():
    call = "swiglu", *np.float16([[40, np.nan], [40, 3000], [1, 1]])
    assert opconform.assert_conforms(*call, precision="relaxed").unjudged == 1
    assert "imprecise" not in message_of(*call)


LONG = {name: {} for name in ("sum", "mean", "max", "min", "logsumexp")}
LONG |= {"var": {"correction": 1}, "std": {"correction": 0}}


@pytest.mark.parametrize("op", LONG)
@pytest.mark.parametrize("dtype", [BFLOAT16, FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize(
    "precision", [STRICT, Precision("relaxed", flush_subnormals=True, finite_only=True)]
)
def test_a_reduction_by_tiles_has_the_bounds_of_the_whole(op, dtype, precision, monkeypatch):
    monkeypatch.setattr(long_reductions, "TILE", 500)
    operator, x = catalogue()[op], normal(3, 4, 600, dtype=dtype.numpy)
    x[0, 0, 5], x[0, 1, 5], x[1, 2, 7] = np.inf, -np.inf, np.nan
    if dtype is not FLOAT64:
        x[2, 3] = dtype.smallest_subnormal
    rules = Arithmetic(dtype, precision, operator.accuracy)
    for terms, axis in ((x, (-1,)), (x, (2, 0)), (x.T, (0, 1)), (x, None), (x[2], None)):
        attributes = {"axis": axis, "keepdims": axis == (2, 0), **LONG[op]}
        (got,) = evaluate_in_tiles(operator, [terms], attributes, rules).results
        (right,) = evaluate(operator, [terms], attributes, rules).results
        assert got.dtype is right.dtype
        np.testing.assert_allclose(got.value, right.value, 1e-12, 1e-80, strict=True)
        radii = [np.nan_to_num(each.reach, nan=np.inf, posinf=np.inf) for each in (got, right)]
        np.testing.assert_allclose(*radii, 1e-6 if dtype is not FLOAT64 else 1e-2)


@pytest.mark.parametrize("op", [*LONG][1:])
def test_a_reduction_over_all_axes_takes_the_memory_of_a_tile(op):
    x = np.tile(np.float32([1, 3]), (2**10, 2**9 + 1))
    logsumexp = np.log(x.size * np.exp([1, 3]).mean())
    right = {"mean": 2, "max": 3, "logsumexp": logsumexp}.get(op, 1)
    attributes = {"axis": None, "keepdims": False, **LONG[op]}
    tracemalloc.start()
    opconform.assert_conforms(op, np.float32(right), x, **attributes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * x.size  # judged whole, it would hold many float64 copies


def test_a_wrong_long_reduction_fails_unless_an_extreme_input_explains_it():
    x, attributes = np.tile(np.float32([1, 3]), (2, 2**19 + 1)), {"axis": (1,), "keepdims": False}
    assert "at [1]" in message_of("max", np.float32([3, 1]), x, **attributes)
    x[0, -1] = 2.0**40
    with pytest.warns(UserWarning, match="1 element is unjudged"):
        opconform.assert_conforms("var", np.float32([-1, 1]), x, correction=0, **attributes)


def test_a_sum_over_all_axes_passes_and_fails_in_the_memory_of_a_tile():
    x, attributes = np.ones((2**11, 2**11), bfloat16), {"axis": None, "keepdims": False}
    tracemalloc.start()
    opconform.assert_conforms("sum", np.array(x.size, bfloat16), x, **attributes)
    message = message_of("sum", np.array(256, bfloat16), x, **attributes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "got 256, expected 4194304" in message
    assert peak < x.nbytes
    whole = np.ones(2**16, np.int32)
    assert "wrong" in message_of("sum", np.int32(5), whole, **attributes)


def test_bounds_that_accept_zeros_do_not_pass_zeros():
    x, attributes = normal(2**20), {"axis": None, "keepdims": False}
    assert "inconclusive" in message_of("sum", np.float32(0), x, **attributes)
    with pytest.warns(UserWarning, match="agrees roughly"):
        opconform.assert_conforms("sum", x.sum(), x, **attributes)
    opconform.assert_conforms("relu", np.zeros(5, np.float32), -np.ones(5, np.float32))


def test_a_large_result_is_judged_to_its_last_element_in_bounded_memory():
    x = np.tile(normal(2**12, dtype=np.float16), (2**11, 1))
    result = np.abs(x)
    result[-1, -4:] = 9
    tracemalloc.start()
    message = message_of("abs", result, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "4 of 8,388,608 elements" in message
    assert "at [2047, 409" in message
    assert peak < 3 * 8 * x.size  # judged whole, it would hold several float64 copies


def test_what_cannot_be_cut_is_refused_with_the_limit():
    x = np.broadcast_to(np.float32(1), (2**29,))
    with pytest.raises(opconform.UsageError, match="limit of 4 GiB"):
        opconform.assert_conforms("softmax", x, x, axis=0)


def assembled(operator, inputs, attributes, rules):
    """The truth from the smallest blocks, and how many there were."""
    values, count = {}, 0
    for block in blocks(operator, inputs, attributes, rules, budget=1):
        count += 1
        for output, (place, shape) in block.outputs.items():
            whole = values.setdefault(output, np.full(shape, np.nan))
            whole[(*place, ...)] = block.truth.results[output].value
    return values, count


def assert_blocks_agree(operator, inputs, attributes, rules):
    values, count = assembled(operator, inputs, attributes, rules)
    for output, right in enumerate(evaluate(operator, inputs, attributes, rules).results):
        if right is not None:
            np.testing.assert_allclose(values[output], right.value, 1e-9, 1e-12, strict=False)
            assert values[output].shape == right.value.shape
    return count


@pytest.mark.parametrize(
    "family", dict.fromkeys(operator.family for operator in catalogue().values())
)
def test_blocks_give_the_truth_of_the_whole(family):
    for operator in catalogue().values():
        if operator.family != family or operator.accuracy is Accuracy.RANDOM:
            continue
        if family in ("unary", "activations", "binary") and operator.name not in ELEMENTWISE:
            continue
        dtype = FLOAT32 if FLOAT32 in operator.dtypes else operator.dtypes[0]
        space = Space(operator, dtype, layouts=("contiguous",))
        plans = [plan for plan in Survey(space).samples if 3 < plan.call.cost < 150][:5]
        for plan in plans if operator.tensors else ():
            plain = space.described({**plan.description, "values": "normal"})
            call = realise(space, plain).calls[0]
            inputs = inputs_of(call)
            shapes = [None if x is None else x.shape for x in inputs]
            if axes_of(operator, shapes, call.attributes).outputs:
                rules = Arithmetic(dtype, accuracy=operator.accuracy)
                assert_blocks_agree(operator, inputs, call.attributes, rules)


ELEMENTWISE = [
    name + grad
    for name in ("exp", "prelu", "swiglu", "add", "where", "elementwise_div")
    for grad in ("", "_grad")
]


def test_an_own_operator_is_cut_only_where_it_is_independent():
    @opconform.operator("(...,q,d),(...,k,d)->(...,q,k)", window=[20])
    def scores(a, b, *, window):
        rows, columns = np.arange(a.shape[-2])[:, None], np.arange(b.shape[-2])
        return np.where(columns - rows < window, a @ b.mT, 0)

    inputs = [normal(4, 5, 2), normal(4, 30, 2)]
    assert assert_blocks_agree(scores, inputs, {"window": 20}, Arithmetic(FLOAT32)) == 4


X = normal(4, 3)


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        (("matmull", X, X, X), {}, "Did you mean 'matmul'"),
        (("matmul", X, X), {}, r"the call is matmul\(a, b\)"),
        (("matmul", X, X, X), {}, r"a \(4, 3\), b \(4, 3\).* do not fit"),
        (("matmul", X, X, None), {}, "b is None"),
        (("relu", X, X.tolist()), {}, "x is a list"),
        (("relu", X, X.astype(complex)), {}, "complex128"),
        (("relu", X, X), {"rtol": 1e-3}, "no rtol"),
        (("relu", X, X), {"precision": "loose"}, "Unknown precision"),
        (("softmax", X, X), {}, "Give axis"),
        (("softmax", X, X), {"axes": 1}, "Did you mean 'axis'"),
        (("softmax", X, X), {"axis": 5}, "do not fit"),
        (("sum", X, X), {"axis": 5, "keepdims": False}, "do not fit"),
        (("prelu", X, X, X[0]), {"mode": "chanel", "data_format": "NCHW"}, "'channel'"),
        (("bernoulli", X, X), {"seed": 1}, "Use check"),
        ((np.exp, X, X), {}, "opconform.operator"),
    ],
)
def test_wrong_arguments_are_named(arguments, keywords, cause):
    with pytest.raises(opconform.UsageError, match=cause):
        opconform.assert_conforms(*arguments, **keywords)


def test_the_form_of_a_result_is_judged():
    assert "should have (4, 3)" in message_of("negative", -X.T, X)
    assert "should have float32" in message_of("negative", -X.astype(np.float64), X)
    assert "one tensor" in message_of("negative", (-X,), X)


@pytest.mark.parametrize("op", ["argmax", "argmin"])
def test_a_nan_settles_an_index_also_beside_flushed_subnormals(op):
    x, options = np.float32([[1e-40, 2, np.nan, -2, np.nan]]), {"axis": 1, "flush_subnormals": True}
    options |= dict.fromkeys({"keepdims"} & {*catalogue()[op].attributes}, False)
    assert opconform.assert_conforms(op, np.int64([2]), x, **options).elements == 1
    for index in (0, 1, 3, 4):
        assert "wrong" in message_of(op, np.int64([index]), x, **options)
