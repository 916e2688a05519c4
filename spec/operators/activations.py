"""Activation functions."""

from opconform.spec.domain import Call, Picker
from opconform.spec.operator import Accuracy, declare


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
