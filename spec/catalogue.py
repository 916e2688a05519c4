"""Finds operators by name."""

import fnmatch
import importlib
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from opconform.spec.errors import UsageError, unknown
from opconform.spec.operator import DECLARED, Operator

FAMILIES = (
    "unary",
    "activations",
    "binary",
    "conversion",
    "reductions",
    "products",
    "convolution",
    "pooling",
    "normalisation",
    "transformer",
    "movement",
    "creation",
)
Own = TypeVar("Own", bound=Operator)
OWN: dict[str, Operator] = {}  # users' operators that this process has defined


@cache
def catalogue() -> dict[str, Operator]:
    """Every operator, family by family."""
    for family in FAMILIES:
        importlib.import_module(f"opconform.spec.operators.{family}")
    ordered = sorted(DECLARED.values(), key=lambda operator: FAMILIES.index(operator.family))
    return {operator.name: operator for operator in ordered}


def remember(operator: Own) -> Own:
    OWN[operator.name] = operator
    return operator


def operator_named(name: str | Operator) -> Operator:
    """A name means the catalogue's operator, or else the user's latest of that name."""
    if isinstance(name, Operator):
        return name if name.reference is None else remember(name)
    if callable(name):
        raise UsageError(
            f"{getattr(name, '__name__', name)} is a plain function, not an operator. Give an "
            'operator\'s name first, or a function decorated with @opconform.operator("...").'
        )
    found = isinstance(name, str) and (catalogue().get(name) or OWN.get(name))
    if not found:
        raise unknown("operator", name, (*catalogue(), *OWN))
    return found


def operators_matching(patterns: Iterable[str]) -> list[Operator]:
    """The operators whose whole name matches one of the globs; all of them if there is none."""
    names: set[str] = set()
    for pattern in patterns:
        matches = fnmatch.filter(catalogue(), pattern)
        if not matches:
            raise unknown("operator", pattern, catalogue())
        names.update(matches)
    return [operator for name, operator in catalogue().items() if name in names or not names]
