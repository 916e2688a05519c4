"""Arrays whose elements carry an error radius, and on which plain NumPy code runs."""

import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opconform.reference import refusals
from opconform.spec.dtypes import FLOAT32, FLOAT64, Array, DType, Shape
from opconform.spec.errors import UsageError
from opconform.spec.scans import all_of, any_of, peak

type Real = Any  # what references compute with: an ndarray or a Bounded

# The rule for each NumPy function and ufunc, by name, so that SciPy need not be imported.
RULES: dict[str, Callable[..., Any]] = {}
UFUNC_RULES: dict[str, Callable[..., Any]] = {}  # these are given the ufunc first
# While a user's function runs, `x.dtype` is the cell's, so that `.astype(x.dtype)` means rounding.
SHOWN_DTYPE: ContextVar[DType | None] = ContextVar("shown_dtype", default=None)
_FIELDS = ("value", "radius", "variance", "terms", "mass", "computed", "steady")
FAR_FROM_OVERFLOW = FLOAT32.highest / 2


def rule_for[Rule: Callable[..., Any]](*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _measured(values: Array, ceiling: float = np.inf) -> tuple[Array, float, bool]:
    """The finite magnitudes, a bound on them, and whether all of `values` are finite."""
    magnitude = np.asarray(np.abs(values), np.float64)
    if ceiling < FAR_FROM_OVERFLOW:
        return magnitude, ceiling, True
    in_memory = magnitude.ravel("K")  # a view, on which searches are quick in every layout
    if (largest := peak(in_memory)) < np.inf:
        return magnitude, largest, True
    if np.asarray(values).itemsize > 8:
        np.minimum(magnitude, FLOAT64.highest, out=magnitude, where=np.isfinite(values))
    finite = np.isfinite(in_memory)
    np.putmask(in_memory, ~finite, 0)
    return magnitude, peak(in_memory), all_of(finite)


def finite_magnitude(values: Array) -> Array:
    """|values|, with zero for NaN and infinity: those are exact, and have no rounding error.

    Bounds need no more than float64, which is several times faster than anything wider.
    """
    return _measured(values)[0]


def _as_operator(name: str, *, reflected: bool = False) -> Callable[..., Any]:
    """Straight to the rule, since NumPy's dispatch costs as much as a small step."""
    if reflected:
        return lambda self, other: RULES[name](other, self)
    return lambda self, other: RULES[name](self, other)


def _as_method(function: Any) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


class Bounded(NDArrayOperatorsMixin):
    """The true values, and how far from them a right kernel's may lie.

    value     the truth, in float64 or wider
    radius    the worst-case error: None where all is exact, infinite or NaN where unjudged
    variance  of the error, taking roundings as independent; None if not carried
    terms     how many terms each element sums, and
    mass      the sum of their magnitudes, so that a later addend may join them in any order
    computed  whether a step made it, so that a relaxed kernel may round it before its next use
    steady    whether a narrow rounding is shared by many elements, which looks like a bias
    ceiling   a bound on every |value|, if the step knew one: that spares a search for the largest
    uncast    if `astype` made it: the narrow dtype, and what it was before

    The arrays are never written to. Assignment replaces them, here and in every view.
    """

    uncast: "tuple[DType, Bounded] | None" = None
    _measures: tuple[Array, float, bool] | None = None
    _base: "tuple[Bounded, Callable[[Array], Array]] | None" = None

    def __init__(
        self,
        value: Array,
        radius: Array | None = None,
        variance: Array | None = None,
        terms: int = 1,
        mass: Array | None = None,
        computed: bool = False,
        steady: bool = False,
        ceiling: float = np.inf,
    ) -> None:
        self.value = value = np.asarray(value)
        self.radius = None if radius is None else in_shape(radius, value.shape)
        self.variance = None if variance is None else in_shape(variance, value.shape)
        self.mass = None if mass is None else in_shape(mass, value.shape)
        self.terms, self.computed, self.steady = terms, computed, steady
        self.ceiling = ceiling
        self._views: list[weakref.ref[Bounded]] = []

    def _measure(self) -> tuple[Array, float, bool]:
        self._measures = _measured(self.value, self.ceiling)
        return self._measures

    @property
    def magnitude(self) -> Array:
        return (self._measures or self._measure())[0]

    @property
    def peak(self) -> float:
        """A bound on the finite magnitudes. Near overflow, it is the largest of them."""
        return (self._measures or self._measure())[1]

    @property
    def limit(self) -> float:
        """A bound on every |value|, or infinity: a step tells its `ceiling` from these."""
        _, largest, is_finite = self._measures or self._measure()
        return largest if is_finite and largest < FAR_FROM_OVERFLOW else np.inf

    @property
    def is_finite(self) -> bool:
        return (self._measures or self._measure())[2]

    @property
    def has_infinity(self) -> bool:
        return not self.is_finite and any_of(np.isinf(self.value))

    @property
    def reach(self) -> Any:
        """The radius, with 0 for None."""
        return 0.0 if self.radius is None else self.radius

    @property
    def noise(self) -> Any:
        """The variance. Where none was carried, that of an error as large as the radius."""
        return np.square(self.reach) if self.variance is None else self.variance

    @property
    def doubt(self) -> Any:
        """NaN where unjudged and 0 elsewhere: added to a radius, it passes the doubt on."""
        return self.reach * 0.0

    @property
    def may_be_zero(self) -> Any:
        """Where the interval holds zero and other values too."""
        return (np.abs(self.value) <= self.reach) & (self.reach > 0)

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """The elements rearranged, each with all that is known of it."""
        result = Bounded(
            move(self.value),
            None if self.radius is None else move(self.radius),
            None if self.variance is None else move(self.variance),
            terms=self.terms,
            mass=None if self.mass is None else move(self.mass),
            computed=self.computed,
            steady=self.steady,
        )
        if self.uncast is not None:
            result.uncast = self.uncast[0], self.uncast[1].moved(move)
        if np.may_share_memory(result.value, self.value):
            result._base = self, move
            self._views.append(weakref.ref(result))
        return result

    def become(self, other: "Bounded") -> None:
        """Takes on what is known of `other`. As in NumPy, views and their bases see the change."""
        if self._base is None:
            self._take(other)
            return
        base, move = self._base
        positions = move(np.arange(base.size).reshape(base.shape))
        base[np.unravel_index(positions, base.shape) if base.ndim else ...] = other

    def _take(self, other: "Bounded") -> None:
        for name in (*_FIELDS, "ceiling", "uncast", "_measures"):
            setattr(self, name, getattr(other, name))
        views, self._views = self._views, []
        for view in (alive() for alive in views):
            if view is not None and view._base is not None:
                view._take(self.moved(view._base[1]))
                self._views.append(weakref.ref(view))

    def but(self, **changes: Any) -> "Bounded":
        """A copy with some fields changed."""
        changed = changes.get
        copy = Bounded(
            changed("value", self.value),
            changed("radius", self.radius),
            changed("variance", self.variance),
            changed("terms", self.terms),
            changed("mass", self.mass),
            changed("computed", self.computed),
            changed("steady", self.steady),
        )
        if "value" not in changes:
            copy.ceiling, copy._measures = self.ceiling, self._measures
        return copy

    def with_signs(self, value: Array, **changes: Any) -> "Bounded":
        """A copy whose `value` has the same magnitudes."""
        copy = self.but(**changes)
        copy.value = np.asarray(value)
        return copy

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    @property
    def dtype(self) -> np.dtype[Any]:
        shown = SHOWN_DTYPE.get()
        return self.value.dtype if shown is None else shown.numpy

    @property
    def T(self) -> "Bounded":
        return self.moved(np.transpose)

    @property
    def mT(self) -> "Bounded":
        return self.moved(np.matrix_transpose)

    def reshape(self, *shape: Any) -> "Bounded":
        return self.moved(lambda array: array.reshape(*shape))

    def transpose(self, *axes: Any) -> "Bounded":
        return self.moved(lambda array: array.transpose(*axes))

    __add__, __radd__ = _as_operator("add"), _as_operator("add", reflected=True)
    __sub__, __rsub__ = _as_operator("subtract"), _as_operator("subtract", reflected=True)
    __mul__, __rmul__ = _as_operator("multiply"), _as_operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _as_operator("divide"), _as_operator("divide", reflected=True)

    def __neg__(self) -> Any:
        return RULES["negative"](self)

    sum, mean, prod = _as_method(np.sum), _as_method(np.mean), _as_method(np.prod)
    max, min, var, std = map(_as_method, (np.max, np.min, np.var, np.std))
    clip, cumsum, round, copy = map(_as_method, (np.clip, np.cumsum, np.round, np.copy))
    swapaxes, squeeze, ravel = map(_as_method, (np.swapaxes, np.squeeze, np.ravel))
    argmax, argmin, any, all = map(_as_method, (np.argmax, np.argmin, np.any, np.all))
    dot, repeat, take, cumprod = map(_as_method, (np.dot, np.repeat, np.take, np.cumprod))

    def flatten(self) -> "Bounded":
        return self.moved(np.ndarray.flatten)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        return RULES["astype"](self, dtype)

    def __setitem__(self, index: Any, values: Any) -> None:
        self.become(RULES["__setitem__"](self, index, values))

    def __getitem__(self, index: Any) -> "Bounded":
        return self.moved(lambda array: array[index])

    def __len__(self) -> int:
        return len(self.value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if not options:
            rule = UFUNC_RULES.get(name)
            return rule(ufunc, *inputs) if rule else _applied(name, inputs, options)
        (out,) = options.pop("out", (None,))[:1]
        if out is not None and not isinstance(out, Bounded):
            raise UsageError(refusals.PLAIN_TARGET)
        if name in UFUNC_RULES and not _without_wide_dtype(name, options):
            result = UFUNC_RULES[name](ufunc, *inputs)
        else:
            result = _applied(name, inputs, options)
        if out is None:
            return result
        if isinstance(result, Bounded) and result.shape == out.shape:
            out.become(result)
        else:
            out[...] = result
        return out

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
    ) -> Any:
        return _applied(function.__name__, args, dict(kwargs))

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError(refusals.PLAIN_ARRAY)

    def __float__(self) -> NoReturn:
        raise UsageError(refusals.PLAIN_NUMBER)

    __int__ = item = tolist = __float__

    def __bool__(self) -> bool:
        if np.any(self.reach):
            raise UsageError(refusals.UNDECIDED)
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Bounded({self.value!r} ± {self.radius!r})"


def in_shape(array: Array, shape: Shape) -> Array:
    array = np.asarray(array)
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _without_wide_dtype(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Drops a `dtype=` that asks for no more than every strict kernel does."""
    if "dtype" in options and not name.endswith("_like"):
        dtype = np.dtype(options.pop("dtype"))
        if dtype.kind != "f" or dtype.itemsize < 4:
            raise UsageError(
                f"Steps and sums are in float32 or wider. For {name}(..., dtype={dtype}), "
                f"write {name}(...).astype({dtype})."
            )
    return options


def _applied(name: str, arguments: Any, options: dict[str, Any]) -> Any:
    if name in UFUNC_RULES and options:
        raise UsageError(f"{name} takes no {next(iter(options))}= here: write np.where.")
    if name not in RULES:
        raise refusals.unsupported(name, (*RULES, *UFUNC_RULES))
    result = RULES[name](*arguments, **_without_wide_dtype(name, options))
    # A function that changes nothing still returns an array of its own.
    unchanged = isinstance(result, Bounded) and arguments and result is arguments[0]
    return result.but() if unchanged else result
