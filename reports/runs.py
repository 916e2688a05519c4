"""A run that is made of several results files, and what those must have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opconform.reports.results import Results

type Loaded = tuple[Path, Results]
_VERSION = re.compile(r"v?\d+\.\d+\S*")
_OR = " | "


@dataclass
class Run:
    """A whole run, and the files that it came from."""

    results: Results
    files: list[Path]
    gaps: list[str] = field(default_factory=list)  # the shards that it lacks
    warnings: list[str] = field(default_factory=list)


def merged_facts(facts: Mapping[str, str], more: Mapping[str, str]) -> dict[str, str]:
    """The environments of two machines or workers, with both answers where they differ."""
    merged = dict(facts)
    for name, fact in more.items():
        if merged.setdefault(name, fact) != fact:
            merged[name] = _OR.join(dict.fromkeys(merged[name].split(_OR) + fact.split(_OR)))
    return merged


def identity_of(results: Results) -> dict[str, str]:
    """Machines may differ in their hardware, but not in what they were to test."""
    versions = {
        f"version of {name}": fact
        for name, fact in results.environment.items()
        if _VERSION.fullmatch(fact) and name != "python" and "driver" not in name
    }
    return {"seed": str(results.seed), "effort": results.effort, **versions}


def first_difference(identity: Mapping[str, str], other: Mapping[str, str]) -> str | None:
    """Among what both state: a run that was stopped early knows no versions."""
    return next((name for name in other if identity.get(name, other[name]) != other[name]), None)
