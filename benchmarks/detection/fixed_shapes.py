"""A peer: three fixed shapes of normal values, common attributes, and flat tolerances."""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from benchmarks.detection.comparing import (
    Arguments,
    Sample,
    first_mismatch,
    in_both_formats,
    sample_of,
)
from opconform.spec.catalogue import operator_named
from tests.kernels import Entry

SHAPES = ((2, 4, 8, 8), (3, 6, 17, 13), (4, 32, 32, 64))
TOLERANCES = {"float64": 1e-10, "float32": 1e-4, "float16": 1e-2, "bfloat16": 2e-2}
TOLERANCES |= {"float8_e4m3fn": 0.125, "float8_e5m2": 0.25}
# The values that the tests give each attribute, in step.
COMMON = {
    "approximate": (False, True), "slope": (0.01, 0.2), "alpha": (1.0, 0.5), "min": (-0.5, 0.0),
    "max": (0.5, None), "keepdims": (False, True), "correction": (1, 0), "eps": (1e-5, 1e-6),
    "k": (1, 3), "kernel": ((2, 2), (3, 3)), "stride": ((2, 2), (1, 1)),
    "padding": ((0, 0), (1, 1)), "ceil_mode": (False, True), "count_include_pad": (False, True),
    "output_size": ((1, 1), (3, 3)), "align_corners": (False, False), "factor": (2, 2),
    "groups": (2, 2), "causal": (False, True), "interleaved": (False, True), "axis": (-1, 1),
    "reduction": ("mean", "none"), "ignore_index": (-100, -100), "value": (1.5, 0),
    "axes": ((0, 2, 3, 1), (0, 1, 3, 2)), "shift": ((1,), (-3,)), "activation": ("relu", "silu"),
    "repetitions": ((1, 1, 1, 2), (2, 1, 2, 1)), "training": (True, False),
}  # fmt: skip
SEVERAL_AXES = ("sum", "mean", "prod", "max", "min", "logsumexp", "var", "std", "flip", "roll")


