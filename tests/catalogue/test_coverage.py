"""Every operator has all its parts, and the second implementation passes."""

import importlib
import inspect
import random
from contextlib import closing

import pytest

from opconform.backends import cpu
from opconform.backends.portable.registry import KERNELS
from opconform.backends.runner import Runner
from opconform.conformance.cases.drawing import draw
from opconform.conformance.cases.space import Space
from opconform.conformance.cell import run_cell
from opconform.conformance.judge import inputs_of
from opconform.conformance.settings import Settings
from opconform.reference.evaluate import reference_of
from opconform.spec.catalogue import FAMILIES, catalogue
from opconform.spec.choices import among
from tests.catalogue.cases import OPERATORS, each_operator, ordinary_cases, truth_of


def offered(backend):
    return {kernel.declaration.op for kernel in backend.kernels}


@each_operator()
def test_the_reference_takes_the_signature_of_the_spec(operator):
    inspect.signature(reference_of(operator)).bind(
        *operator.tensors, **dict.fromkeys(operator.attributes)
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_no_gradient_has_a_reference_but_no_spec(family):
    module = importlib.import_module(f"opconform.reference.operators.{family}")
    gradients = {name for name in vars(module) if name.endswith("_grad") and name[0] != "_"}
    assert gradients <= set(catalogue())


def test_cpu_has_every_operator_and_no_other():
    assert offered(cpu.backend) == set(KERNELS) == set(catalogue())


def test_torch_has_every_operator():
    pytest.importorskip("torch")
    from opconform.backends.pytorch.backend import backend

    assert set(catalogue()) - offered(backend) == set()


@each_operator(lambda operator: operator.attributes and not operator.forward)
def test_each_attribute_can_be_fixed(operator):
    dtype, dice = operator.dtypes[0], random.Random(0)
    for case in ordinary_cases(operator, dtype, 3):
        for name, value in case.calls[0].attributes.items():
            space = Space(operator, dtype, {name: (value,)})
            plans = (draw(space, dice.random, {}, budget=2**12) for _ in range(200))
            plan = next(filter(None, plans), None)
            assert plan, f"no case has {name}={value!r}"
            assert among(plan.call.attributes[name], (value,))


@each_operator(lambda operator: operator.forward)
def test_gradients_have_the_shapes_of_their_tensors(operator):
    for case in ordinary_cases(operator, operator.dtypes[0], 3):
        _, *tensors = inputs = inputs_of(case.calls[0])
        gradients = truth_of(operator, inputs, case.calls[0].attributes, case.dtype)
        for name, x, gradient in zip(operator.forward.tensors, tensors, gradients, strict=True):
            if x is None or x.dtype.kind != "f" or name in operator.constants:
                assert gradient is None
            else:
                assert getattr(gradient, "value", gradient).shape == x.shape


@each_operator()
def test_cpu_passes(operator, folder):
    dtype = operator.dtypes[OPERATORS.index(operator) % len(operator.dtypes)]
    with closing(Runner(cpu.backend)) as runner:
        cell = run_cell(runner, operator, dtype, Settings(effort="quick")).cell
    assert cell.status == "pass", cell.text
