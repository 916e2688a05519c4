"""Fills tensors with each kind of values."""

from collections.abc import Callable, Container
from math import inf, isfinite, log2

import numpy as np

from opconform.conformance.cases.patterns import (
    balanced,
    combed,
    gaps,
    peaked,
    ramp,
    uneven,
    window,
)
from opconform.conformance.cases.recipe import Recipe
from opconform.spec.choices import Option
from opconform.spec.domain import Tensor, Values
from opconform.spec.dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType
from opconform.spec.layouts import poison
from opconform.spec.operator import ELEMENTWISE_FAMILIES, Accuracy, Operator
from opconform.spec.rounding import widen
from opconform.spec.tolerances import MODERATE_EXPONENT

# Larger tensors repeat a block of a prime length, which no index mistake is a multiple of.
# Where each element is a computation of its own, a shorter block loses nothing.
PERIOD, ELEMENTWISE_PERIOD = 32749, 4093

# Sums of these are exact in any order. The last three make one wrong term show in a long sum.
WHOLE_NUMBER_KINDS = ("integers", "signs", "balanced", "sorted")
NON_FINITE_KINDS = ("nan", "infinity")
_UNCONFINED_KINDS = ("wide", "huge", "tiny", "specials", "every", "round")
MEDLEY = "medley"  # several kinds in one tensor
EXTREME_KINDS = (*NON_FINITE_KINDS, "subnormal", *_UNCONFINED_KINDS, MEDLEY)
_ONLY_FOR_FLOATS = (
    "spread",
    "midpoints",
    "subnormal",
    "tiny",
    "uneven",
    "opposed",
    "round",
)
# Kernels have fast paths for an operand that is one of these.
ROUND_NUMBERS = (2.0, 0.5, -1.0, 0.0, 1.0, 3.0, -0.5, -2.0)


def value_kinds(operator: Operator, dtype: DType, finite_only: bool) -> Option:
    common = ["normal", "integers", "wide", "nan", "infinity", "specials"]
    rare = ["positive", "negative", "offset", "spread", "midpoints", "ties", "constant", "spike"]
    rare += ["subnormal", "huge", "tiny", "gaps"]
    if not operator.is_elementwise:
        rare += ["ramp", "uneven"]
    if operator.sums:
        rare += WHOLE_NUMBER_KINDS[1:]
    if (
        operator.family == "reductions"
        and (operator.forward or operator).accuracy is Accuracy.SELECTED
    ):
        rare.append("peaks")
    if operator.family == "binary":
        rare.append("round")
    elif not operator.is_elementwise and not operator.sums:
        rare += ["two values", *["opposed"] * (len(operator.tensors) > 2)]
    by_element = operator.family in (*ELEMENTWISE_FAMILIES, "conversion")
    moves = operator.accuracy in (Accuracy.EXACT, Accuracy.SELECTED)
    if not operator.sums and ((by_element and dtype.is_float) or (moves and dtype.size <= 2)):
        rare.append("every")
    if operator.family not in ("convolution", "products"):  # where one NaN reaches most results
        rare.append(MEDLEY)
    if not dtype.is_float:
        rare = [kind for kind in rare if kind not in _ONLY_FOR_FLOATS]
    if finite_only or not dtype.is_float:
        common = [kind for kind in common if kind not in NON_FINITE_KINDS]
    return Option("values", tuple(common), tuple(rare), role="values")


def revealing(kinds: Container[str]) -> list[str]:
    """Those of the kinds that show one wrong term in a long reduction."""
    return [kind for kind in ("signs", "sorted", "balanced", "comb", "peaks") if kind in kinds]


def _integers(r: Recipe) -> Array:
    # Products and sums of these land on rounding ties in both 16-bit formats.
    limit = r.pick(3, 7) if r.dtype.size == 1 else r.pick(4, 20, 60 if r.dtype is FLOAT16 else 20)
    return np.rint(r.uniform(-limit, limit))


def _offset(r: Recipe) -> Array:
    """A large mean with a small spread, which cancellation turns into noise."""
    if not r.singled_out and not r.tensor.values.takes_a_comb:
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
    return grid * r.signs() * np.exp2(np.floor(r.uniform(-1, 3)))  # type: ignore[no-any-return]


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


def _specials(r: Recipe, share: float = 0) -> Array:
    edges = [0.0, 1.0, 2.0, 0.5, r.largest, r.smallest, max(r.smallest, r.dtype.smallest_normal)]
    edges += [] if r.finite_only else [inf, np.nan]
    return r.sprinkled(
        r.normal(), [*edges, *(-edge for edge in edges)], share or r.pick(0.1, 0.5, 0.9)
    )


def _round(r: Recipe) -> Array:
    """One round number, against special values."""
    if r.tensor.name == "dy" or r.count > 1:
        return r.normal() if r.tensor.name == "dy" else _specials(r, share=0.6)
    return np.array([r.pick(*ROUND_NUMBERS) if r.turn is None else ROUND_NUMBERS[r.turn]])


