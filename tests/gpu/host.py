"""The CUDA C++ and its launch code, built for the host. Nothing here says anything of a GPU."""

import ctypes
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import opconform
from opconform.backends.arrays import aligned_copy
from opconform.backends.cuda.first_seven import add_first_seven
from opconform.backends.cuda.launching import THREADS, Device, compiler_options
from opconform.spec.layouts import poison
from tests.gpu.faults import planted

# A misaligned vector load must fault here, as it does on a GPU.
OPTIONS = (
    *("-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"),
    *("-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"),
    *("-include", str(Path(__file__).with_name("host.h"))),
)


def build(code, options):
    """The launching function of each kernel, as host.h declares it."""
    names = re.findall(r"^(?:KERNEL|extern .C. __global__ void) (\w+)\(", code, re.MULTILINE)
    code = "\n".join([code, *(f"EXPORT({name})" for name in names)])
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/kernels.so"
        command = ["g++", *OPTIONS, *options, "-o", path, "-x", "c++", "-"]
        subprocess.run(command, input=code, text=True, check=True)
        library = ctypes.CDLL(path)
    return {name: library[f"launch_{name}"] for name in names}


def _launch(function, blocks, arguments):
    count = len(arguments)
    pointers = (ctypes.c_char_p * count)(*arguments)
    sizes = (ctypes.c_size_t * count)(*map(len, arguments))
    if not function(blocks, THREADS, pointers, sizes, count):
        raise TypeError(f"{function.__name__} takes other arguments than {[*sizes]} bytes.")


class Host(Device):
    most_blocks = 3  # so that small cases also make threads take several items

    def compile(self, source, dtype):
        functions = build(source.read_text(), compiler_options(dtype))
        return {name: partial(_launch, function) for name, function in functions.items()}

    def empty(self, shape, dtype):
        bits = np.full(int(np.prod(shape)), poison(dtype), dtype.bits)
        return aligned_copy(bits).view(dtype.numpy).reshape(shape)

    def address(self, tensor):
        return tensor.ctypes.data


backend = opconform.Backend("host-build-no-gpu", environment=lambda: {"device": "the CPU, by g++"})
add_first_seven(backend, Host())
faults = planted("host-build-no-gpu-faults", "numpy", Host())
