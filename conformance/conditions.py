"""Conditions on named choices: the cases in which a known failure is excused."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import comb, isfinite, prod
from typing import Any

from opconform.conformance.cases.case import Case
from opconform.conformance.cases.space import Plan
from opconform.reports.results import Conditions
from opconform.spec.choices import Description, Only, Option, Size
from opconform.spec.errors import UsageError, unknown

_SIZE_TESTS: dict[str, Callable[[int, int], bool]] = {
    "min": lambda size, least: size >= least,
    "max": lambda size, most: size <= most,
    "multiple_of": lambda size, step: size % step == 0,
    "not_multiple_of": lambda size, step: size % step != 0,
}
_WIDTHS = (256, 128, 64, 32, 16, 8, 4, 2)
# A condition that shrinking did not find must be this unlikely to fit the failures by chance.
COINCIDENCE = 1e-4
# A kernel that flattens its tensors fails by their size, which no one choice gives.
ELEMENTS = Size("elements")


def with_elements(
    description: Description, shapes: Iterable[Sequence[int]], attributes: Mapping[str, Any]
) -> Description:
    """The choices, and the size of the largest input, or else of the shape that is asked for."""
    sizes = [*map(prod, shapes)] or [prod(attributes.get("shape", ()))]
    return {ELEMENTS.name: max(sizes), **description}


def choices_of(case: Plan | Case) -> Description:
    """All that conditions can name."""
    if isinstance(case, Plan):
        shapes = (tensor.shape for tensor in case.call.present)
        return with_elements(case.description, shapes, case.call.attributes)
    shapes = (placed.placement.shape for placed in case.calls[0].tensors if placed)
    return with_elements(case.description, shapes, case.calls[0].attributes)


def spelled(value: Any) -> Any:
    """A choice's value as both TOML and JSON can hold it, and as `==` can tell it from others."""
    if isinstance(value, list | tuple):
        return [*map(spelled, value)]
    if isinstance(value, dict):
        return {name: spelled(each) for name, each in value.items()}
    if isinstance(value, float) and (not isfinite(value) or str(value) == "-0.0"):
        return str(value)
    return value if isinstance(value, str | int | float) else str(value)


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


def _holds(value: Any, condition: Any) -> bool:
    if not isinstance(condition, dict):
        return spelled(value) in _listed(condition)
    return all(
        not _holds(value, operand)
        if test == "not"
        else isinstance(value, int | float) and _SIZE_TESTS[test](value, operand)  # type: ignore[arg-type]
        for test, operand in condition.items()
    )


def meets(description: Description, when: Conditions) -> bool:
    return all(name in description and _holds(description[name], when[name]) for name in when)


def check_conditions(when: Conditions, pinned: Description) -> None:
    """Raises unless the conditions are well formed, and the pinned case meets them."""
    for name, condition in when.items():
        if name not in pinned:
            raise unknown("choice", name, pinned)
        for test, operand in condition.items() if isinstance(condition, dict) else ():
            if test not in ("not", *_SIZE_TESTS):
                raise unknown(f"test of {name}", test, ("not", *_SIZE_TESTS))
            if test == "not" and isinstance(operand, dict):
                raise UsageError(f"{name}.not takes a value or a list of them.")
            least = 1 if test.endswith("multiple_of") else 0
            if test != "not" and not (type(operand) is int and operand >= least):
                raise UsageError(f"{name}.{test} takes a size, not {operand!r}.")
        if not _holds(pinned[name], condition):
            raise UsageError(
                f"Its pinned case has {name} = {spelled(pinned[name])!r}, outside its conditions."
            )


