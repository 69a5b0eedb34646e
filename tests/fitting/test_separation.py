"""Separation against a linear program, and Firth's fit against a general optimiser."""

import re

import numpy as np
import pandas as pd
import pytest

from app.errors import Separated
from tests.direct import train
from tests.fitting.reference import Firth, design, draw, glm, people, separated_rows, values

CRITICAL = 3.841459  # Chi-squared with one degree of freedom, at 95%.


@pytest.mark.parametrize("seed", range(40))
def test_the_separated_rows_are_those_of_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(12, 45))
    table = pd.DataFrame(rng.integers(0, [3, 5, 2], (rows, 3)), columns=list("abc"))
    table["g"] = rng.choice(list("pqr"), rows)
    table["y"] = draw(rng, 1.5 * (table.a - table.b + table.c + 0.5))
    model = train(table, target="y", features="a,b,c,g")
    expected = separated_rows(design(table, model.column()), table.y)

    assert model["method"] == ("flic" if expected.any() else "mle")
    if expected.any():
        extent = "every row" if expected.all() else f"in {expected.sum()} row"
        assert extent in model.finding("separation")["message"]


PLANTED = {
    "complete": (lambda t: t.a > 0.2, ["a"], True),
    "a 0/1 column": (lambda t: t.y | t.d, ["d"], False),
    "a level": (lambda t: t.y * (t.g != "g02"), ["g"], False),
    "the baseline": (lambda t: t.y * (t.g != "g00"), ["g"], False),
    "a combination": (lambda t: t.a + 0.3 * t.b > 2, ["a", "b"], True),
}


@pytest.mark.parametrize("rows", [400, 12_000])
@pytest.mark.parametrize("kind", PLANTED)
def test_separation_names_its_columns(kind, rows):
    outcome, columns, complete = PLANTED[kind]
    table = people(rows).assign(y=lambda t: outcome(t).astype(int))
    model = train(table, target="y")

    assert model.finding("separation")["columns"] == columns
    assert ("complete separation" in model.finding("separation")["message"]) == complete
    assert all(row["low"] < row["estimate"] < row["high"] for row in model["coefficients"])
    assert np.mean(model.probabilities(table)) == pytest.approx(table.y.mean(), abs=1e-8)
    with pytest.raises(Separated, match=re.escape(columns[0])):
        train(table, target="y", method="mle")


def assert_profiles(model, reference, terms, tolerance):
    """At each bound the penalised deviance must have risen by the critical value."""
    for at, row in enumerate(model["coefficients"]):
        if row["term"] in terms:
            assert row["interval_method"] == "profile"
            rises = [reference.deviance(at, row[side]) for side in ("low", "high")]
            assert rises == pytest.approx([CRITICAL] * 2, rel=tolerance), row["term"]
            assert row["p_value"] == pytest.approx(reference.p_value(at), rel=5 * tolerance, abs=1e-5), row["term"]


@pytest.mark.parametrize("kind", ["none", "a 0/1 column", "a level", "the baseline"])
def test_firth_flic_and_profiles_match_a_general_optimiser(kind):
    table = people(80, seed=1)
    if kind != "none":
        table["y"] = PLANTED[kind][0](table).astype(int)
    firth, flic = (train(table, target="y", method=method) for method in ("firth", "flic"))
    reference = Firth(design(table, firth.column()), table.y)

    assert values(firth) == pytest.approx(reference.beta, abs=1e-5)
    assert values(flic) == pytest.approx(reference.flic(), abs=1e-5)
    errors = np.sqrt(np.linalg.inv(reference.information(reference.beta)).diagonal())
    assert values(firth, "std_error") == pytest.approx(errors, rel=1e-4)
    assert_profiles(firth, reference, firth.column(), 1e-3)


@pytest.mark.parametrize("exact_cells", [0, 10**6])
@pytest.mark.parametrize("barren", [["g07", "g31"], ["g00", "g07", "g31"]])
def test_states_without_events(barren, exact_cells, monkeypatch):
    monkeypatch.setattr("app.numerics.profile.EXACT_PROFILE_CELLS", exact_cells)
    table = people(3000, levels=50, intercept=-2)
    table.loc[table.g.isin(barren), "y"] = 0
    model = train(table, target="y", method="firth")
    reference = Firth(design(table, model.column()), table.y)

    assert model.finding("separation")["columns"] == ["g"]
    assert values(model) == pytest.approx(reference.beta, abs=1e-4)
    assert_profiles(model, reference, ["g[g07]", "g[g08]" if "g00" in barren else "g[g31]"], 0.02)


