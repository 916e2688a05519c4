"""What JAX does on purpose, and therefore declares. Its defects are not declared."""

from opconform.backends.autodiff import Habit
from opconform.spec.dtypes import BFLOAT16, FLOAT16

NARROW = (FLOAT16, BFLOAT16)

HABITS = (
    Habit("XLA runs with subnormals flushed to zero.", {"flush_subnormals": True}),
    Habit(
        "JAX keeps intermediates in the dtype of the inputs.",
        {"precision": "relaxed"},
        dtypes=NARROW,
    ),
)
