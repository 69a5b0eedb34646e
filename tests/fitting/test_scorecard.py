"""`method=scorecard`, held to brute force, to sums done by hand, and to the truth of simulated tables."""

import json
import math
import sqlite3
from contextlib import closing
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from app.errors import InvalidOption
from app.fitting.scorecard.points import whole_point_shift
from app.fitting.scorecard.prebins import roundest
from app.model.artifact import checksum
from app.model.points import PointScale
from app.numerics.nonnegative import nonnegative_slopes
from app.numerics.optimal_bins import FALL, RISE, BinSearch, Totals
from app.workflows.schemas import ExportOptions
from app.workflows.transfer import export, import_version
from tests.direct import Trained, train, upload
from tests.fitting.reference import draw


def scorecard(table, **options):
    return train(table, target="y", method="scorecard", **options)


def validated(model, metric):
    return model["evaluation"]["metrics"][metric]["value"]


def bins(model):
    return {own["column"]: {line["bin"]: line for line in own["bins"]} for own in model["scorecard"]["features"]}


def points(model, column):
    return [line["points"] for line in bins(model)[column].values()]


def holds(name, value):
    """Whether a bin, as it is printed, holds a cell."""
    if pd.isna(value) or name == "(missing)":
        return pd.isna(value) and name == "(missing)"
    if isinstance(value, str):
        return value in name.split(", ")
    if name.startswith("["):
        low, high = map(float, name[1:-1].split(", "))
        return low <= value < high
    return name == "(any number)" or (value < float(name[1:]) if name.startswith("<") else value >= float(name[2:]))


def members(table, column, name):
    return np.array([holds(name, value) for value in table[column]])


def added_by_hand(model, table):
    return model["scorecard"]["base"] + sum(
        members(table, column, name) * line["points"]
        for column, own in bins(model).items()
        for name, line in own.items()
    )


def applicants(rng, rows):
    """A slope, a U, an amount with a spike at zero, telling blanks and many levels; with the true log-odds."""
    table = pd.DataFrame({"income": rng.lognormal(10, 0.6, rows), "age": rng.uniform(18, 80, rows)})
    table["debt"] = rng.lognormal(7, 1.5, rows).round(2) * (rng.random(rows) < 0.6)
    table["tenure"] = np.where(rng.random(rows) < 0.15, np.nan, rng.exponential(5, rows))
    site = rng.integers(0, 200, rows)
    table["site"] = [f"s{at}" for at in site]
    table["plan"] = rng.choice(["basic", "plus", "pro", None], rows)
    truth = 8 - np.log(table.income) + ((table.age - 49) / 25) ** 2 + 0.6 * np.sin(site)
    truth += np.where(table.debt == 0, 0.8, 0.3 * np.log1p(table.debt) - 2.4) + table.tenure.isna()
    truth += 0.8 * (table.plan == "pro") - 0.7 * table.plan.isna()
    return table.assign(y=draw(rng, truth)), truth


