"""The conformance suite: one test for each operator and dtype."""

import pytest

from opconform.conformance.pytest_cells import conclude
from opconform.conformance.worker import Worker


def test_cell(
    conform_worker: Worker, conform_op: str, conform_dtype: str, request: pytest.FixtureRequest
) -> None:
    conclude(request.node, conform_worker.run(conform_op, conform_dtype))
