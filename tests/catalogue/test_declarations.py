"""Declarations send a reference down other paths, on which a right kernel must pass as well."""

import random
from contextlib import closing

import pytest

from opconform.backends.loading import open_runner
from opconform.conformance.cases.small import shortest
from opconform.conformance.cases.space import Space
from opconform.conformance.cases.values import EXTREME_KINDS
from opconform.conformance.examiner import Examiner
from opconform.conformance.selection import kernels_for
from opconform.conformance.settings import Settings
from opconform.spec.precision import Precision
from tests.catalogue.cases import each_operator

WIDEST = Precision(precision="relaxed", tf32=True, flush_subnormals=True)
DRAWS = 2


@pytest.fixture(scope="module")
def runner():
    with closing(open_runner("cpu")) as opened:
        yield opened


def smallest_plans(space):
    """Scalars, where the operator takes them, and other tiny shapes, with extreme values."""
    drawn = shortest(space, DRAWS, random.Random(f"{space.operator.name} {space.dtype}"))
    for seed, description in enumerate(({"rank": 0}, *(plan.description for plan in drawn))):
        for kind in EXTREME_KINDS:
            if plan := space.described(description | {"values": kind}, seed):
                yield plan


@each_operator()
def test_cpu_passes_the_smallest_extreme_cases_under_the_widest_declarations(operator, runner):
    for dtype in operator.dtypes:
        if dtype.name in ("float64", "float32", "bfloat16"):
            (kernel,) = kernels_for(runner.manifest, operator, dtype, Settings())
            examiner = Examiner(runner, kernel, space := Space(operator, dtype))
            for plan in smallest_plans(space):
                assert not examiner.attempt(plan, WIDEST).failures, (dtype, plan.description)
