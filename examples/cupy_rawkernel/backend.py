"""A CUDA C++ kernel through CuPy's RawKernel. It needs CuPy and a GPU.

opconform run --backend examples/cupy_rawkernel/backend.py
"""

from math import prod
from pathlib import Path

import cupy
import numpy as np

import opconform

THREADS = 256
raw_prelu = cupy.RawKernel(Path(__file__).with_name("prelu.cu").read_text(), "prelu")

backend = opconform.Backend(
    "cupy-prelu",
    arrays="cupy",
    flush_subnormals=True,
    reason="CuPy compiles a RawKernel with -ftz=true.",
)


@backend.kernel(
    "prelu",
    dtypes=["float32"],
    layouts=["contiguous", "misaligned"],
    only={"mode": ["all", "channel"]},
    out=True,
)
def prelu(x, weight, *, mode, data_format, out):
    if x.size:
        inner = prod(x.shape[2:]) if data_format == "NCHW" else 1
        sizes = map(np.int64, (x.size, weight.size, inner))
        raw_prelu((-(-x.size // THREADS),), (THREADS,), (x, weight, out, *sizes))
