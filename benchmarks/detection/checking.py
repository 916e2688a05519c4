"""What a worker process does. It cannot be in `__main__`, which workers do not import."""

import contextlib
import importlib
import tempfile
import time

from threadpoolctl import threadpool_limits

from benchmarks.detection.table import Check
from tests.kernels import FAULTY, SOUND

JUDGES = {"opconform": "ours", "opinfo": "opinfo", "fixed": "fixed_shapes"}
BY_NAME = {entry.name: entry for entry in FAULTY + SOUND}


def checks_of(judge: str, names: list[str], seeds: list[int]) -> list[Check]:
    # Imported here, so that a run without the peers never loads PyTorch.
    complaint = importlib.import_module(f"benchmarks.detection.{JUDGES[judge]}").complaint
    checks = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        for entry in map(BY_NAME.get, names):
            for seed in seeds:
                start, found = time.process_time(), complaint(entry, seed)
                labels = entry.name, entry.batch, bool(entry.cause), entry.dtype_for(seed)
                checks.append(Check(judge, *labels, seed, found, time.process_time() - start))
    return checks
