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
from opconform.conformance.gates.form import shape_of
from opconform.conformance.judge import Trial
from opconform.conformance.replay import messages_of
from opconform.conformance.storage import StoredCase
from opconform.reference.evaluate import Expected, Result
from opconform.reports.text import printable
from opconform.spec.dtypes import E4M3, Array
from opconform.spec.errors import UsageError
from opconform.spec.layouts import Placed
from opconform.spec.operator import Accuracy
from opconform.spec.rounding import nearest


def script_for(
    stored: StoredCase, trial: Trial, source: str, kernel: int, manifest: Manifest
) -> str:
    """`trial` is the case replayed on the backend `source`, whose kernel `kernel` it was."""
    if any(call.far is not None for call in trial.case.calls):
        raise UsageError("A case with offsets past 2^31 can be replayed, but not exported.")
    calls = [_call(call) for call in stored.earlier]
    calls += [_call(call, trial, index) for index, call in enumerate(trial.case.calls)]
    dtypes = [x.placement.dtype for call in trial.case.calls for x in call.tensors if x]
    dtypes += [x.dtype for truth in trial.expected for x in truth.results if x]
    transport = fragments.transport(manifest.arrays, wide=any(dtype.size == 8 for dtype in dtypes))
    harness, _, main = fragments.HARNESS.partition("\n\n\ndef faults_of")
    fixed = ast.parse(
        "\n".join((fragments.PREAMBLE, fragments.ARRAY, transport, fragments.HARNESS))
    )
    taken = {getattr(node, "name", getattr(node, "id", "")) for node in ast.walk(fixed)}
    imports, definitions = _kernel(source, kernel, taken)
    parts = (
        _heading(trial, manifest.environment),
        "\n".join((fragments.PREAMBLE, *imports)),
        fragments.ARRAY,
        *definitions,
        transport,
        harness,
        "CALLS = [\n" + "".join(f"    {call},\n" for call in calls) + "]",
        f"def faults_of{main}",
    )
    return "\n\n\n".join(parts) + "\n"


def _heading(trial: Trial, facts: dict[str, str]) -> str:
    found = "\n\n".join(messages_of([trial])) or "This case passed when it was exported."
    seen = ", ".join(f"{name} {fact}" for name, fact in facts.items())
    text = f"{found}\n\nSeen with: {seen}\nThis script exits with 1 while the result is wrong."
    # The first two lines of a file may declare its encoding, so they hold no text from outside.
    lines = ["Exported by opconform.", "", *printable(text).splitlines()]
    return "\n".join(f"# {line}".rstrip() for line in lines)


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
        with np.errstate(all="ignore"):
            low, high, may_be_nan = _range(result, trial)
        fields |= {"low": array_literal(low), "high": array_literal(high)}
        if may_be_nan.any():
            fields["nan"] = array_literal(may_be_nan)
        if trial.case.operator.accuracy is Accuracy.EXACT and result.dtype.is_float:
            fields["signed"] = "True"
    return _dict(fields)


def _range(expected: Expected, trial: Trial) -> tuple[Array, Array, Array]:
    """The lowest and the highest right value of each element, and where NaN is right too."""
    dtype, value, precision = expected.dtype, expected.value, trial.precision
    never = np.zeros(value.shape, bool)
    if expected.radius is None and not dtype.is_float:
        return value, value, never
    reach = 0.0 if expected.radius is None else expected.radius
    low, high = (value, value) if expected.radius is None else (value - reach, value + reach)
    unjudged = never | ~(np.asarray(reach) < np.inf)
    if dtype.is_float:
        low, high = nearest(low, dtype), nearest(high, dtype)
        if precision.flush_subnormals:
            tiny = np.abs(value) - reach < dtype.smallest_normal
            low, high = (
                np.where(tiny, np.minimum(low, 0), low),
                np.where(tiny, np.maximum(high, 0), high),
            )
        if precision.finite_only:
            unjudged |= ~(np.isfinite(low) & np.isfinite(high))
        if dtype.size == 1:  # float8 may saturate
            never = (np.isinf(low) | np.isinf(high)) & (dtype is E4M3)
            low, high = np.minimum(low, dtype.highest), np.maximum(high, dtype.lowest)
    low, high = np.where(unjudged, -np.inf, low), np.where(unjudged, np.inf, high)
    return low.astype(np.float64), high.astype(np.float64), np.asarray(never)
