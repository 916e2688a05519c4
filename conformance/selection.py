"""Which cells a run has, and which kernels serve each."""

from opconform.backends.runner import Manifest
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


def cells_of_all_shards(settings: Settings) -> list[tuple[Operator, DType]]:
    operators, dtypes = operators_matching(settings.ops), set(map(dtype_of, settings.dtypes))
    cells = [
        (op, dtype) for op in operators for dtype in op.dtypes if dtype in dtypes or not dtypes
    ]
    if not cells:
        offered = ", ".join(map(str, operators[0].dtypes))
        raise UsageError(
            f"No chosen operator is defined for {' or '.join(settings.dtypes)}. "
            f"{operators[0].name} has: {offered}."
        )
    return cells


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