def noise(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x").assign(y=rng.integers(0, 2, rows))


@pytest.fixture(scope="module")
def table():
    return applicants(np.random.default_rng(0), 8000)[0]


@pytest.fixture(scope="module")
def model(table):
    return scorecard(table)


@pytest.mark.parametrize("trend", [(RISE,), (FALL,), (RISE, FALL), (FALL, RISE)], ids=str)
def test_the_search_finds_what_trying_every_merging_finds(trend):
    rng, size, least, most, cost = np.random.default_rng(0), 9, 25, 5, 0.002
    for _ in range(15):
        positives, negatives = (rng.integers(0, 25, (2, size)) * (rng.random(size) < 0.9)).astype(float)
        totals = Totals(positives.sum(), negatives.sum())

        def worth(cuts, positives=positives, negatives=negatives, totals=totals):
            yes, no = (np.add.reduceat(rows, [0, *cuts]) for rows in (positives, negatives))
            heights = totals.relative_log_odds(yes, no)
            steps = np.sign(np.diff(heights)).tolist()
            shapes = ([trend[0]] * at + [trend[-1]] * (len(cuts) - at) for at in range(len(cuts) + 1))
            if (yes + no).min() < least or steps not in shapes:
                return -np.inf
            return (yes / yes.sum() - no / no.sum()) @ heights - cost * len(cuts)

        best = max(worth(cuts) for count in range(most) for cuts in combinations(range(1, size), count))
        found = BinSearch(positives, negatives, totals, least).best(trend, most, cost)

        assert (found.worth, worth(found.cuts)) == pytest.approx((best, best))


def test_the_weights_are_those_of_a_general_bounded_optimiser():
    rng = np.random.default_rng(0)
    columns, mass, lasso = rng.normal(size=(4, 500)) + rng.normal(size=500), rng.uniform(0.5, 2, 500), np.arange(4.0)
    outcome = draw(rng, np.array([1, -0.5, 0.5, 0]) @ columns - 1) == 1

    def loss(beta):
        log_odds = beta[0] + beta[1:] @ columns
        return mass @ (np.logaddexp(0, log_odds) - outcome * log_odds) + lasso @ beta[1:] + beta[1:] @ beta[1:]

    expected = minimize(loss, np.zeros(5), bounds=[(None, None)] + [(0, None)] * 4, tol=1e-12).x[1:]

    assert nonnegative_slopes(columns, outcome, mass, lasso, 2.0) == pytest.approx(expected, abs=1e-4)
    assert expected[1] == 0


@pytest.mark.parametrize(
    ("above", "at_most", "expected"),
    [(24.3, 26.1, 25), (950, 1234, 1000), (0, 1, 1), (-3, 8, 0), (-0.38, -0.21, -0.3), (0.3, 0.1 + 0.2, 0.1 + 0.2)],
)
def test_a_cut_is_the_roundest_number_in_its_range(above, at_most, expected):
    assert roundest(float(above), float(at_most)) == expected


def test_it_comes_near_the_truth_on_new_rows_and_its_validation_says_how_near(model):
    table, truth = applicants(np.random.default_rng(1), 20_000)
    auc = roc_auc_score(table.y, model.probabilities(table))

    assert auc > roc_auc_score(table.y, truth) - 0.025  # Steps for curves, and 200 sites with 40 rows each.
    assert validated(model, "auc") == pytest.approx(auc, abs=0.015)
    assert validated(model, "calibration_slope") == pytest.approx(1, abs=0.1)
    assert {row["p_value"] for row in model["coefficients"]} == {model["fit"]["llr_p_value"]} == {None}


def test_the_figures_of_a_bin_are_those_of_its_rows(model, table):
    for feature in model["scorecard"]["features"]:
        value = 0
        for line in feature["bins"]:
            y = table.y[members(table, feature["column"], line["bin"])]
            of_negatives, of_positives = (y == 0).sum() / (table.y == 0).sum(), y.sum() / table.y.sum()
            evidence = math.log(of_negatives / of_positives)
            value += (of_negatives - of_positives) * evidence

            assert (line["n"], line["event_rate"], line["weight_of_evidence"]) == pytest.approx(
                (len(y), y.mean(), evidence)
            )
        assert sum(line["n"] for line in feature["bins"]) == len(table)
        assert feature["information_value"] == pytest.approx(value)


def test_bins_are_few_large_and_round_and_turn_only_where_the_truth_does(model, table):
    card = bins(model)
    age, top = points(model, "age"), int(np.argmax(points(model, "age")))

    assert all(a < b for a, b in pairwise(points(model, "income")))
    assert 0 < top < len(age) - 1
    assert (age[: top + 1], age[top:]) == (sorted(age[: top + 1]), sorted(age[top:], reverse=True))
    assert min(line["n"] for line in card["income"].values()) > 0.045 * len(table)
    assert max(len(own.keys() - {"(missing)"}) for own in card.values()) <= 8
    assert all(float(name.split()[-1].strip("<>=)")) % 500 == 0 for name in card["income"])


def test_zeros_and_blanks_get_their_own_bins_and_true_points(model, table):
    card, per_log_odds = bins(model), 20 / math.log(2)
    zeros, least = list(card["debt"].values())[:2]

    assert zeros["n"] == (table.debt == 0).sum()
    assert zeros["points"] < least["points"] - per_log_odds
    assert card["tenure"]["(missing)"]["points"] - points(model, "tenure")[0] == pytest.approx(-per_log_odds, abs=6)
    assert card["plan"]["(missing)"]["points"] == max(points(model, "plan"))


@pytest.mark.parametrize("scale", ["600:50:20", "0:1:1", "-35.5:0.3:2.5", "1000000:1000000:10000"])
def test_the_probability_follows_from_the_printed_points_alone_here_and_in_sql(table, scale):
    rows, (at_odds, odds, to_double) = table[:1500], map(float, scale.split(":"))
    model = scorecard(rows, points=scale, validation="none")
    found = pd.DataFrame(model.predict(rows)).assign(total=added_by_hand(model, rows))
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("data", connection)
        in_sql = pd.read_sql(export(model.new.artifact, ExportOptions(format="sql")).decode(), connection)
    against = odds * 2 ** ((found.total - at_odds) / to_double)

    assert found.points.tolist() == in_sql.points.tolist() == found.total.tolist()
    assert found.probability.tolist() == pytest.approx((1 / (1 + against)).tolist(), rel=1e-8)
    assert in_sql.probability.tolist() == pytest.approx(found.probability.tolist(), rel=1e-14)
    assert {side.probability.groupby(found.total).nunique().max() for side in (found, in_sql)} == {1}
    assert abs(logit(found.probability.mean()) - logit(rows.y.mean())) <= math.log(2) / to_double / 2
    assert (model.finding("coarse_scale") is not None) == (to_double < 20)


def test_a_coarse_scale_keeps_what_many_like_columns_say_together():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=4000)
    table = pd.DataFrame(1 * (cause[:, None] + rng.normal(size=(4000, 30)) > 0)).add_prefix("x")
    table["y"] = draw(rng, cause)

    assert validated(scorecard(table, points="0:1:1"), "auc") > roc_auc_score(table.y, cause) - 0.06


