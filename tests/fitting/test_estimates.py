"""Coefficients, errors and fit statistics against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from app.errors import InvalidOption, NotConverged
from tests.direct import train
from tests.fitting.reference import design, draw, glm, natural_spline, people, validated, values


def assert_matches(model, table):
    x = design(table, model.column())
    scale = np.abs(x).max(axis=0)
    expected = glm(x / scale, table.y)
    assert model["method"] == "mle"
    assert (values(model) * scale - expected.params) / expected.bse == pytest.approx(0, abs=1e-6)
    assert values(model, "std_error") * scale == pytest.approx(expected.bse, rel=1e-5)
    assert values(model, "p_value") == pytest.approx(expected.pvalues, abs=1e-5)
    assert (model["fit"]["aic"], model["fit"]["bic"]) == pytest.approx((expected.aic, expected.bic_llf))


SHAPES = {
    "unscaled": lambda: people(800).assign(a=lambda t: t.a * 1e7 + 3e8, b=lambda t: t.b * 1e-6),
    "correlated": lambda: people(800).assign(b=lambda t: t.a + 1e-4 * t.b),
    "rare events": lambda: people(8000, intercept=-5.5),
    "tiny": lambda: people(24, seed=3, levels=2),
    "subsample and blocks": lambda: people(70_000),
    "subsample with rare events": lambda: people(70_000, intercept=-7),
    "coded levels": lambda: people(20_000, levels=30),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_main_effects_match_statsmodels(shape):
    table = SHAPES[shape]()
    assert_matches(train(table, target="y"), table)


@pytest.mark.parametrize("dense_cells", [0, 10**9])
@pytest.mark.parametrize("formula", ["y ~ a*g + log(b)", "y ~ g*h + sqrt(b)*d", "y ~ poly(a, 2)*g + log1p(b)*h"])
def test_interactions_match_statsmodels_whether_dense_or_coded(formula, dense_cells, monkeypatch):
    monkeypatch.setattr("app.fitting.linear.design.DENSE_INTERACTION", dense_cells)
    table = people(4000, levels=8).assign(h=np.random.default_rng(5).choice(list("pqrst"), 4000))
    assert_matches(train(table, formula=formula), table)


@pytest.mark.parametrize("rows", [600, 20_000])
def test_powers_of_a_year_fit_as_well_as_centred_powers(rows):
    table = people(rows, levels=10).assign(year=np.random.default_rng(1).integers(1995, 2025, rows))
    model = train(table, formula="y ~ poly(year, 3) + a + g")
    x = design(table.assign(year=table.year - 2010), model.column())
    expected = glm(x, table.y)

    assert model.probabilities(table[:50]) == pytest.approx(expected.fittedvalues[:50], abs=1e-6)
    assert values(model, "std_error")[3:] == pytest.approx(expected.bse[3:], rel=1e-5)
    explained = model.predict(table[:50], explain=True)
    lows = expit(x[:50] @ expected.params - 1.959964 * np.sqrt((x[:50] @ expected.cov_params() * x[:50]).sum(axis=1)))
    assert [row["interval"]["low"] for row in explained] == pytest.approx(lows, abs=2e-3)


@pytest.mark.parametrize("rows", [500, 8000])
@pytest.mark.parametrize(
    ("features", "lost"),
    [
        ("g,region,a", ["region[r1]", "region[r2]", "region[r3]", "region[r4]", "region[r5]"]),
        ("region,g,a", ["g[g03]", "g[g05]", "g[g07]", "g[g09]", "g[g11]"]),
        ("g,size,a", ["size"]),
        ("size,g,a", ["g[g11]"]),
        ("a,b,total,g", ["total"]),
    ],
)
def test_the_later_of_aliased_terms_is_left_out(rows, features, lost):
    table = people(rows, levels=12)
    code = table.g.str[1:].astype(int)
    table = table.assign(region="r" + (code // 2).astype(str), size=code**2 + 0.5, total=table.a + table.b)
    model = train(table, target="y", features=features)

    assert not set(lost) & set(model.column())
    assert lost[0] in model.finding("aliased_term")["message"]
    assert_matches(model, table)


@pytest.mark.parametrize("df", [1, 2, 4, 7])
def test_a_spline_spans_the_truncated_power_basis_inside_and_beyond_the_data(df):
    table, fresh = people(900), np.linspace(-5, 40, 30)
    knots = np.quantile(table.b, np.linspace(0, 1, df + 1))
    expected = glm(natural_spline(table.b.to_numpy(), knots), table.y)
    model = train(table, formula=f"y ~ ns(b, {df})")

    assert len(model["coefficients"]) == df + 1
    found = model.probabilities(pd.DataFrame({"b": fresh}))
    assert found == pytest.approx(expected.predict(natural_spline(fresh, knots)), abs=1e-7)


@pytest.mark.parametrize(("rows", "levels"), [(600, 4), (6000, 15)])
@pytest.mark.parametrize("roles", ["weights", "cluster", "weights cluster", "weights counts", "counts cluster"])
def test_sandwich_errors_match_the_formula(rows, levels, roles):
    rng = np.random.default_rng(2)
    table = people(rows, levels=levels).assign(
        weights=rng.uniform(100, 900, rows), cluster=rng.integers(0, 60, rows), counts=rng.integers(1, 4, rows)
    )
    model = train(table, target="y", features="a,b,g", **{role: role for role in roles.split()})

    table = table.loc[table.index.repeat(table.counts)] if "counts" in roles else table
    x, weights = design(table, model.column()), table.weights.to_numpy() if "weights" in roles else np.ones(len(table))
    expected = glm(x, table.y, var_weights=weights)
    scores, factor = x * (weights * (table.y.to_numpy() - expected.fittedvalues))[:, None], 1
    if "cluster" in roles:
        scores, factor = pd.DataFrame(scores).groupby(table.cluster.to_numpy()).sum().to_numpy(), 60 / 59
    covariance = expected.cov_params() @ scores.T @ scores @ expected.cov_params() * factor
    assert values(model) == pytest.approx(expected.params, abs=1e-7)
    assert values(model, "std_error") == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-5)
    assert model["fit"]["aic"] is None


def test_gee_matches_statsmodels_in_original_units():
    rng, table = np.random.default_rng(0), people(400)
    table["site"] = rng.integers(0, 50, 400)
    table["y"] = draw(rng, table.a + rng.normal(size=50)[table.site])
    model = train(table, target="y", cluster="site", method="gee")
    exchangeable = sm.cov_struct.Exchangeable()
    x = design(table, model.column())
    expected = sm.GEE(table.y, x, table.site, family=sm.families.Binomial(), cov_struct=exchangeable).fit()

    assert values(model) == pytest.approx(expected.params.to_numpy(), abs=1e-5)
    assert values(model, "std_error") == pytest.approx(expected.bse.to_numpy(), rel=1e-4)
    assert model["fit"]["correlation"] == pytest.approx(exchangeable.dep_params, abs=1e-4)


def pairs(outcomes, seed=0):
    """Clusters of two rows, with a feature that is higher among the positives."""
    rng, outcomes = np.random.default_rng(seed), np.ravel(outcomes)
    return pd.DataFrame({"id": np.arange(len(outcomes)) // 2, "x": rng.normal(outcomes * 0.8), "y": outcomes})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pairs([(0, 0), (1, 1)] * 30), "hardly varies within a cluster"),
        (pairs([(0, 1)] * 60), "matched sets"),
        (pairs([(0, 1)] * 100).assign(id=lambda t: t.id.clip(upper=90)), "between -0.05263 and 1"),
    ],
)
def test_gee_refuses_an_impossible_correlation(table, cause):
    # On the first two, geepack's geeglm reaches a correlation of 1 or -1, and a slope of 0 where glm's is near 0.8.
    with pytest.raises(NotConverged, match=f"{cause}.*method=mle with `cluster`"):
        train(table, target="y", cluster="id", method="gee")
    assert train(table, target="y", cluster="id", method="mle").column()["x"] > 0.3


def test_gee_refuses_fewer_pairs_than_coefficients():
    # The estimate divides by the pairs less the coefficients, so its sign would be the wrong one.
    table = people(200).assign(id=np.maximum(np.arange(200), 2))
    with pytest.raises(InvalidOption, match=r"only 3 pairs of rows.*method=mle with `cluster`"):
        train(table, target="y", cluster="id", method="gee")


@pytest.mark.parametrize("spread", [0.0, 1.5])
def test_gee_matches_statsmodels_with_coded_levels_and_uneven_clusters(spread):
    rng, rows = np.random.default_rng(1), 3000
    table = pd.DataFrame({"x": rng.normal(size=rows), "g": rng.choice(list("abcdefghijklmnopqrst"), rows)})
    table["site"] = rng.integers(0, 700, rows)
    table["y"] = draw(rng, table.x + spread * rng.normal(size=700)[table.site])
    model = train(table, target="y", cluster="site", method="gee")
    exchangeable = sm.cov_struct.Exchangeable()
    x = design(table, model.column())
    expected = sm.GEE(table.y, x, table.site, family=sm.families.Binomial(), cov_struct=exchangeable).fit(ctol=1e-9)

    assert values(model) == pytest.approx(expected.params.to_numpy(), abs=1e-8)
    assert values(model, "std_error") == pytest.approx(expected.bse.to_numpy(), rel=1e-7)
    assert model["fit"]["correlation"] == pytest.approx(exchangeable.dep_params, abs=1e-8)


def test_a_fold_with_an_impossible_correlation_takes_its_rows_as_independent():
    table = pairs([(0, 0), (1, 1)] * 30 + [(0, 1)] * 20).assign(fold=lambda t: np.where(t.id < 50, t.id % 3 // 2, 2))
    model = train(table, target="y", cluster="id", method="gee", fold_column="fold")
    x, held = design(table, model.column()), table.fold == 2
    expected = glm(x[~held], table.y[~held]).predict(x[held])

    assert 0 < model["fit"]["correlation"] < 0.9
    assert "1 fold " in model.finding("uncorrelated_folds")["message"]
    assert np.abs(validated(model) - expected[:, None]).min(axis=1).max() < 1e-6


def numbers(document):
    if isinstance(document, dict | list):
        return [n for item in (document.values() if isinstance(document, dict) else document) for n in numbers(item)]
    return [-1] if document is None else [document] if isinstance(document, int | float) else []


@pytest.mark.parametrize("method", [{"method": "mle"}, {"method": "flic"}, {"method": "elastic_net", "C": 0.1}])
def test_counts_equal_the_expanded_table(method):
    table = people(200).assign(n=np.random.default_rng(0).integers(0, 5, 200))
    table.loc[:19, "a"] = np.nan
    options = {"formula": "y ~ a + ns(b, 3) + g", "groups": "d", "threshold": "youden"} | method
    counted = train(table, counts="n", **options)
    expanded = train(table.loc[table.index.repeat(table.n)], **options)

    for part in ("coefficients", "fit", "marginal_effects", "collinearity", "apparent", "threshold"):
        assert numbers(counted[part]) == pytest.approx(numbers(expanded[part]), rel=1e-4, abs=1e-6), part
    for part in ("confusion", "metrics", "groups", "folds"):
        found, expected = (numbers(model["evaluation"][part]) for model in (counted, expanded))
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-6), part


@pytest.mark.parametrize(("rows", "levels"), [(500, 4), (6000, 12)])
def test_vif_is_fox_and_monettes(rows, levels):
    table = people(rows, levels=levels).assign(b=lambda t: t.b + 4 * t.a + 5 * (t.g == "g01"))
    model = train(table, formula="y ~ a + g + poly(b, 2)")
    terms = list(model.column())
    covariance = glm(design(table, terms), table.y).cov_params()[1:, 1:]

    for row in model["collinearity"]:
        own = np.array([term.split("[")[0] == row["term"] for term in terms[1:]])
        parts = [np.linalg.slogdet(covariance[part][:, part])[1] for part in (own, ~own, own | ~own)]
        assert row["vif"] == pytest.approx(np.exp(parts[0] + parts[1] - parts[2]), rel=1e-5)
