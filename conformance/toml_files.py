"""Reads the TOML files that people edit, and names the slips that editors make in them."""

import io
import json
import re
import tomllib
from pathlib import Path
from typing import Any

from opconform.spec.errors import UsageError

LARGEST_FILE = 2**24
_SLIPS = {
    "\\\\": "Write / in paths, or put them in single quotes.",
    "[“”‘’]": "Use straight quotes.",
    "\xa0": "It has a no-break space.",
}


def read_text(path: Path, what: str) -> str:
    """As editors save it: UTF-8 or UTF-16, with or without a byte order mark, and any newline."""
    try:
        with path.open("rb") as stream:
            raw = stream.read(LARGEST_FILE + 1)
        if len(raw) > LARGEST_FILE:
            raise UsageError(f"{path} is past the limit of {LARGEST_FILE >> 20} MiB.")
        return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except OSError as error:
        raise UsageError(f"Cannot read {what} {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path} is not UTF-8 on line {line}. Save it as UTF-8.") from None


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """`what` names the file in messages, as in "the shapes file"."""
    text = read_text(path, what)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    except ValueError as error:  # also an integer of thousands of digits
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        hints = "".join(f" {hint}" for slip, hint in _SLIPS.items() if re.search(slip, line))
        raise UsageError(f"{path} is not TOML: {error}.{hints}\n  {line[:200]}".rstrip()) from None
