"""Joins the shards of a run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

from opconform.reports.results import Cell, Results, Shard
from opconform.reports.sweeps import concluded, joined
from opconform.spec.errors import UsageError

_VERSION = re.compile(r"v?\d+\.\d+\S*")
_OR = " | "


@dataclass
class Run:
    """A whole run, the files that it came from, and the shards that it lacks."""

    results: Results
    files: list[Path]
    gaps: list[str] = field(default_factory=list)


def merged_facts(facts: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    """The environments of two machines or workers, with both answers where they differ."""
    merged = dict(facts)
    for name, fact in more.items():
        if merged.setdefault(name, fact) != fact:
            merged[name] = _OR.join(dict.fromkeys(merged[name].split(_OR) + fact.split(_OR)))
    return merged


def gather(loaded: Sequence[tuple[Path, Results]]) -> list[Run]:
    """The shards of each backend as one run, and all other results as they are."""
    # A shard that was stopped before its backend loaded knows only what was typed for it.
    names = {_typed(results): results.backend for _, results in loaded if results.environment}
    groups: dict[object, list[tuple[Path, Results]]] = {}
    for place, (path, results) in enumerate(loaded):
        name = results.backend if results.environment else names.get(_typed(results))
        groups.setdefault(name if results.shard else place, []).append((path, results))
    return [
        _merged(group) if group[0][1].shard else Run(group[0][1], [group[0][0]])
        for group in groups.values()
    ]


def _typed(results: Results) -> str:
    return re.sub(r" --shard \d+/\d+$", "", results.command)


def _identity(results: Results, shard: Shard) -> dict[str, str]:
    """Machines may differ in their hardware, but not in what they were to test."""
    versions = {
        f"version of {name}": fact
        for name, fact in results.environment.items()
        if _VERSION.fullmatch(fact) and name != "python" and "driver" not in name
    }
    stated = {"seed": str(results.seed), "effort": results.effort}
    return {"number of shards": str(shard.count), **shard.run, **stated, **versions}


def _whole_sweep(shards: list[Cell]) -> Cell:
    whole = reduce(joined, shards)
    assert whole.sweep is not None
    if any(cell.name != whole.name for cell in shards):
        raise UsageError("The shards of a sweep must all have the same cell.")
    trouble = next((cell.reason for cell in shards if cell.status == "error"), "")
    return concluded(whole, whole.sweep.parts, trouble)


def _merged(group: list[tuple[Path, Results]]) -> Run:
    shards = [(path, results, results.shard) for path, results in group if results.shard]
    identities = [_identity(results, shard) for _, results, shard in shards]
    # The odd one out is the one to blame.
    usual = max(identities, key=lambda identity: (identities.count(identity), len(identity)))
    like, first, whole = shards[identities.index(usual)]
    given: dict[int, Path] = {}
    for (path, _, shard), identity in zip(shards, identities, strict=True):
        for name in (name for name in usual if identity.get(name, usual[name]) != usual[name]):
            raise UsageError(
                f"Shard {shard.index}/{shard.count} ({path}) is from another run than {like}: "
                f"its {name} is {identity[name]}, not {usual[name]}."
            )
        if shard.index in given:
            absent = sorted({*range(1, whole.count + 1)} - {s.index for *_, s in shards})
            gap = f" Shard {absent[0]}/{whole.count} is missing." if absent else ""
            raise UsageError(
                f"Shard {shard.index}/{shard.count} is given twice: as {given[shard.index]} "
                f"and as {path}.{gap}"
            )
        given[shard.index] = path
    finished = {cell.name: cell for _, results, _ in shards for cell in results.cells}
    if swept := [cell for _, results, _ in shards for cell in results.cells if cell.sweep]:
        finished = {swept[0].name: _whole_sweep(swept)}
    cells = []
    for place, planned in enumerate(whole.planned):
        index, blank = place % whole.count + 1, Cell(*planned)
        lack = "left it out" if index in given else "is missing"
        blank.reason = f"Shard {index}/{whole.count} {lack}."
        cells.append(finished.get(blank.name, blank))
    environment: dict[str, str] = {}
    for _, results, _ in sorted(shards, key=lambda each: each[2].index):
        environment = merged_facts(environment, results.environment)
    started = min(results.started for _, results, _ in shards)
    merged = replace(first, cells=cells, environment=environment, started=started, shard=None)
    merged.command = _typed(first)
    gaps = [
        f"Shard {index}/{whole.count} of {first.backend} is missing. To run it: "
        f"{merged.command} --shard {index}/{whole.count}"
        for index in range(1, whole.count + 1)
        if index not in given
    ]
    return Run(merged, list(given.values()), gaps)
