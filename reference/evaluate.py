"""Runs an operator's reference on a case's inputs, and gives what a right kernel may return."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from opconform import reference
from opconform.reference import narrow_range
from opconform.reference.arithmetic import ARITHMETIC, Arithmetic
from opconform.reference.bounded import Bounded, Real
from opconform.reference.idioms import Stored, unjudged
from opconform.reference.laws import Law
from opconform.reference.relations import Related, Relation
from opconform.reference.steps import exact, rounding_error
from opconform.spec.dtypes import BY_NUMPY, FLOAT32, FLOAT64, Array, DType, dtype_of
from opconform.spec.operator import Operator
from opconform.spec.rounding import widen
from opconform.spec.scans import any_of
from opconform.spec.tolerances import MODERATE_EXPONENT

LARGEST_IN_LONGDOUBLE = 2**10  # input elements
# NumPy copies broadcast operands into buffers, unless their rows are about as long as this.
UFUNC_BUFFER = 2**9

# Importing these teaches bounded values their NumPy functions.
for _module in pkgutil.iter_modules(reference.__path__):
    if _module.name.endswith("_rules"):
        importlib.import_module(f"{reference.__name__}.{_module.name}")


@dataclass(slots=True)
class Expected:
    """One result tensor: the truth, and the bounds on it. See `Bounded` for the fields."""

    dtype: DType
    value: Array
    radius: Array | None = None
    variance: Array | None = None
    steady: bool = False

    @property
    def reach(self) -> Any:
        """The radius, with 0 for None."""
        return 0.0 if self.radius is None else self.radius


Result = Expected | Law | None


@dataclass(slots=True)
class Truth:
    results: tuple[Result, ...]
    is_tuple: bool
    relation: Relation | None = None


@cache
def reference_of(operator: Operator) -> Callable[..., Any]:
    """The operator's own, or the function of its name in its family's module."""
    if operator.reference is not None:
        return operator.reference
    module = importlib.import_module(f"opconform.reference.operators.{operator.family}")
    name = operator.name
    return getattr(module, name, None) or getattr(module, f"{name}_")  # type: ignore[no-any-return]


@cache
def _shared(rules: Arithmetic) -> Arithmetic:
    """The first of equal rules, whose derived figures are computed already."""
    return rules


def _large_and_moderate(tensors: Sequence[Array | None]) -> bool:
    """Whether float64 will do for a float64 kernel's truth, at three times the radius.

    longdouble is ten times slower. Small cases keep its sharpness, and extreme ones its range.
    """
    floats = [x for x in tensors if x is not None and x.size and x.dtype == FLOAT64.numpy]
    if sum([x.size for x in floats]) < LARGEST_IN_LONGDOUBLE:
        return False
    return all(np.abs(np.frexp(x)[1]).max() <= 2 * MODERATE_EXPONENT for x in floats)


@np.errstate(all="ignore")
def evaluate(
    operator: Operator,
    tensors: Sequence[Array | None],
    attributes: Mapping[str, Any],
    rules: Arithmetic,
    doubted: Mapping[int, Array] | None = None,
) -> Truth:
    """`doubted` marks elements of float inputs: all that depends on them comes out unjudged."""
    if attributes.get("dtype") is not None:
        attributes = {**attributes, "dtype": dtype_of(attributes["dtype"]).numpy}
    np.setbufsize(UFUNC_BUFFER)  # errstate puts it back
    rules = _shared(rules)
    if rules.wide.itemsize > 8 and _large_and_moderate(tensors):
        rules = _shared(replace(rules, widest=np.float64))
    token = ARITHMETIC.set(rules)
    try:
        inputs = [None if x is None else _as_input(x, operator, rules) for x in tensors]
        for position, mask in doubted.items() if doubted else ():
            inputs[position] = unjudged(inputs[position], where=mask)
        returned = reference_of(operator)(*inputs, **attributes)
        is_tuple = isinstance(returned, tuple | list)
        results = [_as_result(each, rules) for each in (returned if is_tuple else (returned,))]
        relation = returned.relation if isinstance(returned, Related) else None
        return Truth(tuple(results), is_tuple, relation)
    finally:
        ARITHMETIC.reset(token)


def _as_input(tensor: Array, operator: Operator, rules: Arithmetic) -> Real:
    dtype = BY_NUMPY[tensor.dtype]
    if not dtype.is_float:
        return tensor
    x = Bounded(widen(np.asarray(tensor, order="C")).astype(rules.wide, copy=False))
    radius: Any = None
    if rules.precision.flush_subnormals:
        subnormal = (x.magnitude < dtype.smallest_normal) & (x.magnitude > 0)
        radius = np.where(subnormal, x.magnitude, 0) if any_of(subnormal) else None
    if (
        narrow_range.applies(rules)
        and (lost := narrow_range.input_radius(x, operator, rules)) is not None
    ):
        radius = lost if radius is None else radius + lost
    if rules.precision.finite_only and not x.is_finite:
        radius = np.where(np.isfinite(x.value), 0 if radius is None else radius, np.inf)
    return x if radius is None else x.but(radius=radius)


def _as_result(result: Any, rules: Arithmetic) -> Result:
    if result is None or isinstance(result, Law):
        return result
    converted = isinstance(result, Stored)
    values = result.values if converted else result
    if converted:
        dtype = result.dtype
    elif isinstance(values, Bounded) or np.asarray(values).dtype.kind == "f":
        dtype = rules.storage
    else:
        dtype = BY_NUMPY[values.dtype]
    if not isinstance(values, Bounded) and not dtype.is_float:
        return Expected(dtype, np.asarray(values).astype(dtype.numpy, copy=False))
    x = exact(values)
    radius = narrow_range.result_radius(x, rules) if narrow_range.applies(rules) else x.radius
    if not dtype.is_float and radius is None:
        return Expected(dtype, x.value.astype(dtype.numpy))
    if values is not x and np.asarray(values).dtype == np.int64 and dtype is not FLOAT64:
        radius = x.magnitude * rules.own_roundoff * (x.magnitude > 2**53)  # rounded once already
    if converted and dtype.is_float and dtype.size < FLOAT32.size:
        # A conversion may go through float32.
        radius = (0 if radius is None else radius) + rounding_error(x.value, FLOAT32)
    return Expected(dtype, x.value, radius, x.variance, x.steady)
