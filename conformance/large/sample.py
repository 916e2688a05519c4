"""The statistics gate for someone's own result, on one sample however the result is cut."""

from dataclasses import replace

import numpy as np

from opconform.conformance.gates.failure import Failure
from opconform.conformance.gates.statistics import MOST_SAMPLES, judge_statistics
from opconform.conformance.large.blocks import put
from opconform.conformance.large.parts import expected_part, picked
from opconform.reference.evaluate import Expected
from opconform.spec.dtypes import Array


class Sample:
    """The elements that the gate would take from a whole result, and from each half of it.

    There is no fresh data to confirm a failure on, so each half must fail by itself.
    """

    def __init__(self) -> None:
        self._expected: dict[range, Expected] = {}  # by the row-major indices

    def add(self, expected: Expected, place: tuple[slice, ...], result: Array) -> None:
        """`expected` is that of the block at `place`."""
        self._result, size = result, result.size
        if expected.variance is None or size < 2:
            return
        for start, stop in ((0, size), (0, size // 2), (size // 2, size)):
            taken = range(start, stop, (stop - start) // MOST_SAMPLES | 1)
            if expected.value.shape == result.shape:
                self._expected[taken] = expected_part(expected, [_as_slice(taken)], flat=True)
                continue
            indices = np.unravel_index(np.arange(start, stop, taken.step), result.shape)
            local = np.array(indices).T - [span.start for span in place]
            inside = ((local >= 0) & (local < expected.value.shape)).all(axis=1)
            part = expected_part(expected, tuple(local[inside].T))
            self._expected[taken] = put(self._expected.get(taken), part, inside, (len(taken),))

    def failure(self) -> Failure | None:
        found = []
        for taken, expected in self._expected.items():
            got = picked(self._result, np.arange(taken.start, taken.stop, taken.step))
            if (failure := judge_statistics(got, expected)) is None:
                return None
            assert failure.worst is not None
            index = np.unravel_index(taken[failure.worst.index[0]], self._result.shape)
            found.append(replace(failure, worst=replace(failure.worst, index=(*map(int, index),))))
        return next(iter(found), None)


def _as_slice(taken: range) -> slice:
    return slice(taken.start, taken.stop, taken.step)
