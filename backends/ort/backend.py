"""The `onnxruntime` backend: one node a model, on the CPU provider. It has no gradients."""

from functools import partial

import onnx
import onnxruntime
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from opconform.backends.interface import Backend
from opconform.backends.ort.kernels import KERNELS
from opconform.backends.ort.nodes import THREADS
from opconform.backends.ort.registry import registered_dtypes
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import FLOAT64

# Those by which its math library picks a kernel, which it does not report.
_INSTRUCTION_SETS = ("AVX", "AVX2", "AVX512F", "AVX512VNNI", "ASIMD", "ASIMDHP", "SVE")
# An attribute is a float32, and in a float64 result its rounding would show.
_EXACT_EPS = {"eps": [2.0**-17, 0.125, 2.0**-10]}


def _environment() -> dict[str, object]:
    return {
        "onnxruntime": onnxruntime.__version__,
        "onnx": onnx.__version__,
        "device": "cpu",
        "instruction set": ", ".join(filter(__cpu_features__.get, _INSTRUCTION_SETS)),
        "threads": THREADS or "one for each core",
    }


def _add_kernels(backend: Backend) -> None:
    for name, entry in KERNELS.items():
        operator, registered = catalogue()[name], registered_dtypes(entry.op_type)
        for dtype in operator.dtypes:
            if dtype in registered:
                shows_rounding = dtype is FLOAT64 and "eps" in operator.attributes
                only = entry.only | _EXACT_EPS if shows_rounding else entry.only
                register = backend.kernel(name, dtypes=[dtype], only=only)
                register(partial(entry.adapter, entry.op_type))


backend = Backend(
    "onnxruntime",
    layouts=["contiguous", "misaligned"],
    reason="ONNX Runtime's tensors have no strides.",
    environment=_environment,
)
_add_kernels(backend)
