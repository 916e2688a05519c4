"""Finds which values of an input a failure needs, from where in a result the errors fall."""

from collections.abc import Iterator

import numpy as np

from opconform.conformance.diagnosis.evidence import Evidence
from opconform.spec.dtypes import BY_NUMPY, Array
from opconform.spec.rounding import widen

COINCIDENCE = 1e-6
FEWEST = 6


def operand_needs(evidence: Evidence) -> list[str]:
    """For inputs that line up with the result: what all the wrong elements have, and few others."""
    wrong, needs = evidence.wrong, []
    if wrong is None or wrong.all():
        return []
    for _, name, x in evidence.tensors:
        if BY_NUMPY[x.dtype].is_float and (values := _lined_up(widen(x), wrong.shape)) is not None:
            # Each element of the input counts once, however many results it reaches.
            positions = np.broadcast_to(np.arange(x.size).reshape(x.shape), wrong.shape)
            count = np.unique(positions[wrong]).size
            with np.errstate(all="ignore"):
                shares = [
                    (holds.mean(), text)
                    for holds, text in _conditions(name, values, values[wrong])
                    if holds[wrong].all()
                ]
            share, text = min(shares, key=lambda each: each[0], default=(1, ""))
            if count >= FEWEST and share**count < COINCIDENCE:
                needs.append(text)
    return needs


def _lined_up(values: Array, shape: tuple[int, ...]) -> Array | None:
    fits = values.ndim <= len(shape) and values.shape == shape[len(shape) - values.ndim :]
    return np.broadcast_to(values, shape) if fits else None


def _conditions(name: str, x: Array, at_wrong: Array) -> Iterator[tuple[Array, str]]:
    yield np.isnan(x), f"{name} is NaN"
    yield np.isinf(x), f"{name} is infinite"
    yield ~np.isfinite(x), f"{name} is not finite"
    yield (x == 0) & np.signbit(x), f"{name} = -0"
    yield x == 0, f"{name} = 0"
    yield x < 0, f"{name} < 0"
    yield x > 0, f"{name} > 0"
    yield x > 1, f"{name} > 1"
    sizes = np.abs(at_wrong)
    if 0 < sizes.min() < np.inf and (least := int(np.floor(np.log2(sizes.min())))) > 2:
        yield np.abs(x) >= 2.0**least, f"|{name}| >= about 2^{least}"
    if 0 < sizes.max() < np.inf and (most := int(np.floor(np.log2(sizes.max()))) + 1) < -4:
        yield np.abs(x) < 2.0**most, f"|{name}| < about 2^{most}"
