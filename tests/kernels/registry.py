"""The lists of kernels, and the decorators that add to them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import opconform
from tests.kernels.witness import Call

FLOATS = ["float64", "float32", "float16", "bfloat16"]
HALVES = ["float16", "bfloat16"]
CAUSES = (
    *("layout", "alignment", "tail", "size", "attribute", "dropped_term", "accumulator", "tf32"),
    *("rounding", "overflow", "special_values", "subnormal", "stale_cache", "aliasing"),
    *("modified_input", "out", "form", "random"),
)


@dataclass(frozen=True)
class Entry:
    """`keywords` are for `opconform.check`. A fault is present in each of their `dtypes`."""

    name: str
    op: str
    function: Callable
    keywords: dict
    batch: int
    cause: str = ""
    trigger: str = ""
    source: str = ""  # the library whose bug report gave the kind of fault
    witness: Call | None = None

    @property
    def number(self) -> int:
        """Arbitrary, and unchanged when other kernels are added."""
        return zlib.crc32(self.name.encode())

    def dtype_for(self, seed: int) -> str:
        dtypes = self.keywords["dtypes"]
        return dtypes[(self.number // 7 + seed) % len(dtypes)]

    def check(self, seed: int, **changes):
        """Checks one dtype; successive seeds take the dtypes in turn."""
        keywords = {**self.keywords, "dtypes": [self.dtype_for(seed)], **changes}
        return opconform.check(self.op, self.function, seed=seed, **keywords)


FAULTY: list[Entry] = []
SOUND: list[Entry] = []


def register(entry: Entry) -> None:
    assert entry.cause in ("", *CAUSES)
    assert all(entry.name != other.name for other in FAULTY + SOUND)
    (FAULTY if entry.cause else SOUND).append(entry)


def _first_batch(op, keywords, *labels):
    def decorator(function):
        register(Entry(function.__name__, op, function, {"dtypes": FLOATS, **keywords}, 1, *labels))
        return function

    return decorator


def faulty(op, cause, trigger, **keywords):
    return _first_batch(op, keywords, cause, trigger)


def sound(op, **keywords):
    return _first_batch(op, keywords)
