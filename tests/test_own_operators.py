"""Operators that a user defines: their signatures, their NumPy, and the four examples."""

import inspect
import math
import runpy
import sys

import numpy as np
import pytest
import scipy.special

import opconform
from opconform.conformance.selection import selected_cells
from opconform.conformance.settings import Settings
from tests.shell import CHECKOUT, cells_in, shell

EXAMPLES = CHECKOUT / "examples" / "fused"
NAMES = ["add_rms_norm", "swiglu_block", "matmul_bias_gelu", "softcapped_attention"]
pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(scope="module")
def fused():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        yield runpy.run_path(str(EXAMPLES / "backend.py"))
    sys.modules.pop("operators")


def wide(x):
    return x.astype(np.float32)


def failure_of(op, kernel, dtype="bfloat16", **keywords):
    with pytest.raises(opconform.Nonconformance) as raised:
        opconform.check(op, kernel, dtypes=[dtype], **keywords)
    return raised.value


@pytest.mark.parametrize("name", NAMES)
def test_an_example_is_short_and_passes_its_sound_kernel(fused, name):
    assert len(inspect.getsourcelines(fused[name].function)[0]) <= 15
    kernel = fused[f"{name}_kernel"]
    cells = opconform.check(fused[name], kernel, effort="quick")
    assert [cell.status for cell in cells] == ["pass"] * 4


def norm_with_narrow_sum(sound, x, residual, weight, *, eps):
    h = wide(x) + wide(residual)
    total = np.cumsum((h * h).astype(x.dtype), axis=-1)[..., -1:]
    y = h / np.sqrt(wide(total) / h.shape[-1] + eps) * wide(weight)
    return y.astype(x.dtype), h.astype(x.dtype)


