"""Calls kernels, and watches what they do to memory and to the process."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from opconform.backends.arrays import arrays_of_kind
from opconform.backends.far import spread_out
from opconform.backends.float_mode import FloatMode, oddities, use_default_mode
from opconform.backends.interface import Backend, Declaration, Kernel, Unsupported
from opconform.spec.dtypes import BY_NUMPY, Array, DType, dtype_of
from opconform.spec.layouts import Placed
from opconform.spec.scans import any_of


@dataclass(frozen=True)
class Manifest:
    """A loaded backend, as it is known outside the process that runs it."""

    name: str
    arrays: str
    layouts: tuple[str, ...]
    environment: dict[str, str]
    kernels: tuple[Declaration, ...]
    compiles_each_shape: bool = False


@dataclass(slots=True)
class Invocation:
    """One call of a kernel. With `reuse`, it gets the previous call's buffers if they fit."""

    tensors: tuple[Placed | None, ...]
    attributes: dict[str, Any]
    reuse: bool = False
    out: Placed | tuple[Placed | None, ...] | None = None
    far: int | None = None  # the position of a tensor to spread over more than 2^31 elements

    @property
    def dtypes(self) -> set[DType]:
        named = self.attributes.get("dtype")
        of_tensors = {placed.placement.dtype for placed in self.tensors if placed}
        return of_tensors | {dtype_of(named)} if named else of_tensors


@dataclass(slots=True)
class Outcome:
    """What one call did. Only `results` is yet to be judged."""

    results: tuple[Array | None, ...] | None = None
    is_tuple: bool = False
    malformed: str | None = None
    memory: list[str] = field(default_factory=list)
    crash: str | None = None
    unsupported: str | None = None
    spoiled: bool = False  # the process should run nothing more
    hung: bool = False


Calls: TypeAlias = Sequence[Invocation]
Ran: TypeAlias = list[Outcome]


@dataclass(slots=True)
class _Resident:
    """A tensor on the device."""

    name: str
    placed: Placed
    buffer: Any
    tensor: Any


