"""Finds which attributes, layouts, values and earlier calls a failure needs."""

import json
from collections.abc import Collection
from typing import Any

from opconform.conformance.cases.space import CHANGED, CHUNKS, MANY_SEEDS, MIRRORED, SAME
from opconform.conformance.diagnosis.probing import Prober
from opconform.spec.choices import Option

MOST_ALTERNATIVES = 7
MOST_LISTED = 3
_VALUES = {
    "nan": "a NaN among the inputs",
    "infinity": "an infinite input",
    "subnormal": "a subnormal input",
    "specials": "special values (zeros, the largest and smallest, infinities or NaN)",
    "every": "particular bit patterns",
    "wide": "very large or very small values",
    "huge": "very large values",
    "tiny": "very small values",
    "round": "special values against one round number",
    "two values": "many equal values",
    "opposed": "large operands of opposite signs",
    "peaks": "an extreme at the edge of a block",
    "ramp": "values that rise or fall along an axis",
    "uneven": "rows of unlike scale or level",
    "gaps": "long runs of masked or zero elements",
    "spread": "values of unlike magnitudes",
    "offset": "a large mean with a small spread",
    "midpoints": "results at or near a rounding tie",
    "ties": "zeros, kinks or equal values",
    "constant": "a constant input",
    "sorted": "terms sorted by sign",
    "positive": "positive values",
    "negative": "negative values",
    "medley": "unusual values",
}
_BROADCAST = {
    frozenset({"y", "both"}): "y is broadcast",
    frozenset({"y"}): "y is broadcast",
    frozenset({"x", "both"}): "x is broadcast",
    frozenset({"x"}): "x is broadcast",
    frozenset({"both"}): "x and y are both broadcast",
    frozenset({"x", "y", "both"}): "x or y is broadcast",
    frozenset({"neither"}): "neither is broadcast",
}


def spelled(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else str(value)


def values_need(prober: Prober) -> str | None:
    """Whole numbers and combs only make a fault easier to see, so they are not named."""
    kind = prober.plan.description.get("values")
    if kind not in _VALUES or prober.fails_at("values", "normal", patience=2) is not False:
        return None
    return _VALUES[kind]


def option_needs(prober: Prober, sizes: Collection[str]) -> list[str]:
    """`sizes` are those that the failure needs. An option that removes one says nothing more."""
    options = [choice for choice in prober.plan.choices.values() if isinstance(choice, Option)]
    needs = (
        _operator_need(prober, option, sizes)
        if option.role == "operator"
        else _need(prober, option)
        for option in options
        if option.role != "values"
    )
    return [need for need in needs if need]


def _need(prober: Prober, option: Option) -> str | None:
    value = prober.plan.description[option.name]
    if value == option.simplest or prober.fails_at(option.name, option.simplest) is not False:
        return None
    if option.role == "layout":
        others = [x for x in option.common if x != value and prober.fails_at(option.name, x)]
        layouts = "not contiguous" if len(others) >= MOST_LISTED else " or ".join((value, *others))
        return f"{option.name.removesuffix('_layout')} is {layouts}"
    if value in (CHUNKS, SAME, MIRRORED):
        return str(value)
    if value.startswith(CHANGED):
        return f"an earlier call with {value}"
    return None if value == MANY_SEEDS else f"a second call, on {value}"


def _operator_need(prober: Prober, option: Option, sizes: Collection[str]) -> str | None:
    name, operator = option.name, prober.examiner.space.operator
    value = prober.plan.description[name]

    def is_comparable(other: Any) -> bool:
        plan = prober.varied({name: other})
        if plan is None or repr(other) == repr(value) or (name, other) == ("rank", 0):
            return False
        return all(plan.description.get(size) == prober.plan.description[size] for size in sizes)

    others = list(filter(is_comparable, option.common))[:MOST_ALTERNATIVES]
    verdicts = [(other, prober.fails_at(name, other)) for other in others]
    failing = [value, *(other for other, fails in verdicts if fails)]
    passing = [other for other, fails in verdicts if fails is False]
    is_minor = name not in (*operator.attributes, *operator.tensors, "broadcast")
    is_plain = name != "rank" and (len(failing) > 1 or value == option.simplest)
    if not passing or (is_minor and (is_plain or len(failing) > 2)):
        return None
    if name in operator.tensors and not (None in option.common and None not in passing):
        return f"{name} is given" if value else f"{name}=None"
    if name == "broadcast" and frozenset(failing) in _BROADCAST:
        return _BROADCAST[frozenset(failing)]
    if len(failing) > MOST_LISTED and len(passing) < len(failing):
        return f"{name} other than {' or '.join(map(spelled, passing))}"
    more = " or others" * (len(failing) > MOST_LISTED)
    return f"{name}={' or '.join(map(spelled, failing[:MOST_LISTED]))}{more}"
