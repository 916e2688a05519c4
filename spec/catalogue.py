"""Finds operators by name."""

import fnmatch
import importlib
from collections.abc import Iterable, Mapping
from functools import cache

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
OWN_PREFIX = "own:"  # before a name, it rules out the catalogue
_OWN: dict[str, Operator] = {}  # users' operators that this process has defined


@cache
def catalogue() -> dict[str, Operator]:
    """Every operator, family by family."""
    for family in FAMILIES:
        importlib.import_module(f"opconform.spec.operators.{family}")
    ordered = sorted(DECLARED.values(), key=lambda operator: FAMILIES.index(operator.family))
    return {operator.name: operator for operator in ordered}


def remember[Own: Operator](operator: Own) -> Own:
    _OWN[OWN_PREFIX + operator.name] = operator
    return operator


def operator_named(name: str | Operator) -> Operator:
    """A name means the catalogue's operator, or else the user's latest of that name."""
    if isinstance(name, Operator):
        return name
    if callable(name):
        raise UsageError(
            f"{getattr(name, '__name__', name)} is a plain function, not an operator. Give an "
            'operator\'s name first, or a function decorated with @opconform.operator("...").'
        )
    if not isinstance(name, str):
        raise unknown("operator", name, catalogue())
    if found := catalogue().get(name) or _OWN.get(name) or _OWN.get(OWN_PREFIX + name):
        return found
    if name.startswith(OWN_PREFIX):
        raise UsageError(f"Import the file that defines the operator {name[len(OWN_PREFIX) :]}.")
    raise unknown("operator", name, (*catalogue(), *(own.name for own in _OWN.values())))


def operators_matching(
    patterns: Iterable[str], operators: Mapping[str, Operator] | None = None
) -> list[Operator]:
    """The operators whose whole name matches one of the globs; all of them if there is none."""
    operators = operators or catalogue()
    names: set[str] = set()
    for pattern in patterns:
        matches = fnmatch.filter(operators, pattern)
        if not matches:
            raise unknown("operator", pattern, operators)
        names.update(matches)
    return [operator for name, operator in operators.items() if name in names or not names]
