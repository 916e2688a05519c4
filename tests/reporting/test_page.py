"""Drives the page in a browser."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import Error, expect

from opconform.reports.results import Declared, Known
from opconform.spec.dtypes import DTYPES
from opconform.spec.precision import Precision
from tests.reporting.browser import chromium
from tests.reporting.runs import cell, examined, opconform, results_of, saved

MARKUP = "</script><!--<img src=x onerror='document.title=1'>\"&amp;{{7*7}}"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    try:
        with chromium() as launched:
            yield launched
    except Error as error:
        if shutil.which("chromium") or "Executable doesn't exist" not in str(error):
            raise
        pytest.skip("Chromium is not installed.")


def marked_up():
    """Results with markup wherever text can go."""
    declared = Declared(Precision(tf32=True), [MARKUP], {MARKUP: [MARKUP]}, True, MARKUP)
    counts = {name: {MARKUP: 1} for name in ("layouts", "data_formats", "refused")}
    entry = Known("wrong", {MARKUP: MARKUP}, MARKUP, MARKUP, MARKUP, MARKUP)
    failing = cell(MARKUP, "wrong", family=MARKUP, declared=[declared], known=[entry], **counts)
    failing.sizes = {MARKUP: [1, 2]}
    vars(failing.findings[0]).update(message=f"{MARKUP}\n{MARKUP}", replay=MARKUP)
    results = results_of(failing, cell("b", "error", MARKUP, reason=MARKUP), backend=MARKUP)
    return replace(results, environment={MARKUP: MARKUP}, command=MARKUP, effort=MARKUP)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(origin := tmp_path_factory.mktemp("reports"))
        patch.setenv("FAULTS", "tail")
        cells = [examined(), examined("channel_shuffle", effort="quick")]
        cells += [cell("exp", "edge", error_by_input=[(-3, 0.5, 4.5), (20, 1e300, 4.5)])]
        cells += [cell("exp", dtype=name) for name in DTYPES if name != "float32"]
        cells += [cell("absent", "unsupported")]
        saved("out", results_of(*cells))
        saved("markup", marked_up())
        saved(
            "other",
            results_of(cell("prelu", family="activations"), cell("exp", "edge"), backend="other"),
        )
        saved("nothing", results_of(cell("a", "unsupported")))
        opconform("report", "out", "--out", "out", exits=1)
        opconform("report", "nothing", "--out", "nothing", exits=5)
        opconform("report", "out", "other", "--out", "both", exits=1)
        opconform("report", "markup", "out", "--baseline", "markup", "--out", "escaped")
        opconform("report", "other", "--baseline", "markup", "--out", "changed", exits=1)
    return origin


@pytest.fixture
def visit(browser, reports):
    """Opens a page. The test fails on any console error, or any request but for a page itself."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))

    def visiting(folder="out", anchor=""):
        page.goto((reports / folder / "index.html").as_uri() + anchor)
        return page

    yield visiting
    page.close()
    assert problems == []


def operators(page):
    return page.locator(".matrix tr[data-op]:visible th")


def test_the_first_screen_has_the_verdict_and_both_figures(visit):
    page = visit()
    for text in ("Does not conform", "11 of 13 judged", "13 of 14 cells", "an abacus", "seed 0"):
        expect(page.locator("body > header").get_by_text(text)).to_be_in_viewport()
    expect(page.locator("body > header .command")).to_be_in_viewport(ratio=1)


def test_supporting_nothing_does_not_look_good(visit):
    page = visit("nothing")
    expect(page.locator("#verdict")).to_have_text("Nothing was judged")
    expect(page.locator("#coverage b")).to_have_text("0%")
    expect(page.locator("#correctness b")).to_have_text("none")
    expect(operators(page)).to_have_text(["a"])


def test_search_and_filters(visit):
    page = visit()
    expect(operators(page)).to_have_text(["prelu", "channel_shuffle", "exp"])
    page.get_by_role("searchbox").fill("SHUF")
    expect(operators(page)).to_have_text(["channel_shuffle"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("With no kernel too").check()
    expect(operators(page)).to_have_count(4)
    page.locator("[data-filter=edge]").click()
    expect(operators(page)).to_have_text(["exp"])
    expect(page.locator("#findings .finding:visible summary b")).to_have_text(["exp float32"])
    page.get_by_label("Dtype").select_option("int8")
    expect(page.locator("#shown")).to_have_text("No cell matches")


def test_a_cell_opens_to_its_finding_and_pictures(visit):
    page = visit()
    page.get_by_label("prelu float32: wrong").click()
    dialog = page.get_by_role("dialog")
    for text in ("unjudged", "NHWC (", "reversed (", "of what is allowed", "opconform replay"):
        expect(dialog).to_contain_text(text)
    for picture in (".histogram svg", ".sizes svg", ".map svg"):
        expect(dialog.locator(picture).first).to_be_visible()
    blocks = dialog.locator(".map").first.locator("rect")
    assert [block.get_attribute("class") for block in blocks.all()] == ["clear"] * 16 + ["hit"]
    assert page.url.endswith("#prelu-float32")
    dialog.get_by_role("button", name="Copy").first.click()
    assert page.evaluate("getSelection().toString()").startswith("opconform replay out/cases/prelu")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()


def test_a_link_to_a_cell_opens_it(visit):
    page = visit(anchor="#exp-float32")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".by-input circle, .by-input .beyond")).to_have_count(2)
    dialog.get_by_role("link", name="int64").click()
    expect(dialog.get_by_role("heading", level=2)).to_have_text("exp int64")
    page.go_back()
    expect(dialog.get_by_role("heading", level=2)).to_have_text("exp float32")


def test_side_by_side_leads_to_each_backends_cell(visit):
    page = visit("both")
    expect(page.locator(".card").last).to_contain_text("2 of 14 judged")
    page.get_by_label("Status").select_option("differs")
    page.get_by_label("Dtype").select_option("float32")
    expect(operators(page)).to_have_text(["prelu float32", "channel_shuffle float32"])
    page.locator("a.cell.wrong").click()
    expect(page.get_by_role("dialog")).to_contain_text("out of bounds")


def test_markup_stays_text(visit):
    page = visit("escaped")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    page.locator("a.cell.wrong").click()
    assert page.get_by_role("dialog").text_content().count(MARKUP) >= 15
    expect(page.locator("img")).to_have_count(0)
    for folder in ("escaped", "changed"):
        expect(visit(folder).locator("main")).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("folder", ["out", "both"])
def test_it_fits_a_phone(visit, folder):
    page = visit(folder)
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_is_dark_on_request_but_prints_light_and_unfolded(visit):
    page, background = visit(), "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    page.locator("#findings summary").first.click()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("details:not([open])")).to_have_count(0)
