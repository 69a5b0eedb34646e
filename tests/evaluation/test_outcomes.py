"""Which outcome a model is judged against."""

import pytest

from app.errors import InvalidOption
from tests.direct import train
from tests.evaluation.scored import scored


@pytest.fixture(scope="module")
def model():
    return train(scored(), target="y", features="s")


@pytest.mark.parametrize("sides", [{"positive": "0"}, {"negative": "1"}, {"positive": "false", "negative": "*"}])
def test_a_model_is_not_judged_on_the_opposite_outcome(model, sides):
    with pytest.raises(InvalidOption, match="probability of '1'"):
        model.evaluate(scored(), **sides)


@pytest.mark.parametrize(
    ("sides", "reported"),
    [({}, False), ({"positive": "1.0"}, False), ({"target": "stayed", "positive": "0"}, True)],
)
def test_another_definition_of_the_outcome_is_reported(model, sides, reported):
    found = model.evaluate(scored().assign(stayed=lambda table: 1 - table.y), **sides)

    assert found["metrics"]["auc"]["value"] > 0.6
    assert any(finding["code"] == "outcome_redefined" for finding in found["findings"]) == reported
