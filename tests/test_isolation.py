"""What a kernel does to its process costs a case, and never the run or the reference."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import opconform
from opconform.backends.float_mode import FloatMode, oddities
from opconform.backends.runner import Invocation, Runner
from opconform.conformance.cases.placing import place
from opconform.conformance.cases.space import Space
from opconform.conformance.crashes import confirmed
from opconform.conformance.examiner import Examiner
from opconform.conformance.processes.child import Child, Lost
from opconform.conformance.processes.isolation import IsolatedRunner
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import BFLOAT16, FLOAT32
from opconform.spec.precision import Precision
from tests.kernels import plain, troubled
from tests.shell import CHECKOUT, cells_in, shell

needs_flushing = pytest.mark.skipif(not troubled.FLUSH_BIT, reason="unknown control register")
TWO_CELLS = "--op channel_shuffle --dtype float64 --dtype float32 --effort quick"


@pytest.fixture
def kernels(folder):
    shutil.copytree(CHECKOUT / "tests" / "kernels", folder / "tests" / "kernels")
    (folder / "tests" / "__init__.py").touch()


@pytest.fixture
def child():
    with contextlib.closing(Child(os.environ)) as started:
        started.call("importlib:import_module", "builtins", timeout=300)
        yield started


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("backend", "symptom"),
    [
        ("segfaults", "SIGSEGV"),
        ("exits", "exited with status 0"),
        ("hangs", "hung"),
        pytest.param("flushes", "flush-to-zero", marks=needs_flushing),
    ],
)
def test_harm_is_one_finding_and_the_run_goes_on(backend, symptom):
    source = f"tests.kernels.troubled:{backend}"
    shell(f"opconform run --backend {source} {TWO_CELLS} -n 1 --timeout 8", exits=1)
    harmed, later = cells_in().values()
    (finding,) = harmed["findings"]
    assert finding["kind"] == "crash"
    assert symptom in finding["message"]
    assert "NHWC" in finding["message"]
    assert "did not repeat" not in finding["message"]
    assert harmed["cases"] >= 10
    assert later["status"] == "pass"


@pytest.mark.usefixtures("kernels")
def test_an_exit_of_zero_does_not_pass_under_pytest():
    flags = (
        TWO_CELLS.replace("--", "--conform-") + " --conform-backend tests.kernels.troubled:exits"
    )
    assert "1 failed, 1 passed" in shell(f"pytest --pyargs opconform.conformance {flags}", exits=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_every_cell_and_leaves_no_process(folder, stop):
    os.mkfifo("started")
    (folder / "stuck.py").write_text(
        "import opconform, time\n"
        "backend = opconform.Backend('stuck')\n"
        "@backend.kernel('channel_shuffle')\n"
        "def kernel(x, **attributes):\n"
        "    open('started', 'wb', 0).write(b'.')\n"
        "    time.sleep(3600)\n"
    )
    started = os.open("started", os.O_RDONLY | os.O_NONBLOCK)
    with subprocess.Popen(
        f"opconform run --backend stuck.py {TWO_CELLS} -n 1".split(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as run:
        assert select.select([started], [], [], 300)[0]
        descendants = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        assert run.wait(300) == 1
    os.close(started)
    assert [cell["status"] for cell in cells_in().values()] == ["not_run"] * 2
    for process in descendants:
        wait_for_the_end_of(process)


def wait_for_the_end_of(process):
    """An orphan stays a zombie where nothing reaps it, as in many containers."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.1)
        pytest.fail(f"{process} is still running")


@needs_flushing
@pytest.mark.usefixtures("folder")
def test_check_reports_flushing_and_undoes_it():
    kernel = troubled.shuffle_that(troubled.flush_to_zero)
    with pytest.raises(opconform.Nonconformance, match="flush-to-zero") as failure:
        opconform.check("channel_shuffle", kernel, dtypes=["float32"], effort="quick")
    assert [finding.kind for finding in failure.value.findings] == ["crash"]
    assert not oddities()


@needs_flushing
@pytest.mark.usefixtures("folder")
def test_a_caller_that_flushes_does_not_blind_the_reference():
    mode = FloatMode()
    troubled.flush_to_zero()
    try:
        with pytest.raises(opconform.Nonconformance, match="flush_subnormals=True"):
            opconform.check("prelu", plain.prelu, dtypes=["float32"])
        opconform.check("prelu", plain.prelu, dtypes=["float32"], flush_subnormals=True)
        assert oddities() == {"flush-to-zero"}
    finally:
        mode.restore()


def test_arrays_of_every_size_cross_to_a_child_and_back(child):
    rng = np.random.default_rng(0)
    for size in (0, 1, 5000, 2**21, 5000):
        sent = [rng.standard_normal((2, size)).astype(BFLOAT16.numpy)[::-1].T, rng.random(size)]
        for got, right in zip(child.call("list", sent), sent, strict=True):
            assert (got.dtype, got.shape) == (right.dtype, right.shape)
            assert got.tobytes() == right.tobytes()
            assert got.flags.writeable


