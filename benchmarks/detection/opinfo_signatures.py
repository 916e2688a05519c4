"""Translates calls of PyTorch's operators, on NumPy arrays, into calls of ours."""

from collections.abc import Callable
from functools import partial

import numpy as np

from opconform.spec.catalogue import operator_named

F = "nn.functional."
RENAMED = {
    "negative": "neg", "subtract": "sub", "multiply": "mul", "equal": "eq", "not_equal": "ne",
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "sigmoid": "sigmoid",
    "log_sigmoid": F + "logsigmoid", "divide": "div.no_rounding_mode", "max": "amax", "min": "amin",
}  # fmt: skip
# OpInfo has no entry for these.
ABSENT = ("swiglu", "quantize", "dequantize", "fused_conv2d", "rope")


class Inexpressible(Exception):
    """The sample uses something that our operator lacks."""


def require(condition) -> None:
    if not condition:
        raise Inexpressible


def each(value, count):
    values = tuple(value) if isinstance(value, tuple | list) else (value,)
    return values * count if len(values) == 1 else values


def batched(x, rank):
    """PyTorch lets the batch axis be absent."""
    x = x if x.ndim == rank else x[None]
    require(all(x.shape[1:]))
    return x


def elementwise(*tensors, **options):
    require(all(isinstance(x, np.ndarray) and x.dtype == tensors[0].dtype for x in tensors))
    return list(tensors), {}


def unary(x, *options, **more):
    return [x], {}


def division(op, x, y, **options):
    tensors, _ = elementwise(x, y)
    require(y.dtype.kind not in "iu" or y.all())
    return tensors, {"axis": -1} if op == "elementwise_div" else {}


def where(x, condition, y):
    return [condition, *elementwise(x, y)[0]], {}


def clamp(x, min=None, max=None):
    limits = [np.ravel(v)[0].item() if v is not None and np.size(v) else None for v in (min, max)]
    require(limits != [None, None] and (None in limits or limits[0] <= limits[1]))
    return [x], dict(zip(("min", "max"), limits, strict=True))


def prelu(x, weight):
    require(x.ndim >= 2 and x.size)
    return [x, weight.reshape(-1)], {"mode": "all" if weight.size == 1 else "channel"}


def reduction(op, x, dim=None, keepdim=False, *, correction=None, unbiased=True, dtype=None):
    require(x.size or op in ("sum", "prod"))
    axis = None if dim in (None, (), []) or not x.ndim else each(dim, 1)
    attributes = {"axis": axis, "keepdims": keepdim}
    if op in ("var", "std"):
        count = np.prod([x.shape[a] for a in axis]) if axis else x.size
        attributes["correction"] = correction = int(unbiased) if correction is None else correction
        require(correction in (0, 1, 2) and correction < count)
    return [x], attributes


def along(x, dim=-1, *options, **more):
    require(x.ndim and x.size)
    return ([x.reshape(-1)], {"axis": 0}) if dim is None else ([x], {"axis": dim})


def topk(x, k, dim=-1, *options):
    tensors, attributes = along(x, dim)
    return tensors, attributes | {"k": k}


def linear(x, weight, bias=None):
    require(weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1]))
    return [x, weight, bias], {}


def scaled_matmul(cell, a, b, scale_a, scale_b):
    a, b = (x.astype(np.float32).astype(cell) for x in (a, b))
    return [a, b, scale_a, scale_b], {"dtype": np.dtype("float32")}


def conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, output_padding=0):
    rank = weight.ndim - 2
    pads = (
        padding.upper() if isinstance(padding, str) else tuple((p, p) for p in each(padding, rank))
    )
    window = {"stride": each(stride, rank), "padding": pads, "dilation": each(dilation, rank)}
    return [batched(x, weight.ndim), weight, bias], window | {"groups": groups}


def max_pool(x, kernel_size, stride=None, padding=0, ceil_mode=False, **dilation_and_indices):
    x, kernel, padding = batched(x, 4), each(kernel_size, 2), each(padding, 2)
    require(all(n + 2 * p >= k for n, p, k in zip(x.shape[2:], padding, kernel, strict=True)))
    window = {"kernel": kernel, "stride": each(stride or kernel, 2), "padding": padding}
    return [x], window | {"ceil_mode": ceil_mode}


def avg_pool(x, kernel_size, stride=None, padding=0, ceil_mode=False, include=True, divisor=None):
    tensors, window = max_pool(x, kernel_size, stride, padding, ceil_mode)
    return tensors, window | {"count_include_pad": include}


def adaptive_pool(x, size):
    x = batched(x, 4)
    sizes = tuple(m or n for m, n in zip(each(size, 2), x.shape[2:], strict=True))
    return [x], {"output_size": sizes}


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=None, **options):
    require(x.ndim == 4)
    size = size or [int(n * f) for n, f in zip(x.shape[2:], each(scale_factor, 2), strict=True)]
    return [x], {"size": each(size, 2), "mode": mode, "align_corners": bool(align_corners)}


