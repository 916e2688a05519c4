"""Reads survivors.toml, which says why each surviving mutant is a right kernel."""

from pathlib import Path
from typing import Literal

import msgspec


class Explanation(msgspec.Struct, forbid_unknown_fields=True):
    verdict: Literal["equivalent", "permitted"]
    reason: str
    mutants: list[str]


def explanations() -> dict[str, Explanation]:
    """By the mutant's name."""
    text = Path(__file__).with_suffix(".toml").read_bytes()
    groups = msgspec.toml.decode(text, type=dict[str, list[Explanation]])["survivors"]
    return {name: group for group in groups for name in group.mutants}