@pytest.mark.skipif(sys.platform != "linux", reason="needs real-time signals")
def test_a_signal_without_a_name_is_reported_with_the_last_output(child):
    number = signal.SIGRTMIN + 1
    code = f"import os; print('in my_runner.py'); os.kill(os.getpid(), {number})"
    with pytest.raises(Lost, match=rf"(?s)signal {number}.*in my_runner"):
        child.call("exec", code, {}, timeout=300)


def test_endless_output_does_not_fill_memory(child):
    code = (
        "import os, time\n"
        "os.write(1, bytes(2**24))\n"
        "while os.fstat(1).st_size >= 2**24:\n"
        "    time.sleep(0.05)\n"
    )
    assert child.call("exec", code, {}, timeout=60) is None


def test_a_crash_in_a_batch_belongs_to_its_case_and_loses_no_earlier_result():
    def kernel(x):
        if x.size == 3:
            os._exit(1)
        return -x

    backend = opconform.Backend("exits")
    backend.kernel("negative")(kernel)
    inputs = [np.arange(size, dtype=np.float32) for size in (2**15, 2**14, 3, 4)]
    cases = [[Invocation((place(x, "contiguous"),), {})] for x in inputs]
    with contextlib.closing(IsolatedRunner(Settings(), backend=backend)) as runner:
        (first,), (second,), (third,) = runner.start(0, cases)
        (fourth,) = runner.run(0, cases[3])
    assert "exited with status 1" in third.crash
    for outcome, x in zip((first, second, fourth), inputs[:2] + inputs[3:], strict=True):
        assert np.array_equal(outcome.results[0], -x)


def test_a_child_that_has_stopped_reading_is_a_hang_however_much_it_is_sent(child):
    psutil.Process(child.call("eval", "__import__('os').getpid()", {}, timeout=300)).suspend()
    with pytest.raises(Lost, match="hung"):
        child.call("len", bytes(2**22), timeout=0.1)


@needs_flushing
def test_a_kernel_that_flushes_and_then_raises_spoils_its_process():
    backend = opconform.Backend("both")
    backend.kernel("negative")(lambda x: troubled.flush_to_zero() or 1 / 0)
    with contextlib.closing(Runner(backend)) as runner:
        (outcome,) = runner.run(0, [Invocation((place(np.ones(1), "contiguous"),), {})])
    assert "ZeroDivisionError" in outcome.crash
    assert outcome.spoiled


def test_a_crash_that_does_not_repeat_points_to_the_earlier_calls(folder):
    calls, has_died = [], folder / "has-died"

    def kernel(x):
        calls.append(None)
        if len(calls) == 5 and not has_died.exists():
            has_died.touch()
            os._exit(1)
        return -x

    with pytest.raises(opconform.Nonconformance) as failure:
        opconform.check("negative", kernel, dtypes=["float32"], effort="quick", isolate=True)
    (finding,) = failure.value.findings
    assert "status 1. This did not repeat with the case alone in a new process." in finding.message
    assert "an earlier call" in finding.message
    assert "latest first: negative." in finding.message


def test_a_crash_that_repeats_is_not_traded_for_a_smaller_one_that_does_not():
    calls = []

    def kernel(x):
        if x.size == 9 or (calls and x.size == 2):
            os._exit(1)
        calls.append(None)
        return -x

    backend = opconform.Backend("exits")
    backend.kernel("negative")(kernel)
    space = Space(catalogue()["negative"], FLOAT32)
    with contextlib.closing(IsolatedRunner(Settings(), backend=backend)) as runner:
        examiner = Examiner(runner, 0, space)

        def crash_after_a_sound_call(size):
            plans = [space.described({"rank": 1, "columns": each}) for each in (1, size)]
            _, trial = (examiner.attempt(plan, Precision()) for plan in plans)
            return plans[1], trial, trial.failures[0]

        first, shrunk = map(crash_after_a_sound_call, (9, 2))
        assert confirmed(examiner, shrunk, first) is first


def test_a_call_that_lost_its_process_is_no_part_of_a_later_history():
    backend = opconform.Backend("exits")
    backend.kernel("negative")(lambda x: os._exit(1) if x.size == 1 else -x)
    space = Space(catalogue()["negative"], FLOAT32)
    fatal, sound, last = (space.described({"rank": 1, "columns": each}) for each in (1, 2, 3))
    with contextlib.closing(IsolatedRunner(Settings(), backend=backend)) as runner:
        examiner = Examiner(runner, 0, space)
        for plan in (fatal, sound, last):
            examiner.attempt(plan, Precision())
    assert examiner.history(last) == [sound]
