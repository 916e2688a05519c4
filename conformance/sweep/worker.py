"""Sweeps parts in a worker process, over all the kernels and settings of one cell."""

import time
from collections.abc import Sequence
from math import prod
from typing import Any

import msgspec

from opconform.conformance.cases.space import Space
from opconform.conformance.cell import MOST_HANGS, MOST_LOSSES, Finished, declared_by
from opconform.conformance.selection import blank_cell, cells_of_all_shards, kernels_for
from opconform.conformance.sweep.calls import plan_holding, settings_of
from opconform.conformance.sweep.inputs import PART, inputs_to_sweep
from opconform.conformance.sweep.reducing import Subject
from opconform.conformance.sweep.sweeper import Sweeper
from opconform.conformance.worker import Worker
from opconform.reports.results import Declared, Sweep
from opconform.reports.text import printable

MOST_CALLS = 2**22  # of one sweep
UNFIT = "the kernel's restrictions leave no dense call with a value for each element of each tensor"
TOO_SMALL = f"the kernel takes such small tensors that it would need over {MOST_CALLS:,} calls"


class SweepWorker(Worker):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        ((self._operator, self._dtype),) = cells_of_all_shards(self._settings, self._operators)
        self._inputs = inputs_to_sweep(self._operator, self._dtype)
        self._sweepers: list[Sweeper] = []
        self._declared: list[Declared] = []
        self._refused: dict[str, int] = {}
        for kernel in kernels_for(
            self._runner.manifest, self._operator, self._dtype, self._settings
        ):
            self._take_on(kernel)

    def _take_on(self, kernel: int) -> None:
        manifest = self._runner.manifest
        declaration = manifest.kernels[kernel]
        layouts = tuple(x for x in declaration.layouts if x in manifest.layouts)
        self._declared.append(declared_by(declaration, layouts))
        dense = tuple(x for x in layouts if x != "broadcast")[:1]
        finite_only = declaration.precision.finite_only
        space = Space(self._operator, self._dtype, declaration.only, dense, finite_only)
        problem, before = UNFIT, len(self._sweepers)
        for setting in settings_of(space) if dense else ():
            if (plan := plan_holding(space, setting, PART)) is None:
                continue
            if prod(plan.call.result) * MOST_CALLS < self._inputs.count:
                problem = TOO_SMALL
                continue
            subject = Subject(self._runner, kernel, space, setting)
            self._sweepers.append(Sweeper(subject, self._settings))
        if len(self._sweepers) == before:
            self._refused[problem] = 0

    @property
    def _has_lost_too_often(self) -> bool:
        hangs = sum(each.hangs for each in self._sweepers)
        return hangs >= MOST_HANGS or sum(x.subject.losses for x in self._sweepers) >= MOST_LOSSES

    def sweep(self, parts: Sequence[int]) -> dict[str, Any]:
        """What these parts alone show, in the form of `Worker.run`'s report."""
        started, cell = time.perf_counter(), blank_cell(self._operator, self._dtype)
        cell.sweep = sweep = Sweep(self._inputs.count * len(self._sweepers), self._inputs.parts)
        cell.declared, cell.refused = self._declared, dict(self._refused)
        finished = Finished(cell)
        with self._thread_pools.limit(limits=1):
            for part in parts:
                if self._has_lost_too_often:
                    break
                for sweeper in self._sweepers:
                    sweeper.sweep(self._inputs.part(part), finished)
                sweep.parts_done += 1
        cell.seconds = time.perf_counter() - started
        return {
            "backend": printable(self._runner.manifest.name),
            "environment": self._environment,
            "cell": msgspec.to_builtins(cell),
            "cases": finished.cases,
        }
