"""Gate 5: random samples follow their law as rounded to the dtype, and are independent."""

from collections.abc import Iterator, Sequence

import numpy as np

from opconform.conformance.gates.coins import judge_coins
from opconform.conformance.gates.evidence import (
    LONGEST_SERIES,
    Evidence,
    bernstein,
    coarsest_uniform,
    lagged_sums,
)
from opconform.conformance.gates.failure import Failure
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.laws import Coins, Continuous, Law
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest, ulp, widen
from opconform.spec.tolerances import Primitive

SUSPICIOUS = 1e-5  # for each test; to be seen again twice on fresh seeds
CERTAIN = 1e-20
_TAILS = 2.0 ** -np.arange(6.5, 26, 0.5)
_PROBABILITIES = np.concatenate([_TAILS[::-1], np.arange(1, 64) / 64, 1 - _TAILS])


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
        return self._relative * (np.abs(values - location) + abs(location)) + self._flushed


def _fit(ordered: Array, law: RoundedLaw) -> Evidence:
    """Counts below each of some 140 quantiles, far into the tails; then two moments."""
    from scipy.special import bdtr, bdtrc

    n, edges = ordered.size, law.edges
    counts = np.searchsorted(ordered, edges, side="right")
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
    shares = np.diff(np.concatenate([[0], (low + high) / 2, [1]]))
    observed = np.diff(np.concatenate([[0], counts, [n]]))
    middles = np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
    standard = np.clip((middles - law.law.location) / law.law.scale, -4, 4)
    standard -= shares @ standard
    for moment, scores in (("mean", standard), ("spread", np.square(standard))):
        centred = scores - shares @ scores
        slack = n * np.abs(np.diff(scores)) @ (high - low) / 2
        total, variance = observed @ centred, n * shares @ np.square(centred)
        yield (
            float(bernstein(abs(total) - slack, variance, np.abs(centred).max())),
            f"The {moment} of {n:,} samples is too {'high' if total > 0 else 'low'}, by "
            f"{abs(total) / max(variance, 1e-300) ** 0.5:.1f} standard errors.",
        )


def _collisions(ordered: Array, law: RoundedLaw) -> Evidence:
    """Too many equal samples show too few random bits."""
    from scipy.special import pdtrc

    n = ordered.size
    runs = np.diff(np.flatnonzero(np.diff(ordered, prepend=-np.inf, append=np.inf)))
    pairs = float(np.sum(runs * (runs - 1.0)) / 2)
    typical = nearest(law.law.quantile((np.arange(64) + 0.5) / 64), law.dtype)
    # Half as much again, since pairs that share a sample are not independent.
    expected = 1.5 * n * (n - 1) / 2 * float(np.mean(law.chance_of(typical)))
    if n >= 256 and pairs:
        yield pdtrc(pairs - 1, expected), f"{n:,} samples take only {runs.size:,} distinct values."


def _repeats(samples: Array, law: RoundedLaw) -> Evidence:
    """Looks for a second copy of the run at the start, in the middle and at the end."""
    n = samples.size
    for series, start in ((samples, 0), (samples, n // 2), (samples[::-1], 0)):
        run = series[start : start + 64]
        chances = law.chance_of(run)
        found = np.flatnonzero(series == run[0])
        found, length = found[found != start], 0
        while length < run.size:
            longer = found[found + length < n]
            longer = longer[series[longer + length] == run[length]]
            if not longer.size:
                break
            found, length = longer, length + 1
        if length:
            apart = abs(int(found[0]) - start)
            yield (
                3 * n * float(np.prod(chances[:length])),
                f"Samples repeat {apart:,} later, {length}{' or more' * (length == 64)} in a row.",
            )


def _standardised(samples: Array) -> Iterator[tuple[str, Array]]:
    """The values and the magnitudes, with mean 0 and variance 1, and no long tails."""
    if not samples.std() > 0:
        return
    values = np.clip((samples - samples.mean()) / samples.std(), -2, 2)
    for name, series in (("values", values), ("magnitudes", np.abs(values))):
        if (spread := series.std()) > 1e-6:
            yield name, ((series - series.mean()) / spread).astype(np.float32)


def _correlations(samples: Array) -> Evidence:
    """Every lag at once. Calls lie end to end, so this compares seeds too."""
    n = samples.size
    for name, series in _standardised(samples) if n >= 256 else ():
        sums = lagged_sums(series, series)
        lag = int(np.argmax(np.abs(sums)))
        chance = bernstein(abs(float(sums[lag])), n, float(np.abs(series).max()) ** 2)
        yield (
            2 * n * float(chance),
            f"The {name} of samples {lag + 1:,} apart have correlation "
            f"{sums[lag] / (n - lag - 1):.2g}.",
        )


def _positions(rows: Array, law: RoundedLaw) -> Evidence:
    """Each position on its own, and each pair of them, over the seeds."""
    seeds, size = rows.shape
    if seeds > 1 and (stuck := np.flatnonzero((rows == rows[0]).all(axis=0))[-256:]).size:
        chances = law.chance_of(rows[0, stuck]) ** (seeds - 1)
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
    # Of several certain failures the first is reported, so the most specific come first.
    yield from _positions(rows, law)
    yield from _repeats(samples, law)
    yield from _collisions(ordered, law)
    yield from _fit(ordered, law)
    yield from _correlations(rows[:, : LONGEST_SERIES // len(rows)].reshape(-1))


def judge_distribution(
    results: Sequence[Array], seeds: Sequence[int], law: Law, rules: Arithmetic
) -> Failure | None:
    """Judges the results of calls that differ in nothing but their seeds."""
    by_seed: dict[int, Array] = {}
    for seed, result in zip(seeds, results, strict=True):
        if by_seed.setdefault(seed, result).tobytes() != result.tobytes():
            return Failure("distribution", f"Two calls with seed={seed} gave different samples.")
    rows = widen(np.stack([result.reshape(-1) for result in by_seed.values()]))
    if not rows.size:
        return None
    with np.errstate(all="ignore"):
        if isinstance(law, Coins):
            evidence = list(judge_coins(rows, law, rules))
        else:
            assert isinstance(law, Continuous)
            evidence = list(_judge_continuous(rows, RoundedLaw(law, rules)))
    chance, summary = min(evidence, key=lambda found: max(found[0], CERTAIN / 2))
    if chance >= SUSPICIOUS:
        return None
    if len(by_seed) > 1:
        summary += f" The samples are those of {len(by_seed)} seeds, end to end."
    return Failure("distribution", summary, by_chance=chance > CERTAIN)
