"""What a recalibration does to each kind of version, and what the new version says of itself."""

import io
import json
import sqlite3

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from app import errors, tasks
from app.evaluation.scores import VersionScores
from app.fitting.splits import deal
from app.workflows.schemas import ExportOptions
from tests import direct
from tests.direct import train
from tests.mending.calls import codes, customers, equation, imported, log_odds, recalibrate

BEFORE, SHIFTED, FLATTER = customers(1500, 1), customers(1500, 2, intercept=0.9), customers(1500, 3, 0.4, 0.5)
FEATURES = {"target": "y", "features": "x,z,plan"}
KINDS = {
    "mle": {"formula": "y ~ ns(x, 3) + z*plan"},
    "firth": FEATURES | {"method": "firth"},
    "lasso": FEATURES | {"method": "lasso", "C": 1, "points": "600:50:20"},
    "gam": FEATURES | {"method": "gam", "monotone": "x:up"},
    "scorecard": FEATURES | {"method": "scorecard", "monotone": "x:up"},
}
TRUE = equation(Intercept=-1, x=1.2, z=-0.7)
POINT = np.log(2) / 20  # In log-odds, on the default scale.


@pytest.fixture(scope="module")
def parents():
    trained = {kind: train(BEFORE, validation="none", groups="region", **options) for kind, options in KINDS.items()}
    return trained | {"equation": TRUE}


@pytest.fixture(scope="module")
def plain():
    return train(BEFORE, groups="region", **FEATURES)


@pytest.mark.parametrize("method", ["intercept", "slope"])
@pytest.mark.parametrize("kind", [*KINDS, "equation"])
def test_the_new_log_odds_lie_on_the_line_in_scoring_and_in_every_export(parents, kind, method):
    parent = parents[kind]
    child = recalibrate(parent, FLATTER, method=method)
    line, new = child["recalibration"], np.array(child.probabilities(FLATTER))

    rounding = 2 * POINT if (kind, method) == ("scorecard", "slope") else 1e-8  # Half a point a column, and the base.
    assert logit(new) == pytest.approx(line["intercept"] + line["slope"] * log_odds(parent, FLATTER), abs=rounding)
    assert new.mean() == pytest.approx(FLATTER.y.mean(), abs=POINT / 8 if kind == "scorecard" else 1e-8)
    assert (line["method"], line["slope"] == 1, child.new.parent) == (method, method == "intercept", 1)

    def export(form):
        return tasks.export(child.new.artifact, ExportOptions(format=form))

    assert imported(export("json")).probabilities(FLATTER) == new.tolist()
    if kind in ("firth", "lasso", "equation"):  # A pipeline holds no curves or bins.
        assert joblib.load(io.BytesIO(export("joblib"))).predict_proba(FLATTER)[:, 1] == pytest.approx(new, rel=1e-9)
    database = sqlite3.connect(":memory:")
    FLATTER.to_sql("data", database)
    assert pd.read_sql(export("sql").decode(), database).probability.tolist() == pytest.approx(new, rel=1e-9)
    database.close()


def test_a_scorecard_is_whole_points_again_with_the_rates_of_the_new_rows(parents):
    child = recalibrate(parents["scorecard"], FLATTER[FLATTER.plan != "pro"], method="slope")
    card, rows = child["scorecard"], FLATTER[FLATTER.plan != "pro"]
    bins = {feature["column"]: feature["bins"] for feature in card["features"]}
    lowest = {"x": -9, "z": -9, "plan": "pro"}
    pro = next(line for line in bins["plan"] if line["bin"] == "pro")

    assert child.predict([lowest])[0]["points"] == card["base"] + sum(
        b["points"] for b in (bins["x"][0], bins["z"][0], pro)
    )
    assert (np.diff([line["points"] for line in bins["x"]]) < 0).all()
    assert sum(line["n"] * line["event_rate"] for line in bins["x"]) == pytest.approx(rows.y.sum())
    assert (pro["n"], pro["event_rate"], pro["weight_of_evidence"]) == (0, None, None)


