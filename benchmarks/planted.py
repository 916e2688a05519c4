"""PyTorch's kernels, each made a little wrong at one input in 2^32. docs/sweep.md finds them.

opconform sweep --backend benchmarks/planted.py --op divide --dtype bfloat16
"""

import torch

import opconform

backend = opconform.Backend("torch-planted", arrays="torch")


def _nudged(result: torch.Tensor, where: torch.Tensor, ulps: int) -> torch.Tensor:
    if where.any():
        result.view(torch.int16 if result.itemsize == 2 else torch.int32)[where] += ulps
    return result


@backend.kernel("divide", dtypes=["bfloat16", "float16"], layouts=["contiguous"])
def divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return _nudged(x / y, (x == 1.3203125) & (y == -11.5625), 1)


@backend.kernel("exp", dtypes=["float32"], layouts=["contiguous"])
def exp(x: torch.Tensor) -> torch.Tensor:
    return _nudged(torch.exp(x), x == 0.7182818055152893, 8)
