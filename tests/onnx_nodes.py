"""Reads an ONNX node as a call of one of our operators, by ONNX's specification.

A reader takes the node's inputs and attributes, and gives (operator, tensors, attributes), and
perhaps a function that rearranges the result. It raises `Unmapped` for what the operator cannot
express. An attribute that it does not name, such as `softcap`, puts the node out of reach too.
"""

from functools import partial

import numpy as np
from onnx import helper, numpy_helper

from opconform.spec.windows import explicit_pads


class Unmapped(Exception):
    pass


def need(condition):
    if not condition:
        raise Unmapped


def ints(values):
    return tuple(int(value) for value in values)


def same(name, **attributes):
    return lambda *tensors: (name, tensors, attributes)


def pair(name):
    def read(*tensors):
        need(len(tensors) == 2 and tensors[0].dtype == tensors[1].dtype)
        return name, tensors, {}

    return read


def along(name, default):
    return lambda *tensors, axis=default: (name, tensors, {"axis": axis})


def reduction(name):
    def read(x, axes=None, *, keepdims=1, noop_with_empty_axes=0):
        axis = None if axes is None or not axes.size else ints(axes)
        need((axis or not noop_with_empty_axes) and (x.size or name in ("sum", "prod")))
        return name, [x], {"axis": axis, "keepdims": bool(keepdims)}

    return read


def arg_extreme(name, x, *, axis=0, keepdims=1):
    return name, [x], {"axis": axis}


def scan(name, x, axis):
    return name, [x], {"axis": int(axis)}


def hard_sigmoid(x, *, alpha=0.2, beta=0.5):
    need(np.allclose([alpha, beta], [1 / 6, 0.5]))
    return "hardsigmoid", [x], {}


def swish(name, *tensors, alpha=1.0):
    need(alpha == 1)
    return name, tensors, {}


def clip(x, low=None, high=None):
    low, high = (None if limit is None else limit.item() for limit in (low, high))
    need((low, high) != (None, None) and (None in (low, high) or low <= high))
    return "clip", [x], {"min": low, "max": high}


def prelu(x, slope):
    need(slope.shape == x.shape[-1:])
    return "prelu", [x, slope], {"mode": "channel", "data_format": "NHWC"}


def mod(x, y, *, fmod=0):
    need(not fmod and not np.isinf(y).any())
    return "remainder", [x, y], {}


def cast(x, *, to, saturate=1):
    return "cast", [x], {"dtype": helper.tensor_dtype_to_np_dtype(to)}


def quantize(x, scale, zero_point=None, *, axis=1):
    dtype = np.dtype(np.uint8) if zero_point is None else zero_point.dtype
    zero_point = zero_point if dtype.kind in "iu" else None
    return (
        "quantize",
        [x, scale, zero_point],
        {"axis": axis if scale.ndim else None, "dtype": dtype},
    )


def dequantize(x, scale, zero_point=None, *, axis=1):
    tensors = [x, scale, zero_point if x.dtype.kind in "iu" else None]
    return "dequantize", tensors, {"axis": axis if scale.ndim else None, "dtype": scale.dtype}


def topk(x, k, *, axis=-1):
    return "topk", [x], {"k": k.item(), "axis": axis}


def gemm(a, b, c=None, *, transA=0, transB=0):
    a, b = a.T if transA else a, b if transB else b.T
    need(c is None or c.size == len(b))
    return "linear", [a, b, None if c is None else c.reshape(-1)], {}


def padding_of(pads, auto_pad, rank):
    need(auto_pad != b"SAME_LOWER")
    pads = pads or [0] * 2 * rank
    named = {b"SAME_UPPER": "SAME", b"VALID": "VALID"}
    return named.get(auto_pad, tuple(zip(pads[:rank], pads[rank:], strict=True)))


def convolution(
    suffix,
    x,
    weight,
    bias=None,
    *,
    kernel_shape=None,
    strides=None,
    dilations=None,
    group=1,
    pads=None,
    auto_pad=None,
):
    rank = x.ndim - 2
    need(rank == 2 or not suffix)
    window = {
        "stride": ints(strides or [1] * rank),
        "dilation": ints(dilations or [1] * rank),
        "padding": padding_of(pads, auto_pad, rank),
    }
    attributes = {**window, "groups": group, "data_format": "NCHW"}
    return f"conv{rank}d{suffix}", [x, weight, bias], attributes


