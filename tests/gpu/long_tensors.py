"""The suite's tensors stay small, so indices past 32 bits have a check of their own."""

import numpy as np

from opconform.backends.cuda import first_seven


def check_both_ends(device, size):
    x = first_seven.fill_constant(device, shape=(size,), value=-6, dtype=np.float16)
    two = first_seven.fill_constant(device, shape=(1,), value=2, dtype=np.float16)
    x[-1] = -10
    for view, ends in ((x, [-3, -3, -3, -5]), (x[::-1], [-5, -3, -3, -3])):
        halves = first_seven.elementwise_div(device, view, two, axis=-1)
        found = halves[:2].tolist() + halves[-2:].tolist()
        assert found == ends, f"Of {size:,} elements, those at the ends are {found}, not {ends}."
