"""What backends need of this machine, found out without importing a framework."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec

from opconform.spec.errors import UsageError

NO_DRIVER = "It needs an NVIDIA driver, and this machine has none."


@dataclass(frozen=True)
class Library:
    """A module, the extras that install it, and the distributions that it may come in."""

    module: str
    extras: tuple[str, ...]
    distributions: tuple[str, ...]
    last_python: tuple[int, int] | None = None  # where its builds lag behind Python

    @property
    def advice(self) -> str:
        commands = " or ".join(f'pip install "opconform[{extra}]"' for extra in self.extras)
        advice = f"It needs {self.module}, which is not installed: {commands}"
        if self.last_python and sys.version_info[:2] > self.last_python:
            advice += " (if pip finds no build, use Python {}.{})".format(*self.last_python)
        return advice

    @property
    def release(self) -> str:
        """The distribution and its version; only the module's name for a build of one's own."""
        return next(filter(None, map(_installed, self.distributions)), self.module)


@cache
def _installed(name: str) -> str | None:
    return next((f"{name} {found.version}" for found in metadata.distributions(name=name)), None)


LIBRARIES = {
    library.module: library
    for library in (
        Library("cupy", ("cuda13", "cuda12"), ("cupy-cuda13x", "cupy-cuda12x", "cupy")),
        Library("jax", ("jax",), ("jax",)),
        Library("onnx", ("onnxruntime",), ("onnx",)),
        Library("onnxruntime", ("onnxruntime",), ("onnxruntime", "onnxruntime-gpu"), (3, 14)),
        Library("paddle", ("paddle",), ("paddlepaddle-gpu", "paddlepaddle"), (3, 13)),
        Library("torch", ("torch",), ("torch",)),
    )
}


@contextmanager
def naming_the_extra() -> Iterator[None]:
    """Turns the failed import of an optional library into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in LIBRARIES:
            raise
        raise UsageError(LIBRARIES[error.name].advice) from None


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _is_cpu_build(release: str) -> bool:
    return release.endswith("+cpu") or release.startswith("paddlepaddle ")


@dataclass(frozen=True)
class Requirements:
    modules: tuple[str, ...] = ()
    gpu: bool = False

    @property
    def releases(self) -> list[str]:
        return [LIBRARIES[module].release for module in self.modules if module in LIBRARIES]

    def obstacle(self) -> str | None:
        """Why the backend cannot load. None does not promise that it can."""
        for module in self.modules:
            if find_spec(module) is None:
                library = LIBRARIES.get(module)
                return library.advice if library else f"Its module {module} is not installed."
        if not self.gpu:
            return None
        for release in filter(_is_cpu_build, self.releases):
            return f"{release} is built without CUDA."
        return None if has_nvidia_driver() else NO_DRIVER
