"""Records a pytest run of the suite, in the process that controls it."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from opconform.conformance.own_operators import operators_of_run
from opconform.conformance.plugin import SUITE_TEST
from opconform.conformance.record import Record
from opconform.conformance.settings import Settings
from opconform.reports.terminal import plain_console, print_summary
from opconform.reports.text import printable
from opconform.spec.dtypes import dtype_of
from opconform.spec.errors import UsageError


@contextmanager
def exit_on_misuse() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        pytest.exit(printable(str(error)), returncode=2)


def _cell_name(node_id: str) -> str:
    return node_id.rpartition(SUITE_TEST)[2].partition("]")[0]


class PytestRun:
    def __init__(self, settings: Settings, node_ids: list[str]) -> None:
        names = (_cell_name(node_id).split("-") for node_id in node_ids)
        operators = operators_of_run(settings)
        self._record = Record(settings, [(operators[op], dtype_of(d)) for op, d in names])
        self._misused = False
        self._trouble = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if SUITE_TEST not in report.nodeid:
            return
        if misuse := getattr(report, "opconform_misuse", None):
            self._misused = True
            pytest.exit(printable(misuse), returncode=2)
        if finished := getattr(report, "opconform_cell", None):
            self._record.add(finished)
        elif report.failed:
            self._record.mark_lost(_cell_name(report.nodeid), str(report.longrepr))

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if not self._misused or self._record.has_finished_cells:
            self._trouble = self._record.write()
            if self._trouble:
                session.exitstatus = 2
            elif session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = self._record.results.exit_status
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._misused:
            console = plain_console(force_terminal=terminalreporter.hasmarkup)
            with console.capture() as captured:
                print_summary(console, self._record.results, self._record.written_to)
                if self._trouble:
                    console.print(printable(self._trouble))
            terminalreporter.section("opconform")
            terminalreporter.write(captured.get())
