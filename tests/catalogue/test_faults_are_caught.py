"""For every operator, the suite fails the cpu kernel once one of four faults is put in it."""

from functools import lru_cache, partial

import numpy as np
import pytest

from opconform.backends import cpu  # noqa: F401  (fills KERNELS)
from opconform.backends.portable.registry import KERNELS
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.space import Space
from opconform.spec.dtypes import BY_NUMPY, FLOAT16, FLOAT32, FLOAT64
from opconform.spec.operator import Accuracy
from tests.catalogue.cases import OPERATORS, first_failure


def each_result(change, returned, only=None):
    if not isinstance(returned, tuple):
        return change(np.array(returned))
    return tuple(
        x if x is None or only not in (None, at) else change(np.array(x))
        for at, x in enumerate(returned)
    )


def zeros(sound, *tensors, **attributes):
    return each_result(np.zeros_like, sound(*tensors, **attributes))


def spoiled_last(output, sound, *tensors, **attributes):
    """The last element of one result is 1% off, or stuck if it is random."""

    def spoil(result):
        if result.size > 1:
            last = result[(-1,) * result.ndim + (...,)]
            if "seed" in attributes:
                last[...] = 0
            elif BY_NUMPY[result.dtype].is_float:
                last[...] = last * 1.01 if last else 0.01
            else:
                last[...] = last ^ np.ones_like(last)
        return result

    return each_result(spoil, sound(*tensors, **attributes), output)


def ignores_strides(sound, *tensors, **attributes):
    """Reads each tensor's elements in the order in which they lie in memory."""

    def as_stored(x):
        ascending = np.flip(x, [axis for axis, step in enumerate(x.strides) if step < 0])
        return np.asarray(ascending).ravel("K").reshape(x.shape)

    return sound(*(None if x is None else as_stored(x) for x in tensors), **attributes)


def narrower(wide, narrow, sound, *tensors, **attributes):
    def converted(source, target, x):
        return x.astype(target.numpy) if x is not None and x.dtype == source.numpy else x

    if str(attributes.get("dtype")) == wide.name:
        attributes["dtype"] = narrow.numpy
    returned = sound(*(converted(wide, narrow, x) for x in tensors), **attributes)
    return each_result(partial(converted, narrow, wide), returned)


def narrow_result(sound, *tensors, **attributes):
    """For an operator whose inputs are narrow already."""
    result = sound(*tensors, **attributes)
    return result.astype(FLOAT16.numpy).astype(result.dtype)


# Where a fault changes no result, or nothing that the specification fixes.
READS_NO_VALUES = {"fill_any_like"}
ROUNDS_NOTHING = {"bernoulli"}


def faults_of(operator):
    usual = FLOAT32 if FLOAT32 in operator.dtypes else operator.dtypes[0]
    yield "zeros", usual, zeros
    for output in outputs_of(operator):
        yield f"last-of-{output}", usual, partial(spoiled_last, output)
    if operator.tensors and operator.name not in READS_NO_VALUES:
        yield "strides", usual, ignores_strides
    if operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED) or operator.name in ROUNDS_NOTHING:
        return
    if usual is not FLOAT32:
        yield "narrow", usual, narrow_result
        return
    for wide, narrow in ((FLOAT32, FLOAT16), (FLOAT64, FLOAT32)):
        yield f"{wide}-as-{narrow}", wide, partial(narrower, wide, narrow)


def outputs_of(operator):
    if not operator.forward:
        return range(2 if operator.name in ("split", "topk") else 1)
    call = Space(operator.forward, operator.dtypes[0]).described({}).call
    return [
        at
        for at, x in enumerate(call.tensors)
        if x.dtype.is_float and x.name not in operator.constants
    ]


@lru_cache(maxsize=2)
def quick_plans(operator, dtype):
    return planned(Space(operator, dtype), "quick", 0)


def plans_of(operator, dtype):
    """The cases of standard effort, after the few of quick effort, which mostly suffice."""
    yield from quick_plans(operator, dtype)
    yield from planned(Space(operator, dtype), "standard", 0)


@pytest.mark.parametrize(
    ("operator", "dtype", "fault"),
    [
        pytest.param(operator, dtype, fault, id=f"{operator.name}-{name}")
        for operator in OPERATORS
        for name, dtype, fault in faults_of(operator)
    ],
)
def test_fault_is_caught(operator, dtype, fault):
    kernel = partial(fault, partial(KERNELS[operator.name], np))
    failure = first_failure(Space(operator, dtype), kernel, plans_of(operator, dtype))
    assert failure is not None
    assert failure.symptom == "values", failure.summary