def test_monotone_sets_the_direction_of_the_points_whatever_the_data_and_the_other_columns_say():
    rng = np.random.default_rng(0)
    table = noise(rng, 5000, 3).assign(x1=lambda t: t.x0 + 0.5 * t.x1)
    table["y"] = draw(rng, 2 * table.x0 - table.x1 + 0.7 * table.x2**2)  # Alone, x1 raises the risk; beside x0, not.
    model = scorecard(table, monotone=["x1:up", "x2:down"], validation="none")
    steps = np.linspace(-3, 3, 61)

    def along(column):
        return np.diff(model.probabilities(pd.DataFrame({"x0": 0, "x1": 0, "x2": 0} | {column: steps})))

    assert along("x1").min() >= 0
    assert along("x2").min() < along("x2").max() <= 0
    assert "`monotone`" in scorecard(table, monotone="x0:down", validation="none").finding("no_points")["message"]


@pytest.mark.parametrize(("blanks", "fewest", "most"), [(1, 0, 10), (4, 0, 45), (200, 90, 200)])
def test_blanks_of_one_outcome_cost_points_by_how_many_they_are(blanks, fewest, most):
    rng = np.random.default_rng(0)
    table = noise(rng, 2000, 1).assign(y=lambda t: draw(rng, t.x0))
    table.loc[: blanks - 1, ["x0", "y"]] = np.nan, 1
    line = bins(scorecard(table))["x0"]["(missing)"]

    assert (line["n"], line["event_rate"]) == (blanks, 1)
    assert -6 < line["weight_of_evidence"] < 0
    assert fewest <= -line["points"] <= most


def test_a_rare_flag_and_a_rare_level_keep_their_own_bins():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"flag": 1 * (rng.random(6000) < 0.01), "g": rng.choice(list("abc"), 6000, p=[0.6, 0.39, 0.01])}
    )
    card = bins(scorecard(table.assign(y=draw(rng, 3 * table.flag + 3 * (table.g == "c") - 2))))

    assert max(card["flag"][">=1"]["points"], card["g"]["c"]["points"]) < -60


