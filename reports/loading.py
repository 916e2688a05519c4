"""Reads results.json, and states its JSON Schema."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from opconform.reports.results import FORMAT, Results
from opconform.spec.errors import UsageError

LARGEST_FILE = 2**30


def results_file(path: Path) -> Path:
    """An output folder stands for its results."""
    return path / "results.json" if path.is_dir() else path


def read_results(path: Path) -> Results:
    document = _document(path)
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise UsageError(f"{path} does not hold opconform's results: it has no format number.")
    if version > FORMAT:
        raise UsageError(
            f"{path} has format {version}, which is newer than this release's {FORMAT}. "
            "Upgrade opconform."
        )
    try:
        results = msgspec.convert(document, Results)
        results.to_json().encode()  # NaN and lone surrogates are no JSON, but get this far
    except (msgspec.ValidationError, UsageError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} does not hold valid results: {error}") from None
    for name, count in Counter(cell.name for cell in results.cells).most_common(1):
        if count > 1:
            raise UsageError(f"{path} does not hold valid results: it has {name} twice.")
    return results


def _document(path: Path) -> Any:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UsageError(f"{path} is past the limit of {LARGEST_FILE >> 30} GiB for results.")
        raw = path.read_bytes()
        return json.loads(raw)
    except OSError as error:
        raise UsageError(f"Cannot read the results {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        if not raw.strip():
            raise UsageError(f"{path} is empty. Was it truncated in a copy?") from None
        trouble = "is truncated or damaged" if raw.lstrip().startswith(b"{") else "is not JSON"
        raise UsageError(f"{path} {trouble}: {error}.") from None


def results_schema() -> str:
    _, definitions = msgspec.json.schema_components([Results])
    root = definitions.pop("Results")
    root["properties"] = {"format": {"const": FORMAT}, **root["properties"]}
    root["required"] = ["format", *root["required"]]
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **root}
    return json.dumps({**schema, "$defs": definitions}, indent=1)
