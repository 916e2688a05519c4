"""Runs cells as pytest tests, and sends each one's report to the controlling process."""

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from opconform.conformance.known_file import Entry
from opconform.conformance.plugin import known_entries, settings_of
from opconform.conformance.selection import selected_cells
from opconform.conformance.worker import Worker
from opconform.reports.results import Cell
from opconform.reports.text import printable
from opconform.spec.errors import UsageError

_REPORT = pytest.StashKey[dict[str, Any]]()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    cells = selected_cells(settings_of(metafunc.config))
    metafunc.parametrize(("conform_op", "conform_dtype"), [(op.name, d.name) for op, d in cells])


@pytest.fixture(scope="session")
def conform_worker(pytestconfig: pytest.Config) -> Iterator[Worker]:
    number = getattr(pytestconfig, "workerinput", {}).get("opconform_worker", 0)
    known = [Entry(**entry) for entry in known_entries(pytestconfig)]
    worker = Worker(settings_of(pytestconfig), number, known)
    yield worker
    worker.close()


def conclude(item: pytest.Item, report: dict[str, Any]) -> None:
    """Passes, skips or fails the test as its cell's status says."""
    item.stash[_REPORT] = report
    cell = Cell.from_json(report["cell"])
    if cell.status == "unsupported":
        pytest.skip(cell.reason)
    if cell.status == "known":
        pytest.xfail(printable(cell.reason))
    if cell.status != "pass":
        pytest.fail(printable(cell.text), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    # Extra attributes of a report travel with it under pytest-xdist.
    if call.excinfo and isinstance(call.excinfo.value, UsageError):
        vars(report)["opconform_misuse"] = str(call.excinfo.value)
    elif call.when == "call" and _REPORT in item.stash:
        vars(report)["opconform_cell"] = item.stash[_REPORT]
        del item.stash[_REPORT]
    return report
