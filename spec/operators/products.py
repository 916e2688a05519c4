"""Matrix products."""

from math import prod

from opconform.spec.domain import Call, Picker, Values
from opconform.spec.dtypes import FLOAT8S, FLOAT32, FLOATS, INT8, INT32, INT64, Shape
from opconform.spec.operator import Accuracy, declare
from opconform.spec.operators.binary import broadcast_shape
from opconform.spec.operators.convolution import TERMS_PER_ELEMENT
from opconform.spec.operators.reductions import OVERFLOW, WRAPS

EMPTY = "Any size may be 0. A product of depth 0 is all zeros."
_TWO_AXES = (
    *("broadcast", "two batch axes", "a for all heads", "b for all heads"),
    *("a for all samples", "b for all samples", "b for all"),
)


def _sizes(pick: Picker) -> Shape:
    return pick.size("rows"), pick.size("depth"), pick.size("columns")


@declare(
    Accuracy.WHOLE_RANGE,
    dtypes=(*FLOATS, INT32, INT64),
    gradient=True,
    sums=True,
    known_as="matmul matmul MatMul",
    edges=(EMPTY, OVERFLOW, WRAPS.replace("x", "a")),
)
def matmul(pick: Picker) -> Call:
    """a @ b, as in NumPy: (..., rows, depth) by (..., depth, columns). The leading axes
    broadcast, and either may be a vector.
    """
    form = pick.one_of(
        "form",
        "matrices",
        "batched",
        "shared b",
        "broadcast",
        rare=("shared a", "vector a", "vector b", "vectors", *_TWO_AXES[1:], "batch of one"),
    )
    rows, depth, columns = _sizes(pick)
    a_batch: Shape = ()
    b_batch: Shape = ()
    if form not in ("matrices", "vectors"):
        batch = pick.size("batch", minor=True)
        outer = pick.size("outer", minor=True) if form in _TWO_AXES else 1
        a_batch, b_batch = {
            "batched": ((batch,), (batch,)),
            "broadcast": ((outer, 1), (batch,)),
            "two batch axes": ((outer, batch), (outer, batch)),
            "a for all heads": ((outer, 1), (outer, batch)),
            "b for all heads": ((outer, batch), (outer, 1)),
            "a for all samples": ((batch,), (outer, batch)),
            "b for all samples": ((outer, batch), (1, batch)),
            "b for all": ((outer, batch), ()),
            "batch of one": ((batch,), (1,)),
            **dict.fromkeys(("shared b", "vector b"), ((batch,), ())),
            **dict.fromkeys(("shared a", "vector a"), ((), (batch,))),
        }[form]
    a_rows = () if form in ("vector a", "vectors") else (rows,)
    b_columns = () if form in ("vector b", "vectors") else (columns,)
    a = pick.tensor("a", (*a_batch, *a_rows, depth))
    b = pick.tensor("b", (*b_batch, depth, *b_columns))
    result = (*broadcast_shape(a_batch, b_batch), *a_rows, *b_columns)
    # The gradients are as large as the broadcast operands before they are summed.
    copies = prod(broadcast_shape(a_batch, b_batch)) * depth * max(prod(a_rows), prod(b_columns))
    return Call(a, b).returning(
        result, work=copies // 2 + prod(result) * depth // TERMS_PER_ELEMENT
    )


@declare(
    Accuracy.WHOLE_RANGE,
    gradient=True,
    sums=True,
    known_as="linear linear Gemm",
    edges=(EMPTY, OVERFLOW),
)
def linear(pick: Picker) -> Call:
    """x @ weight.T + bias. x is (..., depth), weight is (columns, depth), and bias is optional."""
    rank = pick.one_of("rank", 2, 3, 1, rare=(4,))
    rows, depth, columns = _sizes(pick)
    batches = [pick.size(name, minor=True) for name in ("batch", "outer")[: max(rank - 2, 0)]]
    leading = (*reversed(batches), rows)[: rank - 1]
    return Call(
        pick.tensor("x", (*leading, depth)),
        pick.tensor("weight", (columns, depth)),
        pick.tensor("bias", (columns,), optional=True),
    ).returning((*leading, columns), work=prod(leading) * columns * depth // TERMS_PER_ELEMENT)


@declare(
    Accuracy.WHOLE_RANGE,
    dtypes=(*FLOAT8S, INT8),
    sums=True,
    known_as="_scaled_mm - -",
    edges=("The cell's dtype is that of a and b. Products are summed in float32, or exactly.",),
)
def scaled_matmul(pick: Picker) -> Call:
    """(a @ b) * scale_a * scale_b, stored as dtype, for matrices of float8 or int8. The scales are
    positive float32: both of shape (), or (rows, 1) and (1, columns).
    """
    dtype = pick.one_of("dtype", "float32", "bfloat16", "float16")
    by_row = pick.one_of("scaling", "tensor", "row") == "row"
    rows, depth, columns = _sizes(pick)
    scales = Values(low=2.0**-10, high=4, binding=True, nan=False)
    return Call(
        pick.tensor("a", (rows, depth)),
        pick.tensor("b", (depth, columns)),
        pick.tensor("scale_a", (rows, 1) if by_row else (), scales, dtype=FLOAT32),
        pick.tensor("scale_b", (1, columns) if by_row else (), scales, dtype=FLOAT32),
        dtype=dtype,
    ).returning((rows, columns), work=rows * columns * depth // TERMS_PER_ELEMENT)
