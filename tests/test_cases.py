"""The cases reach the paths that real kernels have. No kernel runs here, so many can be listed."""

import re
from collections import Counter, defaultdict
from math import prod
from pathlib import Path

import numpy as np
import pytest

from opconform.conformance.cases.case import realise, realise_all
from opconform.conformance.cases.effort import planned
from opconform.conformance.cases.fixed import fixed_plans
from opconform.conformance.cases.search import searched_plans
from opconform.conformance.cases.space import Space
from opconform.conformance.large.cutting import BLOCK_BYTES, Cutting
from opconform.spec.catalogue import operator_named
from opconform.spec.dtypes import BFLOAT16, DTYPES, E4M3, FLOAT16, FLOAT32, INT32
from opconform.spec.rounding import widen

_TEXT = (Path(__file__).parent / "data" / "triggers.txt").read_text()
TRIGGERS = {
    op: [line for line in lines.splitlines() if "#" not in line]
    for ops, lines in re.findall(r"^\[(.*)\]\n((?:.+\n)+)", _TEXT, re.MULTILINE)
    for op in ops.split()
}


def names_of(plan):
    """What a trigger may name: choices, attributes, each tensor's shape, and some short forms."""
    call = plan.call
    names = {f"{tensor.name}_layout": None for tensor in call.tensors} | plan.description
    names |= {**call.attributes, "prod": prod, "result": call.result}
    names |= {tensor.name: tensor.shape if tensor.present else None for tensor in call.tensors}
    if x := names.get("x"):
        names["n"] = prod(x)
    elif x == ():
        names["n"] = 1
    if "data_format" in names:
        last = names["data_format"] == "NHWC"
        image = (x[-1], *x[1:-1]) if last else x[1:]
        names |= dict(zip("CHW", image, strict=False), NHWC=last, NCHW=not last)
    if "dilation" in names:
        filters, channels, *kernel = names["weight"]
        out_h, out_w = (
            names["dy"][2 - last : 4 - last] if "dy" in names else call.result[2 - last : 4 - last]
        )
        names |= {"O": filters, "cg": channels, "k": tuple(kernel), "out_h": out_h, "out_w": out_w}
    if "dy" in names:
        names["result"] = names["dy"]
    return names


@pytest.mark.parametrize("op", TRIGGERS)
def test_the_fixed_cases_reach_every_trigger(op):
    plans = fixed_plans(Space(operator_named(op), BFLOAT16), "standard", seed=0)
    cases = [names_of(plan) for plan in plans if all(x.size for x in plan.call.present)]
    conditions = {text: compile(text, "trigger", "eval") for text in TRIGGERS[op]}
    missed = [text for text, code in conditions.items() if not any(eval(code, c) for c in cases)]
    assert not missed, "\n".join(missed)


def test_the_search_is_well_spread():
    space = Space(operator_named("prelu"), FLOAT32)
    plans = searched_plans(space, anywhere=200, roomy=0, scale=1, seed=0)
    assert len({repr(plan.description) for plan in plans}) > 180
    for name in ("mode", "data_format", "rank", "x_layout"):
        counts = Counter(plan.description[name] for plan in plans)
        assert set(counts) == set(plans[0].choices[name].common)
    assert sum(plan.call.cost > 1000 for plan in plans) > 20
    assert sum(plan.call.cost < 100 for plan in plans) > 20


def test_the_seed_decides_the_cases():
    def cases(seed):
        plans = planned(Space(operator_named("conv2d"), FLOAT32), "quick", seed)
        return [(repr(plan.description), plan.seed) for plan in plans]

    assert cases(1) == cases(1)
    assert set(cases(1)).isdisjoint(cases(2))


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_cases_stay_inside_what_a_kernel_takes(effort):
    only = {"depth": (64, 128), "causal": (True,)}
    space = Space(operator_named("attention"), BFLOAT16, only, ("contiguous",))
    taken = {
        (plan.description["depth"], plan.description["causal"], plan.description["k_layout"])
        for plan in planned(space, effort, seed=0)
    }
    assert taken == {(64, True, "contiguous"), (128, True, "contiguous")}


def test_an_integer_dtype_still_gets_every_layout_and_a_large_case():
    space = Space(operator_named("add"), INT32)
    plans = fixed_plans(space, "standard", seed=0, beside=[FLOAT32])
    assert {plan.description["y_layout"] for plan in plans} == set(space.layouts)
    assert max(plan.call.cost for plan in plans) > 2**16


