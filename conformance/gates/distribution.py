"""Gate 5: random samples follow their law as rounded to the dtype, and are independent."""

from collections.abc import Iterator, Sequence

import numpy as np

from opconform.conformance.gates.coins import judge_coins
from opconform.conformance.gates.copies import SHARE, copied_runs, overlapping_rows
from opconform.conformance.gates.evidence import (
    SHORTEST_SERIES,
    Evidence,
    bernstein,
    coarsest_uniform,
    in_compute_type,
    suspect_lags,
)
from opconform.conformance.gates.failure import Failure
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.laws import Coins, Continuous, Law
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest, ulp
from opconform.spec.tolerances import Primitive

# Chances for each test. docs/statistics.md derives the rate of false alarms from them.
SUSPICIOUS = 1e-5  # to be seen again twice on fresh seeds
SUSPICIOUS_UNDER_ONE_SEED = 1e-11  # a kernel that takes only one would just repeat itself
CERTAIN = 1e-20
_TAILS = 2.0 ** -np.arange(6.5, 26, 0.5)
_PROBABILITIES = np.concatenate([_TAILS[::-1], np.arange(1, 64) / 64, 1 - _TAILS])
_TYPICAL = (np.arange(64) + 0.5) / 64
LONGEST_RUN = 64


class RoundedLaw:
    """A law as a sound kernel delivers it."""

    def __init__(self, law: Continuous, rules: Arithmetic) -> None:
        self.law, self.dtype = law, law.dtype
        self.grain = max(coarsest_uniform(law.dtype), law.grain)
        self._relative = 2 * Primitive.SPECIAL.value * rules.roundoff
        if rules.narrow:
            self._relative += 2 * law.dtype.unit_roundoff
        self._flushed = law.dtype.smallest_normal if rules.precision.flush_subnormals else 0.0
        self.edges = np.unique(nearest(law.quantile(_PROBABILITIES), law.dtype))

    def chance_at_most(self, values: Array) -> tuple[Array, Array]:
        """The least and the greatest right probability of a sample <= each value."""
        above = ulp(values + np.abs(values) * 2.0**-40, self.dtype)
        boundary = values + above / 2
        slack = self._slack(boundary)
        low, high = self.law.cdf(boundary - slack), self.law.cdf(boundary + slack)
        return np.maximum(low - self.grain, 0), np.minimum(high + self.grain, 1)

    def chance_of(self, values: Array) -> Array:
        """The greatest right probability of a sample being each value."""
        # Twice the spacing, since rounding more than once favours some values.
        half = ulp(values, self.dtype) + self._flushed
        return np.minimum(self.law.cdf(values + half) - self.law.cdf(values - half) + self.grain, 1)  # type: ignore[no-any-return]

    def support(self) -> Array:
        """The least and the greatest right sample."""
        ends = self.law.quantile(np.array([0.0, 1.0]))
        # A generator that scales in the dtype may be a rounding off at its upper end.
        slack = self._slack(ends) + np.array([0, self.law.grain * self.law.scale / 2])
        return nearest(ends + np.array([-1, 1]) * slack, self.dtype)

    def _slack(self, values: Array) -> Array:
        location = self.law.location
        return self._relative * (np.abs(values - location) + abs(location)) + self._flushed  # type: ignore[no-any-return]


def _differences(x: Array, first: float, last: float) -> Array:
    padded = np.concatenate([[first], x, [last]])
    return padded[1:] - padded[:-1]


