"""Judges a result that someone has already computed, block by block."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opconform.backends.runner import Outcome
from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.failure import Failure
from opconform.conformance.gates.form import misshapen
from opconform.conformance.judge import result_names
from opconform.conformance.large.blocks import Block, Places, blocks
from opconform.conformance.large.extremes import evaluate_without_extremes
from opconform.conformance.large.long_reductions import evaluate_in_tiles, terms_if_long
from opconform.conformance.large.parts import part_of
from opconform.conformance.large.sample import Sample
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Truth, evaluate
from opconform.spec.dtypes import Array
from opconform.spec.operator import Operator
from opconform.spec.rounding import widen


@dataclass(frozen=True)
class Given:
    """A call and what it returned."""

    operator: Operator
    inputs: Sequence[Array | None]
    attributes: Mapping[str, Any]
    results: tuple[Array | None, ...]
    is_tuple: bool
    without_extremes: bool = False  # what depends on inputs beyond the moderate range is unjudged

    @property
    def is_long_reduction(self) -> bool:
        return terms_if_long(self.operator, self.inputs, self.attributes) > 0

    def parts(self, rules: Arithmetic) -> Iterator[Block]:
        call = self.operator, self.inputs, self.attributes, rules
        evaluator = evaluate_without_extremes if self.without_extremes else evaluate
        if self.is_long_reduction:
            return iter([_whole(self, evaluate_in_tiles(*call, evaluator))])
        return blocks(*call, evaluator=evaluator)


def _whole(given: Given, truth: Truth) -> Block:
    (result,) = truth.results
    assert isinstance(result, Expected)
    shape = result.value.shape
    outputs = {0: (tuple(slice(0, size) for size in shape), shape)}
    return Block(list(given.inputs), given.attributes, truth, outputs, is_whole=True)


@dataclass
class Judgement:
    """`measure.failures` has one failure at most for each result, with indices into all of it."""

    measure: Measure = field(default_factory=Measure)
    # For a failing result: the block with its worst element, as a call of its own.
    worst_block: dict[int, Given] = field(default_factory=dict)
    resembles: bool = True  # where the bounds tell nothing, the result still has the first digit
    all_zero: bool = True


def judge_given(given: Given, rules: Arithmetic) -> Judgement:
    judgement, failures = Judgement(), dict[int, Failure]()
    samples, calls = defaultdict[int, Sample](Sample), list[tuple[Places, Given]]()
    for block in given.parts(rules):
        if failure := _misshapen(given, block):
            return Judgement(Measure(failures=[failure]))
        calls.append((block.outputs, call := _as_call(given, block)))
        for output, (place, shape) in block.outputs.items():
            expected, result = block.truth.results[output], given.results[output]
            assert isinstance(expected, Expected)
            assert result is not None
            got = np.array(part_of(result, place), order="C")
            measure = judge_bounds(got, expected, rules)
            found, measure.failures = next(iter(measure.failures), None), []
            judgement.measure.add(measure)
            _note_resemblance(judgement, measure, got, expected)
            if found and _merge(failures, _in_whole(found, output, place), place, shape):
                judgement.worst_block[output] = call
            if rules.statistics:
                samples[output].add(expected, place, result)
        if not failures:
            failures |= {f.output: f for f in block.broken_relations(given.results)}
        if block.related and not judgement.measure.telling:  # all may be tied
            judgement.measure.telling = bool(block.broken_relations([*map(_zeros, given.results)]))
    for output, sample in samples.items():
        if output not in failures and (found := sample.failure()):
            failures[output] = replace(found, output=output)
            judgement.worst_block[output] = next(
                call for places, call in calls if _has_worst(places, failures[output])
            )
    judgement.measure.failures = [_recounted(failures[output]) for output in sorted(failures)]
    return judgement


def _zeros(like: Array | None) -> Array | None:
    return None if like is None else np.broadcast_to(np.zeros((), like.dtype), like.shape)


def _has_worst(places: Places, failure: Failure) -> bool:
    assert failure.worst is not None
    if failure.output not in places:
        return False
    spans = zip(failure.worst.index, places[failure.output][0], strict=True)
    return all(span.start <= at < span.stop for at, span in spans)


def _as_call(given: Given, block: Block) -> Given:
    results = [
        None if x is None or at not in block.outputs else part_of(x, block.outputs[at][0])
        for at, x in enumerate(given.results)
    ]
    return replace(given, inputs=block.inputs, attributes=block.attributes, results=tuple(results))


def _misshapen(given: Given, block: Block) -> Failure | None:
    """The form gate, for the results that this block has a part of."""
    truth, right, got = block.truth, list(block.truth.results), list(given.results)
    places = block.outputs | block.related
    for output, result in enumerate(right):
        if output in places and isinstance(result, Expected):
            whole = np.broadcast_to(0.0, places[output][1])
            right[output] = Expected(result.dtype, whole)
        elif result is not None and output < len(got):
            right[output] = got[output] = None
    names = result_names(given.operator, len(right))
    return misshapen(
        Outcome(tuple(got), given.is_tuple), Truth(tuple(right), truth.is_tuple), names
    )


def _note_resemblance(
    judgement: Judgement, measure: Measure, got: Array, expected: Expected
) -> None:
    if not measure.telling and not judgement.measure.telling:
        with np.errstate(all="ignore"):
            error = np.nansum(np.square(widen(got) - expected.value))
            judgement.resembles &= bool(error <= np.nansum(np.square(expected.value)) / 4)
        judgement.all_zero &= not expected.value.any()


def _in_whole(failure: Failure, output: int, place: tuple[slice, ...]) -> Failure:
    assert failure.worst is not None
    index = tuple(at + part.start for at, part in zip(failure.worst.index, place, strict=True))
    return replace(failure, output=output, worst=replace(failure.worst, index=index))


def _badness(failure: Failure) -> tuple[bool, float]:
    assert failure.worst is not None
    score = failure.worst.ulps / max(failure.worst.allowed, 0.5)
    return not failure.special, np.inf if np.isnan(score) else score


def _merge(
    failures: dict[int, Failure], found: Failure, place: tuple[slice, ...], shape: tuple[int, ...]
) -> bool:
    """Adds a block's wrong elements to those of its result. True if it has the worst so far."""
    known = failures.get(found.output)
    known = known if known and known.worst else None
    wrong = np.zeros(shape, bool) if known is None else known.wrong
    assert wrong is not None
    part_of(wrong, place)[...] = found.wrong
    is_worst = known is None or _badness(found) > _badness(known)
    if is_worst:
        failures[found.output] = replace(found, wrong=wrong)
    return is_worst


def _recounted(failure: Failure) -> Failure:
    if failure.wrong is None:
        return failure
    count = np.count_nonzero(failure.wrong)
    verb = "is" if count == 1 else "are"
    summary = f"{count:,} of {failure.wrong.size:,} elements {verb} out of bounds."
    return replace(failure, summary=summary)
