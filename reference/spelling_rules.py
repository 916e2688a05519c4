"""Other spellings of the functions that have a rule."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opconform.reference.bounded import RULES, Bounded, Real, rule_for
from opconform.reference.selection_rules import truth, verdicts


def _along_first_axis(function: Callable[..., Any], x: Real, axis: Any = 0, **options: Any) -> Real:
    return function(x, axis=axis, **options)


def _quantified(quantify: Callable[..., Any], x: Real, axis: Any = None, **options: Any) -> Real:
    certain, possible = (np.asarray(quantify(each, axis, **options)) for each in verdicts(x))
    return truth(certain, possible)


@rule_for("hstack")
def hstack(arrays: Sequence[Real]) -> Real:
    return np.concatenate(arrays, axis=int(np.ndim(arrays[0]) > 1))


@rule_for("vstack")
def vstack(arrays: Sequence[Real]) -> Real:
    return np.concatenate([x[None] if np.ndim(x) == 1 else x for x in arrays])


@rule_for("size")
def size(x: Bounded, axis: int | None = None) -> int:
    return x.size if axis is None else x.shape[axis]


@rule_for("diff")
def diff(x: Real, n: int = 1, axis: int = -1) -> Real:
    along = np.moveaxis(x, axis, 0)
    for _ in range(n):
        along = along[1:] - along[:-1]
    return np.moveaxis(along, 0, axis)


RULES.update(any=partial(_quantified, np.any), all=partial(_quantified, np.all))
_METHODS: dict[str, Callable[..., Any]] = {
    "add.reduce": np.sum,
    "multiply.reduce": np.prod,
    "maximum.reduce": np.max,
    "minimum.reduce": np.min,
    "add.accumulate": np.cumsum,
}
for _name, _function in _METHODS.items():
    RULES[_name] = partial(_along_first_axis, _function)
