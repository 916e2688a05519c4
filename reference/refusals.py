"""What to write instead, where NumPy code would drop an error bound."""

from collections.abc import Iterable
from difflib import get_close_matches

from opconform.spec.errors import UsageError

PLAIN_ARRAY = (
    "Converting to a plain array would drop the error bound. Write x for np.asarray(x), "
    "x.astype(np.float32) for np.float32(x), np.stack([a, b]) for a list of arrays, "
    "np.zeros_like(x, shape=...) for an array to fill, and the formula itself for SciPy's "
    "softmax or logsumexp."
)
PLAIN_NUMBER = (
    "Converting to a Python number would drop the error bound. Write np.sqrt(x) for "
    "math.sqrt(x), and keep x as an array in place of float(x) or x.item()."
)
PLAIN_TARGET = (
    "A plain array cannot hold an error bound. Make it with np.zeros_like(x, shape=...), or "
    "write a = a + b for a += b."
)
UNDECIDED = "Rounding could decide this condition either way: write np.where(condition, a, b)."
UNDECIDED_INDEX = (
    "Rounding could change this index. Write np.max for the element at np.argmax, or np.where."
)

_INSTEAD = {
    "average": "np.sum(x * w, axis) / np.sum(w, axis)",
    "nansum": "np.sum(np.where(np.isnan(x), 0, x), axis)",
    "nan_to_num": "np.where(np.isfinite(x), x, 0)",
    "fmax": "np.maximum",
    "fmin": "np.minimum",
    "heaviside": "np.where(x > 0, 1, 0)",
    "median": "np.sort, and take the middle",
    "partition": "np.sort",
    "convolve": "sliding_window_view and np.einsum",
    "correlate": "sliding_window_view and np.einsum",
    "apply_along_axis": "the function with axis=",
    "select": "nested np.where",
    "piecewise": "nested np.where",
    "put_along_axis": "x[indices] = values",
    "copyto": "x[...] = values",
}


def unsupported(name: str, supported: Iterable[str]) -> UsageError:
    nearest = get_close_matches(name, list(supported), n=1, cutoff=0.75)
    if name in _INSTEAD:
        advice = f"Write {_INSTEAD[name]}."
    else:
        advice = "Write it with the functions that `opconform.supported_numpy()` lists"
        advice += f", such as {nearest[0]}." if nearest else "."
    return UsageError(f"No error bound is known for {name}. {advice}")
