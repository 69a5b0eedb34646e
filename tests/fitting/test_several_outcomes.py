"""The estimates, errors, folds and limits of `ordinal` and `multinomial`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import log_softmax
from sklearn.metrics import log_loss

from app.errors import TooLarge
from app.fitting.coefficients import coefficient_table, cutpoint_table
from app.tables.limits import Limits
from tests.fitting.several import CUTPOINTS, EQUATIONS, METHODS, SLOPES, column, fit_alone, fitted, sample

each_method = pytest.mark.parametrize("method", METHODS)


def with_masses(table):
    rng = np.random.default_rng(1)
    return table.assign(n=rng.integers(1, 4, len(table)), w=rng.uniform(0.5, 3, len(table)).round(2))


def with_levels(table, count):
    return table.assign(g=[f"g{code:03}" for code in np.random.default_rng(2).integers(count, size=len(table))])


def probabilities(model, table):
    return np.array([list(row["probabilities"].values()) for row in model.predict(table)])


def validated_loss(model):
    return model["evaluation"]["metrics"]["log_loss"]["value"]


@each_method
@pytest.mark.parametrize(
    "options", [{}, {"counts": "n"}, {"weights": "w", "counts": "n"}, {"cluster": "site", "weights": "w"}]
)
def test_with_two_outcomes_it_is_mle(method, options):
    table = with_levels(with_masses(sample("ordinal", cutpoints=[0.3])), 3)
    ours, mle = (fitted(table, each, formula="y ~ ns(a, 3) + b*d + g", **options) for each in (method, "mle"))
    estimates = column(ours)
    estimates[0] *= -1 if method == "ordinal" else 1

    assert estimates == pytest.approx(column(mle), rel=1e-7)
    assert column(ours, "std_error") == pytest.approx(column(mle, "std_error"), rel=1e-6)
    assert ours["fit"] == pytest.approx(mle["fit"])
    assert [row["vif"] for row in ours["collinearity"]] == pytest.approx([row["vif"] for row in mle["collinearity"]])


@each_method
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}])
def test_counts_are_repeated_rows(method, options):
    table = with_masses(sample(method))
    counted = fitted(table, method, counts="n", **options)
    repeated = fitted(table.loc[table.index.repeat(table.n)], method, **options)

    for field in ("estimate", "std_error"):
        assert column(counted, field) == pytest.approx(column(repeated, field), rel=1e-6)
    assert counted["fit"] == pytest.approx(repeated["fit"])


@each_method
@pytest.mark.parametrize("levels", [8, 120])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "site"}])
def test_levels_kept_as_codes_fit_as_their_indicators_do(method, levels, options):
    table = with_levels(with_masses(sample(method, 7000)), levels)
    indicators = pd.get_dummies(table.g, drop_first=True, dtype=int)
    coded = fitted(table, method, "g,a", **options)
    dense = fitted(table.join(indicators), method, ",".join([*indicators, "a"]), **options)

    for field in ("estimate", "std_error"):
        assert column(coded, field) == pytest.approx(column(dense, field), abs=1e-6)


def test_a_large_multinomial_fit_matches_statsmodels():
    table = sample("multinomial", 40_000)
    model, exact = fitted(table, "multinomial"), sm.MNLogit(table.y, sm.add_constant(table[list(SLOPES)])).fit(disp=0)

    assert column(model) == pytest.approx(exact.params.to_numpy().T.ravel(), abs=1e-8)
    assert column(model, "std_error") == pytest.approx(exact.bse.to_numpy().T.ravel(), rel=1e-6)


@each_method
def test_fifty_outcomes(method):
    table = sample("ordinal", 20_000, cutpoints=np.linspace(-3, 3, 49))
    model = fitted(table, method, validation=None)
    shares = probabilities(model, table[:2000])

    assert shares.shape == (2000, 50)
    assert shares.mean(axis=0) == pytest.approx(np.bincount(table.y) / len(table), abs=0.004)
    assert validated_loss(model) == pytest.approx(-model["fit"]["log_likelihood"] / len(table), abs=0.02)


@each_method
@pytest.mark.parametrize("extreme", [1e3, 1e9, -1e15])
def test_an_extreme_cell_that_follows_the_trend_changes_nothing(method, extreme):
    table = sample(method)
    likeliest = {"ordinal": (0, 3), "multinomial": (2, 1)}[method][extreme > 0]
    longer = pd.concat([table, table[:1].assign(a=extreme, y=likeliest)])
    model = fitted(longer, method, validation=None)

    for field in ("estimate", "std_error"):
        assert column(model, field) == pytest.approx(column(fitted(table, method), field), rel=1e-5)
    assert model.finding("separated_folds") is None


@pytest.mark.parametrize("extreme", [1500, 1e9])
def test_an_extreme_cell_against_the_trend_still_solves_the_multinomial_equations(extreme):
    table = sample("multinomial", 20_000)
    table.loc[0, ["a", "y"]] = extreme, 2
    model, x = fitted(table, "multinomial", validation=None), sm.add_constant(table[list(SLOPES)]).to_numpy()
    logs = log_softmax(x @ np.vstack([np.zeros(4), column(model).reshape(2, 4)]).T, axis=1)
    own = np.eye(3)[table.y]

    assert model["fit"]["log_likelihood"] == pytest.approx((own * logs).sum())
    assert (x / np.abs(x).max(axis=0)).T @ (own - np.exp(logs)) == pytest.approx(0, abs=1e-5)


@each_method
def test_powers_of_a_year_fit_as_well_as_those_of_its_distance_from_2000(method):
    table = sample(method).assign(since=lambda rows: (5 * rows.a).round(), year=lambda rows: 2000 + rows.since)
    far, near = (fitted(table, method, formula=f"y ~ poly({x}, 3) + b", validation=None) for x in ("year", "since"))

    assert far["fit"] == pytest.approx(near["fit"], rel=1e-6)
    assert validated_loss(far) == pytest.approx(validated_loss(near), rel=1e-5)


@each_method
def test_an_aliased_column_is_left_out_and_a_collinear_one_named(method):
    table = sample(method).assign(twice=lambda rows: 2 * rows.a, near=lambda rows: rows.b + rows.index % 7 / 50)
    model = fitted(table, method, "a,twice,b,near")

    assert model.finding("aliased_term")["columns"] == ["twice"]
    assert model.finding("collinearity")["columns"] == ["b", "near"]
    assert "ridge" not in model.finding("collinearity")["message"]
    assert column(model) == pytest.approx(column(fitted(table, method, "a,b,near")))


def test_a_rare_outcome_is_few_events_only_where_it_has_slopes_of_its_own():
    table = sample("ordinal", cutpoints=[-1, 0.3, 4])

    assert "'3'" in fitted(table, "multinomial").finding("few_events")["message"]
    assert fitted(table, "ordinal").finding("few_events") is None
    assert fitted(table[:50], "ordinal").finding("few_events")


@each_method
@pytest.mark.parametrize(
    ("sampling", "options"), [("plain", {}), ("weighted", {"weights": "w"}), ("clustered", {"cluster": "site"})]
)
def test_intervals_cover_at_their_level(method, sampling, options):
    rng, covered = np.random.default_rng(0), []
    truth = [*CUTPOINTS, *SLOPES.values()] if method == "ordinal" else EQUATIONS[1:].ravel()
    for _ in range(200):
        table = sample(method, 1500 if sampling == "weighted" else 900, rng, clustered=sampling == "clustered")
        if sampling == "weighted":
            table["w"] = np.where(table.y == 1, 1, np.where(table.a > 0, 2, 5))
            table = table[rng.random(len(table)) < 1 / table.w]
        scorer = fit_alone(table, method, **options).scorer
        rows = (cutpoint_table(scorer) or []) + coefficient_table(scorer)
        covered += [row.low < value < row.high for row, value in zip(rows, truth, strict=True)]
    print(f"coverage, {method}, {sampling}: {np.mean(covered):.1%}")

    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)


@each_method
@pytest.mark.parametrize("rows", [300, 30_000])
def test_each_fold_is_scored_by_a_fit_to_the_others(method, rows):
    table = with_masses(sample(method, rows)).assign(fold=lambda table: table.index % 3)
    options = {"weights": "w"} | ({"reference": "y:2"} if method == "multinomial" else {})
    scores = np.empty((rows, table.y.nunique()))
    for fold in range(3):
        held = table.fold == fold
        scores[held] = probabilities(fitted(table[~held], method, **options), table[held])
    model = fitted(table, method, validation=None, fold_column="fold", **options)

    assert validated_loss(model) == pytest.approx(log_loss(table.y, scores, sample_weight=table.w), rel=1e-6)
    assert model.finding("separated_folds") is None


@each_method
@pytest.mark.parametrize("lack", ["an outcome", "a middle outcome", "a level", "overlap"])
def test_a_fold_without_an_estimate_still_scores_sensibly(method, lack):
    table = sample(method).assign(fold=lambda table: table.index % 3, g="common")
    usual = validated_loss(fitted(table, method, validation=None, fold_column="fold"))
    top = table.y.max()
    table.loc[:99, "g"] = "other"
    if lack == "a level":
        table.loc[table.index[table.fold == 0][-30:], "g"] = "rare"
    elif lack == "overlap":  # Without fold 0, this level has the top outcome only.
        for outcome in range(top + 1):
            rows = (table.y == outcome) & ((table.fold == 0) | (outcome == top))
            table.loc[table.index[rows][-4:], "g"] = "rare"
    else:
        table["y"] = table.y.astype(float)
        table.loc[table.index[table.fold == 0][[*range(4), *range(-4, 0)]], "y"] = 9 if lack == "an outcome" else 0.5
    model = fitted(table, method, "a,b,d,g", validation=None, fold_column="fold")

    assert "In 1 fold " in model.finding("separated_folds")["message"]
    assert usual - 0.02 < validated_loss(model) < usual + 0.15


def test_a_level_that_a_fold_never_saw_takes_nothing_from_the_full_fit():
    table = sample("ordinal").assign(fold=lambda table: table.index % 2, g="common")
    rare = (table.fold == 0) & ((table.y == 3) | (table.index < 4))
    table.loc[rare, "g"] = "rare"
    model = fitted(table, "ordinal", "a,g", validation=None, fold_column="fold")
    without = fitted(table, "ordinal", "a", validation=None, fold_column="fold")

    assert model.column()["g[rare]"] > 4
    assert validated_loss(model) >= validated_loss(without)


def test_too_many_coefficients_or_too_little_memory_is_too_large():
    table = with_levels(sample("ordinal", 5000, cutpoints=np.linspace(-2, 2, 29)), 80)

    with pytest.raises(TooLarge, match="30 outcomes and 80 terms make 2,349 coefficients"):
        fitted(table, "multinomial", "a,g")
    with pytest.raises(TooLarge, match="memory"):
        fitted(table.assign(g=table.g.str[:3] + table.d.astype(str)), "multinomial", "a,g", limits=Limits(2**29, 2**24))
