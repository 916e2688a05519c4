"""The truth with a floor under its radius, at a fraction of the cost of the radius itself.

Each rule keeps only a part of what the rule for bounded values charges, in any declared precision,
and a function without a rule keeps nothing. So whatever is within the floor is within the bound.
An error beyond the floor says nothing: the radius decides.

The values may be computed in float32, as a right kernel's are. They are then within the bound
themselves, and each step keeps only the allowance that it has not spent.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from opconform.reference.sum_rules import reduced_count
from opconform.spec.dtypes import FLOAT32, Array, Keepdims
from opconform.spec.tolerances import Primitive

ROUNDOFF = FLOAT32.unit_roundoff
ARITHMETIC, DIVISION, ELEMENTARY = (
    2 * step.value * ROUNDOFF
    for step in (Primitive.ARITHMETIC, Primitive.DIVISION, Primitive.ELEMENTARY)
)
SHARE = 1 - 2.0**-8  # of a floor that may be relied on, since floors are rounded too
# Only sums make floors large. They keep this much, which leaves room for terms of second order.
SHARE_OF_SUMS = 7 / 8
LARGEST_RELATIVE = 2.0**-5
WEIGHED_TERMS = 32  # of a sum, whose magnitudes stand for its mass
_MOVES = ("reshape", "swapaxes", "transpose", "moveaxis", "squeeze", "expand_dims")


class Floored(NDArrayOperatorsMixin):
    """Values from which a right kernel's may lie at least `relative * |value| + absolute`."""

    __slots__ = ("absolute", "addends", "relative", "value")

    def __init__(self, value: Any, relative: float = 0.0, absolute: Array | None = None) -> None:
        self.value, self.relative, self.absolute = np.asarray(value), relative, absolute
        # If the last step was a sum: how many terms it had, and the total of their squares.
        self.addends: Callable[[], tuple[int, Array]] | None = None

    @property
    def has_floor(self) -> bool:
        return self.relative > 0 or self.absolute is not None

    def beyond(self, relative: float) -> Array | None:
        """The floor less `relative * |value|`. A small relative part is not worth an array."""
        if self.relative - relative < 2 * ELEMENTARY:
            return self.absolute
        return Floored(self.value, self.relative - relative, self.absolute).floor()

    @property
    def least_relative(self) -> float:
        """A relative floor that holds for every element."""
        least = self.relative
        if self.absolute is not None and self.value.size:
            least += max(0.0, float((self.absolute / np.abs(self.value)).min()))  # 0 for NaN
        return min(least, LARGEST_RELATIVE)

    def floor(self) -> Array:
        floor = np.abs(self.value)
        floor *= self.relative
        if self.absolute is not None:
            floor += self.absolute
        return np.asarray(floor)

    def moved(self, move: Callable[[Array], Array]) -> "Floored":
        spread = None if self.absolute is None else np.broadcast_to(self.absolute, self.value.shape)
        moved = Floored(move(self.value), self.relative, None if spread is None else move(spread))
        if addends := self.addends:
            moved.addends = lambda: ((found := addends())[0], move(found[1]))
        return moved

    def __getitem__(self, index: Any) -> "Floored":
        return self.moved(lambda array: array[index])

    def __getattr__(self, name: str) -> Any:
        if name in _MOVES:
            return lambda *args: self.moved(lambda array: getattr(array, name)(*args))
        if name in ("T", "mT"):
            return self.moved(lambda array: getattr(array, name))
        return getattr(self.value, name)

    def __len__(self) -> int:
        return len(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(x, Floored) for x in options.get("out", ())):
            return NotImplemented
        name = ufunc.__name__ if method == "__call__" and not options else ""
        if name == "matmul":
            return _matmul(*map(_lifted, inputs))
        plain, rule = _plain(inputs), _UFUNC_RULES.get(name)
        if name in _TAKEN_IN_FLOAT64:
            plain = [np.asarray(x, np.float64) for x in plain]
        value = getattr(ufunc, method)(*plain, **options)
        return _wrapped(value) if rule is None else rule(value, *map(_lifted, inputs))

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
    ) -> Any:
        name = function.__name__
        if name in _MOVES:
            return self.moved(lambda array: function(array, *args[1:], **kwargs))
        if name in _FUNCTION_RULES:
            return _FUNCTION_RULES[name](*args, **kwargs)
        return _wrapped(function(*_plain(args), **{key: _plain(x) for key, x in kwargs.items()}))


def _plain(x: Any) -> Any:
    if type(x) is Floored:
        return x.value
    return type(x)(map(_plain, x)) if type(x) in (list, tuple) else x


