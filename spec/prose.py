"""An operator's specification in words, from the same declarations that generate its cases."""

import textwrap

from opconform.spec.choices import Choice, Size
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import tolerance

MOST_VALUES_SHOWN = 8


def describe_choice(choice: Choice) -> str:
    if isinstance(choice, Size):
        return "a size"
    values = [*map(repr, choice.common + choice.rare)]
    more = f" and {len(values) - MOST_VALUES_SHOWN} more" * (len(values) > MOST_VALUES_SHOWN)
    return ", ".join(values[:MOST_VALUES_SHOWN]) + more


def describe_tolerances(operator: Operator) -> list[str]:
    lines = []
    for dtype in operator.dtypes:
        if not dtype.is_float:
            lines.append(f"{dtype}: exact")
        elif operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED):
            lines.append(f"{dtype}: exact, or the nearest value where one is converted")
        else:
            row = tolerance(dtype)
            lines.append(
                f"{dtype}: steps in {row.compute} or wider, "
                f"then one rounding (relative error 2^-{dtype.digits})"
            )
    return lines


def describe_operator(operator: Operator) -> str:
    sections = {
        "Domain": [f"{name}: {describe_choice(each)}" for name, each in operator.choices.items()],
        "Edge cases": list(operator.edges),
        f"Tolerance: {operator.accuracy.value}": describe_tolerances(operator),
        "Known as": [f"{library}: {name}" for library, name in operator.known_as.items()],
    }
    paragraphs = [operator.signature, textwrap.fill(operator.meaning, 100)]
    for heading, lines in sections.items():
        filled = [
            textwrap.fill(x, 100, initial_indent="  ", subsequent_indent="    ") for x in lines
        ]
        if lines:
            paragraphs.append("\n".join([heading, *filled]))
    return "\n\n".join(paragraphs)
