"""The one table of tolerances. Every bound is derived from it; none is fitted to a backend."""

from dataclasses import dataclass
from enum import Enum

from opconform.spec.dtypes import EVERY_FLOAT, DType


class Primitive(Enum):
    """A class of step, valued at its allowance in ULP of the compute type."""

    # Half an ULP is correct rounding. The other half pays for regrouping: a * (b * c).
    ARITHMETIC = 1.0
    # Division, reciprocal and square root, which GPUs do not round correctly by default.
    DIVISION = 2.5
    # exp, log, sin, tanh and their kin, as vector maths libraries deliver them.
    ELEMENTARY = 4.0
    # pow, erf, erfinv, lgamma: OpenCL's limit for pow and erf.
    SPECIAL = 16.0


# An operator of several steps may overflow or underflow in one order of evaluation and not in
# another. Its inputs are zero or within 2^±30, so that four factors stay inside float32.
MODERATE_EXPONENT = 30

# The statistics gate. Sound kernels mostly score under 1 and 0.05.
RMS_LIMIT = 2.0
BIAS_LIMIT = 0.25
FEWEST_SAMPLES = 64
FEWEST_BIAS_SAMPLES = 1024
# Tensor cores truncate the running total of products: up to three times for every four, where
# float32 is made of three TF32 products. Each loses a part of an ULP, always with the total's
# sign, so the losses grow as n and not as its root. This is their size for each term, in u.
TRUNCATION_DRIFT = 1 / 8
# In longer sums that drift nears the error of TF32, so statistics could not tell the two apart.
LONGEST_SAMPLED_SUM = 4608


@dataclass(frozen=True)
class Tolerance:
    """One row of the table. `relative` has the worst relative error of one step, stored."""

    dtype: str
    unit_roundoff: float
    compute: str
    allowances: dict[str, float]
    relative: dict[str, float]


def tolerance(dtype: DType) -> Tolerance:
    allowances = {primitive.name.lower(): primitive.value for primitive in Primitive}
    relative = {
        name: dtype.unit_roundoff + 2 * allowance * dtype.compute.unit_roundoff
        for name, allowance in allowances.items()
    }
    return Tolerance(dtype.name, dtype.unit_roundoff, dtype.compute.name, allowances, relative)


def tolerance_table() -> list[Tolerance]:
    return [tolerance(dtype) for dtype in EVERY_FLOAT]
