"""The `onnxruntime` backend: one node a model, on the CPU provider. It has no gradients."""

from functools import partial

import onnx
import onnxruntime
from numpy._core._multiarray_umath import __cpu_features__

from opconform.backends.interface import Backend
from opconform.backends.ort.kernels import KERNELS, ONLY
from opconform.backends.ort.nodes import OPSET, THREADS, registered_dtypes
from opconform.spec.catalogue import operator_named

# Those by which its math library picks a kernel, which it does not report.
_INSTRUCTION_SETS = ("AVX", "AVX2", "AVX512F", "AVX512VNNI", "ASIMD", "ASIMDHP", "SVE")


def _environment() -> dict[str, object]:
    return {
        "onnxruntime": onnxruntime.__version__,
        "onnx": onnx.__version__,
        "opset": OPSET,
        "device": "cpu",
        "instruction set": ", ".join(filter(__cpu_features__.get, _INSTRUCTION_SETS)),
        "threads": THREADS or "one for each core",
    }


backend = Backend(
    "onnxruntime",
    layouts=["contiguous", "misaligned"],
    reason="ONNX Runtime's tensors have no strides.",
    environment=_environment,
)
for _name, (_op_type, _adapter) in KERNELS.items():
    _registered = registered_dtypes(_op_type)
    if _dtypes := [dtype for dtype in operator_named(_name).dtypes if dtype in _registered]:
        backend.kernel(_name, dtypes=_dtypes, only=ONLY.get(_name))(partial(_adapter, _op_type))
