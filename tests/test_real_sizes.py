"""Shapes files, presets, and offsets past 2^31."""

import codecs

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import opconform
from opconform.conformance import stages
from opconform.conformance.cases.effort import planned
from opconform.conformance.large.shapes import PRESETS, read_shapes
from opconform.conformance.selection import selected_cells
from opconform.conformance.settings import Settings
from opconform.spec.catalogue import catalogue
from tests.shell import cells_in, shell

SHAPES = """# Two layers.
[[matmul]]
batch = 2
rows = 37
depth = 300
columns = 19
dtypes = ["bf16"]

[[leaky_relu]]
columns = 1000
slope = 0.37
"""
pytestmark = pytest.mark.usefixtures("folder")


def entries_of(folder, content):
    (folder / "shapes.toml").write_bytes(content)
    return read_shapes("shapes.toml", catalogue())


@pytest.mark.parametrize(
    "saved",
    [
        SHAPES.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + SHAPES.encode(),
        codecs.BOM_UTF8 + SHAPES.replace("\n", "\r\n").encode(),
        SHAPES.encode("utf-16"),
        SHAPES.replace("\n", "\r").encode(),
    ],
    ids=["CRLF", "BOM", "both", "UTF-16", "CR"],
)
def test_a_file_reads_the_same_however_it_was_saved(folder, saved):
    clean = entries_of(folder, SHAPES.encode())
    assert clean[0].choices == {"batch": 2, "rows": 37, "depth": 300, "columns": 19}
    assert entries_of(folder, saved) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[matmul]]\ncolums = 3", r"number 1: Unknown key 'colums'\. Did you mean 'columns'"),
        ("[[matmull]]\nrows = 3", "Did you mean 'matmul'"),
        ("[[matmul]]\nrows = '3'", "rows is a size"),
        ("[[matmul]]\nrows = ", "not TOML.*line 2|not TOML.*end of document"),
        ("[[matmul]]\ndtypes = [“bf16”]", "line 2.*Use straight quotes"),
        ("matmul = 3", "table of named sizes"),
        ("", "lists no shapes"),
        ("[[matmul]]\ndtypes = ['bool']", "not defined for bool"),
        ("[[conv2d]]\ngroups = 2\nchannels = 3", "cannot have channels = 3"),
        ("[[conv2d]]\nstride = 2", "stride of conv2d has an entry for each axis"),
        ("[[conv2d]]\nheight = 9\ndata_format = 'nhwc'", "Unknown data_format of conv2d 'nhwc'"),
        ("[[relu]]\nrows = 100000\ncolumns = 100000", "past the limit of 4 GiB"),
        ("[[softmax]]\nlength = 40000000", "past the limit of 4 GiB"),
    ],
)
def test_a_mistake_is_named(folder, text, cause):
    (folder / "shapes.toml").write_text(text)
    with pytest.raises(opconform.UsageError, match=cause):
        selected_cells(Settings(shapes="shapes.toml"))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_shape_of_a_preset_is_valid_and_fits(preset):
    assert len(selected_cells(Settings(shapes=preset))) >= 12


def test_the_kernel_gets_the_listed_calls_and_no_others(folder):
    (folder / "shapes.toml").write_text(SHAPES)
    seen = set()

    def kernel(x, *, slope):
        seen.add((x.shape, slope))
        return np.where(x > 0, x, x * np.float32(slope))

    opconform.check("leaky_relu", kernel, dtypes=["float32"], shapes="shapes.toml")
    assert seen == {((1000,), 0.37)}


def test_a_run_has_the_cells_of_its_file(folder):
    (folder / "shapes.toml").write_text(SHAPES)
    shell("opconform run --shapes shapes.toml --dtype bfloat16 --effort quick -n 1")
    elements = {name: cell["elements"] for name, cell in cells_in().items()}
    assert elements == {"leaky_relu-bfloat16": 1000, "matmul-bfloat16": 2 * 37 * 19}


def with_32_bit_offsets(x):
    if not x.size:
        return -x
    offsets = sum(
        np.ix_(*map(np.arange, x.shape))[axis] * (x.strides[axis] // x.itemsize)
        for axis in range(x.ndim)
    )
    wrapped = np.asarray(offsets).astype(np.int32).ravel().tolist()
    read = [as_strided(x, (2,), (offset * x.itemsize,))[1] for offset in wrapped]
    return -np.array(read, x.dtype).reshape(x.shape)


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_thorough_reaches_offsets_past_2_to_the_31(monkeypatch, arrays):
    def few(space, effort, seed, beside):
        return [plan for plan in planned(space, "quick", seed) if plan.call.cost < 200]

    monkeypatch.setattr(stages, "planned", few)
    spans = []

    def sound(x):
        strides = x.stride() if arrays == "torch" else [s // x.itemsize for s in x.strides]
        spans.append(sum((n - 1) * stride for n, stride in zip(x.shape, strides, strict=True)))
        return -x

    keywords = {"dtypes": ["float16"], "effort": "thorough", "arrays": arrays}
    opconform.check("negative", sound, **keywords)
    assert max(spans) > 2**31
    if arrays == "numpy":
        with pytest.raises(opconform.Nonconformance, match=r"offsets past 2\^31") as raised:
            opconform.check("negative", with_32_bit_offsets, **keywords)
        with pytest.raises(opconform.Nonconformance):
            opconform.replay(raised.value.findings[0].case, with_32_bit_offsets)