def _wrapped(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"
    return Floored(value) if is_float else value


def _lifted(x: Any) -> Floored:
    return x if isinstance(x, Floored) else Floored(x)


def _unspent(allowance: float, value: Array, spent: float = ROUNDOFF) -> float:
    return allowance - spent if value.dtype == np.float32 else allowance


def _plus(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else np.asarray(a + b)


def _scaled(absolute: Array | None, factor: Floored) -> Array | None:
    return None if absolute is None else np.asarray(absolute * np.abs(factor.value))


def _add(value: Array, a: Floored, b: Floored) -> Floored:
    if not (a.has_floor or b.has_floor):
        return Floored(value)  # it may have to be correctly rounded
    shared = min(a.relative, b.relative)
    return Floored(
        value, shared + _unspent(ARITHMETIC, value), _plus(a.beyond(shared), b.beyond(shared))
    )


def _multiply(value: Array, a: Floored, b: Floored) -> Floored:
    if not (a.has_floor or b.has_floor):
        is_inexact_constant = any(x.ndim == 0 and np.float32(x) != x for x in (a.value, b.value))
        return Floored(value, _unspent(ARITHMETIC, value) * is_inexact_constant)
    absolute = _plus(_scaled(a.absolute, b), _scaled(b.absolute, a))
    return Floored(value, a.relative + b.relative + _unspent(ARITHMETIC, value), absolute)


def _divide(value: Array, a: Floored, b: Floored) -> Floored:
    absolute = None if a.absolute is None else a.absolute / np.abs(b.value)
    return Floored(value, a.relative + b.least_relative + _unspent(DIVISION, value), absolute)


def _elementary(value: Array, *_: Floored) -> Floored:
    return Floored(value, _unspent(ELEMENTARY, value, spent=ELEMENTARY))


def _exp(value: Array, x: Floored) -> Floored:
    """A floor that all exponents share, as that of a softmax's logarithm, becomes relative."""
    shared = float(x.absolute) if x.absolute is not None and not x.absolute.ndim else 0.0
    return Floored(value, _elementary(value).relative + min(shared, LARGEST_RELATIVE))


def summed(value: Array, roundings: int, some_mass: Array, carried: float = 0.0) -> Floored:
    """The mass of a sum is at least its magnitude, and at least that of some of its terms.

    `carried` is a relative floor that each term has already.
    """
    half = min(SHARE_OF_SUMS * (roundings * ROUNDOFF + carried) / 2, LARGEST_RELATIVE)
    some_mass *= half
    return Floored(value, half, some_mass)


def _matmul(left: Floored, right: Floored) -> Floored:
    """A sum in two halves spends at most half of its allowance, in whatever order each is taken."""
    a, b, terms = left.value, right.value, left.shape[-1]
    if terms < 2 or terms != b.shape[-min(b.ndim, 2)]:
        return Floored(a @ b)
    if terms <= WEIGHED_TERMS:  # a short sum has no allowance to spare
        value = np.matmul(a.astype(np.float64), b.astype(np.float64))
        return summed(value.astype(np.result_type(a, b)), terms + 1, np.abs(a) @ np.abs(b))

    def operands(span: slice | Array) -> tuple[Array, Array]:
        return a[..., span], b[..., span, :] if b.ndim > 1 else b[span]

    value = np.matmul(*operands(slice(terms // 2)))
    value += np.matmul(*operands(slice(terms // 2, None)))
    some = np.arange(WEIGHED_TERMS) - WEIGHED_TERMS // 2  # a causal mask may hide either end
    mass = np.matmul(*map(np.abs, operands(some)))
    return summed(value, terms // 2, mass, carried=left.relative)


def _sum(x: Floored, axis: Any = None, *, keepdims: Keepdims = False) -> Floored:
    value = x.value.sum(axis, np.float64, keepdims=keepdims).astype(x.dtype)
    if (terms := reduced_count(x.value, axis)) < 2:
        return Floored(value)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    longest = max(axes, key=x.shape.__getitem__)
    some = x.value[(*[slice(None)] * longest, slice(WEIGHED_TERMS))]
    total = summed(value, terms, np.abs(some).sum(axis, keepdims=keepdims))
    total.addends = lambda: (terms, np.square(x.value).sum(axis, keepdims=keepdims))
    return total


def _mean(x: Floored, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(x, axis, keepdims=keepdims) / reduced_count(x.value, axis)


def _variance(x: Floored, axis: Any = None, **options: Any) -> Floored:
    value = np.var(x.value, axis, np.float64, **options)
    return summed(value, reduced_count(x.value, axis), np.abs(value))


def _where(condition: Any, *branches: Any) -> Any:
    value = np.where(_plain(condition), *_plain(branches))
    a, b = map(_lifted, branches)
    if not (a.has_floor or b.has_floor):
        return _wrapped(value)
    if a.absolute is None and b.absolute is None:
        # A second selection would cost far more than these products.
        relative = condition * (a.relative - b.relative) + b.relative
        return Floored(value, absolute=np.abs(value) * relative)
    return Floored(
        value, absolute=np.where(condition, *(x.floor() if x.has_floor else 0 for x in (a, b)))
    )


def _maximum(value: Array, a: Floored, b: Floored) -> Floored:
    """As after a rectifier: what is chosen keeps its floor upwards, and a radius has two sides."""
    return Floored(value, absolute=None if a.absolute is None else a.absolute * (a.value > b.value))


_ELEMENTARY = """
    exp exp2 expm1 log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh
    arctanh erf erfc erfinv gammaln psi power arctan2 hypot
"""
# Of these only exp is worth having in float32, where NumPy's is within 2.6 ULP of the 4 allowed.
_TAKEN_IN_FLOAT64 = {*_ELEMENTARY.split(), "log"} - {"exp"}
_UFUNC_RULES: dict[str, Callable[..., Floored]] = {
    **dict.fromkeys(_ELEMENTARY.split(), _elementary),
    **dict.fromkeys(("negative", "absolute"), lambda v, x: Floored(v, x.relative, x.absolute)),
    "exp": _exp,
    "add": _add,
    "subtract": _add,
    "multiply": _multiply,
    "divide": _divide,
    "maximum": _maximum,
    "square": lambda value, x: Floored(value, 2 * x.relative),
    "reciprocal": lambda value, x: _divide(value, Floored(1.0), x),
    "sqrt": lambda value, x: Floored(value, x.least_relative / 2 + _unspent(DIVISION, value)),
    "log": lambda v, x: Floored(v, ELEMENTARY, np.array(x.least_relative) if x.has_floor else None),
}
_FUNCTION_RULES: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "mean": _mean,
    "var": _variance,
    "where": _where,
}
