"""Our references agree with the expected outputs of the node test cases in the onnx package."""

import inspect
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import evaluate
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BY_NUMPY, dtype_of
from opconform.spec.rounding import nearest, ulp
from tests.onnx_nodes import READERS, Unmapped, need

PAGE = Path(__file__).parents[1] / "docs" / "onnxruntime.md"
# ONNX expects one of the answers that our spec permits, so these are held to the reference's bound.
SEVERAL_ANSWERS = (
    "test_top_k_same_values",  # the index of a tie
    "test_resize_upsample_scales_nearest",  # a coordinate on the border of two cells
    "test_attention_4d_causal_bf16",  # probabilities rounded to bfloat16
    "test_logsoftmax_small_log_probability",  # log(1 + tiny), whose error is absolute
)


def as_array(tensor):
    array = numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else tensor
    need(np.asarray(array).dtype in BY_NUMPY)
    return np.asarray(array)


def ours_and_theirs(case):
    """The operator's name, and a pair for each result that both have."""
    (node, *others), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
    need(not others and "_expanded" not in case.name and node.op_type in READERS)
    given = map(as_array, inputs)
    tensors = [next(given) if name else None for name in node.input]
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    try:
        inspect.signature(READERS[node.op_type]).bind(*tensors, **attributes)
    except TypeError:
        raise Unmapped from None
    name, tensors, attributes, *rearrange = READERS[node.op_type](*tensors, **attributes)

    operator, theirs = operator_named(name), [*map(as_array, outputs)]
    floats = [x for x in tensors if x is not None and BY_NUMPY[x.dtype].is_float]
    dtype = dtype_of((floats[-1:] or tensors or theirs)[0].dtype)
    need(dtype in operator.dtypes)
    truth = evaluate(operator, tensors, attributes, Arithmetic(dtype, accuracy=operator.accuracy))
    ours = truth.results
    ours = [replace(ours[0], value=function(ours[0].value)) for function in rearrange] or ours
    return name, list(zip(ours, theirs[: len(ours)], strict=True))


def agree(ours, theirs, case):
    """Integers are equal. Floats are within the case's own tolerance, after rounding."""
    if ours.size != theirs.size or (ours.ndim == theirs.ndim and ours.shape != theirs.shape):
        return False
    ours, dtype = ours.reshape(theirs.shape), BY_NUMPY[theirs.dtype]
    if not dtype.is_float:
        return np.array_equal(ours, theirs)
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    if dtype.size == 1:  # the spec lets float8 saturate or not
        within = ~(np.abs(ours) > dtype.highest)
        ours, theirs = ours[within], theirs[within]
    return np.allclose(nearest(ours, dtype), theirs, case.rtol, case.atol, equal_nan=True)


def within_bound(ours, theirs):
    if ours.radius is None:
        return False
    distance = np.abs(ours.value - theirs.astype(np.float64))
    dtype = BY_NUMPY[theirs.dtype]
    rounding = ulp(ours.value, dtype) / 2 if dtype.is_float else 0
    return bool((distance <= ours.radius + rounding).all())


def test_references_give_what_onnx_expects():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    checked, disagreeing = [], []
    for case in cases:
        try:
            name, pairs = ours_and_theirs(case)
        except Unmapped:
            continue
        checked.append(name)
        for ours, theirs in pairs:
            if agree(ours.value, theirs, case):
                continue
            if not (case.name.startswith(SEVERAL_ANSWERS) and within_bound(ours, theirs)):
                disagreeing.append(case.name)
    assert disagreeing == []

    documented = re.search(
        r"(\d+) node test cases of onnx ([\d.]+\d), for (\d+) op", PAGE.read_text()
    )
    count, version, operators = documented.groups()
    if onnx.__version__.startswith(version):
        assert (len(checked), len(set(checked))) == (int(count), int(operators))
    assert len(checked) > int(count) // 2  # other releases have other cases
