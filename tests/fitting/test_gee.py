"""`method=gee` against statsmodels, and the tables that it refuses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from app.errors import InvalidOption, NotConverged
from tests.direct import train
from tests.fitting.reference import design, draw, gee, glm, people, validated, values


def at_sites(rows, levels, sites, spread):
    rng, table = np.random.default_rng(1), people(rows, levels=levels)
    table["site"] = rng.integers(0, sites, rows)
    return table.assign(y=draw(rng, table.a + spread * rng.normal(size=sites)[table.site]))


@pytest.mark.parametrize("shape", [(400, 4, 50, 1), (3000, 20, 700, 0), (3000, 20, 700, 1.5)], ids=str)
def test_uneven_clusters_match_statsmodels(shape):
    table = at_sites(*shape)
    model = train(table, target="y", cluster="site", method="gee")
    expected = gee(design(table, model.column()), table.y, table.site)

    assert values(model) == pytest.approx(expected.params, abs=1e-8)
    assert values(model, "std_error") == pytest.approx(expected.bse, rel=1e-7)
    assert model["fit"]["correlation"] == pytest.approx(expected.cov_struct.dep_params, abs=1e-8)


@pytest.mark.parametrize("value", [1e5, 1e12, -1e12])
@pytest.mark.parametrize("outcome", [0, 1])
def test_the_equations_are_solved_despite_an_extreme_cell(value, outcome):
    # statsmodels is no reference here: it diverges on most such tables, and at times calls that converged.
    table = at_sites(400, 4, 50, 1)
    table.loc[0, ["a", "y"]] = [value, outcome]
    model = train(table, target="y", cluster="site", method="gee")
    x, correlation, signs = design(table, model.column()), model["fit"]["correlation"], 2 * table.y.to_numpy() - 1
    log_odds = np.clip(x @ values(model), -300, 300)
    deviations, pearson = np.sqrt(expit(log_odds) * expit(-log_odds)), signs * np.exp(-signs * log_odds / 2)
    # Liang and Zeger (1986), equation 6, with the working correlation of all the rows written out.
    same_site = table.site.to_numpy() == table.site.to_numpy()[:, None]
    weighted = (x.T * deviations) @ np.linalg.inv(correlation * same_site + (1 - correlation) * np.eye(len(table)))

    assert correlation > 0.05
    assert weighted @ pearson / (np.abs(weighted) @ np.abs(pearson)) == pytest.approx(0, abs=1e-6)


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


def test_a_fold_with_an_impossible_correlation_takes_its_rows_as_independent():
    table = pairs([(0, 0), (1, 1)] * 30 + [(0, 1)] * 20).assign(fold=lambda t: np.where(t.id < 50, t.id % 3 // 2, 2))
    model = train(table, target="y", cluster="id", method="gee", fold_column="fold")
    x, held = design(table, model.column()), table.fold == 2
    expected = glm(x[~held], table.y[~held]).predict(x[held])

    assert 0 < model["fit"]["correlation"] < 0.9
    assert "1 fold " in model.finding("uncorrelated_folds")["message"]
    assert np.abs(validated(model) - expected[:, None]).min(axis=1).max() < 1e-6
