"""Questions about whole arrays. NumPy's reductions take several times as long on small ones."""

from typing import Any

import numpy as np

from opconform.spec.dtypes import Array


def any_of(mask: Any) -> bool:
    return bool(np.count_nonzero(mask))


def all_of(mask: Any) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def peak(magnitudes: Array) -> float:
    """The largest of them: NaN if there is one, and 0 if they are none."""
    if not magnitudes.size:
        return 0.0
    if magnitudes.flags.c_contiguous:
        return float(magnitudes.item(magnitudes.argmax()))
    return float(magnitudes.max())
