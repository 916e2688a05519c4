"""Joins the shards of a run."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

from opconform.reports.results import Cell, Results, Shard
from opconform.reports.runs import Loaded, Run, first_difference, identity_of, merged_facts
from opconform.reports.sweeps import concluded, joined
from opconform.spec.errors import UsageError

type _Part = tuple[Path, Results, Shard]


def whole_command(results: Results) -> str:
    """The command of all the shards together."""
    return re.sub(r" --shard \d+/\d+$", "", results.command)


def _whole_sweep(shards: list[Cell]) -> Cell:
    whole = reduce(joined, shards)
    assert whole.sweep is not None
    if any(cell.name != whole.name for cell in shards):
        raise UsageError("The shards of a sweep must all have the same cell.")
    trouble = next((cell.reason for cell in shards if cell.status == "error"), "")
    return concluded(whole, whole.sweep.parts, trouble)


def _check_one_run(shards: list[_Part]) -> _Part:
    """Returns a shard that is like most of them: the odd one out is the one to blame."""
    identities = [
        {"number of shards": str(shard.count), **shard.run, **identity_of(results)}
        for _, results, shard in shards
    ]
    usual = max(identities, key=lambda identity: (identities.count(identity), len(identity)))
    typical = shards[identities.index(usual)]
    for (path, _, shard), identity in zip(shards, identities, strict=True):
        if name := first_difference(identity, usual):
            raise UsageError(
                f"Shard {shard.index}/{shard.count} ({path}) is from another run than "
                f"{typical[0]}: its {name} is {identity[name]}, not {usual[name]}."
            )
    return typical


def _files_by_index(shards: list[_Part], count: int) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for path, _, shard in shards:
        if shard.index in files:
            absent = sorted({*range(1, count + 1)} - {each.index for *_, each in shards})
            gap = f" Shard {absent[0]}/{count} is missing." if absent else ""
            raise UsageError(
                f"Shard {shard.index}/{count} is given twice: as {files[shard.index]} "
                f"and as {path}.{gap}"
            )
        files[shard.index] = path
    return files


def _cells(shards: list[_Part], whole: Shard, given: Container[int]) -> list[Cell]:
    present = [cell for _, results, _ in shards for cell in results.cells]
    if swept := [cell for cell in present if cell.sweep]:
        present = [_whole_sweep(swept)]
    finished, cells = {cell.name: cell for cell in present}, []
    for place, planned in enumerate(whole.planned):
        index, blank = place % whole.count + 1, Cell(*planned)
        lack = "left it out" if index in given else "is missing"
        blank.reason = f"Shard {index}/{whole.count} {lack}."
        cells.append(finished.get(blank.name, blank))
    return cells


def joined_shards(loaded: Sequence[Loaded]) -> Run:
    """Raises UsageError unless they are different shards of one run."""
    shards = [(path, results, results.shard) for path, results in loaded if results.shard]
    _, typical, whole = _check_one_run(shards)
    files = _files_by_index(shards, whole.count)
    in_order = [results for _, results, _ in sorted(shards, key=lambda each: each[2].index)]
    merged = replace(
        typical,
        cells=_cells(shards, whole, files),
        environment=reduce(merged_facts, (results.environment for results in in_order)),
        command=whole_command(typical),
        started=min(results.started for results in in_order),
        shard=None,
    )
    gaps = [
        f"Shard {index}/{whole.count} of {merged.backend} is missing. To run it: "
        f"{merged.command} --shard {index}/{whole.count}"
        for index in range(1, whole.count + 1)
        if index not in files
    ]
    return Run(merged, list(files.values()), gaps)
