"""The plug-in interface: a backend is a set of kernels, each with what it declares."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from opconform.backends.arrays import check_array_kind
from opconform.spec.catalogue import operator_named
from opconform.spec.choices import Only, Size, frozen
from opconform.spec.dtypes import FLOATS, DType, dtype_of
from opconform.spec.errors import UsageError, unknown
from opconform.spec.layouts import LAYOUTS, layout_named
from opconform.spec.operator import Operator
from opconform.spec.precision import Precision


class Unsupported(Exception):
    """Raised by a kernel for a call that it does not implement. The message says why."""


@dataclass(frozen=True)
class Declaration:
    """All that is known of a kernel outside the process that runs it."""

    op: str
    dtypes: tuple[DType, ...] | None  # None where the kernel names none
    layouts: tuple[str, ...]
    only: Only
    out: bool
    precision: Precision
    reason: str
    own: Operator | None = None  # a user's operator, which no name could find in another process

    @property
    def operator(self) -> Operator:
        return self.own or operator_named(self.op)

    def covers(self, dtype: DType, *, asked_for: bool) -> bool:
        """A kernel that names no dtypes gets the four floats, and any asked for by name."""
        if self.dtypes is None:
            return asked_for or dtype in usual_dtypes(self.operator)
        return dtype in self.dtypes


def usual_dtypes(operator: Operator) -> tuple[DType, ...]:
    return tuple(dtype for dtype in operator.dtypes if dtype in FLOATS) or operator.dtypes


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    declaration: Declaration


class Backend:
    """A named set of kernels.

    `arrays` is the kind of tensor that they take and return. The other keywords are defaults for
    `kernel`, but for `environment`, which gives facts to record with the results.
    """

    def __init__(
        self,
        name: str,
        *,
        arrays: str = "numpy",
        dtypes: Iterable[object] | None = None,
        layouts: Iterable[str] | None = None,
        precision: str = "strict",
        tf32: bool = False,
        flush_subnormals: bool = False,
        finite_only: bool = False,
        reason: str = "",
        environment: Callable[[], Mapping[str, object]] = dict,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise UsageError(f"A backend's name must be a string, not {name!r}.")
        check_array_kind(arrays)
        self.name, self.arrays, self.environment = name, arrays, environment
        self.kernels: list[Kernel] = []
        self._dtypes = None if dtypes is None else _dtypes(dtypes)
        self._layouts = tuple(LAYOUTS) if layouts is None else _layouts(layouts)
        self._precision = Precision(precision, tf32, flush_subnormals, finite_only)
        self._reason = reason

    def kernel[Function: Callable[..., Any]](
        self,
        op: str | Operator,
        *,
        dtypes: Iterable[object] | None = None,
        layouts: Iterable[str] | None = None,
        only: Mapping[str, object] | None = None,
        out: bool = False,
        precision: str | None = None,
        tf32: bool | None = None,
        flush_subnormals: bool | None = None,
        finite_only: bool | None = None,
        reason: str | None = None,
    ) -> Callable[[Function], Function]:
        """Registers the decorated function as a kernel of the operator `op`.

        `only` maps attributes and named sizes to the values that the kernel takes. With `out`
        it is also given `out=` to fill. `reason` explains its declarations in the report.
        """
        if callable(op) and not isinstance(op, Operator):
            raise UsageError(
                'Name the operator first, as in @backend.kernel("prelu"), or give a function '
                "that @opconform.operator has decorated."
            )
        operator = operator_named(op)
        named = self._dtypes if dtypes is None else _dtypes(dtypes, operator)
        declaration = Declaration(
            op=operator.name,
            dtypes=named and tuple(dtype for dtype in named if dtype in operator.dtypes),
            layouts=self._layouts if layouts is None else _layouts(layouts),
            only=_restrictions(operator, only or {}),
            out=out,
            precision=self._precision.overridden(
                precision=precision,
                tf32=tf32,
                flush_subnormals=flush_subnormals,
                finite_only=finite_only,
            ),
            reason=self._reason if reason is None else reason,
            own=operator if operator.reference else None,
        )

        def register(function: Function) -> Function:
            _check_signature(operator, function, out)
            self.kernels.append(Kernel(function, declaration))
            return function

        return register

    def __repr__(self) -> str:
        return f"Backend({self.name!r}, arrays={self.arrays!r})"


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _listed(what: str, values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str | type)
    listed = list(values) if several else [values]
    if not listed:
        raise UsageError(f"{what} is empty, so nothing would be tested.")
    return listed


def _dtypes(names: Iterable[object], operator: Operator | None = None) -> tuple[DType, ...]:
    dtypes = tuple(dict.fromkeys(map(dtype_of, _listed("dtypes", names))))
    for dtype in dtypes:
        if operator and dtype not in operator.dtypes:
            offered = ", ".join(map(str, operator.dtypes))
            raise UsageError(f"{operator.name} is not defined for {dtype}. It has: {offered}.")
    return dtypes


def _layouts(names: Iterable[str]) -> tuple[str, ...]:
    wanted = set(map(layout_named, _listed("layouts", names)))
    return tuple(layout for layout in LAYOUTS if layout in wanted)


def _restrictions(operator: Operator, only: Mapping[str, object]) -> Only:
    restrictions = {}
    for name, given in only.items():
        if name not in operator.attributes and name not in operator.choices:
            names = dict.fromkeys((*operator.attributes, *operator.choices))
            raise unknown(f"attribute or size of {operator.name}", name, names)
        values = tuple(map(frozen, _listed(f"only[{name!r}]", given)))
        if name == "dtype":
            values = tuple(None if value is None else dtype_of(value).name for value in values)
        choice = operator.choices.get(name)
        for value in values:
            if isinstance(choice, Size):
                if not isinstance(value, int) or value < 0:
                    raise UsageError(f"only[{name!r}] lists sizes, and {value!r} is not one.")
            elif choice is not None:
                _check_option(operator, name, value, choice.common + choice.rare)
        restrictions[name] = values
    return restrictions


def _check_option(operator: Operator, name: str, value: Any, offered: tuple[Any, ...]) -> None:
    words = [option for option in offered if isinstance(option, str)]
    if isinstance(value, str) and value not in words:
        raise unknown(f"{name} of {operator.name}", value, words)
    if not any(_form(value) == _form(option) for option in offered):
        raise UsageError(
            f"only[{name!r}] lists whole values of {name}, as in [{offered[0]!r}]; "
            f"{value!r} is not one."
        )


def _form(value: Any) -> object:
    """What values of one attribute have in common: how deeply they nest."""
    return ("tuple", *map(_form, value[:1])) if isinstance(value, tuple) else "scalar"


def _check_signature(operator: Operator, function: Callable[..., Any], out: bool) -> None:
    if not callable(function):
        raise UsageError(f"The kernel for {operator.name} is not callable: {function!r}.")
    try:
        signature = inspect.signature(function)
    except ValueError:
        return  # an extension function may have none
    keywords = (*operator.attributes, *(["out"] if out else []))
    try:
        signature.bind(*operator.tensors, **dict.fromkeys(keywords))
    except TypeError as error:
        raise UsageError(
            f"The kernel {name_of(function)}{signature} has the wrong signature ({error}). "
            f"It is called as {operator.signature}{', with out= as well' if out else ''}."
        ) from None
