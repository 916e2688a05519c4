"""Operators that move data and compute nothing."""

from opconform.spec.domain import Call, Picker
from opconform.spec.operator import Accuracy, declare


@declare(Accuracy.EXACT, gradient=True, known_as="channel_shuffle channel_shuffle -")
def channel_shuffle(pick: Picker) -> Call:
    """The channels of a tensor of rank 4, seen as (groups, C / groups), are transposed."""
    groups = pick.size("groups", least=1, minor=True)
    channels = pick.size("channels", least=1, multiple_of=groups)
    data_format = pick.data_format()
    x = pick.image("x", pick.image_shape(channels), data_format)
    return Call(x, groups=groups, data_format=data_format)