def _fit(ordered: Array, law: RoundedLaw) -> Evidence:
    """Counts below each of some 140 quantiles, far into the tails; then two moments."""
    from scipy.special import bdtr, bdtrc

    n, edges = ordered.size, law.edges
    counts = ordered.searchsorted(edges.astype(ordered.dtype), side="right")
    low, high = law.chance_at_most(edges)
    chances = np.minimum(bdtr(counts, n, low), bdtrc(counts - 1, n, high))
    at = int(np.argmin(chances))
    count, expected, side = counts[at], n * (low[at] + high[at]) / 2, "at most"
    if expected > n / 2:
        count, expected, side = n - count, n - expected, "above"
    weight = "light" if count < expected else "heavy"
    finding = f"A tail is too {weight}" if expected < n / 20 else "The law is another"
    yield (
        chances[at] * 2 * edges.size,
        f"{finding}: {count:,} of {n:,} samples are {side} {edges[at]:.6g}, and about "
        f"{expected:,.1f} should be.",
    )
    shares, observed = _differences((low + high) / 2, 0, 1), _differences(counts, 0, n)
    middles = np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
    standard = np.clip((middles - law.law.location) / law.law.scale, -4, 4)
    standard -= shares @ standard
    for moment, scores in (("mean", standard), ("spread", np.square(standard))):
        centred = scores - shares @ scores
        slack = n * np.abs(scores[1:] - scores[:-1]) @ (high - low) / 2
        total, variance = observed @ centred, n * shares @ np.square(centred)
        yield (
            float(bernstein(abs(total) - slack, variance, np.abs(centred).max())),
            f"The {moment} of {n:,} samples is too {'high' if total > 0 else 'low'}, by "
            f"{abs(total) / max(variance, 1e-300) ** 0.5:.1f} standard errors.",
        )


def _collisions(ordered: Array, law: RoundedLaw) -> Evidence:
    """Too many equal samples show too few random bits."""
    from scipy.special import pdtrc

    if (n := ordered.size) < SHORTEST_SERIES:
        return
    tied = np.concatenate([[False], ordered[1:] == ordered[:-1], [False]])
    (ends,) = (tied[1:] != tied[:-1]).nonzero()
    copies = ends[1::2] - ends[::2]  # of each value that recurs
    if pairs := float(copies @ (copies + 1)) / 2:
        typical = nearest(law.law.quantile(_TYPICAL), law.dtype)
        # Half as much again, since pairs that share a sample are not independent.
        expected = 1.5 * n * (n - 1) / 2 * float(law.chance_of(typical).mean())
        distinct = n - copies.sum()
        yield pdtrc(pairs - 1, expected), f"{n:,} samples take only {distinct:,} distinct values."