def test_a_monotone_curve_stays_so_to_the_last_bit(parents):
    child = recalibrate(parents["gam"], FLATTER, method="slope")

    along = child.probabilities(pd.DataFrame({"x": np.linspace(-4, 4, 3001), "z": 0.3, "plan": "pro"}))

    assert (np.diff(along) >= 0).all()
    assert child["monotone"] == {"x": "up"}


def test_intervals_are_kept_only_where_the_estimate_is_the_same(parents):
    shifted, scaled = (recalibrate(parents["firth"], FLATTER, method=method) for method in ("intercept", "slope"))
    curves = [
        {shape["column"]: shape["curve"] for shape in version["shapes"]}["x"]
        for version in (
            parents["gam"],
            *(recalibrate(parents["gam"], FLATTER, method=m) for m in ("intercept", "slope")),
        )
    ]

    assert shifted["coefficients"][1:] == parents["firth"]["coefficients"][1:]
    assert shifted.column("std_error")["Intercept"] is None
    assert {row[field] for row in scaled["coefficients"] for field in ("std_error", "p_value", "low")} == {None}
    assert curves[1] == curves[0]
    assert {point["log_odds"]["low"] for point in curves[2]} == {None}
    assert set(recalibrate(parents["firth"], SHIFTED, confidence=0.8).column("low").values()) == {None}
    for child in (shifted, scaled):
        assert (child["fit"], child["marginal_effects"]) == (None, [])
        assert child.predict(FLATTER[:1], explain=True)[0].get("low") is None
        with pytest.raises(errors.NotComparable, match="recalibrated"):
            direct.compare(parents["firth"], child)


def test_it_is_validated_on_fits_that_left_each_fold_out():
    child = recalibrate(TRUE, FLATTER, method="slope", folds=3)
    validated = VersionScores.unpack(child.new.scores).validated
    old, y = log_odds(TRUE, FLATTER), FLATTER.y.to_numpy()

    folds = deal(y == 1, None, None, np.full(3, 1 / 3), 0).folds
    expected = np.empty(len(y))
    for fold in range(3):
        fit = sm.Logit(y[folds != fold], sm.add_constant(old[folds != fold])).fit(disp=0)
        expected[folds == fold] = expit(fit.params[0] + fit.params[1] * old[folds == fold])
    assert validated.score == pytest.approx(np.sort(expected), rel=1e-6)
    assert (child["evaluation"]["source"], child["evaluation"]["n"]) == ("cross_validation", len(y))


@pytest.mark.parametrize("design", ["plain", "weights", "cluster"])
def test_auto_seldom_moves_a_slope_that_is_right(design):
    def moved(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=300).round(3)
        table = pd.DataFrame({"x": x, "y": 1 * (rng.random(300) < expit(x)), "w": rng.lognormal(size=300)})
        if design == "cluster":  # Each person comes five times.
            table = pd.concat([table.assign(person=range(300))] * 5)
        options = {"weights": {"weights": "w"}, "cluster": {"cluster": "person"}}.get(design, {})
        return recalibrate(parent, table, folds=2, **options)["recalibration"]["method"] == "slope"

    parent = equation(Intercept=-1, x=1)
    assert sum(map(moved, range(40))) <= 5  # The 99th percentile of 40 tests at 5% is 6.


def test_auto_moves_a_slope_that_is_wrong_and_holding_it_is_reported(plain):
    assert recalibrate(plain, FLATTER)["recalibration"]["slope"] == pytest.approx(0.5, abs=0.1)
    assert "slope_kept" in codes(recalibrate(plain, FLATTER, method="intercept"))
    assert recalibrate(plain, SHIFTED)["recalibration"]["slope"] == 1


