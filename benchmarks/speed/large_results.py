"""`assert_conforms` on large torch results, beside torch in float64 and then `assert_close`."""

import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import geometric_mean

import torch
from torch.nn import functional

import opconform
from benchmarks.speed.row import Row, cpu_seconds

PEER = "torch float64, then assert_close"
MOST_MIB = 256


@dataclass(frozen=True)
class Work:
    family: str
    op: str
    kernel: Callable[..., torch.Tensor]
    shapes: tuple[tuple[int, ...], ...]
    attributes: dict[str, object] = field(default_factory=dict)


def _convolution(image: tuple[int, ...], weight: tuple[int, ...], stride: int) -> Work:
    pad = weight[-1] // 2
    window = {"stride": (stride,) * 2, "padding": ((pad, pad),) * 2, "dilation": (1, 1)}
    kernel = partial(functional.conv2d, stride=stride, padding=pad)
    attributes = {**window, "groups": 1, "data_format": "NCHW"}
    return Work("conv2d", "conv2d", kernel, (image, weight, weight[:1]), attributes)


def _layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, 1e-5)


def _rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


_ROWS, _LAST = {"axis": (-1,), "keepdims": False}, {"axis": -1}
# The last of each family has ragged sizes, on which nothing was tuned.
WORK = (
    Work("elementwise", "add", torch.add, ((2048, 4096),) * 2),
    Work("elementwise", "exp", torch.exp, ((2048, 4096),)),
    Work("elementwise", "silu", functional.silu, ((2048, 4096),)),
    Work("elementwise", "multiply", torch.mul, ((9, 677, 1409), (1409,))),
    Work("softmax", "softmax", partial(torch.softmax, dim=-1), ((2048, 4096),), _LAST),
    Work("softmax", "softmax", partial(torch.softmax, dim=-1), ((3, 16, 350, 451),), _LAST),
    Work("norms", "layer_norm", _layer_norm, ((2048, 4096), (4096,), (4096,)), {"eps": 1e-5}),
    Work("norms", "rms_norm", _rms_norm, ((3, 1300, 1792), (1792,)), {"eps": 1e-5}),
    Work("sum", "sum", partial(torch.sum, dim=-1), ((4096, 4096),), _ROWS),
    Work("sum", "sum", partial(torch.sum, dim=-1), ((17, 650, 1333),), _ROWS),
    Work("matmul", "matmul", torch.matmul, ((2048, 2048),) * 2),
    Work("matmul", "matmul", torch.matmul, ((3, 1100, 520), (3, 520, 830))),
    _convolution((16, 64, 56, 56), (64, 64, 3, 3), 1),
    _convolution((13, 40, 67, 67), (136, 40, 3, 3), 2),
)

# Beside the means: results small enough for the fixed costs to show, one long sum, and gradients.
OTHERS = (
    Work("", "softmax", partial(torch.softmax, dim=-1), ((1024, 1024),), _LAST),
    Work("", "layer_norm", _layer_norm, ((2048, 768), (768,), (768,)), {"eps": 1e-5}),
    Work("", "sum", torch.sum, ((2048, 2048),), {"axis": None, "keepdims": False}),
    Work("", "rms_norm_grad", _rms_norm, ((1024, 4096), (4096,)), {"eps": 1e-5}),
    Work("", "layer_norm_grad", _layer_norm, ((2048, 2048), (2048,), (2048,)), {"eps": 1e-5}),
    Work("", "matmul_grad", torch.matmul, ((2048, 1024), (1024, 2048))),
)


def sides(work: Work, dtype: torch.dtype) -> tuple[Callable[[], object], Callable[[], object]]:
    """Ours and the peer's, on one result that is computed in float32 and rounded."""
    torch.manual_seed(0)
    tensors = [torch.randn(shape).to(dtype) for shape in work.shapes]
    dy = (
        [torch.randn_like(work.kernel(*(x.float() for x in tensors))).to(dtype)]
        if work.op.endswith("_grad")
        else []
    )

    def computed(wide: torch.dtype) -> torch.Tensor | tuple[torch.Tensor, ...]:
        inputs = [x.to(wide).detach().requires_grad_(bool(dy)) for x in tensors]
        y = work.kernel(*inputs)
        if not dy:
            return y.to(dtype)
        return tuple(x.to(dtype) for x in torch.autograd.grad(y, inputs, dy[0].to(wide)))

    result = computed(torch.float32)

    def theirs() -> None:
        expected = computed(torch.float64)
        # Its default tolerance fails right float32 sums, and wording that would take it longer.
        torch.testing.assert_close(result, expected, rtol=1e-2, atol=1e-2)

    ours = partial(opconform.assert_conforms, work.op, result, *dy, *tensors, **work.attributes)
    return ours, theirs


def _peak_mib(work: Callable[[], object]) -> float:
    tracemalloc.start()  # NumPy reports its buffers to it
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def measure() -> Iterator[Row]:
    families: dict[str, list[Row]] = {}
    warnings.filterwarnings("ignore", ".*agrees roughly")  # as one sum of millions of terms does
    for work in (*WORK, *OTHERS):
        for dtype in (torch.bfloat16, torch.float32):
            ours, theirs = (1e3 * cpu_seconds(side, 2) for side in sides(work, dtype))
            name = f"{work.op} {str(dtype).removeprefix('torch.')} {work.shapes[0]}"
            row = Row(f"assert_conforms: {name}", "CPU ms", ours, PEER, theirs)
            families.setdefault(work.family, []).append(row)
            yield row
    means = {name: _mean(name, rows, None) for name, rows in families.items() if name}
    yield _mean("elementwise", families["elementwise"], 5)
    yield _mean("six families", list(means.values()), 2)
    product = Work("matmul", "matmul", torch.matmul, ((4096, 4096),) * 2)
    peak = _peak_mib(sides(product, torch.bfloat16)[0])
    yield Row("assert_conforms: memory for a 4096³ bfloat16 matmul", "MiB", peak, target=MOST_MIB)


def _mean(name: str, rows: list[Row], target: float | None) -> Row:
    ours, theirs = (geometric_mean(getattr(r, side) for r in rows) for side in ("ours", "theirs"))
    return Row(f"assert_conforms: geometric mean, {name}", "CPU ms", ours, PEER, theirs, target)
