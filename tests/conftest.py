import os
import sysconfig

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_scripts_come_first():
    """So that a printed or documented command runs in this environment, activated or not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, since results are written to the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
