"""Judges a result that someone has already computed, block by block."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opconform.backends.runner import Outcome
from opconform.conformance.gates.bound import Measure, judge_bounds
from opconform.conformance.gates.failure import Failure
from opconform.conformance.gates.form import misshapen
from opconform.conformance.gates.relations import judge_relation
from opconform.conformance.gates.statistics import judge_statistics
from opconform.conformance.judge import result_names
from opconform.conformance.large.blocks import Block, blocks
from opconform.conformance.large.extremes import evaluate_without_extremes
from opconform.conformance.large.long_sums import LONGEST_SHORT_SUM, evaluate_long_sum, terms_of_sum
from opconform.conformance.large.parts import expected_part, part_of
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
    def is_long_sum(self) -> bool:
        return terms_of_sum(self.operator, self.inputs, self.attributes) > LONGEST_SHORT_SUM

    def parts(self, rules: Arithmetic) -> Iterator[Block]:
        call = self.operator, self.inputs, self.attributes, rules
        if self.is_long_sum:
            return iter([_whole(self, evaluate_long_sum(*call))])
        evaluator = evaluate_without_extremes if self.without_extremes else evaluate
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
    sampled, suspects = Counter[int](), dict[int, list[Failure]]()
    for block in given.parts(rules):
        if failure := _misshapen(given, block):
            return Judgement(Measure(failures=[failure]))
        for output, (place, shape) in block.outputs.items():
            expected, result = block.truth.results[output], given.results[output]
            assert isinstance(expected, Expected)
            assert result is not None
            got = np.array(part_of(result, place), order="C")
            measure = judge_bounds(got, expected, rules)
            found, measure.failures = next(iter(measure.failures), None), []
            judgement.measure.add(measure)
            _note_resemblance(judgement, measure, got, expected)
            if found is None and rules.statistics:
                sampled[output] += 1
                if found := _statistics(got, expected):
                    suspects.setdefault(output, []).append(_in_whole(found, output, place))
                    judgement.worst_block.setdefault(output, _as_call(given, block))
            elif found and _merge(failures, _in_whole(found, output, place), place, shape):
                judgement.worst_block[output] = _as_call(given, block)
        if not failures:
            failures |= {f.output: f for f in _broken_relations(given, block)}
    for output, found_in_blocks in suspects.items():
        if 2 * len(found_in_blocks) > sampled[output]:  # one block of many may fail by chance
            failures.setdefault(output, found_in_blocks[0])
    judgement.measure.failures = [_recounted(failures[output]) for output in sorted(failures)]
    return judgement


def _as_call(given: Given, block: Block) -> Given:
    results = [
        None if x is None or at not in block.outputs else part_of(x, block.outputs[at][0])
        for at, x in enumerate(given.results)
    ]
    return replace(given, inputs=block.inputs, attributes=block.attributes, results=tuple(results))


def _broken_relations(given: Given, block: Block) -> list[Failure]:
    expected = [at for at, x in enumerate(block.truth.results) if x is not None]
    if expected != list(block.outputs):
        return []
    return list(judge_relation(_as_call(given, block).results, block.truth))


def _misshapen(given: Given, block: Block) -> Failure | None:
    """The form gate, for the results that this block has a part of."""
    truth, right, got = block.truth, list(block.truth.results), list(given.results)
    for output, result in enumerate(right):
        if output in block.outputs and isinstance(result, Expected):
            whole = np.broadcast_to(0.0, block.outputs[output][1])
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


def _statistics(got: Array, expected: Expected) -> Failure | None:
    """There is no fresh data to confirm a failure on, so each half must fail by itself."""
    if expected.variance is None or (failure := judge_statistics(got, expected)) is None:
        return None
    for half in (slice(got.size // 2), slice(got.size // 2, None)):
        part = expected_part(expected, [half], flat=True)
        if judge_statistics(got.reshape(-1)[half], part) is None:
            return None
    return failure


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
