"""Carries tensors to and from PaddlePaddle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import paddle

from opconform.backends.arrays import Arrays, device_of_this_worker
from opconform.spec.dtypes import DTYPES, Array, DType
from opconform.spec.errors import UsageError
from opconform.spec.layouts import LAYOUTS, Placement

_OURS = {getattr(paddle, name): dtype for name, dtype in DTYPES.items()}


class PaddleArrays(Arrays):
    description = "a paddle.Tensor"
    # as_strided takes a negative stride, but no operator of Paddle's is promised one.
    layouts = tuple(layout for layout in LAYOUTS if layout != "reversed")

    def _integers(self, bits: Array) -> Any:
        # Not through DLPack, whose deleter can deadlock with the threads of the static executor.
        return paddle.to_tensor(bits.view(f"i{bits.itemsize}"), place="cpu")

    def upload(self, bits: Array, dtype: DType) -> Any:
        return self._integers(bits).view(self.dtype(dtype))

    def refill(self, buffer: Any, bits: Array) -> bool:
        integers = self._integers(bits)
        buffer.view(integers.dtype).copy_(integers, True)
        return True

    def download(self, buffer: Any, dtype: DType) -> Array:
        return np.asarray(buffer.numpy()).view(dtype.bits)

    def view(self, buffer: Any, placement: Placement) -> Any:
        offset = placement.offset * placement.dtype.size  # in bytes, unlike the strides
        return paddle.as_strided(buffer, placement.shape, placement.strides, offset)

    def to_numpy(self, tensor: Any) -> Array | None:
        if not isinstance(tensor, paddle.Tensor):
            return None
        host = np.asarray(tensor.numpy())  # bfloat16 and float8 come as integers
        return host.view(_OURS[tensor.dtype].numpy) if tensor.dtype in _OURS else host

    def dtype(self, dtype: DType) -> Any:
        return getattr(paddle, dtype.name)

    def environment(self) -> Mapping[str, object]:
        core = paddle.base.core
        features = {
            "AVX": core.avx_supported(),
            "AVX512F": core.supports_avx512f(),
            "AVX512-BF16": core.supports_bfloat16_fast_performance(),
        }
        present = [name for name, found in features.items() if found]
        return {
            "paddle": paddle.__version__,
            "device": "cpu",
            "instruction set": ", ".join(present) or "no AVX",
        }


class PaddleCudaArrays(PaddleArrays):
    def __init__(self) -> None:
        if not paddle.is_compiled_with_cuda():
            raise UsageError(f"Paddle {paddle.__version__} is built without CUDA.")
        if not paddle.device.cuda.device_count():
            raise UsageError(f"Paddle {paddle.__version__} finds no GPU or no driver.")
        if (device := device_of_this_worker(paddle.device.cuda.device_count())) is not None:
            paddle.set_device(f"gpu:{device}")

    def _integers(self, bits: Array) -> Any:
        return super()._integers(bits).cuda()

    def synchronize(self) -> None:
        paddle.device.synchronize()

    def environment(self) -> Mapping[str, object]:
        return {
            "paddle": paddle.__version__,
            "device": paddle.device.cuda.get_device_name(),
            "instruction set": "sm_{}{}".format(*paddle.device.cuda.get_device_capability()),
            "CUDA": paddle.version.cuda(),
            "cuDNN": paddle.version.cudnn(),
        }
