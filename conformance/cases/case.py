"""Turns a plan into concrete calls."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from opconform.backends.runner import Invocation
from opconform.conformance.cases.medley import medley
from opconform.conformance.cases.placing import place
from opconform.conformance.cases.randomness import Randomness
from opconform.conformance.cases.recipe import Recipe
from opconform.conformance.cases.sharing import in_one_buffer, with_shared_tensor
from opconform.conformance.cases.space import (
    CHANGED,
    CHUNKS,
    FRESH,
    MANY_SEEDS,
    MIRRORED,
    REFILLED,
    SAME,
    SINGLE,
    Plan,
    Space,
)
from opconform.conformance.cases.values import (
    ELEMENTWISE_PERIOD,
    MEDLEY,
    PERIOD,
    WHOLE_NUMBER_KINDS,
    fill,
    is_moderate,
)
from opconform.conformance.large.far import FarSpace
from opconform.spec.choices import Description, Size, among
from opconform.spec.dtypes import Array, DType
from opconform.spec.layouts import Placed
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import FEWEST_SAMPLES

LARGEST_FREE_CHANGE = 2**16  # a second call may cost this much, however small the first


@dataclass(slots=True)
class Case:
    """Calls to make in order. It needs nothing of the generator, so it can be stored."""

    operator: Operator
    dtype: DType
    description: Description
    calls: tuple[Invocation, ...]
    whole_numbers: bool = False  # sums of the values are exact in any order
    sampled: bool = False  # the values are independent and normal, as statistics need
    twin_of: "Case | None" = None  # a case with the same values, in other layouts


def realise(space: Space, plan: Plan) -> Case:
    operator, first = space.operator, _invocation(space, plan)
    calls = [first]
    sequence = plan.description["sequence"]
    if sequence in (REFILLED, FRESH):
        second = _invocation(space, plan, draw=1)
        calls.append(replace(second, reuse=sequence == REFILLED))
    elif sequence in (SAME, MIRRORED):
        calls = [with_shared_tensor(first, plan.call, mirrored=sequence == MIRRORED)]
    elif sequence == CHUNKS:
        calls = [in_one_buffer(first)]
    elif sequence.startswith(CHANGED):
        changed = with_another(space, plan, sequence.removeprefix(CHANGED))
        if changed is not None:
            calls.append(replace(_invocation(space, changed), reuse=True))
    if operator.accuracy is Accuracy.RANDOM:
        calls = [reseeded for call in calls for reseeded in _under_seeds(space, plan, call)]
    kind = plan.description.get("values")
    is_broadcast = any(x and x.placement.layout == "broadcast" for x in first.tensors)
    is_sample = (
        kind == "normal"
        and space.dtype.size > 1
        and (plan.call.cost if operator.forward else prod(plan.call.result)) >= FEWEST_SAMPLES
        and not is_broadcast
        and sequence not in (SAME, MIRRORED)
    )
    whole_numbers = operator.sums and kind in WHOLE_NUMBER_KINDS
    return Case(operator, space.dtype, plan.description, tuple(calls), whole_numbers, is_sample)


def realise_all(space: Space, plans: list[Plan]) -> list[Case]:
    """As `realise`, but a twin is made from the tensors of its host, if that is among them."""
    cases: dict[int, Case] = {}
    for plan in plans:
        host = cases.get(id(plan.twin_of))
        cases[id(plan)] = realise(space, plan) if host is None else _twin(host, plan)
    return [*cases.values()]


def _twin(host: Case, plan: Plan) -> Case:
    tensors = tuple(
        _placed(x.array, plan, at)
        if x and plan.description[f"{tensor.name}_layout"] != x.placement.layout
        else x
        for at, (x, tensor) in enumerate(zip(host.calls[0].tensors, plan.call.tensors, strict=True))
    )
    calls = tuple(Invocation(tensors, call.attributes) for call in host.calls)
    return replace(host, description=plan.description, calls=calls, twin_of=host)


def _placed(values: Array, plan: Plan, position: int) -> Placed:
    tensor = plan.call.tensors[position]
    layout = plan.description[f"{tensor.name}_layout"]
    # Tensors of one shape and layout often get the same strides, as they do in real models.
    variant = plan.seed + (position if plan.seed & 16 else 0)
    return place(values, layout, channel_axis=tensor.channel_axis, seed=variant, turn=plan.turn)


def _invocation(space: Space, plan: Plan, draw: int = 0) -> Invocation:
    description, present, seed = plan.description, plan.call.present, plan.seed
    floats = [tensor for tensor in present if tensor.dtype.is_float] or present
    moderate = is_moderate(space.operator)
    is_elementwise = space.operator.is_elementwise and len({x.shape for x in present}) == 1
    period = ELEMENTWISE_PERIOD if is_elementwise and plan.call.cost > PERIOD else PERIOD
    tensors: list[Placed | None] = []
    for position, tensor in enumerate(plan.call.tensors):
        if not tensor.present:
            tensors.append(None)
            continue
        recipe = Recipe(
            description["values"],
            tensor,
            Randomness(seed << 8 | draw << 4 | position),
            position=position,
            leads=tensor is floats[0],
            singled_out=tensor is floats[seed % len(floats)],
            alone=len(present) == 1,
            moderate=moderate,
            finite_only=space.finite_only,
            dtype=tensor.dtype,
            count=min(tensor.size, period),
            turn=plan.turn,
        )
        if recipe.kind == MEDLEY:
            values = medley(recipe, has_rows=any(x.values.along for x in present))
        else:
            values = fill(recipe)
        tensors.append(_placed(values, plan, position))
    far = None
    if isinstance(space, FarSpace) and description["sequence"] == SINGLE:
        spreadable = [at for at, x in enumerate(tensors) if x and x.placement.size > 1]
        far = spreadable[seed % len(spreadable)] if spreadable else None
    return Invocation(tuple(tensors), plan.call.attributes, far=far)


def with_another(space: Space, plan: Plan, name: str) -> Plan | None:
    """The plan with one attribute changed and, if that can be, the same input shapes."""
    if name not in plan.choices:
        return None
    choice, value = plan.choices[name], plan.description[name]
    others: tuple[Any, ...]
    if isinstance(choice, Size):
        others = (value * 2, value // 2, value + 1, value - 1, 2, 3, 1)
    else:
        turn = plan.seed % len(choice.common)
        others = choice.common[turn:] + choice.common[:turn]

    def shapes(of: Plan) -> list[tuple[int, ...]]:
        return [tensor.shape for tensor in of.call.present if tensor.name != "dy"]

    changed = []
    for other in others:
        candidate = space.described({**plan.description, name: other}, plan.seed)
        if candidate is None or among(candidate.description.get(name), (value,)):
            continue
        if candidate.call.cost > max(4 * plan.call.cost, LARGEST_FREE_CHANGE):
            continue
        if shapes(candidate) == shapes(plan):
            return candidate
        changed.append(candidate)
    return next(iter(changed), None)


def _under_seeds(space: Space, plan: Plan, call: Invocation) -> list[Invocation]:
    """The call under a seed, its neighbours, and that seed again."""
    if "seed" in space.only:
        return [call, call]
    size = plan.call.cost
    steps: tuple[int, ...] = (0, 1, 0, 2, 2**8, 2**16)
    if size > 2**19:
        steps = (0,)
    elif size > 2**12:
        steps = (0, 1, 0, 2)
    elif plan.description["sequence"] == MANY_SEEDS and size <= 300:
        steps = tuple(range(200))
    # The low bits stay as described; the high ones make each run's samples new.
    base = call.attributes["seed"] + (plan.seed % 2000 << 20 if plan.seed % 4 else 0)
    return [replace(call, attributes={**call.attributes, "seed": base + step}) for step in steps]
