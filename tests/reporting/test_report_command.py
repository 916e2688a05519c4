"""`opconform report`, the loader and the text renderers, on results that are made up."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from opconform.reports.baseline import compare
from opconform.reports.files import write_cases
from opconform.reports.loading import read_results
from opconform.reports.markdown import render_markdown
from opconform.reports.overview import Figure
from opconform.reports.results import Known, Shard
from opconform.spec.precision import Precision
from tests.reporting.runs import cell, opconform, results_of, saved
from tests.shell import CHECKOUT, shell

EXCUSED = [Known("wrong", {}, "upstream", "pinned.json")]


def declaring(**changes):
    made = cell("a")
    made.declared = [replace(made.declared[0], **changes)]
    return made


@pytest.mark.parametrize(
    ("before", "after", "sorts"),
    [
        (cell("a"), cell("a"), []),
        (cell("a", "wrong"), cell("a", "wrong"), []),
        (cell("a"), cell("a", "edge"), ["broke"]),
        (cell("a"), cell("a", "error"), ["broke"]),
        (cell("a", "edge"), cell("a", "crash"), ["broke"]),
        (cell("a", "wrong"), cell("a", "wrong edge"), ["broke"]),
        (cell("a", "crash"), cell("a", "edge"), []),
        (cell("a", "known", known=EXCUSED), cell("a", "wrong", known=EXCUSED), ["broke"]),
        (cell("a", "known", known=EXCUSED), cell("a", "wrong"), []),
        (cell("a", "wrong"), cell("a", "known", known=EXCUSED), ["now known"]),
        (cell("a", "wrong"), cell("a"), ["fixed"]),
        (cell("a", "wrong"), cell("a", "unsupported"), ["no longer tested"]),
        (cell("a"), cell("a", "not_run"), ["no longer tested"]),
        (cell("a"), cell("a", "inconclusive"), ["no longer tested"]),
        (cell("a"), cell("b"), ["no longer tested", "newly tested"]),
        (cell("a"), declaring(layouts=["contiguous"]), ["no longer tested"]),
        (cell("a"), declaring(only={"mode": ["'all'"]}), ["no longer tested"]),
        (cell("a"), declaring(precision=Precision(finite_only=True)), ["no longer tested"]),
        (cell("a"), cell("a", refused={"too large": 3}), ["no longer tested"]),
        (declaring(only={"mode": ["'all'"]}), cell("a"), []),
        (cell("a", "unsupported"), cell("a", "wrong"), ["newly tested"]),
    ],
)
def test_only_a_regression_or_lost_coverage_fails_against_a_baseline(folder, before, after, sorts):
    assert list(compare(results_of(before), results_of(after)).changes) == sorts
    old, new = saved("old", results_of(before)), saved("new", results_of(after))
    regressed = bool({"broke", "no longer tested"} & set(sorts))
    said = opconform("report", new, "--baseline", old, "--out", "out", exits=int(regressed))
    for text in (said, Path("out/index.html").read_text(), Path("out/summary.md").read_text()):
        assert all(f"1 {sort}" in text for sort in sorts)


def test_a_second_fault_of_the_same_kind_is_a_regression():
    twice = cell("a", "wrong wrong")
    twice.findings[1].choices = {"mode": "'element'"}
    assert compare(results_of(cell("a", "wrong")), results_of(twice)).regressed
    assert not compare(results_of(cell("a", "wrong"), seed=1), results_of(twice)).regressed


def test_runs_of_one_backend_with_no_cell_in_common_merge(folder):
    failing = cell("exp", "wrong", "float16")
    whole = saved("whole", replace(results_of(cell("mine"), failing), command="opconform run -a"))
    write_cases({failing.findings[0].case: "{}"}, whole.parent)
    for dtype, ops in (("float32", ["exp", "abs"]), ("bfloat16", ["exp", "log"])):
        planned = [(op, dtype, "made up") for op in ops]
        for index, op in enumerate(ops, 1):
            results = results_of(cell(op, dtype=dtype))
            saved(f"{dtype}-{index}", replace(results, shard=Shard(index, 2, {}, planned)))
    said = opconform(
        "report", whole, "float32-1", "bfloat16-1", "float32-2", "--out", "out", exits=1
    )
    assert "Shard 2/2 of made-up is missing" in said
    merged = read_results(Path("out/results.json"))
    assert [(each.name, each.status) for each in merged.cells] == [
        ("abs-float32", "pass"),
        ("exp-float32", "pass"),
        ("exp-float16", "fail"),
        ("exp-bfloat16", "pass"),
        ("log-bfloat16", "not_run"),
        ("mine-float32", "pass"),
    ]
    assert merged.command == "opconform run -a; opconform run"
    assert Path("out/cases/exp-wrong.json").exists()


@pytest.mark.parametrize(
    ("other", "warning"),
    [
        (results_of(cell("a"), cell("b")), False),
        (results_of(cell("b"), backend="another"), False),
        (results_of(cell("b"), seed=1), True),
    ],
)
def test_runs_that_are_no_parts_of_one_stay_side_by_side(folder, other, warning):
    said = opconform("report", saved("a", results_of(cell("a"))), saved("b", other), "--out", "out")
    assert len([*Path("out").glob("*/results.json")]) == 2
    assert ("not merged with a/results.json: its seed is 1, not 0" in said) == warning


def test_backends_side_by_side_get_a_folder_each_whatever_their_names(folder):
    names = ["../../up", "Same", "same"]
    paths = [saved(f"in{n}", results_of(cell("a"), backend=name)) for n, name in enumerate(names)]
    opconform("report", *paths, "--out", "out")
    pages = sorted(str(path) for path in Path("out").glob("*/index.html"))
    assert pages == ["out/same-2/index.html", "out/same/index.html", "out/up/index.html"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "is empty"),
        (lambda text: "<html>", "is not JSON"),
        (lambda text: "[" * 100_000, "is not JSON"),
        (lambda text: "[]", "no format number"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade opconform"),
        (lambda text: text.replace('"pass"', '"fine"'), "$.cells[0].status"),
        (lambda text: text.replace('"strict"', '"lax"'), "Unknown precision"),
        (lambda text: text.replace('"worst_ulp": 0.0', '"worst_ulp": NaN'), "valid results"),
        (lambda text: text.replace('"op": "b"', '"op": "a"'), "a-float32 twice"),
    ],
)
def test_unusable_results_get_a_clear_message(folder, spoil, complaint):
    path = saved("in", results_of(cell("a"), cell("b")))
    path.write_text(spoil(path.read_text()))
    said = opconform("report", path, "--out", "out", exits=2)
    assert complaint in said
    assert str(path) in said
    assert not Path("out").exists()


def test_results_read_back_as_they_were_written(folder):
    results = results_of(cell("a", "wrong", error_by_input=[(-1, 0.5, 1.0)], known=EXCUSED))
    assert read_results(saved("in", results)) == results


def test_the_published_schema_is_current():
    published = json.loads((CHECKOUT / "docs/results.schema.json").read_text())
    remedy = "opconform report --schema > docs/results.schema.json"
    assert json.loads(opconform("report", "--schema")) == published, remedy


def test_markup_stays_text_in_markdown_and_junit(folder):
    markup = "<img src=x> [a](b) **c** | `d` ```\n# e \x1b[2J"
    failing = cell("a", "wrong")
    failing.findings[0].message = markup
    results = results_of(failing, cell(markup, "not_run", reason=markup), backend=markup)
    page = MarkdownIt().enable("table").render(render_markdown(results))
    assert not [tag for tag in ("<img", "<a ", "<strong>c", "<h1", "\x1b") if tag in page]
    assert page.count("<td>") == 5
    opconform("report", saved("in", results), "--out", "out", exits=1)
    assert "<img src=x>" in ElementTree.parse("out/junit.xml").find(".//failure").text


def test_a_locale_that_lacks_a_character_gets_an_escape(folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    saved("in", results_of(cell("a"), backend="Σ"))
    assert "\\u03a3: 1 pass" in shell("opconform report in --out out")


def test_a_large_run_has_a_short_summary(folder):
    cells = [cell(f"op{n}", ("wrong", "unsupported", *["pass"] * 8)[n % 10]) for n in range(400)]
    said = opconform("report", saved("in", results_of(*cells)), "--out", "out", exits=1)
    assert len(said.splitlines()) < 55
    assert "320 of 400 operators have no findings" in said
    assert "The report has 25 more cells" in Path("out/summary.md").read_text()


def test_a_figure_is_never_rounded_to_all_or_none():
    figures = [Figure(999, 1000), Figure(1, 1000), Figure(5, 5), Figure(0, 0)]
    assert [figure.percent for figure in figures] == [">99%", "<1%", "100%", "none"]
