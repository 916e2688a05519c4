"""Writes a run's output folder."""

from pathlib import Path

from opconform.reports.junit import render_junit
from opconform.reports.page import render_page
from opconform.reports.results import Results
from opconform.spec.files import write_atomically


def write_reports(results: Results, folder: Path) -> None:
    write_atomically(folder / "results.json", results.to_json())
    write_atomically(folder / "junit.xml", render_junit(results))
    write_atomically(folder / "index.html", render_page(results))
