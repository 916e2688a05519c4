"""Sound matrix products on tensor cores, whose adders truncate. The verdict must allow for that."""

from functools import partial

import torch
import triton
import triton.language as tl

import opconform

TILE = 64
MATRICES = {"form": ["matrices"]}
RUN_TIME = ["rows", "depth", "columns", "a_row", "a_step", "b_step", "b_column"]


# Without specialisation, one binary serves every shape and layout.
@triton.jit(do_not_specialize=RUN_TIME, do_not_specialize_on_alignment=["a", "b", "out"])
def tiles(
    a, b, out, rows, depth, columns, a_row, a_step, b_step, b_column,
    PRECISION: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    across, tile = tl.cdiv(columns, TILE), tl.program_id(0).to(tl.int64)
    row = (tile // across * TILE + tl.arange(0, TILE))[:, None]
    column = (tile % across * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for start in range(0, depth, TILE):
        at = (start + tl.arange(0, TILE)).to(tl.int64)
        in_a, in_b = (
            (row < rows) & (at[None, :] < depth),
            (at[:, None] < depth) & (column < columns),
        )
        left = tl.load(a + row * a_row + at[None, :] * a_step, mask=in_a, other=0.0)
        right = tl.load(b + at[:, None] * b_step + column * b_column, mask=in_b, other=0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    stored = total.to(out.dtype.element_ty)
    tl.store(out + row * columns + column, stored, mask=(row < rows) & (column < columns))


def product(a, b, *, dtype=None, precision="tf32"):
    (rows, depth), columns = a.shape, b.shape[1]
    out = torch.zeros((rows, columns), dtype=dtype or a.dtype, device=a.device)
    if out.numel() and depth:
        grid = (triton.cdiv(rows, TILE) * triton.cdiv(columns, TILE),)
        tiles[grid](a, b, out, rows, depth, columns, *a.stride(), *b.stride(), precision, TILE)
    return out


backend = opconform.Backend("tensor-cores", arrays="torch:cuda")
backend.kernel("matmul", dtypes=["float16", "bfloat16"], only=MATRICES)(product)
backend.kernel("matmul", dtypes=["float32"], only=MATRICES, tf32=True)(product)


@backend.kernel("scaled_matmul", dtypes=["float8_e4m3fn", "float8_e5m2"])
def scaled_matmul(a, b, scale_a, scale_b, *, dtype):
    """A float32 result shows the adder's errors, which a 16-bit one rounds away."""
    return (product(a.half(), b.half(), dtype=torch.float32) * scale_a * scale_b).to(dtype)


@opconform.operator("float16(m,k),float16(k,n)->(m,n)", dtypes=["float32"])
def mixed_matmul(a, b):
    return a @ b


backend.kernel(mixed_matmul, dtypes=["float32"])(partial(product, dtype=torch.float32))
