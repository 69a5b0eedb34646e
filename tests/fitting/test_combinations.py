"""Every combination of options gives the right fit or the expected refusal, on sound tables and on awkward ones."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidOption, OneClass, Separated
from tests.direct import train
from tests.fitting.reference import RATIOS, Firth, design, gee, glm, people, scikit, values

METHODS = ["auto", "mle", "firth", "flic", "ridge", "lasso", "elastic_net", "gee"]
ROLES = [
    [r for r, on in zip(("counts", "weights", "cluster"), s, strict=True) if on] for s in product([0, 1], repeat=3)
]
VALIDATIONS = [{"folds": 2}, {"validation": "holdout"}, {"validation": "none"}]
SOURCES = {"cross_validation": "cross_validation", "holdout": "holdout", "none": "training"}


def with_roles(table, rng):
    rows = len(table)
    return table.assign(
        counts=rng.integers(1, 4, rows), weights=rng.lognormal(size=rows), cluster=rng.integers(0, rows // 3, rows)
    )


def is_allowed(method, roles):
    if method == "gee":
        return roles == ["cluster"]
    return method not in ("firth", "flic") or roles in ([], ["counts"])


def mass(table, options):
    """What each row counts for: its count, times its weight scaled to a mean of 1."""
    counts = table.counts.to_numpy(float) if "counts" in options else np.ones(len(table))
    if "weights" not in options:
        return counts
    return counts * table.weights.to_numpy() / np.average(table.weights, weights=counts)


def expected_estimates(model, table, options):
    method, x, weights = options["method"], design(table, model.column()), mass(table, options)
    if method in ("firth", "flic"):
        repeated = np.repeat(np.arange(len(table)), weights.astype(int))
        fit = Firth(x[repeated], table.y.to_numpy()[repeated])
        return fit.beta if method == "firth" else fit.flic()
    if method == "gee":
        return gee(x, table.y, table.cluster).params
    if method in RATIOS:
        spread = np.sqrt(np.diag(np.cov(x[:, 1:].T, aweights=weights, ddof=0)))
        return scikit(x[:, 1:], table.y, method, model["fit"]["C"], spread, weights)
    return glm(x, table.y, var_weights=weights).params


@pytest.mark.parametrize("method", METHODS)
def test_a_sound_table_gets_the_right_fit_unless_the_options_are_documented_to_clash(method):
    table = with_roles(people(150, levels=2), np.random.default_rng(0))
    table["held"] = 1 * (table.cluster % 3 == 0)
    for roles, validation in product(ROLES, [*VALIDATIONS, {"validation": "holdout", "test_column": "held"}]):
        options = {"target": "y", "features": "a,g", "groups": "d", "method": method} | {r: r for r in roles}
        if method in ("lasso", "elastic_net") and len(roles) < 3:
            options["C"] = 1  # The search for it is slow, and is the same as ridge's.
        if not is_allowed(method, roles):
            with pytest.raises(InvalidOption, match=r"cannot be used with|needs `cluster`"):
                train(table, **options, **validation)
            continue
        model = train(table, **options, **validation)

        assert model["method"] == ("mle" if method == "auto" else method)
        assert model["evaluation"]["source"] == SOURCES[validation.get("validation", "cross_validation")]
        if validation == {"validation": "holdout"}:  # Which rows were drawn is not known here.
            assert model.column()["a"] > 0
        else:
            rows = table[table.held == 0] if "test_column" in validation else table
            assert values(model) == pytest.approx(expected_estimates(model, rows, options), abs=1e-5), options


def awkward(rng):
    rows = int(rng.choice([6, 10, 20, 60, 200]))
    makers = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(0, 4, rows),
        lambda: rng.integers(0, 3, rows) * 10.0 ** rng.integers(-9, 9),
        lambda: 1 * (np.arange(rows) == 2),
        lambda: np.where(rng.random(rows) < 0.4, np.nan, rng.normal(size=rows)),
        lambda: rng.choice(list("pqrstu"), rows, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02]),
        lambda: rng.integers(2000, 2020, rows),
    ]
    table = pd.DataFrame({name: makers[rng.integers(len(makers))]() for name in "abc"})
    ranks = table.a.rank(method="first", na_option="top") / rows
    table["y"] = 1 * (ranks + rng.choice([0, 0.1, 1]) * rng.normal(size=rows) > rng.choice([0.5, 0.85]))
    formula = str(rng.choice(["a + b + c", "a + b + c", "a*b + c", "a*b*c", "poly(a, 3) + b", "ns(a, 2)*b", "a"]))
    method = str(rng.choice(["auto", "auto", *METHODS]))
    allowed = [roles for roles in ROLES if is_allowed(method, roles)]
    options = {"formula": f"y ~ {formula}", "method": method, "groups": "c", **VALIDATIONS[rng.integers(3)]}
    return with_roles(table, rng), options | {role: role for role in allowed[rng.integers(len(allowed))]}


# These tables are separated, under options that rule out Firth's fit.
SEPARATED = [0, 6, 7, 10, 11, 17, 21, 22, 23, 26, 30, 35, 37, 40, 42, 45]
REFUSED = {
    14: (InvalidOption, "Too few rows have the rarer outcome"),
    24: (InvalidOption, "Too few rows have the rarer outcome"),
    28: (InvalidOption, "needs numbers"),
    39: (InvalidOption, "too many tied values"),
    47: (OneClass, "none is '0'"),
    49: (InvalidOption, "Too few rows have the rarer outcome"),
}
FITTED = [seed for seed in (*range(50), 101, 171, 179, 191, 215, 253) if seed not in [*SEPARATED, *REFUSED]]


def assert_is_a_fit(model, table, options):
    assert np.isfinite(values(model)).all()
    assert 0 <= model["evaluation"]["metrics"]["brier"]["value"] <= 1
    if options.get("validation") != "holdout" and model["method"] not in ("firth", "gee"):
        # The score equation of a free intercept: over the fitted rows, the mean probability is the observed rate.
        residuals = table.y - np.array(model.probabilities(table))
        assert np.average(residuals, weights=mass(table, options)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", FITTED)
def test_an_awkward_table_is_fitted(seed):
    table, options = awkward(np.random.default_rng(seed))

    assert_is_a_fit(train(table, **options), table, options)


@pytest.mark.parametrize("seed", SEPARATED)
def test_a_separated_table_that_firth_cannot_take_is_refused_and_the_remedy_works(seed):
    table, options = awkward(np.random.default_rng(seed))
    assert not is_allowed("firth", [role for role in ("weights", "cluster") if role in options])
    with pytest.raises(Separated, match="method=ridge"):
        train(table, **options)
    options = {name: value for name, value in options.items() if name != "folds"}
    options |= {"method": "ridge", "C": 1, "validation": "none"}

    assert_is_a_fit(train(table, **options), table, options)


@pytest.mark.parametrize("seed", REFUSED)
def test_a_table_that_cannot_be_fitted_is_refused_for_its_own_reason(seed):
    (table, options), (kind, words) = awkward(np.random.default_rng(seed)), REFUSED[seed]

    with pytest.raises(kind, match=words):
        train(table, **options)
