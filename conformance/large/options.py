"""Checks the form of a value that someone gives an option, which may be one that no case has."""

from typing import Any

from opconform.spec.choices import Option
from opconform.spec.errors import UsageError, unknown
from opconform.spec.operator import Operator


def checked_option(operator: Operator, name: str, value: Any) -> Any:
    """The value, with a single axis made a tuple. Raises UsageError for a wrong word or form."""
    choice = operator.choices.get(name)
    if not isinstance(choice, Option) or operator.reference is not None:
        return value
    offered = choice.common + choice.rare
    words = [option for option in offered if isinstance(option, str)]
    if (isinstance(value, str) or len(words) == len(offered)) and value not in words:
        if words:
            raise unknown(f"{name} of {operator.name}", value, words)
        raise UsageError(f"{name} of {operator.name} is not a string: give it as {offered[0]!r}.")
    if type(value) is int and all(isinstance(x, tuple | str | None) for x in offered):
        example = next((x for x in offered if isinstance(x, tuple)), None)
        if name == "axis":
            return (value,)
        raise UsageError(f"{name} of {operator.name} has an entry for each axis, as in {example}.")
    return value
