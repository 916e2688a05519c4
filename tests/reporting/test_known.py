"""Known failures excuse what they name, and nothing else."""

import codecs
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from opconform import Backend, UsageError
from opconform.conformance import cell as cell_module
from opconform.conformance.conditions import meets, spelled
from opconform.conformance.known_file import read_known
from opconform.spec.dtypes import BFLOAT16
from tests.reporting.runs import BACKEND, cells_in, examined, opconform


@pytest.fixture
def accept(folder, monkeypatch):
    """Writes known.toml for one fault, and returns its entries."""

    def accepting(fault, **settings):
        monkeypatch.setenv("FAULTS", fault)
        assert examined(**settings).status == "fail"
        opconform("known", "out/results.json")
        shutil.rmtree("out")  # the pinned cases must outlive it
        return read_known("known.toml")

    return accepting


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tail", "element"),
        ("flat", "element"),  # no one size says where the known fault lies
        ("NCHW", "NHWC"),  # the known fault lies at the simplest value
        ("reversed", "broadcast"),
    ],
)
def test_another_fault_in_the_cell_still_fails(accept, monkeypatch, old, new):
    accept(old)
    excused = examined(known="known.toml", seed=1)
    assert (excused.status, excused.findings) == ("known", [])
    assert excused.known[0].excused > 0
    monkeypatch.setenv("FAULTS", f"{old} {new}")
    both = examined(known="known.toml")
    assert (both.status, both.verdict) == ("fail", "wrong")


def test_the_conditions_name_the_fault(accept):
    when = accept("tail")[0].when
    assert when["mode"] == "channel"
    assert when["channels"]["min"] == 17


def test_an_entry_whose_pinned_case_passes_is_stale_and_excuses_nothing(accept, monkeypatch):
    accept("element", effort="quick")
    Path("known.toml").write_text(Path("known.toml").read_text().replace("when =", "# when ="))
    monkeypatch.setenv("FAULTS", "NHWC")
    assert examined(known="known.toml", effort="quick").status == "fail"
    monkeypatch.setenv("FAULTS", "")
    mended = examined(known="known.toml", effort="quick")
    assert (mended.status, mended.known[0].stale) == ("pass", "Its pinned case now passes.")
    assert "is stale" in opconform("report", "out", "--out", "again")
    assert "1 removed" in opconform("known", "out", "--prune")
    assert read_known("known.toml") == []


def test_a_pinned_case_that_fails_in_another_way_is_a_finding(accept, monkeypatch):
    accept("NHWC", effort="quick")
    monkeypatch.setenv("FAULTS", "raises")
    monkeypatch.setattr(cell_module._Search, "run", lambda *_: None)  # the search misses it
    changed = examined(known="known.toml")
    assert changed.verdict == "crash"
    assert "now fails as crash" in changed.known[0].stale
    assert "1 added, 1 removed" in opconform("known", "out", "--prune")
    assert examined(known="known.toml").status == "known"


def test_a_known_imprecision_does_not_excuse_another(folder):
    def backend(*, narrow):
        def divide(x, y, *, axis):
            if axis != -1:
                y = y.reshape(y.shape + (1,) * (x.ndim - axis - y.ndim))
            wide = x.astype(np.float32) / y.astype(np.float32)
            flushed = np.where(np.abs(wide) < 2.0**-126, wide * 0, wide)
            return (flushed * np.float32(1 + 2**-8 * narrow)).astype(x.dtype)

        made = Backend("flushes")
        made.kernel("elementwise_div")(divide)
        return {"backend": made, "dtype": BFLOAT16}

    assert examined("elementwise_div", **backend(narrow=False)).verdict == "imprecise"
    opconform("known", "out")
    assert (
        examined("elementwise_div", known="known.toml", **backend(narrow=False)).status == "known"
    )
    assert examined("elementwise_div", known="known.toml", **backend(narrow=True)).status == "fail"


def test_a_cell_that_ends_early_is_never_known(accept, monkeypatch):
    accept("element", effort="quick")
    monkeypatch.setattr(cell_module, "MOST_LOSSES", 0)
    early = examined(known="known.toml", effort="quick")
    assert (early.status, early.findings) == ("inconclusive", [])


