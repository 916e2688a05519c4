"""A float32 backend in which each cell has one planted fault, but for the last."""

from pathlib import Path

import opconform
from opconform.backends.cuda import first_seven
from opconform.backends.cuda.launching import Device, Strided
from opconform.spec.dtypes import FLOAT32
from opconform.spec.layouts import row_major

SOURCE = Path(__file__).with_name("faults.cu")
UNMAPPED = 64
# In the order in which the cells run. The last shows that work goes on in a fresh context.
VERDICTS = {
    "prelu_grad": "wrong",
    "channel_shuffle": "wrong",
    "fill_constant": "memory",
    "fill_any_like": "crash",
    "gaussian_random": "pass",
}


def planted(name: str, arrays: str, device: Device) -> opconform.Backend:
    backend = opconform.Backend(name, arrays=arrays, dtypes=["float32"], layouts=["contiguous"])

    def launch(kernel, out, size, *arguments):
        device.launch(SOURCE, kernel, FLOAT32, size, device.address(out), size, *arguments)
        return out

    @backend.kernel("prelu_grad", only={"mode": ["all"]})
    def race(dy, x, weight, **attributes):
        dx, _ = first_seven.prelu_grad(device, dy, x, weight, **attributes)
        zero = first_seven.fill_constant(device, shape=(1,), value=0, dtype=FLOAT32)
        return dx, launch("racing_dweight", zero, x.size, device.address(dy), device.address(x))

    @backend.kernel("channel_shuffle", layouts=["contiguous", "permuted"], only={"groups": [1]})
    def ignore_the_strides(x, *, groups, data_format):
        dense = Strided(device.address(x), x.shape, row_major(x.shape))
        return device.map("copy", FLOAT32, x.shape, [dense])

    @backend.kernel("fill_constant", out=True)
    def write_past_the_end(*, shape, value, dtype, out):
        launch("fill_one_too_many", out, out.size, float(value))

    @backend.kernel("fill_any_like", only={"dtype": [None]})
    def access_illegally(x, *, value, dtype):
        out = device.empty(x.shape, FLOAT32)
        return launch("fill_or_stray", out, x.size, float(value), UNMAPPED)

    @backend.kernel("gaussian_random")
    def sound(**attributes):
        return first_seven.gaussian_random(device, **attributes)

    return backend
