"""Stored cases: JSON with the bits of every tensor, so that they replay in any later release."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, replace
from math import isfinite, prod
from pathlib import Path
from typing import Any

import numpy as np

from opconform.backends.runner import Invocation
from opconform.conformance.cases.case import Case
from opconform.spec.catalogue import operator_named
from opconform.spec.domain import Call, Picker
from opconform.spec.dtypes import dtype_of
from opconform.spec.errors import UsageError
from opconform.spec.layouts import Placed, Placement, layout_named
from opconform.spec.operator import Accuracy, Operator
from opconform.spec.own import FAMILY
from opconform.spec.precision import Precision

FORMAT = 1
LARGEST_TENSOR_BYTES = 2**30
_DAMAGE = (
    *(ValueError, TypeError, AttributeError, IndexError),
    *(OverflowError, RecursionError, zlib.error),
)


@dataclass(frozen=True)
class StoredCase:
    case: Case
    earlier: tuple[Invocation, ...]  # calls to make first, in case the kernel keeps a cache
    backend: str  # as it was given; never loaded unless it is a plain name
    arrays: str
    out: bool
    precision: Precision


def to_text(stored: StoredCase) -> str:
    case = stored.case
    document = {
        "format": FORMAT,
        "op": case.operator.name,
        "own": case.operator.reference is not None,
        "dtype": case.dtype.name,
        "backend": stored.backend,
        "arrays": stored.arrays,
        "out": stored.out,
        "precision": asdict(stored.precision),
        "choices": _encoded(case.description),
        "whole_numbers": case.whole_numbers,
        "sampled": case.sampled,
        "calls": [_encoded_call(call) for call in case.calls],
        "earlier": [_encoded_call(call) for call in stored.earlier],
    }
    return json.dumps(document, indent=1, allow_nan=False)


def file_name(stored: StoredCase, text: str) -> str:
    return f"{stored.case.operator.name}-{stored.case.dtype}-{zlib.crc32(text.encode()):08x}.json"


def read_case(path: Path) -> StoredCase:
    try:
        document = json.loads(path.read_bytes())
        if type(document["format"]) is not int:
            raise UsageError("its format is not a number.")
        if document["format"] > FORMAT:
            raise UsageError(
                f"it has format {document['format']}, and this release reads up to {FORMAT}: "
                "upgrade opconform."
            )
        return _decoded_case(document)
    except OSError as error:
        raise UsageError(f"Cannot read the case {path}: {error.strerror}.") from None
    except KeyError as error:
        raise UsageError(f"{path} is not a stored case: it has no {error}.") from None
    except (UsageError, *_DAMAGE) as error:
        raise UsageError(f"{path} is not a usable stored case: {error}") from None


def _undefined(_: Picker) -> Call:
    raise UsageError("A stored case only names a user's operator. Its backend defines it.")


def with_operator(stored: StoredCase, operator: Operator) -> StoredCase:
    """The case of a user's operator, once that is at hand."""
    _check_calls(operator, stored.case.calls + stored.earlier)
    return replace(stored, case=replace(stored.case, operator=operator))


def _check_calls(operator: Operator, calls: tuple[Invocation, ...]) -> None:
    for call in calls:
        fits = len(call.tensors) == len(operator.tensors)
        if not fits or set(call.attributes) != set(operator.attributes):
            raise UsageError(f"a call of the case does not fit {operator.signature}.")


def _decoded_case(document: dict[str, Any]) -> StoredCase:
    calls, earlier = (tuple(map(_decoded_call, document[key])) for key in ("calls", "earlier"))
    if not calls:
        raise ValueError("it has no call.")
    if document.get("own"):
        operator = Operator(str(document["op"]), FAMILY, _undefined, "", Accuracy.MODERATE_RANGE)
    else:
        operator = operator_named(document["op"])
        _check_calls(operator, calls + earlier)
    case = Case(
        operator,
        dtype_of(document["dtype"]),
        _decoded(document["choices"]),
        calls,
        bool(document["whole_numbers"]),
        bool(document["sampled"]),
    )
    backend, arrays = str(document["backend"]), str(document["arrays"])
    precision = Precision(**document["precision"])
    return StoredCase(case, earlier, backend, arrays, bool(document["out"]), precision)


def _encoded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _encoded_value(value) for name, value in values.items()}


def _encoded_value(value: Any) -> Any:
    """JSON has no infinity or NaN."""
    if isinstance(value, tuple):
        return [*map(_encoded_value, value)]
    return {"float": str(value)} if isinstance(value, float) and not isfinite(value) else value


def _decoded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _decoded_value(value) for name, value in values.items()}


def _decoded_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decoded_value, value))
    return float(value["float"]) if isinstance(value, dict) else value


def _encoded_call(call: Invocation) -> dict[str, Any]:
    tensors = [placed and _encoded_tensor(placed) for placed in call.tensors]
    facts = {"reuse": call.reuse, "far": call.far, "shared": [*call.shared().items()]}
    return {"tensors": tensors, "attributes": _encoded(call.attributes), **facts}


def _decoded_call(call: dict[str, Any]) -> Invocation:
    tensors = tuple(None if each is None else _decoded_tensor(each) for each in call["tensors"])
    for at, owner in call.get("shared", ()):
        placed, first = tensors[at], tensors[owner]
        if not (placed and first and np.array_equal(placed.buffer, first.buffer)):
            raise ValueError("two tensors that share a buffer differ in it.")
        placed.buffer = first.buffer
    far = None if call.get("far") is None else int(call["far"])
    return Invocation(tensors, _decoded(call["attributes"]), bool(call["reuse"]), far=far)


def _encoded_tensor(placed: Placed) -> dict[str, Any]:
    little_endian = placed.buffer.astype(placed.buffer.dtype.newbyteorder("<"), copy=False)
    bits = base64.b64encode(zlib.compress(little_endian.tobytes(), 1)).decode()
    return {**vars(placed.placement), "dtype": placed.placement.dtype.name, "buffer": bits}


def _decoded_tensor(tensor: dict[str, Any]) -> Placed:
    dtype, layout = dtype_of(tensor["dtype"]), layout_named(tensor["layout"])
    shape, strides = (tuple(map(int, tensor[key])) for key in ("shape", "strides"))
    inflater = zlib.decompressobj()
    raw = inflater.decompress(base64.b64decode(tensor["buffer"]), LARGEST_TENSOR_BYTES)
    if inflater.unconsumed_tail or prod(shape) * dtype.size > LARGEST_TENSOR_BYTES:
        raise ValueError(f"a tensor is past the limit of {LARGEST_TENSOR_BYTES >> 30} GiB.")
    if not inflater.eof:
        raise ValueError("a tensor's buffer is cut short.")
    buffer = np.frombuffer(raw, dtype.bits.newbyteorder("<")).astype(dtype.bits)
    placement = Placement(dtype, shape, strides, int(tensor["offset"]), layout)
    # In Python's integers: NumPy's own check wraps round.
    spans = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    first, last = (placement.offset + sum(end(span, 0) for span in spans) for end in (min, max))
    if min(shape, default=0) < 0 or (placement.size and not 0 <= first <= last < buffer.size):
        raise ValueError("a tensor reaches outside its buffer.")
    placement.view(buffer)
    return Placed(placement, buffer)
