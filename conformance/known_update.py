"""Adds a run's findings to a known-failures file, and keeps what its owner wrote there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from opconform.conformance.known_file import TABLE, WHAT, read_known
from opconform.conformance.toml_files import read_text
from opconform.reports.files import stored_case_text
from opconform.reports.results import Cell, Finding, Results
from opconform.spec.files import write_atomically

HEADING = """\
# Known failures, for `opconform run --known`. An entry excuses failures of its kind in the cases
# that meet its conditions, for as long as its pinned case fails.
"""


@dataclass
class Update:
    added: int = 0
    stale: int = 0


def update_known(
    path: Path, results: Results, origin: Path, *, reason: str | None, prune: bool
) -> Update:
    """`origin` is the folder of the results. Their cases are copied, to outlive that folder."""
    present = read_known(path) if path.exists() else []
    document = tomlkit.parse(read_text(path, WHAT) if path.exists() else HEADING)
    tables = document.setdefault(TABLE, tomlkit.aot())  # or an array: known = []
    stale = {(entry.kind, Path(entry.case).name) for _, entry in results.stale}
    update, kept = Update(), []
    for place, entry in reversed(list(enumerate(present))):
        is_stale = (entry.kind, Path(entry.case).name) in stale
        update.stale += is_stale
        if is_stale and prune:
            del tables[place]
        else:
            kept.append((entry.kind, Path(entry.case).name, entry.when))
    cases = {}
    for cell in results.cells:
        for finding in cell.findings:
            name = Path(finding.case).name
            if (finding.kind, name, finding.when) not in kept:
                case = f"{path.stem}-cases/{name}"
                cases[case] = stored_case_text(finding, origin)
                table = _table(cell, finding, case, reason)
                tables.append(table if isinstance(tables, AoT) else _inline(table.unwrap()))
                update.added += 1
    for case, text in cases.items():
        write_atomically(path.parent / case, text)
    write_atomically(path, tomlkit.dumps(document))
    return update


def _table(cell: Cell, finding: Finding, case: str, reason: str | None) -> Any:
    table = tomlkit.table()
    table.update(op=cell.op, dtype=cell.dtype, kind=finding.kind, when=_inline(finding.when))
    table.update(reason=reason or finding.headline, case=case)
    table.trivia.indent = "\n"
    return table


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _inline(each) for name, each in value.items()})
    return table
