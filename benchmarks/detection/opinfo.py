"""A peer: the inputs of PyTorch's OpInfo database, and the defaults of `assert_close`."""

import random
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map

from benchmarks.detection.comparing import (
    Arguments,
    Sample,
    first_mismatch,
    in_both_formats,
    sample_of,
)
from benchmarks.detection.opinfo_signatures import Inexpressible, translations
from opconform.spec.catalogue import operator_named
from tests.kernels import Entry

ENTRIES = {info.full_name: info for info in op_db}


def as_numpy(value):
    """Keeps the strides of a tensor."""
    if isinstance(value, torch.dtype):
        return np.dtype(str(value).removeprefix("torch."))
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_complex():
        raise Inexpressible
    bits = getattr(torch, f"int{8 * value.itemsize}")
    return value.detach().view(bits).numpy().view(as_numpy(value.dtype))


def inputs_of(name: str, dtype: np.dtype) -> Iterator[tuple]:
    """`reference_inputs` are the `sample_inputs`, and for many operators larger and harder ones."""
    info, wanted = ENTRIES[name], getattr(torch, dtype.name)
    # Where PyTorch lacks the operator in a float dtype, its float32 samples are rounded to that.
    lacking = wanted.is_floating_point and wanted not in info.supported_dtypes("cpu")
    drawn = torch.float32 if lacking else wanted

    def converted(value):
        return as_numpy(value.to(wanted) if getattr(value, "dtype", None) == drawn else value)

    for sample in info.reference_inputs("cpu", drawn, set_seed=False):
        for each in (sample, sample.noncontiguous()):
            try:
                yield tree_map(converted, ((each.input, *each.args), each.kwargs))
            except Inexpressible:
                continue


def calls(op: str, dtype: np.dtype) -> Iterator[Arguments]:
    operator = operator_named(op)
    for name, translate in translations(op, dtype).items():
        for arguments, keywords in inputs_of(name, dtype):
            try:
                tensors, attributes = translate(*arguments, **keywords)
            except Inexpressible:
                continue
            if "data_format" in operator.attributes:
                yield from in_both_formats(tensors, attributes)
            else:
                yield tensors, attributes


@lru_cache(5)
def samples(op: str, dtype: str, seed: int) -> list[Sample]:
    random.seed(seed)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    return [sample_of(op, *each, rng) for each in calls(op.removesuffix("_grad"), np.dtype(dtype))]


def assert_close(got: np.ndarray, expected: np.ndarray) -> None:
    def as_torch(x):
        bits = torch.from_numpy(np.array(x, order="C").view(f"i{x.itemsize}"))
        return bits.view(getattr(torch, x.dtype.name))

    if got.tobytes() == expected.tobytes():
        return
    pair = [as_torch(got), as_torch(expected)]
    if got.dtype.name.startswith("float8"):  # which assert_close holds to equality
        torch.testing.assert_close(*(x.float() for x in pair), rtol=0, atol=0, equal_nan=True)
    else:
        torch.testing.assert_close(*pair, equal_nan=True)


def complaint(entry: Entry, seed: int) -> str | None:
    return first_mismatch(
        entry, partial(samples, entry.op, entry.dtype_for(seed), seed), assert_close
    )
