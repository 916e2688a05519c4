"""Reads survivors.toml, which says why each survivor survives."""

from pathlib import Path
from typing import Literal

import msgspec

Verdict = Literal["equivalent", "permitted", "out of reach"]


class Explanation(msgspec.Struct, forbid_unknown_fields=True):
    verdict: Verdict
    reason: str
    mutants: list[str]


def explanations() -> dict[str, Explanation]:
    """By the mutant's name."""
    text = Path(__file__).with_suffix(".toml").read_bytes()
    groups = msgspec.toml.decode(text, type=dict[str, list[Explanation]])["survivors"]
    return {name: group for group in groups for name in group.mutants}
