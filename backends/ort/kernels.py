"""Each operator as one ONNX node."""

from dataclasses import dataclass, field
from typing import Any

from opconform.backends.ort import adapters
from opconform.backends.ort.adapters import Adapter, as_inputs, fixed, renamed
from opconform.backends.ort.nodes import element_type, integers, node, run, weights


@dataclass(frozen=True)
class Entry:
    op_type: str
    adapter: Adapter = node
    only: dict[str, list[Any]] = field(default_factory=dict)  # what the node can express


def _capitalised(names: str) -> dict[str, Entry]:
    return {name: Entry(name.capitalize()) for name in names.split()}


_NCHW: dict[str, list[Any]] = {"data_format": ["NCHW"]}
_SCALED: dict[str, list[Any]] = {"weight": [True]}
_AFFINE: dict[str, list[Any]] = {**_NCHW, **_SCALED, "bias": [True]}

KERNELS: dict[str, Entry] = {
    # unary
    **_capitalised("abs sign floor ceil round reciprocal sqrt exp log sin cos tan asin acos atan"),
    **_capitalised("sinh cosh tanh asinh acosh atanh erf"),
    "negative": Entry("Neg"),
    "isnan": Entry("IsNaN"),
    "isinf": Entry("IsInf"),
    # activations
    **_capitalised("relu sigmoid mish softplus softsign selu elu"),
    "silu": Entry("Swish"),
    "hardsigmoid": Entry("HardSigmoid", fixed(alpha=1 / 6, beta=0.5)),
    "hardswish": Entry("HardSwish"),
    "gelu": Entry(
        "Gelu",
        lambda op, x, *, approximate: node(op, x, approximate="tanh" if approximate else "none"),
    ),
    "leaky_relu": Entry("LeakyRelu", renamed(slope="alpha")),
    "relu6": Entry("Clip", adapters.clip),
    "clip": Entry("Clip", adapters.clip),
    "prelu": Entry("PRelu", adapters.prelu),
    # binary
    **_capitalised("add pow equal less greater where"),
    "subtract": Entry("Sub"),
    "multiply": Entry("Mul"),
    "divide": Entry("Div"),
    "remainder": Entry("Mod"),
    "maximum": Entry("Max"),
    "minimum": Entry("Min"),
    "less_equal": Entry("LessOrEqual"),
    "greater_equal": Entry("GreaterOrEqual"),
    "elementwise_div": Entry("Div", adapters.elementwise_div),
    # conversion
    "cast": Entry("Cast", lambda op, x, *, dtype: node(op, x, to=element_type(dtype))),
    "quantize": Entry("QuantizeLinear", adapters.quantize),
    "dequantize": Entry("DequantizeLinear", lambda op, *xs, axis, dtype: node(op, *xs, axis=axis)),
    # reductions
    **{
        name.lower(): Entry(f"Reduce{name}", adapters.reduce)
        for name in ("Sum", "Mean", "Prod", "Max", "Min", "LogSumExp")
    },
    "argmax": Entry("ArgMax", fixed(keepdims=0)),
    "argmin": Entry("ArgMin", fixed(keepdims=0)),
    "cumsum": Entry("CumSum", as_inputs),
    "cumprod": Entry("CumProd", as_inputs),
    "softmax": Entry("Softmax"),
    "log_softmax": Entry("LogSoftmax"),
    "sort": Entry("TopK", adapters.sort),
    "topk": Entry(
        "TopK", lambda op, x, *, k, axis: run(op, x, integers([k]), outputs=2, axis=axis)
    ),
    # products
    "matmul": Entry("MatMul", lambda op, a, b: node(op, a, *weights(a, b))),
    "linear": Entry("Gemm", adapters.linear),
    "scaled_matmul": Entry(
        "MatMulIntegerToFloat",
        lambda op, a, b, *scales, dtype: node(op, a, *weights(a, b), *scales),
        {"dtype": ["float32"], "scaling": ["tensor"]},
    ),
    # convolution and pooling
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), Entry("Conv", adapters.convolution, _NCHW)),
    "conv2d_transpose": Entry("ConvTranspose", adapters.convolution, _NCHW),
    "fused_conv2d": Entry(
        "FusedConv", adapters.convolution, {**_NCHW, "activation": [*adapters.FUSED_ACTIVATIONS]}
    ),
    "max_pool2d": Entry("MaxPool", adapters.pool, _NCHW),
    "avg_pool2d": Entry("AveragePool", adapters.pool, _NCHW),
    "adaptive_avg_pool2d": Entry(
        "GlobalAveragePool", lambda op, x, **_: node(op, x), {**_NCHW, "output_size": [(1, 1)]}
    ),
    "interpolate": Entry("Resize", adapters.interpolate, _NCHW),
    "pixel_shuffle": Entry("DepthToSpace", adapters.pixel_blocks, _NCHW),
    "pixel_unshuffle": Entry("SpaceToDepth", adapters.pixel_blocks, _NCHW),
    # normalisation
    "layer_norm": Entry("LayerNormalization", adapters.normalise, _SCALED),
    "rms_norm": Entry("RMSNormalization", adapters.normalise, _SCALED),
    "batch_norm": Entry("BatchNormalization", adapters.batch_norm, _AFFINE),
    "group_norm": Entry("GroupNormalization", adapters.group_norm, _AFFINE),
    "instance_norm": Entry("InstanceNormalization", adapters.normalise, _AFFINE),
    # transformer
    "attention": Entry("Attention", renamed(causal="is_causal")),
    "rope": Entry("RotaryEmbedding", adapters.rope),
    "embedding": Entry("Gather", lambda op, indices, weight: node(op, weight, indices)),
    "cross_entropy": Entry("SoftmaxCrossEntropyLoss"),
    # movement
    "channel_shuffle": Entry("Transpose", adapters.channel_shuffle),
    "transpose": Entry("Transpose", renamed(axes="perm")),
    "reshape": Entry("Reshape", lambda op, x, *, shape: node(op, x, integers(shape), allowzero=1)),
    "concat": Entry(
        "Concat", lambda op, *xs, axis: node(op, *(x for x in xs if x is not None), axis=axis)
    ),
    "split": Entry(
        "Split",
        lambda op, x, *, sizes, axis: run(op, x, integers(sizes), outputs=len(sizes), axis=axis),
    ),
    "slice": Entry("Slice", adapters.slice_),
    "flip": Entry("Slice", adapters.flip),
    "pad": Entry("Pad", adapters.pad),
    "tile": Entry("Tile", as_inputs),
    "broadcast_to": Entry("Expand", as_inputs),
    "gather": Entry("GatherElements"),
    "scatter_add": Entry("ScatterElements", fixed(reduction="add")),
    "tril": Entry("Trilu", adapters.triangle(upper=False)),
    "triu": Entry("Trilu", adapters.triangle(upper=True)),
    "one_hot": Entry("OneHot", adapters.one_hot, {"rank": [1, 2, 3, 4, 5]}),
    # creation
    "fill_constant": Entry("ConstantOfShape", adapters.fill_constant),
    "fill_any_like": Entry("ConstantOfShape", adapters.fill_any_like),
    "arange": Entry("Range", adapters.arange),
    "eye": Entry("EyeLike", adapters.eye),
    "gaussian_random": Entry("RandomNormal", adapters.random),
    "uniform_random": Entry("RandomUniform", adapters.random),
    "bernoulli": Entry("Bernoulli"),
    "dropout": Entry("Dropout", adapters.dropout),
}
