"""What the kernels of the second and later batches are built from.

Such a kernel is written for float32 or float64, and registering it adds the loads and the store.
With `raw=True` it gets the tensors as they are stored.
"""

from functools import wraps

import ml_dtypes
import numpy as np

from opconform.backends import cpu  # noqa: F401  (fills KERNELS)
from opconform.backends.portable.registry import KERNELS, in_compute_type
from opconform.spec.windows import pooled_size
from tests.kernels.registry import Entry, register

NARROW = "float32 bfloat16 float16"


def _registering(batch, op, dtypes, raw, keywords, *labels):
    def decorator(function):
        @wraps(function)
        def kernel(*tensors, **attributes):
            def on_wide(_, *wide, **rest):
                return function(*wide, **rest)

            return in_compute_type(on_wide, np, *tensors, **attributes)

        options = {"dtypes": dtypes.split(), **keywords}
        register(Entry(function.__name__, op, function if raw else kernel, options, batch, *labels))
        return function

    return decorator


def faulty(op, cause, trigger, dtypes=NARROW, *, raw=False, **keywords):
    return _registering(2, op, dtypes, raw, keywords, cause, trigger)


def reported(batch, op, cause, trigger, source, witness, dtypes=NARROW, *, raw=False, **keywords):
    """A fault of a kind that was reported in `source`, and that shows on the call `witness`."""
    return _registering(batch, op, dtypes, raw, keywords, cause, trigger, source, witness)


def sound(op, dtypes="float32 bfloat16 float64 float16", *, batch=2, raw=False, **keywords):
    return _registering(batch, op, dtypes, raw, keywords)


def right(op, /, *tensors, **attributes):
    return KERNELS[op](np, *tensors, **attributes)


def editable(op, /, *tensors, **attributes):
    """The right result, in memory of its own."""
    returned = right(op, *tensors, **attributes)
    if isinstance(returned, tuple):
        return tuple(None if y is None else np.array(y, order="C") for y in returned)
    return np.array(returned, order="C")


def planes(x, data_format):
    """A view with the channels on axis 1."""
    return x if data_format == "NCHW" else np.moveaxis(x, -1, 1)


def is_permuted(x):
    """Dense in memory, but not in row-major order."""
    in_memory = x.transpose(np.argsort(x.strides)[::-1])
    return in_memory.flags.c_contiguous and not x.flags.c_contiguous


def in_memory_order(x):
    """What a kernel sees of a dense tensor if it ignores the strides."""
    return x.ravel("K").reshape(x.shape)


def whole(size, block):
    """How many of `size` elements lie in whole blocks."""
    return size // block * block


def bfloat16(x):
    return np.asarray(x).astype(ml_dtypes.bfloat16).astype(np.float32)


def affine(y, weight, bias=None):
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


def running_sum(x, axis):
    """One term after another."""
    return np.cumsum(x, axis).take(-1, axis) if x.shape[axis] else x.sum(axis)


def by_rows(reduce, x, axis, keepdims):
    """Applies `reduce` to a matrix with a row for each result."""
    axes = range(x.ndim) if axis is None else sorted(a % x.ndim for a in axis)
    kept = [a for a in range(x.ndim) if a not in axes]
    counts = [int(np.prod([x.shape[a] for a in group])) for group in (kept, axes)]
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a in kept]
    return reduce(x.transpose(*kept, *axes).reshape(counts)).reshape(shape)


def scores_of(q, k, mask, scale, causal):
    """Attention's scores, with -inf where a query may not look."""
    scores = q @ k.repeat(q.shape[1] // k.shape[1], 1).mT * scale
    allowed = np.tri(*scores.shape[2:], dtype=bool) | (not causal)
    return np.where(allowed if mask is None else allowed & mask, scores, -np.inf)


def on_planes(kernel):
    """Gives a kernel that is written for NCHW both data formats."""

    @wraps(kernel)
    def formatted(*tensors, data_format, **attributes):
        if data_format == "NCHW":
            return kernel(*tensors, **attributes)
        moved = (x if x is None or x.ndim < 2 else np.moveaxis(x, -1, 1) for x in tensors)
        returned = kernel(*moved, **attributes)
        if isinstance(returned, tuple):
            return tuple(np.moveaxis(x, 1, -1) for x in returned)
        return np.moveaxis(returned, 1, -1)

    del formatted.__wrapped__  # its signature has data_format, and the kernel's has not
    return formatted


def pooling_windows(x, fill, *, kernel, stride, padding, ceil_mode):
    """(batch, channels, height, width, taps, taps) of an NCHW image padded with `fill`."""
    sizes = map(pooled_size, x.shape[2:], kernel, stride, padding, [ceil_mode] * 2)
    pads = [(0, 0), (0, 0), *((pad, pad + step) for pad, step in zip(padding, stride, strict=True))]
    padded = np.pad(x, pads, constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel, (2, 3))
    return windows[:, :, *(slice(0, n * step, step) for n, step in zip(sizes, stride, strict=True))]


def routed(x, shares, **window):
    """The gradient of a pooled image, from each window's share for each of its cells."""
    places = pooling_windows(np.arange(x.size).reshape(x.shape), x.size, **window)
    dx = np.zeros(x.size + 1, x.dtype)
    np.add.at(dx, places.ravel(), np.broadcast_to(shares, places.shape).ravel())
    return (dx[:-1].reshape(x.shape),)
