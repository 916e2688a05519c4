"""Gate 5 for random masks: each element is heads as often as it should be, and on its own."""

import numpy as np

from opconform.conformance.gates.evidence import (
    LONGEST_SERIES,
    Evidence,
    bernstein,
    coarsest_uniform,
    lagged_sums,
)
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import Bounded
from opconform.reference.laws import Coins
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest

WIDEST_LANE = 32
MOST_POSITIONS = 4096


def judge_coins(rows: Array, law: Coins, rules: Arithmetic) -> Evidence:
    """`rows` has the flat samples of each seed."""
    heads = law.heads if isinstance(law.heads, Bounded) else Bounded(law.heads)
    low, high, chance = (
        np.broadcast_to(x, law.shape).reshape(-1)
        for x in (
            nearest(heads.value - heads.reach, law.dtype),
            nearest(heads.value + heads.reach, law.dtype),
            law.chance,
        )
    )
    judged = np.isfinite(low) & np.isfinite(high) & np.isfinite(chance)
    impossible = judged & (rows != 0) & ~((low <= rows) & (rows <= high))
    if impossible.any():
        seed, at = np.unravel_index(np.argmax(impossible), rows.shape)
        yield (
            0.0,
            f"{np.count_nonzero(impossible):,} of {rows.size:,} samples have a value that they "
            f"cannot take: element {at:,} is {rows[seed, at]:.9g}, and should be 0 or "
            f"{low[at] / 2 + high[at] / 2:.9g}.",
        )
        return
    # Where heads may be zero, the toss cannot be seen.
    floor = law.dtype.smallest_normal if rules.precision.flush_subnormals else 0
    seen = judged & ((low > floor) | (high < -floor))
    grain = coarsest_uniform(law.dtype) + (2 * law.dtype.unit_roundoff if rules.narrow else 0)
    chance, tosses = np.where(seen, chance, 0), (rows != 0) & seen
    yield from _counts(tosses, chance, seen, grain)
    yield from _correlations(tosses, chance, seen, grain)


def _chernoff(count: Array, trials: Array, mean: Array) -> Array:
    """Bounds the chance of `count` heads or more, in independent trials that expect `mean`."""
    from scipy.special import rel_entr

    surprise = rel_entr(count, mean) + rel_entr(trials - count, trials - mean)
    return np.where(count > mean, np.exp(-surprise), 1.0)


def _counts(tosses: Array, chance: Array, seen: Array, grain: float) -> Evidence:
    """Counts the heads overall, by probability, by lane, by position and towards the end."""
    seeds, size = tosses.shape
    index, heads = np.arange(size), tosses.sum(axis=0)
    odds = np.clip(np.log2(chance + 1e-30) - np.log2(1 - chance + 1e-30), -30, 30)
    groupings = {
        "": np.zeros(size, int),
        " of about one probability": np.rint(odds + 30).astype(int),
        f" at one index modulo {WIDEST_LANE}": index % WIDEST_LANE,
        " at about one distance from the end": np.frexp(size - index)[1],
    }
    if seeds > 1 and size <= MOST_POSITIONS:
        groupings[" at one position"] = index
    for name, groups in groupings.items():
        count, trials, mean = (
            np.bincount(groups, x) for x in (heads, seeds * seen, seeds * chance)
        )
        slack = grain * trials
        chances = np.minimum(
            _chernoff(count, trials, mean + slack),
            _chernoff(trials - count, trials, trials - mean + slack),
        )
        at = int(np.argmin(chances))
        yield (
            2 * chances.size * float(chances[at]),
            f"{count[at]:,.0f} of {trials[at]:,.0f} samples{name} are not zero; "
            f"about {mean[at]:,.1f} should be.",
        )


def _correlations(tosses: Array, chance: Array, seen: Array, grain: float) -> Evidence:
    """Every lag at once, with the calls end to end; then the long lags of a repeated block."""
    seeds, size = tosses.shape
    kept = LONGEST_SERIES // seeds
    residuals = (tosses[:, :kept] - chance[:kept]).reshape(-1)
    spread = chance * (1 - chance) + grain * seen
    if residuals.size < 256:
        return
    lags = np.arange(1, residuals.size)
    sums = lagged_sums(residuals, residuals)
    # Given the earlier tosses, each sum has this variance (Freedman's inequality).
    variances = np.abs(lagged_sums(np.square(residuals), np.tile(spread[:kept], seeds)))
    first = residuals[: LONGEST_SERIES // 16]
    for lag in (1 << n for n in range(12, size.bit_length()) if (1 << n) + first.size <= size):
        if kept >= first.size:
            later = slice(lag, lag + first.size)
            lags = np.append(lags, lag)
            sums = np.append(sums, first @ (tosses[0, later] - chance[later]))
            variances = np.append(variances, np.square(first) @ spread[later])
    chances = bernstein(np.abs(sums) - grain * np.abs(residuals).sum(), variances, 1.0)
    at = int(np.argmin(chances))
    yield lags.size * float(chances[at]), f"Samples {lags[at]:,} apart depend on each other."