def norm_without_the_tail(sound, x, residual, weight, *, eps):
    h = wide(x) + wide(residual)
    summed = h[..., : h.shape[-1] // 8 * 8] if h.shape[-1] > 8 else h
    mean = np.sum(summed * summed, axis=-1, keepdims=True) / h.shape[-1]
    return (h / np.sqrt(mean + eps) * wide(weight)).astype(x.dtype), h.astype(x.dtype)


def block_with_swapped_weights(sound, x, w_gate, w_up, w_down):
    return sound(x, w_up, w_gate, w_down)


def block_with_64_hidden_units(sound, x, w_gate, w_up, w_down):
    return sound(x, w_gate[:, :64], w_up[:, :64], w_down[:64])


def gelu_always_approximate(sound, a, b, bias, *, approximate):
    return sound(a, b, bias, approximate=True)


def gelu_without_the_bias(sound, a, b, bias, *, approximate):
    return sound(a, b, None, approximate=approximate)


def attention_with_a_fixed_cap(sound, query, key, value, *, cap, causal):
    return sound(query, key, value, cap=50.0, causal=causal)


def attention_with_one_tile(sound, query, key, value, *, cap, causal):
    return sound(query, key[..., :64, :], value[..., :64, :], cap=cap, causal=causal)


@pytest.mark.parametrize(
    ("name", "faulty", "dtype", "said"),
    [
        ("add_rms_norm", norm_with_narrow_sum, "bfloat16", "a narrow accumulator"),
        ("add_rms_norm", norm_without_the_tail, "bfloat16", "d > 8 and not a multiple of 8"),
        ("swiglu_block", block_with_swapped_weights, "bfloat16", "wrong"),
        ("swiglu_block", block_with_64_hidden_units, "float16", "f > 64"),
        ("matmul_bias_gelu", gelu_always_approximate, "float32", "right for approximate=True"),
        ("matmul_bias_gelu", gelu_without_the_bias, "bfloat16", "bias is ignored"),
        ("softcapped_attention", attention_with_a_fixed_cap, "float32", "right for cap=50.0"),
        ("softcapped_attention", attention_with_one_tile, "float32", "k > 64"),
    ],
)
def test_an_example_fails_a_faulty_kernel(fused, name, faulty, dtype, said):
    def kernel(*tensors, **attributes):
        return faulty(fused[f"{name}_kernel"], *tensors, **attributes)

    effort = "standard" if ">" in said else "quick"  # quick takes only some of the sizes
    assert said in str(failure_of(fused[name], kernel, dtype, effort=effort))


def test_masks_indices_ranges_and_integer_results():
    @opconform.operator(
        "(v,2*h),int64(n),bool(n),(n)->(n,h),(n)",
        ranges={"rows": "v", "gain": (0.5, 2)},
        sizes={"h": range(4, 65, 4), "v": [3, 10]},
    )
    def gated_lookup(table, rows, keep, gain):
        a, b = np.split(table[rows], 2, axis=-1)
        y = np.where(keep[:, None], a * b * np.log(gain)[:, None], 0)
        return y, np.argmax(y, axis=-1)

    def kernel(table, rows, keep, gain):
        assert (rows.dtype, keep.dtype, table.shape[1] % 8) == (np.int64, bool, 0)
        assert len(table) in (3, 10)
        assert not ((gain < 0.5) | (gain > 2)).any()
        y, best = gated_lookup(wide(table), rows, keep, wide(gain))
        return y.astype(table.dtype), best

    opconform.check(gated_lookup, kernel, dtypes=["bfloat16"], effort="quick")
    unmasked = lambda table, rows, keep, gain: kernel(table, rows, keep | True, gain)  # noqa: E731
    assert failure_of(gated_lookup, unmasked, effort="quick").findings[0].kind == "wrong"


def test_a_narrow_step_is_allowed_only_where_it_is_marked():
    def kernel(x, y):
        return (wide((wide(x) * wide(y)).astype(x.dtype)) + wide(y)).astype(x.dtype)

    marked = opconform.operator("(n),(n)->(n)")(lambda x, y: (x * y).astype(x.dtype) + y)
    unmarked = opconform.operator("(n),(n)->(n)")(lambda x, y: (x * y + y).astype(x.dtype))
    opconform.check(marked, kernel, dtypes=["bfloat16"], effort="quick")
    assert failure_of(unmarked, kernel, effort="quick").findings[0].kind == "imprecise"


def test_a_name_from_the_catalogue_hides_nothing():
    @opconform.operator("(n)->(n)")
    def relu(x):
        return np.minimum(x, 0)

    opconform.check(relu, lambda x: np.minimum(x, 0), dtypes=["float32"], effort="quick")
    opconform.check("relu", lambda x: np.maximum(x, 0), dtypes=["float32"], effort="quick")
    (finding, *_) = failure_of(relu, lambda x: np.maximum(x, 0), "float32", effort="quick").findings
    opconform.replay(finding.case, lambda x: np.minimum(x, 0))


def written_through_views(a, b):
    out = np.zeros_like(a)
    top, same = out[:2], out
    out += a
    top *= b[:2]
    out[:, 0] -= b[:, 1]
    np.add.at(out, [0, 0, 3], b[:3])
    return same + top[:1]


SPELLINGS = {
    "views": written_through_views,
    "einsum": lambda a, b: np.einsum("ij,kj,kl->il", a, b, a) + np.einsum("...ii", a),
    "dot": lambda a, b: a.dot(b) + np.tensordot(a, b, 1) + np.inner(a, b) + np.vecdot(a, b),
    "outer": lambda a, b: np.outer(a[0], b[1]) / np.linalg.norm(b, axis=-1, keepdims=True),
    "reduce": lambda a, b: a * np.add.reduce(b) + np.maximum.reduce(a, axis=1) + np.trace(b),
    "stacks": lambda a, b: np.vstack([np.hstack([np.diff(a), b[:, :1]])[:3], b[0]]),
    "casts": lambda a, b: a.astype(np.float32) * np.mean(b, axis=0, dtype=np.float32),
    "any": lambda a, b: np.where((a * b > 1).any(axis=0), a, np.full_like(b, 0.1)),
    "computed": lambda a, b: a * np.cos(opconform.computed(np.arange(4, dtype="f4")) * 99.9) + b,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_numpy_means_what_it_means_on_plain_arrays(spelling):
    function = SPELLINGS[spelling]
    op = opconform.operator("(4,4),(4,4)->(4,4)")(function)
    a, b = np.random.default_rng(1).standard_normal((2, 4, 4), np.float32)
    result = function(a, b).astype(np.float32)
    assert opconform.assert_conforms(op, result, a, b).elements == 16
    with pytest.raises(opconform.Nonconformance):
        opconform.assert_conforms(op, result * np.float32(1.002), a, b)


def into_plain_zeros(x):
    out = np.zeros(x.shape)
    out[...] = x
    return out


def added_to_plain_zeros(x):
    out = np.zeros(x.shape)
    out += x
    return out


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: np.asarray(x), r"Write x for np\.asarray"),
        (lambda x: np.float32(x), r"x\.astype\(np\.float32\)"),
        (lambda x: np.sum([x, x], axis=0), r"np\.stack"),
        (lambda x: scipy.special.softmax(x), "formula itself"),
        (into_plain_zeros, r"np\.zeros_like"),
        (added_to_plain_zeros, r"np\.zeros_like"),
        (lambda x: x * math.sqrt(x[0]), r"np\.sqrt"),
        (lambda x: x if (x / 3 * 3)[0] > x[0] else -x, r"np\.where"),
        (lambda x: np.fft.fft(x), "No error bound is known for fft"),
        (lambda x: x - np.median(x), r"Write np\.sort"),
        (lambda x: np.cumsum(x, dtype=np.float16), r"\.astype\(float16\)"),
        (
            lambda x: np.take_along_axis(x, np.argmax(x / 3, keepdims=True), 0) + x,
            "could change this index",
        ),
        (lambda x: x[:0], r"returned the shape \(0,\)"),
        (lambda x: (x, x), "returned 2 arrays"),
        (lambda x: x.reshape(7), r"test_own_operators\.py, line \d+.*sizes="),
    ],
)
def test_what_would_drop_the_bound_is_refused_with_what_to_write(function, advice):
    op = opconform.operator("(n)->(n)")(function)
    with pytest.raises(opconform.UsageError, match=advice):
        opconform.check(op, lambda x: x, dtypes=["float32"], effort="quick")


