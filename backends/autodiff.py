"""What the adapters onto frameworks with automatic differentiation share."""

from collections.abc import Callable, Sequence
from typing import Any


def gradients(
    differentiate: Callable[[list[int]], Sequence[Any]],
    tensors: Sequence[Any],
    is_float: Callable[[Any], bool],
) -> tuple[Any, ...]:
    """An entry for each tensor. `differentiate` gives the gradients at the positions it is given.

    Frameworks take other paths when only some gradients are wanted, so about half the cases,
    picked by shape, ask for them one at a time.
    """
    positions = [at for at, x in enumerate(tensors) if x is not None and is_float(x)]
    singly = sum(sum(x.shape) for x in tensors if x is not None) % 2 == 0
    found: dict[int, Any] = {}
    for wanted in [[at] for at in positions] if singly else [positions]:
        found.update(zip(wanted, differentiate(wanted), strict=True))
    return tuple(found.get(at) for at in range(len(tensors)))
