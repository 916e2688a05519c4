"""The two ways in which Paddle runs an operator and its gradient: eagerly, or as a graph."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import paddle

from opconform.backends.autodiff import differentiable, gradients
from opconform.backends.interface import Unsupported

Tensor: TypeAlias = Any
Function: TypeAlias = Callable[..., Any]

_FLOATS = {paddle.float64, paddle.float32, paddle.float16, paddle.bfloat16}
# How Paddle says that it does not take a call, as opposed to failing in one.
_REFUSAL = re.compile(
    r"The kernel with key \(.*?\) of kernel `\w+` is not registered"
    r"|The filled value is out of range for target type"
)
# The static executor puts the stack that built the graph before what went wrong.
_CAUSE_IN_GRAPH = re.compile(r"(?<=\n\n    )\w+Error: .*")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if refusal := _REFUSAL.search(str(error)):
            raise Unsupported(refusal[0]) from error
        if cause := _CAUSE_IN_GRAPH.search(str(error)):
            raise RuntimeError(cause[0]) from error
        raise


def eagerly(function: Function, *tensors: Tensor, **attributes: Any) -> Any:
    with _refusals():
        return function(*tensors, **attributes)


def as_onednn_graph(function: Function, *tensors: Tensor, **attributes: Any) -> Any:
    """Only the static executor gives operators to oneDNN."""
    given = {f"input_{at}": x for at, x in enumerate(tensors) if x is not None}
    facts = {name: (x.shape, x.dtype) for name, x in given.items()}
    feed = {name: x.get_tensor() for name, x in given.items()}
    program = paddle.static.Program()
    with (
        _refusals(),
        paddle.base.framework.flag_guard("FLAGS_use_onednn", True),
        paddle.base.framework._dygraph_guard(None),
        paddle.static.program_guard(program, paddle.static.Program()),
    ):
        inputs = {name: paddle.static.data(name, *facts[name]) for name in given}
        result = function(*(inputs.get(f"input_{at}") for at in range(len(tensors))), **attributes)
        several = isinstance(result, tuple | list)
        fetched = paddle.static.Executor("cpu").run(
            program, feed, list(result) if several else [result], return_numpy=False
        )
    results = tuple(map(paddle.Tensor, fetched))
    return results if several else results[0]


def _backward(
    forward: Function, wanted: Sequence[int], dy: Tensor, *tensors: Tensor, **attributes: Any
) -> Any:
    eager = paddle.in_dynamic_mode()
    inputs = [x.detach() if eager and x is not None else x for x in tensors]
    for at in wanted:
        inputs[at].stop_gradient = False
    differentiate = paddle.grad if eager else paddle.static.gradients
    result = differentiable(forward(*inputs, **attributes))
    if result.shape != dy.shape:  # Paddle would read past the end of dy
        raise Unsupported("Paddle's forward result has another shape than dy")
    return differentiate([result], [inputs[at] for at in wanted], [dy])


def gradient(
    run: Function,
    constants: Sequence[int],
    forward: Function,
    dy: Tensor,
    *tensors: Tensor,
    **attributes: Any,
) -> tuple[Tensor, ...]:
    """`run` is `eagerly` or `as_onednn_graph`."""

    def differentiate(wanted: list[int]) -> Any:
        return run(partial(_backward, forward, wanted), dy, *tensors, **attributes)

    return gradients(differentiate, tensors, lambda x: x.dtype in _FLOATS, constants)
