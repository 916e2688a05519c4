"""The backends `paddle`, `paddle-onednn` and `paddle-cuda`."""

import os
from functools import partial
from typing import Any

import paddle

from opconform.backends.autodiff import constants_of
from opconform.backends.interface import Backend
from opconform.backends.paddlepaddle.execution import Function, as_onednn_graph, eagerly, gradient
from opconform.backends.paddlepaddle.kernels import KERNELS, Entry
from opconform.backends.paddlepaddle.registry import registered_dtypes
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import DType, dtype_of
from opconform.spec.operator import Operator

# Paddle runs on one thread whatever the environment says, unless it is told.
THREADS = int(os.environ.get("OMP_NUM_THREADS", "1"))
paddle.base.core.set_num_threads(THREADS)


def _dtypes(operator: Operator, entry: Entry, library: str) -> list[DType]:
    kernel = entry.kernel or (operator.forward or operator).name
    registered = registered_dtypes(kernel, library)
    if operator.forward:
        backward = registered_dtypes(f"{kernel}_grad", library)
        # Other kernels can make up a gradient, but under oneDNN those would be the plain CPU ones.
        is_composed = not backward and not entry.inference and library != "ONEDNN"
        if not is_composed:
            registered &= backward
    if registered and entry.dtypes:
        registered = set(map(dtype_of, entry.dtypes))
    return [dtype for dtype in operator.dtypes if dtype in registered]


def _backend(name: str, library: str, run: Function, **settings: Any) -> Backend:
    backend = Backend(name, **settings)
    for operator in catalogue().values():
        entry = KERNELS.get((operator.forward or operator).name)
        if entry is None or not (dtypes := _dtypes(operator, entry, library)):
            continue
        adapter = (
            partial(gradient, run, constants_of(operator.forward)) if operator.forward else run
        )
        backend.kernel(operator, dtypes=dtypes, only=entry.only)(partial(adapter, entry.function))
    return backend


def _onednn_environment() -> dict[str, object]:
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "not set")
    return {"threads": THREADS, "ONEDNN_MAX_CPU_ISA": limit}


eager = _backend(
    "paddle", "CPU", eagerly, arrays="paddle", environment=lambda: {"threads": THREADS}
)
onednn = _backend(
    "paddle-onednn",
    "ONEDNN",
    as_onednn_graph,
    arrays="paddle",
    layouts=["contiguous", "misaligned"],
    reason="A static graph is fed dense tensors.",
    environment=_onednn_environment,
)
cuda = _backend("paddle-cuda", "GPU", eagerly, arrays="paddle:cuda")
