"""Writes values, and the names of a library's objects, as Python source."""

import base64
import math
import re
import sys
import textwrap
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from opconform.spec.dtypes import Array
from opconform.spec.errors import UsageError

MOST_LISTED = 200


class Unwritable(UsageError):
    def __init__(self, thing: object) -> None:
        super().__init__(f"The kernel uses a {type(thing).__name__} that no script can hold.")


def literal(thing: Any, of_part: Callable[[Any], str]) -> str | None:
    """Source for plain data; None for anything else."""
    if type(thing) is float:
        return repr(thing) if math.isfinite(thing) else f"float('{thing}')"
    if thing is None or type(thing) in (bool, int, str, bytes, slice, range, type(...)):
        return repr(thing)
    if type(thing) in (tuple, list, set, frozenset):
        parts = ", ".join(map(of_part, thing))
        if type(thing) is tuple:
            return f"({parts}{',' * (len(thing) == 1)})"
        return f"[{parts}]" if type(thing) is list else f"{type(thing).__name__}([{parts}])"
    if type(thing) is dict:
        return "{" + ", ".join(f"{of_part(k)}: {of_part(v)}" for k, v in thing.items()) + "}"
    if isinstance(thing, np.dtype):
        return f"np.dtype({thing.name!r})"
    if isinstance(thing, np.ndarray | np.generic):
        return array_literal(np.asarray(thing)) + "[()]" * isinstance(thing, np.generic)
    if isinstance(thing, re.Pattern):
        return f"{of_part(re.compile)}({thing.pattern!r}, {thing.flags})"
    return None


def plain(thing: Any) -> str:
    if (written := literal(thing, plain)) is None:
        raise Unwritable(thing)
    return written


def array_literal(array: Array) -> str:
    """A call of the script's `array`: with the values if they are few, else with the bits."""
    array = np.array(array, order="C")
    with np.errstate(all="ignore"):
        listed = array.reshape(-1)[:MOST_LISTED].tolist()
        exact = np.array([x if x == x else math.nan for x in listed], array.dtype).tobytes()
    if array.size <= MOST_LISTED and exact == array.tobytes():
        values = "\n    ".join(textwrap.wrap(repr(listed), 88, break_on_hyphens=False))
    else:
        packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
        values = "\n    ".join(repr(packed[at : at + 88]) for at in range(0, len(packed), 88))
    return f"array({values}, {array.dtype.name!r}, {array.shape})"


def library_path(thing: Any) -> tuple[str, str]:
    """The module to import, and the shortest public dotted name of `thing`."""
    if isinstance(thing, ModuleType) and sys.modules.get(thing.__name__) is thing:
        if not _is_library(thing.__name__):
            raise Unwritable(thing)
        return thing.__name__, thing.__name__
    found = [
        (module, f"{module}.{name}")
        for module, contents in list(sys.modules.items())
        if isinstance(contents, ModuleType) and _is_library(module)
        for name, value in list(vars(contents).items())
        if value is thing and name.isidentifier()
    ]
    owner = getattr(thing, "__objclass__", None) or getattr(thing, "__self__", None)
    home, _, name = getattr(thing, "__qualname__", "").rpartition(".")
    owner = owner or getattr(sys.modules.get(getattr(thing, "__module__", None) or ""), home, None)
    if not found and owner is not None and getattr(owner, name, None) == thing:
        module, path = library_path(owner)
        return module, f"{path}.{name}"
    if not found:
        raise Unwritable(thing)
    root = str(getattr(thing, "__module__", "")).lstrip("_").partition(".")[0]
    return min(
        found, key=lambda each: (not each[0].startswith(root), "._" in each[1], len(each[1]))
    )


def _is_library(module: str) -> bool:
    root = module.partition(".")[0]
    return (
        root not in ("opconform", "__main__", "__mp_main__")
        and module.replace(".", "_").isidentifier()
    )
