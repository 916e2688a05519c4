"""Tensors lie in memory as their layout says, surrounded by poison."""

import numpy as np
import pytest

from opconform.backends.arrays import NumpyArrays
from opconform.conformance.cases.placing import blank_output, place
from opconform.spec.dtypes import BFLOAT16, EVERY_FLOAT, FLOAT32, FLOAT64, INT8
from opconform.spec.layouts import LAYOUTS, poison

SHAPES = [(), (0, 3), (1,), (7,), (3, 1, 5), (2, 3, 4, 5), (2, 1, 2, 3, 2)]


def counting(shape, dtype=FLOAT32):
    return (np.arange(np.prod(shape, dtype=int)) % 80).astype(dtype.numpy).reshape(shape)


def delivered(placed):
    arrays = NumpyArrays()
    return arrays.view(arrays.upload(placed.buffer, placed.placement.dtype), placed.placement)


def is_dense(x):
    return x.transpose(np.argsort(x.strides)[::-1]).flags.c_contiguous


@pytest.mark.parametrize("dtype", [FLOAT64, BFLOAT16, INT8], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_values_are_kept_and_all_else_is_poison(layout, dtype):
    for shape in SHAPES:
        for seed in range(6):
            values = counting(shape, dtype)
            placed = place(values, layout, seed=seed)
            kept = [slice(-1, None) if s == 0 else slice(None) for s in placed.placement.strides]
            assert np.array_equal(placed.array, np.broadcast_to(values[*kept, ...], shape))
            (live,) = np.nonzero(placed.buffer != poison(dtype))
            assert live.size == values[*kept, ...].size
            room = np.minimum(live, placed.buffer.size - 1 - live) * dtype.size
            assert (room >= 256).all()


@pytest.mark.parametrize(
    ("layout", "holds"),
    [
        ("contiguous", lambda x: x.flags.c_contiguous and x.ctypes.data % 256 == 0),
        ("misaligned", lambda x: x.flags.c_contiguous and x.ctypes.data % 256 == 4),
        ("channels_last", lambda x: np.moveaxis(x, 1, -1).flags.c_contiguous),
        ("permuted", lambda x: is_dense(x) and not x.flags.c_contiguous),
        ("sliced", lambda x: min(x.strides) > 0 and not is_dense(x)),
        ("broadcast", lambda x: 0 in x.strides),
        ("reversed", lambda x: min(x.strides) < 0),
        ("odd_strides", lambda x: x.flags.c_contiguous and x.strides[2] != 20),
    ],
)
def test_a_kernel_gets_the_layout_that_is_named(layout, holds):
    for seed in range(20):
        placed = place(counting((2, 3, 1, 5)), layout, seed=seed)
        assert placed.placement.layout == layout
        assert holds(delivered(placed)), placed.placement


@pytest.mark.parametrize("layout", ["channels_last", "permuted", "odd_strides"])
def test_a_layout_that_changes_nothing_is_counted_as_contiguous(layout):
    assert place(counting((5,)), layout).placement.layout == "contiguous"


@pytest.mark.parametrize("dtype", EVERY_FLOAT, ids=str)
def test_a_stray_read_gives_nan(dtype):
    for placed in (place(counting((0,), dtype), "contiguous"), blank_output(dtype, (2, 3))):
        with np.errstate(invalid="ignore"):
            assert np.isnan(placed.buffer.view(dtype.numpy)).all()


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        ("permuted", [(12, 1, 3), (4, 8, 1)]),
        ("broadcast", [(3, 1, 0), (4, 0, 1), (0, 4, 1)]),
        ("sliced", [(24, 8, 2), (24, 8, 1), (24, 4, 1)]),
    ],
)
def test_a_turn_names_the_axis_of_a_layout(layout, strides):
    placed = (place(counting((2, 3, 4)), layout, turn=turn) for turn in range(len(strides)))
    assert [each.placement.strides for each in placed] == strides
