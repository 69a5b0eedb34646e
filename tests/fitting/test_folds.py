"""Validation scores against exact refits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from app.fitting.data import prepare, training_needs
from app.fitting.fitted_model import fit_model, fit_outcomes
from app.fitting.options import TrainOptions
from app.tables.body import Body
from tests.direct import LIMITS, train
from tests.fitting.reference import Firth, design, glm, people, validated


def refitted(table, terms, fit):
    x, scores = design(table, terms), np.empty(len(table))
    for fold in table.fold.unique():
        held = (table.fold == fold).to_numpy()
        seen = x[~held].any(axis=0)
        scores[held] = expit(x[held][:, seen] @ fit(x[~held][:, seen], table[~held]))
    return np.sort(scores)


def folded(rows, levels):
    return people(rows, levels=levels).assign(fold=np.random.default_rng(1).integers(0, 3, rows))


@pytest.mark.parametrize(("rows", "levels"), [(300, 4), (6000, 15), (25_000, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_folds_match_refits_and_an_unseen_level_adds_nothing(rows, levels, weighted):
    table = folded(rows, levels).assign(w=np.random.default_rng(2).uniform(1, 5, rows) if weighted else 1.0)
    table.loc[table.index[table.fold == 1][:25], "g"] = "only"
    model = train(table, target="y", features="a,b,d,g", fold_column="fold", **({"weights": "w"} if weighted else {}))

    expected = refitted(table, model.column(), lambda x, rest: glm(x, rest.y, var_weights=rest.w.to_numpy()).params)
    assert validated(model) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("rows", "levels"), [(300, 4), (4000, 15)])
def test_a_separated_fold_uses_flic(rows, levels):
    table = folded(rows, levels)
    table.loc[table.g == "g02", "y"] = 0
    table.loc[table.index[(table.g == "g02") & (table.fold == 0)][:2], "y"] = 1
    model = train(table, target="y", fold_column="fold")

    def fit(x, rest):
        return glm(x, rest.y).params if rest.y[rest.g == "g02"].any() else Firth(x, rest.y).flic()

    assert model["method"] == "mle"
    assert "1 fold " in model.finding("separated_folds")["message"]
    assert validated(model) == pytest.approx(refitted(table, model.column(), fit), abs=1e-5)


def test_an_unseen_level_adds_nothing_beside_nearly_dependent_columns():
    table = folded(600, 3).assign(year=np.random.default_rng(3).integers(1995, 2025, 600))
    table.loc[table.index[table.fold == 1][:25], "g"] = "only"
    model = train(table, formula="y ~ g + a + poly(year, 3)", fold_column="fold")

    expected = refitted(table.assign(year=table.year - 2010), model.column(), lambda x, rest: glm(x, rest.y).params)
    assert validated(model) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["firth", "flic"])
def test_firths_folds_match_refits(method):
    table = folded(120, 3)
    model = train(table, target="y", fold_column="fold", method=method)

    def fit(x, rest):
        return Firth(x, rest.y).beta if method == "firth" else Firth(x, rest.y).flic()

    assert validated(model) == pytest.approx(refitted(table, model.column(), fit), abs=1e-5)


@pytest.mark.parametrize(("rows", "levels"), [(600, 4), (6000, 15)])
@pytest.mark.parametrize("formula", ["y ~ a + g + d", "y ~ a*g", "y ~ g + a + poly(year, 3)"])
@pytest.mark.parametrize("unseen", [["g00"], ["g00", "g01"], ["g00", "g02"]])
def test_a_fold_that_never_saw_the_baseline_takes_the_first_level_that_it_saw(rows, levels, formula, unseen):
    table = folded(rows, levels).assign(year=np.random.default_rng(3).integers(1995, 2025, rows))
    table.loc[table.g.isin(unseen), "fold"] = 0
    model = train(table, formula=formula, fold_column="fold")
    table.year -= 2010
    rest, held = table[table.fold != 0], table[table.fold == 0]
    terms = [term for term in model.column() if not any(level in term for level in [*unseen, rest.g.min()])]
    expected = glm(design(rest, terms), rest.y).predict(design(held, terms))

    assert np.abs(validated(model) - expected[:, None]).min(axis=1).max() < 1e-6


def test_a_holdout_is_fitted_on_the_other_rows_only():
    table = people(500).assign(later=np.arange(500) >= 350)
    model = train(table, target="y", validation="holdout", test_column="later")
    x = design(table, model.column())

    assert validated(model) == pytest.approx(np.sort(glm(x[:350], table.y[:350]).predict(x[350:])), abs=1e-8)


@pytest.mark.parametrize("method", ["mle", "ridge", "gee", "mixed", "gam", "ordinal", "multinomial"])
@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_of_a_fold_are_tied(method, seed):
    rng, rows = np.random.default_rng(seed), 3 * 203
    patterns = pd.DataFrame(rng.normal(size=(14, 9)).round(2)).add_prefix("x")
    pattern, site = rng.integers(0, 14, rows), np.arange(rows) // 7
    table = patterns.iloc[pattern].reset_index(drop=True).assign(site=site, fold=site % 3)
    table["y"] = np.digitize(table.x0 + rng.normal(size=rows // 7)[site] + rng.logistic(size=rows), [0, 1])
    options = {"target": "y", "features": list(patterns), "method": method, "fold_column": "fold"}
    if method not in ("ordinal", "multinomial"):
        options |= {"positive_above": 0} | ({"cluster": "site"} if method in ("gee", "mixed") else {})
    options = TrainOptions(model="m", **options)
    rows = Body.open(table.to_csv(index=False).encode(), LIMITS).table(training_needs(options))
    fit = fit_model if options.fit_method.outcomes == "yes/no" else fit_outcomes

    probabilities, _ = fit(prepare(rows, options), options, LIMITS).out_of_fold()

    assert pd.DataFrame(probabilities.T).groupby([pattern, table.fold]).nunique().eq(1).all(axis=None)
