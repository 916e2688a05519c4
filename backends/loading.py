"""Finds a backend by its name, its file, or MODULE:ATTR. Loading one runs its code."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from opconform.backends.interface import Backend, name_of
from opconform.backends.names import BUILT_IN, is_name, named_backends
from opconform.backends.requirements import naming_the_extra
from opconform.backends.runner import Runner, explain
from opconform.spec.errors import UsageError, unknown
from opconform.spec.precision import Precision


@dataclass(frozen=True)
class Wrapping:
    """What makes a bare function a backend with one kernel."""

    op: str
    arrays: str
    out: bool
    precision: Precision

    def around(self, function: Callable[..., Any]) -> Backend:
        backend = Backend(name_of(function), arrays=self.arrays, **asdict(self.precision))
        backend.kernel(self.op, out=self.out)(function)
        return backend


def open_runner(source: str, wrapping: Wrapping | None = None) -> Runner:
    loaded = load(source)
    if wrapping is not None and callable(loaded):
        loaded = wrapping.around(loaded)
    if not isinstance(loaded, Backend):
        raise UsageError(f"{source} is a {type(loaded).__name__}, not an opconform.Backend.")
    with _loading(source):
        return Runner(loaded)


@contextmanager
def _loading(source: str) -> Iterator[None]:
    try:
        with naming_the_extra():
            yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, UsageError) else explain(error)
        raise UsageError(f"The backend {source} cannot load. {cause}") from None


def load(source: str) -> object:
    """What `source` names: usually a backend, but FILE.py:ATTR may name anything."""
    if source in BUILT_IN:
        location = BUILT_IN[source].location
    elif not is_name(source):
        location = source
    elif source in (named := named_backends()):
        location = named[source].location
    else:
        hint = unknown("backend", source, named)
        raise UsageError(f"{hint} A backend can also be given as FILE.py or MODULE:ATTR.")
    where, attribute = _split(location)
    with _loading(source):
        module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
        if not attribute:
            return _only_backend(module, where)
        if not hasattr(module, attribute):
            names = [name for name in vars(module) if not name.startswith("_")]
            raise unknown(f"name in {where}", attribute, names)
        return getattr(module, attribute)


def _split(location: str) -> tuple[str, str]:
    """The file or module, and the attribute if one is named. A path may hold a colon."""
    if location.endswith(".py") or ":" not in location:
        return location, ""
    where, _, attribute = location.rpartition(":")
    return where, attribute


def _import_module(name: str) -> ModuleType:
    if not name.startswith("opconform."):
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        nearby = [str(file) for file in path.parent.glob("*.py")]
        raise unknown("file", str(path), nearby)
    # As for a script, its neighbours can be imported. Its own name may be anything, even torch.py,
    # so its folder comes last and it gets a name of its own.
    sys.path.append(str(path.resolve().parent))
    specification = importlib.util.spec_from_file_location(
        f"_opconform_{path.stem}", path.resolve()
    )
    assert specification is not None
    assert specification.loader is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def _only_backend(module: ModuleType, where: str) -> Backend:
    found = {value: name for name, value in vars(module).items() if isinstance(value, Backend)}
    if not found:
        raise UsageError('It makes no Backend: write backend = opconform.Backend("name").')
    if len(found) > 1:
        choices = " or ".join(f"{where}:{name}" for name in found.values())
        raise UsageError(f"It holds {len(found)} backends. Choose {choices}.")
    return next(iter(found))
