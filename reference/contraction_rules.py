"""Bounds for einsum, dot and their kin, each as a sum of products."""

from collections import Counter
from functools import partial
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opconform.reference.bounded import Real, rule_for
from opconform.reference.steps import lift
from opconform.reference.sum_rules import linear_sum, sum_of_products
from opconform.spec.dtypes import Keepdims
from opconform.spec.errors import UsageError


def _spelled_out(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The subscripts of each operand and of the result, with letters for every "..."."""
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise ValueError(f"{subscripts!r} names {len(terms)} operands, not {len(ranks)}")
    extras = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in ascii_letters if letter not in subscripts)[: max(extras)]
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        result = "..." + "".join(sorted(letter for letter in counts if counts[letter] == 1))
    terms = [t.replace("...", spare[len(spare) - n :]) for t, n in zip(terms, extras, strict=True)]
    return terms, result.replace("...", spare)


@rule_for("einsum")
def einsum(subscripts: Any, *operands: Real, optimize: Any = False) -> Real:
    if not isinstance(subscripts, str):
        raise UsageError('Give einsum its subscripts as a string: np.einsum("ij,jk->ik", a, b).')
    terms, result = _spelled_out(subscripts, [np.ndim(x) for x in operands])
    sizes: dict[str, int] = {}
    for term, x in zip(terms, operands, strict=True):
        for letter, size in zip(term, np.shape(x), strict=True):
            sizes[letter] = size if size != 1 else sizes.get(letter, 1)

    def count(letters: str, kept: str) -> int:
        return prod(sizes[letter] for letter in set(letters) - set(kept))

    total, held = lift(operands[0]), terms[0]
    if len(operands) == 1:
        gather = partial(np.einsum, f"{held}->{result}")
        terms_each = count(held, result)
        return total.moved(gather) if terms_each == 1 else linear_sum(gather, total, terms_each)
    for at in range(1, len(operands)):
        both, later = held + terms[at], "".join(terms[at + 1 :])
        kept = "".join(letter for letter in dict.fromkeys(both) if letter in later + result)
        kept = kept if at + 1 < len(operands) else result
        combine = partial(np.einsum, f"{held},{terms[at]}->{kept}", optimize=True)
        total, held = sum_of_products(combine, total, lift(operands[at]), count(both, kept)), kept
    return total


@rule_for("tensordot")
def tensordot(a: Real, b: Real, axes: Any = 2) -> Real:
    summed = range(np.ndim(a) - axes, np.ndim(a)) if isinstance(axes, int) else axes[0]
    terms = prod(np.shape(a)[axis] for axis in normalize_axis_tuple(summed, np.ndim(a)))
    return sum_of_products(partial(np.tensordot, axes=axes), a, b, terms)


@rule_for("dot")
def dot(a: Real, b: Real) -> Real:
    if not np.ndim(a) or not np.ndim(b):
        return a * b
    return tensordot(a, b, (-1, max(np.ndim(b) - 2, 0)))


@rule_for("inner")
def inner(a: Real, b: Real) -> Real:
    return tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else a * b


@rule_for("vecdot")
def vecdot(a: Real, b: Real, *, axis: int = -1) -> Real:
    return sum_of_products(partial(np.vecdot, axis=axis), a, b, np.shape(a)[axis])


@rule_for("outer")
def outer(a: Real, b: Real) -> Real:
    return np.ravel(a)[:, None] * np.ravel(b)


@rule_for("trace")
def trace(x: Real, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Real:
    return np.sum(np.diagonal(x, offset, axis1, axis2), axis=-1)


@rule_for("norm")
def norm(x: Real, ord: Any = None, axis: Any = None, keepdims: Keepdims = False) -> Real:
    of_vectors = isinstance(axis, int) or x.ndim == 1
    if ord is not None and not (ord == 2 and of_vectors):
        raise UsageError(f"For norm with ord={ord!r}, write its formula with np.abs and np.sum.")
    return np.sqrt(np.sum(np.square(x), axis=axis, keepdims=keepdims))