def test_a_fault_that_kills_the_process_can_be_known(folder, monkeypatch):
    monkeypatch.setenv("FAULTS", "dies")
    run = ["run", "--backend", BACKEND, "--op", "prelu", "--dtype", "float32", "--effort", "quick"]
    opconform(*run, exits=1)
    opconform("known", "opconform-results")
    opconform(*run, "--known", "known.toml")
    excused = cells_in("opconform-results")["prelu-float32"]
    assert excused["status"] == "known"
    assert excused["cases"] > 10


def test_adding_to_a_file_keeps_what_its_owner_wrote(accept, monkeypatch):
    accept("element", effort="quick")
    path = Path("known.toml")
    path.write_text(mine := path.read_text() + "# Fixed upstream, not yet released.\n")
    monkeypatch.setenv("FAULTS", "element raises")
    examined(known=path, effort="quick")
    reason = 'a "quoted" \\ reason'
    assert "2 added" in opconform("known", "out", "--reason", reason)
    assert "0 added" in opconform("known", "out")
    assert path.read_text().startswith(mine)
    assert [entry.reason for entry in read_known(path)][1:] == [reason] * 2


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(origin := tmp_path_factory.mktemp("known"))
        patch.setenv("FAULTS", "element")
        examined(effort="quick")
        opconform("known", "out", "--reason", "déjà vu")
    return origin


@pytest.fixture
def text(written, folder):
    shutil.copytree(written, folder, dirs_exist_ok=True)
    return Path("known.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.replace("known-cases/", "known-cases\\\\").encode(),
        lambda text: text.replace(" = ", "\t=\t").replace("\n", "  \n").rstrip().encode(),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(text, saved):
    expected = read_known("known.toml")
    Path("known.toml").write_bytes(saved(text))
    assert read_known("known.toml") == expected != []


def test_entries_are_added_to_an_inline_array_too(text):
    expected = read_known("known.toml")
    Path("known.toml").write_text("known = []\n")
    opconform("known", "out", "--reason", "déjà vu")
    assert read_known("known.toml") == expected


def test_a_file_in_a_legacy_code_page_is_named_as_such(text):
    Path("known.toml").write_bytes(text.encode("cp1252"))
    with pytest.raises(UsageError, match=r"not UTF-8 on line \d+"):
        read_known("known.toml")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"wrong"', "“wrong”", "straight quotes"),
        ("known-cases/", "known-cases\\", "Write / in paths"),
        ("kind =", "kind\xa0=", "no-break space"),
        ("[[known]]", "[known]", "double brackets"),
        ("[[known]]", "[[knwon]]", "Did you mean 'known'"),
        ("reason =", "reasn =", "Did you mean 'reason'"),
        ("reason =", "# reason =", "missing required field `reason`"),
        ('"wrong"', '"wong"', "Did you mean 'wrong'"),
        ('"prelu"', '"relu"', "pinned case is of prelu"),
        ("mode =", "mood =", "Did you mean 'mode'"),
        ('"element"', '"all"', "outside its conditions"),
        ('mode = "element"', "channels = {least = 1}", "Unknown test"),
        ('mode = "element"', "channels = {multiple_of = 0}", "takes a size"),
        ("known-cases/", "elsewhere/", "Cannot read its pinned case"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(text, old, new, complaint):
    assert old in text
    Path("known.toml").write_text(text.replace(old, new), encoding="utf-8")
    assert complaint in opconform("run", "--known", "known.toml", exits=2)


@pytest.mark.parametrize(
    ("condition", "inside", "outside"),
    [
        ("[[1, 2], [2, 2]]", (1, 2), (2, 1)),
        ('"None"', None, 0),
        ("nan", float("nan"), 0.0),
        ("-0.0", -0.0, 0.0),
        ('{not = ["a", "b"]}', "c", "b"),
        ("{min = 17, not_multiple_of = 16}", 17, 32),
        ("{max = 8, multiple_of = 4}", 8, 12),
    ],
)
def test_conditions(condition, inside, outside):
    when = spelled(tomllib.loads(f"choice = {condition}"))
    assert meets({"choice": inside}, when)
    assert not meets({"choice": outside}, when)
    assert not meets({}, when)