def pool(
    name,
    x,
    *,
    kernel_shape,
    strides=(1, 1),
    pads=None,
    auto_pad=None,
    ceil_mode=0,
    count_include_pad=0,
):
    need(x.ndim == 4)
    pads = explicit_pads(padding_of(pads, auto_pad, 2), x.shape[2:], kernel_shape, strides, (1, 1))
    need(all(a == b <= taps // 2 for (a, b), taps in zip(pads, kernel_shape, strict=True)))
    window = {"kernel": ints(kernel_shape), "stride": ints(strides), "ceil_mode": bool(ceil_mode)}
    window |= {"count_include_pad": bool(count_include_pad)} if name == "avg_pool2d" else {}
    return name, [x], {**window, "padding": (pads[0][0], pads[1][0]), "data_format": "NCHW"}


def resize(
    x,
    roi=None,
    scales=None,
    sizes=None,
    *,
    mode,
    coordinate_transformation_mode=b"half_pixel",
    nearest_mode=None,
):
    target = np.multiply(x.shape, scales) if sizes is None else sizes
    need(ints(target[:2]) == x.shape[:2] and (target % 1 == 0).all())
    ours = {
        (b"linear", b"half_pixel", None): ("bilinear", False),
        (b"linear", b"align_corners", None): ("bilinear", True),
        (b"nearest", b"asymmetric", b"floor"): ("nearest", False),
    }.get((mode, coordinate_transformation_mode, nearest_mode))
    if mode == b"nearest" and not nearest_mode and not (target % x.shape).any():
        ours = ("nearest", False)  # the conventions agree when the factors are whole
    need(ours)
    resizing = {"size": ints(target[2:]), "mode": ours[0], "align_corners": ours[1]}
    return "interpolate", [x], {**resizing, "data_format": "NCHW"}


def blocks(name, x, *, blocksize, mode=b"DCR"):
    need(mode == b"CRD")
    return name, [x], {"factor": blocksize, "data_format": "NCHW"}


def last_axis_norm(name, x, *affine, axis=-1, epsilon=1e-5):
    flat = x.reshape(*x.shape[:axis], -1)
    return name, [flat, *(tensor.reshape(-1) for tensor in affine)], {"eps": epsilon}


def channel_norm(name, *tensors, epsilon=1e-5, num_groups=None):
    groups = {"groups": num_groups} if num_groups else {}
    return name, tensors, {**groups, "eps": epsilon, "data_format": "NCHW"}


def batch_norm(x, weight, bias, mean, variance, *, epsilon=1e-5, training_mode=0):
    statistics = [None, None] if training_mode else [mean, variance]
    attributes = {"training": bool(training_mode), "eps": epsilon, "data_format": "NCHW"}
    return "batch_norm", [x, *statistics, weight, bias], attributes


def attention(q, k, v, mask=None, *, scale=None, is_causal=0):
    need(q.ndim == 4 and k.shape == v.shape)
    need(mask is None or (mask.dtype == bool and mask.any(-1).all()))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return "attention", [q, k, v, mask], {"scale": scale, "causal": bool(is_causal)}


def rope(x, cos, sin, positions=None, *, interleaved=0):
    """Our positions are the same in each sample, so the batch is laid along the length."""
    need(x.ndim == 4)
    tables = [table if positions is None else table[positions] for table in (cos, sin)]
    tensors = [np.concatenate(x, axis=1)[None], *map(np.concatenate, tables)]

    def as_batch(result):
        return np.stack(np.split(result[0], len(x), axis=1))

    return "rope", tensors, {"interleaved": bool(interleaved)}, as_batch


def cross_entropy(logits, labels, *, reduction=b"mean", ignore_index=-100):
    rows = np.moveaxis(logits, 1, -1).reshape(-1, logits.shape[1])
    attributes = {"reduction": reduction.decode(), "ignore_index": ignore_index}
    return "cross_entropy", [rows, labels.reshape(-1)], attributes


def gather(weight, indices, *, axis=0):
    need(axis == 0 and indices.min() >= 0)
    return "embedding", [indices, weight.reshape(len(weight), -1)], {}


def indexed(name, x, indices, *updates, axis=0, reduction=None):
    need(indices.min() >= 0 and (not updates or reduction == b"add"))
    need(np.array_equal(np.delete(indices.shape, axis), np.delete(x.shape, axis)))
    return name, [x, indices, *updates], {"axis": axis}


def reshape(x, shape, *, allowzero=0):
    need(shape.min() >= 1 - allowzero)
    return "reshape", [x], {"shape": ints(shape)}


def split(x, sizes=None, *, axis=0, num_outputs=None):
    need(sizes is not None or num_outputs)
    if sizes is None:
        each = -(-x.shape[axis] // num_outputs)
        sizes = np.diff([*range(0, x.shape[axis], each), x.shape[axis]])
    return "split", [x], {"sizes": ints(sizes), "axis": axis}


def slice_(x, starts, ends, axes=None, steps=None):
    bounds = np.array([[0] * x.ndim, x.shape, [1] * x.ndim])
    steps = np.ones_like(starts) if steps is None else steps
    bounds[:, range(len(starts)) if axes is None else axes] = starts, ends, steps
    return "slice", [x], dict(zip(("start", "stop", "step"), map(ints, bounds), strict=True))


def pad(x, pads, value=None, axes=None, *, mode=b"constant"):
    need(pads.min() >= 0)
    padding = np.zeros((x.ndim, 2), int)
    padding[range(x.ndim) if axes is None else axes] = pads.reshape(2, -1).T
    value = 0 if value is None else value.item()
    return "pad", [x], {"padding": tuple(map(ints, padding)), "mode": mode.decode(), "value": value}


def one_hot(indices, depth, values, *, axis=-1):
    need(axis == -1 and values.tolist() == [0, 1] and 0 <= indices.min() <= indices.max() < depth)
    attributes = {"num_classes": int(depth), "dtype": values.dtype}
    return "one_hot", [indices.astype(np.int64)], attributes


def constant(shape, *, value):
    value = numpy_helper.to_array(value)
    return "fill_constant", [], {"shape": ints(shape), "value": value.item(), "dtype": value.dtype}


def arange(*numbers):
    limits = dict(zip(("start", "stop", "step"), (n.item() for n in numbers), strict=True))
    return "arange", [], {**limits, "dtype": numbers[0].dtype}


def eye(x, *, k=0, dtype=None):
    dtype = x.dtype if dtype is None else helper.tensor_dtype_to_np_dtype(dtype)
    return "eye", [], {"n_rows": x.shape[0], "n_cols": x.shape[1], "k": k, "dtype": dtype}


_UNARY = """Abs Sign Floor Ceil Round Reciprocal Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan
Sinh Cosh Tanh Asinh Acosh Atanh Erf IsNaN IsInf Relu Sigmoid Mish Softplus Softsign HardSwish
Selu"""
_BINARY = {
    **{name: name.lower() for name in ("Add", "Pow", "Equal", "Less", "Greater", "MatMul")},
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
    "LessOrEqual": "less_equal",
    "GreaterOrEqual": "greater_equal",
}
READERS = {
    **{name: same(name.lower()) for name in _UNARY.split()},
    **{theirs: pair(ours) for theirs, ours in _BINARY.items()},
    **{
        f"Reduce{name}": reduction(name.lower())
        for name in ("Sum", "Mean", "Prod", "Max", "Min", "LogSumExp")
    },
    "Neg": same("negative"),
    "Where": same("where"),
    "HardSigmoid": hard_sigmoid,
    "Swish": partial(swish, "silu"),
    "SwiGLU": partial(swish, "swiglu"),
    "Gelu": lambda x, *, approximate=None: ("gelu", [x], {"approximate": approximate == b"tanh"}),
    "LeakyRelu": lambda x, *, alpha=0.01: ("leaky_relu", [x], {"slope": alpha}),
    "Elu": lambda x, *, alpha=1.0: ("elu", [x], {"alpha": alpha}),
    "Clip": clip,
    "PRelu": prelu,
    "Mod": mod,
    "Cast": cast,
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "ArgMax": partial(arg_extreme, "argmax"),
    "ArgMin": partial(arg_extreme, "argmin"),
    "CumSum": partial(scan, "cumsum"),
    "CumProd": partial(scan, "cumprod"),
    "Softmax": along("softmax", -1),
    "LogSoftmax": along("log_softmax", -1),
    "TopK": topk,
    "Gemm": gemm,
    "Conv": partial(convolution, ""),
    "ConvTranspose": partial(convolution, "_transpose"),
    "MaxPool": partial(pool, "max_pool2d"),
    "AveragePool": partial(pool, "avg_pool2d"),
    "GlobalAveragePool": same("adaptive_avg_pool2d", output_size=(1, 1), data_format="NCHW"),
    "Resize": resize,
    "DepthToSpace": partial(blocks, "pixel_shuffle"),
    "SpaceToDepth": partial(blocks, "pixel_unshuffle"),
    "LayerNormalization": partial(last_axis_norm, "layer_norm"),
    "RMSNormalization": partial(last_axis_norm, "rms_norm"),
    "GroupNormalization": partial(channel_norm, "group_norm"),
    "InstanceNormalization": partial(channel_norm, "instance_norm"),
    "BatchNormalization": batch_norm,
    "Attention": attention,
    "RotaryEmbedding": rope,
    "SoftmaxCrossEntropyLoss": cross_entropy,
    "Gather": gather,
    "GatherElements": partial(indexed, "gather"),
    "ScatterElements": partial(indexed, "scatter_add"),
    "Transpose": lambda x, *, perm=None: (
        "transpose",
        [x],
        {"axes": ints(perm or range(x.ndim)[::-1])},
    ),
    "Reshape": reshape,
    "Concat": lambda x, y, z=None, *, axis: ("concat", [x, y, z], {"axis": axis}),
    "Split": split,
    "Slice": slice_,
    "Pad": pad,
    "Tile": lambda x, repeats: ("tile", [x], {"repetitions": ints(repeats)}),
    "Expand": lambda x, shape: (
        "broadcast_to",
        [x],
        {"shape": np.broadcast_shapes(x.shape, ints(shape))},
    ),
    "Trilu": lambda x, k=0, *, upper=1: ("triu" if upper else "tril", [x], {"k": int(k)}),
    "OneHot": one_hot,
    "ConstantOfShape": constant,
    "Range": arange,
    "EyeLike": eye,
}