def _beside_a_comb(r: Recipe) -> Array:
    """A long sum of a dy with both signs is smaller than its bound."""
    return np.abs(r.normal()) + 0.125 if r.tensor.name == "dy" else r.normal()


def _with_frequent(r: Recipe, values: Array) -> Array:
    frequent = [x for x in r.tensor.values.frequent if isfinite(x) or not r.finite_only]
    return r.sprinkled(values, frequent, 0.55) if frequent and r.kind == "normal" else values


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
    "two values": Recipe.signs,
    "round": _round,
    "opposed": lambda r: (np.abs(r.normal()) + 1) * (-4 if r.position % 2 else 4),
    "comb": _beside_a_comb,
    "wide": _wide,
    "huge": _huge,
    "tiny": _tiny,
    "specials": _specials,
}


def _confined(values: Array, allowed: Values) -> Array:
    """Folds into the range the values that lie outside it."""
    low, high = allowed.low, allowed.high
    outside = (values < low) | (values > high)
    strays, confined = values[outside], values.copy()
    if low > -inf and high < inf:
        confined[outside] = low + np.minimum(np.abs(strays), FLOAT64.highest) * 0.618034 % (
            high - low
        )
    else:
        confined[outside] = (
            low + np.abs(strays - low) if low > -inf else high - np.abs(strays - high)
        )
    return confined


def _as_stored(values: Array, dtype: DType) -> Array:
    return values.astype(dtype.compute.numpy).astype(dtype.numpy, copy=False)


