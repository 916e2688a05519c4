"""Learns which operators of their own a backend's kernels implement."""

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
    named_in_full = settings.ops and not settings.shapes and set(settings.ops) <= set(catalogue())
    if settings.backend in BUILT_IN or named_in_full:
        return catalogue()
    with closing(IsolatedRunner(settings)) as runner:
        return operators_with(runner.manifest)
