"""Ways to get results: from the command line, in this process, and made up."""

import json
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from opconform.backends.runner import Runner
from opconform.cli import main
from opconform.conformance.cell import run_cell
from opconform.conformance.known_file import read_known
from opconform.conformance.settings import Settings
from opconform.reports.files import write_cases
from opconform.reports.results import NO_KERNEL, Cell, Declared, Finding, Results
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import FLOAT32
from opconform.spec.layouts import LAYOUTS
from opconform.spec.precision import STRICT
from opconform.spec.tolerances import tolerance_table
from tests.reporting import switchable

BACKEND = switchable.__file__


def opconform(*words, exits=0):
    """Runs a command in this process, and returns all that it printed."""
    result = CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def examined(op="prelu", *, backend=switchable.backend, known=None, dtype=FLOAT32, **settings):
    """One cell, run in this process and written to the folder `out`."""
    entries = read_known(known) if known else ()
    with closing(Runner(backend)) as runner:
        settings = Settings(backend=BACKEND, out="out", **settings)
        finished = run_cell(runner, operator_named(op), dtype, settings, entries)
    write_cases(finished.cases, Path("out"))
    saved("out", results_of(finished.cell))
    return finished.cell


def cell(op, verdict="pass", dtype="float32", **fields):
    made = Cell(op, dtype, "made up", verdict)
    if verdict == "unsupported":
        made.reason = NO_KERNEL
    elif verdict not in ("not_run", "error", "inconclusive"):
        made.cases, made.elements = 10, 1000
        made.declared = [Declared(STRICT, [*LAYOUTS], {}, False, "")]
        if verdict not in ("pass", "known"):
            made.status = "fail"
            made.findings = [finding(op, kind) for kind in verdict.split()]
    vars(made).update(fields)
    return made


def finding(op, kind):
    case = f"cases/{op}-{kind}.json"
    return Finding(
        kind, f"{op} float32: {kind}. It is {kind}.", case, f"opconform replay {case}", {}
    )


def results_of(*cells, backend="made-up", seed=0):
    facts = {"processor": "an abacus", "numpy": "2.4.6"}
    return Results(backend, facts, seed, "quick", "opconform run", [*cells], "", tolerance_table())


def saved(folder, results):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "results.json").write_text(results.to_json())
    return Path(folder, "results.json")


def cells_in(folder):
    """Without what depends on the clock or on the output folder."""
    cells = json.loads(Path(folder, "results.json").read_text())["cells"]
    for each in cells:
        del each["seconds"]
        for found in each["findings"]:
            found["case"], found["replay"] = Path(found["case"]).name, ""
    return {f"{each['op']}-{each['dtype']}": each for each in cells}


def statuses_in(folder):
    return {name: each["status"] for name, each in cells_in(folder).items()}