@pytest.mark.parametrize(
    ("signature", "keywords", "cause"),
    [
        ("(n),(n)", {}, "not a shape signature"),
        ("(n)->(n)", {"eps": [1]}, "takes 2 tensors"),
        ("(n),(n)->(n)", {}, "List the values of eps"),
        ("(n),(n)->(n)", {"esp": [1]}, "Did you mean 'eps'"),
        ("(n),(n)->(m)", {"eps": 1}, "size m"),
        ("(n,...),(n)->(n)", {"eps": 1}, "only stand first"),
        ("(n),(n/2)->(n)", {"eps": 1}, "not a size"),
        ("(n),flaot32(n)->(n)", {"eps": 1}, "Did you mean 'float32'"),
        ("(n),(n)->(n)", {"eps": 1, "sizes": {"m": [1]}}, "Unknown size"),
        ("(n),(n)->(n)", {"eps": 1, "ranges": {"y": (2, 1)}}, r"\(low, high\)"),
        ("(n),(n)->(n)", {"eps": [object()]}, "Attributes are numbers"),
    ],
)
def test_a_wrong_definition_is_refused(signature, keywords, cause):
    with pytest.raises(opconform.UsageError, match=cause):
        opconform.operator(signature, **keywords)(lambda x, y, *, eps: x)


BACKEND = """
import os
import numpy as np
from scipy.special import expit
import opconform

with open("imported_by", "a") as log:
    print(os.getpid(), file=log)

@opconform.operator("(...,d),(d)->(...,d)")
def gate(x, weight):
    if isinstance(x, np.ndarray) is False:
        open(f"judged_in_{os.getpid()}", "w").close()
    return x * expit(weight)

backend = opconform.Backend("mine")

@backend.kernel(gate, dtypes=["float32"])
def kernel(x, weight):
    return x * expit(weight[np.arange(len(weight)) % LIMIT])
"""


def test_a_backend_file_brings_its_own_operator(folder):
    (folder / "mine.py").write_text(f"LIMIT = 4\n{BACKEND}")
    shell("opconform run --backend mine.py --op 'ga?e' --effort quick -n 1", exits=1)
    cell = cells_in()["gate-float32"]
    assert "needs: d > 4" in cell["findings"][0]["message"]
    assert "gate" in (folder / "opconform-results" / "index.html").read_text()
    judges = {file.name.removeprefix("judged_in_") for file in folder.glob("judged_in_*")}
    assert judges - set((folder / "imported_by").read_text().split())

    shell(cell["findings"][0]["replay"], exits=1)
    (folder / "mine.py").write_text(f"LIMIT = 10**6\n{BACKEND}")
    assert "pass" in shell(f"{cell['findings'][0]['replay']}:kernel --in-process")


SHADOWING = """
import os
import opconform

device = os.environ["OPCONFORM_WORKER"]

@opconform.operator("(n)->(n)", dtypes=["float32", "float8_e4m3fn"])
def relu(x):
    return -x

backend = opconform.Backend("mine")
backend.kernel(relu, dtypes=["float32", "float8_e4m3fn"])(lambda x: -x)
"""


def test_an_own_operator_with_a_catalogue_name_has_its_own_cells(folder):
    (folder / "mine.py").write_text(SHADOWING)
    cells = selected_cells(Settings(str(folder / "mine.py"), ops=("relu",)))
    assert [dtype.name for _, dtype in cells] == ["float32", "float8_e4m3fn"]


def test_the_published_list_is_what_is_supported():
    page = (CHECKOUT / "docs" / "own-operators.md").read_text(encoding="utf-8")
    listed = page.partition("## Supported NumPy")[2].split("```")[1].split()[1:]
    assert listed == opconform.supported_numpy()
