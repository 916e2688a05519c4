"""The portable kernels on CuPy, with what CuPy's own kernels must declare or refuse."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opconform.backends.cuda.first_seven import FIRST_SEVEN
from opconform.backends.interface import Backend, Unsupported
from opconform.backends.portable.registry import Namespace, Tensor, add_portable_kernels
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BFLOAT16, FLOAT8S, FLOAT32, FLOATS, DType, dtype_of
from opconform.spec.operator import Operator

FLUSHES = "CuPy compiles its kernels with -ftz=true, which flushes float32 subnormals."


def _flushes(operator: Operator, dtype: DType) -> bool:
    """float16's subnormals are normal in float32, and the flag leaves float64 alone."""
    converts = "dtype" in operator.attributes and bool(operator.tensors)
    return dtype in (FLOAT32, BFLOAT16) or converts


def _refusing_float8(kernel: Callable[..., Any], *tensors: Tensor, **attributes: Any) -> Any:
    dtypes = [attributes.get("dtype"), *(tensor.dtype for tensor in tensors if tensor is not None)]
    if any(dtype is not None and dtype_of(dtype) in FLOAT8S for dtype in dtypes):
        raise Unsupported("CuPy has no kernels for float8")
    return kernel(*tensors, **attributes)


def add_the_rest(backend: Backend, xp: Namespace) -> None:
    """Adds a kernel for each cell that the CUDA C++ leaves."""
    portable = Backend("portable")
    add_portable_kernels(portable, xp)
    for kernel in portable.kernels:
        operator = operator_named(kernel.declaration.op)
        taken = FLOATS if operator.name in FIRST_SEVEN else ()
        for flushes in (False, True):
            dtypes = [
                dtype
                for dtype in operator.dtypes
                if dtype not in taken and _flushes(operator, dtype) == flushes
            ]
            if dtypes:
                backend.kernel(
                    operator, dtypes=dtypes, flush_subnormals=flushes, reason=FLUSHES * flushes
                )(partial(_refusing_float8, kernel.function))
