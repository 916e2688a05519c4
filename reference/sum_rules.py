"""Bounds for sums and for sums of products, valid in every order of summation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opconform.reference.arithmetic import ARITHMETIC, TF32_SPACING
from opconform.reference.basic_rules import is_whole
from opconform.reference.bounded import Bounded, Real, rule_for
from opconform.reference.steps import THIRD, operand, unbounded
from opconform.spec.dtypes import FLOAT32, Array, Shape
from opconform.spec.scans import peak
from opconform.spec.tolerances import FEWEST_SAMPLES, LONGEST_SAMPLED_SUM, TRUNCATION_DRIFT

Bilinear = Callable[[Array, Array], Array]

FEWEST_FOR_EINSUM = 1024
_AMONG_MANY = ContextVar("among_many", default=False)


@contextmanager
def among_many_sums() -> Iterator[None]:
    """For a few rows taken from many: their sums get the variance that they have in the whole."""
    token = _AMONG_MANY.set(True)
    try:
        yield
    finally:
        _AMONG_MANY.reset(token)


def _summed(
    value: Array,
    mass: Array,
    terms: int,
    *operands: Bounded,
    carried: Any,
    noise: Callable[[float], Array],
    drift: float = 0.0,
) -> Bounded:
    """A sum of `terms` terms whose magnitudes total `mass` and whose radii total `carried`.

    `noise(share)` sums, if that is needed, each term's variance and `share` of its square.
    `drift` is the error of each term, in u, that adds up where rounding errors cancel.
    """
    rules = ARITHMETIC.get()
    first, last, heaviest = operands[0], operands[-1], peak(np.asarray(mass))
    result = Bounded(value, terms=max(terms, 1), mass=mass, computed=True)
    result.steady = first.steady or last.steady
    if first.limit + last.limit < np.inf:
        result.ceiling = heaviest
    whole = rules.whole_numbers and all(is_whole(x.value) for x in operands)
    exactly_summable = 2**rules.compute.digits
    if whole and carried is None and heaviest <= exactly_summable:
        return result
    # (n - 1) u Σ|t| bounds every order with no higher terms (Jeannerod and Rump, 2013). The rest
    # pays for rounding the products, and for adders that truncate.
    relative = (terms + 2) * rules.roundoff
    radius = relative * mass
    radius += terms * rules.underflow
    if carried is not None:
        radius = radius + carried * (1 + relative)
    if whole:
        # Partial sums stay beside integers, so only the terms' own errors are ever rounded.
        near = 0 if carried is None else 2 * carried + 32 * rules.roundoff * mass
        radius = np.where(mass <= exactly_summable, np.minimum(near, radius), radius)
    if not heaviest < rules.compute.highest:
        radius = np.where(mass < rules.compute.highest, radius, np.inf)
    result.radius = np.asarray(radius)
    # Few sums or very long ones are no sample: their variance stays that of the worst case.
    are_many = result.size >= FEWEST_SAMPLES or _AMONG_MANY.get()
    if rules.statistics and are_many and terms <= LONGEST_SAMPLED_SUM:
        share = rules.roundoff**2 * ((terms + 2) / 9 + (terms * drift) ** 2)
        result.variance = np.asarray(share * np.square(result.magnitude) + noise(share))
    return result


def _noise_with(x: Bounded, share: float) -> Any:
    squares = share * np.square(x.magnitude)
    return squares if x.radius is None else squares + x.noise


def linear_sum(add_up: Callable[[Array], Array], x: Real, terms: int) -> Real:
    """`add_up(x)`, where each element of that is a sum of at most `terms` elements of `x`."""
    if not isinstance(x, Bounded):
        return add_up(x)
    x = operand(x)
    return _summed(
        add_up(x.value),
        add_up(x.magnitude if x.mass is None else x.mass),
        terms * x.terms,
        x,
        carried=None if x.radius is None else add_up(x.radius),
        noise=lambda share: add_up(_noise_with(x, share)),
    )


@cache
def reduced_axes(axis: Any, rank: int) -> Shape:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def kept_shape(shape: Shape, axes: Shape) -> Shape:
    """The shape of a reduction that keeps its axes."""
    return tuple([1 if index in axes else size for index, size in enumerate(shape)])


def reduced_count(x: Real, axis: Any) -> int:
    """How many elements a reduction over `axis` gathers into each result."""
    shape = x.shape
    return prod([shape[index] for index in reduced_axes(axis, len(shape))])


@lru_cache(256)
def _summing(shape: Shape, axis: Any, keepdims: Any) -> tuple[Callable[[Array], Any], int]:
    """What sums arrays of `shape` along `axis`, and how many terms each of its sums has."""
    every, axes = range(len(shape)), reduced_axes(axis, len(shape))
    count, kept = prod([shape[at] for at in axes]), [at for at in every if at not in axes]
    if prod(shape) < FEWEST_FOR_EINSUM:
        return partial(np.add.reduce, axis=axes, keepdims=keepdims), count
    # einsum takes longer to start, but is several times faster where runs are short.
    result = kept_shape(shape, axes) if keepdims else [shape[at] for at in kept]
    return lambda array: np.einsum(array, every, kept).reshape(result), count


@rule_for("sum")
def total(x: Bounded, axis: Any = None, *, keepdims: bool = False) -> Real:
    add_up, count = _summing(x.shape, axis, keepdims)
    return x.moved(add_up) if count == 1 else linear_sum(add_up, x, count)


def _as_tf32(x: Bounded) -> Bounded:
    rules = ARITHMETIC.get()
    if rules.whole_numbers and x.radius is None:
        return x
    error = TF32_SPACING * (x.magnitude + x.reach + rules.compute.smallest_normal)
    variance = x.noise + np.square(error) * THIRD if rules.statistics else None
    overflows = x.magnitude + x.reach > rules.compute.highest * (1 - TF32_SPACING)
    return x.but(radius=unbounded(x.reach + error, where=overflows), variance=variance)


def sum_of_products(combine: Bilinear, a: Real, b: Real, terms: int) -> Real:
    """`combine(a, b)`, where each element of that sums at most `terms` products a[i] * b[j]."""
    if not isinstance(a, Bounded) and not isinstance(b, Bounded):
        return combine(a, b)
    rules, a, b = ARITHMETIC.get(), operand(a), operand(b)
    if rules.tf32:
        a, b = _as_tf32(a), _as_tf32(b)

    def roughly(left: Any, right: Any) -> Array:
        # Bounds need no more than float64, which BLAS has.
        return combine(np.asarray(left, np.float64), np.asarray(right, np.float64))

    value, mass = combine(a.value, b.value), roughly(a.magnitude, b.magnitude)
    errors = []
    if a.radius is not None:
        errors.append(
            roughly(a.radius, b.magnitude if b.radius is None else b.magnitude + b.radius)
        )
    if b.radius is not None:
        errors.append(roughly(a.magnitude, b.radius))
    if errors and (a.has_infinity or b.has_infinity):
        undecided = roughly(np.isinf(a.value), b.may_be_zero)
        undecided += roughly(a.may_be_zero, np.isinf(b.value))
        errors.append(np.where(undecided > 0, np.inf, 0))
    narrow_products = rules.narrow
    if narrow_products:
        largest = peak(a.magnitude) * peak(b.magnitude)
        narrow_products = not (rules.whole_numbers and largest <= 2**rules.storage.digits)
    if narrow_products:
        least = prod(np.min(x.magnitude, initial=np.inf, where=x.magnitude > 0) for x in (a, b))
        may_flush = least < rules.storage.smallest_normal
        underflow = rules.narrow_underflow if may_flush else rules.storage.smallest_subnormal
        errors.append(rules.storage.unit_roundoff * mass + terms * underflow)
        if largest > rules.storage.highest:
            errors.append(np.where(mass > rules.storage.highest, np.inf, 0))

    def noise(share: float) -> Array:
        if narrow_products:
            share += rules.step_roundoff**2 * THIRD
        sums = roughly(_noise_with(a, share), np.square(b.magnitude))
        if b.radius is not None:
            sums = sums + roughly(np.square(a.magnitude), b.noise)
        return sums + terms * underflow**2 * THIRD if narrow_products else sums

    carried = sum(errors[1:], errors[0]) if errors else None
    drift = TRUNCATION_DRIFT if rules.compute is FLOAT32 else 0.0  # float64 ones round to nearest
    return _summed(value, mass, terms, a, b, carried=carried, noise=noise, drift=drift)


@rule_for("matmul")
def matmul(a: Real, b: Real) -> Real:
    return sum_of_products(np.matmul, a, b, a.shape[-1])
