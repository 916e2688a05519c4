"""Unary and binary functions, activations and conversions."""

from jax import lax, nn
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter
from opconform.backends.shapes import lined_up

_SAME_NAME_IN_NUMPY = """
    abs negative sign floor ceil trunc round square reciprocal sqrt exp exp2 expm1 log log2 log10
    log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh isnan isinf isfinite clip add
    subtract multiply divide floor_divide remainder pow maximum minimum atan2 hypot copysign
    logaddexp equal not_equal less less_equal greater greater_equal where
"""
_SAME_NAME_IN_NN = "relu relu6 sigmoid log_sigmoid silu mish softplus selu gelu elu"

KERNELS: dict[str, Adapter] = {
    **{name: getattr(jnp, name) for name in _SAME_NAME_IN_NUMPY.split()},
    **{name: getattr(nn, name) for name in _SAME_NAME_IN_NN.split()},
    **{name: getattr(lax, name) for name in ("rsqrt", "erf", "erfc", "lgamma")},
    "erfinv": lax.erf_inv,
    "softsign": nn.soft_sign,
    "hardsigmoid": nn.hard_sigmoid,
    "hardswish": nn.hard_swish,
    "leaky_relu": lambda x, *, slope: nn.leaky_relu(x, slope),
    "swiglu": lambda gate, up: nn.silu(gate) * up,
    "elementwise_div": lambda x, y, *, axis: jnp.divide(x, lined_up(x, y, axis)),
    "cast": lambda x, *, dtype: x.astype(dtype),
}
