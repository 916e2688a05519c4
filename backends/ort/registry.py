"""Which kernels ONNX Runtime's CPU provider has, by its own registry."""

from functools import cache
from typing import Any

import onnx
from onnxruntime.capi import _pybind_state

from opconform.spec.dtypes import DTYPES, FLOAT16, FLOAT32, FLOATS, DType

CONTRIBUTED = "com.microsoft"
OLDEST_OPSET, FUNCTIONS_OPSET = 7, 21  # at 22, some functions expand into nodes with no kernel
_SPELLINGS = {"float32": "float", "float64": "double"}
_KERNELS = [
    kernel
    for kernel in _pybind_state.get_all_opkernel_def()
    if kernel.provider == "CPUExecutionProvider" and kernel.domain in ("", CONTRIBUTED)
]


@cache
def _kernels(op_type: str) -> list[Any]:
    """Empty if the node is a function, which ONNX Runtime expands into other nodes."""
    domain = domain_of(op_type)
    return [kernel for kernel in _KERNELS if (kernel.op_name, kernel.domain) == (op_type, domain)]


def domain_of(op_type: str) -> str:
    return "" if onnx.defs.has(op_type) else CONTRIBUTED


def opset(op_type: str) -> int:
    """The newest that has a kernel for the node. A fixed one would leave some without."""
    if domain_of(op_type):
        return FUNCTIONS_OPSET
    if not (kernels := _kernels(op_type)):
        return (
            FUNCTIONS_OPSET
            if onnx.defs.has(op_type, FUNCTIONS_OPSET)
            else int(onnx.defs.get_schema(op_type).since_version)
        )
    return int(max(OLDEST_OPSET, *(kernel.version_range[0] for kernel in kernels)))


def registered_dtypes(op_type: str) -> set[DType]:
    """Every dtype that a kernel of the node takes, for any of its inputs or outputs."""
    if not (kernels := _kernels(op_type)):
        return set(FLOATS)
    types = {name for k in kernels for names in k.type_constraints.values() for name in names}
    found = {
        dtype
        for name, dtype in DTYPES.items()
        if f"tensor({_SPELLINGS.get(name, name.replace('_', ''))})" in types
    }
    return found | {FLOAT16} if FLOAT32 in found else found  # it wraps such a kernel in casts
