"""Carries tensors to and from PyTorch."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from opconform.backends.arrays import Arrays, aligned_copy, device_of_this_worker
from opconform.spec.dtypes import DTYPES, Array, DType
from opconform.spec.errors import UsageError
from opconform.spec.layouts import LAYOUTS, Placement

_OURS = {getattr(torch, name): dtype for name, dtype in DTYPES.items()}
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _signed(bits: Array) -> Any:
    return torch.from_numpy(bits.view(f"i{bits.itemsize}"))


class TorchArrays(Arrays):
    description = "a torch.Tensor"
    layouts = tuple(layout for layout in LAYOUTS if layout != "reversed")  # no negative strides
    device = "cpu"

    def upload(self, bits: Array, dtype: DType) -> Any:
        return _signed(aligned_copy(bits)).to(self.device).view(self.dtype(dtype))

    def refill(self, buffer: Any, bits: Array) -> bool:
        # Through PyTorch, so that a cache keyed on the version counter sees the change.
        buffer.copy_(_signed(np.array(bits)).view(buffer.dtype))
        return True

    def download(self, buffer: Any, dtype: DType) -> Array:
        return np.asarray(self.to_numpy(buffer)).view(dtype.bits)

    def view(self, buffer: Any, placement: Placement) -> Any:
        return buffer.as_strided(placement.shape, placement.strides, placement.offset)

    def to_numpy(self, tensor: Any) -> Array | None:
        if not isinstance(tensor, torch.Tensor):
            return None
        host = tensor.detach().resolve_neg().cpu()
        if (dtype := _OURS.get(host.dtype)) is None:
            return np.asarray(host.numpy())
        return np.asarray(host.view(_SIGNED[dtype.size]).numpy()).view(dtype.numpy)

    def dtype(self, dtype: DType) -> Any:
        return getattr(torch, dtype.name)

    def environment(self) -> Mapping[str, object]:
        return {
            "torch": torch.__version__,
            "device": self.device,
            "instruction set": torch.backends.cpu.get_cpu_capability(),
            "ONEDNN_MAX_CPU_ISA": os.environ.get("ONEDNN_MAX_CPU_ISA", "not set"),
            "threads": torch.get_num_threads(),
        }


class TorchCudaArrays(TorchArrays):
    device = "cuda"

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            cause = "finds no GPU or no driver" if torch.version.cuda else "is built without CUDA"
            raise UsageError(f"PyTorch {torch.__version__} {cause}.")
        if (index := device_of_this_worker(torch.cuda.device_count())) is not None:
            torch.cuda.set_device(index)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def environment(self) -> Mapping[str, object]:
        return {
            "torch": torch.__version__,
            "device": torch.cuda.get_device_name(),
            "instruction set": "sm_{}{}".format(*torch.cuda.get_device_capability()),
            "CUDA": torch.version.cuda,
            "cuDNN": torch.backends.cudnn.version(),
        }
