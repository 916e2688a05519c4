"""What both peers do with their samples: compare a kernel with the `cpu` kernel in float64."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.kernels import Entry
from tests.kernels.parts import planes, right
from tests.kernels.witness import is_float, results_of

# No comparison of elements can judge these.
RANDOM = ("gaussian_random", "uniform_random", "bernoulli", "dropout", "dropout_grad")
# A peer's user would loosen the tolerance for such a kernel, by an amount that we cannot know.
DECLARATIONS = {"precision", "tf32", "flush_subnormals", "finite_only"}
SLACK = 4096  # some faulty kernels reach past their tensors

Arguments = tuple[list, dict]


@dataclass(frozen=True)
class Sample:
    tensors: list
    attributes: dict
    expected: list[np.ndarray]


def in_both_formats(tensors: list, attributes: dict, images=(0,)) -> Iterable[Arguments]:
    """`images` are the positions of the tensors that have a channel axis."""
    yield tensors, attributes | {"data_format": "NCHW"}
    moved = list(tensors)
    for at in images:
        if (x := tensors[at]) is not None:
            moved[at] = np.moveaxis(x, 1, -1)
            moved[at] = moved[at].copy() if x.flags.c_contiguous else moved[at]
    yield moved, attributes | {"data_format": "NHWC"}


@np.errstate(all="ignore")
def sample_of(op: str, tensors: list, attributes: dict, rng: np.random.Generator) -> Sample:
    """For a gradient, `tensors` are those of its operator, and dy is drawn here."""
    if op.endswith("_grad"):
        y = results_of(right(op.removesuffix("_grad"), *tensors, **attributes))[0]
        tensors = [np.asarray(rng.standard_normal(y.shape)).astype(y.dtype), *tensors]
    doubles = [x.astype(np.float64) if is_float(x) else x for x in tensors]
    stored = results_of(right(op, *tensors, **attributes))
    rounds = op in ("arange", "linspace", "dequantize") and is_float(stored[0])
    wider = attributes | {"dtype": np.dtype("float64")} if rounds else attributes
    exact = results_of(right(op, *doubles, **wider))
    return Sample(
        tensors, attributes, [a.astype(b.dtype) for a, b in zip(exact, stored, strict=True)]
    )


def duplicate(x: np.ndarray | None) -> np.ndarray | None:
    """A copy with the same strides and alignment."""
    if x is None:
        return None
    low, high = byte_bounds(x)
    memory = np.zeros(high - low + 2 * SLACK + 64, np.uint8)
    offset = SLACK + (low - memory.ctypes.data) % 64 + x.ctypes.data - low
    copy = np.ndarray(x.shape, x.dtype, memory, offset, x.strides)
    copy[...] = x
    return copy


def fits(entry: Entry, sample: Sample) -> bool:
    given = [x for x in sample.tensors if x is not None]
    if "layouts" in entry.keywords and not all(x.flags.c_contiguous for x in given):
        return False
    for name, allowed in entry.keywords.get("only", {}).items():
        if name == "channels":
            value = planes(given[0], sample.attributes["data_format"]).shape[1]
        else:
            value = sample.attributes[name]
        if value not in (allowed if isinstance(allowed, list) else [allowed]):
            return False
    return True


@np.errstate(all="ignore")
def results(entry: Entry, sample: Sample) -> list[np.ndarray]:
    tensors = map(duplicate, sample.tensors)
    if not entry.keywords.get("out"):
        return results_of(entry.function(*tensors, **sample.attributes))
    out = duplicate(np.full_like(sample.expected[0], np.nan, order="C"))
    entry.function(*tensors, **sample.attributes, out=out)
    return [out]


def first_mismatch(
    entry: Entry,
    samples: Callable[[], Iterable[Sample]],
    assert_close: Callable[[np.ndarray, np.ndarray], None],
) -> str | None:
    """Empty if there is none, and None if no sample applies to the kernel."""
    if entry.op in RANDOM or DECLARATIONS & entry.keywords.keys():
        return None
    found = None
    for sample in samples():
        if not fits(entry, sample):
            continue
        try:
            got, expected = results(entry, sample), list(sample.expected)
        except Exception:
            continue  # no catch, as for opconform: the sample may be outside the domain
        try:
            if entry.op == "topk":  # any index of a tie is right
                x, axis = sample.tensors[0], sample.attributes["axis"]
                got[1], expected[1] = np.take_along_axis(x, got[1], axis), expected[0]
            assert [(y.shape, y.dtype) for y in got] == [(y.shape, y.dtype) for y in expected]
            for pair in zip(got, expected, strict=True):
                assert_close(*pair)
        except (AssertionError, IndexError) as error:
            return str(error).strip() or "the shape or the dtype differs"
        found = ""
    return found
