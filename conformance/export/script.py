"""Assembles the script: the failure, the kernel, the inputs, and the range of right results."""

import ast
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from opconform.backends.interface import Backend
from opconform.backends.loading import load
from opconform.backends.names import BUILT_IN, named_backends
from opconform.backends.runner import Invocation, Manifest
from opconform.conformance.export import fragments
from opconform.conformance.export.extraction import Extraction
from opconform.conformance.export.literals import array_literal, plain
from opconform.conformance.gates.bound import has_signed_zero, judged_reach, right_range
from opconform.conformance.gates.form import shape_of
from opconform.conformance.judge import Trial, arithmetic
from opconform.conformance.replay import messages_of
from opconform.conformance.storage import StoredCase
from opconform.reference.arithmetic import Arithmetic
from opconform.reference.evaluate import Expected, Result
from opconform.reports.text import printable
from opconform.spec.dtypes import Array
from opconform.spec.errors import UsageError
from opconform.spec.layouts import Placed
from opconform.spec.operator import Accuracy


def script_for(
    stored: StoredCase, trial: Trial, source: str, kernel: int, manifest: Manifest
) -> str:
    """`trial` is the case replayed on the backend `source`, whose kernel `kernel` it was."""
    if any(call.far is not None for call in trial.case.calls):
        raise UsageError("A case with offsets past 2^31 can be replayed, but not exported.")
    calls = [_call(call) for call in stored.earlier]
    refused = (at for at, x in enumerate(trial.outcomes) if at and x.unsupported is not None)
    judged = trial.case.calls[: next(refused, None)]
    calls += [_call(call, trial, index) for index, call in enumerate(judged)]
    dtypes = [x.placement.dtype for call in trial.case.calls for x in call.tensors if x]
    dtypes += [x.dtype for truth in trial.expected for x in truth.results if x]
    transport = fragments.transport(manifest.arrays, wide=any(dtype.size == 8 for dtype in dtypes))
    fixed = fragments.PREAMBLE, fragments.ARRAY, transport, fragments.OPERAND, fragments.MAIN
    nodes = ast.walk(ast.parse("\n".join(fixed)))
    taken = {getattr(node, "name", getattr(node, "id", "")) for node in nodes} | {"os"}
    imports, definitions = _kernel(source, kernel, taken)
    parts = (
        _heading(trial, manifest.environment),
        *_threads(manifest.environment.get("threads", "")),
        "\n".join(dict.fromkeys((*fragments.PREAMBLE.splitlines(), *imports))),
        fragments.ARRAY,
        *definitions,
        transport,
        fragments.OPERAND,
        "CALLS = [\n" + "".join(f"    {call},\n" for call in calls) + "]",
        fragments.MAIN,
    )
    return "\n\n\n".join(parts) + "\n"


def _heading(trial: Trial, facts: dict[str, str]) -> str:
    found = "\n\n".join(messages_of([trial])) or "This case passed when it was exported."
    seen = ", ".join(f"{name} {fact}" for name, fact in facts.items())
    text = f"{found}\n\nSeen with: {seen}\nThis script exits with 1 while the result is wrong."
    # The first two lines of a file may declare its encoding, so they hold no text from outside.
    lines = ["Exported by opconform.", "", *printable(text).splitlines()]
    return "\n".join(f"# {line}".rstrip() for line in lines)


def _threads(count: str) -> list[str]:
    """Kernels split their sums by the number of threads, which libraries read when imported."""
    if not count.isdecimal():
        return []
    settings = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), count)
    return [f"import os\n\nos.environ.update({settings!r})"]


def _kernel(source: str, index: int, taken: set[str]) -> tuple[list[str], list[str]]:
    loaded = load(source)
    if source in BUILT_IN:
        assert isinstance(loaded, Backend)
        extraction = Extraction(taken)
        function = extraction.expression(loaded.kernels[index].function)
        return sorted(extraction.imports), [*extraction.lines, f"kernel = {function}"]
    location = named.location if (named := named_backends().get(source)) else source
    where, _, name = (location, "", "") if location.endswith(".py") else location.rpartition(":")
    if where.endswith(".py"):
        file = Path(where).resolve()
        opening = f"sys.path.append({str(file.parent)!r})\nnames = runpy.run_path({str(file)!r})"
    else:
        opening = f"sys.path.append({str(Path.cwd())!r})\n"
        opening += f"names = vars(importlib.import_module({where!r}))"
    only = "next(x for x in names.values() if isinstance(x, opconform.Backend))"
    function = f"names[{name!r}]" if name else only
    if isinstance(loaded, Backend):
        function += f".kernels[{index}].function"
    imports = ["import runpy" if where.endswith(".py") else "import importlib"]
    return imports, [fragments.LOADING, f"{opening}\nkernel = {function}"]


