"""What a fresh process costs: a first `check`, the command line's answers, and the plugin."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.row import Row

IMPORT_OPINFO = "from torch.testing._internal.common_methods_invocations import op_db"
CHECK_PRELU = """
import {library} as xp
import opconform

def prelu(x, weight, *, mode, data_format):
    if mode == "channel" and data_format == "NCHW":
        weight = weight.reshape((len(weight),) + (1,) * (x.ndim - 2))
    return xp.where(x > 0, x, x * weight)

opconform.check("prelu", prelu, arrays="{library}", dtypes=["float32"])
"""
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
# Installing opconform installs these two projects, and so their plugins.
DEPENDENCIES = ("hypothesispytest", "xdist", "xdist.looponfail")


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def least_seconds(commands: list[list[str]], repeats: int, folder: str) -> list[float]:
    """Each Python command's least CPU time. They take turns, so that drift touches all alike."""

    def seconds(arguments: list[str]) -> float:
        before = _children_seconds()
        subprocess.run([sys.executable, *arguments], cwd=folder, stdout=subprocess.PIPE, check=True)
        return _children_seconds() - before

    rounds = [[seconds(arguments) for arguments in commands] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _first_check(folder: str) -> Iterator[Row]:
    scripts = [*(CHECK_PRELU.format(library=name) for name in ("numpy", "torch")), IMPORT_OPINFO]
    numpy, torch, peer = least_seconds([["-c", script] for script in scripts], 2, folder)
    work, theirs = "a fresh process to a passing `check` of prelu", "importing OpInfo's table"
    yield Row(f"{work}, float32, NumPy kernel", "CPU s", numpy, theirs, peer, target=2)
    yield Row("the same with a PyTorch kernel", "CPU s", torch, theirs, peer)


def _answers(folder: str) -> Iterator[Row]:
    words = ("--help", "list")
    times = least_seconds([["-m", "opconform", word] for word in words], 5, folder)
    for word, seconds in zip(words, times, strict=True):
        yield Row(f"`opconform {word}`", "CPU s", seconds, target=0.3)


def _plugin(folder: str) -> Iterator[Row]:
    Path(folder, "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    blocked = (), ("opconform",), ("opconform", *DEPENDENCIES)
    commands = [[*PYTEST, *(f"-pno:{name}" for name in names)] for names in blocked]
    whole, without, bare = least_seconds(commands, 9, folder)
    work = "what the plugin adds to an unrelated pytest run"
    yield Row(work, "CPU ms", 1000 * (whole - without), target=20)
    yield Row("the same with the plugins of Hypothesis and xdist", "CPU ms", 1000 * (whole - bare))


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (_first_check, _answers, _plugin):
            yield from rows(folder)
