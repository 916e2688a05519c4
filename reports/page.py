"""The results as one HTML page. Its script draws a cell's details when they are asked for."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2

from opconform.reports.baseline import REGRESSIONS, Comparison
from opconform.reports.overview import Overview, claims_of, shared_coverage
from opconform.reports.results import (
    INPUT_EXPONENTS,
    JUDGED,
    KINDS,
    NO_KERNEL,
    STATUSES,
    ULP_EDGES,
    Cell,
    Results,
    by_severity,
)
from opconform.reports.text import counted, describe_conditions, printable

# A mark for each verdict, so that colour never has to carry one.
VERDICTS = {
    "pass": ("✓", "Every judged element is within its bound."),
    "crash": ("C", "A signal, an exit, a hang or an exception."),
    "memory": ("M", "An input changed, or memory outside the result."),
    "wrong": ("W", "Wrong on ordinary values."),
    "edge": ("E", "Wrong only on special or extreme values."),
    "imprecise": ("I", "A wider precision declaration would pass."),
    "fail": ("✕", "The cell has a finding."),
    "known": ("K", "It fails only as the known-failures file says."),
    "unsupported": ("–", "No kernel, or it refused every case."),
    "inconclusive": ("?", "The cases could not show it right or wrong."),
    "error": ("!", "The suite failed, not the kernel."),
    "not_run": ("○", "The run ended before this cell."),
}


def render_page(results: Results, comparison: Comparison | None = None) -> str:
    details = {
        "ulpEdges": ULP_EDGES,
        "inputExponents": INPUT_EXPONENTS,
        "cells": {cell.name: _details(cell) for cell in results.cells},
    }
    return _rendered(
        "index.html",
        results=results,
        overview=Overview(results),
        comparison=comparison,
        troubled=[cell for cell in by_severity(results.cells) if _is_troubled(cell)],
        details=details,
    )


def render_comparison(runs: Mapping[str, Results]) -> str:
    """`runs` is keyed by the folder that has each one's own page."""
    families: dict[str, dict[tuple[str, str], dict[str, Cell]]] = {}
    for folder, results in runs.items():
        for cell in results.cells:
            row = families.setdefault(cell.family, {}).setdefault((cell.op, cell.dtype), {})
            row[folder] = cell
    overviews = {folder: Overview(results) for folder, results in runs.items()}
    dtypes = dict.fromkeys(dtype for results in runs.values() for dtype in results.dtypes)
    return _rendered(
        "comparison.html",
        runs=overviews,
        families=families,
        dtypes=dtypes,
        coverage=shared_coverage(runs),
    )


def _is_troubled(cell: Cell) -> bool:
    return bool(cell.findings) or cell.status in ("error", "inconclusive")


def _details(cell: Cell) -> dict[str, Any]:
    """What the script needs beyond the page's own text. Empty fields are left out."""
    fields = {
        **vars(cell),
        "status": None,
        "findings": None,
        "known": None,
        "sweep": cell.sweep_summary,
        "worst_ulp": float(f"{cell.worst_ulp:.3g}"),
        "worst_score": float(f"{cell.worst_score:.3g}"),
        "declared": [
            [
                "; ".join(claims_of(kernel) + ["fills out="] * kernel.out)
                or "strict, unrestricted",
                kernel.reason,
            ]
            for kernel in cell.declared
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _explained(message: str) -> list[tuple[str, str]]:
    """The lines of a finding after its headline, each with what it is about."""
    parts: list[tuple[str, str]] = []
    for line in message.split("\n")[1:]:
        line = line.removeprefix("  ")
        if labelled := re.match(r"(needs|where|cause): (.*)", line):
            label, line = labelled.groups()
        elif line.startswith("This case is right under"):
            label = "cause"
        else:
            label = "worst" if line.startswith("at [") else "smallest case"
            label = "output" if parts and label != "worst" and "after a" not in line else label
        if parts and parts[-1][0] == label:
            line = f"{parts.pop()[1]}\n{line}"
        parts.append((label, line))
    return parts


def _short_dtype(name: str) -> str:
    return re.sub(r"^float8_|fn$|(?<=f)loat|(?<=u)int|(?<=i)nt", "", name)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("opconform.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {
        "conditions": describe_conditions,
        "counted": counted,
        "explained": _explained,
        "short": _short_dtype,
        "thousands": "{:,}".format,
    }
    templates.globals |= {
        "VERDICTS": VERDICTS,
        "STATUSES": STATUSES,
        "KINDS": KINDS,
        "JUDGED": JUDGED,
        "NO_KERNEL": NO_KERNEL,
        "REGRESSIONS": REGRESSIONS,
    }
    return templates


def _rendered(template: str, **context: object) -> str:
    return printable(_templates().get_template(template).render(context))
