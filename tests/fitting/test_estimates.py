"""Coefficients, errors and fit statistics against statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.direct import train
from tests.fitting.reference import design, glm, natural_spline, people, values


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
