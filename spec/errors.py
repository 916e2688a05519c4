"""The error for misuse, and how it names what was probably meant."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """opconform was asked for something that it cannot do. The message names the cause."""


def unknown(what: str, name: object, valid: Iterable[str]) -> UsageError:
    """The error for a name that is not among the valid ones."""
    names = list(valid)
    message = f"Unknown {what} {name!r}."
    if nearest := difflib.get_close_matches(str(name), names, n=1, cutoff=0.4):
        message += f" Did you mean {nearest[0]!r}?"
    if 0 < len(names) <= 20:
        message += f" Valid: {', '.join(names)}."
    return UsageError(message)
