"""The layers of real models, for which libraries have kernels of their own.

Each needs more choices at once than pairs or chance would bring together. Sizes count multiples
above their least, as in `TypicalCases`.
"""

from collections.abc import Iterator
from itertools import cycle, permutations, product

from opconform.conformance.cases.image_layers import image_layers
from opconform.conformance.cases.survey import Survey
from opconform.conformance.cases.values import ROUND_NUMBERS
from opconform.spec.choices import Description, Option
from opconform.spec.domain import AXES

_BROADCASTS: tuple[Description, ...] = (
    {"rank": 2, "broadcast": "y", "dropped_axes": 1},  # a bias
    {"rank": 3, "broadcast": "y", "dropped_axes": 2},
    {"rank": 4, "broadcast": "y", "dropped_axes": 3},
    {"rank": 2, "broadcast": "x", "dropped_axes": 1},
    {"rank": 2, "broadcast": "y", "y_broadcast": "last"},  # a factor for each row
    {"rank": 2, "broadcast": "y", "dropped_axes": 2},  # a scalar
    {"rank": 4, "broadcast": "y", "y_broadcast": "channel"},
    {"rank": 4, "broadcast": "y", "y_broadcast": "middle"},  # a padding mask
    {"rank": 3, "broadcast": "y", "y_broadcast": "middle"},
    *({"rank": 5, "broadcast": "y", "y_broadcast": axes} for axes in ("odd", "even")),
)


def _broadcasts() -> Iterator[Description]:
    for pattern in _BROADCASTS:
        sizes = (
            ((5, 19), (5, 131), (8, 64), (1031, 5), (3, 1031))
            if pattern["rank"] == 2
            else ((7, 19),)
        )
        for rows, columns in sizes:
            yield {**pattern, "rows": rows, "columns": columns}
        yield pattern | dict.fromkeys(AXES, 3)
        if pattern["rank"] == 4:
            yield {**pattern, "batch": 19, "rows": 3, "columns": 4}
    for who, count in (("y", len(ROUND_NUMBERS)), ("x", 5)):
        scalar = {"rank": 1, "broadcast": who, "dropped_axes": 1, "columns": 131}
        yield from ({**scalar, "values": "round", "turn": turn} for turn in range(count))


def _attentions() -> Iterator[Description]:
    """Prefill, a chunk of it, and decoding, with each sharing of heads."""
    sharings = ({"kv_heads": 2}, {"kv_heads": 2, "heads": 2}, {"kv_heads": 1, "heads": 4})
    masks = cycle((None, "padding", None, "full", None))
    for heads, causal in product(sharings, (False, True)):
        grouping = "grouped" if "heads" in heads else "none"
        common = {**heads, "grouping": grouping, "causal": causal}
        yield {**common, "lengths": "equal", "queries": 32, "depth": 32, "batch": 1}
        yield {**common, "queries": 19, "keys": 131, "depth": 8, "mask": next(masks)}
        yield {**common, "queries": 1, "keys": 259, "depth": 16, "mask": next(masks)}
        if not causal:
            yield {**common, "queries": 1, "keys": 1031, "depth": 8, "batch": 1, "values": "comb"}
    for sharers in (3, 5, 7, 8):  # of each key head
        yield {"grouping": "grouped", "kv_heads": 2, "heads": sharers, "queries": 1, "keys": 19}
    for depth in (64, 80, 96, 128, 256):
        head = {"grouping": "grouped", "kv_heads": 2, "heads": 2, "batch": 1, "depth": depth}
        yield head
        # As a model leaves them: (batch, length, heads, depth), with two axes swapped.
        # Or as parts of one projection's result, with gaps between the rows.
        for layout in ("permuted", "sliced"):
            yield head | {f"{name}_layout": layout for name in "qkv"} | {"turn": 1}
    two_by_two = {"grouping": "grouped", "kv_heads": 2, "heads": 2, "batch": 2, "depth": 8}
    expanded = {"k_layout": "broadcast", "v_layout": "broadcast", "turn": 2}  # over the heads
    for mask, keys in zip(("shared", "padding", "for each sample"), (33, 64, 129), strict=True):
        yield {**two_by_two, "queries": 1, "keys": keys, "mask": mask}
        yield {**two_by_two, "queries": 5, "keys": keys, "mask": mask, **expanded}
        # Every score is far below zero, so that a padded key would outweigh them all.
        yield {**two_by_two, "keys": keys, "mask": mask, "values": "opposed", "scale": 1.0}
    for causal in (False, True):
        one_head = {"kv_heads": 1, "batch": 1, "causal": causal}
        yield {**one_head, "lengths": "equal", "queries": 131, "depth": 16}