def arguments_of(op: str, dtype: np.dtype, shape: tuple, variant: int, rng) -> Arguments:
    def t(*sizes, dtype=dtype):
        values = rng.standard_normal(sizes)
        if np.dtype(dtype).kind in "iu":
            values = np.where(abs(values) < 0.05, 1, 20 * values).astype(np.int64)
        return np.asarray(values).astype(dtype)

    operator, (n, c, h, w), x = operator_named(op), shape, t(*shape)
    a = {name: COMMON[name][variant] for name in operator.attributes if name in COMMON}
    if op in SEVERAL_AXES:
        a["axis"] = (a["axis"],)
    if operator.family == "convolution":
        rank, groups = {"conv1d": 1, "conv3d": 3}.get(op, 2), 1 + variant
        x, a["groups"] = t(n, c, *(5, h, w)[-rank:]), groups
        a |= {"stride": (groups,) * rank, "padding": ((1, 1),) * rank, "dilation": (1,) * rank}
        tensors = [x, t(c, c // groups, *(3,) * rank), t(c)]
        if op == "fused_conv2d":
            tensors.append(t(n, c, -(-h // groups), -(-w // groups)))
        return tensors, a
    byte, scale = ("int8", "uint8")[variant], (abs(t(c)) / 16 + 0.01).astype(dtype)
    picks = rng.integers(shape[a["axis"]], size=shape) if op in ("gather", "scatter_add") else None
    rows = [
        np.full(size, 0.5, np.float32) + abs(t(*size, dtype="float32")) for size in ((h, 1), (1, c))
    ]
    special = {
        "prelu": lambda: ([x, t((1, c)[variant])], {"mode": ("all", "channel")[variant]}),
        "swiglu": lambda: ([x, t(*shape)], {}),
        "where": lambda: ([rng.random(shape) < 0.5, x, t(*shape)], {}),
        "elementwise_div": lambda: ([x, t(*(shape, (c,))[variant])], {}),
        "cast": lambda: ([x], {"dtype": np.dtype(("float32", "float16")[variant])}),
        "quantize": lambda: ([x, scale, t(c, dtype=byte)], {"axis": 1, "dtype": np.dtype(byte)}),
        "dequantize": lambda: (
            [t(*shape, dtype=byte), scale, t(c, dtype=byte)],
            {"axis": 1, "dtype": dtype},
        ),
        "matmul": lambda: ([x, t(n, c, w, h)] if variant else [t(c * h, w), t(w, h)], {}),
        "linear": lambda: ([t(n, h, w), t(c, w), t(c) if variant else None], {}),
        "scaled_matmul": lambda: (
            [t(h, w), t(w, c), *(s if variant else s[0, 0, ...] for s in rows)],
            {"dtype": np.dtype("float32")},
        ),
        "interpolate": lambda: (
            [x],
            {"size": (2 * h, 2 * w), "mode": ("nearest", "bilinear")[variant]},
        ),
        "pixel_shuffle": lambda: ([t(n, 4 * c, h, w)], {}),
        "pixel_unshuffle": lambda: ([t(n, c, 2 * h, 2 * w)], {}),
        "layer_norm": lambda: ([t(c, h, w), t(w), t(w)], {}),
        "rms_norm": lambda: ([t(c, h, w), t(w)], {}),
        "batch_norm": lambda: (
            [x, *([t(c), abs(t(c))] if variant else [None] * 2), t(c), t(c)],
            {},
        ),
        "group_norm": lambda: ([x, t(c), t(c)], {}),
        "instance_norm": lambda: ([x, t(c), t(c)], {}),
        "attention": lambda: (
            [x, *(t(n, c >> variant, h, w) for _ in "kv"), None],
            {"scale": w**-0.5},
        ),
        "rope": lambda: ([t(n, c, h, 2 * w), t(h, w), t(h, w)], {}),
        "embedding": lambda: ([rng.integers(c * h, size=(n, h)), t(c * h, w)], {}),
        "cross_entropy": lambda: ([t(h, c * w), rng.integers(c * w, size=h)], {}),
        "reshape": lambda: ([x], {"shape": (n * c, h * w)}),
        "concat": lambda: ([x, t(*shape), None], {}),
        "split": lambda: ([x], {"sizes": (3, shape[a["axis"]] - 3)}),
        "slice": lambda: (
            [x],
            {"start": (0, 1, 0, 2), "stop": shape, "step": (1, 1, 1, 1 + variant)},
        ),
        "pad": lambda: (
            [x],
            {"padding": ((0, 0), (0, 0), (1, 1), (2, 2)), "mode": ("constant", "reflect")[variant]},
        ),
        "broadcast_to": lambda: ([t(c, 1, w)], {"shape": shape}),
        "gather": lambda: ([x, picks], {}),
        "scatter_add": lambda: ([x, picks, t(*shape)], {}),
        "one_hot": lambda: ([rng.integers(w, size=(n, h))], {"num_classes": w, "dtype": dtype}),
        "fill_constant": lambda: ([], {"shape": shape, "dtype": dtype}),
        "fill_any_like": lambda: ([x], {"dtype": None}),
        "arange": lambda: ([], {"start": 0, "stop": w, "step": 1 + variant, "dtype": dtype}),
        "linspace": lambda: ([], {"start": -1.0, "stop": 1.0, "num": h * w, "dtype": dtype}),
        "eye": lambda: ([], {"n_rows": h, "n_cols": w, "k": variant, "dtype": dtype}),
    }
    if op in special:
        tensors, more = special[op]()
        return tensors, a | more
    return [x, t(*(shape, (w,))[variant])] if operator.family == "binary" else [x], a


def calls(op: str, dtype: np.dtype, rng) -> Iterator[Arguments]:
    for shape in SHAPES:
        for variant in (0, 1):
            tensors, attributes = arguments_of(op, dtype, shape, variant, rng)
            if "data_format" in operator_named(op).attributes:
                yield from in_both_formats(tensors, attributes, (0, 3) if "fused" in op else (0,))
            else:
                yield tensors, attributes


@lru_cache(32)
def samples(op: str, dtype: str, seed: int) -> list[Sample]:
    rng = np.random.default_rng(seed)
    return [
        sample_of(op, *each, rng) for each in calls(op.removesuffix("_grad"), np.dtype(dtype), rng)
    ]


def assert_close(got: np.ndarray, expected: np.ndarray) -> None:
    if tolerance := TOLERANCES.get(got.dtype.name):
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)


def complaint(entry: Entry, seed: int) -> str | None:
    return first_mismatch(
        entry, partial(samples, entry.op, entry.dtype_for(seed), seed), assert_close
    )
