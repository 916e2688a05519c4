"""The package is whole when it is installed away from the checkout."""

import os
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from tests.shell import CHECKOUT, cells_in, shell

FOLDERS = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"][
    "package-dir"
]
PIP = "pip -q --disable-pip-version-check"
OFFLINE = "--no-index --no-deps --no-build-isolation"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of what a build reads, since building writes beside it."""
    copy = tmp_path_factory.mktemp("source")
    for name in FOLDERS.values():
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(CHECKOUT / name, copy / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the source distribution, so that it shows what either of them lacks."""
    out = tmp_path_factory.mktemp("dist")
    shell(
        shlex.join([sys.executable, "-m", "build", "--no-isolation", "-o", str(out), str(source)])
    )
    return next(out.glob("*.whl"))


def test_the_wheel_has_every_module_and_data_file(source, wheel):
    expected = {
        Path(*package.split("."), Path(parent, name).relative_to(source / folder)).as_posix()
        for package, folder in FOLDERS.items()
        for parent, _, names in os.walk(source / folder)
        for name in names
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def install_and_run(requirement, folder):
    """In an environment that borrows the dependencies, but not their hooks or this checkout."""
    home = folder / "venv"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    environment = {**os.environ, "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("PYTHONPATH", None)

    def run(command):
        return shell(command, env=environment)

    run(f"python -m {PIP} install --ignore-installed {OFFLINE} {shlex.quote(requirement)}")
    assert str(packages) in run("python -c 'import opconform.spec; print(opconform.spec.__file__)'")
    flags = "--op prelu --dtype bfloat16 --effort quick"
    run(f"venv/bin/opconform run {flags} --out command")
    flags = flags.replace("--", "--conform-")
    run(f"python -m pytest --pyargs opconform.conformance {flags} --conform-out suite")
    for out in ("command", "suite"):
        assert cells_in(out)["prelu-bfloat16"]["status"] == "pass"
        assert (folder / out / "index.html").exists()


def test_a_wheel_installs_and_runs(wheel, folder):
    install_and_run(str(wheel), folder)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_git_url_installs_and_runs(source, folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    environment = {"PATH": os.environ["PATH"]}  # without anyone's hooks, keys or GIT_DIR
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "source"]):
        subprocess.run(["git", *arguments], cwd=source, env=environment, check=True)
    install_and_run(f"git+{source.as_uri()}", folder)
