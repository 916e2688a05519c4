"""Activation functions."""

from typing import Any

from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import EVERY_FLOAT, NUMBERS
from opconform.spec.operator import Accuracy, declare
from opconform.spec.operators.unary import unary
from opconform.spec.spans import Between

KINK = "At a kink the gradient may be any subgradient. It is not judged where x is NaN."
TAIL = "Not judged at -inf. The tail may be zero once exp(x) is subnormal in the compute type."
_FROM_RESULT = f"{KINK} Below zero it may be made from the result, as elu(x) + alpha."
_SMOOTH = Values(kinks=(20, -20, -88, 88, -104))  # where kernels switch to an asymptote
_FACTS: dict[str, Any] = {"dtypes": EVERY_FLOAT, "gradient": True}


def _activation(
    name: str, meaning: str, known_as: str, *kinks: float, edge: str = TAIL, **facts: Any
) -> None:
    values = Values(kinks=kinks) if kinks else _SMOOTH
    unary(name, meaning, known_as, values, family="activations", edges=(edge,), **facts)


_SELECTS: dict[str, Any] = {"accuracy": Accuracy.SELECTED, "edge": KINK}
_activation("relu", "max(x, 0). NaN stays NaN.", "relu relu Relu", 0, dtypes=NUMBERS, **_SELECTS)
_activation("relu6", "min(max(x, 0), 6).", "relu6 relu6 Clip", 0, 6, **_SELECTS)
_activation("sigmoid", "1 / (1 + exp(-x)).", "sigmoid sigmoid Sigmoid", edge="0 at -inf, 1 at inf.")
_activation(
    "log_sigmoid", "log(sigmoid(x)).", "logsigmoid log_sigmoid -", edge="No step may overflow."
)
_activation("silu", "x * sigmoid(x).", "silu silu Swish")
_activation("mish", "x * tanh(softplus(x)).", "mish mish Mish")
_activation(
    "softplus", "log(1 + exp(x)).", "softplus softplus Softplus", edge="No step may overflow."
)
_activation("softsign", "x / (1 + |x|).", "softsign softsign Softsign", edge="Not judged at ±inf.")
_activation(
    "hardsigmoid", "clip(x + 3, 0, 6) / 6.", "hardsigmoid hardsigmoid HardSigmoid", -3, 3, edge=KINK
)
_activation(
    "hardswish",
    "x * hardsigmoid(x). Not judged at -inf.",
    "hardswish hardswish HardSwish",
    -3,
    3,
    edge=KINK,
)
_activation("selu", "1.0507... * elu(x, alpha=1.6732...).", "selu selu Selu", 0, edge=_FROM_RESULT)


@declare(
    Accuracy.WHOLE_RANGE,
    known_as="gelu gelu Gelu",
    edges=("Not judged at -inf. The negative tail has the absolute error of 1 + erf.",),
    **_FACTS,
)
def gelu(pick: Picker) -> Call:
    """x / 2 * (1 + erf(x / sqrt(2))). With approximate=True, erf(x / sqrt(2)) is replaced by
    tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
    """
    approximate = pick.flag("approximate")
    return Call(pick.tensor("x", pick.shape(), _SMOOTH), approximate=approximate)


@declare(Accuracy.ONE_STEP, known_as="leaky_relu leaky_relu LeakyRelu", edges=(KINK,), **_FACTS)
def leaky_relu(pick: Picker) -> Call:
    """x where x > 0, else slope * x."""
    slope = pick.such_as(
        "slope", 0.01, 0.25, 1.5, rare=(0.2, -0.3, 1.0, 0.0), span=Between(-3.0, 3.0)
    )
    # Zero times -inf is NaN, but a kernel may as well take that slope to mean relu.
    values = Values() if slope else Values(low=pick.dtype.lowest, binding=True)
    return Call(pick.tensor("x", pick.shape(), values), slope=slope)


@declare(Accuracy.WHOLE_RANGE, known_as="elu elu Elu", edges=(_FROM_RESULT,), **_FACTS)
def elu(pick: Picker) -> Call:
    """x where x > 0, else alpha * expm1(x)."""
    alpha = pick.such_as("alpha", 1.0, 0.3, rare=(2.5,), span=Between(0.01, 20.0))
    return Call(pick.tensor("x", pick.shape(), _SMOOTH), alpha=alpha)


@declare(
    Accuracy.SELECTED,
    dtypes=NUMBERS,
    gradient=True,
    known_as="clamp clip Clip",
    edges=("A limit that the dtype cannot hold is rounded to nearest, and is a kink.", KINK),
)
def clip(pick: Picker) -> Call:
    """x held between min and max, of which one may be None. min <= max. NaN stays NaN."""
    if pick.dtype.is_float:
        low = pick.such_as("min", -0.5, 0.0, None, rare=(-1.3, 0.75), span=Between(-9.0, 0.75))
        highs = (0.75, 6.0, *[None] * (low is not None))
        high = pick.such_as("max", *highs, rare=(1.1,), span=Between(0.75, 400.0))
    else:
        low = pick.such_as(
            "min", 1, 0, None, rare=(3, max(int(pick.dtype.lowest) // 3, -(2**53) - 1))
        )
        high = pick.such_as("max", 3, 90, *[None] * (low is not None), span=Between(3, 127))
    kinks = tuple(limit for limit in (low, high) if limit is not None)
    return Call(pick.tensor("x", pick.shape(), Values(kinks=kinks)), min=low, max=high)


@declare(Accuracy.MODERATE_RANGE, gradient=True, known_as="- swiglu -", edges=(TAIL,))
def swiglu(pick: Picker) -> Call:
    """silu(gate) * up, for two tensors of one shape."""
    shape = pick.shape()
    return Call(pick.tensor("gate", shape, _SMOOTH), pick.tensor("up", shape))


@declare(
    Accuracy.ONE_STEP,
    gradient=True,
    gradient_sums=True,
    known_as="prelu prelu PRelu",
    edges=(
        "A non-finite weight is not judged where x is not negative.",
        "At x = 0 the gradient of x may be anything from weight * dy to dy.",
    ),
)
def prelu(pick: Picker) -> Call:
    """x where x > 0, else weight * x. The weight has shape (1,) in mode "all", (C,) in mode
    "channel" and x.shape[1:] in mode "element".
    """
    mode = pick.one_of("mode", "all", "channel", "element")
    data_format = pick.data_format()
    channels = pick.size("channels", least=1)
    x = pick.image("x", pick.image_shape(channels, ranks=(2, 3, 4, 5)), data_format)
    weight_shape = {"all": (1,), "channel": (channels,), "element": x.shape[1:]}[mode]
    return Call(x, pick.tensor("weight", weight_shape), mode=mode, data_format=data_format)
