"""The two ways in which Paddle runs an operator and its gradient: eagerly, or as a graph."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import paddle

from opconform.backends.autodiff import differentiable, gradients
from opconform.backends.interface import Unsupported

type Tensor = Any
type Function = Callable[..., Any]

_FLOATS = {paddle.float64, paddle.float32, paddle.float16, paddle.bfloat16}
# How Paddle says that it does not take a call, as opposed to failing in one.
_REFUSAL = re.compile(
    r"The kernel with key \(.*?\) of kernel `\w+` is not registered"
    r"|The filled value is out of range for target type"
    r"|The data type of '.+' in \w+ must be"
    r"|ConvTransposeOneDNN works only for inference"
    r"|op \[pd_op.fetch\] kernel output args"  # a graph cannot return float8
)
# The static executor puts the stack that built the graph before what went wrong.
_CAUSE_IN_GRAPH = re.compile(r"(?<=\n\n    )\w+Error: .*")
_FUSIONS = (
    "conv2d_bias_fuse_pass",
    "conv_elementwise_add_onednn_fuse_pass",
    "conv_activation_onednn_fuse_pass",
)
_PARAMETER = "parameter_of_"
_FUSED = "onednn_op.fused_conv2d"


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
        for parameter in program.global_block().all_parameters():
            held = paddle.static.global_scope().var(parameter.name).get_tensor()
            held._share_data_with(feed[parameter.name.removeprefix(_PARAMETER)])
        several = isinstance(result, tuple | list)
        fetched = paddle.static.Executor("cpu").run(
            program, feed, list(result) if several else [result], return_numpy=False
        )
    results = tuple(map(paddle.Tensor, fetched))
    return results if several else results[0]


def as_parameter(x: Tensor) -> Tensor:
    """An input of the graph, as a model's parameter with the same values."""
    return paddle.create_parameter(x.shape, x.dtype, attr=paddle.ParamAttr(_PARAMETER + x.name))


@cache
def _load_onednn_operators() -> None:
    """The passes can name a oneDNN operator only after the executor has run one."""
    with paddle.static.program_guard(program := paddle.static.Program()):
        result = paddle.tanh(paddle.ones([1]))
    paddle.static.Executor("cpu").run(program, fetch_list=[result])


def fused(result: Tensor) -> Tensor:
    """Runs the passes of Paddle's inference engine that fuse what follows a convolution into it."""
    _load_onednn_operators()
    kept = paddle.assign(result)  # the passes replace the value that they fuse
    program, passes = paddle.static.default_main_program(), paddle.pir.PassManager(3)
    for name in _FUSIONS:
        passes.add_pass(name, {})
    passes.run(program)
    if kept.get_defining_op().operand_source(0).get_defining_op().name() != _FUSED:
        raise Unsupported("Paddle's passes do not make one fused_conv2d of this call")
    return kept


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
