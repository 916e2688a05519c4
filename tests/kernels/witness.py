"""A witness is a call on which a faulty kernel is clearly worse than its sound base.

It shows that the fault is real, and uses none of opconform's generator, references or bounds.
"""

import numpy as np

from opconform.backends import cpu  # noqa: F401  (fills KERNELS)
from opconform.backends.portable.registry import KERNELS

DY = object()  # normal values in the shape of the operator's result
CELL = object()  # the dtype under test
CONV = {"stride": (1, 1), "padding": "VALID", "dilation": (1, 1), "groups": 1}
POOL = {"kernel": (2, 2), "stride": (2, 2), "padding": (0, 0), "ceil_mode": False}
NCHW, NHWC = {"data_format": "NCHW"}, {"data_format": "NHWC"}


class Call:
    """A tensor is a shape to fill with normal values, a list of values, an array to pass as it is,
    or a function that is given the maker of such tensors. Dicts among them hold attributes."""

    def __init__(self, *arguments, after=None, measure=None, **attributes):
        self.tensors = [each for each in arguments if not isinstance(each, dict)]
        defaults = (each for each in arguments if isinstance(each, dict))
        self.attributes = {name: each[name] for each in defaults for name in each} | attributes
        self.after = after  # a call that comes first
        self.measure = measure  # of random samples: a figure that is near 0 for sound ones

    def arguments(self, op, dtype):
        rng = np.random.default_rng(0)

        def make(tensor):
            if isinstance(tensor, tuple):
                spread = 20 if np.dtype(dtype).kind in "iu" else 1
                return np.asarray(spread * rng.standard_normal(tensor)).astype(dtype)
            if isinstance(tensor, list):
                return np.array(tensor).astype(dtype)
            return tensor(make) if callable(tensor) else tensor

        tensors = [make(tensor) for tensor in self.tensors]
        attributes = {k: np.dtype(dtype) if v is CELL else v for k, v in self.attributes.items()}
        if tensors and tensors[0] is DY:
            y = KERNELS[op.removesuffix("_grad")](np, *tensors[1:], **attributes)
            tensors[0] = make(results_of(y)[0].shape)
        return tensors, attributes


def results_of(returned):
    several = isinstance(returned, tuple | list)
    return [np.asarray(y) for y in (returned if several else [returned]) if y is not None]


def is_float(x):
    return x is not None and x.dtype.kind not in "iub"


def distance(got, exact):
    if not is_float(got):
        return float(np.any(got != exact))
    got, exact = got.astype(np.float64), exact.astype(np.float64)
    same = (got == exact) | np.isnan(got) & np.isnan(exact)
    return np.nan_to_num(np.where(same, 0, np.abs(got - exact)), nan=np.inf).max(initial=0)


@np.errstate(all="ignore")
def errors(entry, dtype):
    """For each result, the largest errors of the kernel and of its base, against float64."""
    call, base = entry.witness, KERNELS[entry.op]
    tensors, attributes = call.arguments(entry.op, dtype)
    sound = results_of(base(np, *tensors, **attributes))
    doubles = [x.astype(np.float64) if is_float(x) else x for x in tensors]
    exact = results_of(base(np, *doubles, **attributes))
    if call.after:
        earlier, earlier_attributes = call.after.arguments(entry.op, dtype)
        entry.function(*earlier, **earlier_attributes)
    before = [x.tobytes() for x in tensors if x is not None]
    if entry.keywords.get("out"):
        got = [np.full_like(sound[0], 77)]
        entry.function(*tensors, **attributes, out=got[0])
    else:
        got = results_of(entry.function(*tensors, **attributes))
    assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in sound]
    if before != [x.tobytes() for x in tensors if x is not None]:
        return [(np.inf, 0)]
    if call.measure:
        return [tuple(abs(call.measure(y[0].astype(np.float64))) for y in (got, sound))]
    return [(distance(a, c), distance(b, c)) for a, b, c in zip(got, sound, exact, strict=True)]


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]