def test_noise_is_left_out_and_validates_at_chance():
    rng = np.random.default_rng(0)
    tables = [noise(rng, 1500, 20).assign(site=[f"s{at}" for at in rng.integers(0, 300, 1500)]) for _ in range(4)]
    models = [scorecard(table) for table in tables]

    assert np.mean([validated(model, "auc") for model in models]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([len(model["features"]) for model in models]) < 3


def test_a_card_on_which_nothing_earns_points_says_so_and_gives_the_base_rate():
    table = pd.DataFrame({"x": np.arange(400) // 40, "g": list("aaaabbbb") * 50, "y": [0, 0, 0, 1] * 100})
    model = scorecard(table.assign(fold=np.arange(400) // 8 % 5), fold_column="fold")

    assert model.finding("empty_scorecard")["columns"] == ["x", "g"]
    assert "5 of 5 folds" in model.finding("empty_folds")["message"]
    assert points(model, "x") == [0]
    assert validated(model, "auc") == 0.5
    assert model.probabilities(table[:1]) == pytest.approx([0.25], abs=0.004)


def test_a_column_without_points_is_no_input(table):
    model = scorecard(table[:2000].assign(twin=lambda t: t.y.index % 2), features="income,twin", validation="none")

    assert model.finding("no_points")["columns"] == ["twin"]
    assert len(model.predict(table[["income"]][:3])) == 3


def test_each_fold_is_scored_by_the_rounded_card_of_the_other_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.integers(0, 12, 1200), "g": rng.choice(list("abcde"), 1200), "fold": [0, 1, 2] * 400}
    )
    table["y"] = draw(rng, table.x / 5 - (table.g < "c") - 1)
    options, expected = {"features": "x,g", "points": "0:1:3"}, np.empty(len(table))
    for fold in range(3):
        held = table.fold == fold
        expected[held] = scorecard(table[~held], validation="none", **options).probabilities(table[held])

    assert validated(scorecard(table, fold_column="fold", **options), "brier") == pytest.approx(
        np.mean((expected - table.y) ** 2), rel=1e-12
    )


def test_rows_held_out_shape_nothing_and_their_blanks_get_no_points(table):
    rows = table[["income", "age", "y"]][:3000].assign(later=lambda t: t.index >= 2000)
    rows.loc[2990:, "income"] = np.nan
    card = bins(scorecard(rows, validation="holdout", test_column="later"))
    blank = card["income"].pop("(missing)")

    assert card == bins(scorecard(rows[:2000].drop(columns="later"), validation="none"))
    assert (blank["n"], blank["event_rate"], blank["points"]) == (0, None, 0)


def test_counts_are_repeated_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 80, 3000), "g": rng.choice(list("abc"), 3000)})
    table["y"] = draw(rng, np.sin(table.x / 25) + (table.g == "a"))
    counted = table.value_counts().rename("n").reset_index().sort_values("g")

    assert scorecard(counted, counts="n")["scorecard"] == scorecard(table)["scorecard"]


def test_weights_undo_a_sample_by_outcome_and_their_scale_does_not_matter(table):
    sample = table[(table.y == 1) | (table.index % 4 == 0)].assign(w=lambda t: 4 - 3 * t.y)
    found, scaled = (
        scorecard(sample.assign(w=sample.w * scale), weights="w", validation="none").probabilities(table)
        for scale in (1, 1000)
    )

    assert np.mean(found) == pytest.approx(table.y.mean(), abs=0.015)
    assert found == scaled


def test_clusters_keep_bins_from_learning_each_clusters_luck():
    rng = np.random.default_rng(0)
    sites = noise(rng, 60, 8).assign(luck=rng.normal(0, 1.5, 60), site=range(60))
    table = sites.loc[sites.index.repeat(50)].reset_index(drop=True)
    table = table.assign(y=draw(rng, table.pop("luck")))

    assert validated(scorecard(table, cluster="site"), "log_loss") < 1.06 * math.log(2)


