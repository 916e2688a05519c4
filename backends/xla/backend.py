"""The `jax` backend: each call is one `jax.jit` on the default device, and gradients are vjps."""

import os
from collections.abc import Callable, Container
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from opconform.backends.autodiff import Adapter, Tensor, add_kernels, differentiable, gradients
from opconform.backends.interface import Backend
from opconform.backends.xla.habits import HABITS
from opconform.backends.xla.kernels import KERNELS

# XLA sizes its thread pool from a variable of its own, when it is first used.
if "OMP_NUM_THREADS" in os.environ:
    os.environ["PJRT_NPROC"] = os.environ["OMP_NUM_THREADS"]

# Compiling costs far more than running, and cases repeat their calls. Each program holds memory
# maps, of which a process has a limited number, so only the latest are kept.
KEPT_PROGRAMS = 256
_programs: dict[object, Callable[..., Any]] = {}


def _compiled(adapter: Adapter, /, *tensors: Tensor, **attributes: Any) -> Tensor:
    # A seed is data, as it is in JAX programs. Every other attribute is compiled in.
    traced = {"seed": attributes.pop("seed")} if "seed" in attributes else {}
    # By repr, since 0.0 == -0.0 == False.
    key = adapter, repr(attributes), *(x if x is None else (x.shape, x.dtype) for x in tensors)
    if key not in _programs:
        if len(_programs) >= KEPT_PROGRAMS:
            del _programs[next(iter(_programs))]
        _programs[key] = jax.jit(lambda tensors, traced: adapter(*tensors, **attributes, **traced))
    with jax.enable_x64(True):  # indices are int64
        return _programs[key](tensors, traced)


def through_vjp(
    forward: Adapter,
    /,
    dy: Tensor,
    *tensors: Tensor,
    constants: Container[int] = (),
    **attributes: Any,
) -> tuple[Tensor, ...]:
    def differentiate(wanted: list[int]) -> Any:
        def of_wanted(*inputs: Tensor) -> Tensor:
            given = dict(enumerate(tensors)) | dict(zip(wanted, inputs, strict=True))
            return differentiable(forward(*given.values(), **attributes))

        return jax.vjp(of_wanted, *(tensors[at] for at in wanted))[1](dy)

    return gradients(
        differentiate, tensors, lambda x: jnp.issubdtype(x.dtype, jnp.floating), constants
    )


def _environment() -> dict[str, str]:
    # XLA compiles for the processor that it runs on, and has no call that names it.
    features = np.show_config("dicts")["SIMD Extensions"]
    return {
        "instruction set": " ".join([*features["baseline"], *features.get("found", [])]),
        "XLA_FLAGS": os.environ.get("XLA_FLAGS", "not set"),
    }


backend = Backend("jax", arrays="jax", environment=_environment)
add_kernels(backend, KERNELS, backward=through_vjp, call=_compiled, habits=HABITS)
