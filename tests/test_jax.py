"""The JAX backend, on the real framework. Every shape is compiled, so the runs are short."""

from contextlib import closing

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import opconform
from opconform.backends.loading import open_runner
from opconform.backends.xla.backend import backend
from opconform.backends.xla.kernels import KERNELS
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.programs import MOST_PROGRAMS, on_few_programs
from opconform.conformance.cases.space import Space
from opconform.conformance.examiner import Examiner
from opconform.spec.catalogue import catalogue
from opconform.spec.dtypes import FLOAT32
from tests.shell import cells_in, shell
from tests.test_pytorch import FIRST_SEVEN, WITH_GRADIENTS, kernel_of

# One operator for each adapter that does more than pass its arguments on.
ADAPTED = """
    topk linear attention conv1d conv3d conv2d_transpose fused_conv2d max_pool2d avg_pool2d
    interpolate pixel_shuffle pixel_unshuffle layer_norm rms_norm batch_norm_grad group_norm
    instance_norm cast_grad split slice pad scatter_add embedding one_hot eye topk_grad
"""


def test_the_first_seven_run(folder):
    ops = " ".join(f"--op {op}" for op in FIRST_SEVEN)
    shell(f"opconform run --backend jax {ops} --dtype float32 --effort quick -n 1 || test $? = 1")
    cells = cells_in()
    assert len(cells) == len(FIRST_SEVEN)
    for cell in cells.values():
        assert cell["cases"] > 0
        assert set(cell["layouts"]) <= {"contiguous"}
        # XLA divides by a broadcast y through its reciprocal, which vanishes for a huge y.
        allowed = {"edge"} if cell["op"] == "elementwise_div" else set()
        assert {finding["kind"] for finding in cell["findings"]} <= allowed, cell["findings"]


@pytest.mark.parametrize("op", [*(f"{op}_grad" for op in WITH_GRADIENTS), *ADAPTED.split()])
def test_an_adapter_means_what_the_spec_says(op):
    declarations = [kernel.declaration for kernel in backend.kernels]
    index = [(each.op, each.dtypes) for each in declarations].index((op, (FLOAT32,)))
    space = Space(catalogue()[op], FLOAT32, declarations[index].only, ("contiguous",))
    plans = [plan for plan in planned(space, "quick", 0) if 12 <= plan.call.cost <= 2000]
    plans.sort(key=lambda plan: -len(plan.peculiarities))
    ordinary = {
        name: plans[0].choices[name].simplest
        for name in ("values", "sequence")
        if name in plans[0].choices
    }
    with closing(open_runner("jax")) as runner:
        examiner = Examiner(runner, index, space)
        plans = (space.described(plan.description | ordinary) for plan in plans)
        trials = (examiner.attempt(plan, declarations[index].precision) for plan in plans)
        trial = next(trial for trial in trials if trial.measure.telling or trial.failures)
    assert not trial.failures


def test_the_narrow_random_bits_of_the_bfloat16_normal_are_found(folder):
    samples = jax.random.normal(jax.random.key(1), (100_000,), jnp.bfloat16)
    if len(np.unique(np.asarray(samples, np.float32))) > 256:
        pytest.skip("this JAX draws bfloat16 normals from enough bits")
    # One shape and law, since shrinking would compile the generator anew at every step.
    only = {"shape": [(4096,)], "mean": [0.0], "std": [1.0]}
    options = {"arrays": "jax", "only": only, "precision": "relaxed", "effort": "quick"}
    kernel = kernel_of(backend, "gaussian_random")
    opconform.check("gaussian_random", kernel, dtypes=["float32"], **options)
    with pytest.raises(opconform.Nonconformance, match="bfloat16: wrong"):
        opconform.check("gaussian_random", kernel, dtypes=["bfloat16"], **options)


def test_x64_is_on_only_for_calls_that_need_it(folder):
    seen = set()

    def negative(x):
        seen.add((x.dtype.name, jax.config.jax_enable_x64))
        return -x

    dtypes, only = ["float64", "int64", "bfloat16"], {"rank": [1], "columns": [67]}
    opconform.check("negative", negative, arrays="jax", dtypes=dtypes, only=only, effort="quick")
    assert seen == {("float64", True), ("int64", True), ("bfloat16", False)}
    assert not jax.config.jax_enable_x64


def test_a_quick_run_compiles_few_shapes_and_gives_them_every_kind_of_values(folder):
    shapes = []

    def negative(x):
        shapes.append(x.shape)
        return jax.device_put(-np.asarray(x))

    opconform.check("negative", negative, arrays="jax", dtypes=["float32"], effort="quick")
    assert len(set(shapes)) == MOST_PROGRAMS
    assert max(map(max, filter(None, shapes))) >= 2048

    space = Space(catalogue()["conv2d"], FLOAT32, layouts=("contiguous",))
    plans = on_few_programs(space, planned(space, "quick", 0))
    values = plans[0].choices["values"]
    assert {plan.description["values"] for plan in plans} == {*values.common, *values.rare}
    assert {plan.description["data_format"] for plan in plans} == {"NCHW", "NHWC"}


def test_a_compiled_program_is_not_reused_for_an_equal_but_different_attribute():
    fill = kernel_of(backend, "fill_constant")
    filled = [fill(shape=(), value=zero, dtype=np.dtype("float32")) for zero in (0.0, -0.0)]
    assert np.signbit(filled).tolist() == [False, True]


def test_every_adapter_is_for_an_operator_and_every_declaration_has_a_reason():
    assert set(KERNELS) <= set(catalogue())
    declarations = [kernel.declaration for kernel in backend.kernels]
    assert all(bool(x.reason) == bool(x.precision.keywords or x.only) for x in declarations)