def shuffle(name, x, *counts, **named):
    require(x.ndim in (3, 4))
    return [batched(x, 4)], {name: (*counts, *named.values())[0]}


def layer_norm(x, shape, weight=None, bias=None, eps=1e-5):
    require(x.size)
    x = x.reshape(*x.shape[: x.ndim - len(shape)], -1)
    return [x, *(None if v is None else v.reshape(-1) for v in (weight, bias))], {"eps": eps}


def rms_norm(x, shape, weight=None, eps=1e-5):
    tensors, attributes = layer_norm(x, shape, weight, None, eps)
    return tensors[:2], attributes


def batch_norm(x, mean, variance, weight=None, bias=None, training=False, momentum=0, eps=1e-5):
    require(x.size)
    statistics = [None, None] if training else [mean, variance]
    return [x, *statistics, weight, bias], {"training": training, "eps": abs(eps)}


def group_norm(x, num_groups, weight=None, bias=None, eps=1e-5):
    require(x.size)
    return [x, weight, bias], {"groups": num_groups, "eps": abs(eps)}


def instance_norm(x, *statistics, weight=None, bias=None, eps=1e-5, **options):
    require(x.size)
    return [x, weight, bias], {"eps": abs(eps)}


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None, **options):
    require(q.shape[-1] == v.shape[-1] and q.size and k.size)
    q, k, v = (x if x.ndim == 4 else x[:, None] for x in (q, k, v))
    k, v = (np.broadcast_to(x, (len(q), *x.shape[1:])) for x in (k, v))
    # OpInfo's masks are added to the scores. Ours keeps the larger half, and the first key.
    mask = None if attn_mask is None else (attn_mask > 0) | (np.arange(k.shape[2]) == 0)
    return [q, k, v, mask], {"scale": scale or q.shape[3] ** -0.5, "causal": is_causal}


def cross_entropy(logits, labels, reduction="mean", ignore_index=-100, **options):
    require(labels.dtype == np.int64)
    rows = np.moveaxis(logits, 1, -1).reshape(-1, logits.shape[1])
    require((labels != ignore_index).any())
    return [rows, labels.reshape(-1)], {"reduction": reduction, "ignore_index": ignore_index}


def permute(x, *dims):
    require(x.ndim)
    return [x], {"axes": tuple(d % x.ndim for d in np.ravel(dims).tolist())}


def cat(tensors, dim=0):
    require(len(tensors) in (2, 3) and len({(x.ndim, x.dtype) for x in tensors}) == 1)
    return [*tensors, None][:3], {"axis": dim}


def sliced(x, dim=0, start=0, end=2**31 - 1, step=1):
    def spread(value, default):
        return tuple(value if a == dim % x.ndim else default for a in range(x.ndim))

    return [x], {"start": spread(start, 0), "stop": spread(end, 2**31 - 1), "step": spread(step, 1)}


def pad(x, pads, mode="constant", value=0):
    require(x.ndim and x.size and min(pads, default=0) >= 0)
    mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    pairs = tuple(zip(pads[-2::-2], pads[::-2], strict=True))
    x = x if mode == "constant" else batched(x, len(pairs) + 2)
    padding = ((0, 0),) * (x.ndim - len(pairs)) + pairs
    return [x], {"padding": padding, "mode": mode, "value": value or 0}


def tile(x, counts):
    require(x.ndim and len(counts) <= x.ndim and all(counts))
    return [x], {"repetitions": (1,) * (x.ndim - len(counts)) + tuple(counts)}


def flip(x, dims):
    require(x.ndim and dims)
    return [x], {"axis": tuple(dims)}


def roll(x, shifts, dims=None):
    require(x.size and x.ndim)
    x = x.reshape(-1) if dims is None else x
    return [x], {"shift": each(shifts, 1), "axis": each(dims or 0, 1)}


def indexed(x, dim, indices, *updates):
    """PyTorch lets the indices be smaller than the other tensors; those are cropped to them."""
    require(x.ndim and indices.ndim == x.ndim and indices.size)
    crop = [slice(n) for n in indices.shape]
    updates = [each[*crop] for each in updates]
    crop[dim] = slice(None)
    return [x[*crop], indices.astype(np.int64), *updates], {"axis": dim}


def triangle(x, diagonal=0):
    return [x], {"k": diagonal}


def cast(x, *arguments, **options):
    given = [*arguments, *options.values()]
    targets = [getattr(v, "dtype", v) for v in given if isinstance(v, np.dtype | np.ndarray)]
    require(targets)
    return [x], {"dtype": targets[0]}


