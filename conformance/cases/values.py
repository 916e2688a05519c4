"""Fills tensors with each kind of values."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log2

import numpy as np

from opconform.conformance.cases.randomness import Randomness
from opconform.spec.choices import Option
from opconform.spec.domain import ANY, Tensor, Values
from opconform.spec.dtypes import E4M3, FLOAT16, FLOAT32, FLOAT64, Array, DType
from opconform.spec.layouts import poison
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.tolerances import MODERATE_EXPONENT

# Larger tensors repeat a block of a prime length, which no index mistake is a multiple of.
# Where each element is a computation of its own, a shorter block loses nothing.
PERIOD, ELEMENTWISE_PERIOD = 32749, 4093

# Sums of these are exact in any order. The last three make one wrong term show in a long sum.
WHOLE_NUMBER_KINDS = ("integers", "signs", "balanced", "sorted")
NON_FINITE_KINDS = ("nan", "infinity")
EXTREME_KINDS = (*NON_FINITE_KINDS, "subnormal", "wide", "huge", "tiny", "specials", "every")


def value_kinds(operator: Operator, dtype: DType, finite_only: bool) -> Option:
    common = ["normal", "integers", "wide", "nan", "infinity", "specials"]
    rare = ["positive", "negative", "offset", "spread", "midpoints", "ties", "constant", "spike"]
    rare += ["subnormal", "huge", "tiny"]
    if operator.sums:
        rare += WHOLE_NUMBER_KINDS[1:]
    if dtype.size <= 2 and not operator.sums:
        rare.append("every")
    if finite_only or not dtype.is_float:
        common = [kind for kind in common if kind not in NON_FINITE_KINDS]
    return Option("values", tuple(common), tuple(rare), role="values")


@dataclass(slots=True)
class Recipe:
    """How one tensor is filled."""

    kind: str
    tensor: Tensor
    randomness: Randomness
    leads: bool  # the first tensor of the call
    singled_out: bool  # the one tensor that gets the unusual values, for kinds that have one
    moderate: bool
    finite_only: bool
    dtype: DType
    count: int  # of the values before they repeat

    @property
    def rng(self) -> np.random.Generator:
        return self.randomness.generator

    @property
    def smallest(self) -> float:
        return max(self.dtype.smallest_subnormal, 2.0**-MODERATE_EXPONENT if self.moderate else 0)

    @property
    def largest(self) -> float:
        return min(self.dtype.highest, 2.0**MODERATE_EXPONENT if self.moderate else inf)

    def normal(self) -> Array:
        return self.randomness.normals(self.count)

    def signs(self) -> Array:
        return np.copysign(1.0, self.normal())

    def uniform(self, low: float, high: float) -> Array:
        return self.rng.random(self.count) * (high - low) + low

    def binades(self, low: float, high: float) -> Array:
        """Magnitudes with evenly spread exponents, from 2^low to 2^high."""
        return np.copysign(np.exp2(self.uniform(low, high)), self.normal())

    def pick(self, *options: float) -> float:
        return options[self.randomness.below(len(options))]

    def sprinkled(self, base: Array, options: list[float], share: float) -> Array:
        at = self.uniform(0, len(options) / share).astype(np.intp)
        return np.where(at < len(options), np.array(options).take(at, mode="clip"), base)


def _integers(r: Recipe) -> Array:
    # Products and sums of these land on rounding ties in both 16-bit formats.
    limit = r.pick(3, 7) if r.dtype.size == 1 else r.pick(4, 20, 60 if r.dtype is FLOAT16 else 20)
    return np.rint(r.uniform(-limit, limit))


def _offset(r: Recipe) -> Array:
    """A large mean with a small spread, which cancellation turns into noise."""
    if not r.singled_out:
        return r.normal()
    mean = r.pick(1, -1) * 2.0 ** min(r.dtype.digits // 2 + r.pick(-1, 1), 20)
    return np.asarray(r.normal() + mean)


def _midpoints(r: Recipe) -> Array:
    """Operands whose sums, products and conversions are ties, or next to one."""
    if not r.leads:
        return r.sprinkled(np.ones(r.count), [1.5, -1.5, 3.0, 0.75, 1.25, -2.5, 0.5], 0.9)
    digits = int(min(r.pick(r.dtype.digits, r.dtype.digits, 4, 5, 9, 12, 25), r.dtype.digits))
    grid = np.rint(r.uniform(2.0 ** (digits - 1), 2.0**digits)) * 2.0 ** (1 - digits)
    if digits < r.dtype.digits:
        grid += np.floor(r.uniform(-1, 2)) * 2.0 ** (1 - r.dtype.digits)
    return grid * r.signs() * np.exp2(np.floor(r.uniform(-1, 3)))


def _ties(r: Recipe) -> Array:
    """Few distinct values: zeros, kinks and their neighbours, halves."""
    step = 2 * r.dtype.unit_roundoff
    near = [kink * (1 + n * step) for kink in r.tensor.values.kinks for n in (0, 0, -1, 1)]
    halves = np.rint(r.normal() * 3) / 2
    return r.sprinkled(halves, [0.0, 0.0, -0.0, 1.0, -1.0, *near], 0.6)


def _wide(r: Recipe) -> Array:
    if not r.singled_out and r.pick(0, 1):
        return r.normal()
    reach = r.pick(160, 1100)  # float64 also gets its share of the narrower types' binades
    return r.binades(max(log2(r.smallest), -reach), min(log2(r.largest), reach))


def _huge(r: Recipe) -> Array:
    top = log2(r.largest) / r.pick(1, 1, 2)  # squares overflow from half the range on
    return r.binades(top - r.pick(1, 4, 10), top + 1) if r.singled_out else r.normal()


def _tiny(r: Recipe) -> Array:
    bottom = log2(r.smallest) / r.pick(1, 1, 2)
    alone = r.binades(bottom, bottom + r.dtype.digits + 3)
    return alone if r.singled_out or r.pick(0, 0, 1) else r.normal()


def _specials(r: Recipe) -> Array:
    edges = [0.0, 1.0, 2.0, 0.5, r.largest, r.smallest, max(r.smallest, r.dtype.smallest_normal)]
    edges += [] if r.finite_only else [inf, np.nan]
    return r.sprinkled(r.normal(), [*edges, *(-edge for edge in edges)], r.pick(0.1, 0.5, 0.9))


_FLOAT_KINDS: dict[str, Callable[[Recipe], Array]] = {
    "integers": _integers,
    "positive": lambda r: np.abs(r.normal()) + 0.125,
    "negative": lambda r: -np.abs(r.normal()) - 0.125,
    "offset": _offset,
    "spread": lambda r: r.binades(-8, 8) if r.pick(0, 1) else r.normal() * r.pick(0.01, 6, 40),
    "midpoints": _midpoints,
    "ties": _ties,
    "constant": lambda r: np.full(r.count, r.rng.normal()) if r.singled_out else r.normal(),
    "signs": Recipe.signs,
    "wide": _wide,
    "huge": _huge,
    "tiny": _tiny,
    "specials": _specials,
}


def _balanced(r: Recipe) -> Array:
    """±1, whose sum along any axis is small and not zero, so that every term counts in it.

    Sorted by sign, partial sums grow until a narrow accumulator stalls.
    """
    shape = r.tensor.shape
    values = np.full(shape, -1.0, np.float32)
    for axis, size in enumerate(shape if r.leads else ()):
        longest = size == max(shape)
        signs = np.where(np.arange(size) <= size // 2 + (2 if longest else 0), 1, -1)
        if not (r.kind == "sorted" and longest):
            r.rng.shuffle(signs)
        values *= signs.reshape(-1, *(1,) * (len(shape) - axis - 1)).astype(np.float32)
    return values


def _combed(r: Recipe, values: Array) -> Array:
    """Leaves about 64 elements of each reduction live, at other places in each."""
    assert r.tensor.values.comb is not None
    axes, inert = r.tensor.values.comb
    reduced = [axis % values.ndim for axis in axes]
    along = [size if axis in reduced else 1 for axis, size in enumerate(values.shape)]
    across = [1 if axis in reduced else size for axis, size in enumerate(values.shape)]
    position, row = (np.arange(np.prod(s, dtype=int)).reshape(s) for s in (along, across))
    teeth = max(position.size // 64, 1)
    # Counted from the end, so that the first row keeps the last element.
    live = (position.size - 1 - position) % teeth == row % teeth
    inert = -min(r.largest, 1e4) if inert == -inf and (r.finite_only or r.dtype is E4M3) else inert
    return np.where(live, values, np.array(inert).astype(values.dtype))


def _confined(values: Array, allowed: Values) -> Array:
    """Folds into the range the values that lie outside it."""
    low, high = allowed.low, allowed.high
    if low > -inf and high < inf:
        folded = low + np.abs(np.nan_to_num(values)) * 0.618034 % (high - low)
    else:
        folded = low + np.abs(values - low) if low > -inf else high - np.abs(values - high)
    return np.where((values < low) | (values > high), folded, values)


def _as_stored(values: Array, dtype: DType) -> Array:
    return values.astype(dtype.compute.numpy).astype(dtype.numpy, copy=False)


def _repeated(block: Array, tensor: Tensor) -> Array:
    if block.size != tensor.size:
        block = np.tile(block, -(-tensor.size // block.size))[: tensor.size]
    return block.reshape(tensor.shape)


def _every_value(r: Recipe) -> Array:
    # Any odd step visits every pattern; the shift hides the step's regularity.
    count = 2 ** (8 * r.dtype.size)
    bits = np.arange(count, dtype=r.dtype.bits)
    for _ in range(2):
        bits *= r.randomness.below(count) | 1
        bits += r.randomness.below(count)
        bits ^= bits >> 4 * r.dtype.size
    if not r.dtype.is_float:
        return np.asarray(bits.view(r.dtype.numpy))
    values: Array = bits[bits != poison(r.dtype, output=True)].view(r.dtype.numpy)
    return values[np.isfinite(values)] if r.finite_only else values


def _floats(r: Recipe) -> Array:
    allowed, extreme = r.tensor.values, r.kind in EXTREME_KINDS
    if r.kind in ("balanced", "sorted"):
        values = _balanced(r).ravel()
    elif r.kind == "every" and (r.singled_out or r.pick(0, 1)) and r.dtype.size <= 2:
        stored = _every_value(r)[: r.tensor.size]
        if not r.moderate and not allowed.binding and allowed.nan:
            return _repeated(stored, r.tensor)
        values = stored.astype(np.float64)
    else:
        values = _FLOAT_KINDS.get(r.kind, Recipe.normal)(r)
    if extreme or r.dtype.size == 1:
        magnitude = np.abs(values)
        bounded = np.copysign(np.minimum(np.maximum(magnitude, r.smallest), r.largest), values)
        values = np.where((magnitude > 0) & (magnitude < inf), bounded, values)
    unconfined = r.kind in ("wide", "huge", "tiny", "specials", "every") and not allowed.binding
    if not unconfined and (allowed.low > -inf or allowed.high < inf):
        values = _confined(values, allowed)
    if not allowed.nan:
        values = np.where(np.isnan(values), min(max(1.0, allowed.low), allowed.high), values)
    if allowed.nonzero and not extreme:
        values = np.where(values == 0, 1.0, values)
    filled = _repeated(_as_stored(values, r.dtype), r.tensor)
    if r.kind == "comb" and allowed.comb:
        return _combed(r, filled)
    if r.singled_out and r.kind in (*NON_FINITE_KINDS, "subnormal"):
        _plant_one(r, filled)
    if r.kind == "spike" and r.leads and allowed.high == inf:
        filled.reshape(-1)[-1] = 200  # an outlier in the last block, which overflows exp
    return filled


def _plant_one(r: Recipe, values: Array) -> None:
    """One unusual value: first, last (in a vector loop's tail) or anywhere."""
    flat, allowed = values.reshape(-1), r.tensor.values
    anywhere = r.randomness.below(flat.size)
    at = int(r.pick(0, flat.size - 1, anywhere, anywhere))
    if r.kind == "nan":
        if not allowed.nan:
            return
        # Rounding the payload of all ones as if it were a number carries out of the NaNs.
        flat[at] = np.copysign(np.nan, r.pick(1, -1))
        if r.dtype in (FLOAT32, FLOAT64) and r.pick(0, 1):
            flat.view(r.dtype.bits)[at] |= 2 ** (8 * r.dtype.size - 1) - 1
        return
    magnitude = (
        inf if r.kind == "infinity" else r.smallest * r.pick(1, 3, 2 ** (r.dtype.digits - 2))
    )
    value = magnitude * r.pick(1, -1)
    if not allowed.binding or allowed.low <= value <= allowed.high:
        flat[at] = value


def _whole_numbers(r: Recipe) -> Array:
    """Integers and bools. Indices come evenly from their range, and favour its ends."""
    allowed, dtype = r.tensor.values, r.dtype
    if dtype.kind == "bool":
        share = r.pick(0.5, 0.5, 0.1, 0.9) if r.kind != "constant" else r.pick(0, 1)
        return _repeated(r.rng.random(r.count) < share, r.tensor)
    low, high = int(max(allowed.low, dtype.lowest)), int(min(allowed.high, dtype.highest))
    if r.kind == "every" and dtype.size == 1 and allowed == ANY:
        return _repeated(_every_value(r)[: r.tensor.size], r.tensor)
    if not allowed.binding and r.kind not in ("wide", "huge", "offset", "specials"):
        limit = 1 if r.kind in ("ties", "signs", "balanced", "sorted") else int(r.pick(5, 100))
        low, high = max(low, -limit), min(high, limit)
    values = r.rng.integers(low, high, r.count, endpoint=True)
    if r.kind == "wide" and not allowed.binding:
        values >>= r.rng.integers(8 * dtype.size, size=r.count)
    if r.kind in ("specials", "ties", "constant", "huge"):
        edges = [n for n in (low, high, low + 1, high - 1, 0, 1, -1) if low <= n <= high]
        chosen = r.rng.choice(edges[:1] if r.kind == "constant" else edges, r.count)
        values = np.where(r.rng.random(r.count) < 0.6, chosen, values)
    if allowed.nonzero:
        values[values == 0] = 1
    if allowed.also is not None:
        values[r.rng.random(r.count) < r.pick(0, 0.2, 0.2)] = allowed.also
    return _repeated(values.astype(dtype.numpy), r.tensor)


def fill(recipe: Recipe) -> Array:
    """The tensor's values, contiguous and in its dtype. They may be read-only."""
    dtype, tensor = recipe.dtype, recipe.tensor
    if not recipe.count:
        return np.empty(tensor.shape, dtype.numpy)
    if recipe.kind == "normal" and dtype.is_float and tensor.values.admits_any:
        return _repeated(recipe.randomness.normals(recipe.count, dtype), tensor)
    with np.errstate(all="ignore"):
        return _floats(recipe) if recipe.dtype.is_float else _whole_numbers(recipe)


def is_moderate(operator: Operator) -> bool:
    return operator.accuracy is Accuracy.MODERATE_RANGE
