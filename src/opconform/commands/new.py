"""opconform new"""

import re
import shutil
from pathlib import Path
from string import Template

import click

from opconform.spec.errors import UsageError

TEMPLATES = Path(__file__).parents[1] / "templates" / "new"
FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "src/$module/__init__.py": "backend.py.in",
    "tests/test_conformance.py": "test_conformance.py.in",
}
LONGEST_NAME = 40


def _check_name(name: str) -> None:
    from opconform.backends.names import BUILT_IN

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a backend. Start with a letter, and use letters and digits "
            "with single hyphens or underscores between them."
        )
    if len(name) > LONGEST_NAME:
        raise UsageError(f"A backend's name has at most {LONGEST_NAME} characters.")
    if name in BUILT_IN:
        raise UsageError(f"{name} is a built-in backend. Choose another name.")


def _write_package(folder: Path, name: str) -> None:
    # The prefix keeps a backend named "triton" or "class" from being imported as that.
    words = {"name": name, "module": f"opconform_{name.lower().replace('-', '_')}"}
    for place, template in FILES.items():
        path = folder / Template(place).substitute(words)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = Template((TEMPLATES / template).read_text(encoding="utf-8")).substitute(words)
        path.write_text(text, encoding="utf-8")


@click.command("new")
@click.argument("name")
def command(name: str) -> None:
    """Writes a working backend package, with its test, into the new folder NAME."""
    _check_name(name)
    folder = Path(name)
    try:
        folder.mkdir()
        try:
            _write_package(folder, name)
        except BaseException:
            shutil.rmtree(folder)
            raise
    except FileExistsError:
        raise UsageError(f"{name} already exists here, and was left as it is.") from None
    except OSError as error:
        raise UsageError(f"The folder {name} cannot be written: {error.strerror}.") from None
    click.echo(
        f"Wrote {name}/. Its README.md says how to add kernels. To try it:\n"
        f"  pip install -e ./{name}\n"
        f"  opconform run --backend {name}\n"
        f"  pytest {name}"
    )
