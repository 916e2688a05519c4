"""Facts about the machine and the libraries, for the results."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import opconform


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def host_environment() -> dict[str, str]:
    return {
        "opconform": opconform.__version__,
        "python": platform.python_version(),
        **{library: version(library) for library in ("numpy", "ml_dtypes", "hypothesis")},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
    }
