"""Explanations in which the kernel computes rightly, from the wrong elements or attributes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from opconform.backends.runner import Invocation
from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.options import spelled
from opconform.conformance.judge import inputs_of
from opconform.spec.choices import Option
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.layouts import Placed, row_major

MOST_DROPS = 96
FEWEST_DISTINCT = 4


def stale_state(evidence: Evidence, before: Invocation) -> Cause | None:
    earlier = inputs_of(before)
    for at, name, _ in evidence.tensors:
        if evidence.fits(evidence.expecting({at: earlier[at]})):
            return Cause(
                "stale", f"the result is right for the {name} of the call before: a cache?"
            )
    if evidence.fits(evidence.expecting(dict(enumerate(earlier)), before.attributes)):
        return Cause("stale", "the result is that of the call before: a cache?")
    return None


def strides_ignored(evidence: Evidence, placed: tuple[Placed | None, ...]) -> Cause | None:
    as_dense: dict[int, Array | None] = {}
    for at, each in enumerate(placed):
        if each is not None and each.placement.strides != row_major(each.placement.shape):
            dense = replace(each.placement, strides=row_major(each.placement.shape))
            if dense.offset + dense.size <= each.buffer.size:
                as_dense[at] = dense.view(each.buffer)
    return _read_as_dense(evidence, as_dense)


def memory_order(evidence: Evidence) -> Cause | None:
    """As `strides_ignored`, where the memory around the elements is not known."""
    permuted = [(at, x) for at, _, x in evidence.tensors if not x.flags.c_contiguous]
    return _read_as_dense(evidence, {at: x.ravel("K").reshape(x.shape) for at, x in permuted})


def _read_as_dense(evidence: Evidence, as_dense: dict[int, Array | None]) -> Cause | None:
    for changed in (*({at: x} for at, x in as_dense.items()), as_dense):
        if changed and evidence.fits(evidence.expecting(changed)):
            names = " and ".join(evidence.operator.tensors[at] for at in changed)
            return Cause(
                "strides", f"the strides of {names} are ignored: it is read as contiguous."
            )
    return None


def other_format(evidence: Evidence) -> Cause | None:
    if (given := evidence.attributes.get("data_format")) not in ("NCHW", "NHWC"):
        return None
    other = {"data_format": "NHWC" if given == "NCHW" else "NCHW"}
    cause = Cause("data_format", f"the data is taken for {other['data_format']}, not {given}.")
    if evidence.fits(evidence.expecting(attributes=other)):
        return cause
    # Or the sizes are read rightly, and the memory is walked in the other order.
    move = (1, -1) if given == "NCHW" else (-1, 1)
    at, _, x = evidence.tensors[0]
    if x.ndim < 3:
        return None
    result = evidence.expecting({at: x.reshape(np.moveaxis(x, *move).shape)}, other)
    if result is None or result.value.size != evidence.got.size:
        return None
    fields = {name: getattr(result, name) for name in ("value", "radius", "variance")}
    reshaped = {k: None if v is None else v.reshape(evidence.got.shape) for k, v in fields.items()}
    return cause if evidence.fits(replace(result, **reshaped)) else None  # type: ignore[arg-type]


def other_attribute(evidence: Evidence) -> Cause | None:
    for name, given in evidence.attributes.items():
        choice = evidence.operator.choices.get(name)
        others: list[Any] = list(choice.common[:6]) if isinstance(choice, Option) else []
        for other in (*others, *[0.0] * isinstance(given, float)):
            differs = name not in ("dtype", "data_format") and other != given
            if differs and evidence.fits(evidence.expecting(attributes={name: other})):
                text = f"the result is right for {name}={spelled(other)}, not {spelled(given)}."
                return Cause("attribute", text)
    return None


def tensor_ignored(evidence: Evidence) -> Cause | None:
    # Few distinct values fit many an explanation by chance.
    if len(evidence.tensors) < 2 or np.unique(evidence.values).size < FEWEST_DISTINCT:
        return None
    for at, name, x in evidence.tensors[1:]:
        for neutral in (0, 1) if np.unique(x).size >= min(x.size, FEWEST_DISTINCT) else ():
            other = evidence.expecting({at: np.full(x.shape, neutral, x.dtype)})
            # At a kink the bounds are so wide that much fits them.
            if (
                other
                and other.radius is not None
                and np.median(other.radius / np.abs(other.value)) > 0.1
            ):
                continue
            if evidence.fits(other):
                return Cause(
                    "ignored", f"{name} is ignored: the result is right for {name} = {neutral}."
                )
    return None


def _droppable(size: int) -> list[slice]:
    """The ends of an axis, what is left over after whole vectors, and the seams of blocks."""
    powers = [2**power for power in range(1, size.bit_length())]
    starts = dict.fromkeys((size - 1, *(size - size % width for width in powers), *powers[3:]))
    seams = [slice(at, at + 1) for at in (0, *powers[3:]) if at < size - 1]
    return [*(slice(start, size) for start in starts if 0 < start < size), *seams]


def _whole_shape(evidence: Evidence, at: int) -> tuple[int, ...]:
    return np.shape((evidence.whole or evidence.inputs)[at])  # type: ignore[arg-type]


def _drops(evidence: Evidence) -> Iterator[tuple[int, int, slice]]:
    axes = [
        (size, at, axis)
        for at, _, x in evidence.tensors
        for axis, size in enumerate(x.shape)
        if size > 1 and BY_NUMPY[x.dtype].is_float and size == _whole_shape(evidence, at)[axis]
    ]
    for size, at, axis in sorted(axes, key=lambda each: (-each[0], each[1])):
        yield from ((at, axis, part) for part in _droppable(size))


def dropped_term(evidence: Evidence) -> Cause | None:
    for at, axis, part in islice(_drops(evidence), MOST_DROPS):
        x, index = evidence.inputs[at], (*[slice(None)] * axis, part)
        assert x is not None
        spared = np.zeros(evidence.got.shape, bool)
        if evidence.got.shape[axis : axis + 1] == x.shape[axis : axis + 1]:
            spared[index] = True  # these may use the element itself as well as the sum
        reduces = evidence.got.size < x.size or evidence.got.shape == x.shape
        for inert in (0.0, -np.inf)[: 1 + (reduces and not evidence.operator.sums)]:
            without = np.array(x)
            without[index] = inert
            if evidence.fits(evidence.expecting({at: without}), spared=spared):
                name = evidence.operator.tensors[at]
                span = part.start if part.stop == part.start + 1 else f"{part.start}:"
                where = f"{name}[{':, ' * axis}{span}]"
                shape = _whole_shape(evidence, at)
                text = f"terms are dropped: of {name} {shape}, {where} is left out."
                return Cause("dropped_term", text)
    return None


INDEXING_CAUSES = (memory_order, other_format, other_attribute, tensor_ignored, dropped_term)
