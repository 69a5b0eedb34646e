"""Marginal effects and their intervals against numerical differentiation of a statsmodels fit."""

import numpy as np
import pytest
from scipy.special import expit

from tests.direct import train
from tests.fitting.reference import design, glm, natural_spline, people

Z = 1.959963985


def with_interval(effect, fit):
    steps = np.diag(1e-3 * fit.bse)
    gradient = np.array([effect(fit.params + s) - effect(fit.params - s) for s in steps]) / (2e-3 * fit.bse)
    value, reach = effect(fit.params), Z * np.sqrt(gradient @ fit.cov_params() @ gradient)
    return {"value": value, "low": value - reach, "high": value + reach}


def assert_effects(model, table, columns_of):
    fit = glm(columns_of(table), table.y)
    # Every term is linear in the indicators of g, so a row at their shares is the mean of one row for each level.
    typical = table.assign(**{column: table[column].mean() for column in "abd"})
    assert len(model["marginal_effects"]) > 2
    for row in model["marginal_effects"][:3] + model["marginal_effects"][-3:]:
        column, _, level = row["term"].rstrip("]").partition("[")
        for kind, rows in (("average", table), ("at_mean", typical)):
            ends, span = ((level, "g00") if level else (1, 0)), 1.0
            if column in "ab":
                ends, span = (rows[column] + 1e-4, rows[column] - 1e-4), 2e-4
            sides = [columns_of(rows.assign(**{column: end})) for end in ends]
            sides = sides if kind == "average" else [side.mean(axis=0) for side in sides]

            def effect(beta, sides=sides, span=span):
                return np.mean(expit(sides[0] @ beta) - expit(sides[1] @ beta)) / span

            assert row[kind] == pytest.approx(with_interval(effect, fit), abs=2e-6), (row["term"], kind)


@pytest.mark.parametrize(("rows", "levels"), [(600, 3), (3000, 25)])
@pytest.mark.parametrize("formula", ["a + b + d + g", "a*g + log(b) + d", "poly(a, 2)*d + sqrt(b)*a + g", "g*d + a*b"])
def test_effects_match_numerical_differentiation(formula, rows, levels):
    table = people(rows, levels=levels)
    model = train(table, formula=f"y ~ {formula}")
    assert_effects(model, table, lambda some: design(some, model.column()))


def test_effects_pass_through_a_spline_and_its_interaction():
    table = people(900)
    knots = np.quantile(table.b, [0, 1 / 3, 2 / 3, 1])

    def columns_of(some):
        spline = natural_spline(some.b.to_numpy(), knots)
        return np.c_[spline, spline * some.d.to_numpy()[:, None], some.a]

    assert_effects(train(table, formula="y ~ ns(b, 3)*d + a"), table, columns_of)