def with_extreme(rows, value, outcome, columns="a"):
    """A table with one extreme row, which is the last."""
    table = people(rows).astype({"d": float})
    table.loc[rows - 1, ["y", "g", *columns]] = [outcome, "g01", *[value] * len(columns)]
    return table


@pytest.mark.parametrize(
    ("rows", "value", "columns", "formula"),
    [
        *[(300, value, "a", "y ~ a + b + g") for value in (1e6, 1e9, 1e12, -1e12, 1e30)],
        (300, 1e12, "d", "y ~ a + d"),
        (300, 1e12, "ab", "y ~ a + b"),
        (300, 1e12, "a", "y ~ a*g"),
        (12_000, 1e12, "a", "y ~ a*g"),
    ],
)
def test_an_extreme_row_on_trend_adds_nothing_to_the_likelihood(rows, value, columns, formula):
    table = with_extreme(rows, value, int(value > 0), columns)
    model = train(table, formula=formula)
    expected = glm(design(table[:-1], model.column()), table.y[:-1])

    assert model["method"] == "mle"
    assert not {"separation", "separated_folds", "aliased_term"} & {finding["code"] for finding in model["findings"]}
    assert values(model) == pytest.approx(expected.params, abs=1e-8)
    assert values(model, "std_error") == pytest.approx(expected.bse, rel=1e-6)


@pytest.mark.parametrize(("rows", "value"), [(300, 1e9), (300, 1e12), (300, -1e12), (300, 1e30), (20_000, 1e12)])
def test_an_extreme_row_against_the_trend_holds_its_slope_near_zero(rows, value):
    table = with_extreme(rows, value, int(value < 0))
    model = train(table, formula="y ~ b + g + a")
    x = design(table, model.column())
    without = glm(x[:-1, :-1], table.y[:-1])
    # The score equation of `a`: that row's residual, times its value, cancels the pull of all the others.
    residual = (table.y[:-1] - without.predict()) @ table.a[:-1] / abs(value)

    assert model["method"] == "mle"
    assert values(model)[:-1] == pytest.approx(without.params, abs=1e-6)
    assert abs(x[-1] @ values(model)) == pytest.approx(-np.log(residual), rel=1e-5)


def test_an_extreme_row_is_not_blamed_for_a_barren_level():
    table = with_extreme(300, 1e12, 1).assign(y=lambda t: t.y * (t.g != "g02"))
    model = train(table, target="y")

    assert model.finding("separation")["columns"] == ["g"]
    assert values(model) == pytest.approx(Firth(design(table[:-1], model.column()), table.y[:-1]).flic(), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_in_one_column_converges_whichever_outcome_is_positive(seed):
    table = people(1000, seed).assign(a=lambda t: t.a.round(2), y=lambda t: (t.a < -1.2).astype(int))
    ones, zeros = (train(table, target="y", positive=positive) for positive in (1, 0))

    assert values(ones) == pytest.approx(-values(zeros), rel=1e-5, abs=1e-6)
    assert ones.finding("possible_leakage")["columns"] == ["a"]


def test_terms_beyond_the_budget_for_profiles_say_that_theirs_are_walds(monkeypatch):
    table = people(3000, levels=30)
    table.loc[table.g >= "g20", "y"] = 0
    complete = train(table, target="y")["coefficients"][-10:]
    monkeypatch.setattr("app.fitting.linear.inference.AUTO_PROFILE_WORK", 3 * 10**6)
    bounded = train(table, target="y")["coefficients"][-10:]
    count = sum(row["interval_method"] == "profile" for row in bounded)

    assert {row["interval_method"] for row in complete} == {"profile"}
    assert 0 < count < 10
    assert bounded[:count] == complete[:count]
    for row in bounded[count:]:
        assert row["interval_method"] == "wald"
        assert row["high"] == pytest.approx(row["estimate"] + CRITICAL**0.5 * row["std_error"])
