"""A C kernel through ctypes. It needs a C compiler.

opconform run --backend examples/c_ctypes/backend.py
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import opconform

with tempfile.TemporaryDirectory() as folder:
    source, binary = Path(__file__).with_name("prelu.c"), f"{folder}/prelu.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", binary], check=True)
    prelu_nhwc = ctypes.CDLL(binary).prelu_nhwc

floats = np.ctypeslib.ndpointer(np.float32, flags="C_CONTIGUOUS")
prelu_nhwc.argtypes = [floats, floats, floats, ctypes.c_size_t, ctypes.c_size_t]
prelu_nhwc.restype = None

backend = opconform.Backend("c-prelu")


# `out` starts poisoned and has guard zones, so a missed element or a stray write is found.
@backend.kernel(
    "prelu",
    dtypes=["float32"],
    layouts=["contiguous", "misaligned"],
    only={"mode": ["channel"], "data_format": ["NHWC"]},
    out=True,
)
def prelu(x, weight, *, mode, data_format, out):
    prelu_nhwc(x, weight, out, x.size // weight.size, weight.size)
