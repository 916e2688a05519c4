"""What `opconform spec` and the pages on the operators say is what the catalogue has."""

import pytest

from opconform.spec.catalogue import FAMILIES
from opconform.spec.operator import Accuracy
from opconform.spec.prose import describe_operator, family_page
from tests.catalogue.cases import OPERATORS, each_operator
from tests.shell import CHECKOUT


@pytest.mark.parametrize("family", FAMILIES)
def test_page_is_current(family):
    page = (CHECKOUT / "docs" / "operators" / f"{family}.md").read_text(encoding="utf-8")
    assert page == family_page(family), "Run: python -m docs.operators.generate"


@each_operator(lambda operator: not operator.forward or operator.family == "products")
def test_spec_states_everything(operator):
    text = " ".join(describe_operator(operator).replace("-\n", "-").split()).replace("- ", "-")
    facts = [operator.signature, operator.meaning, *operator.edges, *operator.choices]
    facts += [*map(str, operator.dtypes), *(operator.forward or operator).known_as.values()]
    assert [fact for fact in facts if fact.replace("- ", "-") not in text] == []


def test_the_counts_in_the_docs_are_right():
    text = " ".join((CHECKOUT / "docs" / "operators.md").read_text(encoding="utf-8").split())
    gradients = sum(bool(operator.forward) for operator in OPERATORS)
    random = sum(operator.accuracy is Accuracy.RANDOM for operator in OPERATORS)
    assert f"{len(OPERATORS) - gradients} operators and {gradients} gradients" in text
    assert f"| {len(OPERATORS) - random} that are not random |" in text
    assert f"| {random} that are random |" in text
