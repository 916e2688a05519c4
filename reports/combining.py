"""Makes one output folder from the results of earlier runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from opconform.reports.baseline import Comparison, compare
from opconform.reports.files import (
    point_cases_at,
    stored_case_text,
    write_cases,
    write_reports,
    writing_to,
)
from opconform.reports.loading import read_results, results_file
from opconform.reports.markdown import render_markdown_comparison
from opconform.reports.merging import gather
from opconform.reports.page import render_comparison
from opconform.reports.runs import Run
from opconform.reports.text import counted
from opconform.spec.errors import UsageError
from opconform.spec.files import write_atomically


@dataclass
class Reported:
    run: Run
    folder: Path
    comparison: Comparison | None = None


def combine(files: Sequence[Path], baseline: Path | None, out: Path) -> list[Reported]:
    """One run goes in `out` itself. Several get a folder each, and a page that compares them."""
    loaded = [(path, read_results(path)) for path in map(results_file, files)]
    runs = gather(loaded)
    folders = [out] if len(runs) == 1 else [out / name for name in _folder_names(runs)]
    reported = [*map(Reported, runs, folders)]
    inputs = [path for path, _ in loaded]
    if baseline:
        inputs.append(results_file(baseline))
        _compare_with(inputs[-1], reported)
    for each in reported:
        _refuse_to_overwrite(each, inputs)
    with writing_to(out):
        for each in reported:
            _carry_cases(each)
            write_reports(each.run.results, each.folder, each.comparison)
        if len(reported) > 1:
            named = {each.folder.name: each.run.results for each in reported}
            write_atomically(out / "index.html", render_comparison(named))
            write_atomically(out / "summary.md", render_markdown_comparison(named))
    return reported


def _folder_names(runs: list[Run]) -> list[str]:
    names: list[str] = []
    for run in runs:
        stem = "-".join(re.findall("[a-z0-9_]+", run.results.backend.lower()))[:40] or "backend"
        numbered = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        names.append(next(name for name in numbered if name not in names))
    return names


def _compare_with(path: Path, reported: list[Reported]) -> None:
    baseline = read_results(path)
    alike = [each for each in reported if each.run.results.backend == baseline.backend]
    if len(reported) > 1 and not alike:
        raise UsageError(f"The baseline is of {baseline.backend}, and none of these results is.")
    if baseline.shard and baseline.shard.count > 1:
        raise UsageError(f"The baseline {path} is only one shard. Merge its run first.")
    for each in alike or reported:
        each.comparison = compare(baseline, each.run.results)


def _refuse_to_overwrite(reported: Reported, inputs: list[Path]) -> None:
    """Rendering one run's results again in place loses nothing. Anything else would."""
    target = (reported.folder / "results.json").resolve()
    own = [path.resolve() for path in reported.run.files]
    again = own == [target] and not reported.run.gaps
    if target in map(Path.resolve, inputs) and not again:
        raise UsageError(f"The report would replace its own input {target}. Give another --out.")


def _carry_cases(reported: Reported) -> None:
    """Copies the stored cases, so that the replay commands work from the new folder."""
    results = reported.run.results
    carried, lost = set(), 0
    for cell in results.cells:
        for finding in cell.findings:
            # A case's name has its checksum, so any shard's copy will do.
            folders = [path.parent for path in reported.run.files]
            having = (x for x in folders if (x / "cases" / Path(finding.case).name).exists())
            try:
                text = stored_case_text(finding, next(having, folders[0]))
            except UsageError:
                lost += 1
                continue
            write_cases({finding.case: text}, reported.folder)
            carried.add(Path(finding.case).name)
    point_cases_at(reported.folder, results, carried)
    if lost:
        note = (
            f"Not copied: {counted(lost, 'stored case')}, missing from cases/ beside the results."
        )
        reported.run.warnings.append(note)
