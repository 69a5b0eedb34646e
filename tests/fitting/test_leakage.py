"""Separation that gives the outcome away, against separation that a wide table has by chance."""

import numpy as np
import pytest

from tests.direct import train
from tests.fitting.reference import wide


@pytest.mark.parametrize(("rows", "columns", "method"), [(30, 25, "auto"), (24, 29, "auto"), (70, 45, "flic")])
@pytest.mark.parametrize("seed", range(3))
def test_a_table_is_not_accused_for_being_wide(rows, columns, method, seed):
    model = train(wide(rows, columns, seed, slopes=[1]), target="y", method=method)

    assert "complete separation" in model.finding("separation")["message"]
    assert len(model.finding("separation")["message"]) < 400
    assert model.finding("possible_leakage") is None


GIVEAWAYS = {
    "a cut": lambda t: t.y + t.x1 / 20,
    "levels": lambda t: np.where(t.y, "closed", np.where(t.x1 > 0, "open", "new")),
    "being missing": lambda t: t.x1.where(t.y == 1) + t.x2,
    "a copy with a blank": lambda t: t.y.map({0: "no", 1: "yes"}).mask(t.index == 0),
}


@pytest.mark.parametrize(("columns", "method"), [(25, "flic"), (150, "ridge")])
@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_column_that_gives_the_outcome_away_is_named_in_a_wide_table(kind, columns, method):
    model = train(wide(60, columns, slopes=[1]).assign(after=GIVEAWAYS[kind]), target="y")

    assert model["method"] == method
    assert [f["columns"] for f in model["findings"] if f["code"] == "possible_leakage"] == [["after"]]


def test_a_few_columns_that_give_it_away_together_are_named():
    table = wide(300, 8).assign(y=lambda t: (t.x3 > t.x5).astype(int))

    assert train(table, target="y").finding("possible_leakage")["columns"] == ["x3", "x5"]


def test_one_event_at_the_end_of_one_column_of_many_is_chance():
    table = wide(50, 100).assign(y=lambda t: (t.x7 == t.x7.max()).astype(int))
    finding = train(table, target="y").finding("possible_leakage")

    assert finding is None or "read off" not in finding["message"]
