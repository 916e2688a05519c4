"""Runs a user's NumPy function as a reference, and holds it to its signature."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from opconform.reference import refusals
from opconform.reference.arithmetic import ARITHMETIC
from opconform.reference.bounded import SHOWN_DTYPE, Bounded, Real
from opconform.reference.idioms import Stored
from opconform.reference.steps import lift
from opconform.spec.dtypes import DType
from opconform.spec.errors import UsageError
from opconform.spec.parcel import Parcel
from opconform.spec.signature import Operand, Signature


@dataclass(frozen=True)
class OwnReference:
    name: str
    parcel: Parcel
    signature: Signature
    tensors: tuple[str, ...]

    @property
    def function(self) -> Callable[..., Any]:
        return self.parcel.function

    def __call__(self, *tensors: Real, **attributes: Any) -> Any:
        shapes = {
            name: None if x is None else x.shape
            for name, x in zip(self.tensors, tensors, strict=True)
        }
        sizes = self.signature.sizes_of(shapes, attributes)
        # The function may write to its arguments, and plain ones are the case's own memory.
        arguments = [np.array(x) if isinstance(x, np.ndarray) else x for x in tensors]
        with self._running(shapes, attributes):
            returned = self.function(*arguments, **attributes)
        results = self._counted(returned)
        outputs = self.signature.outputs
        finished = [
            self._finished(x, each, sizes) for x, each in zip(results, outputs, strict=True)
        ]
        return tuple(finished) if len(outputs) > 1 else finished[0]

    @contextmanager
    def _running(self, shapes: dict[str, Any], attributes: dict[str, Any]) -> Iterator[None]:
        token = SHOWN_DTYPE.set(ARITHMETIC.get().storage)
        try:
            yield
        except Exception as error:
            given = ", ".join(
                (
                    *(f"{name} {shape}" for name, shape in shapes.items()),
                    *(f"{name}={value!r}" for name, value in attributes.items()),
                )
            )
            raise UsageError(self._explained(error, given)) from error
        finally:
            SHOWN_DTYPE.reset(token)

    def _explained(self, error: Exception, given: str) -> str:
        module = sys.modules.get(getattr(self.function, "__module__", None) or "")
        code = getattr(self.function, "__code__", None)
        file = code.co_filename if code else getattr(module, "__file__", None)
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        if isinstance(error.__cause__, UsageError):  # NumPy wraps it while filling an array
            return f"In the operator {self.name}{place}: {refusals.PLAIN_TARGET}"
        if isinstance(error, UsageError):
            return f"In the operator {self.name}{place}: {error}"
        return (
            f"The operator {self.name} raised {type(error).__name__}: {error}{place}, given "
            f"{given}. If it is not defined there, restrict it with sizes= or ranges=; "
            "`opconform.supported_numpy()` lists the NumPy that it may use."
        )

    def _counted(self, returned: Any) -> Sequence[Real]:
        results = returned if isinstance(returned, tuple | list) else (returned,)
        arrays = (Bounded, np.ndarray, np.generic)
        count = sum(isinstance(result, arrays) for result in results)
        if not count == len(results) == len(self.signature.outputs):
            raise UsageError(
                f"The operator {self.name} returned {count} array{'s' * (count != 1)}, but its "
                f"signature {self.signature} has {len(self.signature.outputs)}."
            )
        return results

    def _finished(self, result: Real, output: Operand, sizes: dict[str, Any]) -> Real:
        if result.shape != output.shape(sizes):
            raise UsageError(
                f"The operator {self.name} returned the shape {result.shape} where its signature "
                f"{self.signature} gives {output.shape(sizes)}."
            )
        dtype: DType = output.dtype or ARITHMETIC.get().storage
        if isinstance(result, Bounded) and result.uncast and result.uncast[0] is dtype:
            result = result.uncast[1]  # that cast is the final rounding, which is charged once
        if dtype.is_float:
            result = lift(result)
        return result if output.dtype is None else Stored(result, dtype)
