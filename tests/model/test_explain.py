"""Explanations against a statsmodels fit."""

import numpy as np
import pytest
from scipy.special import expit

from tests.direct import train
from tests.fitting.reference import design, glm, people


def test_contributions_and_intervals_match_statsmodels():
    table = people(500)
    model = train(table, formula="y ~ a*g + log(b)")
    x = design(table, model.column())
    fit = glm(x, table.y)
    owners = np.array([term.split("[")[0] for term in model.column()])
    parts = (x - x.mean(axis=0)) * fit.params

    for at, row in enumerate(model.predict(table[:20], explain=True)):
        found = {part["term"]: part["log_odds"] for part in row["contributions"]}
        assert found == pytest.approx({term: parts[at, owners == term].sum() for term in owners[1:]}, abs=1e-7)
        assert row["baseline"] == pytest.approx((x @ fit.params).mean())
        reach = 1.959964 * np.sqrt(x[at] @ fit.cov_params() @ x[at])
        bounds = expit(x[at] @ fit.params + np.array([-reach, reach]))
        assert [row["interval"]["low"], row["interval"]["high"]] == pytest.approx(bounds, abs=1e-6)


@pytest.mark.parametrize("method", ["mle", "flic", "lasso"])
def test_contributions_sum_to_the_score_largest_first(method):
    table = people(400)
    table.loc[:40, "a"] = np.nan
    model = train(table, formula="y ~ a*d + ns(b, 3) + g", method=method, validation="none")

    for row in model.predict(table[30:60], explain=True):
        parts = [part["log_odds"] for part in row["contributions"]]
        assert row["baseline"] + sum(parts) == pytest.approx(row["log_odds"], abs=1e-12)
        assert parts == sorted(parts, key=abs, reverse=True)
        assert row["probability"] == pytest.approx(expit(row["log_odds"]))
        assert (row["interval"] is None) == (method == "lasso")
