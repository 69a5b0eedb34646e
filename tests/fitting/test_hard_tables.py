"""Tables that are hard on the solvers: wide ones, a signal behind noise, and an extreme cell under Firth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from tests.direct import train
from tests.fitting.reference import Firth, design, draw, people, validated, values


def wide_table(density, rows=700, columns=320):
    """Counts, of which some are usually 3 and not 0, beside a full column and a categorical one."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, 5, (rows, columns)) * (rng.random((rows, columns)) < density)
    x[:, ::7] += 3
    table = pd.DataFrame(x).add_prefix("x")
    table = table.assign(a=rng.normal(size=rows), g=rng.choice(list("pqrstu"), rows), fold=np.arange(rows) % 2)
    signal = x[:, :100].sum(axis=1)
    return table.assign(y=draw(rng, table.a + 2 * (signal - signal.mean()) / signal.std()))


def standardised(table, model):
    x = design(table, model.column())[:, 1:]
    return (x - x.mean(axis=0)) / x.std(axis=0), x.std(axis=0)


def ridge(c=1.0):
    return LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10)


@pytest.mark.parametrize("density", [0.04, 0.7])
@pytest.mark.parametrize("c", [0.02, 100])
def test_a_wide_ridge_and_its_folds_match_scikit_learn(density, c):
    table = wide_table(density)
    model = train(table, target="y", method="ridge", C=c, fold_column="fold")
    x, scale = standardised(table, model)
    sides = [table.fold == fold for fold in (0, 1)]
    scores = [ridge(c).fit(x[~side], table.y[~side]).predict_proba(x[side])[:, 1] for side in sides]

    assert values(model)[1:] * scale == pytest.approx(ridge(c).fit(x, table.y).coef_[0], abs=1e-5)
    assert validated(model) == pytest.approx(np.sort(np.concatenate(scores)), abs=1e-3)


def test_a_wide_table_gets_the_c_of_a_grid_search_and_loses_its_aliased_columns():
    table = wide_table(0.04).drop(columns="fold").assign(total=lambda t: t.x1 + t.x2, is_q=lambda t: 1 * (t.g == "q"))
    model = train(table, target="y")
    x, _ = standardised(table, model)
    search = GridSearchCV(ridge(), {"C": np.logspace(-3, 0, 7)}, scoring="neg_log_loss").fit(x, table.y)

    assert set(model.finding("aliased_term")["columns"]) == {"total", "is_q"}
    assert abs(np.log10(model["fit"]["C"] / search.best_params_["C"])) < 0.5
    assert validated(model).tolist() == validated(train(table, target="y")).tolist()


@pytest.mark.parametrize("gap", [0.03, 0.003])
@pytest.mark.parametrize("method", ["ridge", "elastic_net"])
def test_the_search_for_c_finds_a_signal_that_enters_after_the_noise(method, gap):
    rng = np.random.default_rng(0)
    level, change = rng.normal(size=(2, 1000))
    table = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("x")
    table = table.assign(before=level, after=level + gap * change, y=draw(rng, 3 * change))
    auc = train(table, target="y", method=method)["evaluation"]["metrics"]["auc"]["value"]

    assert auc > 0.88  # The true log-odds reach 0.92.


@pytest.mark.parametrize("value", [1e12, 1e18, -1e18, 1e30])
@pytest.mark.parametrize("rows", [300, 3000])
def test_flic_with_an_extreme_cell_against_the_trend(rows, value):
    table = people(rows)
    table.loc[rows - 1, ["a", "y"]] = [value, int(value < 0)]
    model = train(table, formula="y ~ b + g + a", method="flic")
    x = design(table, model.column())
    x[:, -1] /= abs(value)
    expected = Firth(x, table.y).flic()

    assert values(model)[:-1] == pytest.approx(expected[:-1], abs=1e-4)
    assert values(model)[-1] * abs(value) == pytest.approx(expected[-1], abs=1e-3)


@pytest.mark.parametrize("value", [1e12, 1e60])
def test_a_wide_ridge_with_an_extreme_cell_matches_scikit_learn(value):
    table = wide_table(0.04).drop(columns="fold")
    table.loc[0, "a"] = value
    model = train(table, target="y", method="ridge", C=0.02)
    x, scale = standardised(table, model)

    assert values(model)[1:] * scale == pytest.approx(ridge(0.02).fit(x, table.y).coef_[0], abs=1e-5)