def _repeats(samples: Array, law: RoundedLaw) -> Evidence:
    """Looks for a second copy of the run at the start, in the middle and at the end."""
    n = samples.size
    for start, step in ((0, 1), (n // 2, 1), (n - 1, -1)):
        (found,) = (samples == samples[start]).nonzero()
        if found.size < 2:
            continue
        run = samples[start::step][:LONGEST_RUN]
        chances = 3 * n / (1 - 2 * SHARE) * law.chance_of(run.astype(float)).cumprod()
        if chances[-1] >= 1:
            continue  # so few values that no copy would be a surprise
        found, length = found[found != start][::step], 1
        while length < run.size:
            longer = found[found + length < n if step > 0 else found >= length]
            longer = longer[samples[longer + step * length] == run[length]]
            if not longer.size:
                break
            found, length = longer, length + 1
        yield (
            float(chances[length - 1]),
            f"Samples repeat {abs(int(found[0]) - start):,} later, "
            f"{length}{' or more' * (length == LONGEST_RUN)} in a row.",
        )


def _standardise(series: Array) -> bool:
    """Gives it mean 0 and variance 1, in place. False for a constant."""
    series -= series.sum() / series.size
    spread = (float(np.vdot(series, series)) / series.size) ** 0.5
    series /= spread
    return bool(0 < spread < np.inf)


def _standardised(samples: Array) -> Iterator[tuple[str, Array]]:
    """The values and the magnitudes, in float32, with mean 0 and variance 1, and no long tails."""
    # Taking off one sample first keeps a large mean from swamping a small spread.
    values = (samples - samples.flat[0]).astype(np.float32, copy=False)
    if _standardise(values):
        values.clip(-2, 2, out=values)
        for name, series in (("values", values), ("magnitudes", np.abs(values))):
            if _standardise(series):
                yield name, series


def _correlations(samples: Array) -> Evidence:
    """Every lag at once. Calls lie end to end, so this compares seeds too."""
    n = samples.size
    for name, series in _standardised(samples) if n >= SHORTEST_SERIES else ():
        sums = {lag: float(series[:-lag] @ series[lag:]) for lag in suspect_lags(series)}
        lag = max(sums, key=lambda lag: abs(sums[lag]))
        largest = float(max(series.max(), -series.min()))
        yield (
            2 * n * float(bernstein(abs(sums[lag]), n, largest**2)),
            f"The {name} of samples {lag:,} apart have correlation {sums[lag] / (n - lag):.2g}.",
        )


def _positions(rows: Array, law: RoundedLaw) -> Evidence:
    """Each position on its own, and each pair of them, over the seeds."""
    seeds, size = rows.shape
    if seeds > 1 and (stuck := np.flatnonzero((rows == rows[0]).all(axis=0))[-256:]).size:
        chances = law.chance_of(rows[0, stuck].astype(float)) ** (seeds - 1)
        at = stuck[np.argmin(chances)]
        yield size * chances.min(), f"Element {at:,} is {rows[0, at]:.6g} under {seeds} seeds."
    for name, scores in _standardised(rows) if seeds >= 64 and size > 1 else ():
        largest, totals = float(np.abs(scores).max()), np.abs(scores.sum(axis=0))
        yield (
            2 * size * float(bernstein(float(totals.max()), seeds, largest)),
            f"The {name} of element {np.argmax(totals)} differ from those of the others.",
        )
        together = np.abs(np.triu(scores.T @ scores, 1))
        first, second = np.unravel_index(np.argmax(together), together.shape)
        yield (
            size**2 * float(bernstein(float(together.max()), seeds, largest**2)),
            f"The {name} of elements {first} and {second} depend on each other.",
        )


def _judge_continuous(rows: Array, law: RoundedLaw) -> Evidence:
    samples = rows.reshape(-1)
    ordered, (least, greatest) = np.sort(samples), law.support()
    if not np.isfinite(ordered[[0, -1]]).all():
        count = np.count_nonzero(~np.isfinite(samples))
        yield 0.0, f"{count:,} of {samples.size:,} samples are not finite."
        return
    if ordered[0] < least or ordered[-1] > greatest:
        stray = ordered[0] if ordered[0] < least else ordered[-1]
        yield 0.0, f"A sample is {stray:.9g}, which lies outside the law's range."

    def chances(at: Array) -> Array:
        return law.chance_of(samples[at].astype(float))

    # Of several certain failures the first is reported, so the most specific come first.
    yield from _positions(rows, law)
    yield from _repeats(samples, law)
    yield from overlapping_rows(rows, law.law.shape, chances)
    yield from copied_runs(samples, samples > law.law.quantile(np.array(0.5)).item(), chances)
    yield from _collisions(ordered, law)
    yield from _fit(ordered, law)
    yield from _correlations(samples)


def weightiest(samples: Sequence[Array], law: Law, rules: Arithmetic) -> tuple[float, str]:
    """The least chance that any test gives to the samples of different seeds, and what it saw."""
    with np.errstate(all="ignore"):
        rows = in_compute_type(np.stack([sample.reshape(-1) for sample in samples]))
        if isinstance(law, Coins):
            evidence = judge_coins(rows, law, rules)
        else:
            assert isinstance(law, Continuous)
            evidence = _judge_continuous(rows, RoundedLaw(law, rules))
        least = (np.inf, "")
        for found in evidence:
            least = found if found[0] < least[0] else least
            if least[0] <= CERTAIN:
                break
    return least


def judge_distribution(
    results: Sequence[Array], seeds: Sequence[int], law: Law, rules: Arithmetic
) -> Failure | None:
    """Judges the results of calls that differ in nothing but their seeds."""
    by_seed: dict[int, Array] = {}
    for seed, result in zip(seeds, results, strict=True):
        first = by_seed.setdefault(seed, result)
        if first is not result and first.tobytes() != result.tobytes():
            return Failure("distribution", f"Two calls with seed={seed} gave different samples.")
    if not results[0].size:
        return None
    chance, summary = weightiest([*by_seed.values()], law, rules)
    # Only a kernel that is held to its seeds is called several times under just one.
    is_held = len(results) > len(by_seed) == 1
    if chance >= (SUSPICIOUS_UNDER_ONE_SEED if is_held else SUSPICIOUS):
        return None
    if len(by_seed) > 1:
        summary += f" The samples are those of {len(by_seed)} seeds, end to end."
    return Failure("distribution", summary, by_chance=chance > CERTAIN)
