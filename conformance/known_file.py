"""Reads a known-failures file, with the pinned cases that it names."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from opconform.conformance.conditions import check_conditions, spelled, with_elements
from opconform.conformance.toml_files import read_toml
from opconform.reports.results import KINDS, Conditions, Kind
from opconform.reports.text import printable
from opconform.spec.dtypes import dtype_of
from opconform.spec.errors import UsageError, unknown

TABLE, WHAT = "known", "the known failures"
KEYS = ("op", "dtype", "kind", "when", "reason", "case")


@dataclass
class Entry:
    op: str
    dtype: str
    kind: Kind
    reason: str
    case: str  # relative to the file as written, and to the working folder once read
    when: Conditions = field(default_factory=dict)
    pinned: bytes = b""  # the case itself, since a worker may be on another machine


@dataclass
class _Tensor:
    shape: list[int]


@dataclass
class _Call:
    tensors: list[_Tensor | None]
    attributes: dict[str, Any]


@dataclass
class _Pinned:
    """As much of a stored case as can be checked before the backend is loaded."""

    op: str
    dtype: str
    choices: dict[str, Any]
    calls: Annotated[list[_Call], msgspec.Meta(min_length=1)]


def read_known(name: str | Path) -> list[Entry]:
    path = Path(name)
    entries = []
    for number, table in enumerate(_tables(path), 1):
        try:
            entries.append(_entry(table, path.parent))
        except (UsageError, msgspec.ValidationError) as error:
            about = f" ({table['op']})" if "op" in table else ""
            raise UsageError(f"{path}, entry {number}{about}: {error}") from None
    return entries


def _tables(path: Path) -> list[dict[str, Any]]:
    document = read_toml(path, WHAT)
    for key in document.keys() - {TABLE}:
        raise UsageError(f"{path}: {unknown('table', key, [TABLE])}")
    tables = document.get(TABLE, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{path}: each entry starts with [[{TABLE}]], in double brackets.")
    return tables


def _entry(table: dict[str, Any], folder: Path) -> Entry:
    for key in table.keys() - KEYS:
        raise unknown("key", key, KEYS)
    if "kind" in table and table["kind"] not in KINDS:
        raise unknown("kind", table["kind"], KINDS)
    entry = msgspec.convert(table, Entry)
    if not entry.reason.strip():
        raise UsageError("It has no reason.")
    entry.dtype, entry.when = dtype_of(entry.dtype).name, spelled(entry.when)
    entry.reason = printable(entry.reason)
    entry.case = str(folder / entry.case.replace("\\", "/"))
    try:
        entry.pinned = Path(entry.case).read_bytes()
        pinned = msgspec.convert(json.loads(entry.pinned), _Pinned)
    except OSError as error:
        raise UsageError(f"Cannot read its pinned case {entry.case}: {error.strerror}.") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{entry.case} is not a stored case: {error}") from None
    if (pinned.op, pinned.dtype) != (entry.op, entry.dtype):
        raise UsageError(f"Its pinned case is of {pinned.op} in {pinned.dtype}.")
    choices = {n: v.get("float") if isinstance(v, dict) else v for n, v in pinned.choices.items()}
    shapes = (tensor.shape for tensor in pinned.calls[0].tensors if tensor)
    check_conditions(entry.when, with_elements(choices, shapes, pinned.calls[0].attributes))
    return entry
