"""Runs the examples of one Markdown page in order, in the current folder.

python -m tests.examples_of_page PAGE
"""

import re
import sys
import textwrap
import types
from collections.abc import Iterator
from pathlib import Path

from tests.shell import shell

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"(?:#|//) file: (\S+)\n")


def examples(page: Path) -> Iterator[tuple[str, str]]:
    """Each example's sort (file, python or command) and text."""
    for _, language, body in _BLOCK.findall(page.read_text(encoding="utf-8")):
        body = textwrap.dedent(body)
        if _FILE.match(body):
            yield "file", body
        elif language == "python":
            yield "python", body
        elif language == "sh":
            lines = body.replace("\\\n", " ").splitlines()
            yield from (("command", x) for x in lines if x.startswith(("opconform ", "pytest ")))


def run(page: Path) -> None:
    sys.path.insert(0, str(Path.cwd()))
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    for number, (sort, text) in enumerate(examples(page)):
        if sort == "command":
            status = re.search(r"# exits (\d+)$", text)
            shell(text, exits=int(status[1]) if status else 0)
            continue
        path = Path(_FILE.match(text)[1] if sort == "file" else f"example_{number}.py")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        if sort == "python":
            script.__file__ = str(path.resolve())
            exec(compile(text, script.__file__, "exec"), vars(script))


if __name__ == "__main__":
    run(Path(sys.argv[1]))
