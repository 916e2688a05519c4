"""The fixed parts of an exported script."""

PREAMBLE = """import base64
import contextlib
import sys
import zlib
from math import inf, nan

import ml_dtypes  # teaches NumPy bfloat16 and float8
import numpy as np"""

ARRAY = """def array(values, dtype, shape):
    if isinstance(values, str):
        values = np.frombuffer(zlib.decompress(base64.b64decode(values)), dtype)
    return np.array(values, dtype).reshape(shape)"""

# Each defines upload(bits, dtype), view(buffer, shape, strides, offset), refill(buffer, bits),
# to_numpy(tensor) and dtype_named(name). `bits` are signed integers of the dtype's width.
_NUMPY = """def upload(bits, dtype):
    memory = np.empty(bits.nbytes + 256, np.uint8)
    buffer = memory[-memory.ctypes.data % 256 :][: bits.nbytes].view(dtype)
    refill(buffer, bits)
    return buffer


def refill(buffer, bits):
    buffer.view(bits.dtype)[:] = bits


def view(buffer, shape, strides, offset):
    width = buffer.itemsize
    strides = [stride * width for stride in strides]
    return np.ndarray(shape, buffer.dtype, buffer.view(np.uint8), offset * width, strides)


to_numpy, dtype_named = np.array, np.dtype"""

_TORCH = """import torch


def upload(bits, dtype):
    return torch.tensor(bits, device={device!r}).view(dtype_named(dtype))


def refill(buffer, bits):
    buffer.copy_(torch.tensor(bits).view(buffer.dtype))


def view(buffer, shape, strides, offset):
    return buffer.as_strided(shape, strides, offset)


def to_numpy(tensor):
    integers = dtype_named(f"int{{8 * tensor.element_size()}}")
    bits = tensor.detach().resolve_neg().cpu().view(integers)
    return bits.numpy().copy().view(str(tensor.dtype).removeprefix("torch."))


def dtype_named(name):
    return getattr(torch, name)"""

_PADDLE = """import paddle


def upload(bits, dtype):
    return paddle.to_tensor(bits, place={device!r}).view(dtype_named(dtype))


def refill(buffer, bits):
    buffer.view(dtype_named(bits.dtype.name)).copy_(paddle.to_tensor(bits, place={device!r}), True)


def view(buffer, shape, strides, offset):
    return paddle.as_strided(buffer, shape, strides, offset * buffer.element_size())


def to_numpy(tensor):
    return np.array(tensor.numpy()).view(str(tensor.dtype).removeprefix("paddle."))


def dtype_named(name):
    return getattr(paddle, name)"""

_CUPY = """import cupy


def upload(bits, dtype):
    return cupy.asarray(bits).view(dtype)


def refill(buffer, bits):
    buffer.view(bits.dtype).set(bits)


def view(buffer, shape, strides, offset):
    width = buffer.itemsize
    strides = tuple(stride * width for stride in strides)
    return cupy.ndarray(shape, buffer.dtype, buffer.data + offset * width, strides)


def to_numpy(tensor):
    return tensor.view(f"i{tensor.itemsize}").get().view(tensor.dtype)


dtype_named = np.dtype"""

_JAX = """import jax

jax.config.update("jax_enable_x64", {wide})


def upload(bits, dtype):
    return bits.view(dtype)


def view(buffer, shape, strides, offset):
    return jax.device_put(buffer[offset : offset + int(np.prod(shape))].reshape(shape).copy())


refill, to_numpy, dtype_named = None, np.array, np.dtype"""


def transport(arrays: str, *, wide: bool) -> str:
    library, _, device = arrays.partition(":")
    return {
        "numpy": _NUMPY,
        "cupy": _CUPY,
        "torch": _TORCH.format(device=device or "cpu"),
        "paddle": _PADDLE.format(device="gpu" if device else "cpu"),
        "jax": _JAX.format(wide=wide),
    }[library]


LOADING = """try:
    import opconform
except ImportError:  # a stand-in, which only collects the file's kernels
    from unittest.mock import MagicMock

    class Backend:
        def __init__(self, *_, **__):
            self.kernels = []

        def kernel(self, *_, **__):
            return lambda function: self.kernels.append(MagicMock(function=function)) or function

    opconform = sys.modules["opconform"] = MagicMock(Backend=Backend)"""

