"""The evaluation of several outcomes, against scikit-learn and Fairlearn."""

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate
from sklearn import metrics

from app.errors import InvalidOption, InvalidRows
from tests.direct import evaluate, train
from tests.outcomes.population import OPTIONS, PLANS, SEVERITIES, patients

LATER = patients(900, seed=2).assign(mass=np.tile([1, 2, 5], 300))


def probabilities_of(model, table):
    return np.array([list(row["probabilities"].values()) for row in model.predict(table)])


@pytest.mark.parametrize("mass", [None, "counts", "weights"])
def test_measures_match_scikit_learn(fitted, mass):
    model, weight = fitted("multinomial"), LATER.mass if mass else None
    probabilities = probabilities_of(model, LATER)
    labels = np.array(PLANS)[probabilities.argmax(axis=1)]

    found = model.evaluate(LATER, **({mass: "mass"} if mass else {}))

    matrix = metrics.confusion_matrix(LATER.plan, labels, sample_weight=weight)
    cells = [list(row.values()) for row in found["confusion_matrix"].values()]
    np.testing.assert_allclose(cells, matrix / (LATER.mass.mean() if mass == "weights" else 1))
    assert {name: estimate["value"] for name, estimate in found["metrics"].items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(LATER.plan, labels, sample_weight=weight),
            "balanced_accuracy": metrics.balanced_accuracy_score(LATER.plan, labels, sample_weight=weight),
            "auc": metrics.roc_auc_score(LATER.plan, probabilities, multi_class="ovr", sample_weight=weight),
            "log_loss": metrics.log_loss(LATER.plan, probabilities, sample_weight=weight),
            "brier": metrics.brier_score_loss(LATER.plan, probabilities, sample_weight=weight),
        }
    )
    precisions = metrics.precision_score(LATER.plan, labels, average=None, sample_weight=weight)
    assert [own["metrics"]["precision"]["value"] for own in found["by_outcome"].values()] == pytest.approx(precisions)


def test_each_groups_errors_are_those_of_the_label_that_is_served(fitted):
    model = fitted("ordinal")
    labels = np.array([row["label_name"] for row in model.predict(LATER)])

    by_outcome = model.evaluate(LATER)["by_outcome"]

    assert list(by_outcome) == SEVERITIES
    for name, own in by_outcome.items():
        expected = MetricFrame(
            metrics=false_negative_rate,
            y_true=LATER.severity == name,
            y_pred=labels == name,
            sensitive_features=LATER.sex,
        ).by_group
        found = {
            level["level"]: level["metrics"]["false_negative_rate"]["value"] for level in own["groups"][0]["levels"]
        }
        assert found == pytest.approx(expected.to_dict())


def test_a_question_is_evaluated_as_a_column_of_its_sums_would_be(fitted):
    model = fitted("ordinal")
    table = LATER.assign(sum=probabilities_of(model, LATER)[:, [1, 3]].sum(axis=1))
    question = {"positive": "moderate,critical", "threshold": 0.45, "groups": "sex"}

    asked = model.evaluate(table, **question)
    plain = evaluate(table, score="sum", target="severity", negative="*", **question)

    assert (asked["positive"], asked["confusion"]) == ("moderate or critical", plain["confusion"])
    assert asked["metrics"]["auc"] == pytest.approx(plain["metrics"]["auc"])
    assert asked["groups"][0]["levels"][0]["confusion"] == plain["groups"][0]["levels"][0]["confusion"]


def codes(evaluation):
    return {finding["code"]: finding["message"] for finding in evaluation["findings"]}


def test_findings_name_the_outcome(fitted):
    model = fitted("multinomial")
    shifted = LATER[(LATER.plan != "pro") | (LATER.index % 4 == 0)]
    unfair = LATER.assign(sex=np.where((LATER.plan == "plus") & (LATER.age < 0.3), "f", LATER.sex))

    assert not {"miscalibrated", "group_gap"} & codes(model.evaluate(LATER)).keys()
    assert "for 'pro'" in codes(model.evaluate(shifted))["miscalibrated"]
    assert "on the outcome 'plus', the false negative rate" in codes(model.evaluate(unfair))["group_gap"]
    assert "No row is 'pro'" in codes(model.evaluate(LATER[LATER.plan != "pro"]))["undefined_rate"]


def test_an_outcome_that_is_never_the_label_is_reported():
    table = patients().assign(plan=lambda rows: np.where(rows.index % 30, rows.plan, "rare"))

    model = train(table, features="age,dose", **OPTIONS["multinomial"])

    assert "'rare'" in model.finding("never_likeliest")["message"]


def test_an_unknown_outcome_is_a_fault_and_a_blank_one_is_left_out(fitted):
    with pytest.raises(InvalidRows) as refusal:
        fitted("ordinal").evaluate(LATER.assign(severity=["grave", *LATER.severity[1:]]))
    found = fitted("ordinal").evaluate(LATER.assign(severity=[None, *LATER.severity[1:]]))

    assert [(error.row, error.code) for error in refusal.value.errors] == [(0, "unknown_outcome")]
    assert (found["n"], "dropped_rows" in codes(found)) == (len(LATER) - 1, True)


@pytest.mark.parametrize(
    "options", [{"threshold": 0.3}, {"curves": True}, {"prevalence": 0.1}, {"negative": "mild"}, {"positive_above": 1}]
)
def test_yes_no_options_are_refused_without_a_question(fitted, options):
    with pytest.raises(InvalidOption, match=f"`{next(iter(options))}`.*`positive`"):
        fitted("ordinal").evaluate(LATER, **options)


def test_a_mixed_model_says_how_it_scored_the_clusters(fitted):
    known, new = (fitted("mixed").evaluate(table) for table in (LATER, LATER.drop(columns="clinic")))

    assert codes(known)["known_clusters"].startswith("900 of 900 rows")
    assert codes(new)["known_clusters"].startswith("0 of 900 rows")
    assert known["metrics"]["auc"]["value"] > new["metrics"]["auc"]["value"] + 0.05
