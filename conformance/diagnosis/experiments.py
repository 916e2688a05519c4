"""Explanations that take further runs of the kernel to test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.probing import Prober
from opconform.conformance.diagnosis.sizes import size_names
from opconform.conformance.gates.bound import judge_bounds
from opconform.conformance.judge import Trial, arithmetic, inputs_of, try_case
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, evaluate
from opconform.spec.choices import Description, Size
from opconform.spec.rounding import ulp, widen

REPEATS = 4
SHORT_SUM, LONG_SUM = 24, 1031


def nondeterminism(prober: Prober, trial: Trial, evidence: Evidence) -> Cause | None:
    """The same call again gives results that differ by more than reordering explains."""
    expected, examiner = evidence.expected, prober.examiner
    spacing = ulp(expected.value, expected.dtype) if expected.dtype.is_float else 0
    slack = 2 * (expected.reach + spacing)
    others = (
        prober.varied({name: prober.plan.description[name] + 1}) for name in size_names(prober)
    )
    other = next(filter(None, others), None)
    for repeat in range(REPEATS):
        if other and repeat == REPEATS - 1:
            prober.attempt(other)  # it evicts whatever a small cache holds
        again = try_case(examiner.executor, examiner.kernel, trial.case, trial.precision)
        results = again.outcomes[0].results or ()
        got = results[evidence.output] if evidence.output < len(results) else None
        if got is None or got.shape != evidence.got.shape:
            return None
        values = widen(got)
        with np.errstate(all="ignore"):
            apart = np.abs(values - evidence.values) > slack
        if (apart | (np.isnan(values) != np.isnan(evidence.values))).any():
            return Cause(
                "nondeterminism",
                "the same call gives different results: a race, uninitialised memory, or state "
                "left by earlier calls.",
            )
    return None


def flushes_tiny_values(prober: Prober) -> bool:
    """A zero in place of a subnormal may also come from an overflow. That needs huge values."""
    return prober.fails_at("values", "tiny", patience=2) is not False


@dataclass(frozen=True)
class _NarrowSums(Arithmetic):
    """Every step, those of a sum included, is rounded to the storage dtype."""

    @cached_property
    def roundoff(self) -> float:
        return self.storage.unit_roundoff


def narrow_accumulator(prober: Prober) -> Cause | None:
    """Errors that grow with one size, although every term is there."""
    dtype = prober.fault.trial.case.dtype
    if not dtype.is_float or dtype.size != 2 or "values" not in prober.plan.description:
        return None
    if any(_accumulates_narrowly(prober, name) for name in size_names(prober)[:4]):
        return Cause("accumulator", f"a narrow accumulator: partial sums are rounded to {dtype}.")
    return None


def _accumulates_narrowly(prober: Prober, name: str) -> bool:
    choice = prober.plan.choices[name]
    assert isinstance(choice, Size)
    strict = prober.fault.trial.precision
    relaxed = strict.overridden(precision="relaxed")

    def runs(size: int, values: str, count: int) -> list[Trial]:
        changes: Description = {name: choice.fit(size), "values": values}
        plan = prober.varied(changes)
        trials = [plan and prober.attempt(plan, draw) for draw in range(count)]
        return [trial for trial in trials if trial] if all(trials) else []

    def fail(trials: list[Trial]) -> bool:
        output = prober.fault.failure.output
        return any(failure.output == output for trial in trials for failure in trial.failures)

    def under_relaxed(trials: list[Trial]) -> list[Trial]:
        return [trial.under(relaxed) for trial in trials]

    length = max(LONG_SUM, 2 * prober.plan.description[name] + 1)
    long = runs(length, "normal", 4) + runs(length, "positive", 1)
    if not fail(long) or not all(map(_within_narrow_sums, long)):
        return False
    if not (short := runs(1, "normal", 8)) or fail(under_relaxed(short)):
        return False
    if prober.examiner.space.operator.sums:
        # Sums of random signs stay small enough to be exact, and show any term that is wrong.
        signs = runs(length, "signs", 3)
        return bool(signs) and not fail(signs) and (not fail(short) or fail(under_relaxed(long)))
    medium = runs(SHORT_SUM, "normal", 6)
    return fail(under_relaxed(long)) and fail(medium) and all(map(_within_narrow_sums, medium))


def _within_narrow_sums(trial: Trial) -> bool:
    if any(failure.symptom != "values" for failure in trial.failures):
        return False
    usual = arithmetic(trial.case, trial.precision.overridden(precision="relaxed"))
    rules = _NarrowSums(usual.storage, usual.precision, usual.accuracy)
    call = trial.case.calls[0]
    truth = evaluate(trial.case.operator, inputs_of(call), call.attributes, rules)
    return not any(
        judge_bounds(got, right, rules).failures
        for got, right in zip(trial.outcomes[0].results or (), truth.results, strict=True)
        if got is not None and isinstance(right, Expected)
    )