def _operand(placed: Placed | None) -> str:
    if placed is None:
        return "None"
    placement, buffer = placed.placement, placed.buffer
    poison = int(buffer[-1:].view(f"i{buffer.itemsize}")[0])
    layout = f"strides={placement.strides}, offset={placement.offset}, length={buffer.size}"
    return f"Operand({array_literal(placed.array)},\n    {layout}, poison={poison})"


def _call(call: Invocation, trial: Trial | None = None, index: int = 0) -> str:
    fields = {
        "inputs": _sequence(map(_operand, call.tensors)),
        "attributes": plain(call.attributes),
    }
    if call.reuse:
        fields["reuse"] = "True"
    if shared := call.shared():
        fields["shared"] = repr(shared)
    if isinstance(call.out, tuple):
        fields["out"] = f"tuple({_sequence(map(_operand, call.out))})"
    elif call.out is not None:
        fields["out"] = _operand(call.out)
    if trial is not None:
        truth = trial.expected[index]
        fields["tuple"] = repr(truth.is_tuple)
        fields["right"] = _sequence(
            _right(result, trial, index, output) for output, result in enumerate(truth.results)
        )
    return _dict(fields).replace("\n", "\n    ")


def _sequence(parts: Any) -> str:
    return "[" + "".join(f"\n{part}," for part in parts).replace("\n", "\n    ") + "\n]"


def _dict(fields: dict[str, str]) -> str:
    return "dict(" + _sequence(f"{name}={text}" for name, text in fields.items())[1:-1] + ")"


def _right(result: Result, trial: Trial, call: int, output: int) -> str:
    if result is None:
        return "None"
    fields = {"dtype": repr(result.dtype.name), "shape": repr(shape_of(result))}
    sampled = [f for f in trial.failures if f.symptom == "values" and f.wrong is None]
    if any((failure.call, failure.output) == (call, output) for failure in sampled):
        # No one element is wrong, so the script recognises the result as a whole.
        got = (trial.outcomes[call].results or ())[output]
        fields["rejected"] = repr(zlib.crc32(np.asarray(got).tobytes()))
    elif isinstance(result, Expected):
        fields |= _bounds(result, arithmetic(trial.case, trial.precision))
    return _dict(fields)


@np.errstate(all="ignore")
def _bounds(expected: Expected, rules: Arithmetic) -> dict[str, str]:
    dtype, value = expected.dtype, expected.value
    low, high, may_be_nan = _range(expected, rules)
    arrays = {"low": low, "high": high}
    if may_be_nan.any():
        arrays["nan"] = may_be_nan
    if rules.accuracy is Accuracy.EXACT and dtype.is_float:
        signed = has_signed_zero(value, expected.reach, dtype, rules)
        if signed.any():
            arrays["sign_of_zero"] = np.asarray(np.copysign(signed, value), np.int8)
    return {name: array_literal(array) for name, array in arrays.items()}


def _range(expected: Expected, rules: Arithmetic) -> tuple[Array, Array, Array]:
    """The lowest and the highest right value of each element, and where NaN is right too."""
    dtype, value, reach = expected.dtype, expected.value, expected.reach
    may_be_nan = np.zeros(value.shape, bool)
    if expected.radius is None and not dtype.is_float:
        return value, value, may_be_nan
    if dtype.is_float:
        reach = judged_reach(value, reach, dtype, rules)
        low, high, may_be_nan = right_range(value, reach, dtype, rules)
        may_be_nan = may_be_nan & ~np.isnan(low)  # a `low` of NaN tells the script as much
    else:
        low, high = value - reach, value + reach
    low, high = np.where(reach < np.inf, low, -np.inf), np.where(reach < np.inf, high, np.inf)
    return low.astype(np.float64), high.astype(np.float64), np.asarray(may_be_nan)
