"""Matrix products."""

from math import prod
from typing import Any

import numpy as np

from opconform.reference.bounded import Real
from opconform.reference.idioms import Stored, real, stored, sum_to_shape

matmul = np.matmul


def matmul_grad(dy: Real, a: Real, b: Real) -> Real:
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    dy = dy if b.ndim > 1 else dy[..., None]
    dy = dy if a.ndim > 1 else dy[..., None, :]
    da, db = sum_to_shape(dy @ right.mT, left.shape), sum_to_shape(left.mT @ dy, right.shape)
    return da.reshape(a.shape), db.reshape(b.shape)


def linear(x: Real, weight: Real, bias: Real) -> Real:
    return x @ weight.T if bias is None else x @ weight.T + bias


def linear_grad(dy: Real, x: Real, weight: Real, bias: Real) -> Real:
    rows = prod(x.shape[:-1])
    by_row = dy.reshape(rows, weight.shape[0])
    dw = by_row.T @ x.reshape(rows, weight.shape[1])
    return dy @ weight, dw, None if bias is None else np.sum(by_row, axis=0)


def scaled_matmul(a: Real, b: Real, scale_a: Real, scale_b: Real, *, dtype: Any) -> Stored:
    # Kernels also scale the operands first, which rounds each of them.
    return stored((real(a) * scale_a) @ (real(b) * scale_b), dtype)