def test_a_large_table_is_weighed_on_a_sample_and_calibrated_whole(monkeypatch, table, model):
    monkeypatch.setattr("app.fitting.scorecard.estimate.WEIGHING_ROWS", 3000)
    found = scorecard(table, validation="none").probabilities(table)

    assert np.mean(found) == pytest.approx(table.y.mean(), abs=0.004)
    assert np.std(logit(found) - logit(model.probabilities(table))) < 0.15


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(x0=t.y, x1=t.y),
        lambda t: t.assign(x0=t.x0.mask(t.index == 0, 1e99), x1=t.x0 * 1e-200),
        lambda t: t.assign(x0=np.where(t.y == 1, np.nan, 1.0), x1=1 * (t.index == 0)),
        lambda t: t.assign(x0=np.where(t.y == 1, None, "a"), x1=t.x1.where(t.index < 2)),
        lambda t: t.assign(x0=1 + (t.x0 > 0) * 2.0**-52),
        lambda t: t.assign(y=1 * (t.index < 5)),
        lambda t: t[:12].assign(y=[0, 1] * 6),
    ],
    ids=["separated", "extreme", "only blanks tell", "one level", "neighbouring floats", "five events", "twelve rows"],
)
def test_unkind_tables_get_a_card_whose_mean_is_the_observed_rate(change):
    rng = np.random.default_rng(0)
    table = change(noise(rng, 300, 2).assign(y=lambda t: draw(rng, t.x0)))

    assert np.mean(scorecard(table).probabilities(table)) == pytest.approx(table.y.mean(), abs=0.005)


@pytest.mark.parametrize(
    "options", [{"points": "600:50:0.5"}, {"points": "600:50:20000"}, {"interactions": 1}, {"C": 1}], ids=str
)
def test_options_that_a_card_cannot_honour_are_refused(table, options):
    with pytest.raises(InvalidOption, match=next(iter(options))):
        scorecard(table[:300], **options)


def imported(model, change=lambda document: None):
    document = json.loads(export(model.new.artifact, ExportOptions()))
    change(document)
    return Trained(import_version("m", upload(document | {"checksum": checksum(document)})))


def test_an_imported_card_has_its_points_only(model, table):
    copy, blank = imported(model), {"n": None, "event_rate": None, "weight_of_evidence": None}

    assert bins(copy) == {column: {name: own[name] | blank for name in own} for column, own in bins(model).items()}
    assert copy["scorecard"]["base"] == model["scorecard"]["base"]
    assert copy.predict(table[:50]) == model.predict(table[:50])


def test_a_shift_of_whole_points_moves_the_base_and_leaves_a_card(model):
    shift = whole_point_shift(PointScale.model_validate("600:50:20"), -2 * math.log(2) + 0.01)
    copy = imported(model, lambda card: card["intercept"].update(estimate=card["intercept"]["estimate"] + shift))

    assert copy["scorecard"]["base"] == model["scorecard"]["base"] + 40


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: card.pop("points"), "scale"),
        (lambda card: card["points"].update(to_double=21), "whole points"),
        (lambda card: card["points"].update(to_double=1e6), "to double"),
        (lambda card: card["points"].update(points=600.5), "intercept"),
        (lambda card: card["terms"][0]["coefficients"][0].update(estimate=0.1), "whole points"),
        (lambda card: card["terms"][0]["coefficients"][0].update(estimate=1e100), "within"),
        (lambda card: card["terms"].append(card["terms"][0]), "one term"),
        (lambda card: card["terms"][0].update(factors=[{"column": "income", "kind": "log"}], coefficients=[]), "bins"),
    ],
)
def test_an_artifact_that_is_no_card_is_refused(model, change, cause):
    with pytest.raises(InvalidOption, match=cause):
        imported(model, change)


def test_a_rare_flag_earns_no_points_for_having_had_no_events_by_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(10_000, 12))).add_prefix("x")
    table["y"] = 1 * (rng.logistic(size=len(table)) < 0.6 * table.x0 - 3)
    table["delinquent"] = 0
    table.loc[table.index[table.y == 0][:59], "delinquent"] = 1  # Three events would be expected.

    assert "delinquent" not in bins(scorecard(table, validation="none"))


def test_a_column_with_a_colon_in_its_name_can_be_monotone(table):
    named = table.rename(columns={table.select_dtypes("float").columns[0]: "a:b"})

    assert scorecard(named, monotone="a:b:up", validation="none")["monotone"] == {"a:b": "up"}


def test_a_number_that_counts_only_by_being_blank_has_a_bin_that_says_so():
    row = np.arange(2000)
    is_blank = row < 600
    rows = pd.DataFrame({"x": np.where(is_blank, np.nan, row // 10 % 20), "y": row % 10 < 2})

    card = train(rows.assign(y=rows.y ^ is_blank), target="y", method="scorecard")["scorecard"]

    assert [line["bin"] for line in card["features"][0]["bins"]] == ["(any number)", "(missing)"]
