"""Model-written kernels whose right verdict is known: `FAULTY` must fail and `SOUND` must pass."""

from tests.kernels import (  # noqa: F401
    batch_3,
    batch_4,
    batch_5,
    batch_6,
    batch_7,
    batch_8,
    batch_9,
    batch_10,
    batch_11,
    batch_12,
    batch_13,
    batch_14,
    batch_15,
    batch_16,
    batch_17,
    batch_18,
    faulty_convolution,
    faulty_division,
    faulty_elementwise,
    faulty_fast_paths,
    faulty_fills,
    faulty_images,
    faulty_layers,
    faulty_prelu,
    faulty_random,
    faulty_shuffle,
    sound_3,
    sound_8,
    sound_9,
    sound_arithmetic,
    sound_catalogue,
    sound_creation,
)
from tests.kernels.registry import FAULTY, SOUND, Entry

__all__ = ["FAULTY", "SOUND", "Entry"]
