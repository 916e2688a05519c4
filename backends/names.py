"""The backends that can be asked for by name."""

import re
from dataclasses import dataclass
from importlib.metadata import entry_points

from opconform.backends.requirements import Requirements


@dataclass(frozen=True)
class Named:
    """A backend that can be asked for by name."""

    location: str
    requirements: Requirements


def _built_in(location: str, *modules: str, gpu: bool = False) -> Named:
    return Named(f"opconform.backends.{location}", Requirements(modules, gpu))


BUILT_IN = {
    "cpu": _built_in("cpu:backend"),
    "cuda": _built_in("cuda.backend:backend", "cupy", gpu=True),
    "torch": _built_in("pytorch.backend:backend", "torch"),
    "torch-native": _built_in("pytorch.backend:native", "torch"),
    "torch-cuda": _built_in("pytorch.backend:cuda", "torch", gpu=True),
    "paddle": _built_in("paddlepaddle.backend:eager", "paddle"),
    "paddle-onednn": _built_in("paddlepaddle.backend:onednn", "paddle"),
    "paddle-cuda": _built_in("paddlepaddle.backend:cuda", "paddle", gpu=True),
    "jax": _built_in("xla.backend:backend", "jax"),
    "onnxruntime": _built_in("ort.backend:backend", "onnxruntime", "onnx"),
}


def named_backends() -> dict[str, Named]:
    """The built-in backends, then those that installed packages offer."""
    return BUILT_IN | {
        entry.name: Named(entry.value, Requirements((re.split(r"[.:\s]", entry.value)[0],)))
        for entry in entry_points(group="opconform.backends")
        if entry.name not in BUILT_IN
    }


def is_name(source: str) -> bool:
    """Whether `source` can only mean a backend that is installed, and no other code."""
    return ":" not in source and not source.endswith(".py")
