"""A run gives the same results however it is spread over shards, workers and machines."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import jsonschema
import pytest

from tests.reporting.runs import BACKEND, cells_in, opconform, statuses_in
from tests.shell import CHECKOUT, shell

CHOSEN = {"backend": [BACKEND], "op": ["prelu", "channel_shuffle"], "effort": ["quick"]}
RUN = ["run", *(f"--{flag}={value}" for flag, values in CHOSEN.items() for value in values)]
PYTEST = ["-p", "no:cacheprovider", "--pyargs", "opconform.conformance"]
PYTEST += [word.replace("--", "--conform-", 1) for word in RUN[1:]]


def calls_in(log):
    return Counter(line for path in Path(log).iterdir() for line in path.read_text().splitlines())


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One whole run on two workers, and the same as three shards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(origin := tmp_path_factory.mktemp("runs"))
        patch.setenv("FAULTS", "element")
        for log in ("whole-calls", "shard-calls"):
            Path(log).mkdir()
        patch.setenv("CALLS", "whole-calls")
        opconform(*RUN, "-n", 2, "--out", "whole", exits=1)
        patch.setenv("CALLS", "shard-calls")
        for index, status in enumerate((0, 1, 1), 1):
            opconform(*RUN, "-n", 1, "--shard", f"{index}/3", "--out", index, exits=status)
    return origin


@pytest.fixture
def copied(runs, folder, monkeypatch):
    shutil.copytree(runs, folder, dirs_exist_ok=True)
    monkeypatch.setenv("FAULTS", "element")


@pytest.mark.usefixtures("copied")
class TestShards:
    def test_three_merge_to_one_run(self):
        opconform("report", 3, "1/results.json", 2, "--out", "merged", exits=1)
        assert list(cells_in("merged").items()) == list(cells_in("whole").items())
        assert calls_in("shard-calls") == calls_in("whole-calls") != {}
        merged, whole = (
            json.loads(Path(x, "results.json").read_text()) for x in ("merged", "whole")
        )
        assert (merged["command"], merged["shard"]) == (whole["command"], None)
        for index in "123":
            shutil.rmtree(index)
        replay = next(found["replay"] for each in merged["cells"] for found in each["findings"])
        assert "wrong" in opconform(*shlex.split(replay)[1:], exits=1)

    def test_a_missing_one_is_named(self):
        said = opconform("report", 1, "--baseline", "whole", "--out", "merged", exits=1)
        assert "Shard 2/3 of switchable is missing" in said
        assert "Shard 3/3 of switchable is missing" in said
        assert statuses_in("merged")["prelu-float32"] == "not_run"
        assert statuses_in("merged").keys() == statuses_in("whole").keys()

    def test_one_given_twice_is_named(self):
        said = opconform("report", 1, 2, 2, "--out", "merged", exits=2)
        assert "Shard 2/3 is given twice" in said
        assert "Shard 3/3 is missing" in said

    @pytest.mark.parametrize(
        ("flag", "difference"), [("--seed=1", "seed"), ("--dtype=float32", "selection")]
    )
    def test_one_from_another_run_is_named(self, flag, difference):
        wider = ["--op=fill_constant"] * (difference == "selection")
        opconform(*RUN, *wider, flag, "--shard=3/3", "--out=other", exits=5 if wider else 1)
        said = opconform("report", "other", 1, 2, "--out", "merged", exits=2)
        assert "Shard 3/3 (other/results.json) is from another run" in said
        assert difference in said

    def test_machines_may_differ_but_not_versions(self):
        path = Path("2/results.json")
        results = json.loads(path.read_text())
        results["environment"]["processor"] = "an abacus"
        path.write_text(json.dumps(results))
        opconform("report", 1, 2, 3, "--out", "merged", exits=1)
        assert " | an abacus" in Path("merged/index.html").read_text()
        results["environment"]["numpy"] = "1.0.0"
        path.write_text(json.dumps(results))
        assert "version of numpy" in opconform("report", 1, 2, 3, "--out", "merged", exits=2)

    def test_a_merge_does_not_replace_its_input(self):
        assert "its own input" in opconform("report", 1, 2, 3, "--out", 1, exits=2)

    def test_results_fit_the_published_schema(self):
        schema = json.loads((CHECKOUT / "docs/results.schema.json").read_text())
        for name in ("whole", "2"):
            jsonschema.validate(json.loads(Path(name, "results.json").read_text()), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(
                {**json.loads(Path("2/results.json").read_text()), "seed": ""}, schema
            )


@pytest.mark.parametrize("shard", ["0/3", "4/3", "2", "1/0", "a/b", "", "1/99999"])
def test_a_bad_shard_is_refused(folder, shard):
    assert "shard" in opconform("run", "--shard", shard, exits=2)


@pytest.mark.usefixtures("copied")
def test_the_cases_do_not_depend_on_the_selection_or_on_the_users_modules(monkeypatch):
    constants = [*range(-300, 5000, 7), *(2**power + 1 for power in range(250)), 0.5, "NHWC"]
    Path("mine.py").write_text(f"CONSTANTS = {constants}\n")
    Path("calls").mkdir()
    monkeypatch.setenv("CALLS", "calls")
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    chosen = ["-p", "mine", "-k", "channel_shuffle", "--conform-dtype=float16"]
    shell(shlex.join([sys.executable, "-m", "pytest", *PYTEST, *chosen]))
    whole = {call: n for call, n in calls_in("whole-calls").items() if call.startswith("float16")}
    assert calls_in("calls") == whole != {}


# Listens on a free port of the loopback interface, and serves one pytest-xdist worker there.
GATEWAY = """
import execnet.gateway_base, execnet.script.socketserver as server
server.execmodel = execnet.gateway_base.get_execmodel("thread")
listener = server.bind_and_listen(("127.0.0.1", 0), server.execmodel)
print("port", listener.getsockname()[1], flush=True)
server.startserver(listener, loop=False)
"""


@pytest.mark.usefixtures("copied")
def test_remote_workers_send_back_findings_and_cases(folder):
    opconform("known", "2")  # one of the two cells that fail
    homes, servers, gateways = [folder / "far", folder / "farther"], [], []
    (log := folder / "calls").mkdir()
    try:
        for home in homes:
            home.mkdir()
            command, environment = (
                [sys.executable, "-c", GATEWAY],
                {**os.environ, "CALLS": str(log)},
            )
            server = subprocess.Popen(
                command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True
            )
            servers.append(server)
            port = next(line for line in server.stdout if line.startswith("port")).split()[1]
            gateways += ["--tx", f"socket=127.0.0.1:{port}//chdir={home}"]
        words = ["pytest", *PYTEST, "--dist=load", *gateways, "--conform-known=known.toml"]
        said = shell(shlex.join(words), exits=1)
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert "1 xfailed" in said
    cells, whole = cells_in("opconform-results"), cells_in("whole")
    assert cells.pop("prelu-float32")["status"] == "known"
    assert cells == {name: each for name, each in whole.items() if name != "prelu-float32"}
    case = cells["prelu-float16"]["findings"][0]["case"]
    assert (
        Path("opconform-results/cases", case).read_text() == Path("whole/cases", case).read_text()
    )
    assert not [path for home in homes for path in home.glob("opconform-results")]
    assert {path.name for path in log.iterdir()} <= {"0", "1"}


def test_each_worker_has_its_number(folder):
    Path("numbered.py").write_text(
        "import os, opconform\n"
        "open('worker-' + os.environ['OPCONFORM_WORKER'], 'w').close()\n"
        "backend = opconform.Backend('numbered')\n"
    )
    opconform("run", "--backend=numbered.py", "--op=prelu", "-n", 2, exits=5)
    assert sorted(path.name for path in folder.glob("worker-*")) == ["worker-0", "worker-1"]
    for path in folder.glob("worker-*"):
        path.unlink()
    flags = "--conform-backend=numbered.py --conform-op=prelu -n 2"
    shell(f"pytest --pyargs opconform.conformance {flags}", exits=5)
    assert sorted(path.name for path in folder.glob("worker-*")) == ["worker-0", "worker-1"]