def learn_conditions(failed: Sequence[Plan], passed: Sequence[Plan], only: Only) -> Conditions:
    """Conditions that all the failed plans meet, and few of the others. The smallest is first."""
    smallest = failed[0]
    choices = {**smallest.choices, ELEMENTS.name: ELEMENTS}
    failing, rest = [*map(choices_of, failed)], [*map(choices_of, passed)]
    seen = {
        name: [spelled(each[name]) for each in failing]
        for name in choices
        if all(name in each for each in failing)
    }
    when: Conditions = {}

    def require(name: str, condition: Any) -> None:
        both = isinstance(when.get(name), dict) and isinstance(condition, dict)
        when[name] = when[name] | condition if both else condition
        rest[:] = [description for description in rest if meets(description, {name: condition})]

    # Another kernel of the cell must not shelter behind this one's failure.
    for name in seen.keys() & only:
        if all(value in spelled(only[name]) for value in seen[name]):
            require(name, _one_of(spelled(only[name])))
    # What shrinking could not do without needs no more evidence.
    needed = [name for name in smallest.peculiarities if name in seen and name not in when]
    for name in needed:
        choice = smallest.choices[name]
        if isinstance(choice, Size) and not any(seen[name]):
            require(name, 0)
        elif isinstance(choice, Size) and min(seen[name]) > choice.simplest:
            require(name, {"min": min(seen[name])})
    if not any(isinstance(choices[name], Size) for name in when.keys() - only.keys()):
        least = min(seen[ELEMENTS.name])
        if smaller := [each[ELEMENTS.name] for each in rest if 0 < each[ELEMENTS.name] < least]:
            require(ELEMENTS.name, {"min": max(smaller) + 1})
    for name in needed:
        if isinstance(choice := smallest.choices[name], Option):
            tried = [choice.simplest, *(each[name] for each in rest if name in each)]
            if innocent := _distinct(v for v in spelled(tried) if v not in seen[name]):
                require(name, _excluding(choice, innocent, seen[name]))
    while rest:
        options = [
            (ways * _chance(len(failed), rest, {name: condition}), name, condition)
            for name, values in seen.items()
            if name not in when or (isinstance(when[name], dict) and "not" not in when[name])
            for condition, ways in _proposals(choices[name], values, rest)
        ]
        best = min(options, key=lambda option: option[0], default=None)
        if best is None or best[0] > COINCIDENCE:
            break
        require(*best[1:])
    return {name: when[name] for name in seen if name in when}


def _proposals(
    choice: Size | Option, failing: list[Any], rest: list[Description]
) -> Iterator[tuple[Any, int]]:
    """Conditions that the failing values meet, each with the number of others like it."""
    passing = [spelled(each[choice.name]) for each in rest if choice.name in each]
    if isinstance(choice, Size):
        most = max(failing)
        if larger := [size for size in passing if size > most]:
            yield {"max": min(larger) - 1}, len(set(passing))
        for width in _WIDTHS:
            if all(size % width for size in failing):
                yield {"not_multiple_of": width}, len(_WIDTHS)
            elif not any(size % width for size in failing):
                yield {"multiple_of": width}, len(_WIDTHS)
    elif choice.role in ("operator", "layout"):  # with values, another seed has other luck
        guilty = _distinct(failing)
        if innocent := _distinct(v for v in passing if v not in guilty and passing.count(v) > 1):
            yield _excluding(choice, innocent, guilty), comb(len(guilty + innocent), len(guilty))


def _chance(failures: int, rest: list[Description], when: Conditions) -> float:
    """That no plan which `when` excludes would have failed, if failures fell anywhere."""
    excluded = sum(not meets(description, when) for description in rest)
    return prod((len(rest) - i) / (len(rest) + failures - i) for i in range(excluded))


def _excluding(choice: Option, innocent: list[Any], guilty: list[Any]) -> Any:
    """The guilty values by name, unless some value on offer has not been tried."""
    listed = spelled(choice.common + choice.rare)
    if choice.span:  # another seed draws other values from it, and those tried are many
        innocent = [value for value in innocent if value in listed] or innocent
    elif all(value in innocent + guilty for value in listed):
        return _one_of(_distinct(guilty))
    return {"not": _one_of(innocent)}


def _one_of(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 and not isinstance(values[0], list) else values


def _distinct(values: Any) -> list[Any]:
    return list({repr(value): value for value in values}.values())
