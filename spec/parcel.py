"""Sends a user's function to another process that need not import the function's file."""

import io
import pickle
import pkgutil
import sys
import sysconfig
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from opconform.spec.errors import UsageError


@dataclass(frozen=True)
class Parcel:
    """A function that pickles with its code, and with what it uses from the files beside its own.

    Only processes that opconform starts exchange these. No stored file holds one.
    """

    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return _opened, (packed(self.function, _neighbours(self.function)),)


def _opened(contents: bytes) -> Parcel:
    return Parcel(pickle.loads(contents))


def packed(thing: object, by_value: list[ModuleType]) -> bytes:
    """A pickle in which closures, lambdas and all from the modules `by_value` carry their code."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            # SciPy's ufuncs name no module, and pickle would take the first that imported them.
            special = sys.modules.get("scipy.special")
            if isinstance(obj, np.ufunc) and getattr(special, name := obj.__name__, None) is obj:
                return pkgutil.resolve_name, (f"scipy.special:{name}",)
            return super().reducer_override(obj)

    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(stream := io.BytesIO()).dump(thing)
        return stream.getvalue()
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise UsageError(
            f"A function cannot be sent to another process ({error}). Define it at the top of an "
            "importable module, or make that object inside the function."
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _file_of(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file) if isinstance(file, str) and file.endswith(".py") else None


def unimportable_homes(functions: Iterable[Any]) -> list[ModuleType]:
    """The modules of these functions that another process would not find by name."""
    names = {getattr(getattr(x, "func", x), "__module__", None) or "" for x in functions}
    return [
        sys.modules[name]
        for name in names
        if _file_of(sys.modules.get(name)) and not PathFinder.find_spec(name.partition(".")[0])
    ]


def _neighbours(function: object) -> list[ModuleType]:
    home = sys.modules.get(getattr(function, "__module__", None) or "")
    if home is None or (file := _file_of(home)) is None:
        return []
    if file.is_relative_to(sysconfig.get_path("purelib")):
        return [home]
    return [
        module
        for name, module in list(sys.modules.items())
        if (other := _file_of(module))
        and module.__name__ == name
        and file.parent in (other.parent, other.parent.parent)
        and name.partition(".")[0] != "opconform"
    ]
