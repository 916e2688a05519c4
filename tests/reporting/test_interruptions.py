"""No way of ending a run loses a finished cell, or leaves a process or shared memory behind."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from opconform.conformance import record
from opconform.reports import files
from opconform.spec.files import write_atomically
from tests.reporting.runs import BACKEND, cells_in, opconform, statuses_in

OUT = "opconform-results"
RUN = ["run", f"--backend={BACKEND}", "--op=prelu", "--op=channel_shuffle", "--effort=quick"]
RUN += ["--dtype=float32", "--dtype=float16", "--timeout=600", "-n1"]
FINISHED = {"prelu-float32": "fail", "prelu-float16": "fail", "channel_shuffle-float32": "pass"}
LAST = "channel_shuffle-float16"


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def stuck(folder, monkeypatch):
    """A run that has finished three cells, and whose kernel sleeps in the fourth."""
    monkeypatch.setenv("FAULTS", "element waits")
    Path(OUT).mkdir()
    Path(OUT, "index.html").write_text("An earlier run passed.")
    run = subprocess.Popen([sys.executable, "-m", "opconform", *RUN])
    try:
        wait_until(lambda: Path("waiting").exists() or run.poll() is not None)
        children = psutil.Process(run.pid).children(recursive=True)
        assert len(children) == 2
        if sys.platform == "linux":  # memory that has no name ends with its processes
            mapped = [each.path for child in children for each in child.memory_maps()]
            assert not [path for path in mapped if path.startswith(("/dev/shm", "/SYSV"))]
        yield run, children
        wait_until(lambda: all(map(has_ended, children)))
        for each in cells_in(OUT).values():
            assert all(Path(OUT, "cases", found["case"]).exists() for found in each["findings"])
    finally:
        run.kill()
        run.wait()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_it_finished(stuck, ending):
    run, _ = stuck
    run.send_signal(ending)
    assert run.wait(300) == 1
    assert statuses_in(OUT) == {**FINISHED, LAST: "not_run"}
    assert "not_run" in Path(OUT, "index.html").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_a_killed_run_leaves_its_checkpoint(stuck):
    run, _ = stuck
    wait_until(lambda: Path(OUT, "results.json").exists())
    wait_until(lambda: FINISHED.items() <= statuses_in(OUT).items())
    run.kill()
    run.wait()
    assert not Path(OUT, "index.html").exists()
    assert "1 not_run" in opconform("report", OUT, "--out", OUT, exits=1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child with its parent")
def test_a_killed_worker_costs_one_cell(stuck):
    run, children = stuck
    next(child for child in children if child.ppid() == run.pid).kill()
    assert run.wait(300) == 1
    assert statuses_in(OUT) == {**FINISHED, LAST: "error"}
    assert "SIGKILL" in cells_in(OUT)[LAST]["reason"]


@pytest.mark.parametrize("room_elsewhere", [True, False])
def test_a_full_disk_loses_no_finished_cell(folder, monkeypatch, room_elsewhere):
    def write(path, text):
        after_first = Path(OUT, "results.json").exists()
        if after_first and (path.parts[0] == OUT or not room_elsewhere):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_atomically(path, text)

    monkeypatch.setenv("FAULTS", "element")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for module in (record, files):
        monkeypatch.setattr(module, "write_atomically", write)
    said = opconform(*RUN, exits=2)
    assert "No space left" in said
    assert "2 pass, 2 fail" in said
    assert statuses_in(OUT)["prelu-float32"] == "fail"
    if room_elsewhere:
        (spare,) = folder.glob(f"{OUT}-*")
        assert statuses_in(spare) == {**FINISHED, LAST: "pass"}
        assert len([*spare.glob("cases/*")]) == 2
        assert f"opconform replay {spare}/cases/" in said


def test_a_backend_that_cannot_load_leaves_the_last_results_alone(folder):
    Path(OUT).mkdir()
    Path(OUT, "results.json").write_text("earlier")
    opconform("run", "--backend=absent.py", "-n1", exits=2)
    assert Path(OUT, "results.json").read_text() == "earlier"
