"""An operator as the specification states it."""

import inspect
import random
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

from opconform.spec.choices import Choice, Infeasible, Option
from opconform.spec.domain import Call, Picker, Tensor
from opconform.spec.dtypes import EVERY_FLOAT, FLOATS, DType
from opconform.spec.tolerances import MODERATE_EXPONENT

type Domain = Callable[[Picker], Call]
ELEMENTWISE_FAMILIES = ("unary", "activations", "binary")


class Accuracy(Enum):
    """How an operator's result is judged."""

    EXACT = "exact, the sign of zero included"
    SELECTED = "exact; the sign of zero is not judged"
    ONE_STEP = "one operation and its rounding, over the whole range of the dtype"
    WHOLE_RANGE = "the bound derived from the reference, over the whole range of the dtype"
    MODERATE_RANGE = (
        "the bound derived from the reference, on inputs that are zero or within "
        f"2^±{MODERATE_EXPONENT}"
    )
    RANDOM = "the distribution of the samples"


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    family: str
    domain: Domain
    meaning: str
    accuracy: Accuracy
    dtypes: tuple[DType, ...] = FLOATS
    edges: tuple[str, ...] = ()
    sums: bool = False  # a sum of products of the inputs, so exact on small integers
    known_as: Mapping[str, str] = field(default_factory=dict)
    forward: "Operator | None" = None  # set on a gradient
    constants: tuple[str, ...] = ()  # float tensors for which its gradient returns None
    reference: Callable[..., Any] | None = None  # of an operator from outside the catalogue

    @cached_property
    def _simplest_call(self) -> Call:
        return self.domain(Picker(self.dtypes[0], lambda choice: choice.simplest, {}))

    @cached_property
    def tensors(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self._simplest_call.tensors)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(self._simplest_call.attributes)

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether, on tensors of one shape, each element's result needs only that element."""
        return self.family in ELEMENTWISE_FAMILIES and "data_format" not in self.attributes

    @property
    def signature(self) -> str:
        keywords = ("*", *self.attributes) if self.attributes else ()
        return f"{self.name}({', '.join((*self.tensors, *keywords))})"

    @cached_property
    def choices(self) -> dict[str, Choice]:
        """Every named choice of the domain, with every value that it was seen to offer."""
        rng = random.Random(0)

        def decide(choice: Choice) -> Any:
            return rng.choice(choice.common + choice.rare[:1]) if isinstance(choice, Option) else 4

        seen = []
        for attempt in range(200):
            pick = Picker(self.dtypes[attempt % len(self.dtypes)], decide, {})
            with suppress(Infeasible):
                self.domain(pick)
                seen.append(pick.choices)
        return merged_choices(seen)


def merged_choices(seen: Iterable[Mapping[str, Choice]]) -> dict[str, Choice]:
    """Each choice once, and each option with all the values that it offered."""
    forms: dict[str, list[Choice]] = {}
    for choices in seen:
        for name, choice in choices.items():
            if name not in forms:
                forms[name] = [choice]
            elif isinstance(choice, Option) and choice not in forms[name]:
                forms[name].append(choice)
    return {name: _merged(*each) for name, each in forms.items()}


def _merged(first: Choice, *others: Choice) -> Choice:
    if not others or not isinstance(first, Option):
        return first
    options = [each for each in (first, *others) if isinstance(each, Option)]
    # Keyed by repr, since 0.0 == -0.0 == False.
    common = {repr(value): value for option in options for value in option.common}
    rare = {repr(value): value for option in options for value in option.rare}
    only_rare = tuple(value for key, value in rare.items() if key not in common)
    span = next((option.span for option in options if option.span), None)
    return replace(first, common=tuple(common.values()), rare=only_rare, span=span)


DECLARED: dict[str, Operator] = {}


def define(
    name: str,
    domain: Domain,
    meaning: str,
    accuracy: Accuracy,
    *,
    family: str = "",
    dtypes: tuple[DType, ...] = FLOATS,
    edges: tuple[str, ...] = (),
    sums: bool = False,
    gradient: bool | Domain = False,
    gradient_sums: bool = False,
    constants: tuple[str, ...] = (),
    known_as: str = "",
) -> None:
    """Adds an operator to the catalogue, and its gradient if it has one.

    `known_as` has its names in PyTorch, Paddle and ONNX, with "-" for none. The family is the
    domain's module unless it is given. `gradient` may be the gradient's own domain, where that
    does not follow from the operator's.
    """
    family = family or domain.__module__.rpartition(".")[2]
    names = dict(zip(("PyTorch", "Paddle", "ONNX"), known_as.split(), strict=bool(known_as)))
    names = {library: theirs for library, theirs in names.items() if theirs != "-"}
    operator = Operator(
        name, family, domain, meaning, accuracy, dtypes, edges, sums, names, constants=constants
    )
    DECLARED[name] = operator
    if gradient:
        derived = _gradient_of(operator, sums or gradient_sums)
        DECLARED[derived.name] = derived if gradient is True else replace(derived, domain=gradient)


def declare(accuracy: Accuracy, **facts: Any) -> Callable[[Domain], Domain]:
    """`define` as a decorator: the domain gives the name, and its docstring the meaning."""

    def decorator(domain: Domain) -> Domain:
        meaning = " ".join((inspect.getdoc(domain) or "").split())
        define(domain.__name__.rstrip("_"), domain, meaning, accuracy, **facts)
        return domain

    return decorator


def _gradient_of(forward: Operator, sums: bool) -> Operator:
    def domain(pick: Picker) -> Call:
        call = forward.domain(pick)
        channels_last = call.attributes.get("data_format") == "NHWC"
        dy = Tensor("dy", call.result, pick.dtype, channel_axis=-1 if channels_last else 1)
        return Call(dy, *call.tensors, **call.attributes).returning(call.result, work=2 * call.work)

    differentiated = EVERY_FLOAT if forward.family in ("unary", "activations") else FLOATS
    moves_data = forward.accuracy is Accuracy.EXACT and not sums
    accuracy = Accuracy.SELECTED if moves_data else Accuracy.MODERATE_RANGE
    return replace(
        forward,
        name=f"{forward.name}_grad",
        domain=domain,
        meaning=f"The gradient of sum(dy * {forward.name}(...)): a tuple with an entry for each "
        "tensor, None for an absent or non-float one.",
        accuracy=Accuracy.RANDOM if forward.accuracy is Accuracy.RANDOM else accuracy,
        dtypes=tuple(dtype for dtype in forward.dtypes if dtype in differentiated),
        sums=sums,
        known_as={},
        forward=forward,
    )
