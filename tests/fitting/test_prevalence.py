"""`prevalence`: the prior correction of rows that were sampled on their outcome."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from app.errors import InvalidOption
from app.evaluation.scores import VersionScores
from app.fitting.scorecard.card import card_fault
from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.workflows.schemas import ThresholdOptions
from app.workflows.versions import rethreshold
from tests.direct import train
from tests.fitting.reference import people, validated, values


def metric(model, name):
    return model["evaluation"]["metrics"][name]["value"]


def test_the_auc_keeps_its_interval():
    table = people(300)
    plain, corrected = (train(table, target="y", **options) for options in ({}, {"prevalence": 0.02}))

    assert corrected["evaluation"]["metrics"]["auc"] == pytest.approx(plain["evaluation"]["metrics"]["auc"])
    assert "by weight" in corrected.finding("imbalanced")["message"]


def test_the_fit_is_that_of_r_with_an_offset():
    # R 4.2: glm(y ~ x + g, binomial, offset = rep(qlogis(mean(y)) - qlogis(0.03), 200)), and weighted means of it.
    i = np.arange(200)
    table = pd.DataFrame({"x": i * 37 % 101 / 25 - 2, "g": np.array(list("abc"))[i % 3]})
    table["y"] = i * 53 % 97 / 97 < expit(table.x + 0.7 * (table.g == "b"))

    model = train(table, target="y", prevalence=0.03, validation="none", threshold=0.05)

    assert values(model) == pytest.approx([-3.6717492173, 0.9483603397, 0.6519379372, 0.0884013299])
    assert values(model, "std_error") == pytest.approx([0.2772866274, 0.1550801743, 0.3981689596, 0.3952758514])
    assert model.column("z")["Intercept"] == pytest.approx(-13.2417103986)
    assert (model["fit"]["aic"], model["fit"]["log_likelihood"]) == pytest.approx((233.3865018, -112.6932509))
    assert model["marginal_effects"][0]["average"]["value"] == pytest.approx(0.02648575527)
    assert (metric(model, "brier"), metric(model, "precision")) == pytest.approx((0.02799077554, 0.10409693683))
    assert (model["prevalence"], model["evaluation"]["n"], model["evaluation"]["positives"]) == (0.03, 200, 109)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "firth"},
        {"method": "lasso", "C": 1},
        {"method": "gee", "cluster": "site"},
        {"method": "gam", "interactions": 0},
        {"weights": "w"},
        {"counts": "w", "validation": "holdout", "test_size": 0.25},
    ],
    ids=str,
)
def test_every_score_moves_by_the_same_log_odds(options):
    table = people(400).assign(site=np.arange(400) // 5, w=1 + np.arange(400) % 3)
    options = options | {"target": "y", "features": "a,b,g"}
    plain, model = train(table, **options), train(table, prevalence=0.02, **options)
    fitted = VersionScores.unpack(plain.new.scores).fitted
    shift = logit(0.02) - logit(np.average(fitted.outcome, weights=fitted.mass))

    assert logit(model.probabilities(table)) == pytest.approx(logit(plain.probabilities(table)) + shift)
    assert logit(validated(model)) == pytest.approx(logit(validated(plain)) + shift)
    assert (metric(model, "prevalence"), metric(model, "auc")) == pytest.approx((0.02, metric(plain, "auc")))
    assert (model["fit"], model["data"]) == (pytest.approx(plain["fit"]), plain["data"])
    assert model.finding("miscalibrated") is None


def test_a_profile_interval_moves_with_the_intercept():
    table = people(100)
    plain, moved = (train(table, target="y", method="firth", **o)["coefficients"][0] for o in ({}, {"prevalence": 0.1}))
    shift = logit(0.1) - logit(table.y.mean())

    assert (moved["low"], moved["high"]) == pytest.approx((plain["low"] + shift, plain["high"] + shift))
    assert (moved["interval_method"], moved["p_value"]) == ("profile", None)


def test_a_sample_tells_what_its_population_would():
    population = people(40_000, intercept=-3.5)
    sample = pd.concat([population[population.y == 1], population[population.y == 0][:3000]])
    options = {"target": "y", "threshold": "top:0.1"}
    whole, model = train(population, **options), train(sample, prevalence=population.y.mean(), **options)

    assert model["threshold"] == pytest.approx(whole["threshold"], rel=0.1)
    for name in ("precision", "log_loss", "mean_probability"):
        assert metric(model, name) == pytest.approx(metric(whole, name), rel=0.1)
    bins = model["profiles"][0]["bins"]
    assert sum(part["n"] for part in bins) == len(sample)
    assert [part["observed"]["value"] for part in bins] == pytest.approx([part["fitted"] for part in bins], abs=0.03)


def test_a_new_threshold_keeps_the_weighting():
    table = people(300)
    stored = train(table, target="y", prevalence=0.05).stored()

    later = json.loads(rethreshold(stored, ThresholdOptions(threshold="f1")).summary)

    at_once = train(table, target="y", prevalence=0.05, threshold="f1")
    assert (later["evaluation"], later["prevalence"]) == (at_once["evaluation"], 0.05)


def test_copies_are_not_said_to_raise_corrected_probabilities():
    table = people(600, intercept=-3)
    oversampled = pd.concat([table, *[table[table.y == 1]] * 5])

    assert "too high" not in train(oversampled, target="y", prevalence=0.1).finding("copied_rows")["message"]


def test_a_holdout_of_one_outcome_is_left_unweighted():
    table = people(200).assign(later=lambda t: (t.index > 150) & (t.y == 0))

    assert metric(train(table, target="y", prevalence=0.1, test_column="later"), "prevalence") == 0


@pytest.mark.parametrize("prevalence", [0, 1, 2, 1e-300, "nan"])
def test_a_prevalence_is_a_share(prevalence):
    with pytest.raises(InvalidOption, match="prevalence"):
        train(people(50), target="y", prevalence=prevalence)


def test_a_scorecard_moves_by_whole_base_points():
    table = people(1000)
    plain, model = (train(table, target="y", method="scorecard", **o) for o in ({}, {"prevalence": 0.02}))
    points = round((logit(table.y.mean()) - logit(0.02)) * 20 / np.log(2))

    assert model["scorecard"]["base"] == plain["scorecard"]["base"] + points
    assert logit(model.probabilities(table)) == pytest.approx(
        logit(plain.probabilities(table)) - points * np.log(2) / 20
    )
    assert card_fault(Scorer(Artifact.model_validate_json(model.new.artifact))) is None
    bins = next(feature["bins"] for feature in model["scorecard"]["features"] if feature["column"] == "d")
    weights = np.where(table.y, 0.02 / table.y.mean(), 0.98 / (1 - table.y.mean()))
    assert [(line["n"], line["event_rate"]) for line in bins] == [
        (rows.sum(), pytest.approx(np.average(table.y[rows], weights=weights[rows])))
        for rows in (table.d == 0, table.d == 1)
    ]


def test_a_linear_model_keeps_its_scale_of_points():
    model = train(people(200), target="y", prevalence=0.05, points="600:50:20")

    assert model["points"] == {"points": 600, "odds": 50, "to_double": 20}
