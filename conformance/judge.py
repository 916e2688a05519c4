"""Puts what a kernel did with a case through every gate that applies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

from opconform.backends.runner import Calls, Invocation, Manifest, Outcome, Ran
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.placing import blank_output
from opconform.conformance.folding import folded, is_foldable
from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.distribution import judge_distribution
from opconform.conformance.gates.failure import Failure
from opconform.conformance.gates.form import misshapen, shape_of, unwritten
from opconform.conformance.gates.relations import judge_relation
from opconform.conformance.gates.statistics import judge_statistics
from opconform.conformance.joining import joined_truths
from opconform.conformance.large.blocks import evaluate_in_blocks
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Truth, evaluate
from opconform.reference.laws import Law
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator
from opconform.spec.precision import Precision

LARGEST_WHOLE = 2**17  # input elements; a smaller case needs no thought about memory
_arithmetic = cache(Arithmetic)  # so that its derived figures are computed once


class Executor(Protocol):
    """Runs a backend's kernels, in this process or in a child."""

    manifest: Manifest

    def run(self, index: int, invocations: Calls) -> Ran: ...

    def start(self, index: int, cases: Sequence[Calls], *, hurry: bool = False) -> Iterator[Ran]:
        """A child works on while the caller does something else, and then reads every item."""

    def close(self) -> None: ...


@dataclass(slots=True)
class Trial:
    """A case, what the kernel did with it, and the verdict under one precision."""

    case: Case
    outcomes: list[Outcome]
    precision: Precision
    measure: Measure
    expected: list[Truth]
    unfolded: Case | None = None  # what the kernel was given, if `case` is that without repeats

    @property
    def failures(self) -> list[Failure]:
        return self.measure.failures

    @property
    def unsupported(self) -> str | None:
        return self.outcomes[0].unsupported

    def under(self, precision: Precision) -> "Trial":
        """The same outcomes, judged under other declarations."""
        return judged(self.case, self.outcomes, precision, truths(self.case, precision))


def arithmetic(case: Case, precision: Precision) -> Arithmetic:
    return _arithmetic(
        case.dtype, precision, case.operator.accuracy, case.whole_numbers, case.sampled
    )


def inputs_of(call: Invocation) -> list[Array | None]:
    return [None if placed is None else placed.array for placed in call.tensors]


def truths(case: Case, precision: Precision) -> list[Truth]:
    rules = arithmetic(case, precision)
    return [_truth(case.operator, call, rules) for call in case.calls]


def _truth(operator: Operator, call: Invocation, rules: Arithmetic) -> Truth:
    is_large = sum([placed.buffer.size for placed in call.tensors if placed]) > LARGEST_WHOLE
    evaluator = evaluate_in_blocks if is_large else evaluate
    return evaluator(operator, inputs_of(call), call.attributes, rules)


@cache
def result_names(operator: Operator, count: int) -> tuple[str, ...]:
    if operator.forward:
        return tuple(f"gradient of {name}" for name in operator.forward.tensors)
    return ("result",) if count == 1 else tuple(f"result {index}" for index in range(count))


def try_case(
    executor: Executor, kernel: int, case: Case, precision: Precision, *, hurry: bool = False
) -> Trial:
    return try_cases(executor, kernel, [case], precision, hurry=hurry)[0]


def try_cases(
    executor: Executor, kernel: int, cases: list[Case], precision: Precision, *, hurry: bool = False
) -> list[Trial]:
    """A trial for each case, up to the first that costs the kernel its process."""
    if executor.manifest.kernels[kernel].out:
        expected = _truths_of_each(cases, precision, fold=False)
        for case in cases:
            case.calls = tuple(map(_with_blank_outputs, case.calls, expected[id(case)]))
        running = executor.start(kernel, [case.calls for case in cases], hurry=hurry)
    else:
        running = executor.start(kernel, [case.calls for case in cases], hurry=hurry)
        expected = _truths_of_each(cases, precision, fold=True)
    trials: dict[int, Trial] = {}
    for case, outcomes in zip(cases, [*running], strict=False):
        known, host = expected[id(case)], trials.get(id(case.twin_of))
        trial: Trial | None
        if host and _passes_as(host, outcomes):
            trial = Trial(case, outcomes, precision, replace(host.measure, failures=[]), known)
        elif known or not (trial := _passed_folded(case, outcomes[0], precision)):
            trial = judged(case, outcomes, precision, known or truths(case, precision))
        trials[id(case)] = trial
    return [*trials.values()]


