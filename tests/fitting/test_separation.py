"""Separation against a linear program, and Firth's fit against a general optimiser."""

import re

import numpy as np
import pandas as pd
import pytest

from app.errors import Separated
from tests.direct import train
from tests.fitting.reference import Firth, design, draw, people, separated_rows, values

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
    monkeypatch.setattr("app.numerics.firth.EXACT_PROFILE_CELLS", exact_cells)
    table = people(3000, levels=50, intercept=-2)
    table.loc[table.g.isin(barren), "y"] = 0
    model = train(table, target="y", method="firth")
    reference = Firth(design(table, model.column()), table.y)

    assert model.finding("separation")["columns"] == ["g"]
    assert values(model) == pytest.approx(reference.beta, abs=1e-4)
    assert_profiles(model, reference, ["g[g07]", "g[g08]" if "g00" in barren else "g[g31]"], 0.02)
