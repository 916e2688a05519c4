"""Keeps text from users and backends harmless wherever it is shown."""

import re
from collections.abc import Mapping
from typing import Any

# Control characters drive terminals and are illegal in XML; lone surrogates cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_TESTS = {
    "not": "is not",
    "min": ">=",
    "max": "<=",
    "multiple_of": "is a multiple of",
    "not_multiple_of": "is not a multiple of",
}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def describe_conditions(when: Mapping[str, Any]) -> str:
    """The conditions of a known failure, in words."""

    def listed(values: Any) -> str:
        *others, last = map(str, values if isinstance(values, list) and values else [values])
        return f"{', '.join(others)} or {last}" if others else last

    clauses = [
        f"{name} {_TESTS.get(test, test)} {listed(operand)}"
        for name, condition in when.items()
        for test, operand in (
            condition if isinstance(condition, dict) else {"=": condition}
        ).items()
    ]
    return "; ".join(clauses) or "any case"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
