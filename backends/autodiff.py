"""What the adapters onto frameworks with automatic differentiation share."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from opconform.backends.interface import Backend
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import EVERY_FLOAT, DType
from opconform.spec.operator import Operator

type Tensor = Any
type Adapter = Callable[..., Any]

# Past its threshold softplus returns x. The default, 20, is visibly early in float64.
SOFTPLUS_THRESHOLD = 40


def gradients(
    differentiate: Callable[[list[int]], Sequence[Any]],
    tensors: Sequence[Any],
    is_float: Callable[[Any], bool],
    constants: Container[int] = (),
) -> tuple[Any, ...]:
    """An entry for each tensor. `differentiate` gives the gradients at the positions it is given.

    Frameworks take other paths when only some gradients are wanted, so about half the cases,
    picked by shape, ask for them one at a time.
    """
    floats = [at for at, x in enumerate(tensors) if x is not None and is_float(x)]
    positions = [at for at in floats if at not in constants]
    singly = sum(sum(x.shape) for x in tensors if x is not None) % 2 == 0
    found: dict[int, Any] = {}
    for wanted in [[at] for at in positions] if singly else [positions]:
        found.update(zip(wanted, differentiate(wanted), strict=True))
    return tuple(found.get(at) for at in range(len(tensors)))


def constants_of(forward: Operator) -> tuple[int, ...]:
    """The positions of the float tensors that have no gradient."""
    return tuple(map(forward.tensors.index, forward.constants))


def differentiable(result: Any) -> Tensor:
    """Of several results, `dy` belongs to the first."""
    return result[0] if isinstance(result, tuple) else result


@dataclass(frozen=True)
class Habit:
    """What a framework does on purpose, and the cells where it therefore declares a precision."""

    reason: str
    declares: Mapping[str, Any]  # keywords of `Backend.kernel`
    ops: str = "*"  # globs, with spaces between
    dtypes: tuple[DType, ...] = EVERY_FLOAT

    def shows_in(self, op: str, dtype: DType) -> bool:
        return dtype in self.dtypes and any(fnmatchcase(op, glob) for glob in self.ops.split())


def add_kernels(
    backend: Backend,
    forwards: Mapping[str, Adapter],
    *,
    backward: Adapter,
    call: Adapter,
    habits: Sequence[Habit],
) -> None:
    """Registers each of `forwards`, and `backward(forward, dy, ...)` as its gradient.

    Every call goes through `call(adapter, ...)`.
    """
    for name, operator in catalogue().items():
        if (adapter := forwards.get((operator.forward or operator).name)) is None:
            continue
        if operator.forward:
            adapter = partial(backward, adapter, constants=constants_of(operator.forward))
        kernel = partial(call, adapter)
        for dtype in operator.dtypes:
            shown = [habit for habit in habits if habit.shows_in(name, dtype)]
            declared = {key: value for habit in shown for key, value in habit.declares.items()}
            reason = " ".join(habit.reason for habit in shown)
            backend.kernel(name, dtypes=[dtype], reason=reason, **declared)(kernel)
