"""What the elementwise families share."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from opconform.backends.portable.registry import KERNELS, Namespace, Tensor, in_compute_type, sum_to

Formula = Callable[..., Tensor]


def special(xp: Namespace) -> Any:
    return importlib.import_module(
        "scipy.special" if xp.__name__ == "numpy" else "cupyx.scipy.special"
    )


def named(name: str) -> Formula:
    """The namespace's own function."""
    return lambda xp, *tensors: getattr(xp, name)(*tensors)


def elementwise(name: str, formula: Formula, *slopes: Formula) -> None:
    """Registers a kernel and, from its slope along each tensor, that of its gradient."""

    def gradient(xp: Namespace, dy: Tensor, *tensors: Tensor, **attributes: Any) -> Tensor:
        return tuple(
            sum_to(dy * xp.asarray(slope(xp, *tensors, **attributes), dy.dtype), tensor.shape)
            for slope, tensor in zip(slopes, tensors, strict=True)
        )

    KERNELS[name] = partial(in_compute_type, formula)
    if slopes:
        KERNELS[f"{name}_grad"] = partial(in_compute_type, gradient)
