"""Ridge, lasso and elastic net against scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from tests.direct import train
from tests.fitting.reference import RATIOS, design, people, scikit, validated, values, wide

TABLES = {"small": lambda: people(300), "coded": lambda: people(4000, levels=15), "wide": lambda: wide(40, 70)}


@pytest.mark.parametrize("method", RATIOS)
@pytest.mark.parametrize("shape", TABLES)
@pytest.mark.parametrize("standardize", [True, False])
def test_coefficients_match_scikit_learn(method, shape, standardize):
    table, c = TABLES[shape](), 0.3 if shape == "wide" else 0.08
    model = train(table, target="y", method=method, C=c, standardize=standardize)
    x = design(table, model.column())[:, 1:]
    expected = scikit(x, table.y, method, c, x.std(axis=0) if standardize else 1.0)

    assert values(model) == pytest.approx(expected, abs=1e-5)
    assert list(values(model) == 0) == list(expected == 0)
    assert set(model.column("std_error").values()) == {None}


@pytest.mark.parametrize("method", RATIOS)
def test_weighted_folds_match_scikit_learn(method):
    rng = np.random.default_rng(0)
    table = people(300).assign(w=rng.uniform(10, 50, 300), fold=rng.integers(0, 2, 300))
    model = train(table, target="y", method=method, C=0.2, weights="w", fold_column="fold", standardize=False)
    x, weights, scores = design(table, model.column()), table.w / table.w.mean(), []
    for held in (table.fold == 0, table.fold == 1):
        scores += list(expit(x[held] @ scikit(x[~held, 1:], table.y[~held], method, 0.2, 1.0, weights[~held])))

    assert validated(model) == pytest.approx(sorted(scores), abs=1e-5)


@pytest.mark.parametrize("method", RATIOS)
@pytest.mark.parametrize(("rows", "columns"), [(300, 25), (80, 100)])
def test_the_chosen_c_is_near_that_of_scikit_learns_search(method, rows, columns):
    table = wide(rows, columns)
    model = train(table, target="y", method=method, validation="none")
    x, c = design(table, model.column())[:, 1:], model["fit"]["C"]
    solver = {"ridge": "lbfgs", "lasso": "liblinear", "elastic_net": "saga"}[method]
    fit = LogisticRegression(l1_ratio=RATIOS[method], solver=solver, tol=1e-3, max_iter=2000, random_state=0)
    search = GridSearchCV(fit, {"C": c * np.array([0.1, 0.3, 1, 3, 10])}, scoring="neg_log_loss")
    losses = -search.fit((x - x.mean(axis=0)) / x.std(axis=0), table.y).cv_results_["mean_test_score"]

    assert values(model) == pytest.approx(scikit(x, table.y, method, c, x.std(axis=0)), abs=1e-4)
    assert losses[2] < losses.min() + 0.02  # The two searches deal different folds.


def with_events(rows, columns, events):
    """Noise, but for x0, which is higher among the events."""
    table = wide(rows, columns).assign(y=(np.arange(rows) < events).astype(int))
    return table.assign(x0=table.x0 + table.y)


@pytest.mark.parametrize(
    ("terms", "events", "method"), [(30, 149, "ridge"), (30, 451, "ridge"), (30, 150, "mle"), (29, 100, "mle")]
)
def test_auto_is_ridge_for_thirty_terms_with_under_five_rare_rows_each(terms, events, method):
    model = train(with_events(600, terms, events), target="y")

    assert model["method"] == method
    assert bool(model.finding("shrunk")) == (method == "ridge")


def test_auto_counts_coefficients_and_counts():
    table = with_events(600, 29, 100)

    assert train(table.assign(copy=2 * table.x1), target="y")["method"] == "mle"
    assert train(people(200, levels=28), target="y")["method"] == "ridge"
    assert train(with_events(600, 30, 100).assign(n=2), target="y", counts="n")["method"] == "mle"


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "id"}, {"validation": "holdout"}], ids=str)
@pytest.mark.parametrize("rows", [30, 200])
def test_a_shrunk_fit_is_the_ridge_fit(rows, options):
    table = wide(rows, 40).assign(w=1 + np.arange(rows) % 3, id=np.arange(rows) // 2)
    options = {"target": "y", "features": [f"x{at}" for at in range(40)]} | options
    auto, ridge = train(table, **options), train(table, method="ridge", **options)

    assert (auto["coefficients"], auto["evaluation"]) == (ridge["coefficients"], ridge["evaluation"])
    assert auto.finding("shrunk")["severity"] == "info"
    assert "method=mle" in auto.finding("shrunk")["message"]
    assert ridge.finding("shrunk") is None


@pytest.mark.parametrize(
    ("events", "options"), [(1, {}), (2, {"validation": "holdout"}), (2, {"folds": 2}), (4, {"cluster": "id"})], ids=str
)
def test_auto_needs_no_search_for_c(events, options):
    table = with_events(80, 40, events).assign(id=np.arange(80) // 4)
    model = train(table, target="y", features=[f"x{at}" for at in range(40)], **options)

    assert model["method"] == "ridge"
    assert (
        ("1 / terms" in model.finding("shrunk")["message"]) == (model["fit"]["C"] == 1 / 40) == ("folds" not in options)
    )


def test_a_ridge_over_hundreds_of_levels_matches_scikit_learn():
    table = people(2000, levels=150)
    model = train(table, target="y", method="ridge", validation="none")
    x = design(table, model.column())[:, 1:]

    assert values(model) == pytest.approx(scikit(x, table.y, "ridge", model["fit"]["C"], x.std(axis=0)), abs=1e-5)


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_ridge_with_an_extreme_cell_matches_scikit_learn(outcome):
    table = wide(900, 120)
    table.loc[0, ["x0", "y"]] = [1e12, outcome]
    model = train(table, target="y", method="ridge", C=0.1)
    x = design(table, model.column())[:, 1:]

    assert values(model) == pytest.approx(scikit(x, table.y, "ridge", 0.1, x.std(axis=0)), rel=1e-4)