def test_one_wild_row_against_the_trend_does_not_decide_the_slope():
    wild = pd.concat([FLATTER, FLATTER[:1].assign(x=999999, y=0)])

    assert recalibrate(TRUE, wild)["recalibration"]["slope"] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("intercept", [-900, 60])
def test_an_equation_that_is_far_off_and_a_wild_row_are_recalibrated(intercept):
    wild = pd.concat([FLATTER, FLATTER[:1].assign(x=1e9, y=1)])
    near, far = (equation(Intercept=own, x=1.2, z=-0.7) for own in (0, intercept))

    for method in ("intercept", "slope"):
        expected = recalibrate(near, FLATTER, method=method).probabilities(FLATTER)
        assert recalibrate(far, wild, method=method).probabilities(FLATTER) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("table", "options", "error", "words"),
    [
        (FLATTER.assign(y=1 - FLATTER.y), {}, errors.InvalidOption, "slope would be -"),
        (FLATTER.assign(y=0), {}, errors.OneClass, "none is '1'"),
        (FLATTER.assign(z=0, y=1 * (FLATTER.x > 0)), {}, errors.Separated, "method=intercept"),
        (FLATTER.assign(z=0, y=1 * (FLATTER.x < 0)), {}, errors.InvalidOption, "below 0"),
        (FLATTER.assign(x=1, z=1), {"method": "slope"}, errors.InvalidOption, "one score"),
        (FLATTER.assign(y=None), {}, errors.NoRows, "No row has an outcome"),
        (FLATTER.assign(x=FLATTER.x.mask(FLATTER.index == 7)), {}, errors.InvalidRows, "row 7"),
        (FLATTER, {"threshold": 2}, errors.InvalidOption, "from 0 to 1"),
        (FLATTER, {"missing_values": -9}, errors.InvalidOption, "keeps its own"),
    ],
)
def test_rows_that_give_no_line_are_refused_with_the_cause(table, options, error, words):
    with pytest.raises(error, match=words):
        recalibrate(TRUE, table, **options)


def test_a_few_rows_are_recalibrated_with_warnings():
    rows = pd.DataFrame({"x": [-2, -1, 0, 1, 2, 3], "z": 0, "y": [0, 0, 1, 0, 1, 1]})

    assert {"few_events", "not_validated"} <= set(codes(recalibrate(TRUE, rows)))
    # Without either of the two middle rows, a fold's outcomes are separated.
    assert recalibrate(TRUE, rows, method="slope", folds=3)["evaluation"]["source"] == "cross_validation"


def test_the_threshold_is_the_parents_rule_or_number_unless_given(plain):
    by_rule = recalibrate(train(BEFORE, threshold="top:0.1", **FEATURES), SHIFTED)
    by_number = recalibrate(plain, SHIFTED)
    same_rows = expit(by_number["recalibration"]["intercept"])

    assert by_rule["threshold_rule"] == "top:0.1"
    assert np.mean([row["label"] for row in by_rule.predict(SHIFTED)]) == pytest.approx(0.1, abs=1e-3)
    assert by_number["threshold"] == 0.5
    assert f"{same_rows:.4g} would flag about the same rows" in by_number.finding("threshold_inherited")["message"]
    assert "threshold_inherited" not in codes(recalibrate(plain, SHIFTED, threshold=0.3))


def test_a_logs_export_with_outcomes_of_the_accepted_only():
    parent = train(BEFORE, threshold="top:0.3", **FEATURES)
    scored = pd.DataFrame(parent.predict(SHIFTED))
    export = SHIFTED.assign(
        id=SHIFTED.index, y=SHIFTED.y.mask(scored.label == 1), oddsmith_probability=scored.probability
    )

    child = recalibrate(parent, export)

    assert child["recalibration"]["intercept"] == pytest.approx(0.9, abs=0.2)
    assert {"dropped_rows", "selective_outcomes"} <= set(codes(child))
    assert (child["data"]["rows"], child["data"]["rows_used"]) == (1500, (scored.label == 0).sum())
    assert (child["threshold"], child["threshold_rule"]) == (parent["threshold"], None)
    # The bins are those of all the traffic, or the flagged rows would pass for drift.
    deciles = np.quantile(child.probabilities(SHIFTED), np.arange(1, 10) / 10)
    assert child.served.artifact.reference.score.cuts == pytest.approx(deciles, abs=0.005)


