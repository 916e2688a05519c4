"""The `torch`, `torch-native` and `torch-cuda` backends, with gradients from autograd."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from opconform.backends.autodiff import (
    Adapter,
    Habit,
    Tensor,
    add_kernels,
    differentiable,
    gradients,
)
from opconform.backends.interface import Backend, Unsupported
from opconform.backends.pytorch import habits
from opconform.backends.pytorch.kernels import KERNELS

Setting = Callable[[], AbstractContextManager[object]]

# How PyTorch says that it has no kernel for a call, as opposed to failing in one.
_REFUSALS = (
    r".* not implemented for '\w+'",
    r"value cannot be converted to type .+ without overflow",
    r"Expected more than 1 (value per channel|spatial element) when training",
    r".* per channel quantization is supported only for axis .*",
)


def _call(setting: Setting, adapter: Adapter, /, *tensors: Tensor, **attributes: Any) -> Tensor:
    try:
        with setting():
            return adapter(*tensors, **attributes)
    except (RuntimeError, ValueError) as error:
        if refusal := re.search("|".join(_REFUSALS), str(error)):
            raise Unsupported(refusal[0]) from error
        raise


def through_autograd(
    forward: Adapter,
    /,
    dy: Tensor,
    *tensors: Tensor,
    constants: Container[int] = (),
    **attributes: Any,
) -> tuple[Tensor, ...]:
    def differentiate(wanted: list[int]) -> Any:
        inputs = [
            x.detach().requires_grad_() if at in wanted else x for at, x in enumerate(tensors)
        ]
        result = differentiable(forward(*inputs, **attributes))
        return torch.autograd.grad(result, [inputs[at] for at in wanted], dy)

    return gradients(differentiate, tensors, torch.is_floating_point, constants)


@contextmanager
def _without_onednn() -> Iterator[None]:
    was, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = was


def _made(name: str, arrays: str, setting: Setting, declared: Sequence[Habit]) -> Backend:
    def environment() -> dict[str, str]:
        with setting():
            on = torch.backends.mkldnn.enabled and torch.backends.mkldnn.is_available()
        return {"oneDNN": "on" if on else "off"} if arrays == "torch" else {}

    made = Backend(name, arrays=arrays, environment=environment)
    add_kernels(
        made, KERNELS, backward=through_autograd, call=partial(_call, setting), habits=declared
    )
    return made


backend = _made("torch", "torch", nullcontext, habits.ONEDNN)
native = _made("torch-native", "torch", _without_onednn, habits.EVERYWHERE)
# As a context, a device is the default for operators that are given no tensor.
cuda = _made("torch-cuda", "torch:cuda", partial(torch.device, "cuda"), habits.CUDA)
