"""Every documented example runs, and every link between pages leads somewhere."""

import re
import shlex
import shutil
import sys

import pytest

from opconform.spec.dtypes import EVERY_FLOAT
from opconform.spec.tolerances import Primitive
from tests.examples_of_page import examples
from tests.shell import CHECKOUT, shell

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def run_examples(page, *, exits=0):
    # The checkout comes last on the path, so that a page's own files can have any name.
    start = "import sys, runpy; sys.path.append(sys.argv.pop()); "
    start += "runpy.run_module('tests.examples_of_page', run_name='__main__')"
    return shell(shlex.join([sys.executable, "-c", start, str(page), str(CHECKOUT)]), exits=exits)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=pytest.mark.paddle if page.stem == "paddle" else ())
        for page in PAGES
        if any(examples(page))
    ],
)
def test_examples_run(page, folder):
    for name in ("conformance", "examples"):
        if re.search(rf"pytest {name}|\b{name}/", "".join(text for _, text in examples(page))):
            shutil.copytree(CHECKOUT / name, folder / name)
    run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("last_block", "complaint"),
    [
        ("python\nassert x == 2, 'x is not two'", "x is not two"),
        ("sh\nopconform lisst", "exited 2"),
    ],
)
def test_a_broken_example_is_noticed(folder, last_block, complaint):
    blocks = ["python\n# file: one.py\nx = 1", "python\nfrom one import x", last_block]
    (folder / "page.md").write_text("".join(f"```{block}\n```\n" for block in blocks))
    assert complaint in run_examples(folder / "page.md", exits=1)


def test_the_tolerance_table_is_the_one_in_force():
    page = (CHECKOUT / "docs" / "verdict.md").read_text(encoding="utf-8")
    rows = [f"| {dtype} | 2^-{dtype.digits} | {dtype.compute} |" for dtype in EVERY_FLOAT]
    rows += [f"| {step.name.lower()} | {step.value:g} |" for step in Primitive]
    assert [row for row in rows if row not in page] == []