@pytest.mark.parametrize("seed", range(4))
def test_a_quick_run_always_has_nan_and_infinity(seed):
    plans = fixed_plans(Space(operator_named("isinf"), FLOAT32), "quick", seed)
    assert {"nan", "infinity"} <= {plan.description["values"] for plan in plans if plan.call.cost}


@pytest.mark.parametrize("dtype", [BFLOAT16, FLOAT16, E4M3], ids=str)
@pytest.mark.parametrize("op", ["exp", "gelu", "tanh_grad", "cast"])
def test_every_narrow_value_goes_through_each_setting(op, dtype):
    space, seen = Space(operator_named(op), dtype), defaultdict(set)
    for plan in planned(space, "standard", 0, beside=space.operator.dtypes):
        if plan.description["values"] == "every":
            call = realise(space, plan).calls[0]
            with np.errstate(invalid="ignore"):
                values = widen(call.tensors[-1].array)
            seen[*call.attributes.values()].update(values.ravel().tolist())
    with np.errstate(invalid="ignore"):
        every = widen(np.arange(256**dtype.size, dtype=dtype.bits).view(dtype.numpy))
    every = every[np.isfinite(every)]
    if op == "tanh_grad":
        every = every[(np.abs(every) >= 2.0**-30) & (np.abs(every) <= 2.0**30)]
    assert len(seen) == {"gelu": 2, "cast": len(DTYPES)}.get(op, 1)
    for setting, values in seen.items():
        target = DTYPES[setting[0]] if op == "cast" else dtype
        fits = (every >= target.lowest) & (every < target.highest * 0.99)
        assert values >= {*every[fits if target.kind == "integer" else ...].tolist()}, setting


def test_the_dtypes_of_one_kernel_share_the_conjunctions():
    def longest(dtype, *others):
        plans = fixed_plans(Space(operator_named("pad"), dtype), "standard", 0, (dtype, *others))
        descriptions = [plan.description for plan in plans]
        return {x["mode"] for x in descriptions if x.get("planes", 0) > 2**16}

    main = FLOAT32, FLOAT16, BFLOAT16
    shares = [longest(dtype, *main) for dtype in main]
    assert longest(INT32) == set().union(*shares) == {"constant", "reflect", "edge", "wrap"}
    assert max(map(len, shares)) == 2
    assert not longest(INT32, FLOAT32)


@pytest.mark.parametrize("op", ["matmul", "prelu_grad", "dropout"])
def test_a_twin_made_from_its_host_is_the_case_that_its_plan_gives(op):
    def contents(case):
        placed = [x for call in case.calls for x in call.tensors if x]
        return [(x.placement, x.buffer.tobytes()) for x in placed], case.sampled

    space = Space(operator_named(op), BFLOAT16)
    twins = [plan for plan in planned(space, "standard", 0) if plan.twin_of]
    assert len(twins) > 200
    for twin in twins[::9]:
        host, case = realise_all(space, [twin.twin_of, twin])
        assert case.twin_of is host
        assert contents(case) == contents(realise(space, twin))


@pytest.mark.parametrize("op", ["conv3d", "avg_pool2d_grad"])
def test_a_large_kernel_on_a_small_image_is_within_the_memory_limit(op):
    large = {"kernel_side": 11, "channels": 200, "kernel": (1, 700), "height": 200}
    call = Space(operator_named(op), FLOAT32).described(large).call
    shapes = [x.shape if x.present else None for x in call.tensors]
    assert Cutting(operator_named(op), shapes, call.attributes, BLOCK_BYTES).passes


def test_a_medley_leaves_most_rows_free_of_nan():
    space = Space(operator_named("softmax"), FLOAT32)
    plans = (space.described({"rows": 12, "length": 40, "values": "medley"}, n) for n in range(40))
    rows = np.concatenate([realise(space, plan).calls[0].tensors[0].array for plan in plans])
    assert 0.02 < np.isnan(rows).any(1).mean() < 0.25
    assert (rows == -np.inf).all(1).mean() < 0.05 < (rows == -np.inf).any(1).mean()


@pytest.mark.parametrize(
    ("op", "only", "axis"),
    [("conv3d", {"data_format": ("NCHW",)}, "width"), ("attention", {"depth": (128,)}, "keys")],
)
def test_a_restricted_kernel_gets_long_axes_at_a_bounded_cost(op, only, axis):
    plans = planned(Space(operator_named(op), FLOAT32, only), "standard", 0)
    assert max(plan.description[axis] for plan in plans) > 4096
    *others, largest = sorted(plan.call.cost for plan in plans)
    assert others[-1] <= 2**21
    assert largest <= 2**23
