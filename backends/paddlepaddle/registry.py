"""Which dtypes Paddle has a kernel for, by its own registry."""

from paddle.base import core

from opconform.spec.dtypes import DTYPES, DType

# Each kernel's keys, which read like "(CPU, STRIDED, float32)".
_KEYS: dict[str, list[str]] = core._get_registered_phi_kernels("function")


def registered_dtypes(kernel: str, library: str) -> set[DType]:
    """`kernel` is a name in Paddle's registry, and `library` is "CPU", "ONEDNN" or "GPU"."""
    keys = (key.strip("()").split(", ") for key in _KEYS.get(kernel, ()))
    names = {name for where, _, name in keys if where.startswith(library)}
    if library == "ONEDNN" and not core.supports_bfloat16():
        names.discard("bfloat16")  # oneDNN has no code for it before AVX-512
    return {DTYPES[name] for name in names if name in DTYPES}
