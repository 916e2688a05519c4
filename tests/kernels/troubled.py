"""Backends whose kernels harm their process on NHWC input, each beside a sound kernel."""

import ctypes
import os
import platform
import sys

import opconform
from tests.kernels.plain import channel_shuffle

# Where fenv_t keeps the control register, in 32-bit words, and its flush-to-zero bit.
FLUSH_BIT = {
    ("linux", "x86_64"): (7, 15),
    ("linux", "aarch64"): (0, 24),
}.get((sys.platform, platform.machine()))


def flush_to_zero():
    libc, environment = ctypes.CDLL(None), (ctypes.c_uint32 * 64)()
    libc.fegetenv(environment)
    environment[FLUSH_BIT[0]] |= 1 << FLUSH_BIT[1]
    libc.fesetenv(environment)


def shuffle_that(harm):
    def kernel(x, *, groups, data_format):
        if data_format == "NHWC":
            harm()
        return channel_shuffle(x, groups=groups, data_format=data_format)

    return kernel


def backend_that(harm):
    backend = opconform.Backend("troubled")
    backend.kernel("channel_shuffle", dtypes=["float64"])(shuffle_that(harm))
    backend.kernel("channel_shuffle", dtypes=["float32"])(channel_shuffle)
    return backend


segfaults = backend_that(lambda: ctypes.string_at(0))
exits = backend_that(lambda: os._exit(0))
hangs = backend_that(lambda: ctypes.PyDLL(None).sleep(3600))  # PyDLL keeps the GIL
flushes = backend_that(flush_to_zero)
