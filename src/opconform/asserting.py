"""Judging one result on the caller's own tensors."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opconform.api import Nonconformance
from opconform.arguments import as_numpy, attributes_for, cell_dtype, inputs_for, threads_of_caller
from opconform.backends.float_mode import FloatMode, use_default_mode
from opconform.conformance.gates.bound import Measure
from opconform.conformance.large.extremes import has_extremes
from opconform.conformance.large.given import Given, Judgement, judge_given
from opconform.conformance.large.noise import is_noise
from opconform.conformance.large.quick import passes_quickly
from opconform.conformance.large.wording import describe_given
from opconform.reference.arithmetic import Arithmetic
from opconform.spec.catalogue import operator_named
from opconform.spec.errors import UsageError
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.precision import Precision
from opconform.spec.tolerances import FEWEST_SAMPLES, MODERATE_EXPONENT

# Once glibc has freed an array this large, it keeps smaller ones in its heap. Mapping a tile's
# temporaries afresh would add half to their cost. Its pages are never touched.
np.empty(2**25 - 2**16, np.uint8)


@dataclass(frozen=True)
class Verdict:
    """What a passing `assert_conforms` has shown."""

    elements: int
    unjudged: int
    worst_ulp: float
    statistics: bool  # whether the call was fit for the statistics gate


def assert_conforms(
    op: str | Operator,
    result: Any,
    /,
    *tensors: Any,
    precision: str = "strict",
    tf32: bool = False,
    flush_subnormals: bool = False,
    finite_only: bool = False,
    **attributes: Any,
) -> Verdict:
    """Raises `Nonconformance` unless `result` is right for `op(*tensors, **attributes)`.

    Tensors may be NumPy, CuPy, torch, JAX or Paddle ones. Several results are given as a tuple.
    """
    __tracebackhide__ = True
    operator = operator_named(op)
    if operator.accuracy is Accuracy.RANDOM:
        raise UsageError(f"One result cannot show that {operator.name} is right. Use check.")
    is_tuple = isinstance(result, tuple | list)
    results = tuple(as_numpy("The result", x) for x in (result if is_tuple else [result]))
    inputs = inputs_for(operator, tensors)
    given = Given(operator, inputs, attributes_for(operator, attributes), results, is_tuple)
    declared = Precision(precision, tf32, flush_subnormals, finite_only)
    with _naming_a_misfit(given):
        statistics = _suits_statistics(given)
    rules = Arithmetic(
        cell_dtype(operator, inputs, results), declared, operator.accuracy, statistics=statistics
    )
    mode = FloatMode()
    use_default_mode()  # a caller that flushes subnormals must not make the reference do so
    try:
        return _verdict(given, rules)
    finally:
        mode.restore()


@contextmanager
def _naming_a_misfit(given: Given) -> Iterator[None]:
    """Shapes and attributes that do not fit together show only as NumPy's errors."""
    try:
        yield
    except (ValueError, IndexError, TypeError, KeyError, ZeroDivisionError) as error:
        named = zip(given.operator.tensors, given.inputs, strict=True)
        shapes = ", ".join(f"{name} {x.shape}" for name, x in named if x is not None)
        raise UsageError(
            f"{shapes or 'The attributes'} and {given.attributes} do not fit "
            f"{given.operator.signature} ({error}). {given.operator.meaning}"
        ) from error


def _suits_statistics(given: Given) -> bool:
    rounds = given.operator.accuracy not in (Accuracy.EXACT, Accuracy.SELECTED)
    is_sample = any(x is not None and x.size >= FEWEST_SAMPLES for x in given.results)
    is_long_sum = given.is_long_reduction and given.operator.name == "sum"  # it has no variance
    return rounds and is_sample and not is_long_sum and is_noise(given.inputs)


def _verdict(given: Given, rules: Arithmetic) -> Verdict:
    __tracebackhide__ = True
    operator = given.operator
    judgement, remark = _judged(given, rules), ""
    if judgement.measure.failures and operator.accuracy is Accuracy.MODERATE_RANGE:
        judgement, remark = _within_moderate_range(given, rules, judgement)
    measure = judgement.measure
    if measure.failures:
        texts = [describe_given(given, rules, judgement, failure) for failure in measure.failures]
        raise Nonconformance("\n\n".join(texts) + remark)
    if not measure.telling and (measure.judged or measure.unjudged):
        _object_to_vacuous(f"{operator.name} {rules.storage}", judgement)
    if remark:
        warnings.warn(remark.strip(), stacklevel=3)
    return Verdict(measure.judged, measure.unjudged, measure.worst_ulp, rules.statistics)


def _judged(given: Given, rules: Arithmetic) -> Judgement:
    with _naming_a_misfit(given):
        measure = _passed_quickly(given, rules)
        return judge_given(given, rules) if measure is None else Judgement(measure)


def _passed_quickly(given: Given, rules: Arithmetic) -> Measure | None:
    if given.is_tuple != bool(given.operator.forward):
        return None
    if given.is_long_reduction:  # a quick pass would cost more time, or more memory
        return None
    return passes_quickly(
        given.operator, given.inputs, given.attributes, given.results, rules, threads_of_caller()
    )


def _within_moderate_range(
    given: Given, rules: Arithmetic, failed: Judgement
) -> tuple[Judgement, str]:
    """Over several steps, the order decides what overflows, so extreme inputs convict nobody."""
    if failed.measure.failures[0].gate == "form" or not has_extremes(given.inputs):
        return failed, ""
    judgement = judge_given(replace(given, without_extremes=True), rules)
    extremes = f"inputs beyond 2^±{MODERATE_EXPONENT}, where the order of steps decides overflow"
    if judgement.measure.failures:
        return failed, ""
    if not judgement.measure.telling:
        return failed, f"\n  Inconclusive: every element depends on {extremes}."
    count = judgement.measure.unjudged
    unjudged = "1 element is" if count == 1 else f"{count:,} elements are"
    return judgement, f"{unjudged} unjudged, because of {extremes}."


def _object_to_vacuous(heading: str, judgement: Judgement) -> None:
    __tracebackhide__ = True
    reason = "On these inputs the bounds would also accept zeros or noise."
    if not judgement.measure.judged or not judgement.resembles:
        raise Nonconformance(f"{heading}: inconclusive. {reason}")
    if not judgement.all_zero:
        warnings.warn(f"{heading}: {reason} The result only agrees roughly.", stacklevel=4)
