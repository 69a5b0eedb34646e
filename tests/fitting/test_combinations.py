"""Every combination of options works or is refused with a reason, on sound tables and on awkward ones."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from app.errors import InvalidOption, NotConverged, OddsmithError
from tests.direct import train
from tests.fitting.reference import people

METHODS = ["auto", "mle", "firth", "flic", "ridge", "lasso", "elastic_net", "gee"]
ROLES = [
    [r for r, on in zip(("counts", "weights", "cluster"), s, strict=True) if on] for s in product([0, 1], repeat=3)
]
VALIDATIONS = [{"folds": 2}, {"validation": "holdout"}, {"validation": "none"}]


def with_roles(table, rng):
    rows = len(table)
    return table.assign(
        counts=rng.integers(1, 4, rows), weights=rng.lognormal(size=rows), cluster=rng.integers(0, rows // 3, rows)
    )


def is_allowed(method, roles):
    if method == "gee":
        return roles == ["cluster"]
    return method not in ("firth", "flic") or roles in ([], ["counts"])


@pytest.mark.parametrize("method", METHODS)
def test_a_sound_table_is_refused_only_as_documented(method):
    table = with_roles(people(150, levels=2), np.random.default_rng(0))
    for roles, validation in product(ROLES, VALIDATIONS):
        options = {"target": "y", "features": "a,g", "groups": "d", "method": method} | {r: r for r in roles}
        if method in ("lasso", "elastic_net") and len(roles) < 3:
            options["C"] = 1  # The search for it is slow, and is the same as ridge's.
        if is_allowed(method, roles):
            assert train(table, **options, **validation).column()["a"] > 0
        else:
            with pytest.raises(InvalidOption):
                train(table, **options, **validation)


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


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", [*range(50), 101, 171, 179, 191, 215, 253])
def test_an_awkward_table_is_fitted_or_refused_with_a_reason(seed):
    table, options = awkward(np.random.default_rng(seed))
    try:
        model = train(table, **options)
    except OddsmithError as refusal:
        # Penalised likelihoods, Firth's included, always have a maximum.
        if isinstance(refusal, NotConverged) and options["method"] != "gee":
            raise
    else:
        assert np.isfinite(list(model.column().values())).all()
        assert 0 <= model["evaluation"]["metrics"]["brier"]["value"] <= 1
