"""What a score is judged against, and scores at the edge of what is possible."""

import pytest

from app.errors import InvalidOption
from tests.direct import evaluate, train
from tests.evaluation.scored import options, scored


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


def test_a_cost_rule_may_flag_nobody_on_any_scale():
    found = evaluate(
        scored().assign(s=lambda table: -10 * table.s), threshold="cost:0.001", direction="higher", **options()
    )

    assert found["confusion"]["tp"] == found["confusion"]["fp"] == 0


def test_vanishing_scores_have_a_density():
    table = scored().assign(s=lambda table: (table.s - 0.5) * 1e-320)

    assert evaluate(table, threshold=0, curves="true", **options())["score_density"]
