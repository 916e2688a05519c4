"""A Triton kernel on PyTorch's tensors. It needs Triton, PyTorch and a GPU.

opconform run --backend examples/triton_kernel/backend.py
"""

import triton
import triton.language as tl

import opconform

BLOCK = 1024


@triton.jit
def rms_norm_rows(x, weight, out, width, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * width
    squares = tl.zeros([BLOCK], tl.float32)
    for start in range(0, width, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + at, mask=at < width, other=0.0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares, axis=0) / width + eps)
    for start in range(0, width, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + at, mask=at < width, other=0.0).to(tl.float32) * scale
        if weight is not None:
            values *= tl.load(weight + at, mask=at < width, other=0.0).to(tl.float32)
        tl.store(out + row + at, values.to(out.dtype.element_ty), mask=at < width)


backend = opconform.Backend("triton-rms-norm", arrays="torch:cuda")


@backend.kernel(
    "rms_norm",
    dtypes=["float32", "float16", "bfloat16"],
    layouts=["contiguous", "misaligned"],
    out=True,
)
def rms_norm(x, weight, *, eps, out):
    if x.numel():
        width = x.shape[-1]
        rms_norm_rows[(x.numel() // width,)](x, weight, out, width, eps, BLOCK=BLOCK)
