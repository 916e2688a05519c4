"""Shapes files and presets: the sizes at which someone's model calls each operator."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product
from math import prod
from pathlib import Path
from typing import Any

from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.large.cutting import MEMORY_LIMIT, check_fits
from opconform.conformance.large.options import checked_option
from opconform.conformance.toml_files import read_toml
from opconform.spec.choices import Description, Option, Size, among, frozen
from opconform.spec.dtypes import DType, dtype_of
from opconform.spec.errors import UsageError, unknown
from opconform.spec.layouts import layout_named
from opconform.spec.operator import Operator

PRESETS = ("resnet50", "bert", "llama")
MOST_COMPLETIONS = 400
# Bytes held for each element of a case: copies of an input on the way, and a result's bounds.
INPUT_COPIES, RESULT_BYTES = 5, 40
_KINDS = {  # by effort; each is used where the operator has it
    "quick": ("normal",),
    "standard": ("normal", "balanced", "comb"),
    "thorough": ("normal", "balanced", "sorted", "comb", "offset", "spread"),
}


@dataclass(frozen=True)
class Entry:
    """One table of a shapes file."""

    op: str
    choices: Description
    dtypes: tuple[DType, ...]  # empty for all
    place: str  # for messages

    def covers(self, operator: Operator, dtype: DType) -> bool:
        names = (operator.name, operator.forward and operator.forward.name)
        return self.op in names and (dtype in self.dtypes or not self.dtypes)


def read_shapes(source: str, operators: Mapping[str, Operator]) -> list[Entry]:
    """`source` is a preset's name or a file."""
    entries = []
    for op, tables in _document(source).items():
        if op not in operators:
            raise UsageError(f"{source}: {unknown('operator', op, operators)}")
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            place = f"{source}, [[{op}]] number {number}"
            try:
                entries.append(_entry(operators[op], table, place))
            except UsageError as error:
                raise UsageError(f"{place}: {error}") from None
    if not entries:
        raise UsageError(f"{source} lists no shapes. Start each with its operator: [[matmul]].")
    return entries


def _document(source: str) -> dict[str, Any]:
    path = (
        Path(__file__).parent / "presets" / f"{source}.toml" if source in PRESETS else Path(source)
    )
    if not os.path.exists(path):
        raise UsageError(f"There is no shapes file {source}. Presets: {', '.join(PRESETS)}.")
    return read_toml(path, "the shapes file")


def _entry(operator: Operator, table: Any, place: str) -> Entry:
    if not isinstance(table, dict):
        raise UsageError("It should be a table of named sizes.")
    listed = table.pop("dtypes", [])
    dtypes = tuple(map(dtype_of, listed if isinstance(listed, list) else [listed]))
    for dtype in set(dtypes) - set(operator.dtypes):
        raise UsageError(f"{operator.name} is not defined for {dtype}.")
    choices = {name: _value(operator, name, value) for name, value in table.items()}
    return Entry(operator.name, choices, dtypes, place)


def _value(operator: Operator, name: str, value: Any) -> Any:
    layouts = [f"{tensor}_layout" for tensor in operator.tensors]
    if name in layouts:
        return layout_named(value)
    if name not in operator.choices:
        raise unknown("key", name, [*operator.choices, "dtypes", *layouts])
    if isinstance(operator.choices[name], Size) and (type(value) is not int or value < 0):
        raise UsageError(f"{name} is a size, and {value!r} is not one.")
    if name == "dtype" and value != "None":
        return dtype_of(value).name
    plain = None if value == "None" else frozen(value)  # TOML has no null
    return plain if name == "dtype" else checked_option(operator, name, plain)


def space_for(space: Space, entry: Entry) -> Space:
    """The space, held to those of the entry's attributes that it would not offer by itself."""
    unusual = {
        name: (value,)
        for name, value in entry.choices.items()
        if isinstance(choice := space.operator.choices.get(name), Option)
        and not choice.lists(value)
    }
    return replace(space, only={**unusual, **space.only})


def _completions(space: Space, entry: Entry) -> Iterator[Description]:
    """The entry with each setting of the choices, such as the rank, that its sizes imply."""
    operator = space.operator
    implied = [
        choice
        for name, choice in operator.choices.items()
        if isinstance(choice, Option)
        and name not in (*entry.choices, *operator.attributes, *operator.tensors)
    ]
    for values in product(*(choice.common + choice.rare for choice in implied)):
        yield {choice.name: x for choice, x in zip(implied, values, strict=True)} | entry.choices


def _unmet(plan: Plan | None, entry: Entry) -> list[str]:
    chosen = plan.description if plan else {}
    wanted = entry.choices.items()
    return [name for name, x in wanted if name not in chosen or not among(chosen[name], (x,))]


def plan_for(space: Space, entry: Entry) -> Plan:
    """Raises UsageError if the entry is outside the space, or past the memory limit."""
    unmet = list(entry.choices)
    for description in islice(_completions(space, entry), MOST_COMPLETIONS):
        try:
            plan = space.described(description)
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            break  # an attribute of the wrong form
        if plan is not None and not _unmet(plan, entry):
            _check_memory(space.operator, plan, entry)
            return plan
        unmet = min(unmet, _unmet(plan, entry), key=len)
    given = ", ".join(f"{name} = {entry.choices[name]!r}" for name in unmet)
    raise UsageError(
        f"{entry.place}: {space.operator.name} cannot have {given}. "
        f"`opconform spec {entry.op}` shows its domain."
    )


def _check_memory(operator: Operator, plan: Plan, entry: Entry) -> None:
    tensors = plan.call.present
    results = sum(x.size for x in tensors[1:]) if operator.forward else prod(plan.call.result)
    needed = INPUT_COPIES * sum(x.size * x.dtype.size for x in tensors) + RESULT_BYTES * results
    if needed > MEMORY_LIMIT:
        raise UsageError(
            f"{entry.place}: in {tensors[0].dtype if tensors else 'memory'} this case needs about "
            f"{needed / 2**30:.3g} GiB, past the limit of {MEMORY_LIMIT >> 30} GiB."
        )
    shapes = [x.shape if x.present else None for x in plan.call.tensors]
    try:
        check_fits(operator, shapes, plan.call.attributes)
    except UsageError as error:
        raise UsageError(f"{entry.place}: {error}") from None


def plans_for(space: Space, entry: Entry, effort: str, seed: int) -> list[Plan]:
    """The entry's case with each kind of values that suits a large tensor."""
    first = plan_for(space, entry)
    varied = (space.described({**first.description, "values": kind}) for kind in _KINDS[effort])
    distinct = {repr(plan.description): plan for plan in varied if plan}
    return [plan.seeded(seed, space.dtype) for plan in distinct.values()]
