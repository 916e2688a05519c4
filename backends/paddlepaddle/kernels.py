"""Each operator as a call of Paddle's own kernel."""

from dataclasses import dataclass, field
from typing import Any

import paddle
from paddle.nn import functional

from opconform.backends.autodiff import SOFTPLUS_THRESHOLD
from opconform.backends.paddlepaddle import adapters
from opconform.backends.paddlepaddle.adapters import reducing, seeded
from opconform.backends.paddlepaddle.execution import Function


@dataclass(frozen=True)
class Entry:
    function: Function
    kernel: str = ""  # the one in Paddle's registry that does the work, if its name is not ours
    only: dict[str, list[Any]] = field(default_factory=dict)  # Paddle refuses the rest
    dtypes: tuple[str, ...] = ()  # where the registry lists those of another tensor
    inference: bool = False  # so no other kernels make up its gradient


def _plain(module: Any, names: str) -> dict[str, Entry]:
    """Operators that Paddle names and calls as we do."""
    return {name: Entry(getattr(module, name)) for name in names.split()}


KERNELS: dict[str, Entry] = {
    # unary
    **_plain(paddle, "abs sign floor ceil trunc round square reciprocal sqrt rsqrt exp expm1"),
    **_plain(paddle, "log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh"),
    **_plain(paddle, "acosh atanh erf erfinv lgamma isnan isinf isfinite"),
    "negative": Entry(paddle.neg, "scale"),
    # activations
    **_plain(functional, "relu relu6 sigmoid silu mish softsign hardswish selu gelu"),
    **_plain(functional, "elu swiglu"),
    "log_sigmoid": Entry(functional.log_sigmoid, "logsigmoid"),
    "softplus": Entry(lambda x: functional.softplus(x, threshold=SOFTPLUS_THRESHOLD)),
    "hardsigmoid": Entry(lambda x: functional.hardsigmoid(x, slope=1 / 6)),
    "leaky_relu": Entry(lambda x, *, slope: functional.leaky_relu(x, slope)),
    "clip": Entry(paddle.clip),
    "prelu": Entry(adapters.prelu),
    # binary
    **_plain(paddle, "add subtract multiply divide floor_divide remainder maximum minimum atan2"),
    **_plain(paddle, "copysign equal not_equal less_equal greater_equal where"),
    "less": Entry(paddle.less_than, "less_than"),
    "greater": Entry(paddle.greater_than, "greater_than"),
    "pow": Entry(paddle.pow, "elementwise_pow"),
    "hypot": Entry(paddle.hypot, "pow"),
    "logaddexp": Entry(paddle.logaddexp, "log1p"),
    "elementwise_div": Entry(adapters.elementwise_div, "divide"),
    # conversion
    "cast": Entry(paddle.cast),
    "dequantize": Entry(
        adapters.dequantize,
        "dequantize_linear",
        only={"x_dtype": ["int8"], "zero_point": [False], "axis": [None, 0, 1]},
        inference=True,
    ),
    # reductions
    "sum": Entry(reducing(paddle.sum, widens=True)),
    "prod": Entry(reducing(paddle.prod, widens=True)),
    **{name: Entry(reducing(getattr(paddle, name))) for name in ("mean", "max", "min")},
    "logsumexp": Entry(reducing(paddle.logsumexp)),
    "var": Entry(reducing(paddle.var)),
    "std": Entry(reducing(adapters.std), only={"correction": [0, 1]}),
    **_plain(paddle, "argmax argmin topk"),
    **_plain(functional, "softmax log_softmax"),
    "cumsum": Entry(lambda x, *, axis: paddle.cumsum(x, axis, x.dtype)),
    "cumprod": Entry(lambda x, *, axis: paddle.cumprod(x, axis)),
    "sort": Entry(paddle.sort, "argsort"),
    # products
    "matmul": Entry(paddle.matmul),
    "linear": Entry(lambda x, weight, bias: functional.linear(x, weight.T, bias), "matmul"),
    # convolution and pooling
    "conv1d": Entry(adapters.convolution, "conv2d"),
    "conv2d": Entry(adapters.convolution),
    "conv3d": Entry(adapters.convolution),
    "conv2d_transpose": Entry(adapters.conv2d_transpose),
    "fused_conv2d": Entry(adapters.fused_conv2d, only={"data_format": ["NCHW"]}, inference=True),
    "max_pool2d": Entry(adapters.max_pool2d, "pool2d"),
    "avg_pool2d": Entry(adapters.avg_pool2d, "pool2d"),
    "adaptive_avg_pool2d": Entry(functional.adaptive_avg_pool2d, "pool2d"),
    "interpolate": Entry(functional.interpolate, "bilinear_interp"),
    "pixel_shuffle": Entry(
        lambda x, *, factor, data_format: functional.pixel_shuffle(x, factor, data_format)
    ),
    "pixel_unshuffle": Entry(
        lambda x, *, factor, data_format: functional.pixel_unshuffle(x, factor, data_format)
    ),
    # normalisation
    "layer_norm": Entry(adapters.layer_norm, only={"rank": [2, 3], "eps": [1e-5, 1e-6, 1e-3]}),
    "rms_norm": Entry(
        adapters.rms_norm, "fused_rms_norm_quant", only={"weight": [True]}, inference=True
    ),
    "batch_norm": Entry(adapters.batch_norm),
    "group_norm": Entry(adapters.group_norm, only={"rank": [3, 4, 5]}),
    "instance_norm": Entry(adapters.instance_norm, only={"data_format": ["NCHW"]}),
    # transformer
    "attention": Entry(adapters.attention, "softmax"),
    "embedding": Entry(functional.embedding),
    "cross_entropy": Entry(adapters.cross_entropy, "cross_entropy_with_softmax"),
    # movement
    "channel_shuffle": Entry(functional.channel_shuffle),
    "transpose": Entry(lambda x, *, axes: paddle.transpose(x, list(axes))),
    "reshape": Entry(adapters.reshape),
    "concat": Entry(lambda *xs, axis: paddle.concat([x for x in xs if x is not None], axis)),
    "split": Entry(lambda x, *, sizes, axis: paddle.split(x, list(sizes), axis)),
    "slice": Entry(adapters.slice_),
    "pad": Entry(adapters.pad),
    "tile": Entry(lambda x, *, repetitions: paddle.tile(x, repetitions)),
    "flip": Entry(lambda x, *, axis: paddle.flip(x, list(axis))),
    "roll": Entry(lambda x, *, shift, axis: paddle.roll(x, list(shift), list(axis))),
    "broadcast_to": Entry(lambda x, *, shape: paddle.broadcast_to(x, shape), "expand"),
    "gather": Entry(
        lambda x, indices, *, axis: paddle.take_along_axis(x, indices, axis, broadcast=False),
        "take_along_axis",
    ),
    "scatter_add": Entry(
        lambda *tensors, axis: paddle.put_along_axis(*tensors, axis, "add", broadcast=False),
        "put_along_axis",
    ),
    "tril": Entry(lambda x, *, k: paddle.tril(x, k)),
    "triu": Entry(lambda x, *, k: paddle.triu(x, k)),
    "one_hot": Entry(
        lambda indices, *, num_classes, dtype: functional.one_hot(indices, num_classes),
        dtypes=("float32",),
    ),
    # creation
    "fill_constant": Entry(lambda *, shape, value, dtype: paddle.full(shape, value, dtype), "full"),
    "fill_any_like": Entry(
        lambda x, *, value, dtype: paddle.full_like(x, value, dtype), "full_like"
    ),
    "arange": Entry(lambda *, start, stop, step, dtype: paddle.arange(start, stop, step, dtype)),
    "linspace": Entry(lambda *, start, stop, num, dtype: paddle.linspace(start, stop, num, dtype)),
    "eye": Entry(
        lambda *, n_rows, n_cols, k, dtype: paddle.eye(n_rows, n_cols, dtype), only={"k": [0]}
    ),
    "gaussian_random": Entry(paddle.tensor.random.gaussian, "gaussian"),
    "uniform_random": Entry(
        lambda *, shape, low, high, seed, dtype: paddle.uniform(shape, dtype, low, high, seed),
        "uniform",
    ),
    "bernoulli": Entry(seeded(paddle.bernoulli)),
    "dropout": Entry(seeded(functional.dropout)),
}
