"""The portable kernels on CuPy, with what CuPy's own kernels must declare or refuse."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opconform.backends.cuda.first_seven import FIRST_SEVEN
from opconform.backends.interface import Backend, Unsupported
from opconform.backends.portable.registry import Namespace, Tensor, add_portable_kernels
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BFLOAT16, FLOAT32, FLOATS, DType
from opconform.spec.operator import Accuracy, Operator

NO_FLOAT8 = "CuPy has no kernels for float8"
FLUSHES = "CuPy compiles its kernels with -ftz=true, which flushes float32 subnormals."


def _flushes(operator: Operator, dtype: DType) -> bool:
    """float16's subnormals are normal in float32, and the flag leaves float64 alone."""
    exact = operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED)
    if exact and operator.family in ("movement", "creation"):
        return False  # these copy bits
    converts = "dtype" in operator.attributes and bool(operator.tensors)
    return dtype in (FLOAT32, BFLOAT16) or converts


def _refusing(kernel: Callable[..., Any], /, *tensors: Tensor, **attributes: Any) -> Any:
    try:
        return kernel(*tensors, **attributes)
    except ValueError as error:
        if str(error).startswith("Unsupported dtype float8"):
            raise Unsupported(NO_FLOAT8) from error
        raise


def add_the_rest(backend: Backend, xp: Namespace) -> None:
    """Adds a kernel for each cell that the CUDA C++ leaves."""
    add_portable_kernels(portable := Backend("portable"), xp)
    for kernel in portable.kernels:
        operator = operator_named(kernel.declaration.op)
        taken = FLOATS if operator.name in FIRST_SEVEN else ()
        left = [dtype for dtype in operator.dtypes if dtype not in taken]
        for flushes in (False, True):
            if dtypes := [dtype for dtype in left if _flushes(operator, dtype) == flushes]:
                reason = FLUSHES if flushes else ""
                register = backend.kernel(
                    operator, dtypes=dtypes, flush_subnormals=flushes, reason=reason
                )
                register(partial(_refusing, kernel.function))
