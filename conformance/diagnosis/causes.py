"""Tries every explanation against a wrong result."""

import numpy as np

from opconform.conformance.diagnosis.evidence import Cause, Evidence
from opconform.conformance.diagnosis.indexing_causes import INDEXING_CAUSES
from opconform.conformance.diagnosis.rounding_causes import ROUNDING_CAUSES


def fitting_cause(evidence: Evidence) -> Cause | None:
    """The first explanation under which the whole result is right."""
    tests = (
        *(ROUNDING_CAUSES if evidence.expected.dtype.is_float else ()),
        *(INDEXING_CAUSES if evidence.is_ample and evidence.tensors else ()),
    )
    with np.errstate(all="ignore"):
        return next((cause for test in tests if (cause := test(evidence))), None)
