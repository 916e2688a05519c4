"""Decides which results files make one run: its shards, and its selections of cells."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations

from opconform.reports.results import Cell
from opconform.reports.runs import Loaded, Run, first_difference, identity_of, merged_facts
from opconform.reports.shards import joined_shards, whole_command
from opconform.spec.catalogue import catalogue


def gather(loaded: Sequence[Loaded]) -> list[Run]:
    """The results of each backend as one run, where they are parts of one."""
    # A run that was stopped before its backend loaded knows only what was typed for it.
    names = {whole_command(each): each.backend for _, each in loaded if each.environment}
    by_backend: dict[str, list[Loaded]] = {}
    for path, results in loaded:
        name = results.backend
        if not results.environment:
            name = names.get(whole_command(results), name)
        by_backend.setdefault(name, []).append((path, results))
    return [run for each in by_backend.values() for run in _merged(_whole_runs(each))]


def _are_disjoint(selections: Iterable[Iterable[object]]) -> bool:
    cells = [cell for selection in selections for cell in selection]
    return len(set(cells)) == len(cells)


def _whole_runs(loaded: list[Loaded]) -> list[Run]:
    by_selection: dict[tuple[object, ...], list[Loaded]] = {}
    for path, results in loaded:
        if results.shard:
            by_selection.setdefault(tuple(results.shard.planned), []).append((path, results))
    groups = list(by_selection.values())
    if not _are_disjoint(by_selection):  # a stray shard, which joining them all will name
        groups = [[each for group in groups for each in group]]
    unsharded = [Run(results, [path]) for path, results in loaded if not results.shard]
    return [*unsharded, *map(joined_shards, groups)]


def _merged(runs: list[Run]) -> list[Run]:
    """Runs that share a cell are to be compared, and stay apart."""
    selections = ([cell.name for cell in run.results.cells] for run in runs)
    if len(runs) == 1 or not _are_disjoint(selections):
        return runs
    for earlier, later in combinations(runs, 2):
        its, other = identity_of(later.results), identity_of(earlier.results)
        if name := first_difference(its, other):
            later.warnings.append(
                f"{later.files[0]} is not merged with {earlier.files[0]}: its {name} is "
                f"{its[name]}, not {other[name]}."
            )
            return runs
    parts = [run.results for run in runs]
    merged = replace(
        parts[0],
        cells=_in_catalogue_order(cell for part in parts for cell in part.cells),
        environment=reduce(merged_facts, (part.environment for part in parts)),
        command="; ".join(dict.fromkeys(part.command for part in parts)),
        started=min(part.started for part in parts),
    )
    files = [path for run in runs for path in run.files]
    return [Run(merged, files, [gap for run in runs for gap in run.gaps])]


def _in_catalogue_order(cells: Iterable[Cell]) -> list[Cell]:
    """A user's own operators come last."""
    listed = ((op.name, dtype.name) for op in catalogue().values() for dtype in op.dtypes)
    places = {cell: place for place, cell in enumerate(listed)}
    return sorted(cells, key=lambda cell: places.get((cell.op, cell.dtype), len(places)))
