"""What JAX does on purpose, and therefore declares. Its defects are not declared."""

from opconform.backends.autodiff import Habit
from opconform.spec.dtypes import BFLOAT16, E4M3, E5M2, FLOAT16, FLOAT32, FLOAT64

NARROW = (FLOAT16, BFLOAT16, E4M3, E5M2)

HABITS = (
    Habit(
        "XLA runs with the subnormals of float32 and float64 flushed to zero.",
        {"flush_subnormals": True},
        dtypes=(FLOAT64, FLOAT32, BFLOAT16),
    ),
    Habit(
        "JAX keeps intermediates in the dtype of the inputs.",
        {"precision": "relaxed"},
        dtypes=NARROW,
    ),
    Habit(
        "jax.image.resize always samples at the centres of cells.",
        {"only": {"mode": ["bilinear"], "align_corners": [False]}},
        ops="interpolate interpolate_grad",
    ),
)
