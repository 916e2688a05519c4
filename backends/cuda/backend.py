"""The `cuda` backend: CUDA C++ for the first seven operators, and CuPy's kernels for the rest."""

import cupy

from opconform.backends.cuda.device import Gpu
from opconform.backends.cuda.first_seven import add_first_seven
from opconform.backends.cuda.the_rest import add_the_rest
from opconform.backends.interface import Backend

backend = Backend("cuda", arrays="cupy")
add_first_seven(backend, Gpu())
add_the_rest(backend, cupy)
