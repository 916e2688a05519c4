"""Calls kernels, and watches what they do to memory and to the process."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from opconform.backends.arrays import arrays_of_kind
from opconform.backends.far import spread_out
from opconform.backends.float_mode import FloatMode, oddities, use_default_mode
from opconform.backends.guards import Guarded, damage, guarded
from opconform.backends.interface import Backend, Declaration, Kernel, Unsupported
from opconform.spec.dtypes import BY_NUMPY, Array, DType, dtype_of
from opconform.spec.layouts import Placed

_SEVERAL = (tuple, list)  # what a kernel may return several results in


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

    def shared(self) -> dict[int, int]:
        """For each tensor that lies in an earlier one's buffer, the position of that one."""
        owners: dict[int, int] = {}
        buffers = ((at, id(placed.buffer)) for at, placed in enumerate(self.tensors) if placed)
        return {at: owners[key] for at, key in buffers if owners.setdefault(key, at) != at}

    def dtypes(self) -> Iterator[DType]:
        """Those of its tensors, and the one that it names."""
        yield from (placed.placement.dtype for placed in self.tensors if placed)
        if named := self.attributes.get("dtype"):
            yield dtype_of(named)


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
    ran_before: tuple[str, ...] = ()  # if it spoiled a child: the operators of its earlier cases

    def __reduce__(self) -> tuple[Any, ...]:
        """By position, since the names of the fields would be most of a small case's reply."""
        return Outcome, _FIELDS_OF_OUTCOME(self)


_FIELDS_OF_OUTCOME = attrgetter(*(each.name for each in fields(Outcome)))

type Calls = Sequence[Invocation]
type Ran = list[Outcome]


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
        outcomes: Ran = []
        inputs: list[Guarded | None] = []
        earlier: list[Any] = []
        for invocation in invocations:
            outcomes.append(outcome := Outcome())
            try:
                with self._arrays.scope(invocation.dtypes()), np.errstate(all="ignore"):
                    inputs = self._inputs(kernel.declaration, invocation, inputs)
                    earlier = self._call(kernel, invocation, inputs, earlier, outcome)
            except Unsupported as refusal:
                outcome.unsupported = str(refusal) or "no reason given"
            except (Exception, SystemExit) as error:
                outcome.results, outcome.crash = None, f"The kernel raised {explain(error)}"
                outcome.spoiled |= not self._device_works()
            if outcome.results is None or outcome.spoiled:
                break
        return outcomes

    def _inputs(
        self, declaration: Declaration, invocation: Invocation, previous: list[Guarded | None]
    ) -> list[Guarded | None]:
        names = declaration.operator.tensors
        reusable = previous if invocation.reuse and previous else [None] * len(names)
        inputs = [
            None if placed is None else guarded(self._arrays, name, placed, old)
            for name, placed, old in zip(names, invocation.tensors, reusable, strict=True)
        ]
        for at, owner in invocation.shared().items():
            if (x := inputs[at]) and (first := inputs[owner]):
                x.buffer = first.buffer
                x.tensor = self._arrays.view(x.buffer, x.placed.placement)
        if invocation.far is not None and (x := inputs[invocation.far]):
            x.tensor = spread_out(self.manifest.arrays, x.tensor, x.placed.placement)
        return inputs

    def _call(
        self,
        kernel: Kernel,
        invocation: Invocation,
        inputs: list[Guarded | None],
        earlier: list[Any],
        outcome: Outcome,
    ) -> list[Any]:
        """Fills in `outcome`, and returns the results as the kernel made them."""
        arrays, keywords = self._arrays, dict(invocation.attributes)
        if keywords.get("dtype") is not None:
            keywords["dtype"] = arrays.dtype(dtype_of(keywords["dtype"]))
        outputs: list[Guarded | None] = []
        if (out := invocation.out) is not None:
            outputs = [placed and guarded(arrays, "out", placed) for placed in _as_tuple(out)]
            tensors = tuple(output and output.tensor for output in outputs)
            keywords["out"] = tensors if isinstance(out, tuple) else tensors[0]
        # Taken after the refill, since a result may rightly be a view of an input.
        snapshots = [*map(self._bytes, earlier)]

        self._mode.restore()
        try:
            returned = kernel.function(*[x and x.tensor for x in inputs], **keywords)
            arrays.synchronize()
        finally:
            self._notice_mode_change(kernel.declaration, outcome)

        # The results are read first, since a lazy library has done its work only then.
        results = self._export(keywords["out"] if outputs else returned, outcome)
        for group, writable in ((inputs, False), (outputs, True)):
            for x in group:
                if x and (problem := damage(arrays, x, writable=writable)):
                    outcome.memory.append(problem)
        if [*map(self._bytes, earlier)] != snapshots:
            outcome.memory.append("The call overwrote the result of the call before it.")
        return results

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

    def _export(self, returned: Any, outcome: Outcome) -> list[Any]:
        """Copies the results into `outcome`, and returns the tensors among them."""
        outcome.is_tuple = isinstance(returned, _SEVERAL)
        copies: list[Array | None] = []
        tensors = []
        for tensor in _as_tuple(returned):
            if tensor is None:
                copies.append(None)
            elif (array := self._arrays.to_numpy(tensor)) is None:
                kind = f"{type(tensor).__module__}.{type(tensor).__qualname__}"
                outcome.malformed = f"The kernel returned {kind}, not {self._arrays.description}."
                return []
            elif array.dtype not in BY_NUMPY:
                outcome.malformed = f"The kernel returned a tensor of dtype {array.dtype}."
                return []
            else:
                copies.append(array.copy())
                tensors.append(tensor)
        outcome.results = tuple(copies)
        return tensors

    def _device_works(self) -> bool:
        try:
            self._arrays.synchronize()
        except Exception:
            return False
        return True


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, _SEVERAL) else (value,)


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
