"""The sound cells to which a statistical gate applies, and their runs."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from unittest import mock

import opconform
from opconform.backends.cpu import backend
from opconform.conformance import stages
from opconform.conformance.cases import effort
from opconform.conformance.cases.space import CHANGED, Plan, Space
from opconform.reports.results import Cell
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOATS
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import FEWEST_SAMPLES
from tests.kernels import SOUND, Entry

FAMILIES = ("reductions", "products", "convolution", "pooling", "normalisation", "transformer")


@dataclass(frozen=True, eq=False)
class SoundCell:
    entry: Entry
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.entry.name}-{self.dtype}"

    def run(self, seed: int) -> Cell:
        try:
            (cell,) = self.entry.check(seed, dtypes=[self.dtype])
        except opconform.Nonconformance as alarm:
            (cell,) = alarm.cells
        return cell


def _is_statistical(operator: Operator) -> bool:
    forward = operator.forward or operator
    rounds = operator.sums or forward.accuracy not in (Accuracy.EXACT, Accuracy.SELECTED)
    return operator.accuracy is Accuracy.RANDOM or (rounds and operator.family in FAMILIES)


def sound_cells() -> list[SoundCell]:
    entries = [*SOUND]
    for kernel in backend.kernels:
        op, dtypes = kernel.declaration.op, [*map(str, kernel.declaration.dtypes)]
        entries.append(Entry(f"cpu_{op}", op, kernel.function, {"dtypes": dtypes}, batch=0))
    return [
        SoundCell(entry, dtype)
        for entry in entries
        if _is_statistical(operator_named(entry.op))
        for dtype in entry.keywords["dtypes"]
        if dtype in map(str, FLOATS)
    ]


def _may_be_sampled(space: Space, plan: Plan) -> bool:
    if space.operator.accuracy is Accuracy.RANDOM:
        return True
    # A gradient's results have the shapes of the tensors after dy.
    shapes = [x.shape for x in plan.call.present[1:]] if space.operator.forward else []
    is_large = max(map(prod, shapes or [plan.call.result])) >= FEWEST_SAMPLES
    # The later calls of a sequence may have other sizes.
    is_large |= plan.description["sequence"].startswith(CHANGED)
    return is_large and plan.description["values"] == "normal"


@contextlib.contextmanager
def economising() -> Iterator[None]:
    """For the runs of one cell: plans its fixed cases once, and skips those that are no sample."""
    planned, fixed_plans, fixed = stages.planned, effort.fixed_plans, []

    def fixed_once(*arguments: object, **options: object) -> list[Plan]:
        # A dtype that is tested alone has the same ones for any seed.
        fixed[:] = fixed or fixed_plans(*arguments, **options)
        return fixed

    def sampled(space: Space, *arguments: object, **options: object) -> list[Plan]:
        return [x for x in planned(space, *arguments, **options) if _may_be_sampled(space, x)]

    with (
        mock.patch.object(stages, "planned", sampled),
        mock.patch.object(effort, "fixed_plans", fixed_once),
    ):
        yield
