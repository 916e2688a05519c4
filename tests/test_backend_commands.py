"""opconform list, opconform new, and what is said of a backend that cannot load."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import opconform
from opconform.backends import requirements
from opconform.backends.arrays import device_of_this_worker
from opconform.backends.loading import open_runner
from opconform.backends.names import BUILT_IN
from opconform.cli import main
from opconform.commands import new
from tests.shell import CHECKOUT, cells_in, shell

PYTHON = shlex.quote(sys.executable)
FRAMEWORKS = set(requirements.LIBRARIES)


def listed(*options):
    """What `opconform list` says of each backend."""
    result = CliRunner().invoke(main, ["list", *options], catch_exceptions=False)
    rows = result.output.partition("\nBackends\n")[2].partition("\n\n")[0]
    return dict(" ".join(row.split()).split(" ", 1) for row in re.split(r"\n(?=  \S)", rows))


def install_entry_points(folder, monkeypatch, text):
    (info := folder / "plugins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[opconform.backends]\n{text}")
    monkeypatch.syspath_prepend(folder)


def test_list_imports_no_framework():
    code = "import json, sys; from opconform.cli import main; "
    code += "main(['list'], standalone_mode=False); print(json.dumps([*sys.modules]))"
    *lines, modules = shell(f"{PYTHON} -c {shlex.quote(code)}").splitlines()
    assert FRAMEWORKS.isdisjoint(json.loads(modules))
    assert "Nothing was imported" in " ".join(lines)


def test_list_names_the_release_or_the_obstacle(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    rows = listed()
    assert list(rows)[: len(BUILT_IN)] == list(BUILT_IN)
    assert re.fullmatch(r"found torch \d\S+", rows["torch"])
    assert rows["jax"] == 'no It needs jax, which is not installed: pip install "opconform[jax]"'


@pytest.mark.parametrize(
    ("release", "driver", "obstacle"),
    [
        ("torch 2.13.0", True, None),
        ("torch 2.13.0", False, requirements.NO_DRIVER),
        ("torch 2.13.0+cpu", True, "torch 2.13.0+cpu is built without CUDA."),
        ("paddlepaddle 3.3.1", True, "paddlepaddle 3.3.1 is built without CUDA."),
        ("paddlepaddle-gpu 3.3.1", True, None),
    ],
)
def test_a_gpu_backend_needs_a_driver_and_a_gpu_build(monkeypatch, release, driver, obstacle):
    monkeypatch.setattr(requirements.Library, "release", release)
    monkeypatch.setattr(requirements, "has_nvidia_driver", lambda: driver)
    assert BUILT_IN["torch-cuda"].requirements.obstacle() == obstacle


def test_load_tells_an_installed_backend_from_one_that_works(folder, monkeypatch):
    (folder / "broken.py").write_text("raise OSError('no \\x1b[31mlicence')")
    entries = "broken = broken:backend\ngone = gone.deep:backend\ncpu = broken:backend"
    install_entry_points(folder, monkeypatch, entries)
    for module in FRAMEWORKS:
        monkeypatch.setitem(sys.modules, module, None)
    assert listed()["broken"] == "found broken:backend"
    rows = listed("--load")
    assert re.fullmatch(r"loads \d+ operators.*", rows["cpu"])
    assert re.fullmatch(r"no OSError: no [^\x1b]*licence \(broken.py, line 1\)", rows["broken"])
    assert rows["gone"] == "no Its module gone is not installed."


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("cuda", "cupy", "cuda13"),
        ("torch", "torch", "torch"),
        ("paddle", "paddle", "paddle"),
        ("jax", "jax", "jax"),
    ],
)
def test_a_missing_library_is_named_with_its_extra(monkeypatch, name, module, extra):
    package = BUILT_IN[name].location.rpartition(".")[0]
    for loaded in [each for each in sys.modules if each.startswith(package)]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, module, None)
    advice = re.escape(f'not installed: pip install "opconform[{extra}]"')
    with pytest.raises(opconform.UsageError, match=f"The backend {name} cannot load.*{advice}"):
        open_runner(name)
    with pytest.raises(opconform.UsageError, match=advice):
        opconform.check("channel_shuffle", lambda x, **_: x, arrays=module)


@pytest.mark.parametrize(("python", "is_warned"), [((3, 13, 9), False), ((3, 15, 0), True)])
def test_advice_names_the_python_that_a_library_has_builds_for(monkeypatch, python, is_warned):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", python)
        advice = requirements.LIBRARIES["paddle"].advice
    assert ("use Python 3.13" in advice) == is_warned


def test_cuda_without_a_gpu_is_one_message(folder):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    output = shell("opconform run --backend cuda --op prelu -n 2", exits=2, env=hidden)
    assert re.fullmatch(r"Error: The backend cuda cannot load\. .*\n", output)


@pytest.mark.parametrize(("worker", "device"), [(None, None), ("0", 0), ("2", 2), ("4", 1)])
def test_workers_spread_over_the_gpus(monkeypatch, worker, device):
    monkeypatch.setattr(os, "environ", {"OPCONFORM_WORKER": worker} if worker else {})
    assert device_of_this_worker(3) == device


def test_a_new_backend_installs_and_runs_by_name(folder):
    shell("opconform new My-kernels")
    options = "--quiet --no-deps --no-build-isolation --no-index --target site"
    shell(f"{PYTHON} -m pip install {options} ./My-kernels")
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    command = "opconform run --backend My-kernels --op prelu --op elementwise_div --effort quick"
    shell(f"{command} -n 1", env={**os.environ, "PYTHONPATH": path})
    assert [cell["status"] for cell in cells_in().values()].count("pass") == 6


def test_the_test_of_a_new_backend_fails_with_its_kernel(folder):
    CliRunner().invoke(main, ["new", "acme"])
    source = folder / "acme/src/opconform_acme/__init__.py"
    source.write_text(source.read_text().replace("wide > 0", "wide > 1"))
    assert "1 failed" in shell("pytest acme -k prelu", exits=1)


@pytest.mark.parametrize("name", ["", "../up", "a b", "9lives", "a--b", 'a"', "é", "a" * 41, "cpu"])
def test_new_refuses_a_bad_name(folder, name):
    result = CliRunner().invoke(main, ["new", name])
    assert (result.exit_code, result.output.count("\n"), [*folder.iterdir()]) == (2, 1, [])


def test_new_leaves_what_exists(folder):
    (folder / "acme").mkdir()
    (folder / "acme/README.md").write_text("mine")
    result = CliRunner().invoke(main, ["new", "acme"])
    assert (result.exit_code, "already exists" in result.output) == (2, True)
    assert [path.read_text() for path in (folder / "acme").iterdir()] == ["mine"]


def test_new_leaves_no_half_of_a_package(folder, monkeypatch):
    monkeypatch.setitem(new.FILES, "README.md/below-a-file/more", "README.md.in")
    result = CliRunner().invoke(main, ["new", "acme"])
    assert (result.exit_code, [*folder.iterdir()]) == (2, [])


def test_the_guide_opens_with_a_backend_of_at_most_ten_lines():
    guide = Path(CHECKOUT, "docs/backends.md").read_text(encoding="utf-8")
    first = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    assert "@backend.kernel" in first
    assert len(first.splitlines()) <= 10