OPERAND = '''class Operand:
    """Values in a buffer that holds `poison` elsewhere. Strides and offset count elements."""

    def __init__(self, values, strides, offset, length, poison):
        self.dtype, self.place = values.dtype.name, (values.shape, strides, offset)
        self.bits = np.full(length, poison, f"i{values.itemsize}")
        self.inside(self.bits)[...] = values.view(self.bits.dtype)

    def inside(self, bits):
        (shape, strides, offset), width = self.place, bits.itemsize
        return np.ndarray(shape, bits.dtype, bits, offset * width, [s * width for s in strides])

    def send(self, old=None):
        if old is not None and refill and (old.place, old.dtype) == (self.place, self.dtype):
            self.buffer, self.tensor = old.buffer, old.tensor
            refill(self.buffer, self.bits)
        else:
            self.buffer = upload(self.bits.copy(), self.dtype)
            self.tensor = view(self.buffer, *self.place)
        return self.tensor

    def is_damaged(self, writable):
        changed = to_numpy(self.buffer).view(self.bits.dtype) != self.bits
        changed = changed.astype(self.bits.dtype)
        if writable:
            self.inside(changed)[...] = 0
        return changed.any()'''

MAIN = """def faults_of(got, right):
    if got is None or right is None:
        return [] if got is right else ["a result is missing, or should be None"]
    if (got.shape, got.dtype.name) != (right["shape"], right["dtype"]):
        return [f"got {got.dtype} {got.shape}, expected {right['dtype']} {right['shape']}"]
    if "rejected" in right:
        same = zlib.crc32(got.tobytes()) == right["rejected"]
        return ["the result is, bit for bit, the one described at the top"] if same else []
    if "low" not in right:
        return []
    low, high = right["low"], right["high"]
    got = got.astype(low.dtype)
    fine = (low <= got) & (got <= high) | (got != got) & ((low != low) | right.get("nan", False))
    fine |= (low == -inf) & (high == inf)
    if "sign_of_zero" in right:  # 0 where either sign is right
        fine &= (got != 0) | (np.copysign(1, got) != -right["sign_of_zero"])
    return [
        f"at {list(at)}: got {got[at]}, expected {low[at]}"
        + f" to {high[at]}" * bool(low[at] < high[at])
        for at in (tuple(map(int, index)) for index in np.argwhere(~fine)[:8])
    ]


def listed(returned):
    return list(returned) if isinstance(returned, (tuple, list)) else [returned]


def main():
    faults, before, earlier = [], [], []
    for call in CALLS:
        inputs, keywords = call["inputs"], dict(call["attributes"])
        olds = before if call.get("reuse") else [None] * len(inputs)
        for at, owner in call.get("shared", {}).items():
            inputs[at].inside(inputs[owner].bits)[...] = inputs[at].inside(inputs[at].bits)
        tensors = [x and x.send(old) for x, old in zip(inputs, olds)]
        for at, owner in call.get("shared", {}).items():
            tensors[at] = view(inputs[owner].buffer, *inputs[at].place)
        if keywords.get("dtype"):
            keywords["dtype"] = dtype_named(keywords["dtype"])
        outs = listed(call.get("out") or [])
        if outs:
            sent = tuple(x and x.send() for x in outs)
            keywords["out"] = sent if isinstance(call["out"], tuple) else sent[0]
        snapshots = [to_numpy(x).tobytes() for x in earlier]
        if "right" not in call:  # made only for what it may leave in a cache
            with contextlib.suppress(Exception):
                kernel(*tensors, **keywords)
            continue
        returned = kernel(*tensors, **keywords)
        results = listed(keywords["out"] if outs else returned)
        if any(x and x.is_damaged(x in outs) for x in inputs + outs):
            faults.append("the kernel wrote to an input, or outside a tensor")
        if snapshots != [to_numpy(x).tobytes() for x in earlier]:
            faults.append("the call overwrote the result of the call before it")
        if (len(results), isinstance(keywords["out"] if outs else returned, (tuple, list))) != (
            len(call["right"]),
            call["tuple"],
        ):
            faults.append("the number of results is wrong")
        for result, right in zip(results, call["right"]):
            faults += faults_of(None if result is None else to_numpy(result), right)
        before, earlier = inputs, [x for x in results if x is not None]
    print("\\n".join(faults) or "The results are right.")
    return 1 if faults else 0


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        sys.exit(main())"""
