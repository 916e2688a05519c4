"""A stored case keeps every bit, still replays in later releases, and is only data."""

import base64
import codecs
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import opconform
from opconform.backends.runner import Invocation
from opconform.conformance.cases.case import Case
from opconform.conformance.cases.placing import place
from opconform.conformance.storage import StoredCase, read_case, to_text
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BFLOAT16, FLOATS
from opconform.spec.layouts import LAYOUTS
from opconform.spec.precision import Precision
from tests.kernels.faulty_prelu import prelu_ignores_weight_stride
from tests.kernels.plain import prelu
from tests.shell import shell

FORMAT_1 = Path(__file__).parent / "data" / "prelu-format-1.json"


def written_and_read(folder, op, dtype, call):
    case = Case(operator_named(op), dtype, {}, (call,))
    stored = StoredCase(case, (), "cpu", "numpy", False, Precision("relaxed", finite_only=True))
    (folder / "case.json").write_text(to_text(stored))
    read = read_case(folder / "case.json")
    assert read.precision == stored.precision
    return read.case.calls[0]


def edited(folder, edit):
    document = json.loads(FORMAT_1.read_bytes())
    edit(document, document["calls"][0], document["calls"][0]["tensors"][1])
    (folder / "case.json").write_text(json.dumps(document))
    return folder / "case.json"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bits_and_strides_survive(folder, layout):
    for dtype in FLOATS:
        noise = np.frombuffer(np.random.default_rng(0).bytes(24 * dtype.size), dtype.numpy)
        x = place(noise.reshape(2, 4, 1, 3), layout)
        call = Invocation((x,), {"groups": 2, "data_format": "NCHW"})
        (read,) = written_and_read(folder, "channel_shuffle", dtype, call).tensors
        assert read.placement == x.placement
        assert read.buffer.tobytes() == x.buffer.tobytes()


@pytest.mark.parametrize(
    "value", [np.inf, -np.inf, np.nan, -0.0, 0.1, 3, True, 2**62 + 1, 5e-324, (0.0, (np.inf,))]
)
def test_attributes_keep_their_types(folder, value):
    attributes = {"shape": (2, 0), "value": value, "dtype": "bfloat16"}
    read = written_and_read(folder, "fill_constant", BFLOAT16, Invocation((), attributes))
    assert repr(read.attributes) == repr(attributes)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["as written", "BOM and CRLF", "UTF-16"],
)
def test_a_case_of_format_1_replays(folder, resave):
    (folder / "case.json").write_bytes(resave(FORMAT_1.read_text()))
    opconform.replay("case.json", prelu)
    with pytest.raises(opconform.Nonconformance, match="prelu bfloat16: wrong"):
        opconform.replay("case.json", prelu_ignores_weight_stride)


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"null", b"{}", b"\x80\x04K\x01.", b"[" * 100_000, FORMAT_1.read_bytes()[:-40]],
    ids=["empty", "list", "null", "no keys", "pickle", "nested", "truncated"],
)
def test_a_file_that_is_no_case_is_refused(folder, content):
    (folder / "case.json").write_bytes(content)
    with pytest.raises(opconform.UsageError, match=r"case\.json is not"):
        opconform.replay("case.json", prelu)


EMPTY_BUFFER = base64.b64encode(zlib.compress(b"")).decode()
DAMAGE = {
    "newer format": (lambda case, call, weight: case.update(format=2), "upgrade"),
    "format as text": (lambda case, call, weight: case.update(format="1"), "not a number"),
    "unknown operator": (lambda case, call, weight: case.update(op="prelv"), "'prelu'"),
    "unknown arrays": (lambda case, call, weight: case.update(arrays="os:getcwd"), "arrays"),
    "no calls": (lambda case, call, weight: case.update(calls=[]), "no call"),
    "tensor missing": (lambda case, call, weight: call["tensors"].pop(), "does not fit"),
    "tensor absent": (lambda case, call, weight: call.update(tensors=[None, None]), "case"),
    "attribute missing": (lambda case, call, weight: call["attributes"].clear(), "does not fit"),
    "shapes disagree": (lambda case, call, weight: weight.update(shape=[5]), "case"),
    "strides too long": (lambda case, call, weight: weight.update(strides=[10**6]), "case"),
    "strides too negative": (lambda case, call, weight: weight.update(strides=[-(10**6)]), "case"),
    "strides wrap round": (
        lambda case, call, weight: weight.update(shape=[5], strides=[2**61]),
        "outside",
    ),
    "offset negative": (lambda case, call, weight: weight.update(offset=-1), "case"),
    "buffer empty": (lambda case, call, weight: weight.update(buffer=EMPTY_BUFFER), "case"),
    "buffer cut": (lambda case, call, weight: weight.update(buffer=weight["buffer"][:12]), "short"),
    "too large": (lambda case, call, weight: weight.update(shape=[2**40], strides=[0]), "limit"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_case_is_refused_with_its_cause(folder, damage):
    edit, cause = DAMAGE[damage]
    with pytest.raises(opconform.UsageError, match=cause):
        opconform.replay(edited(folder, edit), prelu)


@pytest.mark.parametrize("backend", ["marker.py", "marker:backend", "marker"])
def test_a_case_never_chooses_code_to_run(folder, backend):
    (folder / "marker.py").write_text("open('ran', 'w').close()")
    edited(folder, lambda case, call, weight: case.update(backend=backend))
    assert "backend" in shell("opconform replay case.json", exits=2)
    assert not (folder / "ran").exists()
