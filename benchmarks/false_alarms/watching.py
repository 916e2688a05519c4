"""Records what gates 4 and 5 measure, whether or not they reject."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

from opconform.conformance.gates import distribution, statistics
from opconform.spec.tolerances import BIAS_LIMIT, RMS_LIMIT


@dataclass
class Seen:
    """What the gates measured, with the run in which they did."""

    run: str = ""
    rms: list[tuple[float, str]] = field(default_factory=list)
    bias: list[tuple[float, str]] = field(default_factory=list)
    chances: list[tuple[float, str, str]] = field(default_factory=list)

    def note_errors(self, errors: statistics.Errors | None) -> None:
        if errors is not None:
            self.rms.append((errors.rms, self.run))
            self.bias.append((abs(errors.bias), self.run))

    def note_evidence(self, evidence: tuple[float, str]) -> None:
        self.chances.append((evidence[0], self.run, evidence[1]))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with (
            _watching(statistics, "measure_errors", self.note_errors),
            _watching(distribution, "weightiest", self.note_evidence),
        ):
            yield

    def report(self) -> Iterator[str]:
        if self.rms:
            rms, bias = (np.array([x for x, _ in each]) for each in (self.rms, self.bias))
            rejected = np.count_nonzero((rms > RMS_LIMIT) | (bias > BIAS_LIMIT))
            yield _heading(4, self.rms, rejected)
            yield "  largest RMS {:.3f}, in {}".format(*max(self.rms))
            yield "  largest bias {:.3f}, in {}".format(*max(self.bias))
        if self.chances:
            chances = np.array([chance for chance, *_ in self.chances])
            rejected = np.count_nonzero(chances < distribution.SUSPICIOUS)
            yield _heading(5, self.chances, rejected)
            for level in (1e-2, 1e-3, 1e-4):
                yield f"  chance under {level:g}: {np.count_nonzero(chances < level):,}"
            yield "  least chance {:.2g}, in {}: {}".format(*min(self.chances))


def _heading(gate: int, notes: list[tuple], rejected: int) -> str:
    runs = len({note[1] for note in notes})
    return f"gate {gate}: {len(notes):,} judgements in {runs:,} runs, {rejected} rejected at first"


def _watching(module: object, name: str, note: Callable) -> contextlib.AbstractContextManager:
    function = getattr(module, name)

    def watched(*arguments: object) -> object:
        note(result := function(*arguments))
        return result

    return mock.patch.object(module, name, watched)
