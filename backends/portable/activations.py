"""Activation functions."""

from opconform.backends.portable.registry import Namespace, Tensor, computes, sum_to


def _slopes(x: Tensor, weight: Tensor, mode: str, data_format: str) -> Tensor:
    if mode != "channel":
        return weight
    shape = [1] * x.ndim
    shape[1 if data_format == "NCHW" else -1] = weight.size
    return weight.reshape(shape)


@computes
def prelu(xp: Namespace, x: Tensor, weight: Tensor, *, mode: str, data_format: str) -> Tensor:
    return xp.where(x > 0, x, x * _slopes(x, weight, mode, data_format))


@computes
def prelu_grad(
    xp: Namespace, dy: Tensor, x: Tensor, weight: Tensor, *, mode: str, data_format: str
) -> Tensor:
    slopes = _slopes(x, weight, mode, data_format)
    dw = sum_to(dy * xp.minimum(x, 0), slopes.shape)
    return xp.where(x > 0, dy, dy * slopes), dw.reshape(weight.shape)
