"""Gate 5 for random masks: each element is heads as often as it should be, and on its own."""

import numpy as np

from opconform.conformance.gates.copies import copied_runs, overlapping_rows
from opconform.conformance.gates.evidence import (
    SHORTEST_SERIES,
    Evidence,
    bernstein,
    coarsest_uniform,
    suspect_lags,
)
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.bounded import Bounded
from opconform.reference.laws import Coins
from opconform.spec.dtypes import Array
from opconform.spec.rounding import nearest

WIDEST_LANE = 32
MOST_POSITIONS = FIRST_BLOCK = 4096


def judge_coins(rows: Array, law: Coins, rules: Arithmetic) -> Evidence:
    """`rows` has the flat samples of each seed."""
    heads = law.heads if isinstance(law.heads, Bounded) else Bounded(law.heads)
    low = high = nearest(heads.value - heads.reach, law.dtype).astype(rows.dtype)
    if heads.radius is not None:
        high = nearest(heads.value + heads.radius, law.dtype).astype(rows.dtype)
    judged = np.isfinite(low) & np.isfinite(high) & np.isfinite(law.chance)
    shaped = rows.reshape(len(rows), *law.shape)
    tosses = (shaped != 0) & judged
    impossible = tosses & ~((low <= shaped) & (shaped <= high))
    if impossible.any():
        seed, at = np.unravel_index(np.argmax(impossible), rows.shape)
        right = np.broadcast_to(low / 2 + high / 2, law.shape).flat[at]
        yield (
            0.0,
            f"{np.count_nonzero(impossible):,} of {rows.size:,} samples have a value that they "
            f"cannot take: element {at:,} is {rows[seed, at]:.9g}, and should be 0 or {right:.9g}.",
        )
        return
    # Where heads may be zero, the toss cannot be seen.
    floor = law.dtype.smallest_normal if rules.precision.flush_subnormals else 0
    seen = np.broadcast_to(judged & ((low > floor) | (high < -floor)), law.shape)
    grain = coarsest_uniform(law.dtype) + (2 * law.dtype.unit_roundoff if rules.narrow else 0)
    chance = np.where(seen, law.chance, 0).astype(float, copy=False).reshape(-1)
    tosses, seen = (tosses & seen).reshape(rows.shape), seen.reshape(-1)
    yield from _counts(tosses, chance, seen, grain, varied=np.size(law.chance) > 1)
    yield from _correlations(tosses, chance, seen, grain)
    flat = tosses.reshape(-1)

    def chances(at: Array) -> Array:
        p = chance[at % chance.size]
        return np.asarray(np.minimum(np.where(flat[at], p, 1 - p) + grain, 1))

    yield from overlapping_rows(tosses, law.shape, chances)
    yield from copied_runs(flat, flat, chances)


def _chernoff(count: Array, trials: Array, mean: Array) -> Array:
    """Bounds the chance of `count` heads or more, in independent trials that expect `mean`."""
    from scipy.special import rel_entr

    surprise = rel_entr(count, mean) + rel_entr(trials - count, trials - mean)
    return np.where(count > mean, np.exp(-surprise), 1.0)  # type: ignore[no-any-return]


def _by_lane(x: Array) -> Array:
    whole = x.size - x.size % WIDEST_LANE
    totals = x[:whole].reshape(-1, WIDEST_LANE).sum(axis=0, dtype=float)
    totals[: x.size - whole] += x[whole:]
    return totals[: x.size]


def _by_distance_from_the_end(x: Array) -> Array:
    return np.add.reduceat(x[::-1], 2 ** np.arange(x.size.bit_length()) - 1, dtype=float)


def _counts(tosses: Array, chance: Array, seen: Array, grain: float, *, varied: bool) -> Evidence:
    """Counts the heads overall, by probability, by lane, by position and towards the end."""
    seeds, size = tosses.shape
    tallies = tosses.sum(axis=0, dtype=np.min_scalar_type(seeds)), seen, chance
    lanes = np.array([*map(_by_lane, tallies)])
    groupings = {"": lanes.sum(axis=1, keepdims=True)}
    if varied:
        odds = np.log2((chance / (1 - chance)).astype(np.float32))
        groups = (np.clip(odds, -30, 30) + 30.5).astype(np.intp)
        groupings[" of about one probability"] = np.array([np.bincount(groups, x) for x in tallies])
    groupings[f" at one index modulo {WIDEST_LANE}"] = lanes
    ends = np.array([*map(_by_distance_from_the_end, tallies)])
    groupings[" at about one distance from the end"] = ends
    if seeds > 1 and size <= MOST_POSITIONS:
        groupings[" at one position"] = np.array(tallies)
    count, trials, mean = np.hstack([*groupings.values()]) * [[1], [seeds], [seeds]]
    slack = grain * trials
    # Only one side can be a surprise: too many heads, or too many tails.
    many = count > mean
    chances = _chernoff(
        np.where(many, count, trials - count), trials, np.where(many, mean, trials - mean) + slack
    )
    start = 0
    for name, totals in groupings.items():
        width = totals.shape[1]
        at = start + int(chances[start : start + width].argmin())
        start += width
        yield (
            2 * width * float(chances[at]),
            f"{count[at]:,.0f} of {trials[at]:,.0f} samples{name} are not zero; "
            f"about {mean[at]:,.1f} should be.",
        )


def _correlations(tosses: Array, chance: Array, seen: Array, grain: float) -> Evidence:
    """Every lag at once, with the calls end to end; then the long lags of a repeated block."""
    seeds, size = tosses.shape
    if tosses.size < SHORTEST_SERIES:
        return
    p = chance.astype(np.float32)
    residuals = (tosses - p).reshape(-1)
    spread = np.tile(p * (1 - p) + np.float32(grain) * seen, seeds)
    pairs = [(lag, residuals.size - lag) for lag in suspect_lags(residuals)]
    blocks = [(1 << n, FIRST_BLOCK) for n in range(12, max(size - FIRST_BLOCK, 0).bit_length())]
    pairs += blocks
    # Given the earlier tosses, each sum has this variance (Freedman's inequality).
    squares = np.square(residuals)
    sums, variances = np.array(
        [
            (residuals[:n] @ residuals[lag : lag + n], squares[:n] @ spread[lag : lag + n])
            for lag, n in pairs
        ],
        float,
    ).T
    chances = bernstein(np.abs(sums) - grain * float(np.abs(residuals).sum()), variances, 1.0)
    at, looked = int(chances.argmin()), residuals.size + len(blocks)
    yield looked * float(chances[at]), f"Samples {pairs[at][0]:,} apart depend on each other."
