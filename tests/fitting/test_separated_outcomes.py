"""Separation among several outcomes is always refused and named, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from app.errors import Separated
from tests.fitting.several import METHODS, fitted, sample


def refusal(table, method, features="a,b,d", **options):
    with pytest.raises(Separated) as error:
        fitted(table, method, features, **options)
    return str(error.value)


def is_separated(x, y, method):
    """One linear program over every margin: can their sum rise while none falls?"""
    own, top = np.eye(y.max() + 1), y.max()
    if method == "ordinal":
        margins = [np.hstack([own[y - 1], x])[y > 0], -np.hstack([own[y], x])[y < top]]
    else:
        x = np.column_stack([np.ones(len(x)), x])
        margins = [((own[y] - rival)[:, :, None] * x[:, None]).reshape(len(x), -1) for rival in own]
    margins = np.vstack(margins)
    return -linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_the_refused_tables_are_those_of_a_linear_program(method):
    rng, verdicts = np.random.default_rng(0), []
    while len(verdicts) < 60:
        rows, count = rng.integers(15, 60), rng.integers(3, 6)
        x = rng.normal(size=(rows, 3)).round(rng.choice([0, 2]))
        if method == "ordinal":
            y = np.digitize(x @ rng.normal(0, 12, 3) + rng.logistic(size=rows), np.linspace(-10, 10, count - 1))
        else:
            y = (x @ rng.normal(0, 2, (3, count)) + rng.gumbel(size=(rows, count))).argmax(axis=1)
        if np.bincount(y, minlength=count).min() < 2:
            continue
        table = pd.DataFrame(x, columns=list("abd")).assign(y=y)
        verdicts.append(is_separated(x, y, method))
        if verdicts[-1]:
            refusal(table, method)
        else:
            assert np.isfinite(fitted(table, method, validation=None)["evaluation"]["metrics"]["log_loss"]["value"])

    assert 10 < sum(verdicts) < 50


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [200, 30_000])
@pytest.mark.parametrize("options", [{}, {"cluster": "site"}])
def test_a_combination_that_settles_every_row_is_named_without_bystanders(method, rows, options):
    table = sample(method, rows)
    message = refusal(table.assign(y=np.digitize(table.a + table.b, [-0.5005, 0.5005])), method, **options)

    assert "In every row" in message
    assert "'a' and 'b'" in message or "'a', 'b'" in message
    assert "'d'" not in message


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize("level", ["first", "zast"])
def test_a_level_that_lacks_an_outcome_separates_only_unordered_outcomes(rows, level):
    table = sample("ordinal", rows).assign(g=lambda table: "g" + (table.index % 6).astype(str))
    table.loc[table.index[table.y != 2][:20], "g"] = level
    message = refusal(table, "multinomial", "a,g")

    assert "In 20 rows, the outcome '2' can be told from others by 'g' without" in message
    assert "min_level_count" in message
    assert fitted(table, "ordinal", "a,g")["coefficients"]


@pytest.mark.parametrize(("outcome", "is_refused"), [(0, True), (1, False), (3, True)])
def test_a_level_of_one_ordered_outcome_separates_only_at_either_end(outcome, is_refused):
    table = sample("ordinal").assign(g=lambda table: "g" + (table.index % 3).astype(str))
    table.loc[table.index[table.y == outcome][:7], "g"] = "pure"

    if is_refused:
        assert f"In 7 rows, the outcome '{outcome}' can be told from others by 'g'" in refusal(table, "ordinal", "a,g")
    else:
        assert abs(fitted(table, "ordinal", "a,g").column()["g[pure]"]) < 2


def test_two_sets_of_outcomes_that_overlap_only_within_themselves():
    table = sample("multinomial", 2000)
    message = refusal(table.assign(y=table.y + 3 * (table.a > table.b)), "multinomial")

    assert "In every row" in message
    assert "'d'" not in message


def test_outcomes_of_which_none_can_be_told_from_all_the_rest():
    """Three sectors of a plane, each of which holds two outcomes."""
    table = sample("multinomial", 400)
    sectors = (np.arctan2(table.a, table.b) // (2 * np.pi / 3)).astype(int) % 3

    assert "'d'" not in refusal(table.assign(y=2 * sectors + table.index % 2), "multinomial")


@pytest.mark.parametrize("method", METHODS)
def test_one_overlapping_row_at_each_boundary_is_enough_for_a_fit(method):
    a = np.arange(3000)
    y = a // 1000
    y[[999, 1000, 1999, 2000]] = [1, 0, 2, 1]

    assert fitted(pd.DataFrame({"a": a, "y": y}), method, "a")["fit"]["pseudo_r2"] > 0.99


@pytest.mark.parametrize(("gap", "is_refused"), [(20, False), (500, True)])
def test_a_separated_cut_is_refused_only_if_no_row_is_near_enough_to_place_it(gap, is_refused):
    table = sample("ordinal").assign(a=lambda table: table.a - gap * (table.y == 0))

    if is_refused:
        assert "the outcome '0' can be told from others by 'a' without" in refusal(table, "ordinal")
    else:
        assert fitted(table, "ordinal").finding("possible_leakage")["columns"] == ["a"]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_column_that_ordered_outcomes_were_made_from_is_named_alone(sign):
    table = sample("ordinal", 3000).assign(y=lambda table: sign * table.b.clip(-2, 2).round(1))

    assert "can be told from others by 'b' without" in refusal(table, "ordinal")


def test_a_level_whose_rows_lie_too_far_apart_to_overlap_is_separated_within_rounding():
    """The other rows fix the slope of `a`, by which each of these is certain whatever the level's own coefficient."""
    table = sample("multinomial").assign(d=0)
    far = pd.DataFrame({"a": [0, 300, -300], "b": 0, "d": 1, "y": [0, 1, 2]})

    assert "'d'" in refusal(pd.concat([table, far]), "multinomial")
