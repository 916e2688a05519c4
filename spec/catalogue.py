"""Finds operators by name."""

import fnmatch
import importlib
from collections.abc import Iterable
from functools import cache

from opconform.spec.errors import unknown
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


@cache
def catalogue() -> dict[str, Operator]:
    """Every operator, family by family."""
    for family in FAMILIES:
        importlib.import_module(f"opconform.spec.operators.{family}")
    ordered = sorted(DECLARED.values(), key=lambda operator: FAMILIES.index(operator.family))
    return {operator.name: operator for operator in ordered}


def operator_named(name: str | Operator) -> Operator:
    if isinstance(name, Operator):
        return name
    if not isinstance(name, str) or name not in catalogue():
        raise unknown("operator", name, catalogue())
    return catalogue()[name]


def operators_matching(patterns: Iterable[str]) -> list[Operator]:
    """The operators whose whole name matches one of the globs; all of them if there is none."""
    names: set[str] = set()
    for pattern in patterns:
        matches = fnmatch.filter(catalogue(), pattern)
        if not matches:
            raise unknown("operator", pattern, catalogue())
        names.update(matches)
    return [operator for name, operator in catalogue().items() if name in names or not names]
