"""Arrays whose elements carry an error radius, and on which plain NumPy code runs."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opconform.spec.dtypes import Array, Shape
from opconform.spec.errors import UsageError

Real: TypeAlias = Any  # what references compute with: an ndarray or a Bounded
Rule = TypeVar("Rule", bound=Callable[..., Any])

# The rule for each NumPy function and ufunc, by name, so that SciPy need not be imported.
RULES: dict[str, Callable[..., Any]] = {}
UFUNC_RULES: dict[str, Callable[..., Any]] = {}  # these are given the ufunc first


def rule_for(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def finite_magnitude(values: Array) -> Array:
    """|values|, with zero for NaN and infinity: those are exact, and have no rounding error."""
    magnitude = np.asarray(np.abs(values))
    if not magnitude.max(initial=0) < np.inf:
        magnitude[~np.isfinite(magnitude)] = 0
    return magnitude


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
    """

    __slots__ = ("_magnitude", "computed", "mass", "radius", "steady", "terms", "value", "variance")

    def __init__(
        self,
        value: Array,
        radius: Array | None = None,
        variance: Array | None = None,
        *,
        terms: int = 1,
        mass: Array | None = None,
        computed: bool = False,
        steady: bool = False,
    ) -> None:
        self.value = value = np.asarray(value)
        self.radius = _in_shape(radius, value.shape)
        self.variance = _in_shape(variance, value.shape)
        self.mass = _in_shape(mass, value.shape)
        self.terms, self.computed, self.steady = terms, computed, steady
        self._magnitude: Array | None = None

    @property
    def magnitude(self) -> Array:
        if self._magnitude is None:
            self._magnitude = finite_magnitude(self.value)
        return self._magnitude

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
        return Bounded(
            move(self.value),
            None if self.radius is None else move(self.radius),
            None if self.variance is None else move(self.variance),
            terms=self.terms,
            mass=None if self.mass is None else move(self.mass),
            computed=self.computed,
            steady=self.steady,
        )

    def but(self, **changes: Any) -> "Bounded":
        """A copy with some fields changed."""
        kept = {name: getattr(self, name) for name in self.__slots__ if name != "_magnitude"}
        return Bounded(**{**kept, **changes})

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
        return self.value.dtype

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

    sum, mean, prod = _as_method(np.sum), _as_method(np.mean), _as_method(np.prod)
    max, min, var, std = map(_as_method, (np.max, np.min, np.var, np.std))
    clip, cumsum, round, copy = map(_as_method, (np.clip, np.cumsum, np.round, np.copy))
    swapaxes, squeeze, ravel = map(_as_method, (np.swapaxes, np.squeeze, np.ravel))

    def __getitem__(self, index: Any) -> "Bounded":
        return self.moved(lambda array: array[index])

    def __len__(self) -> int:
        return len(self.value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if "out" in options:
            raise UsageError(f"{name} cannot work in place here: write a = a + b for a += b.")
        if name in UFUNC_RULES and not options:
            return UFUNC_RULES[name](ufunc, *inputs)
        return RULES.get(name, lambda *_, **__: _refuse(name))(*inputs, **options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
    ) -> Any:
        name = function.__name__
        return RULES.get(name, lambda *_, **__: _refuse(name))(*args, **kwargs)

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError("Converting to a plain array would drop the error bound.")

    def __bool__(self) -> bool:
        if np.any(self.reach):
            raise UsageError("Rounding could decide this condition either way: use np.where.")
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Bounded({self.value!r} ± {self.radius!r})"


def _in_shape(array: Array | None, shape: Shape) -> Array | None:
    if array is None:
        return None
    array = np.asarray(array)
    return array if array.shape == shape else np.broadcast_to(array, shape)


def _refuse(name: str) -> NoReturn:
    raise UsageError(f"No error bound is known for {name}.")