def repeated(block: Array, tensor: Tensor) -> Array:
    if block.size != tensor.size:
        block = np.tile(block, -(-tensor.size // block.size))[: tensor.size]
    return block.reshape(tensor.shape)


def _every_pattern(r: Recipe, width: int) -> Array:
    """Each pattern of so many bytes, shuffled by steps that are all one to one."""
    bits = np.arange(count := 256**width, dtype=f"u{width}")
    for _ in range(2):
        bits *= r.randomness.below(count) | 1
        bits += r.randomness.below(count)
        bits ^= bits >> 4 * width
    return bits


def _every_value(r: Recipe) -> Array:
    """Wider floats get every bfloat16 value, and then a value between each and the next."""
    if r.dtype.size > 2:
        bits = _every_pattern(r, 2).astype(np.uint32) << 16
        if r.moderate:
            bits = bits[np.abs((bits >> 23 & 255).astype(int) - 127) <= MODERATE_EXPONENT]
        bits = bits[: r.tensor.size]
        between = bits | r.rng.integers(2**16, size=bits.size, dtype=np.uint32)
        values = np.concatenate([bits[: r.tensor.size // 2], between]).view(np.float32)
        # Cut to 16 bits, these NaNs would be infinities. Others might be taken for poison.
        is_kept = ~np.isnan(values) | (values.view(np.uint32) >> 16 & 0x7F == 0)
        values = np.where(is_kept, values, np.nan).astype(r.dtype.numpy)
        if r.dtype is FLOAT64:
            values[-bits.size :] *= 1 + r.rng.random(bits.size) * FLOAT32.unit_roundoff
    else:
        bits = _every_pattern(r, r.dtype.size)
        is_usable = bits != poison(r.dtype, output=True) if r.dtype.is_float else ...
        values = bits[is_usable].view(r.dtype.numpy)
    if r.dtype.is_float and not r.alone:
        values[np.isnan(values)] = np.nan  # C leaves pow(x, 0) open for a signalling NaN
    return values[np.isfinite(values)] if r.finite_only and r.dtype.is_float else values


def _takes_every_value(r: Recipe) -> bool:
    """An extreme dy would hide what the gradient makes of x."""
    name = r.tensor.name
    return name == "x" or ((r.singled_out or bool(r.pick(0, 1))) and name != "dy")


def _floats(r: Recipe) -> Array:
    allowed, extreme = r.tensor.values, r.kind in EXTREME_KINDS
    is_patterned = bool(r.tensor.shape and (r.singled_out or allowed.takes_a_comb))
    if r.kind in ("balanced", "sorted"):
        values = balanced(r).ravel()
    elif r.kind in ("ramp", "uneven") and is_patterned:
        values = (ramp if r.kind == "ramp" else uneven)(r, repeated(r.normal(), r.tensor)).ravel()
    elif r.kind == "every" and _takes_every_value(r) and (stored := _every_value(r)).size:
        if not r.moderate and not allowed.binding and allowed.nan:
            return repeated(stored[: r.tensor.size], r.tensor)
        values = widen(stored[: r.tensor.size])
    else:
        values = _with_frequent(r, _FLOAT_KINDS.get(r.kind, Recipe.normal)(r))
    if extreme or r.dtype.size == 1 or r.kind in ("ramp", "uneven"):
        magnitude = np.abs(values)
        bounded = np.copysign(np.minimum(np.maximum(magnitude, r.smallest), r.largest), values)
        values = np.where((magnitude > 0) & (magnitude < inf), bounded, values)
    unconfined = r.kind in _UNCONFINED_KINDS and not allowed.binding
    if not unconfined and (allowed.low > -inf or allowed.high < inf):
        values = _confined(values, allowed)
    if not allowed.nan:
        values = np.where(np.isnan(values), min(max(1.0, allowed.low), allowed.high), values)
    if allowed.nonzero and not extreme:
        values = np.where(values == 0, 1.0, values)
    filled = repeated(_as_stored(values, r.dtype), r.tensor)
    if r.kind == "comb" and allowed.takes_a_comb:
        return combed(r, filled)
    if r.kind == "gaps" and is_patterned and (allowed.takes_a_comb or allowed.admits_any):
        return gaps(r, filled)
    if r.singled_out and r.kind in (*NON_FINITE_KINDS, "subnormal"):
        _plant_one(r, filled)
    if r.kind == "spike" and (r.leads or allowed.takes_a_comb) and allowed.high == inf:
        filled.reshape(-1)[-1] = 200  # an outlier in the last block, which overflows exp
    return filled


def _plant_one(r: Recipe, values: Array) -> None:
    """One unusual value: first, last (in a vector loop's tail) or anywhere."""
    flat, allowed = values.reshape(-1), r.tensor.values
    anywhere = r.randomness.below(flat.size)
    places = (0, flat.size - 1, anywhere, anywhere)
    at = int(r.pick(*places) if r.turn is None else places[r.turn % len(places)])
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
        if r.tensor.shape and not r.leads and (r.kind == "gaps" or r.pick(0, 0, 1)):
            return window(r, -1).copy()
        share = r.pick(0.5, 0.5, 0.1, 0.9) if r.kind != "constant" else r.pick(0, 1)
        return repeated(r.rng.random(r.count) < share, r.tensor)
    low, high = int(max(allowed.low, dtype.lowest)), int(min(allowed.high, dtype.highest))
    if r.kind == "every" and dtype.size == 1 and allowed.admits_any:
        return repeated(_every_value(r)[: r.tensor.size], r.tensor)
    if not allowed.binding and r.kind not in ("wide", "huge", "offset", "specials"):
        limit = (
            1 if r.kind in ("ties", "two values", *WHOLE_NUMBER_KINDS[1:]) else int(r.pick(5, 100))
        )
        low, high = max(low, -limit), min(high, limit)
    values = _with_frequent(r, r.rng.integers(low, high, r.count, endpoint=True))
    if r.kind == "wide" and not allowed.binding:
        values >>= r.rng.integers(8 * dtype.size, size=r.count)
    if r.kind in ("specials", "ties", "constant", "huge"):
        edges = [n for n in (low, high, low + 1, high - 1, 0, 1, -1) if low <= n <= high]
        chosen = r.rng.choice(edges[:1] if r.kind == "constant" else edges, r.count)
        values = np.where(r.rng.random(r.count) < 0.6, chosen, values)
    if r.kind in ("positive", "negative") and not allowed.binding:
        values = np.clip(np.abs(values) * (1 if r.kind == "positive" else -1), low, high)
    if r.kind == "spike" and not allowed.binding:  # the only largest and smallest, in the tail
        values[-2:] = np.array([max(-120, dtype.lowest), 120])[-r.count :]
    if allowed.inert == 1 and r.kind not in ("specials", "ties", "integers"):
        values |= 1  # even factors would soon wrap a long product around to zero
    if allowed.nonzero:
        values[values == 0] = 1
    if allowed.also is not None:
        values[r.rng.random(r.count) < r.pick(0, 0.2, 0.2)] = allowed.also
    if allowed.binding and (r.count > 2 or r.pick(0, 1, 1)):
        values[r.randomness.below(r.count)] = high  # few indices would seldom reach the far end
    if r.kind == "ramp":
        values = np.sort(values)[:: int(r.pick(1, -1))]
    return repeated(values.astype(dtype.numpy), r.tensor)


def fill(recipe: Recipe) -> Array:
    """The tensor's values, contiguous and in its dtype. They may be read-only."""
    dtype, tensor = recipe.dtype, recipe.tensor
    if not recipe.count:
        return np.empty(tensor.shape, dtype.numpy)
    is_free = tensor.values.admits_any and not tensor.values.frequent
    if recipe.kind == "normal" and dtype.is_float and is_free:
        return repeated(recipe.randomness.normals(recipe.count, dtype), tensor)
    with np.errstate(all="ignore"):
        values = _floats(recipe) if recipe.dtype.is_float else _whole_numbers(recipe)
    return peaked(recipe, values) if recipe.kind == "peaks" and tensor.values.along else values


def is_moderate(operator: Operator) -> bool:
    return operator.accuracy is Accuracy.MODERATE_RANGE
