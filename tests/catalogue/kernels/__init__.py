"""Model-written kernels with known verdicts, for the operators beyond the first seven."""

from tests.catalogue.kernels import faulty_elementwise, faulty_images, faulty_layers, sound
from tests.catalogue.kernels.parts import FAULTY, SOUND

__all__ = ["FAULTY", "SOUND", "faulty_elementwise", "faulty_images", "faulty_layers", "sound"]
