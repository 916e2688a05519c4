"""Tells you whether your tensor kernels are right."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opconform.api import Nonconformance, check, replay
    from opconform.asserting import assert_conforms
    from opconform.authoring import operator, supported_numpy
    from opconform.backends.interface import Backend, Unsupported
    from opconform.reference.idioms import centre, computed, narrow
    from opconform.spec.errors import UsageError

__version__ = "0.1.0"
__all__ = [
    "Backend",
    "Nonconformance",
    "Unsupported",
    "UsageError",
    "assert_conforms",
    "centre",
    "check",
    "computed",
    "narrow",
    "operator",
    "replay",
    "supported_numpy",
]

# Imported on first use: pytest loads this package in every run, whatever it tests.
_HOMES = {
    "Backend": "backends.interface",
    "Nonconformance": "api",
    "Unsupported": "backends.interface",
    "UsageError": "spec.errors",
    "assert_conforms": "asserting",
    "centre": "reference.idioms",
    "check": "api",
    "computed": "reference.idioms",
    "narrow": "reference.idioms",
    "operator": "authoring",
    "replay": "api",
    "supported_numpy": "authoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opconform' has no attribute {name!r}")
    return getattr(importlib.import_module(f"opconform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
