"""The processor's floating-point mode, which a kernel can change and a reference relies on."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None)
_DEFAULT = (
    ctypes.byref(ctypes.c_char.in_dll(_LIBC, "_FE_DFL_ENV"))
    if sys.platform == "darwin"
    else ctypes.c_void_p(-1)
)


class FloatMode:
    """The mode of this thread when the object was made."""

    def __init__(self) -> None:
        self._environment = ctypes.create_string_buffer(256)  # room for any platform's fenv_t
        _LIBC.fegetenv(self._environment)
        self.oddities = oddities()

    def restore(self) -> None:
        _LIBC.fesetenv(self._environment)


def use_default_mode() -> None:
    _LIBC.fesetenv(_DEFAULT)


def oddities(one: float = 1.0, smallest_normal: float = sys.float_info.min) -> frozenset[str]:
    """How the current mode departs from IEEE 754. The arguments defeat constant folding."""
    found = set()
    if smallest_normal / 2 * 2 != smallest_normal:
        found.add("flush-to-zero")
    if one + 1e-17 != one or one - 1e-17 != one:
        found.add("directed rounding")
    return frozenset(found)
