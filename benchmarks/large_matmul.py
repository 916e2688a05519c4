"""Measures the memory and the time that `assert_conforms` takes on a large bfloat16 product.

python -m benchmarks.large_matmul [SIZE]
"""

import argparse
import time
import tracemalloc

import numpy as np
from ml_dtypes import bfloat16

import opconform

LIMIT_GIB = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("size", nargs="?", type=int, default=4096)
    size = parser.parse_args().size
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32).astype(bfloat16)
    result = (a.astype(np.float32) @ b.astype(np.float32)).astype(bfloat16)
    tracemalloc.start()  # NumPy reports its buffers to it
    start = time.perf_counter()
    verdict = opconform.assert_conforms("matmul", result, a, b)
    peak = tracemalloc.get_traced_memory()[1] / 2**30
    print(
        f"{size} x {size} x {size}: {verdict.elements:,} elements judged in "
        f"{time.perf_counter() - start:.1f} s, with {peak:.2f} GiB beyond the tensors"
    )
    return 0 if peak < LIMIT_GIB else 1


if __name__ == "__main__":
    raise SystemExit(main())
