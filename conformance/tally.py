"""Counts what a cell's cases covered, and samples their errors for the report's pictures."""

from collections import defaultdict

import numpy as np

from opconform.conformance.cases.space import Plan
from opconform.conformance.judge import Trial, arithmetic
from opconform.reference.evaluate import Expected
from opconform.reports.results import INPUT_EXPONENTS, ULP_EDGES, Cell
from opconform.reports.text import printable
from opconform.spec.choices import Size
from opconform.spec.dtypes import Array, DType
from opconform.spec.operator import Operator
from opconform.spec.rounding import ulp, widen

MOST_REFUSAL_REASONS = 8
SAMPLED_PER_RESULT = 64
WRONG_PER_RESULT = 8  # sampled besides, since a few wrong elements would be missed
LARGEST_ULP = 1e300  # JSON has no infinity


class Tally:
    """Each case only adds a few elements to the sample. The arithmetic is done once, at the end."""

    def __init__(self, cell: Cell, operator: Operator) -> None:
        self._cell = cell
        self._unary = operator.is_elementwise and len(operator.tensors) == 1
        self._sizes: dict[str, set[int]] = defaultdict(set)
        self._samples: dict[DType, list[tuple[Array, ...]]] = defaultdict(list)
        self._roundoff = 0.0

    def add(self, plan: Plan, trial: Trial) -> None:
        cell, measure = self._cell, trial.measure
        if (refusal := trial.unsupported) is not None:
            reason = printable(refusal)[:300]
            if reason not in cell.refused and len(cell.refused) >= MOST_REFUSAL_REASONS:
                reason = "other reasons"
            _increment(cell.refused, reason)
            return
        call = (trial.unfolded or trial.case).calls[0]
        for placed in filter(None, call.tensors):
            _increment(cell.layouts, placed.placement.layout)
        if "data_format" in call.attributes:
            _increment(cell.data_formats, str(call.attributes["data_format"]))
        for name, choice in plan.choices.items():
            if type(choice) is Size:
                self._sizes[name].add(plan.description[name])
        cell.unjudged += measure.unjudged
        cell.worst_ulp = max(cell.worst_ulp, min(measure.worst_ulp, LARGEST_ULP))
        cell.worst_score = max(cell.worst_score, min(measure.worst_score, LARGEST_ULP))
        if measure.telling or measure.failures:
            cell.cases += 1
            cell.elements += measure.judged
            if measure.failures or not trial.case.twin_of:
                self._sample(trial)

    def _sample(self, trial: Trial) -> None:
        if any(f.call == 0 and f.symptom != "values" for f in trial.failures):
            return
        self._roundoff = self._roundoff or arithmetic(trial.case, trial.precision).step_roundoff
        results = zip(
            trial.outcomes[0].results or (),
            trial.expected[0].results,
            strict=False,
        )
        for output, (got, right) in enumerate(results):
            if got is None or not isinstance(right, Expected) or not right.dtype.is_float:
                continue
            # An odd step does not keep to one vector lane.
            at = np.arange(0, got.size, (got.size // SAMPLED_PER_RESULT + 1) | 1)
            wrong = np.zeros(at.size, bool)
            for failure in trial.failures:
                if (failure.call, failure.output) == (0, output) and failure.wrong is not None:
                    at = np.union1d(at, np.flatnonzero(failure.wrong)[:WRONG_PER_RESULT])
                    wrong = failure.wrong.flat[at]
            truth = right.value.flat[at]
            radius = np.zeros(at.size) if right.radius is None else right.radius.flat[at]
            x = trial.case.calls[0].tensors[0] if self._unary else None
            inputs = truth if x is None else x.array.flat[at]
            self._samples[right.dtype].append((got.flat[at], truth, radius, wrong, inputs))

    def close(self) -> None:
        cell = self._cell
        cell.sizes = {name: sorted(map(int, sizes)) for name, sizes in self._sizes.items()}
        if not self._samples:
            return
        with np.errstate(all="ignore"):
            parts = [self._errors(dtype, sample) for dtype, sample in self._samples.items()]
        errors, allowed, inputs = map(np.concatenate, zip(*parts, strict=True))
        bins = np.searchsorted(ULP_EDGES, errors)
        cell.ulp_histogram = np.bincount(bins, minlength=len(ULP_EDGES) + 1).tolist()
        if self._unary:
            cell.error_by_input = _by_input(inputs, errors, allowed)

    def _errors(self, dtype: DType, sample: list[tuple[Array, ...]]) -> tuple[Array, Array, Array]:
        """Errors and allowances in ULP, with their inputs, where an error in ULP has a meaning."""
        got, truth, radius, wrong, inputs = map(np.concatenate, zip(*sample, strict=True))
        spacing = ulp(truth, dtype)
        errors, allowed = np.abs(widen(got) - truth) / spacing, 0.5 + radius / spacing
        # As in `worst_ulp`: not overflowed, flushed or NaN by right, nor lost to cancellation.
        meaningful = (errors <= allowed) & (radius <= np.abs(truth) * self._roundoff**0.5)
        kept = wrong | meaningful
        errors = np.fmin(errors[kept], LARGEST_ULP).astype(float)
        return errors, np.fmin(allowed[kept], LARGEST_ULP).astype(float), widen(inputs[kept])


def _increment(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1


def _by_input(inputs: Array, errors: Array, allowed: Array) -> list[tuple[int, float, float]]:
    magnitudes = np.searchsorted(np.exp2(INPUT_EXPONENTS), np.abs(inputs), side="right") + 1
    bands = np.where(np.isfinite(inputs), np.where(inputs < 0, -magnitudes, magnitudes), 0)
    points = []
    for band in np.unique(bands[bands != 0]):
        within = bands == band
        worst, most = (float(f"{values[within].max():.3g}") for values in (errors, allowed))
        points.append((int(band), worst, most))
    return points
