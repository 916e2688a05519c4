"""The real CuPy on a pretend device. Import this before CuPy, in a process of its own.

Device memory is host memory. Raw kernels are compiled by NVRTC as usual, and then their build for
the host runs. CuPy's own kernels are chosen and given their arguments, but never run.
"""

import ctypes
import os
import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
from cupy_backends.cuda import libs
from cupy_backends.cuda.api import driver, runtime

from opconform.backends.arrays import aligned_copy
from tests.gpu.host import build

os.environ.update(CUPY_ACCELERATORS="", CUPY_CACHE_IN_MEMORY="1")

_C_TYPES = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
    "PyObject *": ctypes.py_object,
}
_CAPABILITY = {75: 9, 76: 0}  # by the numbers of cudaDeviceAttr
_callbacks, _memory, _built = [], {}, []
_handles = [None]  # host builds, and their kernels; CuPy's own are None


def _replace(module, **functions):
    """CuPy's compiled modules find each other's functions in a table, when they are imported."""
    for name, function in functions.items():
        entry = module.__pyx_capi__[name]
        result, parameters = re.search(r'"(.+?) ?\((.*)\)"', repr(entry)).groups()
        types = [_C_TYPES[each] for each in parameters.split(", ") if each in _C_TYPES]
        _callbacks.append(ctypes.PYFUNCTYPE(_C_TYPES[result], *types)(function))
        ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(entry), _callbacks[-1])
        setattr(module, name, function)


def _returning(value):
    return lambda *_: value


def _allocate(size, *_):
    # Ones, so that a length which a kernel should have computed is a usable one.
    block = aligned_copy(np.ones(size // 8 + 1, np.int64))
    _memory[block.ctypes.data] = block
    return block.ctypes.data


def _free(address):
    del _memory[address]


def _copy(target, source, size, *_):
    ctypes.memmove(target, source, size)


def _handle(thing):
    _handles.append(thing)
    return len(_handles) - 1


def _load(binary):
    assert (binary if isinstance(binary, bytes) else Path(binary).read_bytes())[:4] == b"\x7fELF"
    return _handle(_built[-1])


def _launch(kernel, blocks, _y, _z, threads, *rest):
    if _handles[kernel]:
        _handles[kernel](blocks, threads, ctypes.c_void_p(rest[-2]), None, 0)


_replace(
    runtime,
    **dict.fromkeys(["malloc", "hostAlloc"], _allocate),
    **dict.fromkeys(["free", "freeHost"], _free),
    **dict.fromkeys(["memcpy", "memcpyAsync"], _copy),
    **dict.fromkeys(["memset", "memsetAsync", "_ensure_context", "setDevice"], _returning(None)),
    **dict.fromkeys(["deviceSynchronize", "streamSynchronize"], _returning(None)),
    **dict.fromkeys(["eventRecord", "eventDestroy"], _returning(None)),
    **dict.fromkeys(["getDevice", "streamIsCapturing", "eventQuery"], _returning(0)),
    pointerGetMemoryType=_returning(0),
    **dict.fromkeys(["getDeviceCount", "eventCreateWithFlags"], _returning(1)),
    **dict.fromkeys(["driverGetVersion", "runtimeGetVersion"], _returning(13000)),
    deviceGetAttribute=lambda attribute, _: _CAPABILITY.get(attribute, 1024),
    getDeviceProperties=_returning({"name": b"pretend, no GPU", "warpSize": 32}),
)
_replace(
    driver,
    moduleLoad=_load,
    moduleLoadData=_load,
    moduleUnload=_returning(None),
    moduleGetFunction=lambda module, name: _handle(_handles[module].get(name)),
    launchKernel=_launch,
)

import cupy  # noqa: E402
from cupy.cuda import compiler, thrust  # noqa: E402

_nvrtc = compiler._compile_using_nvrtc_no_warning


def _compile(source, options, arch, file, templates, *rest):
    if '#include "common.cuh"' not in source and "void prelu(" not in source:
        _built.append({})
        return b"\x7fELF", {name: name for name in templates or ()}
    _built.append(build(source, [each for each in options if each.startswith(("-D", "-I"))]))
    return _nvrtc(source, options, arch, file, templates, *rest)


class _Cublas(ModuleType):
    __file__ = ""

    def __getattr__(self, name):
        return 1 if name.isupper() else _returning(1)


compiler._compile_using_nvrtc_no_warning = _compile
compiler._preprocess = _returning("")
cupy.cuda.set_allocator(None)  # a pool would hand out old values in place of the ones
# These three call CUDA by themselves.
libs.cublas = sys.modules[f"{libs.__name__}.cublas"] = _Cublas("cublas")
thrust.sort = thrust.argsort = _returning(None)
cupy.random.default_rng = _returning(SimpleNamespace(random=cupy.empty, standard_normal=cupy.empty))
