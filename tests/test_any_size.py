"""A fault gets the same verdict in a call that is whole, cut into blocks, or passed quickly."""

import tracemalloc

import numpy as np
import pytest

import opconform.asserting  # now, so that no test traces the memory of the import
from opconform.backends.cpu import backend as cpu
from opconform.conformance.gates.relations import judge_relation
from opconform.conformance.judge import inputs_of
from opconform.conformance.large import blocks, pointwise, quick, tiled, tiling
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import FLOAT32
from opconform.spec.operator import Accuracy
from tests.catalogue.cases import ordinary_cases
from tests.kernels.plain import tf32

KERNELS = {kernel.declaration.op: kernel.function for kernel in cpu.kernels}


def as_if_large(patch, block_bytes=2**11):
    patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    for module in (quick, pointwise):
        patch.setattr(module, "LARGEST_UNSCREENED", 0)
    for name, small in {"TILE_BYTES": 2**12, "SHORTEST_RUN": 0}.items():
        patch.setattr(tiling, name, small)
    patch.setattr(tiled, "SAMPLE_BYTES", 0)


def complaint(op, result, inputs, attributes):
    """The first line of the failure, or None."""
    try:
        opconform.assert_conforms(op, result, *inputs, **attributes)
    except opconform.Nonconformance as error:
        return str(error).splitlines()[0]
    return None


def levels(*shape):
    """Values with many ties."""
    return np.random.default_rng(shape).integers(0, 3, shape).astype(np.float32)


def doubled_at_ties(dy, x, y):
    shares = dy * (x >= y), dy * (y >= x)
    axes = (tuple(a for a in range(dy.ndim) if each.shape[a] == 1) for each in (x, y))
    return tuple(share.sum(axis, keepdims=True) for share, axis in zip(shares, axes, strict=True))


def whole_at_each_peak(dy, x, **_):
    return (dy[:, None] * (x == x.max(1, keepdims=True)),)


def last_index_repeated(x, **attributes):
    values, indices = map(np.array, KERNELS["topk"](x, **attributes))
    indices[-1, 1] = indices[-1, 0]
    return values, indices


def dropped_in_the_last_plane(dy, x, **attributes):
    dx = np.array(KERNELS["max_pool2d_grad"](dy, x, **attributes)[0])
    dx[-1, -1] = 0
    return (dx,)


def ones(*shape):
    return np.ones(shape, np.float32)


POOL = {"kernel": (2, 2), "stride": (2, 2), "padding": (0, 0), "ceil_mode": False}
TIES = [
    ("max_grad", [ones(6), levels(6, 30)], {"axis": (1,), "keepdims": False}, whole_at_each_peak),
    ("topk", [levels(6, 30)], {"k": 2, "axis": 1}, last_index_repeated),
    (
        "max_pool2d_grad",
        [ones(2, 3, 2, 2), ones(2, 3, 4, 4)],
        {**POOL, "data_format": "NCHW"},
        dropped_in_the_last_plane,
    ),
    *(
        ("maximum_grad", [ones(3, 4, 5), levels(*x), levels(*y)], {}, doubled_at_ties)
        for x, y in [
            ((3, 4, 5), (3, 4, 5)),
            ((3, 4, 5), (1, 1, 5)),
            ((1, 4, 1), (3, 4, 5)),
            ((3, 4, 1), (3, 1, 5)),
            ((1, 4, 1), (3, 1, 5)),
        ]
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "faulty"), TIES)
def test_ties_must_fit_together_in_blocks_too(op, inputs, attributes, faulty, monkeypatch):
    as_if_large(monkeypatch)
    right, wrong = KERNELS[op](*inputs, **attributes), faulty(*inputs, **attributes)
    wrong = tuple(x.astype(like.dtype) for x, like in zip(wrong, right, strict=True))
    operator = catalogue()[op]
    call = operator, inputs, attributes, Arithmetic(FLOAT32, accuracy=operator.accuracy)
    assert not next(blocks.blocks(*call)).is_whole
    fault, truth = evaluate(*call).relation.fault, blocks.evaluate_in_blocks(*call)
    assert not judge_relation(right, truth)
    assert fault in judge_relation(wrong, truth)[0].summary
    assert complaint(op, right, inputs, attributes) is None
    assert fault in complaint(op, wrong, inputs, attributes)
    assert "shape" in complaint(op, (*right[:-1], right[-1][..., 1:]), inputs, attributes)


def test_a_relation_takes_the_memory_of_a_block(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**20)
    inputs = [ones(2**8, 2**9), levels(2**8, 2**9), levels(1, 2**9)]
    wrong = doubled_at_ties(*inputs)
    tracemalloc.start()
    message = complaint("maximum_grad", wrong, inputs, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "add up to dy, within [0:256, 0:" in message
    assert peak < 2 * 2**20


def test_inaccurate_columns_are_found_although_most_blocks_have_none(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((32, 2048), np.float32), rng.standard_normal((2048, 64), np.float32)
    result = a @ b
    result[:, -8:] = tf32(a) @ tf32(b[:, -8:])
    whole = complaint("matmul", result, [a, b], {})
    assert "what rounding explains" in whole
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**21)
    assert complaint("matmul", result, [a, b], {}) == whole
    assert complaint("matmul", a @ b, [a, b], {}) is None


def with_last(value):
    def spoil(x):
        x = np.array(x, order="C")
        x.reshape(-1)[-1] = value(x.reshape(-1)[-1])
        return x

    return spoil


FAULTS = [
    lambda x: x,
    with_last(lambda x: x * 1.001),
    with_last(lambda x: np.nan),
    lambda x: np.where(x == 0, -x, x),
    lambda x: x.astype(np.float64),
    lambda x: x[None],
    lambda x: None,
]
OF_EACH_FAMILY = """
    abs silu add cast softmax sum matmul conv1d avg_pool2d layer_norm attention channel_shuffle
    fill_any_like tanh_grad multiply_grad rms_norm_grad
"""


def test_every_family_is_tried():
    families = {catalogue()[op].family for op in OF_EACH_FAMILY.split()}
    assert families == {x.family for x in catalogue().values() if x.accuracy is not Accuracy.RANDOM}


@pytest.mark.parametrize("op", OF_EACH_FAMILY.split())
def test_a_fault_reads_the_same_at_any_size(op, monkeypatch):
    calls = [case.calls[0] for case in ordinary_cases(catalogue()[op], FLOAT32, 8)]
    call = min(calls, key=lambda call: abs(inputs_of(call)[0].size - 60))
    inputs, attributes = [None if x is None else x.copy() for x in inputs_of(call)], call.attributes
    inputs[0].reshape(-1)[::7] = 0
    if "dtype" in attributes:
        attributes = {**attributes, "dtype": np.dtype(np.float32)}
    right = KERNELS[op](*inputs, **attributes)
    first, *others = right if isinstance(right, tuple) else [right]
    results = [fault(np.asarray(first)) for fault in FAULTS]
    results = [(x, *others) if isinstance(right, tuple) else x for x in results]
    whole = [complaint(op, result, inputs, attributes) for result in results]
    assert whole[0] is None
    assert all(whole[-3:])
    as_if_large(monkeypatch)
    assert [complaint(op, result, inputs, attributes) for result in results] == whole
