"""A backend whose faults the variable FAULTS switches on, so that one file can break and mend."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import opconform

backend = opconform.Backend("switchable", dtypes=["float32", "float16"])


def has(fault):
    return fault in os.environ.get("FAULTS", "").split()


@backend.kernel("prelu")
def prelu(x, weight, *, mode, data_format):
    axis = 1 if data_format == "NCHW" else x.ndim - 1
    if mode == "channel":
        weight = weight.reshape([-1 if each == axis else 1 for each in range(x.ndim)])
    y = np.where(x > 0, x, x * weight)
    if has("tail") and mode == "channel" and x.shape[axis] > 16:
        np.moveaxis(y, axis, 0)[x.shape[axis] // 16 * 16 :] = 7
    if has("flat") and y.size > 32:
        y.flat[y.size // 32 * 32 :] = 7
    if has("element") and mode == "element":
        y[...] = 7
    if has("NCHW") and data_format == "NCHW":
        y[...] = 7
    if has("NHWC") and data_format == "NHWC":
        y[...] = 7
    if has("reversed") and min(x.strides) < 0:
        y[...] = 7
    if has("broadcast") and any(n > 1 and not s for n, s in zip(x.shape, x.strides, strict=True)):
        y[...] = 7
    if has("raises") and (mode == "channel" or data_format == "NHWC"):
        raise ValueError("<b>not</b> today")
    if has("dies") and mode == "element":
        os.kill(os.getpid(), signal.SIGKILL)
    return y


@backend.kernel("channel_shuffle")
def channel_shuffle(x, *, groups, data_format):
    if log := os.environ.get("CALLS"):
        with Path(log, os.environ["OPCONFORM_WORKER"]).open("a") as file:
            print(x.dtype, x.shape, x.strides, groups, x.tobytes()[:64].hex(), file=file)
    if has("waits") and x.dtype == np.float16:
        Path("waiting").touch()
        time.sleep(600)
    axis = 1 if data_format == "NCHW" else 3
    order = np.arange(x.shape[axis]).reshape(groups, -1).T.ravel()
    return x.take(order, axis)
