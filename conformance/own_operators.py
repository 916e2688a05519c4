"""Learns which operators of their own a backend's kernels implement."""

import os
from contextlib import closing
from functools import cache

from opconform.backends.names import BUILT_IN
from opconform.backends.runner import Manifest
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import catalogue
from opconform.spec.errors import UsageError
from opconform.spec.operator import Operator


def operators_with(manifest: Manifest) -> dict[str, Operator]:
    """The backend's own operators, then those of the catalogue that they do not hide."""
    used: dict[str, Operator] = {}
    for kernel in manifest.kernels:
        if used.setdefault(kernel.op, kernel.operator) is not kernel.operator:
            raise UsageError(
                f"The backend {manifest.name} has kernels for two different operators named "
                f"{kernel.op}. Rename the function of one."
            )
    own = {name: operator for name, operator in used.items() if operator.reference}
    return own | {name: operator for name, operator in catalogue().items() if name not in own}


@cache
def operators_of_run(settings: Settings) -> dict[str, Operator]:
    """The backend is loaded in a child, which sends each operator here without its file."""
    if settings.backend in BUILT_IN:
        return catalogue()
    try:
        runner = IsolatedRunner(settings, environment={**os.environ, "OPCONFORM_WORKER": "0"})
    except UsageError:
        # It may load only on remote workers. They will say so if it does not.
        if settings.ops and not settings.shapes and set(settings.ops) <= set(catalogue()):
            return catalogue()
        raise
    with closing(runner):
        return operators_with(runner.manifest)
