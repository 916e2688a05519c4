"""The searches that one kernel gets in one cell."""

from collections.abc import Iterator

from opconform.backends.runner import Manifest
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.programs import on_few_programs
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.large.far import far_plans, far_space
from opconform.conformance.large.shapes import plans_for, read_shapes, space_for
from opconform.conformance.own_operators import operators_with
from opconform.conformance.settings import Settings
from opconform.reports.results import Cell
from opconform.spec.dtypes import dtype_of
from opconform.spec.errors import UsageError

OUTSIDE = "listed shapes that are outside what the kernel declares"


def stages(
    space: Space, manifest: Manifest, kernel: int, settings: Settings, cell: Cell
) -> Iterator[tuple[Space, list[Plan]]]:
    """Each is a space and its plans. Later stages see the findings of earlier ones in `cell`."""
    if settings.shapes is not None:
        yield from _listed_shapes(space, manifest, settings, cell)
        return
    in_the_run = {*map(dtype_of, settings.dtypes)} or {*space.operator.dtypes}
    covers, asked_for = manifest.kernels[kernel].covers, bool(settings.dtypes)
    beside = {x for x in in_the_run & {*space.operator.dtypes} if covers(x, asked_for=asked_for)}
    plans = planned(space, settings.effort, settings.seed, beside)
    if settings.effort == "quick" and manifest.compiles_each_shape:
        plans = on_few_programs(space, plans)
    yield space, plans
    # A kernel that fails anyway would only repeat its findings there.
    is_clean = not cell.findings and not cell.known
    if settings.effort == "thorough" and is_clean and (far := far_space(space, manifest.arrays)):
        yield far, far_plans(far, plans)


def _listed_shapes(
    space: Space, manifest: Manifest, settings: Settings, cell: Cell
) -> Iterator[tuple[Space, list[Plan]]]:
    assert settings.shapes is not None
    searches: dict[str, tuple[Space, list[Plan]]] = {}
    for entry in read_shapes(settings.shapes, operators_with(manifest)):
        if entry.covers(space.operator, space.dtype):
            held = space_for(space, entry)
            try:
                plans = plans_for(held, entry, settings.effort, settings.seed)
            except UsageError:
                cell.refused[OUTSIDE] = cell.refused.get(OUTSIDE, 0) + 1
            else:
                searches.setdefault(repr(held.only), (held, []))[1].extend(plans)
    yield from searches.values()
