"""Elements judged per CPU second on `torch`, beside a loop over OpInfo's `reference_inputs`.

Both sides run in this process on float32, make their own inputs, and count result elements.
"""

import contextlib
import time
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch.testing._internal.common_methods_invocations import op_db

from benchmarks.speed.row import Row
from opconform.backends.loading import open_runner
from opconform.conformance.cell import run_cell
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOAT32

# At least one operator of every family, with its name in OpInfo's table.
OPERATORS = {
    "exp": "exp",
    "tanh": "tanh",
    "silu": "nn.functional.silu",
    "prelu": "nn.functional.prelu",
    "add": "add",
    "divide": "div.no_rounding_mode",
    "cast": "bfloat16",
    "sum": "sum",
    "softmax": "softmax",
    "matmul": "matmul",
    "conv3d": "nn.functional.conv3d",  # a cell of conv2d finds a segfault, and would end this
    "avg_pool2d": "nn.functional.avg_pool2d",
    "layer_norm": "nn.functional.layer_norm",
    "group_norm": "nn.functional.group_norm",
    "attention": "nn.functional.scaled_dot_product_attention",
    "transpose": "permute",
    "gather": "gather",
    "fill_any_like": "full_like",
}
LEAST_SECONDS = 0.3  # most of the peer's loops are too short to time once


def _in_float64(value: object) -> object:
    return value.double() if torch.is_tensor(value) and value.is_floating_point() else value


def _compare(info, samples: Iterable) -> int:
    elements = 0
    for sample in samples:
        wide = sample.transform(_in_float64)
        got = info.op(sample.input, *sample.args, **sample.kwargs)
        truth = info.op(wide.input, *wide.args, **wide.kwargs)
        # Some samples miss the default tolerances, or use dropout. They still count for the peer.
        with contextlib.suppress(AssertionError):
            torch.testing.assert_close(got, truth.to(got.dtype), equal_nan=True)
        elements += got.numel()
    return elements


def peer_nanoseconds(info) -> float:
    _compare(info, islice(info.reference_inputs("cpu", torch.float32), 3))
    elements, start = 0, time.process_time()
    while (seconds := time.process_time() - start) < LEAST_SECONDS:
        elements += _compare(info, info.reference_inputs("cpu", torch.float32))
    return 1e9 * seconds / elements


def measure() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    table = {info.full_name: info for info in op_db}
    with contextlib.closing(open_runner("torch")) as runner:
        # The first cells pay for imports, as the peer's first samples do.
        run_cell(runner, operator_named("sign"), FLOAT32, Settings("torch"))
        for name, theirs in OPERATORS.items():
            operator = operator_named(name)
            run_cell(runner, operator, FLOAT32, Settings("torch", effort="quick", seed=1))
            start = time.process_time()
            cell = run_cell(runner, operator, FLOAT32, Settings("torch")).cell
            ours = 1e9 * (time.process_time() - start) / cell.elements
            findings = "" if cell.status == "pass" else ", with the diagnosis of its findings"
            yield Row(
                f"a standard cell of {name} on `torch`{findings}",
                "CPU ns an element",
                ours,
                "a loop over OpInfo's inputs",
                peer_nanoseconds(table[theirs]),
                target=2,
            )