def cast_to(target, x, **options):
    require(np.dtype(target).kind != "i" or (abs(x.astype(np.float64)) < 127).all())
    return [x], {"dtype": np.dtype(target)}


def arange(cell, start, end=None, step=1, **options):
    start, end = (0, start) if end is None else (start, end)
    require(cell.kind not in "iu" or all(type(v) is int for v in (start, end, step)))
    return [], {"start": start + 0, "stop": end + 0, "step": step + 0, "dtype": cell}


def linspace(cell, start, end, steps, **options):
    return [], {"start": float(start), "stop": float(end), "num": steps, "dtype": cell}


def full_like(x, value, dtype=None, **options):
    return [x], {"value": value, "dtype": dtype}


def translations(op: str, cell: np.dtype) -> dict[str, Callable]:
    """For each OpInfo entry that matches `op`, the function that translates its samples."""
    family, name = operator_named(op).family, RENAMED.get(op, op)
    casts = {"half": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64"}
    casts |= {"char": "int8", "int": "int32", "long": "int64", "bool": "bool"}
    table = {
        "gelu": {
            F + op: lambda x, approximate="none": ([x], {"approximate": approximate == "tanh"})
        },
        "leaky_relu": {F + op: lambda x, negative_slope=0.01: ([x], {"slope": negative_slope})},
        "elu": {F + op: lambda x, alpha=1.0: ([x], {"alpha": alpha})},
        "clip": {"clamp": clamp},
        "prelu": {F + op: prelu},
        "where": {op: where},
        "elementwise_div": {RENAMED["divide"]: partial(division, op)},
        "floor_divide": {op: partial(division, op)},
        "remainder": {op: partial(division, op)},
        "cast": {"to": cast} | {key: partial(cast_to, target) for key, target in casts.items()},
        "topk": {op: topk},
        "matmul": {"matmul": elementwise, "mm": elementwise, "bmm": elementwise},
        "scaled_matmul": {"torch._scaled_mm": partial(scaled_matmul, cell)},
        "linear": {F + op: linear},
        "conv2d_transpose": {F + "conv_transpose2d": conv},
        "max_pool2d": {F + op: max_pool},
        "avg_pool2d": {F + op: avg_pool},
        "adaptive_avg_pool2d": {F + op: adaptive_pool},
        "interpolate": {f"{F}{op}.{mode}": interpolate for mode in ("nearest", "bilinear")},
        "pixel_shuffle": {F + op: partial(shuffle, "factor")},
        "pixel_unshuffle": {F + op: partial(shuffle, "factor")},
        "channel_shuffle": {F + op: partial(shuffle, "groups")},
        "layer_norm": {F + op: layer_norm},
        "rms_norm": {F + op: rms_norm},
        "batch_norm": {F + op: batch_norm},
        "group_norm": {F + op: group_norm},
        "instance_norm": {F + op: instance_norm},
        "attention": {F + "scaled_dot_product_attention": attention},
        "embedding": {F + op: lambda weight, indices, **options: ([indices, weight], {})},
        "cross_entropy": {F + op: cross_entropy},
        "transpose": {"permute": permute},
        "reshape": {op: lambda x, *shape: ([x], {"shape": x.reshape(*shape).shape})},
        "concat": {"cat": cat},
        "split": {"split_with_sizes": lambda x, sizes, dim=0: ([x], {"sizes": sizes, "axis": dim})},
        "slice": {op: sliced},
        "pad": {f"{F}pad.{mode}": pad for mode in ("constant", "reflect", "replicate", "circular")},
        "tile": {op: tile},
        "flip": {op: flip},
        "roll": {op: roll},
        "broadcast_to": {op: lambda x, shape: ([x], {"shape": tuple(shape)})},
        "gather": {op: indexed},
        "scatter_add": {op: indexed},
        "tril": {op: triangle},
        "triu": {op: triangle},
        "fill_constant": {
            "full": lambda shape, value, **options: (
                [],
                {"shape": shape, "value": value, "dtype": cell},
            )
        },
        "fill_any_like": {"full_like": full_like},
        "arange": {op: partial(arange, cell)},
        "linspace": {op: partial(linspace, cell)},
        "eye": {
            op: lambda n, m=None, **options: (
                [],
                {"n_rows": n, "n_cols": n if m is None else m, "k": 0, "dtype": cell},
            )
        },
    }
    if op in table or op in ABSENT:
        return table.get(op, {})
    if family == "reductions":
        return {
            name: partial(reduction, op) if "keepdims" in operator_named(op).attributes else along
        }
    return {
        "unary": {name: unary},
        "activations": {RENAMED.get(op, F + op): unary},
        "binary": {name: elementwise},
        "convolution": {F + op: conv},
    }[family]
