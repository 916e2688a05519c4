"""Operators of one's own: a shape signature and plain NumPy in; cases and tolerances out."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from numbers import Real
from typing import Any

import numpy as np

from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import RULES, UFUNC_RULES
from opconform.reference.evaluate import Expected, evaluate
from opconform.reference.own import OwnReference
from opconform.spec.catalogue import remember
from opconform.spec.choices import Infeasible, Size, frozen
from opconform.spec.domain import Call, Picker
from opconform.spec.dtypes import BY_NUMPY, FLOAT32, FLOATS, Array, dtype_of
from opconform.spec.errors import UsageError, unknown
from opconform.spec.operator import Accuracy
from opconform.spec.own import FAMILY, OwnOperator, SignatureDomain
from opconform.spec.parcel import Parcel
from opconform.spec.signature import Length, Signature, names_in, parse_signature

_RESERVED = ("values", "sequence", "out")  # the suite's own choices, and the output to fill
MOST_PROBES = 32


def operator(
    signature: str,
    /,
    *,
    sizes: Mapping[str, int | Iterable[int]] | None = None,
    ranges: Mapping[str, tuple[float, float] | str] | None = None,
    dtypes: Iterable[object] | None = None,
    **attributes: Any,
) -> Callable[[Callable[..., Any]], OwnOperator]:
    """Makes the decorated NumPy function an operator, for `check`, `assert_conforms` and kernels.

    `signature` has the shapes, as in "(...,d),(d)?->(...,d)". `sizes` restricts a named size to
    a list or a `range`. `ranges` holds a tensor within `(low, high)`, or makes it indices below a
    named size. Every other keyword lists the values of an attribute.
    """
    shapes = parse_signature(signature)

    def decorate(function: Callable[..., Any]) -> OwnOperator:
        name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
        tensors, offered = _parameters(name, function, shapes, attributes)
        domain = SignatureDomain(
            shapes,
            tensors,
            offered,
            {size: _sizes(size, each, shapes, offered) for size, each in (sizes or {}).items()},
            {x: _range(x, each, shapes, tensors) for x, each in (ranges or {}).items()},
        )
        _check_names(domain)
        listed = [dtypes] if isinstance(dtypes, str) else dtypes or FLOATS
        own = OwnOperator(
            name,
            FAMILY,
            domain,
            " ".join((inspect.getdoc(function) or f"The operator {shapes}.").split()),
            Accuracy.MODERATE_RANGE,
            tuple(dict.fromkeys(map(dtype_of, listed))),
            parcel=(parcel := Parcel(function)),
            reference=OwnReference(name, parcel, shapes, tensors),
        )
        if not all(dtype.is_float for dtype in own.dtypes):
            raise UsageError("dtypes lists floats. Mark other tensors in the signature: int8(m,k).")
        return remember(_probed(own))

    return decorate


def supported_numpy() -> list[str]:
    """The NumPy and SciPy functions that an operator may use."""
    return sorted(name for name in {*RULES, *UFUNC_RULES} if not name.startswith("_"))


def _parameters(
    name: str, function: Callable[..., Any], shapes: Signature, listed: Mapping[str, Any]
) -> tuple[tuple[str, ...], dict[str, tuple[Any, ...]]]:
    """The tensors' names, and the values of each attribute."""
    if not callable(function):
        raise UsageError(f"@opconform.operator decorates a function, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise UsageError(f"{name} must name each tensor and attribute, with no *args or **kwargs.")
    count = len(shapes.inputs)
    positional = [p for p in parameters if p.kind is not p.KEYWORD_ONLY and p.name not in listed]
    if len(positional) < count or any(p.default is p.empty for p in positional[count:]):
        raise UsageError(
            f"{name} takes {len(positional)} tensors, but its signature {shapes} has {count}."
        )
    rest = {p.name: p for p in parameters[count:]}
    for attribute in listed.keys() - rest.keys():
        raise unknown(f"attribute of {name}", attribute, rest)
    offered = {}
    for attribute, parameter in rest.items():
        given = listed.get(attribute, [parameter.default])
        values = tuple(given) if isinstance(given, list | tuple | range) else (given,)
        if not values or values[0] is parameter.empty:
            raise UsageError(
                f"List the values of {attribute} to test {name} with: "
                f'@opconform.operator("{shapes}", {attribute}=[...]).'
            )
        offered[attribute] = tuple(_attribute(attribute, value) for value in values)
    return tuple(p.name for p in parameters[:count]), offered


def _attribute(name: str, value: Any) -> Any:
    """The value as a stored case can hold it."""
    if name == "dtype" and value is not None:
        return dtype_of(value).name
    if isinstance(value, list | tuple):
        return frozen([_attribute(name, each) for each in value])
    plain = value.item() if isinstance(value, np.generic) else value
    if plain is not None and not isinstance(plain, bool | int | float | str):
        raise UsageError(
            f"Attributes are numbers, strings, None or tuples of those; {name} has {value!r}."
        )
    return plain


def _sizes(
    name: str, given: Any, shapes: Signature, attributes: Mapping[str, Any]
) -> range | tuple[int, ...]:
    named = [size for size in shapes.names if size not in attributes]
    if name not in named:
        raise unknown(f"size in {shapes}", name, named)
    if isinstance(given, range) and given and given.start >= 0 < given.step:
        if given.start % given.step == 0:
            return given
        given = given[:4096]
    listed = tuple(given) if isinstance(given, Iterable) else (given,)
    if not listed or not all(type(size) is int and size >= 0 for size in listed):
        raise UsageError(f"sizes[{name!r}] takes a list or a range of sizes, not {given!r}.")
    return listed


def _range(
    name: str, given: Any, shapes: Signature, tensors: tuple[str, ...]
) -> tuple[float, float] | Length:
    if name not in tensors:
        raise unknown("tensor in ranges", name, tensors)
    if isinstance(given, str):
        length = Length(given)
        for size in set(length.names) - set(shapes.names):
            raise unknown(f"size in {shapes}", size, shapes.names)
        return length
    ends = tuple(given) if isinstance(given, list | tuple) else ()
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise UsageError(f"ranges[{name!r}] takes (low, high) or a size's name, not {given!r}.")
    return ends[0], ends[1]


def _check_names(domain: SignatureDomain) -> None:
    shapes, attributes = domain.signature, domain.attributes
    known = [*names_in([x for x in shapes.inputs if not x.optional]), *attributes]
    for name in names_in(shapes.outputs):
        if name not in known:
            raise UsageError(f"The size {name} in {shapes} is in no required input or attribute.")
    for name in (*shapes.names, *names_in(shapes.outputs)):
        if not all(type(value) is int for value in attributes.get(name, ())):
            raise UsageError(f"{name} is a size in {shapes}, so its values must be integers.")
    optional = [name for name, x in zip(domain.tensors, shapes.inputs, strict=True) if x.optional]
    for name in (*shapes.names, *attributes):
        if name in (*_RESERVED, *optional):
            raise UsageError(f"The name {name} is taken. Give the size or attribute another.")


def _probed(own: OwnOperator) -> OwnOperator:
    """With what small runs show: which results are not floats, and whether it is a plain sum.

    A function that fails here fails again, with a full message, when it is first used.
    """
    with suppress(Exception), np.errstate(all="ignore"):
        own = _with_result_dtypes(own)
    with suppress(UsageError, Infeasible):
        variants = list(islice(product(*own.domain.attributes.values()), MOST_PROBES + 1))
        calls = (_small_call(own, variant) for variant in variants)
        if len(variants) <= MOST_PROBES and all(_is_exact(own, call) for call in calls):
            return replace(own, sums=True)
    return own


def _small_call(own: OwnOperator, variant: Iterable[Any] = ()) -> Call:
    chosen = dict(zip(own.domain.attributes, variant, strict=False))

    def decide(choice: Any) -> Any:
        if isinstance(choice, Size):
            return 6
        return chosen.get(choice.name, choice.name in own.domain.tensors or choice.simplest)

    return own.domain(Picker(FLOAT32, decide, {}))


def _whole_numbers(call: Call) -> list[Array | None]:
    rng = np.random.default_rng(0)
    return [
        rng.integers(-7, 8, x.shape).clip(x.values.low, x.values.high).astype(x.dtype.numpy)
        for x in call.tensors
    ]


def _with_result_dtypes(own: OwnOperator) -> OwnOperator:
    assert isinstance(own.reference, OwnReference)
    call, shapes = _small_call(own), own.domain.signature
    returned = own(*_whole_numbers(call), **call.attributes)
    results = returned if isinstance(returned, tuple | list) else (returned,)
    outputs = tuple(
        replace(output, dtype=BY_NUMPY[result.dtype])
        if output.dtype is None and result.dtype.kind in "biu"
        else output
        for output, result in zip(shapes.outputs, results, strict=True)
    )
    return replace(
        own, reference=replace(own.reference, signature=Signature(shapes.inputs, outputs))
    )


def _is_exact(own: OwnOperator, call: Call) -> bool:
    """Whether it sums whole numbers into whole numbers with no rounding, in any order."""
    rules = Arithmetic(FLOAT32, whole_numbers=True)
    results = evaluate(own, _whole_numbers(call), call.attributes, rules).results
    return all(
        isinstance(x, Expected) and x.radius is None and (x.value == np.rint(x.value)).all()
        for x in results
    )
