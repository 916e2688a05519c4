"""Connects the suite to the engine, in each process that runs cells."""

from opconform.conformance.pytest_cells import (  # noqa: F401
    conform_worker,
    pytest_generate_tests,
    pytest_runtest_makereport,
)