def _truths_of_each(
    cases: list[Case], precision: Precision, *, fold: bool
) -> dict[int, list[Truth]]:
    """By the id of the case. Empty for one that may be folded once its results are known."""
    hosts = {id(case): (case, arithmetic(case, precision)) for case in cases if not case.twin_of}
    each = {key: [truth] for key, truth in joined_truths(hosts).items()}
    for case in cases:
        if case.twin_of:
            each[id(case)] = each[id(case.twin_of)]
        elif id(case) not in each:
            each[id(case)] = [] if fold and is_foldable(case) else truths(case, precision)
    return each


def _passes_as(host: Trial, outcomes: list[Outcome]) -> bool:
    """Whether a twin did just what its host did, and that was right."""

    def summary(outcome: Outcome) -> object:
        results = [
            x if x is None else (x.shape, x.dtype, x.tobytes()) for x in outcome.results or ()
        ]
        return results, outcome.is_tuple, outcome.crash, outcome.memory, outcome.malformed

    is_right = not host.failures and host.unsupported is None
    return is_right and [*map(summary, outcomes)] == [*map(summary, host.outcomes)]


def _passed_folded(case: Case, outcome: Outcome, precision: Precision) -> Trial | None:
    """A trial of the elements that are no repeats, if they pass. It counts for all of them."""
    if (shorter := folded(case.calls[0], outcome)) is None:
        return None
    short = replace(case, calls=shorter[:1])
    trial = judged(short, [shorter[1]], precision, truths(short, precision))
    if trial.failures:
        return None
    measure, whole = trial.measure, sum(x.size for x in outcome.results or () if x is not None)
    measure.unjudged = measure.unjudged * whole // (measure.judged + measure.unjudged)
    measure.judged = whole - measure.unjudged
    trial.unfolded = case
    return trial


def _with_blank_outputs(call: Invocation, truth: Truth) -> Invocation:
    blanks = tuple(blank_output(r.dtype, shape_of(r)) if r else None for r in truth.results)
    return replace(call, out=blanks if truth.is_tuple else blanks[0])


def judged(
    case: Case, outcomes: list[Outcome], precision: Precision, expected: list[Truth]
) -> Trial:
    rules, total = arithmetic(case, precision), Measure()
    draws: dict[str, list[int]] = {}  # the calls that differ only in their seeds
    for index, (call, outcome, truth) in enumerate(
        zip(case.calls, outcomes, expected, strict=False)
    ):
        measure = _judge_call(case, call, outcome, truth, rules)
        for failure in measure.failures:
            failure.call = index
        total.add(measure)
        if isinstance(truth.results[0], Law) and outcome.results and not measure.failures:
            draws.setdefault(repr({**call.attributes, "seed": None}), []).append(index)
    for indices in draws.values():
        law = expected[indices[0]].results[0]
        assert isinstance(law, Law)
        samples = [x for i in indices for x in outcomes[i].results or () if x is not None]
        seeds = [case.calls[index].attributes["seed"] for index in indices]
        count = sum(sample.size for sample in samples)
        total.add(Measure(judged=count, telling=count >= 64))
        if rejection := judge_distribution(samples, seeds, law, rules):
            total.failures.append(replace(rejection, call=indices[0]))
    return Trial(case, outcomes, precision, total, expected)


def _leaves_room(measure: Measure) -> bool:
    """Whether the statistics gate could add anything."""
    return not measure.failures and not measure.is_nearest


def _judge_call(
    case: Case, call: Invocation, outcome: Outcome, truth: Truth, rules: Arithmetic
) -> Measure:
    total = Measure(failures=[Failure("memory", problem) for problem in outcome.memory])
    if outcome.crash:
        total.failures.insert(0, Failure("crash", outcome.crash))
    if outcome.malformed:
        total.failures.append(Failure("form", outcome.malformed))
    if outcome.results is None or outcome.crash:
        return total
    if failure := misshapen(outcome, truth, result_names(case.operator, len(truth.results))):
        total.failures.append(failure)
        return total
    for output, (got, right) in enumerate(zip(outcome.results, truth.results, strict=True)):
        if got is None:
            continue
        measure = judge_bounds(got, right, rules) if isinstance(right, Expected) else Measure()
        wrong = measure.failures[0].wrong if measure.failures else None
        if call.out is not None and (failure := unwritten(got, wrong)):
            measure.failures = [failure]
        elif case.sampled and isinstance(right, Expected) and _leaves_room(measure):
            measure.failures = [failure] if (failure := judge_statistics(got, right)) else []
        for failure in measure.failures:
            failure.output = output
        total.add(measure)
    if not total.failures:
        total.failures += judge_relation(outcome.results, truth)
    return total
