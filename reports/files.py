"""Writes a run's output folder. Stored cases of earlier runs stay: a file may pin them."""

import shlex
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from opconform.reports.baseline import Comparison
from opconform.reports.junit import render_junit
from opconform.reports.markdown import render_markdown
from opconform.reports.page import render_page
from opconform.reports.results import Finding, Results
from opconform.spec.errors import UsageError
from opconform.spec.files import write_atomically

RENDERED = ("junit.xml", "summary.md", "index.html")  # from results.json


def write_reports(results: Results, folder: Path, comparison: Comparison | None = None) -> None:
    write_atomically(folder / "results.json", results.to_json())
    write_atomically(folder / "junit.xml", render_junit(results))
    write_atomically(folder / "summary.md", render_markdown(results, comparison))
    write_atomically(folder / "index.html", render_page(results, comparison))


def write_cases(cases: Mapping[str, str], folder: Path) -> None:
    for name, text in cases.items():
        write_atomically(folder / "cases" / Path(name).name, text)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write to {path}: {error.strerror}.") from None


def stored_case_text(finding: Finding, origin: Path) -> str:
    """The finding's case, from beside its results, which may have been moved since the run."""
    path = origin / "cases" / Path(finding.case).name
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, ValueError):
        raise UsageError(f"Cannot read {path}. Keep cases/ beside results.json.") from None


def point_cases_at(folder: Path, results: Results, names: Container[str]) -> None:
    """Makes the findings whose cases have these names refer to the copies in `folder`."""
    for finding in (finding for cell in results.cells for finding in cell.findings):
        if (name := Path(finding.case).name) in names:
            moved = str(folder / "cases" / name)
            word = shlex.quote(f"./{moved}" if moved.startswith("-") else moved)
            for old in (f"./{finding.case}", finding.case):
                before = f"opconform replay {shlex.quote(old)}"
                if finding.replay.startswith(before):
                    finding.replay = f"opconform replay {word}{finding.replay[len(before) :]}"
                    break
            finding.case = moved
