"""The `cpu` backend: the portable kernels on NumPy. It needs no compiler."""

import numpy as np

from opconform.backends.interface import Backend
from opconform.backends.portable.registry import add_portable_kernels

backend = Backend("cpu")
add_portable_kernels(backend, np)
