"""The cost of a case at quick effort, beside a Hypothesis test on `extra.numpy.arrays`.

Both sides test the same kernels of `cpu` on float32. The peer's reference is the kernel in float64.
"""

import time
from collections.abc import Callable, Iterator

import hypothesis
import numpy as np
from hypothesis import strategies
from hypothesis.extra import numpy as arrays

import opconform
from benchmarks.speed.row import Row
from opconform.backends.cpu import backend

SEEDS = range(1, 5)
# For each operator, a strategy for the shapes of its tensors, and its attributes.
_ONE = arrays.array_shapes().map(lambda shape: (shape,))
_TWO = arrays.mutually_broadcastable_shapes(num_shapes=2).map(lambda x: x.input_shapes)
_PRODUCT = arrays.mutually_broadcastable_shapes(signature=np.matmul.signature)
OPERATORS = {
    "exp": (_ONE, {}),
    "add": (_TWO, {}),
    "sum": (_ONE, {"axis": -1, "keepdims": False}),
    "softmax": (_ONE, {"axis": -1}),
    "matmul": (_PRODUCT.map(lambda x: x.input_shapes), {}),
}
_KERNELS = {kernel.declaration.op: kernel.function for kernel in backend.kernels}


def our_cases(name: str, seed: int) -> int:
    (cell,) = opconform.check(name, _KERNELS[name], dtypes=["float32"], effort="quick", seed=seed)
    return cell.cases


def peer_cases(name: str, seed: int) -> int:
    (shapes, attributes), kernel, cases = OPERATORS[name], _KERNELS[name], []
    # A flat tolerance holds only on moderate values.
    elements = strategies.floats(-10, 10, width=32)

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=100, database=None, deadline=None)
    @hypothesis.given(shapes, strategies.data())
    def test(drawn, data):
        tensors = [data.draw(arrays.arrays(np.float32, x, elements=elements)) for x in drawn]
        truth = kernel(*(x.astype(np.float64) for x in tensors), **attributes)
        np.testing.assert_allclose(kernel(*tensors, **attributes), truth, rtol=1e-4, atol=1e-4)
        cases.append(drawn)

    test()
    return len(cases)


def microseconds_a_case(cases: Callable[[str, int], int]) -> float:
    cases("exp", 0)  # pays for the imports
    start = time.process_time()
    count = sum(cases(name, seed) for name in OPERATORS for seed in SEEDS)
    return 1e6 * (time.process_time() - start) / count


def measure() -> Iterator[Row]:
    yield Row(
        f"`check` at quick: {', '.join(OPERATORS)}",
        "CPU µs a case",
        microseconds_a_case(our_cases),
        "Hypothesis on `extra.numpy.arrays`",
        microseconds_a_case(peer_cases),
        target=2,
    )
