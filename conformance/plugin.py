"""The pytest plugin's entry point. It loads into every pytest run, so it imports little."""

from itertools import count
from typing import Any

import pytest

from opconform.conformance.settings import FLAGS, Settings, settings_from

SUITE_TEST = "test_conformance.py::test_cell["
_RUN_PLUGIN = "opconform-run"
_NUMBERS = pytest.StashKey[dict[Any, int]]()  # of pytest-xdist's living workers


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opconform", "the opconform suite")
    for flag in FLAGS:
        group.addoption(
            f"--conform-{flag.name}",
            dest=f"conform_{flag.field}",
            action="append" if flag.repeats else "store",
            type=flag.type,
            metavar=flag.metavar,
            help=flag.help,
        )


def settings_of(config: pytest.Config) -> Settings:
    return settings_from({flag.field: config.getoption(f"conform_{flag.field}") for flag in FLAGS})


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist starts its workers
def pytest_sessionstart(session: pytest.Session) -> None:
    if any(session.config.getoption(f"conform_{flag.field}") is not None for flag in FLAGS):
        from opconform.conformance.pytest_run import exit_on_misuse
        from opconform.conformance.selection import selected_cells

        with exit_on_misuse():
            selected_cells(settings_of(session.config))
            known_entries(session.config)


def known_entries(config: pytest.Config) -> list[dict[str, Any]]:
    """In builtins. A worker gets them from the controller, since it may not have the file."""
    if hasattr(config, "workerinput"):
        return list(config.workerinput.get("opconform_known", ()))
    if (path := config.getoption("conform_known")) is None:
        return []
    from opconform.conformance.known_file import read_known

    return [vars(entry) for entry in read_known(path)]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    numbers = node.config.stash.setdefault(_NUMBERS, {})
    numbers[node] = next(number for number in count() if number not in numbers.values())
    node.workerinput["opconform_worker"] = numbers[node]
    node.workerinput["opconform_known"] = known_entries(node.config)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    node.config.stash[_NUMBERS].pop(node, None)  # its replacement takes over its GPU


def pytest_collection_finish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput"):
        _start_recording(session.config, [item.nodeid for item in session.items])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: object, ids: list[str]) -> None:
    _start_recording(node.config, ids)  # type: ignore[attr-defined]


def _start_recording(config: pytest.Config, node_ids: list[str]) -> None:
    ours = [node_id for node_id in node_ids if SUITE_TEST in node_id]
    if ours and not config.option.collectonly and not config.pluginmanager.has_plugin(_RUN_PLUGIN):
        from opconform.conformance.pytest_run import PytestRun, exit_on_misuse

        with exit_on_misuse():
            config.pluginmanager.register(PytestRun(settings_of(config), ours), _RUN_PLUGIN)
