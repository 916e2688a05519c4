"""The `torch` backend: PyTorch's CPU kernels, with gradients from autograd."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from opconform.backends.autodiff import gradients
from opconform.backends.interface import Backend, Unsupported
from opconform.backends.pytorch.kernels import KERNELS, Tensor
from opconform.spec.catalogue import catalogue

# How PyTorch says that it has no kernel for a call, as opposed to failing in one.
_REFUSAL = re.compile(r"not implemented for '\w+'|value cannot be converted to type \S+")


def _refusing(kernel: Callable[..., Tensor], *tensors: Tensor, **attributes: Any) -> Tensor:
    try:
        return kernel(*tensors, **attributes)
    except RuntimeError as error:
        if _REFUSAL.search(str(error)):
            raise Unsupported(str(error).splitlines()[0]) from error
        raise


def through_autograd(
    forward: Callable[..., Tensor], dy: Tensor, *tensors: Tensor, **attributes: Any
) -> tuple[Tensor, ...]:
    def differentiate(wanted: list[int]) -> Any:
        inputs = [
            x.detach().requires_grad_() if at in wanted else x for at, x in enumerate(tensors)
        ]
        result = forward(*inputs, **attributes)
        return torch.autograd.grad(result, [inputs[at] for at in wanted], dy)

    return gradients(differentiate, tensors, torch.is_floating_point)


backend = Backend("torch", arrays="torch")
for _name, _operator in catalogue().items():
    if (_kernel := KERNELS.get((_operator.forward or _operator).name)) is None:
        continue
    if _operator.forward:
        _kernel = partial(through_autograd, _kernel)
    backend.kernel(_name, dtypes=_operator.dtypes)(partial(_refusing, _kernel))
