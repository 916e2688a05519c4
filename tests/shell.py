"""Runs commands as a user types them."""

import json
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def shell(command: str, *, exits: int = 0, **options) -> str:
    """What the command printed, on either stream. Fails unless its exit status is `exits`."""
    done = subprocess.run(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=900,
        **options,
    )
    assert done.returncode == exits, f"{command}\nexited {done.returncode}:\n{done.stdout}"
    return done.stdout


def cells_in(folder: str | Path = "opconform-results") -> dict[str, dict]:
    cells = json.loads(Path(folder, "results.json").read_bytes())["cells"]
    return {f"{cell['op']}-{cell['dtype']}": cell for cell in cells}
