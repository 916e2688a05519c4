"""Runs one ONNX node in ONNX Runtime, on NumPy arrays."""

import ctypes
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from opconform.backends.interface import Unsupported
from opconform.backends.ort.registry import CONTRIBUTED, domain_of, opset
from opconform.spec.dtypes import Array

IR_VERSION = 10
THREADS = int(os.environ.get("OMP_NUM_THREADS", "0"))  # 0 is one for each core
# How ONNX Runtime says that it has no kernel for a call, as opposed to failing in one.
_REFUSAL = re.compile(
    r"Could not find an implementation for \w+|Type 'tensor\(\w+\)' of input parameter .*? invalid"
    r"|\w+ data type is not supported with [^.]+|Unsupported value attribute datatype"
)


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True)
class Initializer:
    """An input that is stored in the model, not fed to it."""

    array: Array


def integers(values: Any) -> Initializer:
    return Initializer(np.array(values, np.int64))


def weights(x: Array, *tensors: Array | None) -> list[Any]:
    """ONNX Runtime packs stored weights for other kernels than fed ones. Half the cases, picked by
    the shape of `x`, go each way.
    """
    stored = sum(x.shape) % 2 == 0
    return [Initializer(w) if stored and w is not None else w for w in tensors]


def _new_session(model: bytes, threads: int = THREADS) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], enable_fallback=False
    )


# Calls in a row share a session, and so meet whatever its kernel kept.
_session = lru_cache(maxsize=4)(_new_session)


def _model(node: Any, inputs: dict[str, Any]) -> bytes:
    fed = [
        helper.make_tensor_value_info(name, element_type(x.dtype), x.shape)
        for name, x in inputs.items()
        if not isinstance(x, Initializer)
    ]
    stored = [
        numpy_helper.from_array(x.array, name)
        for name, x in inputs.items()
        if isinstance(x, Initializer)
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([node], node.op_type, fed, outputs, stored)
    opsets = [helper.make_opsetid("", opset(node.op_type)), helper.make_opsetid(CONTRIBUTED, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def _to_value(x: Array) -> Any:
    if not x.flags.c_contiguous:  # it would be read as if it were
        raise Unsupported("ONNX Runtime's tensors have no strides")
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(x, element_type(x.dtype))


def _to_numpy(value: Any) -> Array:
    """`OrtValue.numpy` refuses bfloat16."""
    size = value.tensor_size_in_bytes()
    raw = ctypes.string_at(value.data_ptr(), size) if size else b""
    dtype = helper.tensor_dtype_to_np_dtype(value.element_type())
    return np.frombuffer(raw, dtype).reshape(value.shape())


def run(
    op_type: str, *tensors: Any, outputs: int = 1, seed: int | None = None, **attributes: Any
) -> tuple[Array, ...]:
    """A tensor is an array, an `Initializer`, or None for an optional input that is left out.

    An attribute that is None keeps its default. `seed` is for nodes that draw at random.
    """
    names = ["" if x is None else f"input_{at}" for at, x in enumerate(tensors)]
    inputs = {name: x for name, x in zip(names, tensors, strict=True) if name}
    while names and not names[-1]:
        names.pop()
    results = [f"output_{at}" for at in range(outputs)]
    node = helper.make_node(op_type, names, results, domain=domain_of(op_type))
    for name, value in attributes.items():
        if value is None:
            continue
        kind = onnx.AttributeProto.INTS if isinstance(value, tuple) and not value else None
        node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    feed = {name: _to_value(x) for name, x in inputs.items() if not isinstance(x, Initializer)}
    if seed is not None:
        # The attribute of that name is a float32, which cannot tell large seeds apart.
        onnxruntime.set_seed(seed)
    model = _model(node, inputs)
    try:
        # A session is seeded once. Drawing is serial, and starting threads would cost the most.
        session = _session(model) if seed is None else _new_session(model, threads=1)
        values = session.run_with_ort_values(results, feed)
    except Exception as error:
        if refusal := _REFUSAL.search(str(error)):
            raise Unsupported(refusal[0]) from error
        raise
    return tuple(map(_to_numpy, values))


def node(op_type: str, *tensors: Any, **attributes: Any) -> Array:
    """The result of a node that has one."""
    return run(op_type, *tensors, **attributes)[0]