class Runner:
    """Runs a backend's kernels in this process.

    While it is open, only kernels see the floating-point mode that was in force at its opening.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._arrays = arrays_of_kind(backend.arrays)
        facts = {**self._arrays.environment(), **backend.environment()}
        self.manifest = Manifest(
            backend.name,
            backend.arrays,
            self._arrays.layouts,
            {str(name): str(fact) for name, fact in facts.items()},
            tuple(kernel.declaration for kernel in backend.kernels),
            self._arrays.compiles_each_shape,
        )
        self._mode = FloatMode()
        use_default_mode()

    def describe(self) -> Manifest:
        return self.manifest

    def close(self) -> None:
        self._mode.restore()

    def start(self, index: int, cases: Sequence[Calls], *, hurry: bool = False) -> Iterator[Ran]:
        """Runs the cases in order, up to the first that spoils the process."""
        for invocations in cases:
            yield (outcomes := self.run(index, invocations))
            if outcomes[-1].spoiled:
                break

    def run(self, index: int, invocations: Calls) -> Ran:
        """Makes the calls in order, up to the first that returns nothing."""
        kernel = self._backend.kernels[index]
        names = kernel.declaration.operator.tensors
        outcomes: list[Outcome] = []
        inputs: list[_Resident | None] = [None] * len(names)
        earlier: list[Any] = []
        for invocation in invocations:
            outcomes.append(outcome := Outcome())
            try:
                with self._arrays.scope(invocation.dtypes), np.errstate(all="ignore"):
                    inputs = [
                        self._place(name, placed, resident if invocation.reuse else None)
                        for name, placed, resident in zip(
                            names, invocation.tensors, inputs, strict=True
                        )
                    ]
                    if invocation.far is not None and (x := inputs[invocation.far]):
                        x.tensor = spread_out(self.manifest.arrays, x.tensor, x.placed.placement)
                    earlier = self._call(kernel, invocation, inputs, earlier, outcome)
            except Unsupported as refusal:
                outcome.unsupported = str(refusal) or "no reason given"
            except (Exception, SystemExit) as error:
                outcome.crash = f"The kernel raised {explain(error)}"
                outcome.spoiled = not self._device_works()
            if outcome.results is None or outcome.spoiled:
                break
        return outcomes

    def _place(self, name: str, placed: Placed | None, old: _Resident | None) -> _Resident | None:
        if placed is None:
            return None
        fits = old is not None and old.placed.placement == placed.placement
        if old and fits and self._arrays.refill(old.buffer, placed.buffer):
            return _Resident(name, placed, old.buffer, old.tensor)
        buffer = self._arrays.upload(placed.buffer, placed.placement.dtype)
        return _Resident(name, placed, buffer, self._arrays.view(buffer, placed.placement))

    def _call(
        self,
        kernel: Kernel,
        invocation: Invocation,
        inputs: list[_Resident | None],
        earlier: list[Any],
        outcome: Outcome,
    ) -> list[Any]:
        """Fills in `outcome`, and returns the results as the kernel made them."""
        keywords = dict(invocation.attributes)
        if keywords.get("dtype") is not None:
            keywords["dtype"] = self._arrays.dtype(dtype_of(keywords["dtype"]))
        outputs: list[_Resident | None] = []
        if (out := invocation.out) is not None:
            outputs = [self._place("out", placed, None) for placed in _as_tuple(out)]
            tensors = tuple(output and output.tensor for output in outputs)
            keywords["out"] = tensors if isinstance(out, tuple) else tensors[0]
        # Taken after the refill, since a result may rightly be a view of an input.
        snapshots = [self._bytes(tensor) for tensor in earlier]

        self._mode.restore()
        try:
            returned = kernel.function(*(x and x.tensor for x in inputs), **keywords)
            self._arrays.synchronize()
        finally:
            self._notice_mode_change(kernel.declaration, outcome)

        returned = keywords["out"] if outputs else returned
        problems = [self._damage(x, writable=False) for x in inputs if x]
        problems += [self._damage(output, writable=True) for output in outputs if output]
        if earlier and [*map(self._bytes, earlier)] != snapshots:
            problems.append("The call overwrote the result of the call before it.")
        outcome.memory = [problem for problem in problems if problem]
        return self._export(returned, outcome)

    def _notice_mode_change(self, declaration: Declaration, outcome: Outcome) -> None:
        found = oddities()
        use_default_mode()
        if not found:
            return
        changed = found - self._mode.oddities
        if declaration.precision.flush_subnormals:
            changed -= {"flush-to-zero"}
        if changed:
            outcome.crash = f"The kernel left {' and '.join(sorted(changed))} switched on."
            outcome.spoiled = True  # its other threads may keep the mode

    def _bytes(self, tensor: Any) -> bytes:
        return np.asarray(self._arrays.to_numpy(tensor)).tobytes()

    def _damage(self, resident: _Resident, *, writable: bool) -> str | None:
        placement, original = resident.placed.placement, resident.placed.buffer
        if tuple(resident.tensor.shape) != placement.shape:
            return f"The kernel changed the shape of {resident.name}."
        changed = self._arrays.download(resident.buffer, placement.dtype) != original
        if not any_of(changed):
            return None
        flags = changed.astype(original.dtype)
        inside = placement.view(flags, bits=True)
        if not writable and inside.any():
            index = np.unravel_index(np.argmax(inside), placement.shape)
            return f"The kernel modified its input {resident.name}, first at {[*map(int, index)]}."
        inside[...] = 0
        if not flags.any():
            return None
        return (
            f"The kernel wrote outside the elements of {resident.name}: "
            f"{np.count_nonzero(flags)} stray, the first at offset "
            f"{int(np.argmax(flags)) - placement.offset} from its first element."
        )

    def _export(self, returned: Any, outcome: Outcome) -> list[Any]:
        outcome.is_tuple = isinstance(returned, tuple | list)
        results: list[Array | None] = []
        for tensor in _as_tuple(returned):
            array = None if tensor is None else self._arrays.to_numpy(tensor)
            if tensor is not None and array is None:
                outcome.malformed = (
                    f"The kernel returned {type(tensor).__module__}.{type(tensor).__qualname__}, "
                    f"not {self._arrays.description}."
                )
                return []
            if array is not None and array.dtype not in BY_NUMPY:
                outcome.malformed = f"The kernel returned a tensor of dtype {array.dtype}."
                return []
            results.append(None if array is None else np.array(array, order="C"))
        outcome.results = tuple(results)
        return [tensor for tensor in _as_tuple(returned) if tensor is not None]

    def _device_works(self) -> bool:
        try:
            self._arrays.synchronize()
        except Exception:
            return False
        return True


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def explain(error: BaseException) -> str:
    """An exception in brief, with the line that raised it."""
    # Notes follow the message, and JAX adds one to every error.
    lines = traceback.TracebackException.from_exception(error, compact=True)
    lines.__notes__ = []
    summary = [*lines.format_exception_only()][-1].strip()[:1500]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "<frozen" not in f.filename]
    if isinstance(error, SyntaxError) and error.filename:
        return f"{summary} ({Path(error.filename).name}, line {error.lineno})"
    return f"{summary} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
