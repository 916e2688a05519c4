"""Normalisation layers."""

from typing import Any

from opconform.spec.domain import Call, Picker, Tensor, Values
from opconform.spec.operator import Accuracy, declare
from opconform.spec.spans import Between

_FACTS: dict[str, Any] = {
    "gradient": True,
    "edges": ("Variances are biased: they divide by n.", "Infinities are not judged; NaN spreads."),
}


def _eps(pick: Picker) -> float:
    return float(pick.such_as("eps", 1e-5, 0.1, rare=(1e-6, 1e-3, 1e-12), span=Between(1e-12, 1.0)))


def _affine(pick: Picker, size: int, *names: str) -> list[Tensor]:
    """Optional tensors that are there in the simplest case, as they are in most models."""
    tensors = [pick.tensor(name, (size,)) for name in names]
    for tensor in tensors:
        tensor.optional, tensor.present = True, pick.one_of(tensor.name, True, False)
    return tensors


def _over_the_last_axis(pick: Picker, *affine: str) -> Call:
    rank = pick.one_of("rank", 2, 3, 1, rare=(4,))
    columns = pick.size("columns", least=1, telling=3)
    names = ("rows", "batch", "outer")[: rank - 1]
    leading = [pick.size(name, minor=name != "rows") for name in names]
    x = pick.tensor("x", (*reversed(leading), columns), Values(along=(-1,), inert=0))
    return Call(x, *_affine(pick, columns, *affine), eps=_eps(pick))


@declare(Accuracy.MODERATE_RANGE, known_as="layer_norm layer_norm LayerNormalization", **_FACTS)
def layer_norm(pick: Picker) -> Call:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis. weight and bias are
    optional.
    """
    return _over_the_last_axis(pick, "weight", "bias")


@declare(Accuracy.MODERATE_RANGE, known_as="rms_norm rms_norm RMSNormalization", **_FACTS)
def rms_norm(pick: Picker) -> Call:
    """x / sqrt(mean(x * x) + eps) * weight, over the last axis. weight is optional."""
    return _over_the_last_axis(pick, "weight")


def _image(
    pick: Picker, channels: int, ranks: tuple[int, ...], over_batch: bool
) -> tuple[Tensor, str]:
    data_format = pick.data_format()
    shape = pick.image_shape(channels, ranks=ranks, least=1)
    first = 2 if data_format == "NCHW" else 1
    axes = (*[0] * over_batch, *range(first, first + len(shape) - 2))
    return pick.image("x", shape, data_format, Values(along=axes, inert=0)), data_format


@declare(
    Accuracy.MODERATE_RANGE,
    constants=("mean", "variance"),
    known_as="batch_norm batch_norm BatchNormalization",
    **_FACTS,
)
def batch_norm(pick: Picker) -> Call:
    """(x - mean) / sqrt(variance + eps) * weight + bias for each channel. With training=True,
    mean and variance are None, and the batch's own are used. weight and bias are optional. The
    gradient has None for mean and variance.
    """
    training, channels = pick.flag("training"), pick.size("channels", least=1)
    x, data_format = _image(pick, channels, (4, 2, 3, 5), over_batch=True)
    mean = pick.tensor("mean", (channels,))
    variance = pick.tensor("variance", (channels,), Values(low=0, binding=True))
    for statistic in (mean, variance):
        statistic.optional, statistic.present = True, not training
    affine, eps = _affine(pick, channels, "weight", "bias"), _eps(pick)
    return Call(x, mean, variance, *affine, training=training, eps=eps, data_format=data_format)


@declare(Accuracy.MODERATE_RANGE, known_as="group_norm group_norm GroupNormalization", **_FACTS)
def group_norm(pick: Picker) -> Call:
    """Normalises each group of channels of each sample, then applies an optional weight and bias
    for each channel.
    """
    groups = pick.size("groups", least=1, most=4200, minor=True)
    channels = pick.size("channels", least=1, multiple_of=groups)
    x, data_format = _image(pick, channels, (4, 3, 2, 5), over_batch=False)
    affine, eps = _affine(pick, channels, "weight", "bias"), _eps(pick)
    return Call(x, *affine, groups=groups, eps=eps, data_format=data_format)


@declare(
    Accuracy.MODERATE_RANGE, known_as="instance_norm instance_norm InstanceNormalization", **_FACTS
)
def instance_norm(pick: Picker) -> Call:
    """group_norm with one channel in each group."""
    channels = pick.size("channels", least=1)
    x, data_format = _image(pick, channels, (4, 3, 5), over_batch=False)
    affine, eps = _affine(pick, channels, "weight", "bias"), _eps(pick)
    return Call(x, *affine, eps=eps, data_format=data_format)