def _products(forms: Option) -> Iterator[Description]:
    """BLAS takes only some strides, and each form of product decides anew what to copy."""
    for form, name in product(forms.common + forms.rare, ("a_layout", "b_layout")):
        sizes = {"form": form, "rows": 35, "depth": 19, "columns": 33}
        yield from ({**sizes, name: layout} for layout in ("permuted", "reversed"))
        yield from ({"form": form, name: "sliced", "turn": turn} for turn in range(4))
    for name, short in (("a_layout", "columns"), ("b_layout", "rows")):
        yield {"rows": 35, "depth": 19, "columns": 35, short: 1, name: "permuted"}


def layers(survey: Survey) -> Iterator[Description]:
    """An operator is known by the names of its choices, so a user's own may have none."""
    choices = survey.choices
    if "length_2" in choices:  # the mean of each plane, and of each channel
        planes = {"rank": 4, "length": 7, "length_2": 7, "rows": 35}
        yield from ({**planes, "axis": axis} for axis in ((2, 3), (1, 2), (0, 2, 3)))
    if "heads" in choices:
        for heads, interleaved in product((12, 14), (False, True)):
            counts = (
                {"heads": heads // 2, "kv_heads": 2} if "kv_heads" in choices else {"heads": heads}
            )
            yield {**counts, "grouping": "grouped", "interleaved": interleaved, "depth": 32}
    if isinstance(forms := choices.get("form"), Option):
        yield from _products(forms)
    if survey.space.operator.family == "conversion":  # copies that also transpose go by tiles
        tiles = {"rank": 2, "rows": 67, "columns": 35, "x_layout": "permuted"}
        for option in (x for x in survey.own if x.name.endswith("dtype")):
            yield from ({**tiles, option.name: dtype} for dtype in option.common)
    if "axes" in choices:  # which axes can be merged decides the kernel
        sizes = {"rank": 4, "batch": 5, "planes": 7, "rows": 9, "columns": 11}
        yield from ({**sizes, "axes": order} for order in permutations(range(4)))
    if "picks" in choices:  # whole rows, by indices that are expanded along them
        rows = {"rank": 3, "axis": 1, "columns": 16, "indices_layout": "broadcast", "turn": 0}
        yield from ({**rows, "picks": picks} for picks in (1, 5))
    if "planes" in choices and "columns" in choices:  # any shape, and so also an image's
        yield {"rank": 4, "planes": 8, "rows": 7, "columns": 7}
        for axis in (1, -1) if "axis" in choices else (None,):
            yield {"rank": 4, "planes": 3, "axis": axis, "x_layout": "channels_last"}
        yield {"rank": 3, "planes": 2, "rows": 32, "columns": 32}
    if isinstance(choices.get("k"), Option):  # a diagonal that crosses the end of a long axis
        for k, tall, wide in ((4099, 5, 4103), (-4099, 4103, 5)):
            sizes = {"rows": tall, "columns": wide, "n_rows": tall, "n_cols": wide}
            yield {"rank": 2, "k": k, **sizes}
    if "sizes" in choices:  # a fused projection, cut into its parts
        for pieces, axis in product(((50, 50), (64, 64, 64), (128, 32, 32)), (-1, 0)):
            yield {"rank": 2, "sizes": pieces, "axis": axis, "rows": 67, "columns": 67}
    if "y_length" in choices:  # channels that fill whole blocks together, each, or not at all
        for (own, y, z), axis in product(((24, 8, 16), (3, 13, 0), (16, 32, 5)), (1, -1)):
            lengths = {"planes" if axis == 1 else "columns": own, "y_length": y, "z_length": z}
            yield {"rank": 4, "axis": axis, **lengths, "z": bool(z)}
    if "kv_heads" in choices:
        yield from _attentions()
    elif "broadcast" in choices:
        yield from _broadcasts()
    elif "data_format" in choices:
        yield from image_layers(survey)
