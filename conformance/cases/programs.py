"""Quick cases for kernels that compile each new shape, which costs as much as fifty small cases."""

from math import log

from opconform.conformance.cases.space import SINGLE, Plan, Space
from opconform.spec.choices import Option, Size

MOST_PROGRAMS = 8
ROOMY = 2**12  # a shape of up to this many elements costs little beside its compilation


def program_of(plan: Plan) -> str:
    """What plans have in common if one compilation serves them."""
    attributes = {name: x for name, x in plan.call.attributes.items() if name != "seed"}
    return repr(([(x.name, x.shape, x.dtype) for x in plan.call.present], attributes))


def _traits(plan: Plan) -> set[tuple[str, object]]:
    """Each of the operator's options, and the class of each size."""
    traits: set[tuple[str, object]] = set()
    for name, value in plan.description.items():
        choice = plan.choices[name]
        if isinstance(choice, Size):
            traits.add((name, value if value < 2 else (int(log(value, 8)), value % 8 == 0)))
        elif choice.role == "operator":
            traits.add((name, repr(value)))
    return traits


def on_few_programs(space: Space, plans: list[Plan]) -> list[Plan]:
    """The plans that differ most, and every kind of values on the longest and two roomy ones."""
    if not plans:
        return []
    traits = [_traits(plan) for plan in plans]
    chosen = [max(range(len(plans)), key=lambda at: plans[at].call.cost)]
    while len(chosen) < MOST_PROGRAMS:
        seen = set().union(*(traits[at] for at in chosen))
        chosen.append(max(range(len(plans)), key=lambda at: len(traits[at] - seen)))
    programs = {program_of(plans[at]): plans[at] for at in chosen}
    kept = sorted(
        (plan for plan in plans if program_of(plan) in programs), key=lambda plan: plan.call.cost
    )
    # A long axis takes other code, which may lose a NaN or stall a sum.
    longest, *others = [*programs.values()]
    others.sort(key=lambda plan: (plan.call.cost > ROOMY, -plan.call.cost))
    for host in (*others[:2], longest):
        if isinstance(values := host.choices.get("values"), Option):
            for kind in values.common + values.rare:
                plan = space.described({**host.description, "values": kind, "sequence": SINGLE})
                kept += [plan.seeded(host.seed)] if plan else []
    return kept