def test_counts_are_repeated_rows(plain):
    counted = FLATTER[:400].assign(n=np.arange(400) % 4)

    short, long = (
        recalibrate(plain, counted, counts="n"),
        recalibrate(plain, counted.loc[counted.index.repeat(counted.n)]),
    )

    assert short["recalibration"] == pytest.approx(long["recalibration"])
    assert short["apparent"]["confusion"] == long["apparent"]["confusion"]
    assert short.served.artifact.reference.score.shares == pytest.approx(long.served.artifact.reference.score.shares)


@pytest.mark.parametrize("kind", ["mle", "scorecard"])
def test_rows_sampled_on_their_outcome_take_a_prevalence(parents, kind):
    as_sent, corrected = (recalibrate(parents[kind], SHIFTED, **options) for options in ({}, {"prevalence": 0.05}))

    shift = corrected["recalibration"]["intercept"] - as_sent["recalibration"]["intercept"]

    assert shift == pytest.approx(logit(0.05) - logit(SHIFTED.y.mean()), abs=POINT / 2 if kind == "scorecard" else 1e-9)
    assert corrected["evaluation"]["metrics"]["prevalence"]["value"] == pytest.approx(0.05)
    assert "prevalence_dropped" in codes(recalibrate(corrected, FLATTER))


def test_findings_on_the_features_last_and_those_on_the_rows_do_not():
    blanks = BEFORE.assign(x=BEFORE.x.mask(BEFORE.index < 50), y=BEFORE.y.mask(BEFORE.index > 1400))
    parent = train(blanks, groups="plan", prevalence=0.3, **FEATURES)

    child = recalibrate(parent, SHIFTED.drop(columns="region"), prevalence=0.4)
    grandchild = recalibrate(child, FLATTER, number=2, groups="region")

    assert "dropped_rows" in set(codes(parent)) - set(codes(child))
    assert codes(child).count("group_is_feature") == 1
    assert grandchild.finding("imputed")["message"] == "From training: " + parent.finding("imputed")["message"]
    assert not {"group_is_feature", "prior_corrected", "seen_rows"} & set(codes(grandchild))
    assert grandchild.evaluate(SHIFTED)["groups"][0]["column"] == "region"
    assert grandchild["recalibration"]["of_version"] == 2
    assert "seen_rows" in codes(recalibrate(grandchild, SHIFTED.drop(columns="region")))


def test_another_outcome_is_that_of_the_new_version(plain):
    child = recalibrate(plain, SHIFTED.assign(left=SHIFTED.y.map({0: "stay", 1: "go"})), target="left", positive="go")

    assert (child["target"]["column"], child.served.outcomes) == ("left", ("stay", "go"))
    assert "outcome_redefined" in codes(child)
    assert json.loads(child.new.overview)["target"] == "left"


def test_rows_from_a_changed_feed_are_not_taken_as_normal_in_silence():
    parent = train(BEFORE.assign(x=BEFORE.x.mask(BEFORE.index < 30)), **FEATURES)

    blank = recalibrate(parent, SHIFTED.assign(x=SHIFTED.x.mask(SHIFTED.index < 500))).finding("input_drift")
    moved = recalibrate(parent, SHIFTED.assign(z=SHIFTED.z + 1)).finding("input_drift")

    assert (blank["severity"], blank["columns"]) == ("warning", ["x"])
    assert (moved["severity"], moved["columns"]) == ("info", ["z"])
    assert recalibrate(parent, SHIFTED).finding("input_drift") is None
