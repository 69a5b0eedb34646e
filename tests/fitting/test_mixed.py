"""`method=mixed` through training: refusals, folds, effects and coverage. `tests/against_r` holds it to `glmer`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from app.errors import InvalidOption, NotConverged, Separated
from tests.clustered import FORMULA, TRUTH, averaged, clustered, design, log_likelihood
from tests.direct import train

TABLE = clustered([6] * 40, 1.5)


def mixed(table=TABLE, formula=FORMULA, **options):
    return train(table, formula=formula, method="mixed", cluster="site", **options)


def estimates(model, field="estimate"):
    return np.array(list(model.column(field).values()))


def parameters(model):
    return np.append(estimates(model), model["random_intercept"]["std_deviation"])


def log_loss(table, probabilities):
    return -np.log(np.where(table.y == 1, probabilities, 1 - probabilities)).mean()


def validated_log_loss(model):
    return model["evaluation"]["metrics"]["log_loss"]["value"]


@pytest.mark.parametrize(
    ("table", "error", "reason"),
    [
        (TABLE.assign(site="one"), InvalidOption, "has one value"),
        (TABLE.assign(site=TABLE.index), InvalidOption, "has one row"),
        (TABLE.assign(y=TABLE.groupby("site").y.transform("first")), NotConverged, "never varies within"),
        (clustered([6] * 150, 200), NotConverged, r"runs off.* varies within \d of the 150"),
        (TABLE.assign(y=1 * (TABLE.x > TABLE.groupby("site").x.transform("mean") * 5)), NotConverged, "runs off"),
        (TABLE.assign(y=TABLE.y.where(TABLE.plan != "c", 0)), Separated, "perfectly by 'plan'"),
    ],
)
def test_what_has_no_estimate_is_refused_with_the_reason(table, error, reason):
    with pytest.raises(error, match=reason) as refusal:
        mixed(table, validation="none")

    assert "site0" not in str(refusal.value)


def test_a_variance_of_zero_is_the_ordinary_fit():
    table = clustered([6] * 40, 0, seed=1)
    model, ordinary = mixed(table), train(table, formula=FORMULA, method="mle")
    spread = model["random_intercept"]

    assert [spread[name] for name in ("std_deviation", "low", "p_value", "median_odds_ratio")] == [0, 0, 1, 1]
    assert model.finding("no_cluster_variance")["columns"] == ["site"]
    assert model.column() == ordinary.column()
    assert model.column("std_error") == ordinary.column("std_error")
    assert model["marginal_effects"] == ordinary["marginal_effects"]
    assert model.probabilities(table) == pytest.approx(ordinary.probabilities(table), abs=1e-12)


@pytest.mark.parametrize("table", [TABLE, clustered([6] * 40, 0, seed=1), clustered([8] * 4, 1.5, seed=3)])
def test_the_bounds_of_the_deviation_are_where_the_likelihood_ratio_says(table):
    model = mixed(table, formula="y ~ x", confidence=0.9, validation="none")
    spread, columns = model["random_intercept"], design(table)[:, :2]

    def ratio(deviation):
        best = minimize(lambda beta: -log_likelihood(table, beta, deviation, columns), estimates(model), tol=1e-3)
        return 2 * (model["fit"]["log_likelihood"] + best.fun)

    assert ratio(spread["high"]) == pytest.approx(chi2.ppf(0.9, 1), abs=2e-3)
    assert ratio(spread["low"]) == pytest.approx(min(chi2.ppf(0.9, 1), ratio(0)), abs=2e-3)


def test_counts_are_repeated_rows():
    table = TABLE.assign(times=1 + TABLE.index % 3, fold=TABLE.site.str[-1].astype(int) % 3)
    counted = mixed(table, counts="times", fold_column="fold")
    repeated = mixed(table.loc[table.index.repeat(table.times)], fold_column="fold")

    assert parameters(counted) == pytest.approx(parameters(repeated), rel=1e-4)
    assert counted["random_intercept"]["high"] == pytest.approx(repeated["random_intercept"]["high"], rel=1e-4)
    assert counted["fit"] == pytest.approx(repeated["fit"], rel=1e-4)
    assert estimates(counted, "std_error") == pytest.approx(estimates(repeated, "std_error"), rel=1e-4)
    assert validated_log_loss(counted) == pytest.approx(validated_log_loss(repeated), rel=1e-4)


def test_marginal_effects_are_those_of_the_averaged_probability():
    model = mixed(validation="none")
    found = parameters(model)
    covariance = np.linalg.inv(-approx_hess(found, lambda at: log_likelihood(TABLE, at[:-1], at[-1]), 1e-3))

    def effects(at):
        def change(column, low, high, summary):
            ends = [summary(design(TABLE.assign(**{column: value}))) @ at[:-1] for value in (low, high)]
            return np.mean(averaged(ends[1], at[-1]) - averaged(ends[0], at[-1]))

        return np.array(
            [
                [change("x", TABLE.x - 1e-4, TABLE.x + 1e-4, summary) / 2e-4, change("plan", "a", "b", summary)]
                for summary in (lambda rows: rows, lambda rows: rows.mean(axis=0))
            ]
        ).ravel()

    gradients = approx_fprime(found, effects, 1e-4, centered=True)
    reach = 1.959964 * np.sqrt((gradients @ covariance @ gradients.T).diagonal())
    by_term = {row["term"]: row for row in model["marginal_effects"]}
    served = [by_term[term][kind] for kind in ("average", "at_mean") for term in ("x", "plan[b]")]

    assert [effect["value"] for effect in served] == pytest.approx(effects(found), rel=1e-4)
    assert [effect["high"] - effect["value"] for effect in served] == pytest.approx(reach, rel=1e-3)


def test_each_fold_is_scored_as_new_clusters_by_a_fit_without_it():
    table, scores = TABLE.assign(fold=TABLE.site.str[-1].astype(int) % 3), np.empty(len(TABLE))
    for fold in range(3):
        found = parameters(mixed(table[table.fold != fold], validation="none"))
        scores[table.fold == fold] = averaged(design(table[table.fold == fold]) @ found[:-1], found[-1])
    model = mixed(table, fold_column="fold")

    assert validated_log_loss(model) == pytest.approx(log_loss(table, scores), rel=1e-5)
    assert model.finding("validated_as_new")["severity"] == "info"


def test_a_fold_that_never_saw_a_level_scores_it_as_the_baseline():
    table, scores = TABLE.assign(fold=TABLE.site.str[-1].astype(int) % 3), np.empty(len(TABLE))
    table["plan"] = table.plan.where((table.fold == 0) | (table.plan != "c"), "b")
    for fold in range(3):
        found = parameters(mixed(table[table.fold != fold], validation="none"))
        held = design(table[table.fold == fold])[:, : len(found) - 1]
        scores[table.fold == fold] = averaged(held @ found[:-1], found[-1])

    assert validated_log_loss(mixed(table, fold_column="fold")) == pytest.approx(log_loss(table, scores), rel=1e-5)


def test_folds_without_a_mixed_fit_fall_back():
    table = TABLE.assign(fold=TABLE.site.str[-1].astype(int) % 3)
    separated = table.assign(y=table.y.where((table.fold == 0) | (table.plan != "c"), 0))
    constant = table.assign(y=table.y.where(table.fold == 0, table.groupby("site").y.transform("first")))

    assert "1 fold " in mixed(separated, fold_column="fold").finding("separated_folds")["message"]
    assert "1 fold " in mixed(constant, fold_column="fold").finding("uncorrelated_folds")["message"]


def test_only_the_fitted_clusters_are_known_and_the_version_names_none():
    table = TABLE.assign(held=TABLE.site >= "site030")
    model = mixed(table, test_column="held")
    held = table[table.held]

    assert model["random_intercept"]["clusters"] == 30
    assert model.probabilities(held) == model.probabilities(held.drop(columns="site"))
    assert "site0" not in json.dumps(model)


def test_known_clusters_in_a_holdout_by_date_are_not_called_new():
    table = TABLE.assign(day=np.where(TABLE.index < 180, "2020-01-01", "2020-02-01"))

    assert mixed(table, time_column="day", test_from="2020-02-01").finding("validated_as_new") is None


def test_few_events_and_collinearity_are_reported():
    table = clustered([6] * 12, 1.5)
    table["twin"] = table.x + np.random.default_rng(0).normal(0, 0.05, len(table))
    model = mixed(table, formula=f"{FORMULA} + twin", validation="none")

    assert model.finding("few_events")
    assert model.finding("collinearity")["columns"] == ["x", "twin"]


def test_an_extreme_cell_that_follows_the_trend_costs_no_accuracy():
    extreme = pd.concat([TABLE, TABLE[:1].assign(x=1e12, y=1)])

    assert parameters(mixed(extreme)) == pytest.approx(parameters(mixed()), rel=1e-4)


@pytest.mark.parametrize(("sizes", "deviation"), [([4] * 150, 2), ([15] * 40, 0.3)])
def test_intervals_cover_at_their_level(sizes, deviation):
    terms, deviations = [], []
    for seed in range(100):
        model = mixed(clustered(sizes, deviation, seed), validation="none")
        terms += [row["low"] < TRUTH[row["term"]] < row["high"] for row in model["coefficients"]]
        deviations.append(model["random_intercept"]["low"] < deviation < model["random_intercept"]["high"])
    print(f"coverage at a deviation of {deviation}: terms {np.mean(terms):.1%}, deviation {np.mean(deviations):.0%}")

    # Two and a half standard errors.
    assert np.mean(terms) == pytest.approx(0.95, abs=0.025)
    assert np.mean(deviations) == pytest.approx(0.95, abs=0.055)
