"""Tries plans on one kernel."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from opconform.backends.interface import Declaration
from opconform.conformance.cases.case import realise_all
from opconform.conformance.cases.space import Plan, Space
from opconform.conformance.judge import Executor, Trial, try_cases
from opconform.spec.precision import Precision

CONFIRMATIONS = 2


@dataclass
class Examiner:
    executor: Executor
    kernel: int
    space: Space

    def __post_init__(self) -> None:
        self.losses = 0  # of the kernel's process
        self._first_with: dict[Hashable, Plan] = {}
        self._ready: dict[int, tuple[Plan, Trial]] = {}  # by the plan's id

    @property
    def declaration(self) -> Declaration:
        return self.executor.manifest.kernels[self.kernel]

    def attempt(self, plan: Plan, precision: Precision, *, hurry: bool = False) -> Trial:
        """Runs a plan. A failure that chance could explain stands only if fresh data repeats it."""
        trial = self._run(plan, precision, hurry)
        doubtful = any(failure.by_chance for failure in trial.failures)
        for repeat in range(CONFIRMATIONS if doubtful else 0):
            fresh = plan.seeded(plan.seed, repeat)
            if not self._run(replace(fresh, seed=fresh.seed | 1), precision, hurry).failures:
                trial.measure.failures = [f for f in trial.failures if not f.by_chance]
                break
        return trial

    def history(self, plan: Plan) -> list[Plan]:
        """The earlier plans that could have filled a cache which `plan` then read."""
        earlier = (self._first_with.get(key) for key in _cache_keys(plan))
        distinct = {(repr(each.description), each.seed): each for each in earlier if each}
        distinct.pop((repr(plan.description), plan.seed), None)
        return list(distinct.values())

    def run_ahead(self, plans: list[Plan], precision: Precision, *, hurry: bool = False) -> None:
        """Runs plans that are about to be attempted. Many at once cost less than one by one."""
        cases = realise_all(self.space, plans)
        trials = try_cases(self.executor, self.kernel, cases, precision, hurry=hurry)
        for plan, trial in zip(plans, trials, strict=False):
            if not trial.outcomes[-1].spoiled:  # or its caches went with its process
                for key in _cache_keys(plan):
                    self._first_with.setdefault(key, plan)
            self._ready[id(plan)] = plan, trial
        self.losses += trials[-1].outcomes[-1].spoiled

    def has_run(self, plan: Plan) -> bool:
        return id(plan) in self._ready

    def _run(self, plan: Plan, precision: Precision, hurry: bool) -> Trial:
        if not self.has_run(plan):
            self.run_ahead([plan], precision, hurry=hurry)
        trial = self._ready.pop(id(plan))[1]
        return trial if trial.precision == precision else trial.under(precision)


def _cache_keys(plan: Plan) -> list[Hashable]:
    """What kernels key their caches on: nothing, one tensor's shape, or every shape."""
    shapes = tuple([(tensor.name, tensor.shape) for tensor in plan.call.present])
    everything = shapes or plan.call.result
    return [None, *shapes, everything, (everything, *plan.call.attributes.values())]
