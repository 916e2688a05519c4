"""The parts of the GPU command that import CuPy."""

from opconform.backends.cuda.device import Gpu
from tests.gpu.faults import planted
from tests.gpu.long_tensors import check_both_ends

faults = planted("planted-faults", "cupy", Gpu())

if __name__ == "__main__":
    check_both_ends(Gpu(), 2**32 + 21)
