"""An operator's specification in words, from the same declarations that generate its cases."""

import re
import textwrap
from collections.abc import Iterator
from math import inf

from opconform.spec.catalogue import catalogue
from opconform.spec.choices import Choice, Option, Size
from opconform.spec.domain import Picker, Tensor
from opconform.spec.dtypes import DType
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import tolerance

MOST_VALUES_SHOWN = 8
WIDTH = 100


def _quoted(value: object) -> str:
    return repr(value).replace("'", '"')


def _describe_choice(choice: Choice | None) -> str:
    if not isinstance(choice, Option):
        return "a size"
    values = [*map(_quoted, choice.common + choice.rare)]
    more = f" and {len(values) - MOST_VALUES_SHOWN} more" * (len(values) > MOST_VALUES_SHOWN)
    return ", ".join(values[:MOST_VALUES_SHOWN]) + more


def _describe_tensor(tensor: Tensor, cell: DType) -> str:
    values, notes = tensor.values, ["optional"] * tensor.optional
    if tensor.dtype is not cell:
        notes.append(tensor.dtype.name)
    if tensor.dtype.is_float and (values.low > -inf or values.high < inf):
        notes.append(f"{'' if values.binding else 'mostly '}in [{values.low:g}, {values.high:g}]")
    return f"{tensor.name} {tensor.shape}" + (f" ({', '.join(notes)})" if notes else "")


def _example(operator: Operator) -> str:
    """A small call whose sizes all differ, so that it shows which axis is which."""
    sizes = iter(range(2, 100))
    pick = Picker(
        operator.dtypes[0], lambda c: next(sizes) if isinstance(c, Size) else c.simplest, {}
    )
    call = operator.domain(pick)
    tensors = (_describe_tensor(tensor, pick.dtype) for tensor in call.tensors)
    attributes = (f"{name}={_quoted(value)}" for name, value in call.attributes.items())
    return ", ".join((*tensors, *attributes))


def _domain(operator: Operator) -> Iterator[str]:
    choices = operator.choices
    yield f"for example: {_example(operator)}"
    if sizes := [name for name, choice in choices.items() if isinstance(choice, Size)]:
        yield f"sizes: {', '.join(sizes)}"
    for name, choice in choices.items():
        if isinstance(choice, Option):
            yield f"{name}: {_describe_choice(choice)}"


def _tolerance(operator: Operator, dtype: DType) -> str:
    if operator.accuracy is Accuracy.RANDOM:
        return "the law as rounded to the dtype"
    if operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED):
        return "exact"
    if not dtype.is_float:
        return "exact, where the result is an integer"
    return (
        f"steps in {tolerance(dtype).compute} or wider, then one rounding "
        f"(relative error 2^-{dtype.digits})"
    )


def _tolerances(operator: Operator) -> list[str]:
    alike: dict[str, list[str]] = {}
    for dtype in operator.dtypes:
        alike.setdefault(_tolerance(operator, dtype), []).append(dtype.name)
    return [f"{', '.join(names)}: {text}" for text, names in alike.items()]


def _sections(operator: Operator) -> dict[str, list[str]]:
    names = (operator.forward or operator).known_as
    prefix = "the gradient of " * bool(operator.forward)
    sections = {
        "Domain": [*_domain(operator)],
        "Edge cases": [*operator.edges],
        f"Tolerance: {operator.accuracy.value}": _tolerances(operator),
        "Known as": [f"{library}: {prefix}{name}" for library, name in names.items()],
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def describe_operator(operator: Operator) -> str:
    """For the terminal."""
    paragraphs = [operator.signature, textwrap.fill(operator.meaning, WIDTH)]
    for heading, lines in _sections(operator).items():
        filled = (
            textwrap.fill(x, WIDTH, initial_indent="  ", subsequent_indent="    ") for x in lines
        )
        paragraphs.append("\n".join([heading, *filled]))
    return "\n\n".join(paragraphs)


def _markdown(text: str) -> str:
    """Escapes what Markdown would read as emphasis, a tag or a link."""
    return re.sub(r"\*(?! )|(?<! )\*|<(?=\w)|(?<=\])\(|(?<!\w)_|_(?!\w)|\|", r"\\\g<0>", text)


def _entry(operator: Operator) -> Iterator[str]:
    gradient = catalogue().get(f"{operator.name}_grad")
    signatures = "\n".join(each.signature for each in (operator, gradient) if each)
    yield f"## {operator.name}"
    yield f"```text\n{signatures}\n```"
    yield _markdown(operator.meaning)
    sections = _sections(operator)
    if gradient:
        dtypes = ", ".join(dtype.name for dtype in gradient.dtypes)
        sections["Gradient"] = [f"{dtypes}: {gradient.accuracy.value}"]
    for heading, lines in sections.items():
        title, _, detail = heading.partition(": ")
        yield f"**{title}**" + f": {detail}" * bool(detail)
        yield "\n".join(f"- {_markdown(line)}" for line in lines)


def family_page(family: str) -> str:
    """A Markdown page on a family's operators. Each gradient goes with its operator."""
    members = [op for op in catalogue().values() if op.family == family and not op.forward]
    paragraphs = [
        f"# Operators: {family}",
        "<!-- Written by `python -m docs.operators.generate`. Edit spec/operators/ instead. -->",
        "[Conventions](../operators.md) hold for all of these. Each name under a domain can be "
        "restricted with `only=`; the values shown are those that cases are drawn from.",
        ", ".join(f"[{operator.name}](#{operator.name})" for operator in members),
        *(paragraph for operator in members for paragraph in _entry(operator)),
    ]
    return "\n\n".join(paragraphs) + "\n"
