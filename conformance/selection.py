"""Which cells a run has, and which kernels serve each."""

from collections.abc import Mapping

from opconform.backends.runner import Manifest
from opconform.conformance.cases.space import Space
from opconform.conformance.large.shapes import plan_for, read_shapes, space_for
from opconform.conformance.own_operators import operators_of_run
from opconform.conformance.settings import Settings
from opconform.reports.results import Cell
from opconform.spec.catalogue import operators_matching
from opconform.spec.dtypes import DType, dtype_of
from opconform.spec.errors import UsageError
from opconform.spec.operator import Operator


def selected_cells(settings: Settings) -> list[tuple[Operator, DType]]:
    """This shard's cells. They are dealt in turn, since neighbours cost about the same."""
    cells, (index, count) = cells_of_all_shards(settings), settings.part
    if count > len(cells):
        raise UsageError(f"There are more shards ({count}) than cells ({len(cells)}).")
    return cells[index - 1 :: count]


def cells_of_all_shards(
    settings: Settings, available: dict[str, Operator] | None = None
) -> list[tuple[Operator, DType]]:
    """Without the `available` operators, the backend may have to be loaded to learn them."""
    dtypes, available = set(map(dtype_of, settings.dtypes)), available or operators_of_run(settings)
    operators = operators_matching(settings.ops, available)
    cells = [
        (op, dtype) for op in operators for dtype in op.dtypes if dtype in dtypes or not dtypes
    ]
    if not cells:
        offered = ", ".join(map(str, operators[0].dtypes))
        raise UsageError(
            f"No chosen operator is defined for {' or '.join(settings.dtypes)}. "
            f"{operators[0].name} has: {offered}."
        )
    if settings.shapes is None:
        return cells
    return with_shapes(cells, settings.shapes, available, gradients=bool(settings.ops))


def with_shapes(
    cells: list[tuple[Operator, DType]],
    source: str,
    operators: Mapping[str, Operator],
    *,
    gradients: bool = True,
) -> list[tuple[Operator, DType]]:
    """The cells for which a shapes file lists a case. Each case is checked now, before any runs."""
    entries = read_shapes(source, operators)
    kept: dict[tuple[Operator, DType], None] = {}
    for operator, dtype in cells:
        for entry in entries:
            if entry.covers(operator, dtype) and (gradients or entry.op == operator.name):
                plan_for(space_for(Space(operator, dtype), entry), entry)
                kept[operator, dtype] = None
    if not kept:
        listed = ", ".join(dict.fromkeys(entry.op for entry in entries))
        raise UsageError(
            f"{source} has no shape for the chosen operators and dtypes. It has: {listed}."
        )
    return list(kept)


def kernels_for(
    manifest: Manifest, operator: Operator, dtype: DType, settings: Settings
) -> list[int]:
    return [
        index
        for index, kernel in enumerate(manifest.kernels)
        if kernel.op == operator.name and kernel.covers(dtype, asked_for=bool(settings.dtypes))
    ]


def blank_cell(operator: Operator, dtype: DType) -> Cell:
    return Cell(operator.name, dtype.name, operator.family)
